"""What a decoder does to a window of samples before its network sees it."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from nerve.signals import amplitudes
from nerve.signals.steps import envelopes

_FAR = 100  # times a typical training window. The wrong prefix of a unit makes 1,000
_RARE = 10  # times the loudest or the quietest twentieth of them
_SAMPLED_VALUES = 2**22  # enough for any statistic here


def as_windows(windows: ArrayLike, shape: tuple[int, ...] | None = None) -> np.ndarray:
    values = np.asarray(windows, np.float32)
    if values.ndim != 3 or 0 in values.shape[1:] or values.shape[1:] != (shape or values.shape[1:]):
        wanted = "(n, time, channels)" + (f" = (n, {shape[0]}, {shape[1]})" if shape else "")
        raise ValueError(f"windows must have shape {wanted}, not {values.shape}")
    return values


def some(windows: np.ndarray, values: int = _SAMPLED_VALUES, least: int = 200) -> slice:
    """Evenly spaced windows, of about that many values in all."""
    return slice(None, None, max(1, min(windows.size // values, len(windows) // least)))


def held(features: np.ndarray, steps: int) -> np.ndarray:
    """(n, features) as a read-only (n, steps, features) that takes no more memory."""
    return np.broadcast_to(features[:, None], (len(features), steps, features.shape[1]))


@dataclass(frozen=True)
class FrontEnd:
    """The paper's: each sample goes straight to the first layer. The others build on it."""

    name: ClassVar[str] = "direct"
    window_shape: tuple[int, ...]
    levels: tuple[float, ...]
    """The least and the most that a believable window's mean magnitude can be."""

    @classmethod
    def fitted(cls, windows: np.ndarray) -> Self:
        return cls(windows.shape[1:], _believable(windows))

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The network's steps and inputs."""
        return self.window_shape

    def __call__(self, windows: ArrayLike) -> np.ndarray:
        """The network's input: float32 (n, steps, inputs)."""
        return as_windows(windows, self.window_shape)

    def sizes(self, windows: ArrayLike) -> np.ndarray:
        """Each window's mean magnitude, which `levels` bounds."""
        return amplitudes.mean_magnitudes(as_windows(windows, self.window_shape))

    def check(self, sizes: np.ndarray) -> None:
        """Raise if most windows are far from all that it was fitted to, as in other units."""
        low, high = self.levels
        sizes = sizes[sizes > 0]
        if 2 * np.count_nonzero((sizes < low) | (sizes > high)) > len(sizes):
            raise ValueError(
                f"the signal's mean size is {np.median(sizes):.2g}, far from the"
                f" {np.sqrt(low * high):.2g} or so that the decoder was trained on;"
                " give it in the units of the training data"
            )

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name} | asdict(self)

    @staticmethod
    def from_dict(values: dict[str, Any]) -> "FrontEnd":
        fields: dict[str, Any] = {
            name: tuple(x) if isinstance(x, list) else x for name, x in values.items()
        }
        return FRONT_ENDS[fields.pop("name")](**fields)


@dataclass(frozen=True)
class Amplitudes(FrontEnd):
    """Log amplitudes in 8 bits, with no multiplier. `nerve.signals.amplitudes` defines them."""

    name: ClassVar[str] = "amplitudes"
    offsets: tuple[float, ...]
    """Each channel's zero, in the signal's units."""
    step: tuple[float, ...]
    """Each channel's count, in the signal's units: a power of two, as a rule the same for all."""
    centres: tuple[int, ...]
    shifts: tuple[int, ...]
    steps: int = 32
    """How long the network is shown a window's features."""

    def __post_init__(self) -> None:
        channels = self.window_shape[1]
        features = amplitudes.feature_count(channels)
        sizes = len(self.offsets), len(self.step), len(self.centres), len(self.shifts)
        if sizes != (channels, channels, features, features):
            raise ValueError(f"the front end's constants are not those of {channels} channels")

    @classmethod
    def fitted(cls, windows: np.ndarray) -> Self:
        if windows.shape[1] < 2:
            raise ValueError("amplitudes need windows of 2 samples or more")
        sample = windows[some(windows)]
        # The quietest windows show the true zero, also of a rectified signal.
        spread, means = sample.std(axis=1), sample.mean(axis=1)
        quiet = np.argsort(spread, axis=0, kind="stable")[: max(1, len(sample) // 10)]
        offsets = np.median(np.take_along_axis(means, quiet, axis=0), axis=0).astype(float)
        reach = np.quantile(abs(sample - offsets), 0.9999, axis=(0, 1))
        is_other_kind = (reach > 0) & (reach < reach.max() / _FAR)  # such as one in other units
        reach = np.where(is_other_kind, reach, reach.max() or 1)
        step = 2 ** (np.ceil(np.log2(reach)) - amplitudes.USUAL_BITS)
        offsets = np.rint(offsets / step) * step
        logs = amplitudes.log_amplitudes(amplitudes.counts(sample, offsets, step))
        constants = offsets, step, *amplitudes.centres_and_shifts(logs)
        fields: list[Any] = [tuple(x.tolist()) for x in constants]
        return cls(windows.shape[1:], _believable(windows), *fields)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.steps, len(self.centres)

    def counts(self, windows: ArrayLike) -> np.ndarray:
        """The converter's samples: int16 (n, time, channels). All that follows is in integers."""
        return amplitudes.counts(as_windows(windows, self.window_shape), self.offsets, self.step)

    def features(self, counts: np.ndarray) -> np.ndarray:
        """From the converter's samples to int8 (n, features)."""
        return amplitudes.narrowed(amplitudes.log_amplitudes(counts), self.centres, self.shifts)

    def __call__(self, windows: ArrayLike) -> np.ndarray:
        return held(self.features(self.counts(windows)).astype(np.float32), self.steps)


class Unscaled(np.ndarray):
    """Marks envelopes from a version 1 archive as not yet standardised."""

    def __array_wrap__(self, values: np.ndarray, *_: Any) -> Any:
        """Whoever computes with them takes over their scaling."""
        return values.view(np.ndarray)[()]


@dataclass(frozen=True)
class Envelopes(FrontEnd):
    """That of fixed windows in format version 1, which stored envelopes in place of samples.

    It takes either. `window_shape` is that of the envelopes.
    """

    name: ClassVar[str] = "envelopes"
    raw_shape: tuple[int, ...]
    mean: tuple[float, ...] | None
    scale: tuple[float, ...] | None

    @classmethod
    def of(cls, shape: tuple[int, ...], settings: dict[str, Any] | None) -> Self | None:
        """The front end that made windows of this shape under that pre-processing, if one did."""
        if not settings or settings.get("mode") != "fixed":
            return None
        contacts = settings["contacts"]
        if shape != envelopes(np.ones((0, 2, contacts))).shape[1:]:
            return None
        raw_shape = round(settings["window"] * settings["rate"]), contacts
        if settings["mean"] is None:
            return cls(shape, (0, np.inf), raw_shape, None, None)
        mean, scale = (np.array(settings[name]) for name in ("mean", "scale"))
        typical, spread = np.exp(mean[:contacts].mean()), np.exp(1.6 * scale[:contacts].mean())
        far = max(_FAR, _RARE * spread)
        levels = float(typical / far), float(typical * far)
        return cls(shape, levels, raw_shape, tuple(mean.tolist()), tuple(scale.tolist()))

    def __call__(self, windows: ArrayLike) -> np.ndarray:
        if self._are_stored(windows):
            values = as_windows(windows)
            return self._scaled(values) if isinstance(windows, Unscaled) else values
        return self._scaled(envelopes(as_windows(windows, self.raw_shape)))

    def sizes(self, windows: ArrayLike) -> np.ndarray:
        if self._are_stored(windows):
            return np.empty(0)
        return amplitudes.mean_magnitudes(as_windows(windows, self.raw_shape))

    def _are_stored(self, windows: ArrayLike) -> bool:
        return np.shape(windows)[1:] == self.window_shape

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if self.mean is None:
            return values
        return (values - np.array(self.mean, np.float32)) / np.array(self.scale, np.float32)


FRONT_ENDS: dict[str, type[FrontEnd]] = {
    kind.name: kind for kind in (FrontEnd, Amplitudes, Envelopes)
}


def stored_front_end(
    settings: dict[str, Any], preprocessing: dict[str, Any] | None, input_range: np.ndarray
) -> FrontEnd:
    """That of a decoder's or a chip's archive. Version 1 did not name it."""
    if "front_end" in settings:
        return FrontEnd.from_dict(settings["front_end"])
    shape, typical = tuple(settings["window_shape"]), float(abs(input_range).mean()) / 4
    return Envelopes.of(shape, preprocessing) or FrontEnd(shape, (typical / _FAR, typical * _FAR))


def _believable(windows: np.ndarray) -> tuple[float, float]:
    sizes = amplitudes.mean_magnitudes(windows[some(windows)])
    if not sizes.any():
        return 0, np.inf
    quiet, typical, loud = np.quantile(sizes[sizes > 0], [0.05, 0.5, 0.95]).tolist()
    return min(quiet / _RARE, typical / _FAR), max(loud * _RARE, typical * _FAR)

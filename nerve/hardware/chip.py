"""`Chip`: a decoder in integers, as hardware computes it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from bindsnet.network import Network
from numpy.typing import ArrayLike
from scipy.special import softmax

import simulate
from nerve.decoder.chain import outline, parameters_of
from nerve.decoder.estimator import Decoder, as_windows, parameter_name
from nerve.hardware.converter import Converter
from nerve.hardware.inference import spike_counts
from nerve.hardware.layers import Layer, layers_of, network_of
from nerve.hardware.widths import Widths
from simulate import archive
from simulate.activity import Watched
from simulate.display import Parts, Shown


@dataclass(eq=False, repr=False)
class Chip(Shown, Watched):
    """Made by `Decoder.quantize`. It takes the windows that the decoder takes."""

    network: Network
    """The BindsNET network. Run it with `one_step=True` on `samples`, with time first."""
    widths: Widths
    shifts: list[int]
    """How far left each layer's weights move to line up with its voltages."""
    input_range_: np.ndarray
    classes_: np.ndarray
    window_shape_: tuple[int, ...]
    logit_scale: float
    preprocessing: dict[str, Any] | None = None
    seed: int = 0

    def _parts(self) -> Parts:
        yield (
            "Chip with {bits}-bit weights, {word_bits}-bit voltages and a '{first_layer}' first"
            " layer".format(**asdict(self.widths))
        )
        yield from outline(self.network, self.classes_, self.preprocessing)

    def _series(self, inputs: ArrayLike) -> np.ndarray:
        return self.samples(inputs).transpose(1, 0, 2)

    @cached_property
    def converter(self) -> Converter:
        return Converter.spanning(self.input_range_, self.widths)

    @property
    def layers(self) -> list[Layer]:
        return layers_of(self.network, self.shifts, self.widths)

    def samples(self, windows: ArrayLike) -> np.ndarray:
        """What the converter gives the network: whole numbers, (windows, time, channels)."""
        return self.converter(as_windows(windows, self.window_shape_)).astype(np.float32)

    def spike_counts(self, windows: ArrayLike) -> np.ndarray:
        """Each output neuron's spikes: (windows, classes)."""
        windows = as_windows(windows, self.window_shape_)
        return spike_counts(self.network, self.shifts, self.converter, windows)

    def predict(self, windows: ArrayLike) -> np.ndarray:
        """A tie goes to the class that comes first in `classes_`."""
        return self.classes_[self.spike_counts(windows).argmax(axis=1)]

    def predict_proba(self, windows: ArrayLike) -> np.ndarray:
        return softmax(self.spike_counts(windows).astype(np.float64) * self.logit_scale, axis=1)

    def saturations(self, windows: ArrayLike) -> dict[str, int]:
        """For each layer, how often a voltage would have passed its word, over all the windows."""
        inputs, names = self._series(windows), list(self.network.layers)[1:]
        read = [(name, "saturations") for name in names]
        counts = simulate.respond(self.network, inputs, len(inputs), read).values
        return {name: int(x.sum(dtype=np.int64)) for name, x in zip(names, counts, strict=True)}

    def real_time_clock(self, cycles: int) -> float | None:
        """In Hz, for windows of `cycles` that come as often as the pre-processing lets them."""
        settings = self.preprocessing or {}
        seconds = settings.get("spacing" if settings.get("mode") == "events" else "stride")
        return cycles / seconds if seconds else None

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write one HDF5 file with the weights, the class names and the pre-processing."""
        settings = {
            name: getattr(self, name) for name in ("shifts", "logit_scale", "preprocessing")
        }
        settings |= {"widths": asdict(self.widths), "window_shape": self.window_shape_}
        saved = archive.Archive("chip", self.seed, settings)
        for k, values in enumerate(parameters_of(self.network)):
            saved.add(parameter_name(k), values.numpy().astype(np.int32))
        saved.add("classes", self.classes_.tolist())
        saved.add("input_range", self.input_range_, "those of the windows")
        saved.save(path, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        saved = archive.load(path, "chip")
        settings, data = saved.settings, saved.data
        widths, shifts = Widths(**settings["widths"]), settings["shifts"]
        parameters = [data[parameter_name(k)] for k in range(2 * len(shifts))]
        return cls(
            *(network_of(parameters, shifts, widths), widths, shifts),
            *(data["input_range"], data["classes"], tuple(settings["window_shape"])),
            *(settings["logit_scale"], settings["preprocessing"], saved.seed),
        )


def load_decoder(path: str | Path) -> Decoder | Chip:
    """A saved decoder, whether in floats or in integers."""
    kind = archive.load(path, "decoder", "chip").kind
    return Chip.load(path) if kind == "chip" else Decoder.load(path)

"""`Chip`: a decoder in integers, as hardware computes it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from bindsnet.network import Network
from numpy.typing import ArrayLike

import simulate
from nerve.decoder.chain import outline, parameters_of
from nerve.decoder.estimator import Decoder
from nerve.decoder.labelling import Labelling, parameter_name, stored_layers
from nerve.hardware.converter import Converter
from nerve.hardware.inference import spike_counts
from nerve.hardware.layers import Layer, layers_of, network_of
from nerve.hardware.widths import Widths
from nerve.signals.front_ends import FrontEnd, stored_front_end
from simulate import archive
from simulate.activity import Watched
from simulate.display import Parts, Shown


@dataclass(eq=False, repr=False)
class Chip(Shown, Watched, Labelling):
    """Made by `Decoder.quantize`. It takes the same windows, through the same front end."""

    network: Network
    """The BindsNET network. Run it with `one_step=True` on `samples`, with time first."""
    widths: Widths
    shifts: list[int]
    """How far left each layer's weights move to line up with its voltages."""
    input_range_: np.ndarray
    classes_: np.ndarray
    front_end_: FrontEnd
    logit_scale: float
    preprocessing: dict[str, Any] | None = None
    seed: int = 0

    def _parts(self) -> Parts:
        yield (
            "Chip with {bits}-bit weights, {word_bits}-bit voltages and a '{first_layer}' first"
            " layer".format(**asdict(self.widths))
        )
        yield f"Front end: {self.front_end_.name}"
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
        """What the network is given: whole numbers, (windows, steps, inputs)."""
        return self.converter(self.front_end_(windows)).astype(np.float32)

    def spike_counts(self, windows: ArrayLike) -> np.ndarray:
        """Each output neuron's spikes: (windows, classes)."""
        return spike_counts(self.network, self.shifts, self.converter, self.front_end_(windows))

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
        settings["front_end"] = self.front_end_.to_dict()
        saved = archive.Archive("chip", self.seed, settings)
        for k, values in enumerate(parameters_of(self.network)):
            saved.add(parameter_name(k), values.numpy().astype(np.int32))
        saved.add("classes", self.classes_.tolist())
        saved.add("input_range", self.input_range_, "those of the network's input")
        saved.save(path, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with archive.reading(path, "chip") as saved:
            settings, reach = saved.settings, saved.array("input_range", 2, None)
            widths, shifts = Widths(**settings["widths"]), settings["shifts"]
            front_end = stored_front_end(settings, settings["preprocessing"], reach)
            _, inputs = front_end.input_shape
            network = network_of(stored_layers(saved, inputs, len(shifts)), shifts, widths)
            layers_of(network, shifts, widths)  # raises unless the weights fit their widths
            return cls(
                *(network, widths, shifts, saved.array("input_range", 2, inputs)),
                *(saved.data["classes"], front_end, float(settings["logit_scale"])),
                *(settings["preprocessing"], saved.seed),
            )


def load_decoder(path: str | Path) -> Decoder | Chip:
    """A saved decoder, whether in floats or in integers."""
    return Chip.load(path) if archive.kind_of(path) == "chip" else Decoder.load(path)

"""`convert`, for any model with its states, or for an agent that can play for them."""

from dataclasses import replace
from typing import Any

from conversion.breakout.evaluation import visited_states
from conversion.models import AnyModel
from conversion.spiking.converter import Converter
from conversion.spiking.options import Options
from conversion.spiking.policy import Policy

_PLAYED_TO_TUNE, _PLAYED_TO_CALIBRATE = 20_000, 4_000
_PRECISE_STEPS = 6  # of fading spikes, after which an agent gains nothing from fine-tuning


def convert(
    model: AnyModel, states: Any = None, *, method: str = "calibrated", **options: Any
) -> Policy:
    """Convert a trained network to a spiking one. The model is left as it was.

    Example:
        >>> model = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 2))
        >>> policy = conversion.convert(model, torch.randn(500, 4))
        >>> policy.predict(torch.randn(3, 4)).shape
        (3, 2)

    Args:
        model: A torch module, a program from `torch.export`, or the path of an ONNX file.
        states: Typical inputs, one to a row, as an array or a DataLoader. For several inputs, a
            tuple or a dictionary of arrays. An agent from `load_agent` needs none: it plays.
        method: "calibrated" (the default) keeps the model's outputs in few steps. "report" is the
            Atari report's.
        options: Any field of `Options`, such as `steps`, `task`, `bits` or `neuron`.

    Raises:
        ValueError: Naming every operation of the model that spikes cannot do.
    """
    return converter_for(model, states, Options.of(method, **options)).checked_policy()


def converter_for(model: Any, states: Any, options: Options) -> Converter:
    if not hasattr(model, "recipe"):
        if states is None:
            raise ValueError("give some typical inputs of the model as `states`")
        return Converter(model, states, options)
    fades = options.neuron in ("auto", "fading") and options.feed == "constant"
    rough = options.bits or options.counts_spikes or 0 < options.steps < _PRECISE_STEPS
    tunes = bool(options.fine_tune and (rough or not fades))
    if states is None:
        count = _PLAYED_TO_TUNE if tunes else _PLAYED_TO_CALIBRATE
        states = visited_states(model, count, seed=options.seed)
    if options.task == "auto":
        options = replace(options, task="classification")
    return Converter(model, states, options)

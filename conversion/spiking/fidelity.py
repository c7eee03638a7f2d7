"""How near a network's outputs are to its model's. Both are (states, values)."""

from torch import Tensor


def spreads(wanted: Tensor) -> Tensor:
    """Each output's standard deviation. One that hardly varies is measured by the others."""
    spread = wanted.double().std(dim=0, correction=0)
    typical = float(spread.square().mean().sqrt()) or float(wanted.abs().max()) or 1.0
    return spread.where(spread > 1e-6 * typical, typical).float()


def relative_error(found: Tensor, wanted: Tensor) -> float:
    """The root mean square of the errors, each as a share of its output's spread."""
    return float(((found - wanted) / spreads(wanted)).square().mean().sqrt())


def regret(choices: Tensor, wanted: Tensor) -> float:
    """How much less the model values these choices than its own, on average."""
    return float((wanted.amax(dim=1) - wanted.gather(1, choices[:, None])[:, 0]).mean())


def worst_error(found: Tensor, wanted: Tensor) -> float:
    """Of the outputs or of their differences, which may be far smaller and yet decide."""
    differences = [x - x.mean(dim=1, keepdim=True) for x in (found, wanted)]
    return max(relative_error(found, wanted), relative_error(*differences))

"""Benchmarks against peers. Each group is a module whose `rows` yields its results."""

GROUPS = (
    "decision",
    "games",
    "training",
    "conversion",
    "decoder",
    "signals",
    "networks",
    "scripts",
    "learning",
    "loops",
    "circuits",
    "brian",
    "stdp",
)

"""One sample through each network of BindsNET's examples."""

from collections.abc import Iterator
from itertools import product

from experiments.bench import examples
from experiments.bench.stock import example_row
from experiments.bench.timing import Row


def rows(seed: int) -> Iterator[Row]:
    for name, size in product(examples.BUILDERS, examples.SIZES):
        yield example_row(f"{name}, {size}", examples.build(name, size, seed), 10)

"""What every result says of decisions in which no output spiked."""

from collections.abc import Iterator


def random_decisions(count: int, total: int) -> Iterator[str]:
    """One line, or none if there were none."""
    if count:
        share = count / total
        yield f"{count:,} of {total:,} decisions ({share:.1%}) were random: no output spiked"

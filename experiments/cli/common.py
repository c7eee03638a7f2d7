"""The options and the output that all commands share."""

import inspect
import json
import math
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Seed = Annotated[int, Option(min=0, max=2**63 - 1, help="The same seed gives the same result.")]
Out = Annotated[Path | None, Option(help="The HDF5 archive to write.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of text.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results that already exist.")]


def given(**values: Any) -> dict[str, Any]:
    """The options that were used. The library has the defaults of the rest."""
    return {name: value for name, value in values.items() if value is not None}


def refuse(settings: dict[str, Any], purpose: str, cure: str = "leave it out") -> None:
    """Raise if any of these options was used."""
    if settings:
        raise ValueError(f"--{next(iter(settings))} is {purpose}; {cure}")


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and pass them back as one."""
    signature = inspect.signature(command)
    groups: dict[str, Any] = {
        name: each.annotation
        for name, each in signature.parameters.items()
        if is_dataclass(each.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})
        command(**values)

    spread = [
        each.replace(kind=each.KEYWORD_ONLY)
        for name, parameter in signature.parameters.items()
        for each in fields.get(name, {name: parameter}).values()
    ]
    gathered.__signature__ = signature.replace(parameters=spread)  # type: ignore[attr-defined]
    gathered.__annotations__ = {each.name: each.annotation for each in spread}
    return gathered


def report(as_json: bool, values: dict[str, Any], *lines: str) -> None:
    print(json.dumps(_plain(values)) if as_json else "\n".join(lines))


def _plain(value: Any) -> Any:
    """`value` in JSON's own types, which have no NaN."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)

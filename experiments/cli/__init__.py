"""The `ranvier` command. Each command imports what it needs, so that `--help` is quick."""

import sys
import warnings
from typing import NoReturn

import typer

from experiments.cli import bench, breakout, convert, demo, figure, inputs, nerve, show

app = typer.Typer(
    help="Spiking networks on BindsNET, run by a compiled engine.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(bench.bench)
app.command()(figure.figure)
app.command()(convert.convert)
app.command()(show.show)
app.add_typer(breakout.app, name="breakout")
app.add_typer(nerve.app, name="nerve")
inputs.protect_inputs(app)


def main(arguments: list[str] | None = None) -> NoReturn:
    """Bad input ends in one line on standard error, and exit status 2."""
    warnings.formatwarning = lambda message, *_, **__: f"ranvier: warning: {message}\n"
    try:
        sys.exit(app(arguments, standalone_mode=False) or 0)
    except typer.TyperException as error:
        message = error.format_message()
        _fail(message if message.startswith("Usage:") else f"ranvier: {message} See --help.")
    except (ValueError, OSError, ModuleNotFoundError) as error:
        named = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
        _fail("ranvier: " + " ".join(cause.splitlines()))
    except MemoryError as error:
        _fail(f"ranvier: there is not enough memory ({error}); ask for smaller sizes")


def _fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)

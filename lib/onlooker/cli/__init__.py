"""The command line. It only wires options to the API, and imports nothing heavy until it must."""

import atexit
import gc
import io
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from onlooker.cli import (
    audit,
    clips,
    commission,
    corrections,
    export,
    job,
    model,
    pages,
    planning,
    reports,
    setup,
)
from onlooker.cli.common import print_note
from onlooker.core.errors import OnlookerError, StorageError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
log = logging.getLogger("onlooker")

# The allocations between garbage collections. With the default, importing triggers hundreds.
GC_THRESHOLD = 100_000


class _StderrHandler(logging.Handler):
    """Writes to the current standard error, so that lines appear above a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        print_note(
            f"{'Warning:' if is_warning else time.strftime('%H:%M:%S')} {self.format(record)}"
        )


def _enable_verbose(is_requested: bool) -> None:
    if is_requested:
        log.setLevel(logging.INFO)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(version("onlooker"))
        raise typer.Exit


@app.callback()
def _read_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    verbose: Annotated[
        bool,
        typer.Option("--verbose", "-v", callback=_enable_verbose, help="Say what is being done."),
    ] = False,
) -> None:
    """Count the audience of advertising kiosks from archived footage. Start with `onlooker demo`.

    Exit codes: 0 done, 1 failed, 2 wrong input, 3 storage failed (try again), 4 another run holds
    the dates, 5 footage is incomplete.
    """


for module in (pages, setup, job, corrections, reports, planning, clips, commission, audit):
    app.add_typer(module.commands)
app.add_typer(export.app, name="export")
app.add_typer(model.app, name="model")


def _add_option_recursively(option: Any, command: Any) -> None:
    for subcommand in getattr(command, "commands", {}).values():
        subcommand.params.append(option)
        _add_option_recursively(option, subcommand)


@contextmanager
def plain_exits() -> Iterator[None]:
    """Print an expected error without a traceback, and exit with its code."""
    try:
        yield
    except OnlookerError as error:
        print_note(f"Error: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        print_note(f"Error: {error}")
        sys.exit(StorageError.exit_code)


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments`, or in `sys.argv`."""
    gc.set_threshold(GC_THRESHOLD)
    # Otherwise the interpreter traverses every object at exit.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    log.handlers, log.propagate = [_StderrHandler()], False
    log.setLevel(logging.WARNING)
    command = typer.main.get_command(app)
    verbose = next(option for option in command.params if option.name == "verbose")
    verbose.expose_value = False
    _add_option_recursively(verbose, command)
    with plain_exits():
        command(arguments, prog_name="onlooker")

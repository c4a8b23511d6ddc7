"""The `alignment-datasets` command."""

import atexit
import gc
import sys
import traceback
from importlib import import_module
from typing import Annotated

import typer

from alignment_datasets.cli.output import say
from alignment_datasets.pipeline.memory import collect_seldom
from alignment_datasets.records.errors import AlignmentError, DataError
from alignment_datasets.version import __version__

COMMANDS = (
    *("init", "validate", "show", "audit", "review", "convert", "score", "clean", "split", "build", "push"),
    *("import-edits", "diff", "trace", "erase", "purge", "cache", "schema"),
)


def _print_version(asked: bool) -> None:
    if asked:
        say(__version__)
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Check, convert and publish SFT and preference data.

    Exit 0: fine. Exit 1: the data has errors. Exit 2: the command could not run.
    """


def _app(arguments: list[str]) -> typer.Typer:
    """Making every command's flags takes longer than a small run, so only those that are needed are made."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        command = import_module(f"alignment_datasets.cli.commands.{name.replace('-', '_')}").command
        app.command(name, help=command.__doc__)((lambda: None) if arguments in ([], ["--help"]) else command)
    return app


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        collect_seldom()
        atexit.register(gc.freeze)  # Or Python walks every object once more on its way out.
    try:
        _app(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="alignment-datasets")
    except (AlignmentError, OSError) as error:
        say(str(error), error=True)
        sys.exit(1 if isinstance(error, DataError) else 2)
    except Exception:
        # Python would exit with 1, which says that the data has errors.
        say(traceback.format_exc(), error=True)
        say("This is a fault in alignment-datasets or in a script that it ran, not in the data.", error=True)
        sys.exit(2)

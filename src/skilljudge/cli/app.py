"""The `skilljudge` program. A command's module imports what is heavy inside its function, so help is quick."""

import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from skilljudge.cli.help import GroupedHelp
from skilljudge.core.errors import FatalError, InputError

COMMANDS = [
    *("run", "baseline", "grade", "show", "list", "check", "report", "calibrate", "review", "golden", "route"),
    *("images", "serve", "usage", "init", "draft", "tune", "doctor"),
]

EXIT_USAGE = 2
EXIT_BROKEN = 3


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"skilljudge {version('skilljudge')}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Tells the author of an agent skill whether the skill works, with proof.

    Start in the folder that holds skills/, with `list`. After an edit, `run --against HEAD` says whether it got worse.
    """


def build_app(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="skilljudge",
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in commands:
        app.command(name, cls=GroupedHelp)(import_module(f"skilljudge.cli.{name}").command)
    return app


def _say(message: object) -> None:
    from skilljudge.reports.console import printable

    print(printable(str(message)), file=sys.stderr)


class _Notices(logging.Handler):
    """Warnings go to standard error, each once, above any progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        message = ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if message not in self._said:
            self._said.add(message)
            with tqdm.external_write_mode(file=sys.stderr):
                _say(message)


def main() -> None:
    gc.set_threshold(200_000, 10, 10)  # by default, importing an SDK sets off hundreds of fruitless collections
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    logger = logging.getLogger("skilljudge")
    logger.addHandler(_Notices())
    logger.setLevel(logging.INFO)
    named = [word for word in sys.argv[1:2] if word in COMMANDS]  # the others' flags need not be built
    try:
        build_app(named or COMMANDS)(prog_name="skilljudge")
    except InputError as error:
        _say(error)
        sys.exit(EXIT_USAGE)
    except FatalError as error:
        _say(f"stopped: {error}")
        sys.exit(EXIT_BROKEN)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(EXIT_BROKEN)
    except OSError as error:
        _say(f"stopped: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
        sys.exit(EXIT_BROKEN)
    finally:
        gc.freeze()  # spares the last collection, at exit

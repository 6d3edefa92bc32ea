"""`skilljudge show`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json
from skilljudge.core.errors import InputError, suggest

FORMATS = ("text", "json", "atif")


def command(
    file: Annotated[Path, Argument(metavar="FILE", help="A transcript in any format, or a plain answer.")],
    format: Annotated[str | None, Option("--format", metavar="NAME", help="text (default), json or atif.")] = None,
    full: Annotated[bool, Option("--full", help="Print every event whole. By default long ones are cut.")] = False,
    json: options.Json = None,
) -> None:
    """Print a transcript readably, with what was extracted."""
    from skilljudge.reports.transcript import print_transcript, show_document
    from skilljudge.transcripts.extract.extraction import read_facts
    from skilljudge.transcripts.formats.atif import to_atif
    from skilljudge.transcripts.workspace import is_outputs

    if format and format not in FORMATS:
        raise InputError(f'unknown --format "{format}". {suggest(format, FORMATS)}')
    if json and format == "text":
        raise InputError("--json and --format text ask for different things; give one of them")
    if file.is_dir() and not is_outputs(file):
        raise InputError("is a folder. Name one transcript in it, or use `skilljudge grade` for them all.", file)
    facts = read_facts(file)
    if format == "atif":
        print_json(to_atif(facts.transcript))
    elif json or format == "json":
        print_json(show_document(facts))
    else:
        print_transcript(facts, full)

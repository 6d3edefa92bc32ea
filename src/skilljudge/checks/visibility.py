"""What a transcript can show. Not finding something where it could not be seen is no measurement."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skilljudge.checks.rules.matching import path_matches
from skilljudge.core.errors import InputError
from skilljudge.core.events import BlindSpot, Event, Product
from skilljudge.core.facts import Facts
from skilljudge.core.files.products import is_document, read_if_kept, read_products
from skilljudge.core.files.text import read_text
from skilljudge.core.metadata import OtherFiles
from skilljudge.core.results.records import OPEN, Outcome
from skilljudge.core.scenario import Fixture, GradingContext
from skilljudge.sandbox.changes import is_made_by_tools
from skilljudge.transcripts.extract.reads import printed_files
from skilljudge.transcripts.extract.shell import simple_commands

_WORDS: dict[BlindSpot, str] = {
    "tool_events": "the agent's tool calls",
    "subagent_calls": "its subagents' calls",
    "file_contents": "what its files hold",
    "forced_loads": "skills that were loaded by name",
    "lost_events": "the events that were dropped from it",
}


@dataclass(frozen=True)
class FinalFile:
    """A file of the workspace, as it ended."""

    path: str
    content: str | None  # None: it is not shown
    event: Event | None = None  # only the agent's own work has one
    untouched: bool = False
    product: Product | None = None
    asked_for: bool = False  # a rule names this very file, in a workspace that we recorded


def unseen(facts: Facts, *also: BlindSpot) -> Outcome | None:
    """A skip, if the agent may have made calls that the transcript hides."""
    spots: tuple[BlindSpot, ...] = ("tool_events", "subagent_calls", *also)
    blind = (_not_shown(_WORDS[spot]) for spot in spots if spot in facts.transcript.blind_spots)
    return lost_events(facts) or next(blind, None)


def lost_events(facts: Facts) -> Outcome | None:
    """A skip, if what looks like the last message or the last version of a file may not be."""
    return _left_open(_WORDS["lost_events"]) if "lost_events" in facts.transcript.blind_spots else None


def unseen_files(facts: Facts) -> Outcome | None:
    """A skip, if the agent may have written files that we do not know of."""
    metadata = facts.transcript.metadata
    if metadata and metadata.files is not None:
        return _left_open("all of the agent's many files") if "files_left_out" in metadata.settings else None
    for event in facts.calls:
        if event.call and event.call.result is None and event.call.kind in ("shell", "write", "edit"):
            return _left_open(f"what became of a call of {event.call.name}, which never came back")
    return unseen(facts)


def unseen_content(path: str) -> Outcome:
    return _not_shown(f"what {path} holds")


def unseen_contents(files: list[FinalFile]) -> Outcome | None:
    for file in files:
        if file.product and file.product.problem and is_document(file.path):
            return left_unread(f"{file.path} was not read: {file.product.problem}")
    for file in files:
        if file.content is None:
            if file.event and not file.asked_for:
                return unseen_content(file.path)
            return _left_open(f"what {file.path} holds")
    return None


def final_files(
    context: GradingContext, glob: str | None, *, untouched: bool
) -> tuple[list[FinalFile], Outcome | None]:
    """The files that match, and a skip if there may be more. With no glob, the agent's own work."""
    facts, metadata = context.facts, context.facts.transcript.metadata
    was_recorded = metadata is not None and metadata.files is not None
    if not was_recorded and (lost := lost_events(facts)):
        return [], lost
    asked_for = was_recorded and glob is not None and not is_glob(glob)
    files = []
    for file in facts.files.values():
        if glob is None or path_matches(glob, file.relative):
            event = facts.events[file.event]
            files.append(FinalFile(file.relative, file.content, event, product=event.product, asked_for=asked_for))
    if glob is None:
        return files, unseen_files(facts)
    if metadata is None or metadata.other_files is None:
        return _without_record(context, glob, files, untouched)
    others = metadata.other_files
    for path, content in (others.made | (others.untouched if untouched else {})).items():
        if path_matches(glob, path):
            product = read_if_kept(path, metadata.products[path]) if path in metadata.products else None
            text = product.text if product else content
            files.append(FinalFile(path, text, untouched=path in others.untouched, product=product))
    return files, _unlisted(others, glob, untouched)


def is_glob(path: str) -> bool:
    return "*" in path or "?" in path


def _unlisted(others: OtherFiles, glob: str, untouched: bool) -> Outcome | None:
    """A folder of dependencies or caches counts only for a glob that names it."""
    if not others.lists_all_made or (untouched and not others.lists_all_untouched):
        return _left_open("all of the workspace's many files")
    named = glob.split("/")
    closed = (folder for folder in others.closed_folders if folder.rpartition("/")[2] in named)
    return next((_left_open(f"what {folder}/ holds") for folder in closed), None)


def _without_record(
    context: GradingContext, glob: str, written: list[FinalFile], untouched: bool
) -> tuple[list[FinalFile], Outcome | None]:
    """With no record of the workspace, only the scenario and the calls say what else it held."""
    facts, environment = context.facts, context.scenario.environment
    hidden = unseen_files(facts)
    if hidden or (written and not is_glob(glob)):
        return written, hidden
    if is_made_by_tools(glob) and (facts.commands or facts.transcript.metadata):
        hidden = _left_open(f"whether a command made {glob}")
    if not untouched:
        return written, hidden
    files = list(written)
    for path, source in (given for fixture in environment.files for given in _given_files(fixture)):
        if not path_matches(glob, path) or any(path_matches(path, file.path) for file in written):
            continue
        if posixpath.basename(path) in (environment.setup or "") or _may_have_touched(facts, path):
            hidden = _left_open(f"what became of {path}, which the agent was given")
        else:
            files.append(_as_given(path, source))
    if environment.has_unlisted_files and not files:
        hidden = hidden or _left_open(f"the files of the scenario's {'setup' if environment.setup else 'repository'}")
    return files, hidden


def _given_files(fixture: Fixture) -> Iterator[tuple[str, Path | str]]:
    if fixture.source is None or fixture.source.is_file():
        yield fixture.target, fixture.source or fixture.content or ""
        return
    for file in sorted(fixture.source.rglob("*")):
        if file.is_file():
            yield posixpath.normpath(f"{fixture.target}/{file.relative_to(fixture.source).as_posix()}"), file


def _as_given(path: str, source: Path | str) -> FinalFile:
    if isinstance(source, Path) and is_document(source.name):
        product = read_products(source.parent, [source.name])[source.name]
        return FinalFile(path, product.text, untouched=True, product=product)
    return FinalFile(path, _text_of(source), untouched=True)


def _text_of(source: Path | str) -> str | None:
    try:
        return source if isinstance(source, str) else read_text(source)
    except InputError:
        return None


def _may_have_touched(facts: Facts, path: str) -> bool:
    """Whether a patch, or a command that does more than print, names the file or a folder above it."""
    changes = (change for event in facts.calls if event.call for change in event.call.changes)
    if any(path_matches(path, change.path) for change in changes):
        return True
    parts = path.split("/")
    for command in (simple for ran in facts.commands for simple in simple_commands(ran.command)):
        if command.program in ("ls", "cd") or any(printed_files(command)):
            continue
        names = {posixpath.basename(word.rstrip("/")) for word in command.argv[1:]}
        if parts[-1] in command.inline_code or any(path_matches(name, part) for name in names for part in parts):
            return True
    return False


def _left_open(what: str) -> Outcome:
    """Such a transcript usually shows this, so the trial's other checks do not make it a pass."""
    return _not_shown(what).with_details(**{OPEN: True})


def left_unread(reason: str) -> Outcome:
    """A document is what was asked for, so the trial's other checks do not make it a pass."""
    return Outcome.skipped("unreadable", reason).with_details(**{OPEN: True})


def _not_shown(what: str) -> Outcome:
    return Outcome.skipped("unreadable", f"this transcript does not show {what}")

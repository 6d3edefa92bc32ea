"""What a transcript can show. Not finding something where it could not be seen is no measurement."""

from collections.abc import Iterator
from dataclasses import dataclass

from skilljudge.checks.rules.matching import path_matches
from skilljudge.core.environment import Fixture
from skilljudge.core.events import BlindSpot, Event
from skilljudge.core.facts import Facts
from skilljudge.core.metadata import OtherFiles
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import GradingContext
from skilljudge.sandbox.changes import is_made_by_tools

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


def unseen(facts: Facts, *also: BlindSpot) -> Outcome | None:
    """A skip, if the agent may have made calls that the transcript hides."""
    return _blind_to(facts, "lost_events", "tool_events", "subagent_calls", *also)


def lost_events(facts: Facts) -> Outcome | None:
    """A skip, if what looks like the last message or the last version of a file may not be."""
    return _blind_to(facts, "lost_events")


def unseen_files(facts: Facts) -> Outcome | None:
    """A skip, if the agent may have written files that we do not know of."""
    metadata = facts.transcript.metadata
    if metadata and metadata.files is not None:
        return _not_shown("all of the agent's many files") if "files_left_out" in metadata.settings else None
    for event in facts.calls:
        if event.call and event.call.result is None and event.call.kind in ("shell", "write", "edit"):
            return _not_shown(f"what became of a call of {event.call.name}, which never came back")
    return unseen(facts)


def unseen_content(path: str) -> Outcome:
    return _not_shown(f"what {path} holds")


def final_files(
    context: GradingContext, glob: str | None, *, untouched: bool
) -> tuple[list[FinalFile], Outcome | None]:
    """The files that match, and a skip if there may be more. With no glob, the agent's own work."""
    facts, metadata = context.facts, context.facts.transcript.metadata
    was_recorded = metadata is not None and metadata.files is not None
    if not was_recorded and (lost := lost_events(facts)):
        return [], lost
    files = [
        FinalFile(file.relative, file.content, facts.events[file.event])
        for file in facts.files.values()
        if glob is None or path_matches(glob, file.relative)
    ]
    if glob is None:
        return files, unseen_files(facts)
    if metadata is None or metadata.other_files is None:
        return files, unseen_files(facts) or _unrecorded(context, glob, files, untouched)
    others = metadata.other_files
    files += [FinalFile(path, content) for path, content in others.made.items() if path_matches(glob, path)]
    for path, content in others.untouched.items() if untouched else ():
        if path_matches(glob, path):
            files.append(FinalFile(path, content, untouched=True))
    return files, _unlisted(others, glob, untouched)


def is_glob(path: str) -> bool:
    return "*" in path or "?" in path


def _unlisted(others: OtherFiles, glob: str, untouched: bool) -> Outcome | None:
    """A folder of dependencies or caches counts only for a glob that names it."""
    if not others.lists_all_made or (untouched and not others.lists_all_untouched):
        return _not_shown("all of the workspace's many files")
    named = glob.split("/")
    closed = (folder for folder in others.closed_folders if folder.rpartition("/")[2] in named)
    return next((unseen_content(f"{folder}/") for folder in closed), None)


def _unrecorded(context: GradingContext, glob: str, found: list[FinalFile], untouched: bool) -> Outcome | None:
    """With no record of the workspace, only the scenario and the commands hint at what else it held."""
    if found and not is_glob(glob):
        return None
    facts, environment = context.facts, context.scenario.environment
    if is_made_by_tools(glob) and (facts.commands or facts.transcript.metadata or unseen(facts)):
        return _not_shown(f"whether a command made {glob}")
    if not untouched:
        return None
    for path in (path for fixture in environment.files for path in _given_paths(fixture)):
        if path_matches(glob, path) and not any(path_matches(path, file.path) for file in found):
            return _not_shown(f"what became of {path}, which the agent was given")
    if environment.setup and not found:
        return _not_shown("the files of the scenario's setup")
    return None


def _given_paths(fixture: Fixture) -> Iterator[str]:
    if fixture.source is None or not fixture.source.is_dir():
        yield fixture.target
        return
    for file in fixture.source.rglob("*"):
        if file.is_file():
            yield f"{fixture.target}/{file.relative_to(fixture.source).as_posix()}"


def _blind_to(facts: Facts, *spots: BlindSpot) -> Outcome | None:
    return next((_not_shown(_WORDS[spot]) for spot in spots if spot in facts.transcript.blind_spots), None)


def _not_shown(what: str) -> Outcome:
    return Outcome.skipped("unreadable", f"this transcript does not show {what}")

"""The metadata of a trial, from its transcript, its workspace and the logs in its home."""

import logging
import posixpath
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from skilljudge.agents.base import Agent, Stop, Underway
from skilljudge.agents.failures import failure
from skilljudge.core.errors import InputError
from skilljudge.core.events import ToolCall
from skilljudge.core.facts import Transcript
from skilljudge.core.files.paths import real
from skilljudge.core.metadata import Metadata, write_metadata
from skilljudge.core.skills.stage import skills_version
from skilljudge.sandbox.changes import MAX_FILES, Snapshot
from skilljudge.transcripts.extract.shell import SimpleCommand, simple_commands
from skilljudge.transcripts.read import read_transcript
from skilljudge.transcripts.recover import recover

log = logging.getLogger(__name__)

_OUTPUT_FLAGS = {"curl": re.compile(r"--output|-[a-zA-Z]*o"), "wget": re.compile(r"--output-document|-[a-zA-Z]*O")}


def write_up(agent: Agent, underway: Underway, stop: Stop, snapshot: Snapshot | None) -> tuple[Metadata, Stop]:
    """Save the metadata. With no snapshot, the trial never got far enough to leave work that counts."""
    trial = underway.trial
    metadata = Metadata(
        scenario=trial.scenario.id,
        arm=trial.arm,
        agent=str(trial.agent),
        agent_version=underway.agent_version,
        trial=trial.number,
        query=trial.scenario.query,
        follow_ups=list(trial.scenario.user.follow_ups),
        scripted=agent.options.scripted,
        suite_skills=[name for skill in trial.skills for name in skill.names],
        settings={"sandbox": "bubblewrap" if underway.confined else "none", **underway.settings},
        seconds=round(time.monotonic() - underway.started, 3),
        workspace=str(underway.folders.workspace),
    )
    if snapshot:
        stream = _read(underway.transcript)
        stop = stop if stop.ending else _stop_in(stream, agent)
        metadata.skills_version = skills_version(trial.skills) if trial.arm == "skilled" and trial.skills else None
        _add_files(metadata, snapshot, stream, underway.folders.workspace)
        if stream and (logs := _logs(agent, underway.folders.home)):
            metadata.recovered, metadata.recovered_spots = recover(agent.spec.name, stream, logs)
    metadata.ending, metadata.ending_reason = stop.ending, stop.reason
    whole = metadata.model_dump_json()
    if (scrubbed := underway.recording.secrets.scrub(whole)) != whole:
        metadata = Metadata.model_validate_json(scrubbed)
    write_metadata(underway.transcript, metadata)
    return metadata, stop


def _read(transcript: Path) -> Transcript | None:
    try:
        return read_transcript(transcript)
    except InputError:
        return None  # grading reads it again, and reports what is wrong with it


def _logs(agent: Agent, home: Path) -> list[Path]:
    """The agent could write here. If it left a link or a pipe among the logs, none of them is trusted."""
    logs = sorted(agent.logs(home))
    return logs if all(real(path) == path and path.is_file() for path in logs) else []


def _stop_in(stream: Transcript | None, agent: Agent) -> Stop:
    """The ending of an agent that exited with code 0 and announced none."""
    if stream is None:
        return (
            Stop("completed") if agent.may_answer_plainly else Stop("error", "printed no transcript that can be read")
        )
    if stream.format == "empty":
        return Stop("error", "exited without printing a transcript", left_state=True)
    if stream.ending == "error":
        return replace(failure(stream.ending_reason or ""), reason=stream.ending_reason)
    return Stop("completed" if stream.ending == "unknown" else stream.ending, stream.ending_reason)


def _add_files(metadata: Metadata, snapshot: Snapshot, stream: Transcript | None, workspace: Path) -> None:
    calls = [event.call for event in stream.events if event.kind == "tool_call" and event.call] if stream else []
    writes = (call for call in calls if call.kind in ("write", "edit") and call.result and call.result.ok)
    written = (path for call in writes for path in (call.path, *(change.path for change in call.changes)) if path)
    downloaded = (path for call in calls for path in _downloads(call))
    changes = snapshot.changes(_below(workspace, written), _below(workspace, downloaded))
    metadata.files = changes.files
    if changes.left_out:
        metadata.settings["files_left_out"] = str(changes.left_out)
        log.warning("%s: the agent left more than %d files. The rest are not graded.", metadata.scenario, MAX_FILES)
    if changes.skills_changed:
        metadata.settings["skills_changed"] = ", ".join(changes.skills_changed[:20])


def _below(workspace: Path, paths: Iterator[str]) -> set[str]:
    places = (Path(posixpath.normpath(workspace / path)) for path in paths)
    return {place.relative_to(workspace).as_posix() for place in places if workspace in place.parents}


def _downloads(call: ToolCall) -> Iterator[str]:
    script = call.command or ""
    if any(program in script for program in _OUTPUT_FLAGS):
        for command in simple_commands(script):
            if command.program in _OUTPUT_FLAGS:
                yield from (posixpath.join(call.cwd or "", command.cwd, name) for name in _saved_by(command))


def _saved_by(command: SimpleCommand) -> list[str]:
    """The files that `curl` or `wget` fills from another machine. A reply from the agent's own server is its work."""
    urls = [word for word in command.argv if re.match(r"https?://(?!localhost|127\.)", word)]
    pairs = zip(command.argv, command.argv[1:], strict=False)
    named = [value for flag, value in pairs if _OUTPUT_FLAGS[command.program].fullmatch(flag)]
    named += [path for path, appends in command.outputs if not appends]
    keeps_name = command.program == "wget" or any(
        re.fullmatch(r"--remote-name|-[a-zA-Z]*O\w*", w) for w in command.argv
    )
    own_names = [url.partition("?")[0].rpartition("/")[2] for url in urls] if keeps_name else []
    return (named or own_names) if urls else []

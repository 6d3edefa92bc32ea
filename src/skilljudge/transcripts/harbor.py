"""A trial of a Harbor job. Its `result.json` is the transcript's file, and brings in what lies beside it."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from skilljudge.core.errors import Fault, InputError
from skilljudge.core.events import Ending, Usage
from skilljudge.core.facts import Transcript
from skilljudge.core.files.data import read_data
from skilljudge.core.files.text import read_text
from skilljudge.core.metadata import Metadata, Verification, evaluation_of
from skilljudge.transcripts.formats.vendors import Row, integer, number, obj, objs, string, strings

_AGENT_TIMEOUT = "AgentTimeoutError"
_MOST_OUTPUT = 256 * 1024


@dataclass(frozen=True)
class TrialSetup:
    """What a trial was asked to do."""

    task: str
    skills: tuple[str, ...]  # the names of those that Harbor put in, where it locked them
    given_skills: bool
    places: tuple[str, ...]  # the names of its dataset and of its task's folders


def read_setup(file: Path) -> TrialSetup:
    result, config = _documents(file)
    task = obj(config.get("task"))
    path = Path(string(task.get("path")))
    locked = objs(_object_in(file.with_name("lock.json")).get("skills"))
    return TrialSetup(
        task=string(result.get("task_name") or task.get("name")) or path.name or file.parent.name.split("__")[0],
        skills=tuple(strings([skill.get("name") for skill in locked])),
        given_skills=bool(locked or obj(config.get("agent")).get("skills")),
        places=(string(result.get("source") or task.get("source")), path.parent.name),
    )


def read_trial(file: Path, read: Callable[[Path], Transcript]) -> tuple[Transcript, Metadata]:
    """`read` reads the agent's trajectory, or its CLI's stream. With neither, the reward still stands."""
    result, config = _documents(file)
    if file.name == "result.json" and not result.get("task_name"):
        read_data(file)  # which says what is wrong with it, if it is damaged
        raise InputError('not the result of a Harbor trial: it has no "task_name"', file)
    if (integer(result.get("schema_version")) or 1) > 1:
        raise InputError(f"has Harbor's schema version {result['schema_version']}, and skilljudge reads 1", file)
    stream = _own_stream(file.parent / "agent", read)
    transcript = _trajectory(file.parent, read, stream)
    spent = obj(result.get("agent_result"))
    given, cached, produced = (integer(spent.get(f"n_{kind}_tokens")) for kind in ("input", "cache", "output"))
    if (usage := Usage(given, cached, produced, number(spent.get("cost_usd")))) != Usage():
        transcript.usage = usage
    info, asked = obj(result.get("agent_info")), obj(config.get("agent"))
    model = string(obj(info.get("model_info")).get("name")) or string(asked.get("model_name")).split("/", 1)[-1]
    transcript.model = transcript.model or model or None
    ending, reason, verification = _outcome(result, file.parent)
    if verification.reward is not None and (death := _death(transcript, stream, timed_out=ending == "interrupted")):
        ending, reason = "error", death
        verification = Verification(error=f"the agent died: {death}", fault="agent", output=verification.output)
    elif ending == "completed" and stream and stream.ending == "limit":
        ending, reason = stream.ending, stream.ending_reason
    return transcript, Metadata(
        scenario=read_setup(file).task,
        agent=":".join(filter(None, (string(info.get("name") or asked.get("name")) or "unknown", model))),
        agent_version=string(info.get("version")) or None,
        settings={"sandbox": f"harbor ({string(obj(config.get('environment')).get('type')) or 'docker'})"},
        ending=ending,
        ending_reason=reason,
        seconds=_seconds(obj(result.get("agent_execution"))),
        verification=verification,
    )


def _documents(file: Path) -> tuple[Row, Row]:
    result = _object_in(file.with_name("result.json"))
    return result, obj(result.get("config")) or _object_in(file.with_name("config.json"))


def _object_in(file: Path) -> Row:
    with suppress(InputError):
        return obj(read_data(file))
    return {}


def _own_stream(folder: Path, read: Callable[[Path], Transcript]) -> Transcript | None:
    """What the agent's CLI printed, which Harbor keeps under the CLI's name or the command's number."""
    for pattern in ("*.txt", "*.jsonl", "command-*/stdout.txt"):
        for file in sorted(folder.glob(pattern), reverse=True):
            with suppress(InputError):
                stream = read(file)
                if stream.format not in ("answer", "empty"):
                    return stream
    return None


def _death(transcript: Transcript, stream: Transcript | None, timed_out: bool) -> str | None:
    """Harbor misses a CLI that fails behind a pipe, and has the verifier grade the work that was never done."""
    for account in (stream, transcript):
        if account is None or account.format == "harbor":
            continue
        if account.ending == "error" or (account.ending == "interrupted" and not timed_out):
            return account.ending_reason or "its transcript ends in an error"
    if transcript.format != "harbor" and not any(e.kind in ("message", "tool_call") for e in transcript.events):
        return "it said and did nothing"
    return None


def _trajectory(folder: Path, read: Callable[[Path], Transcript], stream: Transcript | None) -> Transcript:
    unseen = Transcript("harbor", [], "unknown", blind_spots={"tool_events"})
    file = folder / "agent" / "trajectory.json"
    if not os.path.lexists(file):
        return stream or unseen
    try:
        return read(file)
    except InputError as error:
        unseen.ending, unseen.ending_reason = "error", f"its trajectory cannot be read: {error}"
        return unseen


def _outcome(result: Row, folder: Path) -> tuple[Ending, str | None, Verification]:
    """An exception is an error, whatever the reward. Only an agent that ran out of time has been measured."""
    if not result:
        return "interrupted", "Harbor never finished it", Verification(error="Harbor never finished this trial")
    raised = [obj(part.get("exception_info")) for part in (result, *objs(result.get("step_results")))]
    kinds = {string(one.get("exception_type")): string(one.get("exception_message")) for one in raised if one}
    output = _output(folder)
    if kind := next((kind for kind in kinds if kind != _AGENT_TIMEOUT), None):
        reason = f"Harbor reports {kind}: {' '.join(kinds[kind].split())[:300]}".removesuffix(": ")
        agent_ended = kind.startswith(("Verifier", "Reward", "AddTests", "DownloadVerifier"))
        fault: Fault = "toolchain" if agent_ended or not result.get("agent_execution") else "agent"
        return "completed" if agent_ended else "error", reason, Verification(error=reason, fault=fault, output=output)
    rewards = obj(result.get("verifier_result")).get("rewards")
    missing = Verification(error="Harbor recorded no reward", output=output)
    verification = missing if rewards is None else Verification(**evaluation_of(rewards, output).model_dump())
    return ("interrupted", "the agent ran out of time", verification) if kinds else ("completed", None, verification)


def _output(folder: Path) -> str:
    with suppress(InputError):
        return read_text(folder / "verifier" / "test-stdout.txt")[-_MOST_OUTPUT:]
    return ""


def _seconds(timing: Row) -> float | None:
    with suppress(ValueError, TypeError):
        started, finished = (datetime.fromisoformat(string(timing.get(key))) for key in ("started_at", "finished_at"))
        return (finished - started).total_seconds()
    return None

"""One session log, cut down to what it says of skills. Worker processes import this, so it imports little."""

import gc
import posixpath
import string
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.events import Event
from skilljudge.core.facts import Facts, SkillUse, Transcript
from skilljudge.transcripts.extract.extraction import extract_skills
from skilljudge.transcripts.extract.reads import is_skill_file
from skilljudge.transcripts.formats import opencode
from skilljudge.transcripts.formats.vendors import moment
from skilljudge.transcripts.read import NotATranscript, read_transcript

_PROMPT_LENGTH = 600  # characters; the rest of a long prompt is mostly pasted matter
_KEY_CHARACTERS = string.ascii_letters + string.digits + string.punctuation
_HIDING_LOADS = {"tool_events", "forced_loads", "subagent_calls", "lost_events"}


@dataclass(frozen=True)
class Log:
    """A file that may hold a session, or one session of a database."""

    path: Path
    size: int
    named: bool  # the user gave this very file
    session: str | None = None


@dataclass
class SkillInSession:
    """What one session did with one skill."""

    loads: int = 0
    failed: int = 0
    first_load: int | None = None  # an event's number
    last_used: float | None = None  # seconds since the epoch
    companion_files: Counter[str] = field(default_factory=Counter)
    characters: int = 0  # of the skill's text and files, as they came before the model


@dataclass(frozen=True)
class Prompt:
    """A turn of the user's."""

    turn: int  # counted from 1
    text: str
    loaded: frozenset[str]  # the skills that had loaded when the turn ended


@dataclass(frozen=True)
class Session:
    skills: dict[str, SkillInSession]
    offered: frozenset[str] | None  # None: the log does not list them
    prompts: list[Prompt]
    tokens: int | None
    shows_every_load: bool


def read_session(log: Log) -> Session | InputError | None:
    """The session, or what is wrong with its file. None for a file that is plainly something else."""
    gc.disable()  # as in `read_facts`
    try:
        return _summarise(extract_skills(_transcript(log)))
    except NotATranscript as error:
        return InputError(error.cause, log.path) if log.named else None
    except InputError as error:
        return InputError(error.cause, error.path or log.path, error.line)
    except OSError as error:
        return InputError(f"cannot be read: {error.strerror}", log.path)
    finally:
        gc.enable()


def _transcript(log: Log) -> Transcript:
    if log.session:
        transcript = opencode.read_export(opencode.database_rows(log.path, log.session))
    else:
        transcript = read_transcript(log.path)
    if transcript.format == "empty" and log.size:
        raise InputError(transcript.ending_reason or "holds no event")
    if transcript.format in ("answer", "empty"):
        raise NotATranscript("not a session log")
    return transcript


def _plain_name(name: str) -> str:
    """Without a plugin's prefix, as `show` lists it."""
    return name.rpartition(":")[2]


def _summarise(facts: Facts) -> Session:
    transcript = facts.transcript
    skills = _skills_in(facts)
    offered = None
    if transcript.skills_offered is not None:
        offered = frozenset(map(_plain_name, transcript.skills_offered))
    tokens = None
    if transcript.usage.input_tokens is not None:
        tokens = transcript.usage.input_tokens + (transcript.usage.output_tokens or 0)
    shows_every_load = transcript.blind_spots.isdisjoint(_HIDING_LOADS)
    return Session(skills, offered, _prompts(facts, skills), tokens, shows_every_load)


def _skills_in(facts: Facts) -> dict[str, SkillInSession]:
    skills: dict[str, SkillInSession] = defaultdict(SkillInSession)
    loads: dict[str, list[SkillUse]] = defaultdict(list)
    for use in facts.skill_uses:
        if use.outcome == "loaded":
            loads[_plain_name(use.name)].append(use)
        else:
            skills[_plain_name(use.name)].failed += 1

    given = {id(event.call): event for event in facts.events if event.kind == "skill" and event.call}
    shown_in: dict[int, set[str]] = defaultdict(set)  # the skills whose text an event holds
    for name, uses in loads.items():
        skill = skills[name]
        asked = [use.evidence.event for use in uses]
        texts = [_answer_to(facts, number, given) for number in asked]
        skill.loads, skill.first_load = len(uses), min(asked)
        stamps = (stamp for number in asked for stamp in facts.transcript.stamps[number : number + 1])
        skill.last_used = max(filter(None, map(moment, stamps)), default=None)
        for file, number in _companion_reads(facts, name, uses, texts):
            skill.companion_files[file] += 1
            texts.append(_answer_to(facts, number, given))
        for text in texts:
            shown_in[text.number].add(name)
    for number, names in shown_in.items():
        for name in names:
            skills[name].characters += len(facts.events[number].text) // len(names)
    return dict(skills)


def _answer_to(facts: Facts, number: int, given: dict[int, Event]) -> Event:
    """The event with the text that a call brought. A forced load holds its own."""
    event = facts.events[number]
    if id(event.call) in given:
        return given[id(event.call)]
    if event.call and event.call.result:
        return facts.events[event.call.result.event]
    return event


def _companion_reads(facts: Facts, name: str, uses: list[SkillUse], texts: list[Event]) -> list[tuple[str, int]]:
    """Each read of another file of the skill: its path in the skill's folder, and the call.

    That folder is where its SKILL.md was read, or bears its name and lies in `skills` or where the harness said.
    """
    evidence = {use.evidence for use in uses}
    opened = (read.path for read in facts.reads if read.evidence in evidence and is_skill_file(read.path))
    folders = {posixpath.dirname(path) for path in opened} - {"", facts.transcript.cwd}
    reads = []
    for read in facts.reads:
        if read.own or is_skill_file(read.path):
            continue
        above, found, _ = read.path.rpartition(f"/{name}/")
        named = f"{above}/{name}"
        if found and (above.endswith("skills") or any(named in text.text for text in texts if text.call)):
            folders.add(named)
        if folder := next((folder for folder in sorted(folders) if read.path.startswith(f"{folder}/")), None):
            reads.append((read.path.removeprefix(f"{folder}/"), read.evidence.event))
    return reads


def _prompts(facts: Facts, skills: dict[str, SkillInSession]) -> list[Prompt]:
    turns = [event for event in facts.events if event.kind == "user" and not event.subagent]
    ends = [event.number for event in turns[1:]] + [len(facts.events)]
    first_loads = {name: skill.first_load for name, skill in skills.items() if skill.first_load is not None}
    prompts = []
    for turn, (event, end) in enumerate(zip(turns, ends, strict=False), 1):
        # An agent that was stopped before it did anything missed nothing.
        if any(facts.events[number].kind in ("message", "tool_call") for number in range(event.number, end)):
            loaded = frozenset(name for name, number in first_loads.items() if number < end)
            prompts.append(Prompt(turn, _start_of(event.text), loaded))
    return prompts


def _start_of(text: str) -> str:
    """It ends between words, so that a key is never cut into a piece which redaction would not know."""
    if len(text) <= _PROMPT_LENGTH:
        return text
    start = text[:_PROMPT_LENGTH].partition("-----BEGIN")[0]
    return start.rstrip(_KEY_CHARACTERS) + "..."

"""The flow of `grade`: transcripts that exist, each through the one grading."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import Protocol

from skilljudge.core.concurrency import for_each
from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.text import MAX_TRANSCRIPT_BYTES
from skilljudge.core.metadata import Metadata, read_metadata
from skilljudge.core.results.records import Outcome, TrialResult
from skilljudge.core.results.run_folder import content_digest
from skilljudge.core.scenario import Scenario, Selection
from skilljudge.judge.panel import require_judges
from skilljudge.pipeline.finished import Finished
from skilljudge.pipeline.grading import Entry
from skilljudge.pipeline.run import Run, judge_requests, open_run
from skilljudge.pipeline.store import Heading
from skilljudge.sandbox.redact import MARK, config_secrets, never_publish, redact
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.read import NotATranscript

_READ_AHEAD = 4  # transcripts held ready, so that a request goes out the moment that another ends
_PAUSE_SECONDS = 0.001  # reading holds up the event loop, so the requests that are ready go out first


class Pairing(Protocol):
    """The transcripts that a user named, and what each is a trial of."""

    selection: Selection  # the scenarios that they may pair with
    paths: Sequence[Path]  # as the user named them
    files: Sequence[Path]
    forced: bool  # the user named the scenario for them all
    passed_over: int  # other files in those folders

    def pair(self, path: Path, metadata: Metadata | None, query: str | None) -> tuple[Scenario | None, str]:
        """The transcript's scenario and arm."""


async def grade_transcripts(pairing: Pairing, agent: str | None = None, retry_errors: bool = False) -> Finished:
    """`agent` names who made them all, in place of what each says."""
    selection, files = pairing.selection, pairing.files
    if not files:
        raise _nothing_found(pairing.paths, pairing.passed_over)
    never_publish(config_secrets(selection.config))
    require_judges(selection.config, selection.scenarios)
    async with open_run(selection, retry_errors, command="grade") as run:
        batch = _Batch(run, pairing, agent)
        at_once = min(len(files), judge_requests(run.config) + run.executor.capacity + _READ_AHEAD)
        if run.config.batch:  # a provider's batch is filled by whoever waits for a verdict
            at_once = len(files)
        finished = await run.carry_out(for_each(files, batch.grade, at_once), len(files))
    finished.passed_over = pairing.passed_over + batch.passed_over
    if not finished.trials and not finished.info.incomplete:
        raise _nothing_found(pairing.paths, finished.passed_over)
    return finished


def _nothing_found(paths: Sequence[Path], passed_over: int) -> InputError:
    others = f" ({passed_over} other file{'s' * (passed_over != 1)} passed over)" if passed_over else ""
    return InputError(f"no transcripts found in {', '.join(map(display_path, paths))}{others}")


class _Batch:
    def __init__(self, run: Run, pairing: Pairing, agent: str | None) -> None:
        self._run, self._pairing, self._agent = run, pairing, agent
        self._named = set(pairing.paths)
        self._queries = {_squeezed(scenario.query) for scenario in pairing.selection.scenarios}
        self._numbers: Counter[tuple[str | None, str, str]] = Counter()
        self._in_order = asyncio.Lock()
        self.passed_over = 0

    async def grade(self, path: Path) -> None:
        if self._run.grading.judge_failure:
            return
        if trial := await self._result(path):
            self._run.add(trial)
        else:
            self.passed_over += 1
            self._run.expect_more(-1)

    async def _result(self, path: Path) -> TrialResult | None:
        grading, store, facts = self._run.grading, self._run.store, None
        try:
            async with self._in_order:  # trials are numbered in the order of their files
                content = _content_of(path)
                if heading := store.cached_heading(path, content):
                    metadata = read_metadata(path)
                else:
                    await asyncio.sleep(_PAUSE_SECONDS)
                    facts = read_facts(path)
                    heading, metadata = Heading.of(facts.transcript), facts.transcript.metadata
        except InputError as error:
            return self._unreadable(path, error)
        entry = self._entry(path, heading, metadata)
        scenario = entry.scenario
        if scenario:
            if other := self._other_query(scenario, metadata, heading):
                reason = f"{display_path(path)}: it answers {_brief(other)}, which is not what {scenario.id} asks"
                return grading.unmeasured(entry, Outcome.broke("input", reason), facts=facts)
            inputs = store.inputs_digest(scenario, store.transcript_source(scenario, content, entry.arm, entry.agent))
            if earlier := store.result_in_folder(entry.key, inputs):
                return earlier
            if earlier := store.cached_result(path, inputs):
                return earlier.model_copy(update={"key": entry.key, "trial": entry.number})
        try:
            facts = facts or read_facts(path)
        except InputError as error:
            return grading.unmeasured(entry, Outcome.broke("input", str(error)))
        if scenario is None:
            way_out = "Name the file after a scenario's id, put it in a folder of that name, or pass --scenario."
            reason = f"{display_path(path)}: pairs with no scenario. {way_out}"
            return grading.unmeasured(entry, Outcome.broke("input", reason), facts=facts)
        trial = _with_note_on_query(await grading.grade(entry, facts), heading.query, scenario)
        holds = content and facts.transcript.stands_alone and not grading.judge_failure
        trial = trial.model_copy(update={"transcript_digest": content, "inputs_digest": inputs if holds else None})
        store.keep(path, heading, scenario, trial)
        return trial

    def _other_query(self, scenario: Scenario, metadata: Metadata | None, heading: Heading) -> str | None:
        """What the transcript was asked, if that is known to be another question.

        A launch saved the very words. Anyone else's transcript may put them in its own way, so it is refused only if
        it has those of another scenario, and the user did not name this one.
        """
        if metadata and metadata.query:
            asked = [metadata.query, *metadata.follow_ups]
            wanted = [scenario.query, *scenario.user.follow_ups]
            is_same = len(asked) == len(wanted) and all(map(_is_same_turn, asked, wanted))
            return None if is_same else " / ".join(asked)
        query = _squeezed(heading.query or "")
        is_anothers = query in self._queries and query != _squeezed(scenario.query)
        return query if is_anothers and not self._pairing.forced else None

    def _unreadable(self, path: Path, error: InputError) -> TrialResult | None:
        if isinstance(error, NotATranscript) and path not in self._named:
            return None
        metadata = None
        with suppress(InputError):
            metadata = read_metadata(path)
        return self._run.grading.unmeasured(self._entry(path, Heading(), metadata), Outcome.broke("input", str(error)))

    def _entry(self, path: Path, heading: Heading, metadata: Metadata | None) -> Entry:
        scenario, arm = self._pairing.pair(path, metadata, heading.query)
        agent = self._agent or (metadata and metadata.agent) or heading.agent or "unknown"
        series = (scenario.id if scenario else None, agent, arm)
        self._numbers[series] += 1
        held = self._run.folder.path / "transcripts"
        key = path.relative_to(held).as_posix() if path.is_relative_to(held) else str(path)
        return Entry(key, scenario, arm, agent, self._numbers[series], path)


def _is_same_turn(saved: str, wanted: str) -> bool:
    """What was redacted when it was saved stands for anything."""
    if saved == wanted:
        return True
    parts = (re.escape(part) for part in _squeezed(redact(saved)).split(MARK))
    return re.fullmatch(".*".join(parts), _squeezed(redact(wanted))) is not None


def _with_note_on_query(trial: TrialResult, query: str | None, scenario: Scenario) -> TrialResult:
    if not query or _squeezed(scenario.query) in _squeezed(query) or _is_same_turn(query, scenario.query):
        return trial
    note = f"It was not asked in the scenario's words, but: {_brief(query)}"
    return trial.model_copy(update={"notes": (*trial.notes, note)})


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def _brief(query: str) -> str:
    text = _squeezed(redact(query))
    return f'"{text[:80]}..."' if len(text) > 80 else f'"{text}"'


def _content_of(path: Path) -> str:
    """Its digest. A pipe has none, and nor has a file that the reader is about to refuse."""
    try:
        status = path.stat()
        is_readable = S_ISDIR(status.st_mode) or (S_ISREG(status.st_mode) and status.st_size <= MAX_TRANSCRIPT_BYTES)
        return content_digest(path) if is_readable else ""
    except OSError:
        return ""

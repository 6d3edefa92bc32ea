"""A person's decisions on a run's checks: each replaces the verdict, stands in later runs, and becomes a label."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from skilljudge.core.config import Config, load_config
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.events import Evidence
from skilljudge.core.facts import Facts
from skilljudge.core.results.decisions import Decision, Decisions, Verdict, query_digest, why_undecidable, with_checks
from skilljudge.core.results.labels import LABELS_NAME, NOT_APPLICABLE, append_label
from skilljudge.core.results.records import PERSON, CheckResult, TrialResult
from skilljudge.core.results.run_folder import RESULTS_NAME, RunFolder, content_digest, lines_digest
from skilljudge.core.scenario import Question
from skilljudge.judge.base import View
from skilljudge.judge.outputs import abridged
from skilljudge.judge.proof import locate
from skilljudge.judge.view import build_view
from skilljudge.pipeline.baselines import amend_baselines, recorded_copies
from skilljudge.pipeline.run import lock_folder
from skilljudge.sandbox.redact import config_secrets, never_publish, redact
from skilljudge.transcripts.extract.extraction import read_facts

_SURE = 0.8  # a screening verdict with less confidence than this is a close call
_NO_PROOF = "that quote is not in the agent's own messages, calls or files, or is too short"


@dataclass(frozen=True)
class Item:
    """A check of one trial, and why it comes where it does in the queue."""

    key: str
    check_id: str
    text: str
    rank: int = 0
    doubt: str = ""


class Review:
    """Every decision is on disk before the next is asked for, so a review can end at any point."""

    def __init__(self, run: RunFolder, labels: Path | None = None, config: Config | None = None) -> None:
        if labels and (labels.is_dir() or labels.suffix != ".jsonl"):
            raise InputError("--labels must name a .jsonl file", labels)
        self.run, self.labels, self.config = run, labels or run.path / LABELS_NAME, config or load_config()
        never_publish(config_secrets(self.config))
        self.decisions = Decisions(self.config)
        self.baseline_pages: list[Path] = []  # those that decisions have changed
        self._last_read: tuple[str, Facts] | None = None
        self._read_results()

    def checks_named(self, scenario: str | None, check_id: str | None) -> list[tuple[TrialResult, CheckResult]]:
        """Raises `InputError` for a name that the run does not have."""
        trials = [trial for trial in self.trials.values() if scenario in (None, trial.scenario)]
        if scenario is not None and not trials:
            known = {trial.scenario for trial in self.trials.values() if trial.scenario}
            raise InputError(f'this run has no scenario "{scenario}". {suggest(scenario, known)}', self.run.path)
        checks = [(trial, check) for trial in trials for check in trial.checks]
        known = {check.id for _, check in checks}
        if check_id is not None and check_id not in known:
            cause = f'{scenario or "this run"} has no check "{check_id}". {suggest(check_id, known)}'
            raise InputError(cause, self.run.path)
        return [(trial, check) for trial, check in checks if check_id in (None, check.id)]

    def queue(self, again: bool = False, scenario: str | None = None, check_id: str | None = None) -> list[Item]:
        """Behavior checks, the doubtful first. A check that is named is offered whatever its tier, and again."""
        named = self.checks_named(scenario, check_id)
        wanted = [(trial, check) for trial, check in named if check_id or check.tier == "behavior"]
        offered = [(trial, check) for trial, check in wanted if not why_undecidable(trial, check)]
        if not offered and check_id:
            raise InputError(f"{check_id} cannot be decided: {why_undecidable(*wanted[0])}", self.run.path)
        if not offered:
            cause = f"{scenario or 'this run'} has no behavior check that a person could grade"
            raise InputError(f"{cause}. To overrule another, name it with --check, or use --web.", self.run.path)
        waiting = [(trial, check) for trial, check in offered if again or check_id or check.judge != PERSON]
        return sorted((Item(t.key, c.id, c.text, *_doubt(c)) for t, c in waiting), key=lambda item: item.rank)

    def check(self, item: Item) -> CheckResult:
        trial = self.trials.get(item.key)
        for check in trial.checks if trial else ():
            if (check.id, check.text) == (item.check_id, item.text):
                return check
        raise InputError("the run has been graded again, and no longer has this check")

    def facts(self, item: Item) -> Facts:
        """Raises `InputError` if the transcript is no longer the one that was graded."""
        if self._last_read is None or self._last_read[0] != item.key:
            self._last_read = item.key, read_facts(self._transcript(self.trials[item.key]))
        return self._last_read[1]

    def view(self, item: Item) -> View:
        """What a judge is shown."""
        questions = [Question(check.id, check.text) for check in self.trials[item.key].checks]
        return abridged(self._whole_view(item), questions)

    def decide(self, item: Item, verdict: Verdict, quote: str | Evidence = "", reason: str = "") -> None:
        """A quote is words to look up, or a span. Raises `InputError`, and saves nothing, for one that is no proof."""
        with self._writing():
            check, trial = self.check(item), self.trials[item.key]
            if why := why_undecidable(trial, check):
                raise InputError(why)
            transcript = self._transcript(trial)
            evidence = check.evidence if check.status == verdict else ()
            if quote:
                evidence = self._proof(item, quote)
            digests = {content_digest(transcript), lines_digest(transcript), *recorded_copies(self.config, trial)}
            decision = Decision(
                scenario=trial.scenario or "",
                assertion=check.text,
                tier=check.tier,
                verdict=verdict,
                reason=redact(reason.strip()),
                evidence=tuple(replace(span, quote=redact(span.quote)) for span in evidence),
                date=datetime.now(UTC).date(),
                query_digest=query_digest(self._query(trial)),
                transcript_digests=tuple(sorted(digests)),
            )
            # The run goes last: if it then cannot be written, the check is asked again and the other two replaced.
            self.decisions.add(decision)
            if check.tier == "behavior":
                append_label(self.labels, self._label(trial, check, transcript, decision))
            checks = tuple(decision.applied_to(each) if each is check else each for each in trial.checks)
            self.trials[item.key] = with_checks(trial, checks)
            self.run.append(self.trials[item.key])
            self._decide_copies(trial)
        pages = amend_baselines(self.config, [self.trials[item.key]], self.decisions)
        self.baseline_pages += [page for page in pages if page not in self.baseline_pages]

    def refresh(self) -> None:
        """Take in what another command has written to the run meanwhile."""
        if self._results_size() != self._known_size:
            self.run = RunFolder.open(self.run.path)
            self._read_results()

    def _decide_copies(self, decided: TrialResult) -> None:
        """Trials with the very same transcript follow now, as they would in the next run."""
        for key, trial in self.trials.items():
            if key != decided.key and trial.transcript_digest == decided.transcript_digest:
                self.trials[key] = self.decisions.applied_to(trial, self._query(trial))
                if self.trials[key] != trial:
                    self.run.append(self.trials[key])

    def _read_results(self) -> None:
        self._known_size = self._results_size()
        self.trials = {trial.key: trial for trial in self.run.trials()}
        self._scenarios = {scenario.id: scenario for scenario in self.run.info.scenarios}
        self._last_read = None

    def _results_size(self) -> int:
        file = self.run.path / RESULTS_NAME
        return file.stat().st_size if file.exists() else 0

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            lock = lock_folder(self.run.path)
        except InputError:
            raise InputError("another command is writing to this run. Decide again when it has ended") from None
        try:
            self.refresh()
            yield
            self._known_size = self._results_size()
        finally:
            lock.release()

    def _proof(self, item: Item, quote: str | Evidence) -> tuple[Evidence, ...]:
        """As for a judge, a behavior check rests on the agent's own work. Others may rest on what a tool printed."""
        view, is_judged = self._whole_view(item), self.check(item).tier == "behavior"
        if isinstance(quote, Evidence):
            own = [passage for passage in view.passages if passage.own and passage.event == quote.event]
            if own and own[0].picture:
                return (own[0].evidence(0, len(own[0].text)),)
            is_own = any(one.start <= quote.start and quote.end <= one.start + len(one.text) for one in own)
            if is_own or (not is_judged and self.facts(item).events[quote.event].kind not in ("thinking", "user")):
                return (quote,)
            if quote.source == "output":
                raise InputError("that selection is not in the agent's own messages, calls or files")
            quote = quote.quote  # what a call wrote counts only if the file still has it
        evidence = tuple(locate(quote, view))
        if not evidence or (is_judged and all(span.source == "output" for span in evidence)):
            raise InputError(_NO_PROOF)
        return evidence

    def _whole_view(self, item: Item) -> View:
        trial = self.trials[item.key]
        return build_view(self._query(trial), self.facts(item), self._skills(trial))

    def _query(self, trial: TrialResult) -> str:
        scenario = self._scenarios.get(trial.scenario or "")
        return scenario.query if scenario else ""

    def _skills(self, trial: TrialResult) -> Sequence[str]:
        scenario = self._scenarios.get(trial.scenario or "")
        return list(dict.fromkeys((*self.run.info.suite_skills, *(scenario.skills if scenario else ()))))

    def _transcript(self, trial: TrialResult) -> Path:
        if (path := self.run.transcript_of(trial)) is None:
            raise InputError("the transcript is no longer there", trial.transcript)
        if trial.transcript_digest not in (None, content_digest(path)):
            raise InputError("the transcript has changed since it was graded. Grade it again.", path)
        return path

    def _label(self, trial: TrialResult, check: CheckResult, transcript: Path, decision: Decision) -> dict[str, object]:
        transcript, folder = transcript.resolve(), self.labels.resolve().parent
        # A path that is relative to the labels survives a move of the project, or of the run with its transcripts.
        near = transcript.is_relative_to(folder) or not folder.is_relative_to(self.run.path.resolve())
        return {
            "id": f"{trial.key}#{check.id}",
            "query": self._query(trial),
            "transcript": os.path.relpath(transcript, folder) if near else str(transcript),
            "skills": self._skills(trial),
            "assertion": check.text,
            "forbids": check.forbids,
            "label": {"pass": True, "fail": False}.get(decision.verdict, NOT_APPLICABLE),
            "labelled_by": PERSON,
            "date": decision.date.isoformat(),
        }


def _doubt(check: CheckResult) -> tuple[int, str]:
    if check.judge == PERSON:
        return 6, "decided before"
    if not check.measured and check.skip != "not_applicable":
        return 0, "no verdict"
    if check.details.get("split"):
        return 1, "the votes were split"
    if check.details.get("confidence", 1) < _SURE:
        return 2, "a close call"
    if not check.evidence:
        return 3, "no quote"
    return (4, "a screening verdict") if check.screening else (5, "")

"""The flow of `golden`: each case through the subjects, and its output against the expected one."""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from skilljudge.agents.allowlist import allowed
from skilljudge.analysis.latency import latency
from skilljudge.analysis.summary import as_json
from skilljudge.core.concurrency import for_each, together, until_signalled
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.files.write import write_whole
from skilljudge.core.results.cache import digest
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.results.records import CheckResult, ScenarioInfo, TrialResult, trial_status
from skilljudge.core.results.run_folder import content_digest
from skilljudge.pipeline.finished import Finished
from skilljudge.pipeline.recorder import Recorder
from skilljudge.sandbox.confine import sandbox_readiness
from skilljudge.sandbox.redact import redact
from skilljudge.suites.golden.case import GoldenCase
from skilljudge.suites.golden.chain import Chain
from skilljudge.suites.golden.match import OutputMatches
from skilljudge.suites.golden.subject import Conditions
from skilljudge.suites.golden.transcript import indented, transcript_text
from skilljudge.transcripts.read import read_transcript

log = logging.getLogger(__name__)

_USUAL_TIMEOUT = 30
_MOST_USUAL_JOBS = 8
_QUERY_LENGTH = 2000


class FinishedGolden(Finished):
    def as_json(self) -> dict[str, Any]:
        return {**super().as_json(), "latency": as_json(latency(self.trials))}


async def run_golden(
    config: Config, cases: Sequence[GoldenCase], chain: Chain, live: bool = False, pass_env: Sequence[str] = ()
) -> Finished:
    """No earlier result is reused: nothing tells whether a subject's code has changed."""
    conditions = _conditions(config, cases, chain, live, pass_env)
    await together(subject.require(cases[0].settings, conditions) for subject in chain.subjects)
    with closing(Recorder(config, "golden", retry_errors=False)) as recorder:

        async def record(case: GoldenCase) -> None:
            recorder.add(await _trial(case, chain, conditions, recorder.folder.path))

        recorder.start(map(_described, cases), len(cases))
        jobs = config.jobs or min(os.cpu_count() or 1, _MOST_USUAL_JOBS)
        interrupted = await until_signalled(for_each(cases, record, min(jobs, len(cases))))
        recorder.finish("interrupted" if interrupted else None)
        return FinishedGolden(recorder.folder, recorder.trials, config, interrupted)


def _conditions(
    config: Config, cases: Sequence[GoldenCase], chain: Chain, live: bool, pass_env: Sequence[str]
) -> Conditions:
    only_commands = all(subject.kind == "command" for subject in chain.subjects)
    if not live and only_commands and (mocked := next((case for case in cases if case.settings.http), None)):
        raise InputError(
            f'{mocked.id} has "http" mocks, and a command\'s requests cannot be mocked. '
            "Use a python: subject, or pass --live to let it send them."
        )
    for name in pass_env:
        if not allowed([name], os.environ):
            log.warning("--pass-env %s: no such variable is set", name)
    bubblewrap = False
    if not (live or only_commands or config.sandbox == "none"):
        readiness = sandbox_readiness("bubblewrap")
        if not (bubblewrap := readiness.ready) and config.sandbox == "bubblewrap":
            raise InputError(f"--sandbox bubblewrap: {readiness.detail}. Try: {readiness.mend or '--sandbox none'}")
    return Conditions(config.timeout or _USUAL_TIMEOUT, live, pass_env, bubblewrap)


def _described(case: GoldenCase) -> ScenarioInfo:
    return ScenarioInfo(id=case.id, query=redact(indented(case.input))[:_QUERY_LENGTH], tags=case.tags)


def _safe(text: str) -> str:
    return redact(text).encode(errors="replace").decode()


async def _trial(case: GoldenCase, chain: Chain, conditions: Conditions, folder: Path) -> TrialResult:
    calls, agent = await chain.run(case, conditions), _safe(chain.name)
    key = f"{re.sub(r'[^A-Za-z0-9]+', '-', case.id).strip('-')[-60:] or 'case'}-{digest(case.id, agent)[:12]}.json"
    path = folder / "transcripts" / key
    write_whole(path, transcript_text(agent, case.input, calls))
    # Evidence is taken from the file as any reader will see it.
    transcript, last = read_transcript(path), calls[-1].reply
    check = OutputMatches(case.expected, case.settings.match or "exact", case.settings.tolerance)
    if last.problem:
        outcome = Outcome.broke("agent", f"{calls[-1].subject.name} {last.problem}")
    else:
        outcome = check.grade(last.output, [event for event in transcript.events if event.kind == "tool_result"][-1])
    reason = _safe(outcome.reason)
    result = CheckResult(id="expected", tier="machine", text=_safe(check.text), **{**vars(outcome), "reason": reason})
    return TrialResult(
        key=key,
        scenario=case.id,
        arm="skilled",
        agent=agent,
        transcript=str(path),
        transcript_digest=content_digest(path),
        ending=transcript.ending,
        status=trial_status([result]),
        reason=reason if last.problem else "",
        checks=(result,),
        notes=tuple(_safe(note) for call in calls for note in call.reply.notes),
        seconds=None if last.problem else sum(call.reply.seconds or 0 for call in calls),
        tool_calls=len(calls),
        settings={"network": "live"} if conditions.live else {},
    )

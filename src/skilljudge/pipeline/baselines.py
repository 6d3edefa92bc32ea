"""The baselines folder: a page for each scenario, and beside it each agent's record and transcripts."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from skilljudge.analysis.baseline import baseline_verdict
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, display_path
from skilljudge.core.events import Usage
from skilljudge.core.files.paths import write_whole
from skilljudge.core.files.text import MAX_TRANSCRIPT_BYTES, read_text
from skilljudge.core.metadata import metadata_path
from skilljudge.core.results.decisions import Decisions
from skilljudge.core.results.records import BASELINE, TrialResult
from skilljudge.core.results.run_folder import RECORD_NAME, BaselineRecord, content_digest, lines_digest, read_record
from skilljudge.core.scenario import AgentSpec, Scenario
from skilljudge.pipeline.dependencies import (
    assertions_digest,
    changed_inputs,
    launch_inputs,
)
from skilljudge.sandbox.redact import redact
from skilljudge.transcripts.extract.extraction import read_facts

log = logging.getLogger(__name__)

State = Literal["fresh", "missing", "stale", "exempt"]


def _scenario_folder(config: Config, scenario_id: str) -> Path:
    return (config.baselines or config.root / "baselines") / scenario_id


def record_folder(config: Config, scenario_id: str, agent: str) -> Path:
    return _scenario_folder(config, scenario_id) / AgentSpec.parse(agent).folder_name


def reusable_record(config: Config, scenario: Scenario, agent: AgentSpec) -> BaselineRecord | None:
    """The record with the trials whose transcripts are there, if a launch would ask the same agent the same thing."""
    folder = record_folder(config, scenario.id, str(agent))
    record = read_record(folder)
    if record is None or changed_inputs(record.launch_inputs, launch_inputs(config, scenario, agent)):
        return None
    # The record is a file in a pull request, so the names in it are not trusted to stay in its folder.
    named = [trial for trial in record.trials if trial.transcript == f"{BASELINE}-{trial.trial}.jsonl"]
    there = tuple(trial for trial in named if (folder / str(trial.transcript)).is_file())
    return record.model_copy(update={"trials": there})


def baseline_state(config: Config, scenario: Scenario, agent: str) -> tuple[State, str]:
    """Whether the recorded baseline still holds, and why not."""
    if scenario.exempt:
        return "exempt", "it needs no baseline"
    spec = AgentSpec.parse(agent)
    record = read_record(record_folder(config, scenario.id, str(spec)))
    if record is None:
        return "missing", f"no baseline is recorded for {spec}"
    if changed := changed_inputs(record.launch_inputs, launch_inputs(config, scenario, spec)):
        is_scripted = any(trial.scripted for trial in record.trials)
        is_still_scripted = spec.name in config.agents and config.agents[spec.name].scripted
        if all(name.startswith("the agent's") for name in changed) and is_scripted and not is_still_scripted:
            return "stale", "it was recorded against a scripted model"
        return "stale", f"{' and '.join(changed)} changed since it was recorded"
    if record.assertions_digest != assertions_digest(scenario):
        return "stale", "what is expected changed; `baseline --reuse` grades the saved transcripts again"
    return "fresh", f"recorded on {record.date:%Y-%m-%d}"


def require_writable(config: Config, scenario: Scenario, agent: AgentSpec) -> None:
    """A baseline that could not be recorded is refused before it is paid for."""
    folder = record_folder(config, scenario.id, str(agent))
    nearest = next(place for place in folder.parents if os.path.lexists(place))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        cause = f"baselines cannot be recorded here: {error.strerror}. Name another folder with --baselines."
        raise InputError(cause, nearest) from None


def store_baseline(config: Config, record: BaselineRecord) -> Path | None:
    """Record trials whose transcripts lie in a run folder, unless that would put a worse baseline for a better."""
    folder = record_folder(config, record.scenario, record.agent)
    if not _improves_on(read_record(folder), record):
        return None
    fresh, old = folder.with_name(f".{folder.name}.new"), folder.with_name(f".{folder.name}.old")
    for leftover in (fresh, old):
        shutil.rmtree(leftover, ignore_errors=True)
    trials, answers = [], {}
    for trial in record.trials:
        source = Path(trial.transcript or "")
        for file in (source, metadata_path(source)):
            write_whole(fresh / file.name, redact(read_text(file, MAX_TRANSCRIPT_BYTES)))
        answers[trial.trial] = read_facts(source).transcript.final_answer or ""
        trials.append(trial.model_copy(update={"transcript": source.name, "reused": False, "judge_usage": Usage()}))
    record = record.model_copy(update={"trials": tuple(trials), "answers": answers})
    _write_record(fresh, record)
    if folder.exists():
        folder.rename(old)
    fresh.rename(folder)
    shutil.rmtree(old, ignore_errors=True)
    return _write_page(folder.parent)


def recorded_copies(config: Config, trial: TrialResult) -> list[str]:
    """The digests by which a recorded baseline knows this trial's transcript: as it was made, and redacted."""
    if trial.arm != BASELINE or not trial.scenario:
        return []
    folder = record_folder(config, trial.scenario, trial.agent)
    record = read_record(folder)
    for saved in record.trials if record else ():
        digests = _digests_of(saved, folder)
        if trial.transcript_digest in digests:
            return digests
    return []


def amend_baselines(config: Config, trials: Iterable[TrialResult], decisions: Decisions) -> list[Path]:
    """Carry a person's decisions on baseline trials into the records that hold those trials. Gives the pages."""
    pages = []
    for trial in trials:
        if trial.arm != BASELINE or not trial.scenario:
            continue
        folder = record_folder(config, trial.scenario, trial.agent)
        if record := read_record(folder):
            amended = tuple(
                decisions.applied_to(_amended(saved, trial, folder), record.query) for saved in record.trials
            )
            if amended != record.trials:
                _write_record(folder, record.model_copy(update={"trials": amended}))
                pages.append(_write_page(folder.parent))
    return list(dict.fromkeys(pages))


def _amended(saved: TrialResult, reviewed: TrialResult, folder: Path) -> TrialResult:
    return saved.with_decisions_of(reviewed) if reviewed.transcript_digest in _digests_of(saved, folder) else saved


def _digests_of(saved: TrialResult, folder: Path) -> list[str]:
    copy = folder / f"baseline-{saved.trial}.jsonl"  # which is redacted, and is what a run that reused it has
    return list(filter(None, (saved.transcript_digest, content_digest(copy), lines_digest(copy))))


def _write_record(folder: Path, record: BaselineRecord) -> None:
    write_whole(folder / RECORD_NAME, redact(record.model_dump_json(indent=1, exclude_none=True)) + "\n")


def _improves_on(old: BaselineRecord | None, new: BaselineRecord) -> bool:
    verdict = baseline_verdict(new.trials, new.asked)
    counted = verdict.failed + verdict.passed
    if verdict.verdict != "undecided" or counted >= new.asked:
        return True
    if counted + verdict.partial + verdict.open == 0:
        return False
    if old is None:
        return True
    # A stronger judge can settle partly graded trials with no new launch, so they displace a record that is stale.
    outdated = (old.launch_inputs, old.assertions_digest) != (new.launch_inputs, new.assertions_digest)
    if counted + verdict.open >= new.asked and (outdated or len(new.trials) > len(old.trials)):
        return True
    before = baseline_verdict(old.trials, old.asked)
    return before.verdict == "undecided" and counted >= before.failed + before.passed


def _write_page(folder: Path) -> Path:
    from skilljudge.reports.baseline_page import MARKER, baseline_page

    page = folder.with_name(f"{folder.name}.md")
    records = {}
    for file in sorted(folder.glob(f"[!.]*/{RECORD_NAME}")):
        with suppress(InputError):  # another agent's damaged record is reported when that agent is used
            if record := read_record(file.parent):
                records[file.parent.relative_to(page.parent).as_posix()] = record
    if page.is_file() and not read_text(page).startswith(MARKER):
        kept = next(p for n in range(1, 1000) if not (p := page.with_name(f"{folder.name}.earlier-{n}.md")).exists())
        page.rename(kept)
        log.warning("%s was not written by skilljudge, so it is kept as %s.", display_path(page), kept.name)
    write_whole(page, baseline_page(records))
    return page

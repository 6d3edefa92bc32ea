"""Graded trials made to order, for tests of what is computed and written from them."""

from datetime import UTC, datetime

from skilljudge.core.config import load_config
from skilljudge.core.events import Evidence
from skilljudge.core.results.records import CheckResult, RunInfo, ScenarioInfo, TrialResult, trial_status
from skilljudge.core.results.run_folder import RunFolder
from skilljudge.pipeline.calibrate import current_calibrations
from skilljudge.reports.formats import load_report
from skilljudge.transcripts.extract.extraction import read_facts

STATUSES = {"P": "pass", "F": "fail", "E": "error", "U": "unverified", "S": "skipped"}
SKILL = "pay"


def check(status, id="b1", text="Signs the payment", tier="behavior", **fields):
    return CheckResult(id=id, tier=tier, text=text, status=STATUSES.get(status, status), **fields)


def trigger(status, skill=SKILL):
    return check(status, "t1", f"Loads {skill}", "trigger", skilled_only=True)


def trial(scenario, arm, *checks, number=1, agent="claude", **fields):
    fields = {"ending": "completed", "status": trial_status(checks), **fields}
    key = f"{scenario}/{agent}/{arm}-{number}.jsonl"
    return TrialResult(key=key, scenario=scenario, arm=arm, agent=agent, trial=number, checks=checks, **fields)


def arms(scenario, skilled="", baseline="", loaded=True, **fields):
    """A trial for each letter: `arms("a", "PPP", "FFE")`. Skilled ones have a trigger check too."""
    trials = []
    for number, letter in enumerate(skilled, 1):
        load = trigger("E" if letter == "E" else "P" if loaded else "F")
        own = {"skills_loaded": (SKILL,) if load.status == "pass" else (), **fields}
        trials.append(trial(scenario, "skilled", load, check(letter), number=number, **own))
    for number, letter in enumerate(baseline, 1):
        trials.append(trial(scenario, "baseline", trigger("S"), check(letter), number=number, **fields))
    return trials


def info_for(trials, *scenarios, **fields):
    """A run's record. A scenario that is not given expects the one skill."""
    given = {scenario.id for scenario in scenarios}
    ids = sorted({trial.scenario for trial in trials if trial.scenario} - given)
    usual = [ScenarioInfo(id=id, query=f"Do {id}", skills=(SKILL,), category=id.partition("/")[0]) for id in ids]
    fields = {"command": "run", "started": datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC), **fields}
    return RunInfo(scenarios=(*usual, *scenarios), **fields)


def save_run(path, trials, *scenarios, **fields):
    folder = RunFolder.create(path, info_for(trials, *scenarios, **fields))
    for one in trials:
        folder.append(one)
    return folder


def quoted(transcript, words, kind="message"):
    """Evidence for the first place where an event of this kind has the words."""
    event = next(e for e in read_facts(transcript).events if e.kind == kind and words in e.text)
    start = event.text.index(words)
    return Evidence.of(event, start, start + len(words))


def report_of(path, trials, *scenarios, **fields):
    """Save a run, and load it as `report` does."""
    save_run(path, trials, *scenarios, **fields)
    return load_report(load_config(), str(path), None, lambda judge: current_calibrations(load_config(), judge))

"""The public Python API. Everything else in the package is private, and may change."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from skilljudge.core.concurrency import run_sync
from skilljudge.core.config import Config, SandboxMode, load_config
from skilljudge.core.results.records import TrialResult
from skilljudge.pipeline.finished import Finished
from skilljudge.pipeline.grade import grade_transcripts
from skilljudge.pipeline.plan import plan_baseline, plan_run
from skilljudge.pipeline.preference import with_preferences
from skilljudge.pipeline.runner import run_plan
from skilljudge.reports.transcript import show_document
from skilljudge.suites.pairing import Pairing
from skilljudge.suites.project import Project, list_document, problems_among, select_to_launch
from skilljudge.suites.versions import with_versions
from skilljudge.transcripts.extract.extraction import read_facts

StrPath = str | os.PathLike[str]


class Settings(TypedDict, total=False):
    """The command line's flags. What is not given comes from `skilljudge.toml`."""

    scenarios: StrPath
    skills: StrPath
    baselines: StrPath
    out: StrPath
    agent: str | Sequence[str]
    judge: str | Sequence[str]
    votes: int
    batch: bool
    tiers: str | Sequence[str]
    trials: int
    until_settled: bool
    stop_early: bool
    max_trials: int
    timeout: float
    idle_timeout: float
    max_turns: int
    max_cost: float
    fail_under: float
    sandbox: SandboxMode
    strict: bool
    live: bool
    jobs: int
    executor: Literal["local", "ray"]
    cache: bool
    dataset: Literal["default", "with-skills", "extra", "extra-with-skills"]
    task_manifest: StrPath
    rootfs: StrPath


@dataclass(frozen=True)
class Run:
    """The trials of one call."""

    folder: Path
    exit_code: int
    trials: Sequence[TrialResult] = field(repr=False)
    _finished: Finished = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return self._finished.as_json()


def run(
    selection: StrPath | Sequence[StrPath] = (),
    *,
    baseline: bool = False,
    against: StrPath | None = None,
    variants: Mapping[str, StrPath] | None = None,
    prefer: bool = False,
    changed: str | None = None,
    retry_errors: bool = False,
    **settings: Unpack[Settings],
) -> Run:
    """Launch the agent with the skills, and grade it. `selection` holds ids, globs or paths; by default, all."""
    chosen = select_to_launch(_config(settings), _names(selection), changed)
    named = [f"{name}={os.fspath(folder)}" for name, folder in (variants or {}).items()]
    chosen, versions = with_versions(chosen, None if against is None else os.fspath(against), named)
    plan = plan_run(chosen, baseline, versions)
    if prefer:
        plan = with_preferences(plan)
    return _handed_over(run_sync(run_plan(plan, retry_errors)))


def baseline(
    selection: StrPath | Sequence[StrPath] = (),
    *,
    reuse: bool = False,
    changed: str | None = None,
    retry_errors: bool = False,
    **settings: Unpack[Settings],
) -> Run:
    """Launch the agent without the skills, grade it, and record that."""
    plan = plan_baseline(select_to_launch(_config(settings), _names(selection), changed), reuse)
    return _handed_over(run_sync(run_plan(plan, retry_errors)))


def grade(
    paths: StrPath | Sequence[StrPath],
    *,
    scenario: StrPath | None = None,
    arm: Literal["skilled", "baseline"] | None = None,
    retry_errors: bool = False,
    **settings: Unpack[Settings],
) -> Run:
    """Grade transcripts that exist: files or folders."""
    named = None if scenario is None else os.fspath(scenario)
    config = _config(settings)
    agent = config.agent[0] if "agent" in settings else None
    pairing = Pairing(config, [Path(name) for name in _names(paths)], named, arm)
    return _handed_over(run_sync(grade_transcripts(pairing, agent, retry_errors)))


def show(path: StrPath) -> dict[str, Any]:
    """What `show --json` prints: what was extracted from a transcript."""
    return show_document(read_facts(Path(path)))


def list_scenarios(selection: StrPath | Sequence[StrPath] = (), **settings: Unpack[Settings]) -> list[dict[str, Any]]:
    """The scenarios, as `list --json` prints them. A file that cannot be read raises `InputError`."""
    project = Project(_config(settings))
    scenarios = project.select(_names(selection))
    if problems := problems_among(project.suite, _names(selection)):
        raise problems[0]
    return list(list_document(scenarios, project.readings(scenarios))["scenarios"])


def _config(settings: Settings) -> Config:
    if unknown := sorted(settings.keys() - Settings.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    return load_config(**settings)


def _names(given: StrPath | Sequence[StrPath]) -> list[str]:
    return [os.fspath(item) for item in ([given] if isinstance(given, str | os.PathLike) else given)]


def _handed_over(finished: Finished) -> Run:
    if finished.interrupted:
        raise KeyboardInterrupt(f"what was done is saved in {finished.folder.path}")
    return Run(finished.folder.path, finished.exit_code, finished.trials, finished)

"""What `run` and `baseline` are about to launch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from skilljudge.analysis.baseline import LEAD
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.metadata import Arm
from skilljudge.core.results.baseline_record import BaselineRecord, read_record
from skilljudge.core.scenario import Scenario
from skilljudge.core.trial import AgentSpec
from skilljudge.pipeline.baseline_store import record_folder, reusable_record
from skilljudge.pipeline.eligibility import left_out
from skilljudge.pipeline.preflight import obstacle
from skilljudge.suites.changed import touched_since
from skilljudge.suites.project import Project
from skilljudge.suites.select import problems_among


@dataclass(frozen=True)
class Series:
    """The trials of one scenario by one agent in one arm."""

    scenario: Scenario
    agent: AgentSpec
    arm: Arm
    recorded: BaselineRecord | None = None  # its trials are reused


@dataclass(frozen=True)
class Plan:
    project: Project
    scenarios: tuple[Scenario, ...]
    agents: tuple[AgentSpec, ...]
    arms: tuple[Arm, ...]
    trials: int  # for each series; with `until_settled`, the first round
    series: tuple[Series, ...]
    problems: tuple[tuple[Scenario | None, InputError], ...]  # each becomes an error, and is not launched
    command: Literal["run", "baseline"] = "run"

    def numbers(self, series: Series) -> list[int]:
        """The trials that a series starts with. Recorded ones beyond those asked for are free, so they count."""
        recorded = {trial.trial for trial in series.recorded.trials} if series.recorded else set()
        fresh = [number for number in range(1, self.trials + 1) if number not in recorded]
        return sorted([*recorded, *fresh[: max(0, self.trials - len(recorded))]])

    def as_json(self) -> dict[str, Any]:
        config, rows = self.project.config, []
        for series in self.series:
            checklist = self.project.checklist(series.scenario)
            asked = [
                c
                for c in checklist.checks
                if c.id in checklist.questions and not left_out(c, series.arm, str(series.agent), config)
            ]
            reused = len(series.recorded.trials) if series.recorded else 0
            launches = len(self.numbers(series)) - reused
            judges = [judge for judge in config.judge if judge != "none"] if asked else []
            rows.append(
                {
                    "scenario": series.scenario.id,
                    "agent": str(series.agent),
                    "arm": series.arm,
                    "launches": launches,
                    "reused": reused,
                    "judge_calls": launches * len(judges) * config.votes,
                }
            )
        planned = {series.scenario.id for series in self.series if series.arm == "baseline"}
        broken = {scenario.id for scenario, _ in self.problems if scenario}
        return {
            "agents": [str(agent) for agent in self.agents],
            "judges": list(config.judge),
            "series": rows,
            "exempt": [s.id for s in self.scenarios if "baseline" in self.arms and s.id not in planned | broken],
            "problems": [str(problem) for _, problem in self.problems],
            "max_trials": config.max_trials if config.until_settled else None,
            **{key: sum(row[key] for row in rows) for key in ("launches", "reused", "judge_calls")},
        }


def make_plan(
    config: Config, patterns: Sequence[str], *, skilled: bool, baseline: bool, reuse: bool, changed: str | None = None
) -> Plan:
    command: Literal["run", "baseline"] = "run" if skilled else "baseline"
    trials = config.trials or (LEAD if baseline else 1)
    if skilled and config.dataset in ("default", "extra"):
        if baseline:
            raise InputError(
                f"--dataset {config.dataset} is without skills, so --baseline has nothing to compare it with"
            )
        skilled, baseline, reuse = False, True, False
    project = Project(config.model_copy(update={"batch": False}))
    arms = tuple(arm for arm, wanted in zip(get_args(Arm), (skilled, baseline), strict=True) if wanted)
    scenarios = project.select(patterns)
    unreadable = problems_among(project.suite, patterns)
    if not scenarios:
        raise unreadable[0]
    if changed is not None and not (scenarios := touched_since(changed, project, scenarios)):
        raise InputError(f"nothing to do: no scenario is touched by the changes since {changed}")
    agents = tuple(dict.fromkeys(AgentSpec.parse(agent) for agent in config.agent))
    obstacles = {s.id: found for s in scenarios if (found := obstacle(project, s, skilled))}
    if len(obstacles) == len(scenarios):
        raise next(iter(obstacles.values()))
    problems: list[tuple[Scenario | None, InputError]] = [(s, obstacles[s.id]) for s in scenarios if s.id in obstacles]
    problems += [(None, problem) for problem in unreadable]
    series = tuple(
        Series(scenario, agent, arm, _recorded(project, scenario, agent, reuse) if arm == "baseline" else None)
        for scenario in scenarios
        for agent in agents
        for arm in arms
        if scenario.id not in obstacles and not (arm == "baseline" and project.checklist(scenario).exempt)
    )
    if config.until_settled:
        trials = min(max(trials, LEAD), config.max_trials)
    return Plan(project, tuple(scenarios), agents, arms, trials, series, tuple(problems), command)


def _recorded(project: Project, scenario: Scenario, agent: AgentSpec, reuse: bool) -> BaselineRecord | None:
    folder = record_folder(project.config, scenario.id, str(agent))
    read_record(folder)  # one that we could not replace is refused now, before its replacement is paid for
    record = reusable_record(project.config, scenario, agent) if reuse else None
    if record is None:
        return None
    # The record is a file in a pull request, so the names in it are not trusted to stay in its folder.
    there = [
        t for t in record.trials if t.transcript == f"baseline-{t.trial}.jsonl" and (folder / t.transcript).is_file()
    ]
    return record.model_copy(update={"trials": tuple(there)})

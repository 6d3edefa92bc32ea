"""What the page says of the run as a whole: its answer, its skills, what broke, and its figures."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from skilljudge.analysis.diagnosis import Kind, ScenarioResult
from skilljudge.analysis.rates import Tally, counted
from skilljudge.analysis.scores import expected_loads
from skilljudge.analysis.summary import AgentSummary, Entry, grouped
from skilljudge.core.results.records import BASELINE, PARTLY_GRADED, SKILLED, ScenarioInfo, TrialResult
from skilljudge.reports import wording
from skilljudge.reports.report import Report, what_broke


@dataclass(frozen=True)
class SkillRow:
    """The scenarios that expect one skill, as one agent did them. Its counts are the sums of their rows."""

    skill: str
    agent: str
    scenarios: int
    loads: Tally
    arms: dict[str, Tally]
    diagnoses: Counter[Kind]


@dataclass(frozen=True)
class Breakage:
    reason: str
    trials: list[TrialResult]


def headline(report: Report, entries: Sequence[Entry]) -> str:
    if report.headlines:
        return " ".join(report.headlines)
    summary = report.summary
    ranked = [(entry, entry.score) for entry in entries if entry.score]
    if len(ranked) < 2:
        agents = sorted(summary.agents, key=lambda agent: not (agent.skilled and agent.skilled.trials.measured))
        return wording.answer(summary, agents[0])
    (first, best), (_, second) = ranked[:2]
    rivals = [score for _, score in ranked if score.range.high >= best.rate]
    if len(rivals) > 1 and any(score.range.high > score.rate for score in rivals):
        lead = "Open checks leave first place undecided"
    elif best.rate == second.rate:
        tied = sum(score.rate == best.rate for _, score in ranked)
        lead = f"{tied} entries share first place, at {wording.percent(best.rate)}"
    else:
        name = first.summary.agent
        if sum(entry.summary.agent == name for entry in entries) > 1:
            name += f" ({wording.variant(first)})"
        close = ", too close to the next to be sure" if best.interval.low <= second.interval.high else ""
        lead = f"{name} leads with {wording.share(best.range)}{close}"
    return f"{lead}. {_effects(entries)}".strip()


def _effects(entries: Sequence[Entry]) -> str:
    """Of an entry with no baseline, nothing is known either way."""
    effects = Counter(entry.summary.lift.effect for entry in entries if entry.summary.lift)
    compared = effects.total()
    if not compared:
        return ""
    whom = "them" if compared == len(entries) else f"the {compared} with a baseline"
    if compared == 1:
        (only,) = (entry for entry in entries if entry.summary.lift)
        name = " ".join(filter(None, (only.summary.agent, wording.variant(only))))
        does = {"helps": "clearly help", "hurts": "clearly hurt", "undecided": "make no clear difference for"}
        return f"The skills {does[next(iter(effects))]} {name}, the only one with a baseline."
    if not effects["helps"] and not effects["hurts"]:
        return f"For none of {whom} do the skills make a clear difference."
    helped = "each" if effects["helps"] == compared else effects["helps"] or "none"
    hurt = f", and hurt {effects['hurts']}" if effects["hurts"] else ""
    return f"The skills clearly help {helped} of {whom}{hurt}."


def skill_rows(report: Report) -> list[SkillRow]:
    """Those that pass least come first."""
    scenarios = {scenario.id: scenario for scenario in report.run.info.scenarios}
    expecting: dict[tuple[str, str], list[tuple[ScenarioInfo, ScenarioResult]]] = {}
    for summary, result in report.summary.results():
        for skill in scenarios[summary.id].skills if summary.id in scenarios else ():
            expecting.setdefault((skill, result.agent), []).append((scenarios[summary.id], result))
    rows = []
    for (skill, agent), own in sorted(expecting.items()):
        loads = [
            expected_loads(trial, scenario)[skill]
            for scenario, _ in own
            for trial in report.by_result[scenario.id, agent]
            if trial.arm == SKILLED
        ]
        results = [result for _, result in own]
        arms = {arm: _sum(one.arms[arm] for one in results if arm in one.arms) for arm in report.summary.totals}
        diagnoses = Counter(result.diagnosis.kind for result in results if result.diagnosis)
        rows.append(SkillRow(skill, agent, len(own), Tally.of(loads), arms, diagnoses))
    return sorted(rows, key=lambda row: (row.arms[SKILLED].rate or 0) if SKILLED in row.arms else 0)


def untested_skills(report: Report) -> list[str]:
    info = report.run.info
    tried = {scenario for scenario, _ in report.by_result}
    expected = {skill for scenario in info.scenarios if scenario.id in tried for skill in scenario.skills}
    return [skill for skill in info.suite_skills if skill not in expected]


def _sum(tallies: Iterable[Tally]) -> Tally:
    counts = [(tally.passed, tally.failed, tally.open, tally.broken) for tally in tallies]
    return counted(*map(sum, zip((0, 0, 0, 0), *counts, strict=True)))


def breakages(report: Report, outcome: str) -> list[Breakage]:
    """The trials of this outcome in which something broke. Each is in one row, so the rows add up to their count."""
    broken = [trial for trial in report.trials if trial.outcome == outcome and what_broke(trial)]
    by_reason = grouped(broken, lambda trial: "\n".join(what_broke(trial)))
    return sorted((Breakage(*pair) for pair in by_reason.items()), key=lambda breakage: -len(breakage.trials))


def figures(report: Report, agent: AgentSummary) -> list[tuple[str, str]]:
    """An arm has one rate on the page, the plot's. Here it has its counts, whose ratio would weigh trials alike."""
    if not report.run.info.tests_skills:
        return report.figures(agent)
    if report.headlines:  # a comparison is decided check by check, and a lift over scenarios would be a second answer
        agent = replace(agent, lifts={arm: lift for arm, lift in agent.lifts.items() if arm == BASELINE})
    counts = [(report.arm_label(name), _counts(arm.trials)) for name, arm in agent.arms.items()]
    headings = {wording.arm_heading(name) for name in agent.arms}
    return [*counts, *(row for row in report.figures(agent) if row[0] not in headings)]


def _counts(tally: Tally) -> str:
    partly = f"{tally.open} {PARTLY_GRADED}, " if tally.open else ""
    outcomes = f"{tally.passed} passed, {tally.failed} failed, {partly}{wording.count(tally.broken, 'error')}"
    return f"{wording.count(tally.total, 'trial')}: {outcomes}"

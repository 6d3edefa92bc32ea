"""Figures and findings in words, so that every report says them the same way."""

from collections import Counter
from collections.abc import Iterable

from skilljudge.analysis.diagnosis import Diagnosis, Kind, ScenarioResult
from skilljudge.analysis.economics import Cost, Economics
from skilljudge.analysis.gates import Comparison, ScenarioChange
from skilljudge.analysis.rates import FEWEST_SCENARIOS, Interval, Lift, Tally
from skilljudge.analysis.scores import Mixup, Reward, SkillUse, ToolUse, Triggers
from skilljudge.analysis.summary import AgentSummary, ArmSummary, Entry, Summary
from skilljudge.core.results.records import BASELINE, PARTLY_GRADED, SKILLED, Calibration

UNKNOWN = "unknown"
NOTHING = "-"

# In the order in which an author should attend to them.
DIAGNOSES: dict[Kind, str] = {
    "hurts": "skill hurts",
    "never_loaded": "skill never loaded",
    "both_fail": "both arms fail",
    "saturated": "saturated",
    "undecided": "undecided",
    "helps": "skill helps",
}
ECONOMICS_HEADINGS = ("Tokens in", "Cached", "Tokens out", "Time", "First call", "Retries", "Cost", "Per pass")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(rate: float | None) -> str:
    """Never rounded to 0% or 100%, which would say "none" or "all"."""
    if rate is None:
        return NOTHING
    whole = round(100 * rate)
    return f"{min(99, max(1, whole)) if 1e-9 < rate < 1 - 1e-9 else whole}%"


def share(possible: Interval | None) -> str:
    """`67%`, or `33-67%` while checks are open."""
    if possible is None:
        return NOTHING
    low, high = map(percent, possible)
    return low if low == high else f"{low.removesuffix('%')}-{high}"


def points(difference: float) -> str:
    whole = round(100 * difference)
    return f"{whole:+d}" if whole else "0"


def percent_range(interval: Interval) -> str:
    return f"{percent(interval.low)} to {percent(interval.high)}"


def points_range(interval: Interval) -> str:
    return f"{points(interval.low)} to {points(interval.high)}"


def _with_interval(text: str, interval: Interval) -> str:
    """An interval that holds every difference there could be says nothing."""
    rules_out_nothing = (points(interval.low), points(interval.high)) == ("-100", "+100")
    return text if rules_out_nothing else f"{text} ({points_range(interval)})"


def _is_all_open(possible: Interval | None) -> bool:
    return possible == Interval(0, 1)


def fraction(tally: Tally) -> str:
    """`2/3`, with those that are open or broke beside it."""
    parts = [f"{tally.passed}/{tally.graded}"] if tally.measured else []
    if tally.open:
        parts.append(f"{tally.open} open")
    if tally.broken:
        parts.append(count(tally.broken, "error"))
    return ", ".join(parts) or NOTHING


def rate(tally: Tally) -> str:
    """`67% (2/3, 1 error)`."""
    return f"{share(tally.range)} ({fraction(tally)})" if tally.graded else fraction(tally)


def totals(tally: Tally) -> str:
    text = f"{tally.passed} passed, {tally.failed} failed, "
    if tally.open:
        text += f"{tally.open} {PARTLY_GRADED}, "
    text += count(tally.broken, "error")
    if tally.open:
        return text if _is_all_open(tally.range) else f"{text}; pass rate {share(tally.range)}"
    if tally.interval and tally.measured > 1:
        return f"{text}; pass rate {percent(tally.rate)} ({percent_range(tally.interval)})"
    return text


def diagnosis(found: Diagnosis | None) -> str:
    return DIAGNOSES[found.kind] + (" (provisional)" if found.provisional else "") if found else NOTHING


def verdict(result: ScenarioResult) -> str:
    return (result.baseline or NOTHING) + (" (provisional)" if result.baseline_provisional else "")


def paired(result: ScenarioResult, arm: str) -> str:
    skilled, other = result.pair(arm)
    return f"{SKILLED} {fraction(skilled)}; {arm} {fraction(other)}"


def grounds(result: ScenarioResult) -> str:
    """The counts on which a scenario's diagnosis rests."""
    parts = []
    if result.pair(BASELINE).other.total:
        parts.append(paired(result, BASELINE))
    if result.loads.failed:
        parts.append(f"loaded {fraction(result.loads)}")
    return "; ".join(parts)


def tallied(words: Iterable[str]) -> str:
    return ", ".join(f"{word} {number}" for word, number in Counter(words).most_common())


def answer(summary: Summary, agent: AgentSummary) -> str:
    """The answer to "does the skill help?" for one agent, in a sentence, and one more for each further arm."""
    further = [_beside(arm, found) for arm, found in agent.lifts.items() if arm != BASELINE]
    return " ".join([_main_answer(summary, agent), *further])


def _beside(arm: str, found: Lift) -> str:
    rates = f"{share(found.skilled.range)} against {share(found.baseline.range)}"
    if found.effect == "undecided":
        return f"No clear difference from {arm} shows: {rates}."
    return f"The skills do {'better' if found.effect == 'helps' else 'worse'} than {arm}: {rates}."


def _main_answer(summary: Summary, agent: AgentSummary) -> str:
    if found := agent.lift:
        with_skills, without = share(found.skilled.range), share(found.baseline.range)
        if found.effect != "undecided":
            verb = "help" if found.effect == "helps" else "hurt"
            return f"The skills {verb}: they take the pass rate from {without} to {with_skills}."
        rates = f"The pass rate is {with_skills} with the skills and {without} without"
        if found.uncredited:
            return f"{rates}, but that rests on scenarios in which no skill loaded."
        if _is_all_open(found.skilled.range) or _is_all_open(found.baseline.range):
            return "The lift is undecided while checks are open."
        if found.open:
            return f"{rates}, so the lift is undecided while checks are open."
        if with_skills == without:
            return f"No difference shows: the pass rate is {without} with the skills and without."
        return f"{rates}, but {count(found.scenarios, 'scenario')} cannot tell that from chance."
    arm, trials = next((arm, own.trials) for arm, own in agent.arms.items())
    if not trials.graded:
        return f"Nothing was measured: {count(trials.errors, 'trial')} ended in an error."
    errors = f", with {trials.open} {PARTLY_GRADED}" if trials.open else ""
    if trials.broken:
        errors += f", and {count(trials.broken, 'trial')} could not be measured"
    if arm != BASELINE:
        where = "" if arm == SKILLED else f" in {arm}"
        return f"{trials.passed} of {count(trials.graded, 'trial')} passed{where}{errors}."
    results = [result for _, result in summary.results_of(agent.agent)]
    failing = sum(result.baseline == "discriminates" for result in results)
    firmly = "" if any(result.baseline_provisional for result in results) else " reliably"
    return f"Without the skills, the agent{firmly} fails {failing} of {count(len(results), 'scenario')}{errors}."


def arm_heading(arm: str) -> str:
    """A name that the user chose stays as it was typed."""
    return arm.capitalize() if arm in (SKILLED, BASELINE) else arm


def lift_size(found: Lift) -> str:
    return points_range(found.range) if found.open else points(found.lift)


def lift(found: Lift) -> str:
    text = _with_interval(f"{lift_size(found)} points", found.interval) + f" over {count(found.scenarios, 'scenario')}"
    text += f", from {share(found.baseline.range)} to {share(found.skilled.range)}"
    if found.errors:
        text += f"; {count(found.errors, 'error')} left out"
    return text


def figures(agent: AgentSummary) -> list[tuple[str, str]]:
    """An agent's statistics, each with its label. What does not apply to the run is left out."""
    arms = agent.arms.items()
    rows = [(arm_heading(name), totals(arm.trials)) for name, arm in arms]
    rows += [
        ("Checks", f"{name}: {share(arm.checks.range)} passed ({fraction(arm.checks)})")
        for name, arm in arms
        if _says_more(arm)
    ]
    rows += [("Lift", f"over {name}: {lift(found)}") for name, found in agent.lifts.items() if name != BASELINE]
    if agent.lift:
        over = f"over {BASELINE}: " if len(agent.lifts) > 1 else ""
        rows.append(("Lift", over + lift(agent.lift)))
        gain, interval = agent.lift.normalized_gain, agent.lift.normalized_gain_interval
        if gain is not None and interval and agent.lift.scenarios >= FEWEST_SCENARIOS:
            rows.append(("Gain", f"{gain:.2f} normalized ({interval.low:.2f} to {interval.high:.2f})"))
    rows += [("Repeats", f"{name}: {text}") for name, arm in arms if (text := _repeats(arm))]
    if agent.triggers and max(agent.triggers.recall.total, agent.triggers.precision.total) > 1:
        rows.append(("Triggers", _triggers(agent.triggers)))
    rows += [("Mix-ups", _mixup(mixup)) for mixup in (agent.triggers.mixups if agent.triggers else ())]
    rows += [("Tools", f"{name}: {_tool_use(arm.tool_use)}") for name, arm in arms if arm.tool_use]
    rows += [("Skill-Use", f"{name}: {_skill_use(arm.skill_use)}") for name, arm in arms if arm.skill_use]
    rows += [("Reward", f"{name}: {_reward(arm.reward)}") for name, arm in arms if arm.reward]
    return rows


def _says_more(arm: ArmSummary) -> bool:
    """Whether the share of checks passed is more than the pass rate, or a lone trial's PASS, over again."""
    several = arm.checks.graded > arm.trials.graded
    return several and (arm.trials.total > 1 or arm.checks.range != arm.trials.range)


def _repeats(arm: ArmSummary) -> str:
    if not (found := arm.repeats) or _is_all_open(arm.trials.range):
        return ""
    chances = f"pass@{found.k} {share(found.pass_at_k_range)}, pass^{found.k} {share(found.pass_hat_k_range)}"
    return f"{chances} over {count(found.scenarios, 'scenario')}"


def _triggers(found: Triggers) -> str:
    named = (("recall", found.recall), ("precision", found.precision))
    return ", ".join(f"{name} {rate(tally)}" for name, tally in named if tally.total)


def _mixup(mixup: Mixup) -> str:
    place = f"in place of {mixup.expected}" if mixup.expected else "where no skill should"
    return f"{mixup.loaded} loaded {place} ({count(mixup.trials, 'trial')})"


def _tool_use(found: ToolUse) -> str:
    named = ((name.replace("_", " "), tally) for name, tally in vars(found).items())
    return "; ".join(f"{name} {fraction(tally)}" for name, tally in named if tally.total)


def _skill_use(found: SkillUse) -> str:
    facets = (("trigger", found.trigger), ("compliance", found.compliance), ("boundary", found.boundary))
    parts = ", ".join(f"{name} {value:.2f}" for name, value in facets if value is not None)
    score = "not measured" if found.score is None else f"{found.score:.2f} ({parts})"
    if found.range and found.range.high > found.range.low:
        score += f", or up to {found.range.high:.2f} if the open checks pass"
    return score + (f"; {count(found.errors, 'error')} left out" if found.errors else "")


def _reward(found: Reward) -> str:
    measured = "not measured" if found.mean is None else f"{found.mean:.1f}"
    return f"{measured} with errors left out, {found.mean_with_errors_as_zero:.1f} with errors as zero ({found.errors})"


def dollars(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    if 0 < usd < 0.0001:
        return "<$0.0001"
    return f"${usd:.4f}" if 0 < usd < 0.1 else f"${usd:,.2f}"


def cost(found: Cost) -> str:
    return f"{dollars(found.known_usd)} or more" if found.unpriced and found.known_usd else dollars(found.usd)


def tokens(number: float | None) -> str:
    if number is None:
        return UNKNOWN
    if number >= 1e6:
        return f"{number / 1e6:.1f}M"
    return f"{number / 1e3:.1f}k" if number >= 1e3 else f"{number:.0f}"


def seconds(number: float | None) -> str:
    if number is None:
        return UNKNOWN
    if number < 0.9995:
        return f"{1000 * number:.3g} ms"
    return f"{number:.1f} s" if number < 100 else f"{number / 60:.1f} min"


def economics(row: Economics) -> tuple[str, ...]:
    """A cell for each of `ECONOMICS_HEADINGS`."""
    return (
        *map(tokens, (row.mean_input_tokens, row.mean_cached_tokens, row.mean_output_tokens)),
        *map(seconds, (row.mean_seconds, row.mean_seconds_to_first_call)),
        UNKNOWN if row.retries is None else str(row.retries),
        cost(row.cost),
        NOTHING if row.usd_per_pass is None and row.cost.usd is not None else dollars(row.usd_per_pass),
    )


def calibration(found: Calibration) -> str:
    text = f"agreed with {percent(found.accuracy)} of {count(found.rows, 'label')} in {found.labels}"
    shares = {
        "decided": 1 - found.unjudged / found.rows if found.unjudged else None,
        "passes right": found.passes_right,
        "fails right": found.fails_right,
        "false passes": found.false_pass_rate,
    }
    extras = [f"{name} {percent(share)}" for name, share in shares.items() if share is not None]
    if found.kappa is not None:
        extras.append(f"kappa {found.kappa:.2f}")
    return f"{text} ({', '.join(extras)})" if extras else text


def comparison(found: Comparison) -> str:
    name = found.agent if found.agent == found.earlier_agent else f"{found.earlier_agent}, then {found.agent}"
    if found.before is None or found.after is None or found.interval is None:
        return f"{name}: nothing was measured in both runs."
    scenarios = sum(scenario.change is not None for scenario in found.scenarios)
    text = f"{name}: {share(found.before_range)} before and {share(found.after_range)} now"
    exact = not any(scenario.before.open or scenario.after.open for scenario in found.scenarios)
    if exact:
        text += _with_interval(f", {points(found.after - found.before)} points", found.interval)
    text += f" over {count(scenarios, 'scenario')}."
    if exact and found.after < found.before:
        often = "under 1%" if found.chance < 0.01 else percent(found.chance)
        text += f" On these scenarios, noise alone does as badly {often} of the time."
    if errors := sum(scenario.before.broken + scenario.after.broken for scenario in found.scenarios):
        text += f" {count(errors, 'error')} left out."
    if found.left_out:
        text += f" {count(len(found.left_out), 'scenario')} left out, as new, gone or rewritten."
    return text


def changed(found: Comparison) -> list[tuple[str, str, str, str]]:
    """Each scenario whose rate moved, worst first: its id, before, now and the change."""
    moved = sorted(
        (s for s in found.scenarios if s.change != 0 or s.undecided), key=lambda scenario: scenario.change or 0
    )
    return [(s.id, fraction(s.before), fraction(s.after), _change(s)) for s in moved]


def _change(scenario: ScenarioChange) -> str:
    if scenario.change is None:
        return "not measured"
    if scenario.undecided == "open_checks":
        return "undecided"
    text = f"{points(scenario.change)} points"
    if scenario.dropped:
        return f"{text}, beyond noise"
    return f"{text}, undecided" if scenario.undecided else text


def urgency(result: ScenarioResult) -> tuple[int, bool]:
    """A sort key that puts first the scenarios that need attention."""
    order = list(DIAGNOSES)
    place = order.index(result.diagnosis.kind) if result.diagnosis else order.index("undecided")
    return place, result.trials.passed == result.trials.total


def variant(entry: Entry) -> str:
    """What tells a leaderboard's entry from others of its agent."""
    model = entry.model if entry.model and entry.model not in entry.summary.agent else None
    return ", ".join(filter(None, (model, entry.skills_version and f"skills {entry.skills_version[:8]}")))

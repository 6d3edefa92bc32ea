"""What a comparison of versions found, in words and for a terminal: what got worse, with proof from each arm."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from rich.console import Console
from rich.text import Text

from skilljudge.analysis.changes import Change, check_of
from skilljudge.core.results.records import BASELINE, SKILLED, ArmInfo, RunInfo, TrialResult
from skilljudge.reports import wording
from skilljudge.reports.console import one_line, print_hanging, print_rows, printable

_QUOTE_LENGTH = 240
_MOST_NAMED = 5
_DIFF_LINES = 40  # in a terminal
_STYLES = {"worse": "bold red", "undecided": "bold yellow", "better": "bold green"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


@dataclass(frozen=True)
class Side:
    """One arm's part in a change."""

    arm: str
    passed: int
    trials: int
    trial: TrialResult | None  # one that shows how the arm usually did
    reason: str
    quote: str  # the check's evidence; or, where it failed by absence, what the agent answered instead
    is_evidence: bool


def compared_arms(info: RunInfo) -> list[ArmInfo]:
    return [arm for arm in info.arms if arm.name not in (SKILLED, BASELINE)] if info.comparisons else []


def arm_name(arm: ArmInfo) -> str:
    return f"{arm.name} ({arm.source})" if arm.source else arm.name


def headline(arm: ArmInfo, changes: Sequence[Change]) -> str:
    own = [change for change in changes if change.arm == arm.name]
    verdicts = Counter(change.verdict for change in own)
    counts = ", ".join(f"{verdicts[one]} {one}" for one in ("worse", "better", "undecided", "same") if verdicts[one])
    if verdicts["worse"]:
        answer = "Worse than"
    elif not own or any(change.may_be_worse for change in own):
        answer = "Not yet known to be as good as"
    else:
        answer = "Better than" if verdicts["better"] else "No change seen from"
    return f"{answer} {arm_name(arm)}" + (f". Checks: {counts}." if counts else ".")


def sides(change: Change, trials: Sequence[TrialResult]) -> list[Side]:
    """The skilled arm's and the other's."""
    own = [trial for trial in trials if (trial.scenario, trial.agent) == (change.scenario, change.agent)]
    falls = change.verdict == "worse" or change.may_be_worse
    return [
        _side(change, SKILLED, change.passed, not falls, own),
        _side(change, change.arm, change.arm_passed, falls, own),
    ]


def _side(change: Change, arm: str, passed: int, shows_a_pass: bool, trials: Sequence[TrialResult]) -> Side:
    graded = [(trial, check) for trial in trials if trial.arm == arm and (check := check_of(trial, change.check))]
    graded.sort(key=lambda pair: (not pair[0].sound, (pair[1].status == "pass") != shows_a_pass, not pair[1].measured))
    if not graded:
        return Side(arm, passed, change.trials, None, "no trial was run", "", False)
    trial, check = graded[0]
    quote = check.evidence[0].quote if check.evidence else trial.answer
    reason = "" if check.status == "pass" and check.evidence else check.reason
    return Side(arm, passed, change.trials, trial, reason, one_line(quote, _QUOTE_LENGTH), bool(check.evidence))


def described(side: Side) -> str:
    reason = f" ({one_line(side.reason, 400)})" if side.reason else ""
    said = f'"{side.quote}"' if side.is_evidence else f'it answered "{side.quote}"'
    return f"{side.arm} passed {side.passed} of {side.trials}{reason}" + (f": {said}" if side.quote else "")


def why_undecided(change: Change) -> str:
    if not change.trials:
        return "No pair of trials was measured."
    if change.wants_trials:
        return (
            f"{wording.count(change.trials, 'trial')} in each arm did not settle it. Raise --max-trials or --max-cost."
        )
    if change.open:
        return f"{wording.count(change.open, 'result')} had no verdict, and could go either way."
    return "Too many trials broke."


def spending(arm: str, trials: Sequence[TrialResult]) -> str:
    """A trial's tokens, time and cost, now and in the other arm. Each scenario that both measured counts once."""
    figures = {
        "tokens": (_tokens, wording.tokens),
        "time": (lambda trial: trial.seconds, wording.seconds),
        "cost": (lambda trial: trial.usage.cost_usd, wording.dollars),
    }
    parts = []
    for name, (value_of, say) in figures.items():
        values: dict[tuple[str | None, str], dict[str, list[float]]] = {}
        for trial in trials:
            if trial.sound and trial.arm in (SKILLED, arm) and (value := value_of(trial)) is not None:
                values.setdefault((trial.scenario, trial.agent), {}).setdefault(trial.arm, []).append(value)
        if both := [arms for arms in values.values() if len(arms) == 2]:
            now, before = (fmean(fmean(arms[side]) for arms in both) for side in (SKILLED, arm))
            growth = f" ({now / before - 1:+z.0%})" if before else ""
            parts.append(f"{name} {say(now)} against {say(before)}{growth}")
    return "; ".join(parts)


def _tokens(trial: TrialResult) -> float | None:
    usage = trial.usage
    return None if usage.input_tokens is None else usage.input_tokens + (usage.output_tokens or 0)


def print_changes(console: Console, info: RunInfo, changes: Sequence[Change], trials: Sequence[TrialResult]) -> None:
    several_agents = len({change.agent for change in changes}) > 1
    for arm in compared_arms(info):
        own = [change for change in changes if change.arm == arm.name]
        print_hanging(console, "", Text(printable(headline(arm, changes)), "bold"))
        unrun = [change for change in own if _lacks_an_arm(change, trials)]
        shown = [change for change in own if change.verdict != "same" and change not in unrun]
        for change in shown:
            console.print()
            place = f"{change.scenario}{f' ({change.agent})' if several_agents else ''}  {change.check}  "
            title = Text.assemble((change.verdict.upper(), _STYLES[change.verdict]), "  ", printable(place))
            print_hanging(console, "", title + Text(one_line(change.text, 600)))
            _print_sides(console, change, trials)
        if any(change.verdict != "undecided" or change.may_be_worse for change in shown):
            for line in _diff_lines(arm):
                console.print(Text(printable(line), _DIFF_STYLES.get(line[:1], "")), soft_wrap=True)
        console.print()
        if unrun:
            names = _some(list(dict.fromkeys(change.scenario for change in unrun)))
            print_rows(console, [("Not run", f"{names}: a version has no trial yet, so nothing is compared")])
        print_rows(console, totals(arm.name, own, trials))
        console.print()


def _lacks_an_arm(change: Change, trials: Sequence[TrialResult]) -> bool:
    """The run stopped before its scenario had a trial in each."""
    arms = {trial.arm for trial in trials if (trial.scenario, trial.agent) == (change.scenario, change.agent)}
    return not {SKILLED, change.arm} <= arms


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else "")


def _print_sides(console: Console, change: Change, trials: Sequence[TrialResult]) -> None:
    both = sides(change, trials)
    width = max(len(side.arm) for side in both)
    for side in both:
        lead = f"  {side.arm:{width}}  "
        reason = f": {one_line(side.reason, 400)}" if side.reason else ""
        print_hanging(console, lead, Text(f"passed {side.passed} of {side.trials}{reason}"))
        if side.quote:
            said = f'"{side.quote}"' if side.is_evidence else f'it answered "{side.quote}"'
            print_hanging(console, " " * len(lead) + "> ", Text(said, "cyan"))
    if change.verdict == "undecided":
        print_hanging(console, "  ", Text(why_undecided(change)))


def _diff_lines(arm: ArmInfo) -> Iterator[str]:
    lines = "\n".join(arm.diffs.values()).split("\n")
    yield from ("", *lines[:_DIFF_LINES])
    if len(lines) > _DIFF_LINES:
        yield f"... and {len(lines) - _DIFF_LINES} more lines, which `skilljudge report` shows"


def totals(arm: str, changes: Sequence[Change], trials: Sequence[TrialResult]) -> Iterator[tuple[str, str]]:
    both = [trial for trial in trials if trial.arm in (SKILLED, arm)]
    reused = sum(trial.reused for trial in both)
    scenarios = wording.count(len({trial.scenario for trial in both if trial.scenario}), "scenario")
    yield "Trials", f"{len(both) - reused} launched for {scenarios}" + (f", and {reused} reused" if reused else "")
    if spent := spending(arm, trials):
        yield "A trial", spent
    if failing := [change for change in changes if change.verdict == "same" and not change.passed]:
        yield "Both fail", _some([f"{one.scenario} {one.check} ({one_line(one.text, 60)})" for one in failing])
    broken = Counter(one_line(trial.reason, 300) for trial in both if not trial.sound)
    for reason, times in broken.most_common(3):
        yield "Broke", f"{wording.count(times, 'trial')}: {reason}"
    if same := sum(change.verdict == "same" for change in changes):
        yield "Same", f"{wording.count(same, 'check')} showed no break. A small change takes more --trials to show."

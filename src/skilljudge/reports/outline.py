"""What a comparison, an ablation or a preference found, as blocks that Markdown and HTML each lay out in their way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from skilljudge.analysis.changes import Change
from skilljudge.core.results.records import SKILLED, ArmInfo, Preference, RunInfo, TrialResult
from skilljudge.reports import ablation, changes, preferences

_MOST_CHANGES = 50


@dataclass(frozen=True)
class Block:
    kind: Literal["heading", "finding", "text", "quote", "code", "table"]
    text: str = ""
    rows: Sequence[Sequence[str]] = ()  # of a table, the headings first
    verdict: str = ""  # of a finding
    trials: Sequence[TrialResult] = ()  # of a quote: the one that it is from, then the one that it is compared with
    check: str | None = None  # where in those trials the quote is
    event: int | None = None


def headlines(info: RunInfo, found: Sequence[Change]) -> list[str]:
    """In a run that has any, they are its answer."""
    if info.ablation:
        return [ablation.headline(info.ablation)]
    return [changes.headline(arm, found) for arm in changes.compared_arms(info)]


def outline(info: RunInfo, found: Sequence[Change], trials: Sequence[TrialResult]) -> Iterator[Block]:
    for arm in changes.compared_arms(info):
        yield from _comparison(arm, [change for change in found if change.arm == arm.name], trials)
    if info.ablation:
        rows = [
            (one.heading, ablation.LABELS[one.verdict], f"{one.tokens:,}", ablation.proof(one, trials))
            for one in info.ablation.sections
        ]
        yield Block("heading", "Parts of the skill")
        yield Block("table", rows=[("Part", "Verdict", "Tokens", "Seen in"), *rows])
        yield from (Block("text", sentence) for sentence in ablation.conclusions(info.ablation))
    for arm_name, own in preferences.by_arm(info.preferences).items():
        yield Block("heading", f"Whose work is better: skilled or {arm_name}")
        yield Block("text", preferences.conclusion(arm_name, own))
        for preference in preferences.decided(own)[:_MOST_CHANGES]:
            yield Block("finding", preferences.finding(preference), verdict=preference.verdict)
            yield from _preferred(preference, trials)


def _preferred(preference: Preference, trials: Sequence[TrialResult]) -> Iterator[Block]:
    place = preference.scenario, preference.agent, preference.trial
    pair = [
        one for one in trials if (one.scenario, one.agent, one.trial) == place and one.arm in (SKILLED, preference.arm)
    ]
    for arm, span in preference.evidence.items():
        yield Block("quote", f'{arm}: "{span.quote}"', trials=_led_by(arm, pair), event=span.event)


def _led_by(arm: str, pair: Sequence[TrialResult]) -> list[TrialResult]:
    """Nothing, if the arm has no trial there."""
    own = [trial for trial in pair if trial.arm == arm]
    return own and [*own, *(trial for trial in pair if trial.arm != arm)]


def _comparison(arm: ArmInfo, found: Sequence[Change], trials: Sequence[TrialResult]) -> Iterator[Block]:
    yield Block("heading", f"Against {changes.arm_name(arm)}")
    shown = [change for change in found if change.verdict != "same"]
    for change in shown[:_MOST_CHANGES]:
        finding = f"{change.verdict.capitalize()}: {change.scenario} {change.check}, {change.text}"
        yield Block("finding", finding, verdict=change.verdict)
        sides = changes.sides(change, trials)
        pair = [side.trial for side in sides if side.trial]
        for side in sides:
            yield Block("quote", changes.described(side), trials=_led_by(side.arm, pair), check=change.check)
        if change.verdict == "undecided":
            yield Block("text", changes.why_undecided(change))
    if len(shown) > _MOST_CHANGES:
        yield Block("text", f"And {len(shown) - _MOST_CHANGES} more, which --json lists.")
    yield from (Block("code", diff) for diff in arm.diffs.values())
    yield from (Block("text", f"{label}: {text}") for label, text in changes.totals(arm.name, found, trials))

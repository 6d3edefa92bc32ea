"""Which arm's work a judge preferred, in words."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from skilljudge.analysis.changes import ERROR_RATE, sign_test
from skilljudge.core.results.records import SKILLED, Preference
from skilljudge.reports.console import one_line, print_hanging, print_rows
from skilljudge.reports.wording import count

_MOST_PRINTED = 3
_NOT_COUNTED = {"split": "changed with the order", "unverified": "lacked a quote", "error": "broke"}


def by_arm(preferences: Sequence[Preference]) -> dict[str, list[Preference]]:
    return {arm: [one for one in preferences if one.arm == arm] for arm in sorted({one.arm for one in preferences})}


def decided(preferences: Sequence[Preference]) -> list[Preference]:
    """Those that the skilled arm lost come first."""
    return [one for verdict in ("worse", "better") for one in preferences if one.verdict == verdict]


def finding(preference: Preference) -> str:
    winner = SKILLED if preference.verdict == "better" else preference.arm
    return f"{preference.scenario}, trial {preference.trial}: {winner} is preferred. {preference.reason}"


def conclusion(arm: str, preferences: Sequence[Preference]) -> str:
    """Chance is reckoned by scenario, as the trials of one are alike."""
    verdicts: Counter[str] = Counter(one.verdict for one in preferences)
    leads: Counter[tuple[str, str]] = Counter()
    for one in decided(preferences):
        leads[one.scenario, one.agent] += 1 if one.verdict == "better" else -1
    chance = sign_test(sum(lead > 0 for lead in leads.values()), sum(lead < 0 for lead in leads.values()))
    text = (
        f"Of {count(len(preferences), 'pair')}, the judge preferred {SKILLED} in {verdicts['better']}, {arm} in "
        f"{verdicts['worse']} and neither in {verdicts['same']}, in both orders. "
        + ("That is more than chance." if chance <= ERROR_RATE else "That does not tell them apart.")
    )
    left_out = ", ".join(f"{verdicts[verdict]} {why}" for verdict, why in _NOT_COUNTED.items() if verdicts[verdict])
    return f"{text} Not counted: {left_out}." if left_out else text


def print_preferences(console: Console, preferences: Sequence[Preference]) -> None:
    for arm, own in by_arm(preferences).items():
        print_rows(console, [("Preferred", conclusion(arm, own))])
        for preference in decided(own)[:_MOST_PRINTED]:
            print_hanging(console, "  ", Text(one_line(finding(preference), 400)))
            for side, span in preference.evidence.items():
                print_hanging(console, "    > ", Text(f'{side}: "{one_line(span.quote, 240)}"', "cyan"))
        console.print()

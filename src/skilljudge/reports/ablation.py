"""What `run --ablate` found, in words and for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from skilljudge.analysis.changes import compare
from skilljudge.core.results.records import Ablation, Section, TrialResult
from skilljudge.reports import wording
from skilljudge.reports.console import one_line, print_hanging, print_rows, printable

LABELS = {"harmful": "harmful", "needed": "needed", "undecided": "undecided", "no_effect_seen": "no effect seen"}
_STYLES = {"harmful": "red", "needed": "green", "undecided": "yellow", "no_effect_seen": "dim"}


def headline(ablation: Ablation) -> str:
    verdicts: Counter[str] = Counter(section.verdict for section in ablation.sections)
    counts = ", ".join(f"{verdicts[verdict]} {label}" for verdict, label in LABELS.items() if verdicts[verdict])
    return f"The {wording.count(len(ablation.sections), 'part')} of {ablation.sections[0].skill}: {counts}."


def proof(section: Section, trials: Sequence[TrialResult]) -> str:
    """The check that a part was named by, with how it went."""
    own = [trial for trial in trials if trial.scenario == section.scenario]
    for change in compare(own, section.arm, 1) if section.arm else ():
        if change.check == section.check:
            passes = f"passed {change.passed} of {change.trials} with it, {change.arm_passed} without"
            return f"{change.scenario} {change.check} ({one_line(change.text, 120)}) {passes}"
    return ""


def conclusions(ablation: Ablation) -> Iterator[str]:
    spare = [section for section in ablation.sections if section.verdict == "no_effect_seen"]
    if spare and ablation.missable_drop is not None and ablation.missable_drop_in_one_check is not None:
        tokens, total = (sum(section.tokens for section in some) for some in (spare, ablation.sections))
        yield (
            f"About {tokens:,} of {total:,} tokens could go: with {wording.count(len(spare), 'part')} removed "
            f"together, no check changed. A drop of up to {ablation.missable_drop * 100:.0f} points over these "
            f"scenarios, or {ablation.missable_drop_in_one_check * 100:.0f} in one check, could have been missed; "
            "more --trials narrow that. What no scenario asks for is not tested."
        )
    if any(section.verdict == "undecided" for section in ablation.sections):
        yield (
            "An undecided part mattered only with others gone, or the trials, the budget or the judge's verdicts did "
            "not suffice."
        )


def print_ablation(console: Console, ablation: Ablation, trials: Sequence[TrialResult]) -> None:
    print_hanging(console, "", Text(printable(headline(ablation)), "bold"))
    console.print()
    for section in sorted(ablation.sections, key=lambda section: list(LABELS).index(section.verdict)):
        label = Text(f"{LABELS[section.verdict]:15}", _STYLES[section.verdict])
        console.print(label + Text(f"{section.tokens:6,} tokens  {one_line(section.heading, 200)}"), soft_wrap=True)
        if shown := proof(section, trials):
            print_hanging(console, " " * 30, Text(printable(shown), "dim"))
    for sentence in conclusions(ablation):
        console.print()
        print_hanging(console, "", Text(sentence))
    console.print()
    reused = sum(trial.reused for trial in trials)
    print_rows(console, [("Trials", f"{len(trials) - reused} launched" + (f", and {reused} reused" if reused else ""))])
    broken = Counter(one_line(trial.reason, 300) for trial in trials if not trial.sound)
    print_rows(console, [("Broke", f"{wording.count(times, 'trial')}: {why}") for why, times in broken.most_common(3)])

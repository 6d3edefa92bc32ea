"""What `draft` prints."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.text import Text

from skilljudge.authoring.draft.confirm import Confirmed, Tried, Verdict
from skilljudge.authoring.draft.write import Drafted
from skilljudge.core.errors import display_path
from skilljudge.core.results.records import FORMAT_VERSION, SKILLED
from skilljudge.lint.citations import Citation
from skilljudge.reports.console import LABEL_WIDTH, one_line, open_console, print_hanging, print_rows, printable
from skilljudge.reports.wording import count, dollars, fraction, grounds

_QUERY_WIDTH = 200
_VERDICTS: dict[Verdict, tuple[str, str]] = {
    "kept": ("kept", ""),
    "skill_fails": ("kept", "The skill fails it too. Either the skill or the check is wrong:"),
    "never_loaded": ("kept", "The skill never loaded. `skilljudge tune {skill}` works on its description."),
    "hurts": ("kept", "The agent does worse with the skill than without:"),
    "saturated": ("saturated", "The agent passes it without the skill."),
    "undecided": ("undecided", "The baseline is mixed. --until-settled runs more trials."),
    "holds": ("holds", ""),
    "misfires": ("misfires", "A skill loaded, and none should. `skilljudge tune {skill}` works on that."),
    "unmeasured": ("unmeasured", "Too few trials were measured."),
}


def print_drafted(drafted: Drafted) -> None:
    console = open_console()
    for path, draft in drafted.files.items():
        _print_line("Wrote", display_path(path))
        print_rows(console, [("", f'"{one_line(draft.keys["query"], _QUERY_WIDTH)}"')])
    if not drafted.files:
        console.print("Nothing was written: no rule is left that the model could write a scenario for.")
    print_rows(console, (("Left out", fault) for fault in drafted.left_out))
    if drafted.uncovered:
        console.print(f"\nNo check covers {len(drafted.uncovered)} of the {drafted.rules} rules that the model found:")
        for rule in drafted.uncovered:
            print_hanging(console, printable(f"  {rule.file}:{rule.line}  "), Text(one_line(rule.quote, _QUERY_WIDTH)))
    elif drafted.rules:
        console.print(f"\nThe model found {count(drafted.rules, 'rule')}, and each has a check.")
    if drafted.usage.cost_usd:
        console.print(f"The model's reply cost {dollars(drafted.usage.cost_usd)}.")


def setup_lines(setups: dict[Path, Sequence[str]]) -> list[str]:
    """Each command in full, however long."""
    lines = []
    for path, commands in setups.items():
        lines.append(f"{display_path(path)} runs this before the agent starts:")
        lines += [f"  $ {line}" for command in commands for line in command.split("\n")]
    return list(map(printable, lines))


def print_confirmed(confirmed: Confirmed, skill: str) -> None:
    console, run = open_console(), confirmed.run
    for tried in confirmed.tried:
        label, advice = _VERDICTS[tried.verdict]
        _print_line(label, tried.scenario.id)
        lines = [*_counts(tried), advice.format(skill=shlex.quote(skill)), *_causes(tried, confirmed)]
        print_rows(console, (("", line) for line in lines if line))
        if tried.moved_to:
            _print_line("", f"Moved to {display_path(tried.moved_to)}")
    console.print()
    print_rows(console, (("Note", caveat.text) for caveat in run.summary.caveats))
    for folder in dict.fromkeys(page.parent for page in run.baseline_pages):
        _print_line("Recorded", display_path(folder))
    _print_line("Saved", display_path(run.folder.path))


def _counts(tried: Tried) -> Iterator[str]:
    for result in tried.results:
        agent = f"{result.agent}: " if len(tried.results) > 1 else ""
        counts = f"passed {fraction(result.trials)}" if tried.scenario.exempt else grounds(result)
        yield agent + counts + (" (provisional)" if result.baseline_provisional else "")


def _causes(tried: Tried, confirmed: Confirmed) -> list[str]:
    trials = [trial for trial in confirmed.run.trials if trial.scenario == tried.scenario.id]
    if tried.verdict == "unmeasured":
        reasons = [check.reason for trial in trials for check in trial.checks if check.status == "error" or check.open]
        return [one_line(reason, _QUERY_WIDTH) for reason in reasons[:1]]
    if tried.verdict not in ("skill_fails", "hurts"):
        return []
    failed = (check for trial in trials if trial.arm == SKILLED for check in trial.checks if check.status == "fail")
    return list(dict.fromkeys(f"{check.id} {check.text}" for check in failed))


def _print_line(label: str, text: str) -> None:
    """A path or an id is never wrapped."""
    open_console().print(f"{label:{LABEL_WIDTH}}{printable(text)}", soft_wrap=True)


def draft_document(skill: str, drafted: Drafted, held: Sequence[Path], confirmed: Confirmed | None) -> dict[str, Any]:
    def cited(citations: Sequence[Citation]) -> list[dict[str, Any]]:
        return [{"file": one.file, "line": one.line, "quote": one.quote} for one in citations]

    return {
        "format_version": FORMAT_VERSION,
        "skill": skill,
        "written": [
            {"path": str(path), "query": one.keys["query"], "setup": one.setup, "cites": cited(one.citations)}
            for path, one in drafted.files.items()
        ],
        "covered": cited(drafted.covered),
        "uncovered": cited(drafted.uncovered),
        "left_out": list(drafted.left_out),
        "usage": asdict(drafted.usage),
        "held_back": list(map(str, held)),
        "confirmed": [
            {"scenario": one.scenario.id, "verdict": one.verdict, "moved_to": one.moved_to and str(one.moved_to)}
            for one in (confirmed.tried if confirmed else ())
        ],
        "run": confirmed and str(confirmed.run.folder.path),
        "incomplete": confirmed and confirmed.run.info.incomplete,
    }

"""`skilljudge review`."""

import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from skilljudge.cli import options
from skilljudge.core.errors import InputError, display_path

if TYPE_CHECKING:
    from rich.console import Console

    from skilljudge.core.results.decisions import Verdict
    from skilljudge.pipeline.review import Item, Review

Move = Literal["decided", "skip", "back", "quit"]

_PROMPT = "[p]ass [f]ail [n]/a [a]gree [s]kip [b]ack [t]ranscript [q]uit [?] > "
_WORDS = {word[0]: word for word in ("pass", "fail", "n/a", "agree", "skip", "back", "transcript", "quit")}
_DECISIONS: "dict[str, Verdict]" = {"pass": "pass", "fail": "fail", "n/a": "not_applicable"}
_MOVES: dict[str, Move] = {"": "skip", "skip": "skip", "back": "back", "quit": "quit"}


def command(
    run: options.Run = None,
    web: Annotated[bool, Option("--web", help="Serve the report on this machine, and decide there.")] = False,
    scenario: Annotated[str | None, Option("--scenario", metavar="ID", help="Only this scenario.")] = None,
    check: Annotated[str | None, Option("--check", metavar="ID", help="Only this check, of any tier.")] = None,
    labels: Annotated[
        Path | None, Option("--labels", metavar="FILE", help="Append labels here. Default: labels.jsonl in the run.")
    ] = None,
    again: Annotated[bool, Option("--again", help="Also offer the checks that a person has decided.")] = False,
    baselines: options.Baselines = None,
) -> None:
    """Overrule verdicts, or grade by hand. What you decide stands in later runs."""
    from skilljudge.core.config import load_config
    from skilljudge.core.results.run_folder import find_run
    from skilljudge.pipeline.review import Review
    from skilljudge.reports.console import open_console

    config = load_config(baselines=baselines)
    review, console = Review(find_run(config, run), labels, config), open_console()
    if web:
        _serve(console, review, scenario, check)
        return
    items = review.queue(again, scenario, check)
    if not items:
        console.print(f"A person has decided every check of this {'scenario' if scenario else 'run'}.", end=" ")
        console.print("--again offers them once more.")
        return
    decided = _go_through(console, review, items)
    console.print(f"\nDecided {decided} of {len(items)}. The run's trials now: {_totals(review)}.")
    if decided < len(items):
        words = ["skilljudge", "review", display_path(review.run.path)]
        words += ["--scenario", scenario] if scenario else []
        words += ["--check", check] if check else []
        _say(console, f"To go on: {shlex.join(words)}")
    if decided:
        _say_what_was_saved(console, review)


def _serve(console: "Console", review: "Review", scenario: str | None, check: str | None) -> None:
    from skilljudge.pipeline.review_server import ReviewServer

    if check and not scenario:
        raise InputError("--web opens at a check of one scenario. Name that too, with --scenario.")
    review.checks_named(scenario, check)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ReviewServer(review) as server, suppress(KeyboardInterrupt):
        _say(console, f"Reviewing {display_path(review.run.path)} at")
        _say(console, f"  {server.address_of(scenario, check)}")
        console.print("Each decision is saved as you make it. Ctrl-C ends the review.")
        server.serve_forever()
    console.print(f"\nDecided {len(server.decided)}. The run's trials now: {_totals(review)}.")
    if server.decided:
        _say_what_was_saved(console, review)


def _say(console: "Console", line: str) -> None:
    from skilljudge.reports.console import printable

    console.print(printable(line), soft_wrap=True)


def _totals(review: "Review") -> str:
    from skilljudge.reports.wording import count

    statuses = [trial.outcome for trial in review.trials.values()]
    errors = count(statuses.count("error"), "error")
    totals = f"{statuses.count('pass')} passed, {statuses.count('fail')} failed, {errors}"
    if partly := statuses.count("partly graded"):
        totals += f", {partly} partly graded"
    return totals


def _say_what_was_saved(console: "Console", review: "Review") -> None:
    _say(console, f"Saved in {display_path(review.decisions.path)}. Commit it to share your decisions.")
    for page in review.baseline_pages:
        _say(console, f"Updated {display_path(page)}")
    if review.labels.exists():
        _say(console, f"To measure a judge: skilljudge calibrate {display_path(review.labels)}")


def _go_through(console: "Console", review: "Review", items: "list[Item]") -> int:
    """Ask about each check until the end or the person stops, and say how many were decided."""
    from skilljudge.reports.console import printable
    from skilljudge.reports.transcript import print_check, print_trial

    visited: list[int] = []
    decided, unreadable = set(), set()
    place, on_screen = 0, None
    while place < len(items):
        item = items[place]
        try:
            view = None if item.key in unreadable else review.view(item)
        except InputError as error:
            console.print(printable(f"Passed over: {error}"), style="yellow")
            unreadable.add(item.key)
            view = None
        if view is None:
            place += 1
            continue
        if on_screen != item.key:
            print_trial(console, review.trials[item.key], view)
            on_screen = item.key
        print_check(console, review.check(item), f"{place + 1}/{len(items)}", item.doubt)
        move = _ask(console, review, item)
        if move == "quit":
            break
        if move == "decided":
            decided.add(place)
        if move == "back":
            place = visited.pop() if visited else place
        else:
            visited.append(place)
            place += 1
    return len(decided)


def _ask(console: "Console", review: "Review", item: "Item") -> Move:
    from skilljudge.reports.console import printable
    from skilljudge.reports.transcript import KEYS, print_view

    while True:
        word, quote = _read_line()
        if word == "agree":
            check = review.check(item)
            word = "n/a" if check.skip == "not_applicable" else check.status if check.measured else word
        try:
            if word in _DECISIONS:
                review.decide(item, _DECISIONS[word], quote)
                return "decided"
            if word in _MOVES:
                return _MOVES[word]
            if word == "transcript":
                print_view(console, review.view(item))
            elif word == "?":
                console.print(KEYS)
            else:
                raise InputError(
                    "there is no verdict to agree with" if word == "agree" else f'"{word}" is no answer here'
                )
        except InputError as error:
            if not sys.stdin.isatty():
                # Were it asked again, every later line of the pipe would answer the wrong check.
                raise InputError(
                    f"{error}. Stopped at {item.key}#{item.check_id}; earlier decisions are saved."
                ) from None
            console.print(printable(f"Not saved: {error}. Type ? for the keys."), style="yellow")


def _read_line() -> tuple[str, str]:
    from skilljudge.reports.console import printable

    try:
        line = input(_PROMPT)
    except (EOFError, KeyboardInterrupt):
        print()
        return "quit", ""
    if not sys.stdin.isatty():
        print(printable(line))
    word, _, quote = line.strip().lstrip("\ufeff").partition(" ")
    return _WORDS.get(word.lower(), word.lower()), quote.strip()

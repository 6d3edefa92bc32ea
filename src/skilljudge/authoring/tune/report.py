"""What `tune` prints."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text

from skilljudge.analysis.rates import FEWEST_SCENARIOS
from skilljudge.authoring.tune.trials import MOST_NEIGHBOURS
from skilljudge.authoring.tune.tuning import Miss, Tuning
from skilljudge.core.errors import display_path
from skilljudge.core.results.records import FORMAT_VERSION
from skilljudge.reports.console import LABEL_WIDTH, one_line, open_console, print_rows, printable
from skilljudge.reports.wording import count, percent, points, points_range

_WIDTH = 200
_MISSES_SHOWN = 3  # or all of the suite's, which come first
_DIFF_STYLES = {"+": "green", "-": "red"}


def print_tuning(tuning: Tuning, is_written: bool) -> None:
    console, search = open_console(), tuning.search
    shown = tuning.misses[: max(_MISSES_SHOWN, sum(bool(miss.query.source) for miss in tuning.misses))]
    for miss in shown:
        label = "Misfired" if miss.query.negative else "Missed"
        print_rows(console, [(label, f'"{one_line(miss.query.query, _WIDTH)}"'), (label, _what_happened(miss))])
    if unshown := len(tuning.misses) - len(shown):
        print_rows(console, [("", f"--json has {unshown} more, of the queries that a model wrote.")])
    competitors = {other.name: other for miss in shown for other in miss.competitors}
    if tuning.misses:
        console.print()
        print_rows(console, [("Today", one_line(tuning.skill.description, 1024))])
        if search.rate is not None:
            print_rows(console, [("", f"right on {percent(search.rate)} of the queries chosen on")])
        print_rows(
            console, (("Competes", one_line(f"{name}: {one.description}", _WIDTH)) for name, one in competitors.items())
        )
    for candidate in search.candidates:
        lines = [candidate.description, f"right on {percent(candidate.rate)}"]
        lines += [f"refused: {loss}" for loss in candidate.losses]
        print_rows(console, (("Candidate", line) for line in lines))
    if tuning.misses:
        console.print()
    print_rows(console, _figures(tuning))
    if tuning.trials.folder:
        console.print(f"{'Saved':{LABEL_WIDTH}}{printable(display_path(tuning.trials.folder))}", soft_wrap=True)
    if search.better:
        console.print()
        for line in tuning.file.diff(search.better).splitlines():
            console.print(Text(printable(line), _DIFF_STYLES.get(line[:1], "")), soft_wrap=True)
    if not tuning.stopped:
        console.print(f"\n{printable(_answer(tuning, is_written))}")


def _what_happened(miss: Miss) -> str:
    text = f"{miss.query.id}: right in {percent(miss.rate)} of trials"
    if miss.query.negative:
        return text
    text += f"; loaded instead: {', '.join(miss.loaded) or 'none'}"
    near = [other.name for other in miss.competitors if other.name not in miss.loaded]
    return f"{text}; near in words: {', '.join(near)}" if near else text


def _figures(tuning: Tuning) -> Iterator[tuple[str, str]]:
    if held := tuning.search.held_out:
        gain = f"{points(held.after - held.before)} points (95% interval {points_range(held.interval)})"
        yield "Held out", f"{percent(held.before)} to {percent(held.after)} on {held.queries} queries: {gain}"
    written = sum(query.source is None for query in tuning.queries)
    queries = f"{len(tuning.queries) - written} from the suite"
    yield "Queries", f"{queries}, and {written} that a model wrote" if written else queries
    if tuning.search.better:
        controls = count(sum(query.negative for query in tuning.queries), "negative control")
        tried = min(len(tuning.neighbours), MOST_NEIGHBOURS)
        yield "No loss", f"on {controls}, or on other skills' queries ({tried} of {len(tuning.neighbours)} tried)"
        if tuning.unguarded:
            yield "Not tried", f"these skills have no query to lose: {', '.join(tuning.unguarded)}"
    if any(trial.scripted for trial in tuning.trials.seen.values()):
        yield "Note", "The agent's model is a script."


def _answer(tuning: Tuning, is_written: bool) -> str:
    search = tuning.search
    if search.better:
        return "Written." if is_written else "The gain holds. Add --write to apply it."
    if not tuning.misses:
        why = "today's description was right in every trial"
    elif not search.candidates:
        why = "only queries that are held out were missed, so there is nothing to choose on"
    elif search.held_out and search.held_out.interval.low <= 0:
        why = f"the gain does not hold on the queries held out, where at least {FEWEST_SCENARIOS} must be mended"
    elif any(candidate.losses for candidate in search.candidates):
        why = "what gained did so at the cost of a neighbour or a negative control"
    else:
        why = "no candidate beat today's description"
    return f"Nothing better was found: {why}."


def tuning_document(tuning: Tuning, is_written: bool) -> dict[str, Any]:
    search = tuning.search
    return {
        "format_version": FORMAT_VERSION,
        "skill": tuning.skill.name,
        "description": search.better,
        "diff": search.better and tuning.file.diff(search.better),
        "written": is_written,
        "queries": [
            {"id": one.id, "query": one.query, "negative": one.negative, "model_written": one.source is None}
            for one in tuning.queries
        ],
        "missed": [
            {
                "scenario": miss.query.id,
                "rate": miss.rate,
                "loaded": miss.loaded,
                "competitors": [{"name": one.name, "description": one.description} for one in miss.competitors],
            }
            for miss in tuning.misses
        ],
        "rate": search.rate,
        "candidates": list(map(vars, search.candidates)),
        "held_out": search.held_out and vars(search.held_out),
        "unguarded": tuning.unguarded,
        "run": tuning.trials.folder and str(tuning.trials.folder),
        "incomplete": tuning.stopped,
    }

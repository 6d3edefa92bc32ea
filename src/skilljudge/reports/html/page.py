"""The page itself. Its style and script are named in its security policy by their hashes, and nothing else can run."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from skilljudge.analysis.summary import Entry, leaderboard
from skilljudge.reports import wording
from skilljudge.reports.html.grid import arm_keys, arms, rows
from skilljudge.reports.html.proof import proof
from skilljudge.reports.report import Report, publishable

_STYLES = ("page.css", "grid.css", "proof.css")
_SCRIPTS = ("dom.js", "proof.js", "grid.js", "main.js")
_ROOM = 40_000_000  # characters of transcript in the whole page, which bound the time that it takes to open
_ROOM_FOR_ONE = 400_000


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: publishable(value) if type(value) is str else value,
    )
    style, script = _joined(_STYLES), f'"use strict";\n{_joined(_SCRIPTS)}'
    entries = leaderboard(report.run.info, report.trials)
    room = min(_ROOM_FOR_ONE, _ROOM // max(1, len(report.trials)))
    results = [result for _, result in report.summary.results()]
    return environment.get_template("page.html").render(
        report=report,
        summary=report.summary,
        say=wording,
        headline=_headline(report, entries),
        entries=entries if len(entries) > 1 and not report.headlines else [],
        diagnosed=Counter(result.diagnosis.kind for result in results if result.diagnosis),
        policy=Markup(
            f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; "
            "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        ),
        style=Markup(style),
        script=Markup(script),
        arm_keys=arm_keys(report),
        arms=_data(arms(report)),
        rows=_data(rows(report)),
        proofs=(_data(proof(report, trial, room)) for trial in report.trials),
    )


def _headline(report: Report, entries: Sequence[Entry]) -> str:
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
    effects = Counter(entry.summary.lift.effect for entry in entries if entry.summary.lift)
    if not effects:
        return f"{lead}."
    if not effects["helps"] and not effects["hurts"]:
        return f"{lead}. For none of them do the skills make a clear difference."
    helped = "every one" if effects["helps"] == len(entries) else f"{effects['helps'] or 'none'} of the {len(entries)}"
    hurt = f", and hurt {effects['hurts']}" if effects["hurts"] else ""
    return f"{lead}. The skills clearly help {helped}{hurt}."


def _joined(names: Sequence[str]) -> str:
    return "\n".join((files(__package__) / "assets" / name).read_text(encoding="utf-8") for name in names)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _data(value: Any) -> Markup:
    """JSON that cannot end the element which holds it."""
    return Markup(orjson.dumps(value).decode().replace("<", "\\u003c"))

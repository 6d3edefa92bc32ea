"""The page itself. Its style and script are named in its security policy by their hashes, and nothing else can run."""

import base64
import hashlib
import shlex
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import Any

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from skilljudge.analysis.summary import leaderboard
from skilljudge.core.errors import display_path
from skilljudge.core.words import FUNCTION_WORDS
from skilljudge.reports import wording
from skilljudge.reports.html import overview
from skilljudge.reports.html.grid import arm_keys, arms, rows
from skilljudge.reports.html.links import link, trial_id
from skilljudge.reports.html.proof import proof
from skilljudge.reports.report import Report, publishable

_STYLES = ("page.css", "grid.css", "proof.css")
_SCRIPTS = ("dom", "address", "markdown", "search", "transcript", "overrule", "proof", "grid", "main")
_ROOM = 200_000_000  # characters of transcript in the whole page, which bound the time that it takes to open
_ROOM_FOR_ONE = 4_000_000
_ROOM_UNPACKED = 2_000_000  # bytes. A page of the usual size stays text that can be searched and compared.


def render(report: Report, served: bool = False) -> str:
    """A page that is served asks for each transcript when it needs it, and can overrule verdicts."""
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: publishable(value) if type(value) is str else value,
    )
    style, script = _joined(_STYLES), '"use strict";\n' + _joined([f"{name}.js" for name in _SCRIPTS])
    entries = leaderboard(report.run.info, report.trials)
    results = [result for _, result in report.summary.results()]
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; "
    policy += "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    if served:
        policy += "; connect-src 'self'"
    settings = {
        "arms": arms(report),
        "served": served,
        "review": f"skilljudge review {_typed(report)}",
        "functionWords": sorted(FUNCTION_WORDS),
    }
    return environment.get_template("page.html").render(
        report=report,
        summary=report.summary,
        say=wording,
        overview=overview,
        link=link,
        served=served,
        headline=overview.headline(report, entries),
        entries=entries if len(entries) > 1 and not report.headlines else [],
        diagnosed=Counter(result.diagnosis.kind for result in results if result.diagnosis),
        policy=Markup(policy),
        style=Markup(style),
        script=Markup(script),
        arm_keys=arm_keys(report),
        settings=_data(settings),
        rows=_data(rows(report)),
        proofs=() if served else _proofs(report),
    )


def _proofs(report: Report) -> Iterator[tuple[str, Markup]]:
    room, unpacked = min(_ROOM_FOR_ONE, _ROOM // max(1, len(report.trials))), 0
    proofs = []
    with ThreadPoolExecutor(1) as packer:  # zlib works on another core while the next transcript is read
        for trial in report.trials:
            data = orjson.dumps(proof(report, trial, room))
            embed = _packed
            if unpacked + len(data) <= _ROOM_UNPACKED:
                embed, unpacked = _embedded, unpacked + len(data)
            proofs.append((trial_id(trial), packer.submit(embed, data)))
    return ((id, element.result()) for id, element in proofs)


def _packed(data: bytes) -> Markup:
    return Markup(f'"{base64.b64encode(zlib.compress(data, 1)).decode()}"')


def _typed(report: Report) -> str:
    """The run's folder as a word of a command. In quotes, a shell would not take `~` for the home folder."""
    path = publishable(display_path(report.run.path))
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)


def _joined(names: Sequence[str]) -> str:
    return "\n".join((files(__package__) / "assets" / name).read_text(encoding="utf-8") for name in names)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _data(value: Any) -> Markup:
    return _embedded(orjson.dumps(value))


def _embedded(data: bytes) -> Markup:
    """JSON that cannot end the element which holds it."""
    return Markup(data.decode().replace("<", "\\u003c"))

"""The format of a judge's reply. It is public, since users may replace the templates."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import orjson

_VERDICTS = ("pass", "fail", "not_applicable")
_BASES = ("quote", "absence")
_FIELDS = {
    "id": {"type": "string"},
    "reason": {"type": "string"},
    "basis": {"type": "string", "enum": list(_BASES)},
    "quotes": {"type": "array", "items": {"type": "string"}},
    "verdict": {"type": "string", "enum": list(_VERDICTS)},
}
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.S)
_FENCED = re.compile(r"```(?:json)?(.*)```", re.S | re.I)


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


SCHEMA = _object({"verdicts": {"type": "array", "items": _object(_FIELDS)}})


@dataclass(frozen=True)
class Verdict:
    """What a judge claims about one assertion. It counts only once `proof.verify` has accepted it."""

    verdict: Literal["pass", "fail", "not_applicable"]
    basis: Literal["quote", "absence"]
    quotes: list[str]
    reason: str


@dataclass(frozen=True)
class Unreadable:
    """Why a reply holds no verdict for an assertion."""

    cause: str


def read_reply(text: str, ids: Iterable[str]) -> dict[str, Verdict | Unreadable]:
    """A verdict for each id that the reply has exactly once. JSON amid prose may be an echo, so it is not read."""
    text = _THINKING.sub("", text).strip()
    try:
        document = orjson.loads(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)
    except orjson.JSONDecodeError:
        return dict.fromkeys(ids, Unreadable("the reply is not JSON" if text else "the reply is empty"))
    entries = document.get("verdicts") if isinstance(document, dict) else None
    if not isinstance(entries, list):
        return dict.fromkeys(ids, Unreadable('the reply has no "verdicts" list'))
    return {id: _read([each for each in entries if isinstance(each, dict) and each.get("id") == id]) for id in ids}


def _read(entries: list[dict[str, Any]]) -> Verdict | Unreadable:
    if len(entries) != 1:
        return Unreadable(f"the reply has {'more than one' if entries else 'no'} verdict with this assertion's id")
    entry = entries[0]
    quotes = entry.get("quotes") or []
    if entry.get("verdict") not in _VERDICTS:
        return Unreadable(f'"verdict" is not one of {", ".join(_VERDICTS)}')
    if entry.get("basis") not in _BASES:
        return Unreadable(f'"basis" is not one of {", ".join(_BASES)}')
    if not isinstance(quotes, list) or not all(isinstance(quote, str) for quote in quotes):
        return Unreadable('"quotes" is not a list of strings')
    return Verdict(entry["verdict"], entry["basis"], quotes, str(entry.get("reason") or "").strip())

"""The format of a judge's reply. It is public, since users may replace the templates."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import orjson

_VERDICTS = ("pass", "fail", "not_applicable")
_DISPUTE = "wrong_kind"
_BASES = ("quote", "absence")
_KINDS = ("requirement", "prohibition")
_TEXT = {"type": "string"}
_FENCED = re.compile(r"```(?:json)?(.*)```", re.S | re.I)


@dataclass(frozen=True)
class Verdict:
    """What a judge claims about one assertion. It counts only once `proof.verify` has accepted it."""

    verdict: Literal["pass", "fail", "not_applicable", "wrong_kind"]
    basis: Literal["quote", "absence"]
    quotes: list[str]
    reason: str
    unseen: bool | None = None  # whether only what the view does not show could settle it. None: it did not say.


@dataclass(frozen=True)
class Unreadable:
    """Why a reply holds no verdict for an assertion."""

    cause: str


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _list_of(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    return _object({name: {"type": "array", "items": _object(fields)}})


def _one_of(*values: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(values)}


READINGS_SCHEMA = _list_of("readings", {"id": _TEXT, "kind": _one_of(*_KINDS), "skilled_only": {"type": "boolean"}})


def verdicts_schema(may_dispute: bool, asks_unseen: bool) -> dict[str, Any]:
    """It offers only what the prompt explains, since a model fills in whatever a schema has."""
    fields = {"id": _TEXT, "reason": _TEXT, "basis": _one_of(*_BASES), "quotes": {"type": "array", "items": _TEXT}}
    fields["verdict"] = _one_of(*_VERDICTS, _DISPUTE) if may_dispute else _one_of(*_VERDICTS)
    if asks_unseen:
        fields["unseen"] = {"type": "boolean"}
    return _list_of("verdicts", fields)


_PREFERENCE_TEXTS = ("reason", "quote_a", "quote_b")
PREFERENCE_SCHEMA = _list_of(
    "preferences", {**{key: {"type": "string"} for key in _PREFERENCE_TEXTS}, "better": _one_of("A", "B", "tie")}
)


def read_preference(text: str) -> dict[str, Any] | Unreadable:
    entries = _entries(text, "preferences")
    if isinstance(entries, Unreadable):
        return entries
    if len(entries) != 1 or entries[0].get("better") not in ("A", "B", "tie"):
        return Unreadable('it should have one entry, whose "better" is A, B or tie')
    return {"better": entries[0]["better"], **{key: str(entries[0].get(key, "")) for key in _PREFERENCE_TEXTS}}


def read_reply(text: str, ids: Iterable[str]) -> dict[str, Verdict | Unreadable]:
    """A verdict for each id that the reply has exactly once."""
    entries = _entries(text, "verdicts")
    if isinstance(entries, Unreadable):
        return dict.fromkeys(ids, entries)
    return {id: _read([entry for entry in entries if entry.get("id") == id]) for id in ids}


def read_readings(text: str, ids: Iterable[str]) -> dict[str, tuple[bool, bool]]:
    """Whether it forbids, and whether it is skilled-only, for each id that the reply has exactly once."""
    entries = _entries(text, "readings")
    if isinstance(entries, Unreadable):
        return {}
    readings = {}
    for id in ids:
        match [entry for entry in entries if entry.get("id") == id]:
            case [{"kind": kind, "skilled_only": bool(skilled_only)}] if kind in _KINDS:
                readings[id] = (kind == "prohibition", skilled_only)
    return readings


def read_json(text: str) -> Any | Unreadable:
    """JSON amid prose may be an echo, so it is not read. Thinking may lack its opening tag, which the server wrote."""
    after_thinking = (text[tag.end() :] for tag in re.finditer("</think>", text))
    for candidate in map(str.strip, (text, *after_thinking)):
        fenced = _FENCED.fullmatch(candidate)
        try:
            return orjson.loads(fenced[1] if fenced else candidate)
        except orjson.JSONDecodeError:
            continue
    return Unreadable("the reply is not JSON" if candidate else "the reply is empty")


def _entries(text: str, name: str) -> list[dict[str, Any]] | Unreadable:
    document = read_json(text)
    if isinstance(document, Unreadable):
        return document
    if not isinstance(document, dict) or not isinstance(document.get(name), list):
        return Unreadable(f'the reply has no "{name}" list')
    return [entry for entry in document[name] if isinstance(entry, dict)]


def _read(entries: list[dict[str, Any]]) -> Verdict | Unreadable:
    if len(entries) != 1:
        return Unreadable(f"the reply has {'more than one' if entries else 'no'} verdict with this assertion's id")
    entry = entries[0]
    quotes = entry.get("quotes") or []
    reason = str(entry.get("reason") or "").strip()
    if entry.get("verdict") == _DISPUTE:
        return Verdict("wrong_kind", "absence", [], reason)
    if entry.get("verdict") not in _VERDICTS:
        return Unreadable(f'"verdict" is not one of {", ".join(_VERDICTS)}')
    if entry.get("basis") not in _BASES:
        return Unreadable(f'"basis" is not one of {", ".join(_BASES)}')
    if not isinstance(quotes, list) or not all(isinstance(quote, str) for quote in quotes):
        return Unreadable('"quotes" is not a list of strings')
    unseen = entry.get("unseen")
    return Verdict(entry["verdict"], entry["basis"], quotes, reason, unseen if isinstance(unseen, bool) else None)

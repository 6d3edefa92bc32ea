"""Typed views of JSON that anyone may have written. A value of the wrong type reads as a missing one."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import orjson

from skilljudge.core.events import Usage

Row = dict[str, Any]

_NUMERAL = re.compile(r"-?[0-9]{1,18}(?:\.[0-9]{1,20})?")


def obj(value: Any) -> Row:
    return value if type(value) is dict else {}


def objs(value: Any) -> list[Row]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def string(value: Any) -> str:
    return value if type(value) is str else ""


def strings(value: Any) -> list[str]:
    return [item for item in value if type(item) is str] if type(value) is list else []


def number(value: Any) -> float | None:
    """Some exporters store numbers as text."""
    if type(value) is str and _NUMERAL.fullmatch(value):
        return float(value)
    return value if type(value) in (int, float) else None


def integer(value: Any) -> int | None:
    if type(value) is int:
        return value
    figure = number(value)
    return int(figure) if figure is not None and figure.is_integer() else None


def seconds(milliseconds: Any) -> float | None:
    return figure / 1000 if (figure := number(milliseconds)) else None


def moment(value: Any) -> float | None:
    """Seconds since the epoch, from ISO 8601 or from milliseconds."""
    try:
        return seconds(value) or (datetime.fromisoformat(value).timestamp() if type(value) is str else None)
    except (ValueError, OverflowError, OSError):
        return None


def embedded(value: Any) -> Any:
    """The value of a string that holds a JSON object or list; anything else as it is."""
    try:
        return orjson.loads(value) if type(value) is str and value.lstrip()[:1] in ("{", "[") else value
    except orjson.JSONDecodeError:
        return value


def text_of(content: Any) -> str:
    """The text of a message or a result: a string, a part, or a list of parts."""
    if type(content) is str:
        return content
    if type(content) is list:
        return "\n".join(filter(None, map(text_of, content)))
    if type(content) is dict:
        if type(content.get("text")) is str:
            return string(content["text"])
        if (kind := string(content.get("type"))) in ("image", "image_url", "input_image", "audio", "document"):
            return f"[{kind}]"
    return "" if content is None else orjson.dumps(content).decode()


def error_text(error: Any) -> str:
    """The message of an error, which is a string or an object."""
    fields = obj(error)
    return string(fields.get("message")) or string(obj(fields.get("data")).get("message")) or text_of(error)


def once(rows: list[Row], id_key: str) -> list[Row]:
    """Without the rows that were saved twice."""
    seen: dict[str, list[Row]] = {}
    kept = []
    for row in rows:
        namesakes = seen.setdefault(key, []) if (key := string(row.get(id_key))) else []
        if row not in namesakes[-100:]:
            namesakes.append(row)
            kept.append(row)
    return kept


def total(counts: Iterable[Any]) -> int | None:
    """The sum of the counts that are stated; None if none is."""
    stated = [count for count in map(integer, counts) if count is not None]
    return sum(stated) if stated else None


def add_usage(parts: Iterable[Usage]) -> Usage:
    listed = list(parts)
    costs = [part.cost_usd for part in listed if part.cost_usd is not None]
    return Usage(
        total(part.input_tokens for part in listed),
        total(part.cached_tokens for part in listed),
        total(part.output_tokens for part in listed),
        round(sum(costs), 10) if costs else None,
    )

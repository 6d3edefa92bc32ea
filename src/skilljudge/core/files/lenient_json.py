"""JSON as people type it: with comments, trailing commas and raw line breaks in strings.

json5 refuses `#` comments, raw line breaks and JSON Lines, and takes a second for 20 kB.
"""

import json
import re
from pathlib import Path
from typing import Any

from skilljudge.core.errors import InputError

# Each pattern also takes a string or comment that is never closed, so that no input is scanned twice.
_STRING = r'"(?:[^"\\]++|\\.?)*+"?'
_COMMENTS = re.compile(rf"({_STRING})|(?://|#)[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMAS = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])|[\xa0\ufeff\x1a]", re.DOTALL)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPACE = re.compile(r"\s*")

MAX_DEPTH = 100


class _RepeatedKey(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        for key, value in pairs:
            if result[key] is not value and result[key] != value and not key.startswith(("_", "/", "$comment")):
                raise _RepeatedKey(key)
    return result


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_object)


def plain_json(text: str) -> str:
    """The text with comments and trailing commas blanked, and all else where it was."""
    for pattern in (_COMMENTS, _TRAILING_COMMAS):
        text = pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)
    return text


def json_values(text: str, path: Path) -> list[tuple[int, Any]]:
    """Each of the values that follow one another in the text, as in JSON Lines, with the line that it starts on."""
    try:
        try:
            values = _decode(text, path)
        except json.JSONDecodeError:
            values = _decode(plain_json(text), path)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {_cause(error)}", path, error.lineno) from None
    except RecursionError:
        raise too_deep(path) from None
    except ValueError:
        raise InputError("holds a number that is too long to read", path) from None
    for _, value in values:
        check_depth(value, path)
    return [(line, _encodable(value)) for line, value in values] if _SURROGATE_ESCAPE.search(text) else values


def _decode(text: str, path: Path) -> list[tuple[int, Any]]:
    values = []
    line, counted, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = _DECODER.raw_decode(text, start)
        except _RepeatedKey as repeated:
            cause = f'the key "{repeated}" is given twice in one object. Keep one'
            raise InputError(cause, path, line + _lines_to_repeat(plain_json(text[start:]), str(repeated))) from None
        values.append((line, value))
    return values


def _lines_to_repeat(text: str, key: str) -> int:
    seen, wanted = [False], json.dumps(key, ensure_ascii=False)
    for token in re.finditer(rf"({_STRING})(\s*+:)?|[{{}}]", text, re.DOTALL):
        if token[0] == "{":
            seen.append(False)
        elif token[0] == "}":
            seen = seen[:-1] or [False]
        elif token[2] and token[1] == wanted:
            if seen[-1]:
                return text.count("\n", 0, token.start())
            seen[-1] = True
    return 0


def _cause(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos :].strip()[:1]
    if not found or error.msg.startswith("Unterminated"):
        return "the file ends too early. Is a bracket or a quote left open?"
    if found in "'‘’“”":
        return f'found {found} in column {error.colno}, where JSON needs a straight double quote (")'
    return f"{error.msg[0].lower()}{error.msg[1:].removesuffix(' at')} in column {error.colno}"


def _encodable(value: Any) -> Any:
    """Half a surrogate pair is valid JSON, but can be neither saved nor sent."""
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value


def too_deep(path: Path, line: int | None = None) -> InputError:
    return InputError(f"nested deeper than the limit of {MAX_DEPTH} levels", path, line)


def check_depth(value: Any, path: Path) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    raise too_deep(path)

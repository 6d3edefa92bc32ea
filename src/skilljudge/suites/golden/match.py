"""Whether a subject's output is the expected one."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from os.path import commonprefix
from typing import Any
from unicodedata import normalize

from skilljudge.core.events import Event, Evidence
from skilljudge.core.results.outcome import Outcome
from skilljudge.sandbox.redact import redact
from skilljudge.suites.golden.case import Match, Tolerance, as_written

Place = tuple[str | int, ...]

_MOST_SHOWN = 8
_VALUE_LENGTH = 100
_QUOTE_LENGTH = 300
_LEAD_IN = 20  # characters of a long text that are shown before its first difference
_KINDS = {type(None): "null", bool: "a boolean", int: "a number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Difference:
    place: Place
    text: str
    absent: bool = False  # the output has nothing at this place

    def __str__(self) -> str:
        steps = (f".{step}" if str(step).isidentifier() else f"[{_brief(step)}]" for step in self.place)
        return f"output{''.join(steps)}: {self.text}"


@dataclass(frozen=True)
class OutputMatches:
    """The output equals this value, or holds it."""

    expected: Any
    match: Match = "exact"
    tolerance: Tolerance | None = None

    @property
    def text(self) -> str:
        within = f", within {self.tolerance.written}" if self.tolerance else ""
        verb = "holds" if self.match == "subset" and isinstance(self.expected, dict | list) else "is"
        return f"The output {verb} {_brief(self.expected, _QUOTE_LENGTH)}{within}"

    def grade(self, output: Any, event: Event) -> Outcome:
        """The event's text is the output as JSON, indented so that each value starts a line."""
        if found := list(self.differences(self.expected, output)):
            shown = found[:_MOST_SHOWN]
            more = [f"and {len(found) - len(shown)} more"] if len(found) > len(shown) else []
            places = dict.fromkeys(one.place[:-1] if one.absent else one.place for one in shown)
            return Outcome.failed("\n".join([*map(str, shown), *more]), *(_quote(output, p, event) for p in places))
        if self.match == "subset" and isinstance(output, dict):
            return Outcome.passed(*(_quote(output, (key,), event) for key in list(self.expected)[:_MOST_SHOWN]))
        return Outcome.passed(_quote(output, (), event))

    def differences(self, expected: Any, actual: Any, place: Place = ()) -> Iterator[Difference]:
        if isinstance(expected, dict) and isinstance(actual, dict):
            # An empty object would hold in any other, so it means an empty one even in a subset.
            whole = self.match == "exact" or not expected
            yield from self._in_members(expected, actual, place, whole)
        elif isinstance(expected, list) and isinstance(actual, list):
            yield from self._in_members(dict(enumerate(expected)), dict(enumerate(actual)), place, True)
        elif not self._same(expected, actual):
            yield Difference(place, _contrast(expected, actual))

    def _in_members(
        self, expected: dict[Any, Any], actual: dict[Any, Any], place: Place, whole: bool
    ) -> Iterator[Difference]:
        for key, value in expected.items():
            if key in actual:
                yield from self.differences(value, actual[key], (*place, key))
            else:
                yield Difference((*place, key), f"missing; expected {_brief(value)}", absent=True)
        for key in actual if whole else ():
            if key not in expected:
                yield Difference((*place, key), f"not expected; got {_brief(actual[key])}")

    def _same(self, expected: Any, actual: Any) -> bool:
        if type(expected) in (int, float) and type(actual) in (int, float):
            numbers = as_written(expected), as_written(actual)
            return self.tolerance.allows(*numbers) if self.tolerance else numbers[0] == numbers[1]
        return type(expected) is type(actual) and bool(expected == actual)


def _brief(value: Any, length: int = _VALUE_LENGTH) -> str:
    text = redact(json.dumps(value, ensure_ascii=False))  # before the cut, which would disguise a key
    return text if len(text) <= length else text[: length - 3] + "..."


def _contrast(expected: Any, actual: Any) -> str:
    if isinstance(expected, str) and isinstance(actual, str):
        if normalize("NFKC", expected) == normalize("NFKC", actual):  # they would look alike
            expected, actual = (re.sub(r"[^\x00-\x7f]", _code_point, text) for text in (expected, actual))
        same = len(commonprefix([expected, actual]))  # noqa: RUF071 (these are no paths)
        if same > _VALUE_LENGTH // 2:
            wanted, got = (_brief("..." + text[same - _LEAD_IN :]) for text in (expected, actual))
            return f"differs from character {same + 1}: expected {wanted}, got {got}"
    kinds = _KINDS.get(type(expected)), _KINDS.get(type(actual))
    why = f" ({kinds[1]}, not {kinds[0]})" if all(kinds) and kinds[0] != kinds[1] and "null" not in kinds else ""
    return f"expected {_brief(expected)}, got {_brief(actual)}{why}"


def _code_point(character: re.Match[str]) -> str:
    return f"<U+{ord(character[0]):04X}>"


def _quote(output: Any, place: Sequence[Any], event: Event) -> Evidence:
    """The lines of the value at this place. Lines are counted, since redaction may have changed their length."""
    first = 0
    for step in place:
        keys = output if isinstance(output, dict) else range(len(output))
        first += 1 + sum(_height(output[key]) for key in takewhile(lambda key: key != step, keys))  # noqa: B023
        output = output[step]
    lines = event.text.split("\n")
    text = "\n".join(lines[first : first + _height(output)])
    start = sum(len(line) + 1 for line in lines[:first]) + len(text) - len(text.lstrip(" "))
    return Evidence.of(event, start, start + min(len(text.lstrip(" ").removesuffix(",")), _QUOTE_LENGTH))


def _height(value: Any) -> int:
    if not value or not isinstance(value, dict | list):
        return 1
    return 2 + sum(map(_height, value.values() if isinstance(value, dict) else value))

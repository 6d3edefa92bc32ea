"""Subjects in a row, each given the output of the one before it."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from skilljudge.core.errors import InputError, suggest
from skilljudge.core.files.data import parse_yaml
from skilljudge.suites.golden.case import GoldenCase
from skilljudge.suites.golden.reply import Reply
from skilljudge.suites.golden.subject import Conditions, Subject

_REFERENCE = re.compile(r"\$(input|output)(\.[^.]+)*")
_EXAMPLE = "'{text: $output.answer, mode: $input.mode}'"


@dataclass(frozen=True)
class Call:
    subject: Subject
    input: Any
    reply: Reply


class _Missing(Exception):
    """A map refers to something that is not there."""


@dataclass(frozen=True)
class Chain:
    subjects: tuple[Subject, ...]
    maps: tuple[Any, ...]  # for each subject, its input with references in it

    @classmethod
    def parse(cls, names: Sequence[str], maps: Sequence[str] = ()) -> Self:
        if maps and len(names) - len(maps) not in (0, 1):
            raise InputError("--map: give one for each subject after the first, or one for every subject")
        unmapped = ("$output",) * (len(names) - len(maps))
        return cls(tuple(map(Subject.parse, names)), (*unmapped, *map(_read_map, maps)))

    @property
    def name(self) -> str:
        return " | ".join(subject.name for subject in self.subjects)

    async def run(self, case: GoldenCase, conditions: Conditions) -> list[Call]:
        """The calls, up to the first that has a problem."""
        calls: list[Call] = []
        for subject, template in zip(self.subjects, self.maps, strict=True):
            values = {"input": case.input, "output": calls[-1].reply.output if calls else case.input}
            try:
                given = _filled(template, lambda reference: _look_up(reference, values))  # noqa: B023
            except _Missing as missing:
                return [*calls, Call(subject, template, Reply(problem=f"was not called: {missing}"))]
            calls.append(Call(subject, given, await subject.call(given, case.settings, conditions)))
            if calls[-1].reply.problem:
                break
        return calls


def _read_map(text: str) -> Any:
    try:
        template = parse_yaml(text, Path("--map"))
    except InputError as error:
        raise InputError(f"--map: {error.cause}. An example: {_EXAMPLE}") from None
    references: list[str] = []
    _filled(template, references.append)
    if wrong := [reference for reference in references if not _REFERENCE.fullmatch(reference)]:
        raise InputError(f'--map: "{wrong[0]}" should be $output or $input, with any .keys. For a plain $, write $$')
    if not references:
        raise InputError(f"--map uses neither $output nor $input. Put it in single quotes, as in {_EXAMPLE}")
    return template


def _filled(template: Any, value_of: Callable[[str], Any]) -> Any:
    if isinstance(template, dict):
        return {key: _filled(item, value_of) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, value_of) for item in template]
    if isinstance(template, str) and template.startswith("$"):
        return template[1:] if template.startswith("$$") else value_of(template)
    return template


def _look_up(reference: str, value: Any) -> Any:
    for step in reference[1:].split("."):
        members = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
        if not isinstance(members, dict):
            raise _Missing(f'--map wants {reference}, but {json.dumps(value)[:60]} has no "{step}"')
        if step not in members:
            raise _Missing(f'--map wants {reference}, but there is no "{step}". {suggest(step, members)}')
        value = members[step]
    return value

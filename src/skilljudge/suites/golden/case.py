"""Golden cases: an input, the expected output and how the two are compared, read from JSON, JSON Lines or YAML."""

import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, PlainValidator, ValidationError, field_validator, model_validator

from skilljudge.core.config import Strict
from skilljudge.core.errors import InputError, display_path, suggest
from skilljudge.core.files.data import (
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    YAML_SUFFIXES,
    Document,
    data_suffix,
    read_document,
)
from skilljudge.core.files.paths import absolute

Match = Literal["exact", "subset"]

log = logging.getLogger(__name__)

Keys = tuple[str | int, ...]

_SETTINGS = ("match", "tolerance", "http", "env")
_CASE_KEYS = ("id", "input", "expected", *_SETTINGS)
_REMARKS = ("description", "name", "title", "note", "notes", "comment", "category", "tags", "version")
_OWN_INPUT = 'If it is meant for the subject, put the case\'s input under "input".'


@dataclass(frozen=True)
class Tolerance:
    """How far a number may be from the expected one."""

    written: str
    amount: Fraction
    relative: bool

    @classmethod
    def read(cls, value: object) -> Self:
        written = str(value).strip()
        try:
            amount = as_written(float(written.removesuffix("%")))
        except ValueError:
            amount = Fraction(-1)
        if amount < 0:
            raise ValueError('should be a number from 0 up, such as 0.01, or a share such as "1%"')
        return cls(written, amount, written.endswith("%"))

    def allows(self, expected: Fraction, actual: Fraction) -> bool:
        return abs(actual - expected) <= (self.amount * abs(expected) / 100 if self.relative else self.amount)


def as_written(number: float) -> Fraction:
    """The decimal that the number is printed as, so that 1.1 is within 0.1 of 1."""
    return Fraction(repr(number))


class HttpMock(Strict):
    """A canned answer to a request."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    url: str
    method: str | None = None
    status: Annotated[int, Field(ge=200, le=599)] = 200
    headers: dict[str, str] = Field(default={})
    json_body: Any = Field(default=None, alias="json")
    body: str = ""
    drop: bool = False  # close the connection with no answer

    @field_validator("url")
    @classmethod
    def _is_whole(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("should start with http:// or https:// and a host")
        return url

    @model_validator(mode="after")
    def _has_one_answer(self) -> Self:
        if len({"json_body", "body", "drop"} & self.model_fields_set) > 1:
            raise ValueError('should have only one of "json", "body" and "drop"')
        return self


class Settings(Strict):
    """What a case, its file or a flag may set."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    match: Match | None = None
    tolerance: Annotated[Tolerance, PlainValidator(Tolerance.read)] | None = None
    http: tuple[HttpMock, ...] = ()
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], str] = Field(default={})

    @field_validator("match", mode="before")
    @classmethod
    def _folded(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    def over(self, other: "Settings") -> "Settings":
        """These settings, with the other's where these are silent."""
        return Settings.model_construct(
            match=self.match or other.match,
            tolerance=self.tolerance or other.tolerance,
            http=self.http + other.http,
            env=other.env | self.env,
        )


@dataclass(frozen=True)
class GoldenCase:
    id: str  # `<file's id>/<case id>`, as for any scenario
    input: Any
    expected: Any
    settings: Settings
    tags: tuple[str, ...] = ()


def read_cases(paths: Sequence[Path], flags: Settings, out: Path | None = None) -> list[GoldenCase]:
    """Every case, in order. A case's own settings win over the flags, and those over its file's."""
    files: dict[Path, str] = {}
    for path in map(absolute, paths):
        found = list(_files_below(path, out)) if path.is_dir() else [path]
        if not found:
            raise InputError("holds no .json, .jsonl or .yaml file of cases", path)
        for file in found:
            name = file.relative_to(path if path.is_dir() else path.parent).as_posix()
            files.setdefault(file, name.removesuffix(".gz").rpartition(".")[0] or name)
    cases: dict[str, tuple[GoldenCase, Path]] = {}
    for file, file_id in files.items():
        if data_suffix(file) in TABLE_SUFFIXES:
            raise InputError('a table cannot tell 1 from "1". Give the cases as JSON, JSON Lines or YAML', file)
        document = read_document(file)
        for keys, case in _cases_in(document, file_id, flags):
            if case.id in cases:
                where = "" if (other := cases[case.id][1]) == file else f", here and in {display_path(other)}"
                raise _refusal(f'two cases have the id "{case.id}"{where}. Rename one', document, keys)
            cases[case.id] = case, file
    return [case for case, _ in cases.values()]


def flag_settings(match: str | None, tolerance: str | None) -> Settings:
    try:
        return Settings.model_validate({"match": match, "tolerance": tolerance})
    except ValidationError as error:
        raise InputError(f"--{_explain(error)}") from None


def _files_below(folder: Path, out: Path | None) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot be read: {error.strerror}", error.filename)

    for parent, folders, names in os.walk(folder, onerror=refuse):
        searched = (name for name in folders if not name.startswith((".", "__")) and name != "node_modules")
        folders[:] = sorted(name for name in searched if Path(parent, name) != out)
        for file in (Path(parent, name) for name in sorted(names) if not name.startswith((".", "~"))):
            if data_suffix(file) in JSON_SUFFIXES + YAML_SUFFIXES:
                yield file


def _refusal(cause: str, document: Document, keys: Keys) -> InputError:
    return InputError(cause, document.path, document.line(keys))


def _cases_in(document: Document, file_id: str, flags: Settings) -> Iterator[tuple[Keys, GoldenCase]]:
    data = document.data
    above: Keys = ()
    if isinstance(data, list) and len(data) == 1 and _is_wrapper(data[0]):  # a whole file on one line of JSON Lines
        data, above = data[0], (0,)
    if _is_wrapper(data):
        for key in _unknown(data, ("cases", *_SETTINGS)):
            if get_close_matches(key, _SETTINGS, cutoff=0.75):
                raise _refusal(f'unknown key "{key}". {suggest(key, _SETTINGS)}', document, (*above, key))
            log.warning("%s", _refusal(f'"{key}" is not used', document, (*above, key)))
        flags, data, above = flags.over(_settings(data, document, above)), data["cases"], (*above, "cases")
    elif isinstance(data, dict):
        yield (), _case(data, document, (), file_id, flags)
        return
    if not isinstance(data, list) or not data:
        raise _refusal('holds no cases. They go in a list, alone or under "cases"', document, above)
    for index, row in enumerate(data):
        keys = (*above, index)
        if not isinstance(row, dict):
            raise _refusal(f"case {index + 1} should be an object with keys", document, keys)
        yield keys, _case({"id": index + 1, **row}, document, keys, file_id, flags)


def _is_wrapper(data: Any) -> bool:
    return isinstance(data, dict) and "cases" in data and "expected" not in data


def _unknown(row: Mapping[str, Any], known: Sequence[str]) -> list[str]:
    return [key for key in row if key not in (*known, *_REMARKS) and not key.startswith(("_", "$"))]


def _case(row: dict[str, Any], document: Document, keys: Keys, file_id: str, defaults: Settings) -> GoldenCase:
    name = row.get("id", file_id)

    def refuse(cause: str, *key: str) -> InputError:
        return _refusal(f'case "{name}": {cause}', document, (*keys, *key))

    if type(name) not in (str, int, float) or not str(name).strip():
        raise _refusal('"id" should be a name or a number', document, (*keys, "id"))
    if "expected" not in row:
        near = [key for key in row if key.lower().strip().startswith(("expect", "output", "want"))]
        way_out = f'Rename "{near[0]}" to it.' if near else 'For no value, write "expected": null.'
        raise refuse(f'it has no "expected", so nothing could be checked. {way_out}')
    is_plain = "input" not in row
    if not is_plain and (unknown := _unknown(row, _CASE_KEYS)):
        raise refuse(f'unknown key "{unknown[0]}" beside "input". {suggest(unknown[0], _CASE_KEYS)}', unknown[0])
    given = {key: value for key, value in row.items() if key not in _CASE_KEYS} if is_plain else row["input"]
    own, expected = _settings(row, document, keys, f". {_OWN_INPUT}" if is_plain else ""), row["expected"]
    if own.tolerance and is_plain and not _holds_number(expected):
        raise refuse(f'"tolerance" is a setting, and "expected" has no number for it. {_OWN_INPUT}', "tolerance")
    settings = own.over(defaults)
    if settings.match == "subset" and expected == {}:
        raise refuse('an empty subset cannot fail. Expect a key, or set "match" to "exact"', "expected")
    try:
        json.dumps([given, expected], allow_nan=False)
    except ValueError:
        raise refuse("NaN and Infinity are not JSON. Write them as text") from None
    tags = [] if is_plain else row.get("tags") or []
    id = f"{file_id}/{name}" if "id" in row else file_id
    return GoldenCase(id, given, expected, settings, tuple(map(str, tags if isinstance(tags, list) else [tags])))


def _holds_number(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_number, value.values() if isinstance(value, dict) else value))
    return type(value) in (int, float)


def _settings(row: Mapping[str, Any], document: Document, keys: Keys, advice: str = "") -> Settings:
    try:
        return Settings.model_validate({key: row[key] for key in _SETTINGS if row.get(key) is not None})
    except ValidationError as error:
        cause = _explain(error).rstrip(".") + advice if advice else _explain(error)
        raise _refusal(cause, document, (*keys, *error.errors()[0]["loc"])) from None


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(part for part in first["loc"] if isinstance(part, str))
    if first["type"] == "extra_forbidden":
        known = [field.alias or name for name, field in HttpMock.model_fields.items()]
        return f'unknown key "{place}". {suggest(str(first["loc"][-1]), known)}'
    if first["type"] == "missing":
        return f"{place} is missing"
    plain = {"tuple_type": "should be a list", "model_type": "should be an object", "dict_type": "should be an object"}
    cause = plain.get(first["type"]) or first["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{place} {cause}" + ("" if isinstance(first["input"], dict | list) else f", not {first['input']!r}")

"""A golden case: an input, the output that is expected, and how the two are compared."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, field_validator, model_validator

Match = Literal["exact", "subset"]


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


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class HttpMock(_Table):
    """A canned answer to a request."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    url: str
    method: str | None = None
    status: Annotated[int, Field(ge=200, le=599)] = 200
    headers: dict[str, str] = {}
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


class Settings(_Table):
    """What a case, its file or a flag may set."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    match: Match | None = None
    tolerance: Annotated[Tolerance, PlainValidator(Tolerance.read)] | None = None
    http: tuple[HttpMock, ...] = ()
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], str] = {}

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

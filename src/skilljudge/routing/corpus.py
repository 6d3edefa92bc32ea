"""Routing corpora: cases over one catalog of candidates, or cases that each bring candidates and vectors."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from skilljudge.core.config import Count, Words
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.files.data import Document
from skilljudge.routing.model import MAX_BOOST, Candidate, Case, Origin, Request, Route
from skilljudge.routing.words import fold

log = logging.getLogger(__name__)

_MOST_RESULTS = 3
_CORPUS_KEYS = {"candidates", "pool", "queryVector"}
_PLAIN_CAUSES = {"missing": "is missing", "model_type": "should be an object", "tuple_type": "should be a list"}


def _has_text(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


def _has_direction(vector: tuple[float, ...]) -> tuple[float, ...]:
    if not any(vector):
        raise ValueError("needs a number other than 0")
    return vector


_Text = Annotated[str, AfterValidator(_has_text)]
_Vector = Annotated[tuple[float, ...], AfterValidator(_has_direction)]


class _Entry(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        extra="allow",
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    def model_post_init(self, _: Any) -> None:
        for key in self.model_extra or ():
            known = [to_camel(name) for name in type(self).model_fields]
            log.warning('The corpus key "%s" is unknown and has no effect. %s', key, suggest(key, known))


class _Candidate(_Entry):
    key: _Text | None = None
    name: _Text
    description: str
    when_to_use: str = ""
    origin: Annotated[Origin, BeforeValidator(lambda value: fold(str(value)).strip())] = "registry"
    source: str = ""
    installs: Annotated[int, Field(ge=0)] = 0
    vector: _Vector | None = None


class _Route(_Entry):
    skills: Annotated[Words, Field(min_length=1)]
    match_all: Words = ()
    match_any: Words = ()

    @model_validator(mode="after")
    def _has_phrases(self) -> "_Route":
        phrases = (*self.match_all, *self.match_any)
        if not phrases or not all(phrase.strip() for phrase in phrases):
            raise ValueError("needs phrases in matchAll or matchAny, none of them blank")
        return self


class _Settings(_Entry):
    limit: Count | None = None
    min_score: Annotated[float, Field(ge=0)] | None = None
    min_similarity: Annotated[float, Field(ge=0, le=1)] | None = None
    routes: tuple[_Route, ...] = ()


class _Case(_Settings):
    id: _Text | None = None
    category: str = ""
    description: str = ""
    task: _Text = Field(validation_alias=AliasChoices("task", "query"))
    query_vector: _Vector | None = None
    candidates: tuple[_Candidate, ...] | None = None
    pool: Words | None = None
    boosts: dict[str, float] = {}
    expected: Words
    expected_forced: Words = ()


class _Corpus(_Entry):
    version: Literal[1, "1"] = 1
    description: str = ""
    defaults: _Settings = Field(default_factory=_Settings)
    candidates: tuple[_Candidate, ...] = ()
    cases: list[Any]


def is_corpus(data: Any) -> bool:
    """Whether a file's data is a routing corpus, and so not a file of scenarios."""
    cases = data.get("cases") if isinstance(data, dict) else data
    entries = [data, *cases] if isinstance(cases, list) else [data]
    return any(isinstance(entry, dict) and not _CORPUS_KEYS.isdisjoint(entry) for entry in entries)


def corpus_cases(document: Document) -> list[Case]:
    """The cases of a corpus. Raises InputError for any that no router could pass."""
    data = document.data
    if isinstance(data, dict) and "expected" in data:
        data = [data]
    with _at(document):
        corpus = _Corpus.model_validate({"cases": data} if isinstance(data, list) else data)
        catalog = _catalog(corpus.candidates)
        if not corpus.cases:
            raise InputError("the corpus has no cases")
    cases: dict[str, Case] = {}
    for index, entry in enumerate(corpus.cases):
        label = f'"{entry["id"]}"' if isinstance(entry, dict) and entry.get("id") else index + 1
        with _at(document, f"case {label}: ", [index] if isinstance(data, list) else ["cases", index]):
            case = _case(_Case.model_validate(entry), index + 1, corpus.defaults, catalog)
            if cases.setdefault(case.id, case) is not case:
                raise InputError("an earlier case has the same id")
    return list(cases.values())


@contextmanager
def _at(document: Document, prefix: str = "", keys: Sequence[str | int] = ()) -> Iterator[None]:
    """Give an error its place in the file."""
    try:
        yield
    except InputError as error:
        raise InputError(prefix + error.cause, document.path, document.line(keys) if keys else None) from None
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(".")
        cause = _PLAIN_CAUSES.get(first["type"]) or first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if isinstance(first["input"], str | int | float):
            cause += f" (got {first['input']!r:.40})"
        line = document.line([*keys, *first["loc"]])
        raise InputError(f'{prefix}"{key}" {cause}' if key else prefix + cause, document.path, line) from None


def _catalog(entries: Sequence[_Candidate]) -> dict[str, Candidate]:
    candidates = [
        Candidate(e.key or e.name, e.name, e.description, e.when_to_use, e.origin, e.source, e.installs, e.vector)
        for e in entries
    ]
    _no_repeats([candidate.key for candidate in candidates], "the candidate")
    return {candidate.key: candidate for candidate in candidates}


def _case(entry: _Case, number: int, defaults: _Settings, catalog: Mapping[str, Candidate]) -> Case:
    own_candidates = entry.candidates is not None
    pool = catalog if entry.candidates is None else _catalog(entry.candidates)
    if entry.pool is not None:
        _within(entry.pool, pool, "pool", "among the candidates")
        pool = {key: pool[key] for key in entry.pool}
    if not pool:
        raise InputError("has no candidates to choose from")
    _within(entry.expected, pool, "expected", "in the pool")
    _within(tuple(entry.boosts), pool, "boosts", "in the pool")
    _within(entry.expected_forced, entry.expected, "expectedForced", 'in "expected"')

    limit = entry.limit or defaults.limit or (1 if own_candidates else _MOST_RESULTS)
    if limit > _MOST_RESULTS and not own_candidates:
        raise InputError(f'"limit" should be from 1 to {_MOST_RESULTS}, not {limit}')
    if len(entry.expected) > limit:
        raise InputError(f'expects {len(entry.expected)} candidates, but its "limit" is {limit}')
    if vector := entry.query_vector:
        for candidate in pool.values():
            if candidate.vector and len(candidate.vector) != len(vector):
                sizes = f'{len(candidate.vector)} numbers, and "queryVector" has {len(vector)}'
                raise InputError(f'the vector of "{candidate.key}" has {sizes}')
    if not all(0 <= boost <= MAX_BOOST for boost in entry.boosts.values()):
        log.warning("A boost is from 0 to %d points. Those outside count as the nearer bound.", MAX_BOOST)

    routes = entry.routes if "routes" in entry.model_fields_set else defaults.routes
    request = Request(
        query=entry.task,
        pool=tuple(pool.values()),
        limit=limit,
        min_score=defaults.min_score if entry.min_score is None else entry.min_score,
        min_similarity=defaults.min_similarity if entry.min_similarity is None else entry.min_similarity,
        routes=tuple(Route(route.skills, route.match_all, route.match_any) for route in routes),
        boosts={key: min(max(boost, 0), MAX_BOOST) for key, boost in entry.boosts.items()},
        vector=entry.query_vector,
    )
    return Case(entry.id or str(number), entry.category or "other", request, entry.expected, entry.expected_forced)


def _within(keys: Sequence[str], valid: Iterable[str], field: str, where: str) -> None:
    _no_repeats(keys, f'in "{field}",')
    if unknown := set(keys).difference(valid):
        key = min(unknown)
        raise InputError(f'"{field}" names "{key}", which is not {where}. {suggest(key, valid)}')


def _no_repeats(names: Sequence[str], what: str) -> None:
    if len(set(names)) < len(names):
        raise InputError(f'{what} "{Counter(names).most_common(1)[0][0]}" is there twice')

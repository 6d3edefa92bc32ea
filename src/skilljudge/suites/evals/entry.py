"""The objects of an eval file: where it keeps its cases, and which keys were taken, so that the rest can be named."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from skilljudge.core.errors import InputError, suggest
from skilljudge.core.files.data import Document

Keys = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)

_YES = {"true", "yes", "y", "t", "1", "1.0", "on", "x"}
_NO = {"false", "no", "n", "f", "0", "0.0", "off"}

CASE_LISTS = (
    *("scenarios", "cases", "evals", "evaluations", "tests", "test_cases", "eval_cases", "evalcases"),
    *("queries", "prompts", "trigger_evals", "trigger_tests", "triggers", "stimuli", "tasks"),
)
QUERY_KEYS = (
    *("query", "prompt", "question", "user_prompt", "user_input", "user_message", "user_query", "user_request"),
    *("input", "task", "turns", "messages"),
)


@lru_cache(maxsize=1024)
def plain_key(key: str) -> str:
    """One spelling for `expectedBehaviour`, `Expected behavior` and `expected-behavior`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s-]+", "_", key.strip())
    return words.lower().replace("behaviour", "behavior")


def is_typo(word: str, real: str) -> bool:
    """Whether one letter added, dropped, changed or swapped with the next makes one word the other."""
    if word == real or abs(len(word) - len(real)) > 1:
        return False
    same = next((n for n, pair in enumerate(zip(word, real, strict=False)) if pair[0] != pair[1]), None)
    if same is None:
        return True
    ours, theirs = word[same:], real[same:]
    return ours[1:] in (theirs[1:], theirs) or ours == theirs[1:] or ours[1::-1] + ours[2:] == theirs


def is_blank(value: Any) -> bool:
    return value is None or value == [] or value == {} or (isinstance(value, str) and not value.strip())


@dataclass
class Entry:
    """An object, which knows the keys that were taken from it and from the objects below it.

    Keys are asked for in their plain spelling, with their aliases. A blank value counts as not given.
    """

    document: Document
    data: Mapping[str, Any]
    at: Keys = ()
    _taken: set[str] = field(default_factory=set)
    _below: dict[Keys, "Entry"] = field(default_factory=dict)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for key in self.data:
            spellings.setdefault(plain_key(key), []).append(key)
        return spellings

    def error(self, cause: str, *keys: str | int) -> InputError:
        """An error on the line of this object, or of the value that the keys lead to."""
        below = (self.key(keys[0]), *keys[1:]) if keys and isinstance(keys[0], str) else keys
        return InputError(cause, self.document.path, self.document.line((*self.at, *below)))

    def key(self, *names: str) -> str:
        """The first of the names, as the file spells it."""
        return next((key for name in names for key in self._spellings.get(name, ())), names[0])

    def has(self, *names: str) -> bool:
        return not self._spellings.keys().isdisjoint(names)

    def peek(self, name: str) -> Any:
        keys = self._spellings.get(name)
        return self.data[keys[0]] if keys else self.data.get(name)

    def take(self, *names: str) -> Any:
        """The value under any of these names for one thing. Two that differ are an error."""
        keys = [key for name in names for key in self._spellings.get(name, ())]
        self._taken.update(keys)
        given = [key for key in keys if not is_blank(self.data[key])]
        if other := next((key for key in given[1:] if self.data[key] != self.data[given[0]]), None):
            raise self.error(f'"{given[0]}" and "{other}" mean the same, but differ. Keep one', other)
        return self.data[given[0]] if given else None

    def text(self, *names: str) -> str | None:
        value = self.take(*names)
        if isinstance(value, list | dict):
            raise self.error(f'"{self.key(*names)}" should be text', self.key(*names))
        is_whole = isinstance(value, float) and value.is_integer()  # data frames export the id 12 as 12.0
        return None if value is None else str(int(value) if is_whole else value)

    def refuse_decimals(self, *names: str) -> None:
        """For text that is passed on as it stands: 3.10 has been read as the number 3.1."""
        for name in names:
            value = self.peek(name)
            values = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
            if any(isinstance(one, float) for one in values):
                raise self.error(f'"{self.key(name)}" should be text. Put its number in quotes', self.key(name))

    def flag(self, *names: str) -> bool | None:
        value = self.take(*names)
        word = str(value).strip().lower()
        if value is not None and word not in _YES | _NO:
            raise self.error(f'"{self.key(*names)}" should be true or false, not {shown(value)}', self.key(*names))
        return None if value is None else word in _YES

    def items(self, *names: str) -> list[tuple[Keys, Any]]:
        """The items of a list, each with the keys that lead to it. One value stands for a list of one."""
        if self._spellings.keys().isdisjoint(names):
            return []
        value = self.take(*names)
        key = next((key for key in self.data if self.data[key] is value and plain_key(key) in names), names[0])
        if not isinstance(value, list):
            return [] if value is None else [((key,), value)]
        return [((key, index), item) for index, item in enumerate(value) if not is_blank(item)]

    def texts(self, *names: str) -> list[str]:
        texts = []
        for keys, item in self.items(*names):
            if (text := as_text(item)) is None:
                raise self.error(f'"{keys[0]}" should be a list of text, and holds {shown(item)}', *keys)
            texts.append(text)
        return texts

    def names(self, *names: str) -> list[str]:
        """A list of names, which may also be one string with commas."""
        parts = (part.strip() for text in self.texts(*names) for part in re.split(r"[,;\n]", text))
        return list(dict.fromkeys(filter(None, parts)))

    def below(self, keys: Keys, data: Any) -> "Entry":
        """An object in this one. What is left of it is left of this one."""
        self._below[keys] = self.apart(keys, data)
        return self._below[keys]

    def apart(self, keys: Keys, data: Any) -> "Entry":
        """An object in this one that answers for its own keys, as a case does."""
        if not isinstance(data, dict):
            raise self.error(f"should be an object with keys, not {shown(data)}", *keys)
        return Entry(self.document, data, (*self.at, *keys))

    def table(self, name: str) -> "Entry":
        """The object under a key, which is empty if the key is not given."""
        return self.below((self.key(name),), self.take(name) or {})

    def rest(self) -> dict[str, Any]:
        """What has not been taken."""
        return {key: value for key, value in self.data.items() if key not in self._taken}

    def leftovers(self) -> Iterator[tuple[str, Any]]:
        """Each key that nobody took, here or below, with its value."""
        for entry in self._below.values():
            yield from entry.leftovers()
        yield from self.rest().items()

    def take_all(self) -> dict[str, Any]:
        """All keys but comments, in their plain spelling, for a reader that answers for every one."""
        self._taken.update(self.data)
        self._below.clear()
        return {plain_key(key): value for key, value in self.data.items() if not key.startswith("_")}

    def rewrite(self, data: Mapping[str, Any]) -> None:
        self.data = data
        self.__dict__.pop("_spellings", None)

    def flatten(self, *names: str) -> None:
        """Put the keys of the objects under these names beside this one's own."""
        for name in names:
            if not isinstance(inner := self.peek(name), dict):
                continue
            own = {key: value for key, value in self.data.items() if key != self.key(name)}
            self.rewrite(own | {f"{name}_{key}" if key in own else key: value for key, value in inner.items()})

    def refuse_typos(self, real: Iterable[str]) -> None:
        for key in self.rest():
            if not key.startswith("_") and (meant := next((r for r in real if is_typo(plain_key(key), r)), None)):
                raise self.error(f'unknown key "{key}". Did you mean "{meant}"?', key)

    def validate(self, model: type[Model], values: Mapping[str, Any]) -> Model:
        """The model made of values that came from this object. None stands for a value that was not given."""
        try:
            return model.model_validate({key: value for key, value in values.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            where = first["loc"]
            name = next((part for part in reversed(where) if isinstance(part, str)), None)
            if first["type"] == "extra_forbidden":
                cause = f'unknown key "{name}". {suggest(str(name), _keys_at(model, where[:-1]))}'
            elif first["type"] == "missing":
                cause = f'"{name}" is missing'
            elif first["type"] == "value_error":
                cause = first["msg"].removeprefix("Value error, ")
            else:
                rule = re.sub(r"^\w+ should", "should", first["msg"]).replace("valid tuple", "list")
                cause = f'"{name}" {rule}, not {shown(first["input"])}'
            raise self.error(cause, *where) from None


def as_text(item: Any) -> str | None:
    """The item as text. YAML reads the unquoted `- Says this: and that` as a mapping, which is undone here."""
    if isinstance(item, dict) and len(item) == 1:
        ((key, value),) = item.items()
        is_sentence = " " in key or key[:1].isupper()
        return f"{key}: {value or ''}".strip() if is_sentence and not isinstance(value, dict | list) else None
    return None if isinstance(item, dict | list) else str(item).strip()


def shown(value: Any) -> str:
    """A value as a message shows it: in JSON, and short."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 60 else text[:57] + "..."


def _keys_at(model: Any, where: Keys) -> list[str]:
    for part in where:
        if part in model.model_fields:
            annotation = model.model_fields[part].annotation
            inner = (kind for kind in (annotation, *get_args(annotation)) if hasattr(kind, "model_fields"))
            model = next(inner, model)
    return [spec.alias or name for name, spec in model.model_fields.items()]


@dataclass(frozen=True)
class Layout:
    """`top` is empty unless the cases lie under keys of it, which `lists` names."""

    top: Entry
    cases: list[Entry]
    lists: tuple[str, ...] = ()
    many: bool = True

    def any_has(self, *names: str) -> bool:
        return any(case.has(*names) for case in self.cases)


def find_cases(document: Document) -> Layout:
    """A file with no objects where cases would be has no cases."""
    data, nothing = document.data, Entry(document, {})
    if isinstance(data, list):
        return Layout(nothing, _objects(nothing, [((index,), item) for index, item in enumerate(data)]))
    if not isinstance(data, dict):
        return Layout(nothing, [])
    top = Entry(document, data)
    if any(isinstance(top.peek(key), str) for key in ("query", "prompt")):
        return Layout(nothing, [top], many=False)
    further = [name for name in map(plain_key, data) if _is_a_further_list(top, name)]
    lists = tuple(name for name in (*CASE_LISTS, *further) if _holds_objects(top.peek(name)))
    if not lists:
        return Layout(nothing, [top], many=False)
    return Layout(top, [case for name in lists for case in _cases_under(top, name)], lists)


def _is_a_further_list(top: Entry, name: str) -> bool:
    """Such as `output_evals`. A list of `should_..._prompts` is a trigger set's."""
    if name in CASE_LISTS or name.startswith("should_") or name.rpartition("_")[2] not in CASE_LISTS:
        return False
    items = top.peek(name) if isinstance(top.peek(name), list) else []
    return any(isinstance(item, dict) and Entry(top.document, item).has(*QUERY_KEYS) for item in items)


def _holds_objects(value: object) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(isinstance(item, dict) for item in value.values())
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _cases_under(top: Entry, name: str) -> list[Entry]:
    if isinstance(by_id := top.peek(name), dict):
        top.take(name)
        return [top.apart((top.key(name), key), {"id": key} | case) for key, case in by_id.items()]
    return _objects(top, top.items(name))


def _objects(top: Entry, items: list[tuple[tuple[str | int, ...], object]]) -> list[Entry]:
    if not any(isinstance(item, dict) and Entry(top.document, item).has(*QUERY_KEYS) for _, item in items):
        items = [(keys, item) for keys, item in items if isinstance(item, dict)]
    return [top.apart(keys, item) for keys, item in items if item is not None]

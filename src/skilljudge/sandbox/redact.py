"""Keeping credentials out of what is saved."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skilljudge.core.config import Config
    from skilljudge.core.scenario import Scenario

MARK = "[redacted]"

_SECRET_NAME = re.compile(
    r"(?<!env_)key(?!word)|token(?!s$|_?type|_?ur[il]|izer)|secret|passw|passphrase|credential|authorization|cookie"
    r"|headers$|^access$|^refresh$",
    re.IGNORECASE,
)
# The last word of a variable's name that says it holds a setting.
_SETTING_NAME = re.compile(
    r"(^|_)(model|provider|region|location|version|mode|level|format|env|lang|locale|tz|timezone|host|dir|path|options)$",
    re.IGNORECASE,
)
_RANDOM_PART = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]*\d)(?=[A-Za-z0-9]*[A-Za-z])[A-Za-z0-9]{12,}")
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s:@\"\\]*:([^/\s@\"\\]+)(?=@)")
_TOKEN = re.compile(r"[^\s,;]+")
_PIECE = 16

_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt]))"  # in JSON, a line starts after the letter of an escape
_KEY_SHAPES = re.compile(
    _WORD_START + r"(?:sk-(?:ant-|proj-|or-)[\w-]{8,}|sk-(?=[\w-]*\d)[\w-]{20,}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}"
    r"|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b|hf_[A-Za-z0-9]{30,}"
    r"|npm_[A-Za-z0-9]{30,}|xox[abprs]-[\w-]{10,}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=\\]{40,8000}?-----END [A-Z ]*PRIVATE KEY-----",
    re.ASCII,
)
# Every shape above has one of these. A pattern that starts with one fixed character is searched forty times as fast.
_KEY_HINTS = (
    re.compile(r"-(?:(?<=sk-)|(?<=glpat-)|(?<=xox.-)|BEGIN )"),
    re.compile(r"_(?:(?<=gh._)|(?<=hf_)|(?<=npm_)|pat_)"),
    re.compile(r"A(?:Iza|KIA|SIA)"),
    re.compile(r"\.(?:(?<=ya29\.)|eyJ)"),
)


class Secrets:
    """Values that are known to be credentials."""

    def __init__(self) -> None:
        self._forms: list[bytes] = []

    def learn(self, settings: object) -> None:
        """Take the credentials out of an environment or a parsed file, going by the names that they have there."""
        self._add(_secret_values(settings, False))

    def learn_given(self, variables: Mapping[str, str], public: str = "") -> None:
        """Variables that the user hands to an agent. Whatever its name, each is a secret if it could be one.

        What `public` spells out is none, unless its name says so.
        """
        self.learn(variables)
        for name, value in variables.items():
            self._add(part for part in _possible_secrets(name, value.strip()) if part not in public)

    def _add(self, values: Iterable[str]) -> None:
        forms = set(self._forms)
        for value in values:
            escaped = {json.dumps(value, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
            twice = (json.dumps(form)[1:-1] for form in escaped)
            # A long key is also struck out piecemeal, as a stream may cut it in two. Its start is no secret.
            pieces = (value[start : start + _PIECE] for start in range(_PIECE, len(value) - _PIECE + 1, _PIECE))
            telling = (piece for piece in pieces if piece == json.dumps(piece)[1:-1] and len(set(piece)) > _PIECE // 2)
            forms |= {os.fsencode(form) for form in (value, *escaped, *twice, *telling)}
        self._forms = sorted(forms, key=lambda form: (-len(form), form))

    def scrub_bytes(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form, MARK.encode())
        return data

    def scrub(self, text: str) -> str:
        if not self._forms:
            return text
        return self.scrub_bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def mask(self, text: str) -> str:
        """As `scrub`, but every other character keeps its place, so that evidence still points at the transcript."""
        for form in map(os.fsdecode, self._forms):
            text = text.replace(form, MARK[: len(form)].ljust(len(form), "_"))
        return text

    def __bool__(self) -> bool:
        return bool(self._forms)


_published = Secrets()


def never_publish(secrets: Secrets) -> None:
    """`redact` strikes these out too, from now on."""
    global _published
    _published = secrets


def config_secrets(config: "Config", scenario: "Scenario | None" = None) -> Secrets:
    """What could be a secret among the values of every agent's `env` and `pass_env`, and of `task_env`.

    A value that the scenario itself spells out is left, as its checks would otherwise miss it.
    """
    public = ""
    if scenario:
        public = repr((scenario.query, scenario.user.lines, scenario.expected_behavior, scenario.rules))
    globs = [*config.task_env, *(glob for agent in config.agents.values() for glob in agent.pass_env)]
    passed = {name: value for name, value in os.environ.items() if any(fnmatchcase(name, glob) for glob in globs)}
    secrets = Secrets()
    for variables in (passed, *(agent.env for agent in config.agents.values())):
        secrets.learn_given(variables, public)
    return secrets


def _possible_secrets(name: str, value: str) -> list[str]:
    """A whole value; but of a setting, an address or a document, only the parts that look random."""
    if value.startswith(("/", "~/", "./")) and os.path.exists(value.partition(os.pathsep)[0]):  # noqa: PTH110
        return []
    parts = _RANDOM_PART.findall(value)
    if _SETTING_NAME.search(name) or "://" in value or value.startswith(("{", "[")):
        return parts
    is_short_password = len(value) >= 6 and value.isalnum() and not (value.isalpha() or value.isdigit())
    is_number = re.fullmatch(r"[\d.:-]+", value)  # to strike one out would damage a transcript's own numbers
    if is_short_password or (_could_be_secret(value) and not is_number):
        return [value, *parts]
    return parts


def _secret_values(value: object, named_secret: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            is_header = named_secret and not isinstance(inner, Mapping) and "-" in str(name)
            yield from _secret_values(inner, is_header or bool(_SECRET_NAME.search(str(name))))
    elif isinstance(value, list):
        for inner in value:
            yield from _secret_values(inner, named_secret)
    elif isinstance(value, str):
        yield from filter(_could_be_secret, _URL_PASSWORD.findall(value))
        if named_secret and not os.path.exists(value):  # noqa: PTH110 (a key may be too long for a file's name)
            yield from filter(_could_be_secret, _TOKEN.findall(value))


def _could_be_secret(word: str) -> bool:
    """To strike out a stand-in such as "dummy" would only garble the transcript."""
    is_plain = word.isdigit() or (word.isalpha() and len(word) < 10)
    return (
        len(word) >= 8 and not is_plain and not word.endswith(":") and word not in ("placeholder", "application/json")
    )


def redact(text: str) -> str:
    """The text without keys, and with `~` for the user's home folder. JSON stays valid JSON."""
    secrets, homes = _of_this_user(tuple(getattr(os.environ, "_data", os.environ).items()))
    text = secrets.scrub(_published.scrub(text))
    for hint in _KEY_HINTS:
        if hint.search(text):
            text = _KEY_SHAPES.sub(MARK, text)
            break
    for home, pattern in homes:
        if home in text:
            text = pattern.sub("~", text)
    return text


@lru_cache(maxsize=1)
def _of_this_user(_environment: object) -> tuple[Secrets, list[tuple[str, re.Pattern[str]]]]:
    """A report redacts every string that it shows, so this is worked out only when the environment has changed."""
    secrets = Secrets()
    secrets.learn(os.environ)
    homes = {str(Path.home()), os.path.realpath(Path.home())} - {"/"}
    forms = sorted({form for home in homes for form in (home, json.dumps(home)[1:-1])}, key=len, reverse=True)
    return secrets, [(form, re.compile(rf"{_WORD_START}{re.escape(form)}(?![\w-]|\.\w)")) for form in forms]

"""A file of the project, and where in the transcript each of its lines came from."""

import posixpath
import re
from dataclasses import dataclass, replace
from typing import Self

from skilljudge.core.events import Event, Evidence

_EXTENSIONS = {
    "typescript": ("ts", "tsx", "mts", "cts"),
    "javascript": ("js", "mjs", "cjs"),
    "jsx": ("jsx",),
    "rust": ("rs",),
    "python": ("py",),
    "shell": ("sh", "bash"),
    "json": ("json",),
    "yaml": ("yaml", "yml"),
    "toml": ("toml",),
}
_LANGUAGES = {extension: language for language, extensions in _EXTENSIONS.items() for extension in extensions}
_FENCES = {**_LANGUAGES, **{name: name for name in _EXTENSIONS}, "python3": "python", "node": "javascript"}
_JSX = re.compile(r"</[A-Za-z][\w.]*>|</>|<[A-Z][\w.]*(\s[^<>]{0,400})?/>|<[a-z]+\s[^<>]{0,400}/>")
_SHEBANG = re.compile(r"#!.*\b(?:(?P<shell>(?:ba)?sh)|(?P<python>python[\d.]*)|(?P<javascript>node))\b")
_FIRST_LINES = {
    "typescript": r"""import .* from ["']|["']use client["']""",
    "python": r"from [\w.]+ import |import [\w., ]+$|(async )?def \w+\(",
    "rust": r"#!\[|use \w+::",
}


def apparent_language(code: str) -> str | None:
    """For a fence that names none."""
    return next((language for language, line in _FIRST_LINES.items() if re.match(line, code.lstrip(), re.M)), None)


def fence_language(info: str | None) -> str | None:
    """The language that a fence names. `rust,no_run` is Rust."""
    return _FENCES.get(re.split(r"[,:{\s]", (info or "").lower())[0])


def file_language(path: str, text: str | None = None) -> str | None:
    extension = posixpath.splitext(path)[1][1:].lower()
    if not extension and text and (shebang := _SHEBANG.match(text)):
        return shebang.lastgroup
    return _LANGUAGES.get(extension)


def extension_for(language: str, code: str) -> str:
    """For code that has no name."""
    if language in ("typescript", "javascript") and _JSX.search(re.sub(r"`[^`]*`|\"[^\"\n]*\"|'[^'\n]*'", "", code)):
        return "tsx" if language == "typescript" else "jsx"
    return _EXTENSIONS.get(language, (language,))[0]


@dataclass(frozen=True)
class Origin:
    """From the file's line `start` on, its lines are those of an event from `line` on. Both count from 0."""

    start: int
    event: int
    line: int


@dataclass(frozen=True)
class Source:
    """A file that the agent wrote, or one made of its code blocks."""

    path: str
    text: str
    origins: tuple[Origin, ...]
    named: bool = True  # False: we chose the path
    elides: bool = False  # a block that leaves something to the reader, as with `// ...`

    @property
    def is_placed(self) -> bool:
        """Whether its name says in which folder it lies. A block called `page.tsx` may be meant for any."""
        return self.named and ("/" in self.path or self.origins[0].line == 0)

    @property
    def language(self) -> str | None:
        return file_language(self.path, self.text)

    def followed_by(self, other: "Source") -> Self:
        text = self.text.removesuffix("\n") + "\n"
        moved = tuple(replace(origin, start=origin.start + text.count("\n")) for origin in other.origins)
        return replace(self, text=text + other.text, origins=self.origins + moved)

    def evidence(self, events: list[Event], line: int | None = None) -> Evidence:
        """A line, counted from 1, as the transcript has it. With no line, the start of the file."""
        own = self.text.rstrip().split("\n")
        first = next((number for number, text in enumerate(own) if text.strip()), 0)
        index = min(max(line - 1, first), len(own) - 1) if line else first
        while index > first and not own[index].strip():
            index -= 1
        origin = next(origin for origin in reversed(self.origins) if origin.start <= index)
        event = events[origin.event]
        lines = event.text.split("\n")
        number = min(origin.line + index - origin.start, len(lines) - 1)
        start = sum(map(len, lines[:number])) + number
        end = start + len("\n".join(lines[number : number + (1 if line else min(3, len(own) - index))]).rstrip())
        start += len(lines[number]) - len(lines[number].lstrip())
        return Evidence.of(event, min(start, end), min(end, start + 300))

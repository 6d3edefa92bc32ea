"""What a user is told is wrong or missing, as a sentence and not as a traceback."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

Fault = Literal["agent", "toolchain", "judge", "input"]


class SkilljudgeError(Exception):
    """Base of every error that skilljudge raises on purpose."""


class InputError(SkilljudgeError):
    """Wrong usage or an unusable file. The message names the place, the cause and the way out."""

    def __init__(self, cause: str, path: Path | str | None = None, line: int | None = None) -> None:
        super().__init__(cause, path, line)
        self.cause, self.path, self.line = cause, path, line

    def __str__(self) -> str:
        if self.path is None:
            return self.cause
        place = display_path(Path(self.path))
        return f"{place}:{self.line}: {self.cause}" if self.line else f"{place}: {self.cause}"


class FatalError(SkilljudgeError):
    """Nothing more can be measured, as with a refused key or an unknown model, so the run stops."""


def display_path(path: Path) -> str:
    """The path as the user would type it from here."""
    try:
        return str(path.relative_to(Path.cwd()))
    except (ValueError, OSError):
        return str(path)


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence to follow an error about an unknown name: the nearest valid name, or else all of them."""
    names = sorted(valid)
    if close := get_close_matches(word, names, n=1, cutoff=0.7):
        return f'Did you mean "{close[0]}"?'
    shown = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return f"Choose from: {shown}." if names else "There are none to choose from."


def install_command(extra: str) -> str:
    """The command that adds an extra. It names the extra's packages: ours is not on PyPI, so its name is anyone's."""
    import shlex
    from importlib.metadata import requires

    from packaging.requirements import Requirement

    packages = []
    for requirement in map(Requirement, requires("skilljudge") or ()):
        if requirement.marker and requirement.marker.evaluate({"extra": extra}):
            requirement.marker = None
            packages.append(str(requirement))
    return shlex.join(["pip", "install", *packages])


@dataclass(frozen=True)
class Readiness:
    """One line of `doctor`, and what `run` looks at before it spends anything."""

    name: str
    ready: bool
    detail: str  # its version, or what is missing
    mend: str | None = None  # the command that makes it ready

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}" + (f". To mend it: {self.mend}" if self.mend else "")


def require_all(items: Iterable[Readiness]) -> None:
    """Names all that is missing at once."""
    if missing := [str(item) for item in items if not item.ready]:
        raise InputError("\n".join(missing))

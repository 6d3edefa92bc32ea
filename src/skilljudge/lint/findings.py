"""What `check` has to say about one place."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from skilljudge.core.errors import InputError, display_path

Level = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    """`code` names the kind of finding, in lower case with hyphens. Scripts match on it, so it never changes."""

    level: Level
    code: str
    message: str
    path: Path | None = None
    line: int | None = None
    other: Path | None = None  # the folder of a second skill that it is about

    def as_json(self) -> dict[str, Any]:
        path = display_path(self.path) if self.path else None
        return {"level": self.level, "code": self.code, "message": self.message, "path": path, "line": self.line}

    @classmethod
    def of(cls, error: InputError, code: str) -> "Finding":
        return cls("error", code, error.cause, Path(error.path) if error.path else None, error.line)

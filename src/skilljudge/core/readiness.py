"""Whether something that a run needs is there."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Readiness:
    """One line of `doctor`, and what `run` looks at before it spends anything."""

    name: str
    ready: bool
    detail: str  # its version, or what is missing
    mend: str | None = None  # the command that makes it ready

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}" + (f". To mend it: {self.mend}" if self.mend else "")

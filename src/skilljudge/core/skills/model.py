"""What we know of a skill."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skilljudge.core.skills.bundle import Bundle


@dataclass(frozen=True)
class Skill:
    """A folder with a `SKILL.md` in it, or a manifest bundle."""

    name: str
    description: str
    folder: Path
    frontmatter: Mapping[str, Any] = field(default_factory=dict)
    file_name: str = "SKILL.md"
    project: Path | None = None  # links in the skill may lead anywhere in here
    withheld: tuple[Path, ...] = ()  # the suite's scenarios, baselines and runs, which are never staged
    bundle: Bundle | None = None  # it is offered as a tool, and not staged

    @property
    def file(self) -> Path:
        return self.folder / self.file_name

    @property
    def names(self) -> tuple[str, ...]:
        """Every name under which an agent may offer it: some use the folder's name, some the declared one."""
        return self.bundle.names if self.bundle else tuple(dict.fromkeys((self.name, self.folder.name)))

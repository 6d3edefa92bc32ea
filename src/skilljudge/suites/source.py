"""An eval file or folder, with what its place in the project says about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from glob import iglob
from pathlib import Path

from skilljudge.core.config import CONFIG_NAME, Config
from skilljudge.core.errors import InputError
from skilljudge.core.files.data import Document, read_document
from skilljudge.core.files.paths import absolute, real
from skilljudge.core.skills.model import EVAL_FOLDERS, Skill, find_skills, plugins_of

SET_ASIDE = ".saturated"  # where `draft` puts scenarios. No command searches a hidden folder for them.


@dataclass(frozen=True)
class Source:
    """What a dialect reads. It is `named` if the user asked for this very file, so that it must hold scenarios."""

    path: Path
    config: Config
    skills: Sequence[Skill] = ()
    named: bool = False
    parts: set[Path] = field(default_factory=set)  # other files that were read as a part of it

    @cached_property
    def document(self) -> Document:
        return read_document(self.path)

    @cached_property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    @cached_property
    def id(self) -> str:
        """Its path below the scenario folder, or below its skill's evals, without the extension."""
        scenarios = self.config.scenarios
        if self.path == scenarios:
            parts: tuple[str, ...] = (self.path.name,)
        elif scenarios and self.path.is_relative_to(scenarios):
            parts = self.path.relative_to(scenarios).parts
        elif skill := next((skill for skill in self.skills if self.path.is_relative_to(skill.folder)), None):
            parts = (*self._skill_id(skill), *_below_evals(self.path, skill.folder))
        elif scenarios is None and self.path.is_relative_to(self.config.root / "evals"):
            parts = _below_evals(self.path, self.config.root)
        elif plugin := next((one for one in plugins_of(self.skills) if one.evals in self.path.parents), None):
            parts = (plugin.name, *self.path.relative_to(plugin.evals).parts)
        else:
            parts = (self.path.name,)
        last = parts[-1] if self.path.is_dir() else Path(parts[-1].removesuffix(".gz")).stem
        return "/".join((*parts[:-1], last if last.strip(".") else "_"))

    @cached_property
    def owner(self) -> Skill | None:
        """The skill that it lies in."""
        if skill := next((skill for skill in self.skills if self.path.is_relative_to(skill.folder)), None):
            return skill
        folders = (folder for folder in self.path.parents[:3] if (folder / "SKILL.md").is_file())
        return next((find_skills(folder)[0] for folder in folders), None)

    @cached_property
    def project(self) -> Path:
        """The folder that its fixtures must lie in. A suite that is run from elsewhere is a project of its own."""
        root = self.config.root
        for folder in self.path.parents:
            if folder == root or (folder / ".git").exists() or (folder / CONFIG_NAME).exists():
                return root if folder.is_relative_to(root) else folder
        if self.owner:
            return self.owner.folder
        if usual := [folder for folder in self.path.parents[:4] if folder.name in (*EVAL_FOLDERS, "scenarios")]:
            return usual[0].parents[1] if usual[0].parent.name in EVAL_FOLDERS else usual[0].parent
        scenarios = self.config.scenarios
        return scenarios if scenarios and scenarios in self.path.parents else self.path.parent

    def parts_matching(self, glob: str) -> list[Path]:
        """The files that it names with a path or a glob from its own folder. They count as read."""
        found = [absolute(self.folder / name) for name in sorted(iglob(glob, root_dir=self.folder, recursive=True))]  # noqa: PTH207 (Path.glob takes no absolute path)
        files = [path for path in found if path.is_file() and path != self.path]
        if not files:
            raise InputError(f'"{glob}" names no file', self.path)
        if not all(real(path).is_relative_to(real(self.project)) for path in files):
            raise InputError(f'"{glob}" lies outside the project. Copy it in', self.path)
        self.parts.update(files)
        return files

    def skill_under_test(self, named: str) -> str | None:
        """The skill that a file in another dialect is about: the one it names, lies in, or is alone with."""
        if named and (not self.owner or any(named in skill.names for skill in self.skills)):
            return named
        skill = self.owner or (self.skills[0] if len(self.skills) == 1 else None)
        in_its_path = (other for other in self.skills if set(other.names) & set(self.id.split("/")))
        skill = skill or next(in_its_path, None)
        return skill.name if skill else None

    def _skill_id(self, skill: Skill) -> tuple[str, ...]:
        shares_name = sum(other.folder.name == skill.folder.name for other in self.skills) > 1
        top = self.config.skills
        return skill.folder.relative_to(top).parts if shares_name and top else (skill.folder.name,)


def _below_evals(path: Path, folder: Path) -> tuple[str, ...]:
    parts = path.relative_to(folder).parts or (path.name,)
    return parts[1:] if parts[1:] and parts[0] in EVAL_FOLDERS else parts

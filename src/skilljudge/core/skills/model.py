"""A skill: finding it, and the copy that an agent gets, which has all but the evals, as those hold the answers.

Skills are read leniently here, as agents read them, and `check` holds them to the specification.
"""

import hashlib
import json
import logging
import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from skilljudge.core.config import CONFIG_NAME, STATE_FOLDER, Config
from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.data import read_page
from skilljudge.core.files.paths import real
from skilljudge.core.files.text import MEGABYTE
from skilljudge.core.skills.bundle import MANIFEST, Bundle, is_bundle, read_bundle
from skilljudge.core.skills.plugin import MCP_FILE, Plugin, PluginFinder, skill_places

log = logging.getLogger(__name__)

MAX_SKILL_FILES = 20_000
MAX_SKILL_BYTES = 1024 * MEGABYTE

EVAL_FOLDERS = ("evals", "evaluations")
EVAL_FILE = re.compile(r"(.+[._-])?(evals|eval[_-]queries|trigger[_-]evals?)\.(jsonl?|ya?ml|csv)|eval\.ya?ml")
_CLUTTER = {".git", ".hg", ".svn", ".venv", ".env", "__pycache__", ".DS_Store", STATE_FOLDER, CONFIG_NAME}

# A plugin is often a whole repository. These are for those who work on it, and may hold answers or credentials.
_NO_PART_OF_A_PLUGIN = (
    *EVAL_FOLDERS,
    "scenarios",
    "baselines",
    "transcripts",
    ".github",
    ".claude/settings.local.json",
)

# How our reports and the JSON of our commands begin. Saved in a skill or a plugin, they would hand over the checks.
_REPORT_SUFFIXES = (".html", ".md", ".xml", ".csv", ".json")
_REPORT_START = re.compile(
    rb'<meta name="generator" content="skilljudge">|<testsuites name="skilljudge"|\A## skilljudge: '
    rb'|\A\W*scenario,agent,model,arm,trial,|\A\{\s*"format_version": \d+,\s*"run": '
)

_MAX_NESTING = 6
_NOT_SEARCHED = {".git", ".venv", ".skilljudge", "node_modules", "__pycache__"}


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
    staged_name: str | None = None  # for a copy of a skill whose folder is named otherwise
    plugin: Plugin | None = None  # an arm that has the skill has all of this
    plugin_place: str = ""  # where in the plugin it is installed

    @property
    def staged_as(self) -> str:
        """The name of its folder, as an agent gets it."""
        return self.staged_name or self.folder.name

    @property
    def file(self) -> Path:
        return self.folder / self.file_name

    @property
    def names(self) -> tuple[str, ...]:
        """Every name under which an agent may offer it: some use the folder's name, some the declared one."""
        return self.bundle.names if self.bundle else tuple(dict.fromkeys((self.name, self.staged_as)))


def stage_skills(skills: Sequence[Skill], into: Path) -> None:
    """Copy each skill to `into/<its folder's name>`. The copy holds no links, so nothing in it leads back."""
    skills = [skill for skill in skills if not skill.bundle]
    if clash := first_clash(skills):
        cause = f"has the same name as {display_path(clash[0].folder)}, so an agent would get only one. Rename one"
        raise InputError(cause, clash[1].folder)
    for skill in skills:
        for file in staged_files(skill):
            copy = into / skill.staged_as / file.relative_to(skill.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)


def first_clash(skills: Sequence[Skill]) -> tuple[Skill, Skill] | None:
    """Two skills that would be staged in one folder."""
    seen: dict[str, Skill] = {}
    for skill in skills:
        if (other := seen.setdefault(skill.staged_as, skill)) is not skill:
            return other, skill
    return None


def staged_files(skill: Skill) -> list[Path]:
    """The files that an agent gets, as paths below `skill.folder`."""
    return _Walk(skill.folder, skill.project, skill.withheld, skill.file).all_files()


def plugins_of(skills: Iterable[Skill]) -> list[Plugin]:
    by_name = {skill.plugin.name: skill.plugin for skill in skills if skill.plugin}
    return [by_name[name] for name in sorted(by_name)]


def plugin_files(plugin: Plugin, apart_from: Iterable[Skill]) -> dict[Path, Path]:
    """The files that ship with it, by their paths below its folder, without those of these skills."""
    folder = plugin.folder
    places = {skill.plugin_place for skill in apart_from if skill.plugin and skill.plugin.name == plugin.name}
    if "." in places:
        return {}
    places |= set(skill_places(folder, ["skills"])) - set(plugin.skill_places)  # those of another plugin
    old_results = (
        found.parent for above in ("", "skills/") for found in folder.glob(f"{above}*-workspace/iteration-*")
    )
    withheld = [*plugin.withheld, plugin.evals, *old_results, *_ignored_by_git(plugin)]
    withheld += [folder / name for name in (*_NO_PART_OF_A_PLUGIN, *places)]
    return {file.relative_to(folder): file for file in _Walk(folder, plugin.project, withheld).all_files()}


def _ignored_by_git(plugin: Plugin) -> list[Path]:
    """No user gets these. A server's packages stay, as it could not start without them."""
    ask = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    try:
        done = subprocess.run(ask, cwd=plugin.folder, capture_output=True, stdin=subprocess.DEVNULL)
    except OSError:
        return []
    ignored = [plugin.folder / name for name in os.fsdecode(done.stdout).split("\0") if name]
    if plugin.folder in ignored:  # it is a copy or a build, and git knows nothing of it
        return []
    has_servers = plugin.manifest.get("mcpServers") or (plugin.folder / MCP_FILE).exists()
    return [path for path in ignored if not (has_servers and path.name == "node_modules")]


def skills_version(skills: Sequence[Skill]) -> str:
    """A short digest of what an agent gets. It is the same on every machine, and editing an eval leaves it alone."""
    digest = hashlib.sha256()
    files: list[tuple[Path, Path]] = []
    for skill in sorted(skills, key=lambda skill: skill.staged_as):
        files += [(Path(skill.staged_as, file.relative_to(skill.folder)), file) for file in staged_files(skill)]
    for plugin in plugins_of(skills):
        digest.update(json.dumps(plugin.manifest, sort_keys=True).encode())
        files += [(Path("/", plugin.name, name), file) for name, file in plugin_files(plugin, skills).items()]
    counts_modes = any(skill.plugin for skill in skills)  # the versions that users have stored of plain skills do not
    for name, file in files:
        with file.open("rb") as content:
            digest.update(os.fsencode(name.as_posix()) + b"\0" + hashlib.file_digest(content, "sha256").digest())
        if counts_modes and is_executable(file):
            digest.update(b"executable")
    return digest.hexdigest()[:12]


def is_executable(file: Path) -> bool:
    """As git records it."""
    return bool(file.stat().st_mode & stat.S_IXUSR)


class _Walk:
    """One walk through a skill or a plugin. Every decision is made on where a path really leads."""

    def __init__(self, folder: Path, project: Path | None, withheld: Sequence[Path], page: Path | None = None) -> None:
        self._folder, self._page = folder, page
        self._home = folder.resolve()
        self._reach = [self._home, *([project.resolve()] if project else [])]
        private = [*withheld, *(place / name for place in self._reach for name in EVAL_FOLDERS)]
        self._withheld = [target for path in private if not self._home.is_relative_to(target := real(path))]
        # Where the scenario folder is the skill's own or lies above it, scenarios are told by their content.
        self._among_scenarios = any(self._home.is_relative_to(real(path)) for path in withheld)
        self._entries = 0

    def all_files(self) -> list[Path]:
        files: list[Path] = []
        size = 0
        for file in self.files(self._folder, ()):
            files.append(file)
            if (size := size + file.stat().st_size) > MAX_SKILL_BYTES:
                raise InputError(f"holds more than the limit of {MAX_SKILL_BYTES // MEGABYTE} MB", self._folder)
        return files

    def files(self, folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        above = (*above, real(folder))
        for path in sorted(folder.iterdir()):
            self._entries += 1
            if self._entries > MAX_SKILL_FILES:
                raise InputError(f"holds more than the limit of {MAX_SKILL_FILES:,} files", self._folder)
            target = real(path) if path.is_symlink() else above[-1] / path.name
            if self._is_left_out(path, target):
                continue
            if path.is_symlink() and path != self._page and (reason := self._refusal(target, above)):
                log.warning("%s is left out of the staged skill: the link %s.", display_path(path), reason)
            elif path.is_dir():
                yield from self.files(path, above)
            elif path.is_file():
                yield path

    def _is_left_out(self, path: Path, target: Path) -> bool:
        if path.name in _CLUTTER or EVAL_FILE.fullmatch(path.name) or EVAL_FILE.fullmatch(target.name):
            return True
        if target.name in EVAL_FOLDERS and (target.parent / "SKILL.md").exists():
            return True
        if self._among_scenarios and target.suffix in (".json", ".jsonl", ".yaml", ".yml", ".csv") and target.is_file():
            with target.open("rb") as file:
                if re.search(rb"expected_behaviou?r|should_trigger|tool_sequence_contains", file.read(MEGABYTE)):
                    return True
        return any(target.is_relative_to(place) for place in self._withheld) or self._is_our_output(target)

    def _is_our_output(self, target: Path) -> bool:
        """A run's folder or a report. A plugin is where commands are given, so a shell may have just opened one."""
        if target.suffix not in _REPORT_SUFFIXES or not target.is_file():
            return all(os.access(target / name, os.F_OK) for name in ("run.json", "results.jsonl"))
        if not os.access(target, os.R_OK):  # copying it will say so
            return False
        with target.open("rb") as file:
            start = file.read(200)
        is_just_opened = not start and self._page is None and target.parent == self._home
        return is_just_opened or bool(_REPORT_START.search(start))

    def _refusal(self, target: Path, above: tuple[Path, ...]) -> str | None:
        if not target.exists():
            return "leads nowhere"
        if any(folder.is_relative_to(target) for folder in above):
            return "leads to a folder above itself"
        below = next((target.relative_to(place) for place in self._reach if target.is_relative_to(place)), None)
        if below is None:
            return "leads outside the project"
        return "leads to evals or other private files" if {*EVAL_FOLDERS, *_CLUTTER} & set(below.parts) else None


def load_skills(config: Config) -> tuple[Skill, ...]:
    """The suite's skills, each knowing what of the suite must stay out of a staged copy."""
    withheld = tuple(path for path in (config.scenarios, config.baselines, config.out) if path)
    return in_project(find_skills(config.skills), config.root, withheld)


def in_project(skills: Iterable[Skill], project: Path, withheld: tuple[Path, ...]) -> tuple[Skill, ...]:
    """The skills, ready to be staged: each with its plugin, and knowing what must stay out of a copy."""
    finder = PluginFinder()
    placed = []
    for skill in skills:
        place = ""
        if plugin := finder.owner_of(skill.folder):
            place = plugin.place_of(skill.folder) or ""
            plugin = replace(plugin, project=project, withheld=withheld)
        placed.append(replace(skill, project=project, withheld=withheld, plugin=plugin, plugin_place=place))
    return tuple(placed)


def find_skills(folder: Path | None) -> tuple[Skill, ...]:
    """The skills in or below a folder, which may be one skill's own. To stage them, use `load_skills`."""
    if folder is None:
        return ()
    if folder.name.lower() in ("skill.md", MANIFEST) and folder.is_file():
        folder = folder.parent
    if not folder.is_dir():
        raise InputError("no such folder. --skills names a folder of skills, or one skill's folder", folder)
    found = (_read_skill(file) for file in _skill_files(folder.absolute(), set(), _MAX_NESTING))
    return tuple(skill for skill in found if skill.folder == folder.absolute() or not _is_ours(skill))


def _is_ours(skill: Skill) -> bool:
    """The one that `init` installs for the user's coding agent."""
    metadata = skill.frontmatter.get("metadata")
    return isinstance(metadata, dict) and metadata.get("installed-by") == "skilljudge"


def _skill_files(folder: Path, seen: set[Path], depth: int) -> Iterator[Path]:
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        log.warning("%s", InputError(f"cannot be searched for skills: {error.strerror}", folder))
        return
    if file := next((child for child in children if child.name.lower() == "skill.md"), None):
        yield file
        return
    if is_bundle(folder, [child.name for child in children]):
        yield folder / MANIFEST
        return
    # A link comes after real folders, so that a skill reached both ways keeps its own place.
    for child in sorted(children, key=os.path.islink) if depth else ():
        is_results = child.name.endswith("-workspace") and any(child.glob("iteration-*"))  # holds old snapshots
        if child.name in _NOT_SEARCHED or is_results or not os.path.isdir(child):  # noqa: PTH112 (never raises)
            continue
        if not real.is_relative_to(child.resolve()):
            yield from _skill_files(child, seen, depth - 1)


def bundle_skill(bundle: Bundle) -> Skill:
    assert bundle.folder
    return Skill(bundle.name, bundle.description.strip(), bundle.folder, file_name=MANIFEST, bundle=bundle)


def _read_skill(file: Path) -> Skill:
    if file.name == MANIFEST:
        return bundle_skill(read_bundle(file.parent))
    try:
        frontmatter = read_page(file).header.data
    except InputError as error:
        log.warning("%s", error)
        frontmatter = {}
    name, description = (frontmatter.get(key) for key in ("name", "description"))
    return Skill(
        name=(str(name).strip() if isinstance(name, str | int) else "") or file.parent.name,
        description=description.strip() if isinstance(description, str) else "",
        folder=file.parent,
        frontmatter=frontmatter,
        file_name=file.name,
    )

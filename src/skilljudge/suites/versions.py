"""Other versions of the skills, from git or a folder, and which scenarios the difference can touch."""

import difflib
import json
import logging
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import absolute, real
from skilljudge.core.results.cache import digest
from skilljudge.core.results.records import BASELINE, PREVIOUS, SKILLED
from skilljudge.core.scenario import Arm, Scenario, Selection
from skilljudge.core.skills.model import (
    Skill,
    find_skills,
    in_project,
    is_executable,
    plugin_files,
    plugins_of,
    staged_files,
)
from skilljudge.core.skills.plugin import MARKETPLACE, PLUGIN_MANIFEST

log = logging.getLogger(__name__)

_ARM_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_PLUGIN = "plugin "  # before its name, among the names of the skills that differ
_MOST_DIFF_LINES = 2000  # for one skill or plugin
_MOST_DIFFED_BYTES = 1024 * 1024


def with_versions(selection: Selection, against: str | None, variants: Sequence[str]) -> tuple[Selection, list[Arm]]:
    """The arms of `--against` and `--variant`. With the first alone, only the scenarios that its change can touch."""
    arms = [_variant(text, selection) for text in variants]
    if len({arm.name for arm in arms}) < len(arms):
        raise InputError("--variant: two variants have one name. Give each its own.")
    if against is not None:
        previous = _previous(against, selection)
        arms.insert(0, previous)
        if not variants:
            selection = replace(selection, scenarios=tuple(_touched(selection, previous, against)))
    return selection, arms


def _variant(text: str, selection: Selection) -> Arm:
    name, _, place = text.partition("=")
    if not place or not _ARM_NAME.fullmatch(name) or name in (SKILLED, BASELINE, PREVIOUS):
        raise InputError(
            f'--variant "{text}" should be NAME=DIR. The name is of small letters, digits, "-" and "_", '
            f"and is not {SKILLED}, {BASELINE} or {PREVIOUS}."
        )
    folder = absolute(Path(place).expanduser())
    if not (skills := _skills_in(folder, selection.config)):
        raise InputError(f"--variant {name}: there is no skill here", folder)
    return _arm(name, _laid_over(skills, folder, selection.skills), place, selection)


def _previous(against: str, selection: Selection) -> Arm:
    config = selection.config
    if not selection.skills or config.skills is None:
        raise InputError("--against compares skills, and none were found. Name their folder with --skills.")
    folder = absolute(Path(against).expanduser())
    if skills := _skills_in(folder, config):
        return _arm(PREVIOUS, _laid_over(skills, folder, selection.skills), against, selection)
    try:
        git = Git(config.skills if config.skills.is_dir() else config.skills.parent, "--against")
    except InputError as error:
        raise InputError(f'{error.cause.partition(" (")[0]}, and "{against}" is no folder of skills.') from None
    commit = git.commit(against, " It is no folder of skills either.")
    return _arm(PREVIOUS, _skills_at(git, commit, selection), f"{against} at {commit[:7]}", selection)


def _skills_in(folder: Path, config: Config) -> tuple[Skill, ...]:
    """A copy of the whole project has its skills where this one does."""
    if not os.path.isdir(folder):  # noqa: PTH112 (a ref may be no legal path)
        return ()
    inside = folder / os.path.relpath(config.skills or config.root, config.root)
    found = find_skills(inside if inside.is_dir() and absolute(inside).is_relative_to(folder) else folder)
    reach = config.root if folder.is_relative_to(config.root) else folder
    withheld = tuple(path for path in (config.scenarios, config.baselines, config.out) if path)
    return in_project(found, reach, withheld)


def _laid_over(skills: tuple[Skill, ...], folder: Path, current: Sequence[Skill]) -> tuple[Skill, ...]:
    """One skill's own folder stands for that skill, among the others as they are now.

    Skills that come without a plugin take their places in the present one.
    """
    skills = tuple(_in_its_plugin(skill, _by_name(current).get(skill.name)) for skill in skills)
    if [skill.folder for skill in skills] != [folder]:
        return skills
    (skill,) = skills
    same = next((one for one in current if one.name == skill.name), None)
    others = (one for one in current if one is not same)
    if same and skill.plugin and skill.plugin.folder != folder:
        skill = replace(skill, plugin=same.plugin, plugin_place=same.plugin_place)
    return (replace(skill, staged_name=same.staged_as) if same else skill, *others)


def _in_its_plugin(skill: Skill, same: Skill | None) -> Skill:
    if skill.plugin or same is None:
        return skill
    return replace(skill, plugin=same.plugin, plugin_place=same.plugin_place)


def _arm(name: str, skills: tuple[Skill, ...], source: str, selection: Selection) -> Arm:
    old, new = _by_name(skills), _by_name(selection.skills)
    diffs = {key: _diff(old.get(key), new.get(key)) for key in sorted({*old, *new})}
    both = (*skills, *selection.skills)
    for plugin in plugins_of(both):
        before, after = (_plugin_files(plugin.name, version, both) for version in (skills, selection.skills))
        diffs[_PLUGIN + plugin.name] = _diff_of_files(before, after)
    changed = {key: diff for key, diff in diffs.items() if diff}
    return Arm(name, skills, SKILLED, guided=True, source=source, diffs=changed)


def _by_name(skills: Sequence[Skill]) -> dict[str, Skill]:
    return {skill.name: skill for skill in skills}


def _diff(old: Skill | None, new: Skill | None) -> str:
    """Of the files that an agent gets."""
    return _diff_of_files(_files(old), _files(new))


def _diff_of_files(before: Mapping[str, Path | bytes], after: Mapping[str, Path | bytes]) -> str:
    lines: list[str] = []
    for name in sorted({*before, *after}):
        contents = [_content(files.get(name, b"")) for files in (before, after)]
        if contents[0] == contents[1] and name in before and name in after:
            lines += _change_of_mode(name, before[name], after[name])
            continue
        was, now = (content.decode(errors="replace").splitlines() for content in contents)
        if was == now or any(b"\0" in content or len(content) > _MOST_DIFFED_BYTES for content in contents):
            lines.append(f"{name} differs")
        else:
            lines += difflib.unified_diff(was, now, f"a/{name}", f"b/{name}", n=2, lineterm="")
    if len(lines) > _MOST_DIFF_LINES:
        lines[_MOST_DIFF_LINES:] = [f"... and {len(lines) - _MOST_DIFF_LINES} more lines"]
    return "\n".join(lines)


def _change_of_mode(name: str, before: Path | bytes, after: Path | bytes) -> list[str]:
    was, now = (isinstance(file, Path) and is_executable(file) for file in (before, after))
    if was == now:
        return []
    return [f"{name} is now executable" if now else f"{name} is no longer executable"]


def _files(skill: Skill | None) -> dict[str, Path]:
    if skill is None:
        return {}
    return {f"{skill.staged_as}/{file.relative_to(skill.folder).as_posix()}": file for file in staged_files(skill)}


def _plugin_files(name: str, skills: Sequence[Skill], apart_from: Sequence[Skill]) -> dict[str, Path | bytes]:
    """Of the version that these skills come with. Its manifest is as it is installed."""
    plugin = next((plugin for plugin in plugins_of(skills) if plugin.name == name), None)
    if plugin is None:
        return {}
    files = {f"{name}/{place.as_posix()}": file for place, file in plugin_files(plugin, apart_from).items()}
    return {**files, f"{name}/{PLUGIN_MANIFEST}": json.dumps(plugin.manifest, indent=2, sort_keys=True).encode()}


def _content(file: Path | bytes) -> bytes:
    return file.read_bytes() if isinstance(file, Path) else file


def _touched(selection: Selection, previous: Arm, against: str) -> Iterator[Scenario]:
    """A skill's text can touch the scenarios that load it. Its description can touch whatever any query loads.

    The rest of a plugin can touch any scenario, as a hook runs whichever skill is loaded.
    """
    old, new = _by_name(previous.skills), _by_name(selection.skills)
    changed, added = set(previous.diffs), new.keys() - old.keys()
    if not changed:
        log.info("Nothing has changed in the skills since %s, so there is nothing to compare.", against)
        return
    for name in sorted(added):
        log.info(
            "%s is new since %s, so it has no previous version. `run --baseline` shows what it adds.", name, against
        )
    is_offered_otherwise = any(_offer(old.get(name)) != _offer(new.get(name)) for name in changed)
    users = {skill.name for skill in selection.skills if _mentions(skill, changed)}
    is_plugin_changed = any(name.startswith(_PLUGIN) for name in changed)
    count = 0
    drawn_in: set[str] = set()
    for scenario in selection.scenarios:
        named = {skill.name for skill in selection.skills if set(skill.names) & _last_parts(scenario.skills)}
        triggers = tuple(check for check in scenario.checks if check.tier == "trigger")
        if scenario.environment.skills or named & added:
            continue
        if is_plugin_changed or named & (changed | users) or not (named or scenario.negative):
            if not is_plugin_changed and not named & changed:
                drawn_in |= named & users
            yield scenario
        elif is_offered_otherwise and triggers:
            yield replace(scenario, checks=triggers)
        else:
            continue
        count += 1
    if drawn_in:
        log.info(
            "You changed %s. The scenarios of skills that mention it run too: %s. To run fewer, name them.",
            ", ".join(sorted(changed)),
            ", ".join(sorted(drawn_in)),
        )
    if not count and changed - added:
        log.info("The change in %s touches none of these scenarios.", ", ".join(sorted(changed - added)))


def _last_parts(names: Sequence[str]) -> set[str]:
    return {*names, *(name.rpartition(":")[2] for name in names)}


def _offer(skill: Skill | None) -> object:
    """What an agent knows of it before it is loaded."""
    return skill and (skill.names, skill.description, dict(skill.frontmatter))


def _mentions(skill: Skill, names: set[str]) -> bool:
    """It may send the agent on to one of these."""
    text = skill.file.read_bytes().decode(errors="replace")
    return any(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text) for name in names)


@dataclass
class Git:
    """The repository that holds a folder. Its errors name the flag that needed it."""

    folder: Path
    flag: str

    def __post_init__(self) -> None:
        self.folder = Path(self.run("rev-parse", "--show-toplevel").rstrip("\n"))

    def commit(self, ref: str, advice: str = "") -> str:
        cause = self.unknown(ref) + advice
        return self.run("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", cause=cause).strip()

    def unknown(self, ref: str) -> str:
        return f'git knows no "{ref}" in this branch\'s history. Check its spelling, or in a shallow clone fetch it.'

    def run(self, *arguments: str, cause: str | None = None, given: str = "", index: Path | None = None) -> str:
        env = os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
        try:
            command = ["git", "--literal-pathspecs", *arguments]
            done = subprocess.run(command, cwd=self.folder, env=env, input=os.fsencode(given), capture_output=True)
        except FileNotFoundError:
            raise InputError(f"{self.flag} needs git, which is not installed") from None
        if done.returncode:
            raise InputError(f"{self.flag}: {cause or os.fsdecode(done.stderr).strip().removeprefix('fatal: ')}")
        return os.fsdecode(done.stdout)


def _skills_at(git: Git, commit: str, selection: Selection) -> tuple[Skill, ...]:
    """A copy in the state folder, as git would check it out. The user's index and files are not touched."""
    config, top = selection.config, real(git.folder)
    assert config.skills
    versions = config.state_folder() / "versions"
    versions.mkdir(exist_ok=True)
    place = real(config.skills if config.skills.is_dir() else config.skills.parent)
    wanted = [path.relative_to(top).as_posix() for path in (place, *_plugin_places(selection.skills, top))]
    copy = versions / f"{commit[:16]}-{digest(*wanted)[:8]}" / top.name
    if not copy.exists():
        with tempfile.TemporaryDirectory(dir=versions) as scratch:
            _check_out(git, commit, wanted, real(Path(scratch)) / top.name)
            copy.parent.mkdir(exist_ok=True)
            with suppress(OSError):  # another command has just done the same
                (Path(scratch) / top.name).rename(copy)

    def in_copy(path: Path | None) -> Path | None:
        return copy / real(path).relative_to(top) if path and real(path).is_relative_to(top) else None

    folder = copy / place.relative_to(top)
    withheld = tuple(filter(None, map(in_copy, (config.scenarios, config.baselines, config.out))))
    found = find_skills(folder) if folder.is_dir() else ()
    return in_project(found, in_copy(config.root) or copy, withheld)


def _plugin_places(skills: Sequence[Skill], top: Path) -> list[Path]:
    """The plugins' folders in this repository, and wherever a marketplace may list them."""
    folders = [real(plugin.folder) for plugin in plugins_of(skills)]
    marketplaces = [above / MARKETPLACE for folder in folders for above in folder.parents]
    return sorted({place for place in (*folders, *marketplaces) if place.is_relative_to(top)})


def _check_out(git: Git, commit: str, places: Sequence[str], into: Path) -> None:
    """Those places, and whatever else of the repository their links lead to."""
    into.mkdir()
    index = into.with_name(f"{into.name}.index")
    git.run("read-tree", commit, index=index)
    wanted, done = set(places), set[str]()
    while wanted := wanted - done:
        names = git.run("ls-files", "-z", "--", *sorted(wanted), index=index)
        git.run("checkout-index", "-f", "-z", "--stdin", f"--prefix={into}/", given=names, index=index)
        done |= wanted
        targets = (real(path) for path in into.rglob("*") if path.is_symlink())
        wanted = {target.relative_to(into).as_posix() for target in targets if target.is_relative_to(into)}

"""Which packages may be installed, and the folders that hold them once for all of a user's projects.

Someone must vouch for a package: a name that only generated code gives may be invented, and then anyone's.
"""

import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from filelock import FileLock, Timeout

from skilljudge.checks.code.excerpts import is_introduced_as_wrong, without_wrong_parts
from skilljudge.checks.code.report import Unmeasured
from skilljudge.checks.code.source import fence_language, file_language
from skilljudge.checks.interruption import POLL_SECONDS, stop_if_abandoned
from skilljudge.core.code_blocks import code_blocks
from skilljudge.core.config import CONFIG_NAME, Config, data_folder
from skilljudge.core.errors import InputError
from skilljudge.core.files.text import MEGABYTE, read_text
from skilljudge.core.results.cache import digest
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import GradingContext
from skilljudge.core.skills.model import Skill, staged_files

Wanted = dict[str, str]  # a package's name to its versions, or to "" for the newest

_SCOPED = r"@[\w.-]+/[\w.*-]*[\w*]"
# A plain word in a sentence names no package, but a scoped, hyphenated or quoted one does.
_NAMED = re.compile(rf"{_SCOPED}|(?<=`)[\w.-]+(?=`)|(?<![\w/@.-])[a-z][a-z\d]*(?:[-_][a-z\d]+)+\b")
_WARNS_OFF = re.compile(r"\b(?:not|no|never|avoids?|without|instead of|rather than)\b.*|n['’]t\b.*", re.I)
_PIN = re.compile(r"(@?[^@=<>~!]+)(?:@(.+)|([=<>~!].+))?")

_DONE = ".complete"


@dataclass(frozen=True)
class Registry:
    """How one language's code names its packages."""

    scaffolding: tuple[str, ...]
    used_in: Callable[[str, str | None, str], Wanted]  # a file's name, language and text to the packages that it uses


@dataclass(frozen=True)
class Vouched:
    """The packages that may be installed."""

    named: Wanted  # by the config or the scenario, whose versions win; globs allowed
    used: Wanted  # by the skills, the fixtures or the scaffolding
    anything: bool = False

    def spelling(self, name: str) -> str | None:
        """The name as it was vouched for, if it was. Imports write `_` for a package's `-`."""
        for known in sorted((*self.named, *self.used), key=lambda known: "_" in known):
            if "*" in known and fnmatchcase(name, known):
                return name
            if _plain(known) == _plain(name):
                return known
        return name if self.anything else None

    def allows(self, name: str) -> bool:
        """Whether this very name may be installed: on npm, `a_b` is another package than `a-b`."""
        return self.anything or name in self.used or any(fnmatchcase(name, known) for known in self.named)

    def version(self, name: str, asked: str = "") -> str:
        return self.named.get(name) or asked or self.used.get(name, "")


def vouched_for(registry: Registry, context: GradingContext, text: str, fixtures: Mapping[str, bytes]) -> Vouched:
    """What the config, the scenario, its check's `text`, its files and the suite's skills vouch for."""
    scenario = context.scenario
    prose = [text, scenario.query, *(claim.text for claim in scenario.expected_behavior if not claim.forbids)]
    names = [name for words in prose for name in _NAMED.findall(_WARNS_OFF.sub("", words))]
    if listed := re.search(r"\bagainst (.*)", text):
        names += re.findall(r"(?:^|, |\band )(?:the )?([a-z][\w.-]*\w)(?=,| and | packages?| crates?|\.?$)", listed[1])
    suite = vouched_by_suite(registry, context.config, context.skills)
    # Only the skills that the scenario is about say which version: another may pin an old one for its own ends.
    own = [skill for skill in context.skills if set(skill.names) & set(scenario.skills)]
    used = dict.fromkeys(suite.used, "") | vouched_by_suite(registry, context.config, own).used
    for path, data in fixtures.items():
        content = data[:MEGABYTE].decode(errors="replace")
        _merge(used, registry.used_in(path, file_language(path), content), winning=True)
    return Vouched({**dict.fromkeys(names, ""), **suite.named, **_pins(scenario.packages)}, used, suite.anything)


def vouched_by_suite(registry: Registry, config: Config, skills: Iterable[Skill]) -> Vouched:
    used = dict.fromkeys(registry.scaffolding, "")
    for skill in skills:
        files = staged_files(skill)
        own = {part for file in files for part in (file.stem, file.parent.name)}
        for file in files:
            found = _used_in_file(registry, file, file.stat().st_mtime_ns)
            # A script that imports its neighbour names no package.
            _merge(used, {name: v for name, v in found.items() if file.suffix != ".py" or name not in own})
    return Vouched(_pins(config.machine.packages), used, config.machine.install_any)


def refusal(names: Iterable[str]) -> Unmeasured:
    listed = sorted(names)
    line = "packages = [" + ", ".join(f'"{name}"' for name in listed) + "]"
    reason = f"only the generated code names {', '.join(listed)}, so nothing was installed. To allow it, add {line}"
    outcome = Outcome.skipped("missing_tool", f"{reason} under [machine] in {CONFIG_NAME}")
    return Unmeasured(outcome.with_details(unvouched=listed))


@lru_cache(maxsize=4096)
def _used_in_file(registry: Registry, file: Path, _changed: int) -> Wanted:
    language = file_language(file.name)
    if file.suffix not in (".md", ".txt") and not language:
        return {}
    try:
        text = read_text(file, MEGABYTE)
    except InputError:
        return {}
    if file.suffix != ".md":
        return registry.used_in(file.name, language, text)
    used: Wanted = {}
    for block in code_blocks(text):
        if not is_introduced_as_wrong(block.lead_in):
            code = without_wrong_parts(block.code)
            _merge(used, registry.used_in(block.path or "", fence_language(block.language), code))
    return used


def _merge(into: Wanted, found: Wanted, *, winning: bool = False) -> None:
    for name, version in found.items():
        into[name] = (version or into.get(name, "")) if winning else (into.get(name) or version)


def _pins(specs: Iterable[str]) -> Wanted:
    pins = (_PIN.fullmatch(spec.strip()) for spec in specs)
    return {pin[1].strip(): pin[2] or pin[3] or "" for pin in pins if pin}


def _plain(name: str) -> str:
    return name.lower().replace("_", "-")


def cache_folder(kind: str) -> Path:
    return data_folder().resolve() / "packages" / "v1" / kind


def cached_folder(kind: str, key: object, fill: Callable[[Path], None]) -> Path:
    """The folder for this key. `fill` works in its final place, since installers write paths into their files."""
    folder = cache_folder(kind) / digest(key)[:20]
    while not (folder / _DONE).exists():
        stop_if_abandoned()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout), FileLock(folder.with_suffix(".lock"), timeout=POLL_SECONDS):
            if not (folder / _DONE).exists():
                _make(folder, fill)
    return folder


def _make(folder: Path, fill: Callable[[Path], None]) -> None:
    shutil.rmtree(folder, ignore_errors=True)  # what a killed command left
    folder.mkdir()
    try:
        fill(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    (folder / _DONE).touch()

"""A scenario's repository: fetched, and cut down to one commit that holds nothing of the suite."""

import logging
import os
import posixpath
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from skilljudge.core.code_blocks import code_blocks
from skilljudge.core.config import CONFIG_NAME, STATE_FOLDER, Config
from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.paths import real
from skilljudge.core.files.text import read_text
from skilljudge.core.results.cache import digest
from skilljudge.core.scenario import Repository, Scenario
from skilljudge.core.skills.model import Skill, plugins_of
from skilljudge.sandbox.repository import BRANCH, WITHOUT_SETTINGS, git
from skilljudge.suites.source import SET_ASIDE
from skilljudge.transcripts.extract.reads import frontmatter_names

log = logging.getLogger(__name__)

MAX_FILES = 100_000

_COMMIT_ID = re.compile(r"[0-9a-f]{7,40}")
_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
_LINK_MODE = "120000"
_TELLING_LENGTH = 20  # characters; shorter lines recur by chance
_MOST_NAMED = 8
# The same on every machine, so that an agent finds the same commit id.
_AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Developer"), ("EMAIL", "developer@example.com"), ("DATE", "2025-01-01T00:00:00Z"))
}


class NotFetched(InputError):
    """Only the repository's server could say what it holds."""


class Repositories:
    """Prepares each repository and ref once for a command. With `offline`, a URL gives only what was fetched before."""

    def __init__(
        self, config: Config, skills: Sequence[Skill], scenarios: Sequence[Scenario], offline: bool = False
    ) -> None:
        self._config, self._offline = config, offline
        self._suite = _Suite(config, skills, scenarios)
        self._prepared: dict[Repository, Repository | InputError] = {}

    def prepare(self, scenario: Scenario) -> Scenario:
        """Raises `InputError` if its repository cannot be had."""
        if (wanted := scenario.environment.repository) is None:
            return scenario
        if wanted not in self._prepared:
            try:
                self._prepared[wanted] = self._prepare(wanted)
            except InputError as error:
                self._prepared[wanted] = error
        prepared = self._prepared[wanted]
        if isinstance(prepared, InputError):
            cause = _LOGIN.sub("", prepared.cause)
            raise type(prepared)(f"the repository {describe(wanted)}: {cause}", scenario.source)
        return replace(scenario, environment=replace(scenario.environment, repository=prepared))

    def _prepare(self, wanted: Repository) -> Repository:
        from filelock import FileLock

        store = self._config.state_folder() / "repositories" / f"{digest(str(wanted.source))[:16]}.git"
        store.parent.mkdir(exist_ok=True)
        with FileLock(store.with_suffix(".lock")):
            git(store.parent, "init", "--quiet", "--bare", "--template=", store.name)
            if isinstance(wanted.source, Path):
                commit = _fetch_local(store, wanted.source, wanted.ref)
            else:
                commit = self._fetch_remote(store, wanted.source, wanted.ref)
            files = _files(store, commit)
            places = self._suite.places_in(store, commit, files)
            left_out = [path for path in files if _is_within(path, places)]
            if left_out and len(left_out) == len(files):
                raise InputError("nothing is left of it without the suite's skills and scenarios")
            tree = _tree_without(store, commit, left_out)
            start = _one_commit(store, tree)
        if not self._offline:
            log.info("%s", _summary(wanted, commit, places))
        return replace(wanted, tree=tree, start=start)

    def _fetch_remote(self, store: Path, url: str, ref: str) -> str:
        """A commit is fetched once. A branch or tag may have moved, so the server is asked, and sends what is new."""
        kept = f"refs/asked/{digest(ref)[:16]}"
        earlier = _commit_of(store, kept)
        if earlier and (self._offline or _COMMIT_ID.fullmatch(ref)):
            return earlier
        if self._offline:
            raise NotFetched("it has not been fetched yet, so its baselines are not checked")
        try:
            commit = _fetch_ref(store, url, ref)
        except InputError as error:
            if earlier is None:
                raise InputError(f"it cannot be fetched: {error.cause}") from None
            log.warning("%s", _LOGIN.sub("", f"{url} cannot be fetched ({error.cause}), so the earlier copy is used."))
            return earlier
        git(store, "update-ref", kept, commit)
        return commit


def _fetch_local(store: Path, folder: Path, ref: str) -> str:
    if not folder.is_dir():
        raise InputError("there is no such folder")
    if below_top := os.fsdecode(git(folder, "rev-parse", "--show-prefix", env={})).strip():
        raise InputError(f'it is only the folder {below_top} of a repository. Name its top, or list it under "files"')
    try:
        commit = git(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", env={}).decode().strip()
    except InputError:
        raise InputError("git knows no such branch, tag or commit there") from None
    return _commit_of(store, commit) or _fetch_ref(store, str(folder), commit)


def _fetch_ref(store: Path, source: str, ref: str) -> str:
    """With the user's settings, which hold their logins and proxies."""
    fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
    try:
        git(store, *fetch, "--depth=1", "--", source, ref, env={})
        found = _commit_of(store, "FETCH_HEAD")
    except InputError:
        if not _COMMIT_ID.fullmatch(ref):
            raise
        # No server looks up a short id, and some give no commit by its id, so all of the history is searched.
        everything = ("+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*")
        git(store, *fetch, "--depth=2147483647", "--", source, *everything, env={})
        found = _commit_of(store, ref)
    if found is None:
        raise InputError("git knows no such branch, tag or commit there")
    return found


def _commit_of(store: Path, name: str) -> str | None:
    with suppress(InputError):
        return git(store, "rev-parse", "--verify", f"{name}^{{commit}}").decode().strip()
    return None


def _files(store: Path, commit: str) -> dict[str, str]:
    """Each file's mode, by its path."""
    entries = os.fsdecode(git(store, "ls-tree", "-r", "-z", commit)).split("\0")[:-1]
    if len(entries) > MAX_FILES:
        raise InputError(f"it holds more than the limit of {MAX_FILES:,} files")
    return {entry.partition("\t")[2]: entry.partition(" ")[0] for entry in entries}


def _content(store: Path, commit: str, path: str) -> str:
    return git(store, "cat-file", "blob", f"{commit}:{path}").decode(errors="replace")


def _tree_without(store: Path, commit: str, paths: Iterable[str]) -> str:
    with tempfile.TemporaryDirectory(dir=store) as scratch:
        env = WITHOUT_SETTINGS | {"GIT_INDEX_FILE": str(Path(scratch, "index").absolute())}
        removals = os.fsencode("".join(f"0 {'0' * 40}\t{path}\0" for path in paths))
        git(store, "read-tree", commit, env=env)
        git(store, "update-index", "-z", "--index-info", given=removals, env=env)
        return git(store, "write-tree", env=env).decode().strip()


def _one_commit(store: Path, tree: str) -> Path:
    """A repository with this tree and no other object. Earlier commits would still hold what was taken out."""
    start = store.with_name(f"start-{tree[:16]}.git")
    if not start.exists():
        made = git(store, "commit-tree", "-m", "Initial commit", tree, env=WITHOUT_SETTINGS | _AUTHOR)
        with tempfile.TemporaryDirectory(dir=store) as scratch:
            fresh = Path(scratch, "fresh").absolute()
            git(store.parent, "init", "--quiet", "--bare", "--template=", str(fresh))
            git(store, "pack-objects", "--quiet", "--revs", str(fresh / "objects/pack/pack"), given=made)
            git(fresh, "update-ref", BRANCH, made.decode().strip())
            with suppress(OSError):  # another command has just done the same
                fresh.rename(start)
    return start


class _Suite:
    """What gives the suite away, wherever a repository has it, and in whichever version."""

    def __init__(self, config: Config, skills: Sequence[Skill], scenarios: Sequence[Scenario]) -> None:
        self._config, self._skills, self._scenarios = config, skills, scenarios
        named = [name.rpartition(":")[2] for scenario in scenarios for name in scenario.skills]
        self._names = {name for skill in skills for name in skill.names} or set(named)

    def places_in(self, store: Path, commit: str, files: dict[str, str]) -> set[str]:
        """The files and folders to leave out. The top is `.`."""
        copies = {*self._same_as_a_scenario(store, commit), *self._holding_its_text(store, commit)}
        skill_files = [path for path in files if posixpath.basename(path).lower() == "skill.md"]
        for path in skill_files:
            names = [PurePosixPath(path).parent.name, *frontmatter_names(_content(store, commit, path))[:1]]
            if path in copies or not self._names.isdisjoint(names):
                copies.add(path)
        places = {str(PurePosixPath(path).parent) if path in skill_files else path for path in copies}
        places |= self._own_places(copies)
        leftovers = {STATE_FOLDER, CONFIG_NAME, SET_ASIDE, *(f"{name}-workspace" for name in self._names)}
        for path in files:
            parts = path.split("/")
            places |= {"/".join(parts[:depth]) for depth, part in enumerate(parts, 1) if part in leftovers}
        places |= set(_links_into(places, store, commit, files))
        held = {folder for path in files for folder in _and_above(path)}
        return {place for place in places & held if not _is_within(place, places - {place})}

    def _same_as_a_scenario(self, store: Path, commit: str) -> Iterator[str]:
        """A scenario may be too short to be known by its lines."""
        sources = {one.source for one in self._scenarios if one.source and one.source.is_file()}
        listed = b"".join(os.fsencode(source.absolute()) + b"\n" for source in sources)
        ids = set(git(store, "hash-object", "--no-filters", "--stdin-paths", given=listed).decode().split())
        for entry in os.fsdecode(git(store, "ls-tree", "-r", "-z", commit)).split("\0")[:-1]:
            about, _, path = entry.partition("\t")
            if about.split()[-1] in ids:
                yield path

    def _holding_its_text(self, store: Path, commit: str) -> Iterator[str]:
        """Files with at least half of a skill's prose, or of a scenario's query and assertions, and two lines of it."""
        patterns = "\n".join(set[str]().union(*self._texts)).encode(errors="replace")
        if not patterns:
            return
        found = git(store, "grep", "-I", "-F", "-z", "--no-color", "-f", "-", commit, given=patterns)
        hits: dict[str, list[str]] = defaultdict(list)
        for place, line in re.findall(rb"([^\0]*)\0([^\n]*)\n", found):
            hits[os.fsdecode(place).partition(":")[2]].append(line.decode(errors="replace"))
        for path, lines in hits.items():
            text = "\n".join(lines)
            if any(sum(line in text for line in own) >= max(2, len(own) / 2) for own in self._texts):
                yield path

    @cached_property
    def _texts(self) -> list[set[str]]:
        """Code in a skill or a query may come from the repository itself, so it tells nothing."""
        texts = []
        for skill in self._skills:
            whole = read_text(skill.file)
            code = "\n".join(block.code for block in code_blocks(whole, 0))
            texts.append(_telling(whole) - _telling(code))
        for scenario in self._scenarios:
            claims = [assertion.text for assertion in scenario.expected_behavior]
            texts.append(_telling("\n".join([scenario.query.strip().partition("\n")[0], *claims])))
        for source in {scenario.source for scenario in self._scenarios if scenario.source}:
            with suppress(InputError):  # a task's source is a folder
                texts.append(_telling(read_text(source)) - self._pasted_lines(source))
        return texts

    def _pasted_lines(self, source: Path) -> set[str]:
        own = [scenario for scenario in self._scenarios if scenario.source == source]
        queries = [scenario.query.strip().partition("\n")[2] for scenario in own]
        files = [file.content or "" for scenario in own for file in scenario.environment.files]
        return _telling("\n".join([*queries, *files]))

    def _own_places(self, copies: set[str]) -> set[str]:
        """Where the repository is the one that holds the suite, the suite's files and folders in it."""
        config, root = self._config, real(self._config.root)
        top = next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), root)

        def relative(paths: Iterable[Path | None]) -> set[str]:
            places = (real(path) for path in paths if path)
            return {place.relative_to(top).as_posix() for place in places if top in place.parents and place != root}

        files = relative([*(skill.file for skill in self._skills), *(one.source for one in self._scenarios)])
        if files.isdisjoint(copies):
            return set()
        plugins = relative(place for plugin in plugins_of(self._skills) for place in (plugin.folder, *plugin.places))
        recordings = relative(server.recording for one in self._scenarios for server in one.tools.servers)
        folders = relative([config.scenarios, config.baselines, config.out, root / "transcripts"])
        return files | plugins | recordings | folders


def _links_into(places: set[str], store: Path, commit: str, files: dict[str, str]) -> Iterator[str]:
    """Links that would lead nowhere. One that stands where skills are staged would be in their way."""
    if not places:
        return
    before = {folder for path in files for folder in _and_above(path)}
    after = {folder for path in files if not _is_within(path, places) for folder in _and_above(path)}
    for path in (path for path, mode in files.items() if mode == _LINK_MODE):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), _content(store, commit, path)))
        if target in before and target not in after:
            yield path


def _telling(text: str) -> set[str]:
    return {line for line in map(str.strip, text.splitlines()) if len(line) >= _TELLING_LENGTH}


def _and_above(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield "."


def _is_within(path: str, places: set[str]) -> bool:
    return not places.isdisjoint(_and_above(path))


def describe(repository: Repository) -> str:
    """Without the login that a URL may hold."""
    source = repository.source
    name = display_path(source) if isinstance(source, Path) else _LOGIN.sub("", source)
    return f"{name} at {repository.ref}"


def _summary(repository: Repository, commit: str, places: set[str]) -> str:
    names = sorted(places)
    shown = ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else "")
    without = f", without the suite's {shown}" if names else ""
    return f"The workspace is {describe(repository)} ({commit[:7]}){without}."

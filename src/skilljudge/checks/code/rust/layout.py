"""Putting Rust code where Cargo looks for it, with a Cargo.toml that has only the agent's package and dependencies."""

import posixpath
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from skilljudge.checks.code import excerpts
from skilljudge.checks.code.data import toml_problem
from skilljudge.checks.code.packages import Vouched, refusal
from skilljudge.checks.code.report import Problem, Unmeasured
from skilljudge.checks.code.rust.crates import SECTIONS, Table, as_entry, crate_roots, dependency_tables, table_in
from skilljudge.checks.code.source import Source
from skilljudge.core.results.records import Outcome

_PACKAGE_KEYS = ("name", "version", "edition", "build", "autobins", "autotests", "autoexamples")
_ENTRY_KEYS = ("version", "features", "default-features", "optional", "package", "path")
_TARGETS = ("bin", "test", "example")
_FOR_TESTS = {"soroban-sdk": ["testutils"]}  # features without which a crate's users can write no test

_IN_A_CRATE = re.compile(r"(?:(.*?)/)??(?:(?:src|tests|examples|benches)/.*|build\.rs)")
_IS_TEST = re.compile(r"\A(?:\s*(?://.*|use [^;]*;|extern crate \w+;))*\s*#!?\[(?:cfg\(test\)|test)\]")
_TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\s*mod \w+\s*\{", re.M)
_TEST = re.compile(r"^#\[test\]", re.M)
_OF_THE_CRATE = re.compile(r"^use (?:super|crate)::", re.M)
_ITEM = re.compile(r"^(?:pub(?:\(\w+\))? )?(?:async )?(?:fn|struct|enum|trait|impl|mod|const|static|type)\b", re.M)
_STATEMENT = re.compile(r"^(?:let |[a-z_]\w*[.(]|[a-z_]+!\()", re.M)


class BadManifest(Exception):
    """A manifest that Cargo would refuse too."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


@dataclass
class Manifests:
    """Makes the manifest of each package that is asked for, and of those that it depends on by path."""

    files: dict[str, bytes]
    unplaced: list[str]  # manifests that an answer gave without saying which package they are for
    vouched: Vouched
    members: dict[str, Table] = field(default_factory=dict)
    unvouched: set[str] = field(default_factory=set)

    def of(self, folders: list[str]) -> dict[str, Table]:
        """Raises BadManifest, and Unmeasured for a dependency that may not be fetched."""
        for folder in sorted(folders, key=lambda folder: posixpath.join(folder, "Cargo.toml") not in self.files):
            self._add(folder)
        if self.unvouched:
            raise refusal(self.unvouched)
        return self.members

    def _add(self, folder: str) -> None:
        if folder in self.members:
            return
        path = posixpath.join(folder, "Cargo.toml")
        stated = self._read(path) if path in self.files else self._adopt()
        shared = self._workspace_above(folder)
        package = {
            key: self._inherited(value, table_in(shared, "package").get(key))
            for key, value in table_in(stated, "package").items()
        }
        defaults = {
            "name": f"answer-{len(self.members) + 1}",
            "version": "0.0.0",
            **({} if package else {"edition": "2021"}),
        }
        manifest: Table = {
            "package": defaults | {key: package[key] for key in _PACKAGE_KEYS if package.get(key) is not None}
        }
        self.members[folder] = manifest
        manifest |= {key: stated[key] for key in ("lib", "features", *_TARGETS) if key in stated}
        for target in (
            manifest.get("lib"),
            *(t for key in _TARGETS if isinstance(manifest.get(key), list) for t in manifest[key]),
        ):
            if isinstance(target, dict):
                target.pop("harness", None)  # without the harness, a "test" prints what it likes
        manifest |= self._dependencies(stated, folder, shared)
        targets = table_in(stated, "target")
        manifest["target"] = {key: self._dependencies(table_in(targets, key), folder, shared) for key in targets}
        if not package:
            self._scaffold(manifest, folder)

    def _read(self, path: str) -> Table:
        try:
            stated = tomllib.loads(self.files[path].decode(errors="replace"))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise BadManifest(toml_problem(error, path)) from None
        if stated.keys() & {"patch", "replace"}:
            raise _unsupported(f"{path} patches its dependencies")
        return stated

    def _adopt(self) -> Table:
        """A whole manifest if the answer gave one, with the parts that it said to add."""
        parts = [self._read(path) for path in self.unplaced]
        wholes = [part for part in parts if "package" in part]
        used = {member["package"]["name"] for member in self.members.values()}
        stated = next((whole for whole in wholes if table_in(whole, "package").get("name") not in used), {})
        for part in (part for part in parts if "package" not in part):
            stated |= {
                key: table_in(stated, key) | table_in(part, key)
                for key in (*SECTIONS, "lib", "features")
                if key in part
            }
        return stated

    def _workspace_above(self, folder: str) -> Table:
        parts = folder.split("/") if folder else []
        for above in ("/".join(parts[:length]) for length in range(len(parts), -1, -1)):
            path = posixpath.join(above, "Cargo.toml")
            if path in self.files and (shared := table_in(self._read(path), "workspace")):
                return {**shared, "folder": above}
        return {}

    @staticmethod
    def _inherited(value: object, shared: object) -> object:
        return shared if isinstance(value, dict) and value.get("workspace") else value

    def _dependencies(self, holder: Table, folder: str, shared: Table) -> Table:
        return {
            section: {
                name: self._entry(name, as_entry(entry), folder, shared)
                for name, entry in table_in(holder, section).items()
            }
            for section in SECTIONS
        }

    def _entry(self, name: str, entry: Table, folder: str, shared: Table) -> Table:
        start = folder
        if entry.get("workspace"):
            base = as_entry(table_in(shared, "dependencies").get(name, {}))
            features = [f for part in (base, entry) if isinstance(part.get("features"), list) for f in part["features"]]
            entry, start = base | entry, shared.get("folder", folder)
            if features:
                entry["features"] = features
        if entry.keys() & {"git", "registry", "registry-index"}:
            raise _unsupported(f"{name} would come from {'git' if 'git' in entry else 'another registry'}")
        entry = {key: entry[key] for key in _ENTRY_KEYS if key in entry}
        if "path" in entry:
            place = posixpath.normpath(posixpath.join(start, str(entry["path"])))
            place = "" if place == "." else place
            if posixpath.join(place, "Cargo.toml") not in self.files:
                raise _unsupported(f"{name} would come from {entry['path']}, which is not among the agent's files")
            self._add(place)
            return entry | {"path": posixpath.relpath(f"/{place}", f"/{folder}")}
        crate = str(entry.get("package", name))
        if not (known := self.vouched.spelling(crate)):
            self.unvouched.add(crate)
        return entry | {"version": self.vouched.version(known or crate, str(entry.get("version", ""))) or "*"}

    def _scaffold(self, manifest: Table, folder: str) -> None:
        """Add the crates that the code uses and that no manifest lists."""
        code = {
            part: "\n".join(
                data.decode(errors="replace")
                for path, data in self.files.items()
                if path.startswith(posixpath.join(folder, part)) and path.endswith(".rs")
            )
            for part in ("src/", "tests/")
        }
        listed = {name.replace("-", "_") for table in dependency_tables(manifest) for name in table}
        by_path = {
            root
            for root in re.findall(r"(?<![\w:])([a-z]\w*_\w+)::", code["src/"])
            if root in map(_root_of, (*self.vouched.named, *self.vouched.used))
        }
        roots = crate_roots(code["src/"]) | by_path
        for root in sorted(crate_roots(code["tests/"]) - roots - listed):
            if self.vouched.spelling(root) or manifest["package"]["name"].isidentifier():
                roots.add(root)
            else:
                manifest["package"]["name"] = root  # an integration test knows the crate by its name
        for root in sorted(roots - listed):
            name = next((name for name in _FOR_TESTS if _root_of(name) == root), self.vouched.spelling(root) or root)
            # Packages are resolved together, and two versions of one crate may not go together.
            others = [m["dependencies"][name] for m in self.members.values() if name in m.get("dependencies", ())]
            version = {"version": others[0]["version"]} if others and "version" in others[0] else {}
            manifest["dependencies"][name] = self._entry(name, version, folder, {})
        for name in manifest["dependencies"].keys() & _FOR_TESTS.keys():
            manifest["dev-dependencies"].setdefault(
                name, {**manifest["dependencies"][name], "features": _FOR_TESTS[name]}
            )


def _root_of(crate: str) -> str:
    return crate.replace("-", "_")


def _unsupported(what: str) -> Unmeasured:
    return Unmeasured(Outcome.skipped("unsupported", f"{what}; only crates from the default registry are fetched"))


@dataclass
class Crates:
    """The agent's Rust by its place, and the folders of the packages that it lies in."""

    sources: dict[str, Source] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    test_modules: list[tuple[str, str]] = field(default_factory=list)  # a crate's root, and a module for it to declare
    fragments: int = 0


def arrange(sources: list[Source], files: Collection[str], said: Collection[str]) -> Crates:
    """`files` are all the project's paths, and `said` those that come from the answer rather than from the disk."""
    crates = Crates()
    strays = []
    given = [found[1] or "" for path in files if (found := re.fullmatch(r"(?:(.*)/)?src/(?:lib|main)\.rs", path))]
    for source in sources:
        if (folder := _package_folder(source, files, said)) is None:
            strays.append(source)
        else:
            if source.path in said and not folder and len(given) == 1 and given[0]:
                # An answer names a file from the crate's folder as readily as from the project's.
                folder, source = given[0], replace(source, path=f"{given[0]}/{source.path}")
            crates.sources[source.path] = source
            if folder not in crates.folders:
                crates.folders.append(folder)
    crates.folders = crates.folders or given[:1] or [""]
    src = posixpath.join(crates.folders[0], "src")
    for source in sorted(strays, key=lambda s: (_is_test(s), posixpath.basename(s.path) not in ("lib.rs", "main.rs"))):
        _place(crates, source, src, files)
    for path, source in crates.sources.items():
        if (path in said or path not in files) and _is_test(source) and posixpath.dirname(path).endswith("src"):
            _declare_tests(crates, path, files)
    return crates


def _package_folder(source: Source, files: Collection[str], said: Collection[str]) -> str | None:
    if not source.named:
        return None
    if found := _IN_A_CRATE.fullmatch(source.path):
        return found[1] or ""
    folder = posixpath.dirname(source.path)
    # Beside a manifest on the disk, the file is where the agent wanted it.
    return folder if source.path not in said and posixpath.join(folder, "Cargo.toml") in files else None


def _root(crates: Crates, src: str, files: Collection[str]) -> str | None:
    return next((path for path in (f"{src}/lib.rs", f"{src}/main.rs") if path in crates.sources or path in files), None)


def _place(crates: Crates, source: Source, src: str, files: Collection[str]) -> None:
    root = _root(crates, src, files)
    earlier = crates.sources.get(root or "")
    own_root = "main.rs" if re.search(r"^(async )?fn main\(", source.text, re.M) else "lib.rs"
    name = posixpath.basename(source.path)
    declared = [f"{src}/{module}.rs" for module in re.findall(r"\bmod (\w+);", earlier.text)] if earlier else []
    if source.named and (root or name in ("lib.rs", "main.rs") or _is_test(source)):
        path = f"{src}/{name}"
    elif earlier and _belongs_in_test_module(source, earlier):
        opened = replace(earlier, text=earlier.text.rstrip().removesuffix("}")).followed_by(source)
        path, source = earlier.path, replace(opened, text=opened.text + "}\n")
    elif _is_test(source) and not (earlier and _TEST_MODULE.search(source.text)):
        path = next((path for path in declared if "test" in path and path not in files), f"{src}/test.rs")
        if path in crates.sources and not excerpts.has_imports(source.text):
            source = crates.sources[path].followed_by(source)
        elif path in crates.sources:
            path = f"{src}/test_{len(crates.sources)}.rs"
        elif not excerpts.has_imports(source.text):
            source = replace(source, text=source.text + "use super::*;\n")
    elif not is_whole(source.text) or (earlier and _is_suggestion(source, earlier)):
        crates.fragments += 1
        return
    elif not earlier:
        path = root if root and excerpts.has_imports(source.text) else f"{src}/{own_root}"
    elif not _clashes(earlier, source):
        path, source = earlier.path, earlier.followed_by(source)
    elif excerpts.defined_names(source.text) >= excerpts.defined_names(earlier.text) and not earlier.named:
        path = earlier.path
    elif excerpts.has_imports(source.text):
        crates.folders.append(posixpath.splitext(source.path)[0])
        path = f"{crates.folders[-1]}/src/{own_root}"
    else:
        crates.fragments += 1
        return
    crates.sources[path] = replace(source, path=path)


def _declare_tests(crates: Crates, path: str, files: Collection[str]) -> None:
    """An answer tells the reader in prose to add `mod test;`."""
    src, name = posixpath.dirname(path), posixpath.basename(path).removesuffix(".rs")
    root = _root(crates, src, files) or f"{src}/lib.rs"
    if root != path:
        crates.test_modules.append((root, name))


def _is_test(source: Source) -> bool:
    return bool(_IS_TEST.match(source.text) or (_OF_THE_CRATE.search(source.text) and _TEST.search(source.text)))


def _belongs_in_test_module(source: Source, root: Source) -> bool:
    """More tests, for the module that the root ends with."""
    ends_with_tests = re.search(r"^#\[cfg\(test\)\]\s*mod \w+\s*\{\n(?:(?:[ \t].*)?\n)*\}\s*\Z", root.text, re.M)
    return bool(ends_with_tests and _TEST.search(source.text)) and not excerpts.has_imports(source.text)


def _is_suggestion(source: Source, root: Source) -> bool:
    """Functions that nothing calls: methods shown outside their `impl`, or additions to a file that was given whole."""
    if excerpts.has_imports(source.text) or not all(item.endswith("fn") for item in _ITEM.findall(source.text)):
        return False
    is_needed = excerpts.defined_names(source.text) & {"main", *re.findall(r"\w+", root.text)}
    return not is_needed and not _is_test(source) and (root.named or "\nimpl" in root.text)


def is_whole(code: str) -> bool:
    """Items, rather than statements or a method out of its `impl`."""
    is_method = re.search(r"\bSelf\b|&(mut )?self\b", code) and not re.search(r"\b(impl|trait)\b", code)
    return bool(_ITEM.search(code)) and not _STATEMENT.search(code) and not is_method


def _clashes(earlier: Source, source: Source) -> bool:
    if _is_test(source):
        return False
    methods = [set(re.findall(r"\bfn (\w+)", text)) for text in (earlier.text, source.text)]
    shared = excerpts.declared_names(earlier.text) & excerpts.declared_names(source.text)
    return bool(shared or methods[0] & methods[1] or source.text.lstrip().startswith("#!["))

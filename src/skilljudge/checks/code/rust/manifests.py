"""The Cargo.toml that is built in place of the agent's: its package and dependencies, and nothing that steers Cargo."""

import posixpath
import re
import tomllib
from dataclasses import dataclass, field

from skilljudge.checks.code.data import toml_problem
from skilljudge.checks.code.packages import Vouched, refusal
from skilljudge.checks.code.report import Problem, Unmeasured
from skilljudge.checks.code.rust.crates import SECTIONS, Table, as_entry, crate_roots, dependency_tables, table_in
from skilljudge.core.results.outcome import Outcome

_PACKAGE_KEYS = ("name", "version", "edition", "build", "autobins", "autotests", "autoexamples")
_ENTRY_KEYS = ("version", "features", "default-features", "optional", "package", "path")
_TARGETS = ("bin", "test", "example")
_FOR_TESTS = {"soroban-sdk": ["testutils"]}  # features without which a crate's users can write no test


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

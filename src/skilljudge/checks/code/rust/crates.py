"""Crates: which ones code uses, and fetching and building them once."""

import os
import re
import shutil
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from skilljudge.checks.code import programs
from skilljudge.checks.code.packages import Registry, Wanted, cached_folder
from skilljudge.checks.code.report import Missing, broken
from skilljudge.core.config import Config
from skilljudge.sandbox.policy import installation
from skilljudge.sandbox.process import Finished
from skilljudge.sandbox.redact import redact

Table = dict[str, Any]

SECTIONS = ("dependencies", "dev-dependencies", "build-dependencies")

_OWN = frozenset({"std", "core", "alloc", "crate", "self", "super", "proc_macro", "test"})
_LONGEST_FIRST_BUILD = 3600
_WORTH_LINKING = 128 * 1024
# Neither optimisation nor debug information changes whether code builds, and both take minutes.
_CHEAP = {"debug": 0, "opt-level": 0, "incremental": False, "overflow-checks": True}
# On a wasm target, soroban-sdk refuses to build unless its build tool sets this, as `stellar contract build` does.
_BUILD_TOOL = {"SOROBAN_SDK_BUILD_SYSTEM_SUPPORTS_SPEC_SHAKING_V2": "1"}


@dataclass(frozen=True)
class Rust:
    """An installed Rust. rustup's stand-ins are passed by: they would obey a `rust-toolchain` file."""

    cargo: Path
    rustc: Path
    sysroot: Path
    version: str

    @property
    def environment(self) -> dict[str, str]:
        return {"RUSTC": str(self.rustc), "RUSTDOC": str(self.rustc.with_name("rustdoc")), "CARGO_TERM_COLOR": "never"}


@dataclass(frozen=True)
class Fetched:
    """The sources of some crates, and of all that they depend on."""

    vendor: Path | None
    versions: dict[str, str]


def crate_roots(code: str) -> set[str]:
    """The crates that the code's `use` lines start from."""
    roots = set(re.findall(r"^\s*(?:(?:pub )?use (?:::)?|extern crate )([a-z]\w*)\s*(?:::|;| as )", code, re.M))
    return roots - _OWN - set(re.findall(r"\bmod (\w+)", code)) - set(re.findall(r"(?:::|[{,] ?)(\w+)[,;}]", code))


def used_in(path: str, language: str | None, text: str) -> Wanted:
    if language == "rust":
        return dict.fromkeys(crate_roots(text), "")
    if language == "shell":
        return dict(re.findall(r"\bcargo add (?:--\w+ )*([a-z][\w-]*)@?([\d.]*)", text))
    try:
        manifest = tomllib.loads(text) if language == "toml" else {}
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}
    tables = [*dependency_tables(manifest), *dependency_tables(table_in(manifest, "workspace"))]
    entries = [(name, as_entry(entry)) for table in reversed(tables) for name, entry in table.items()]
    return {
        str(entry.get("package", name)): version if re.match(r"[\^~=]?\d", version := str(entry.get("version"))) else ""
        for name, entry in entries
        if not entry.keys() & {"git", "path", "registry"}
    }


CRATES = Registry((), used_in)


def table_in(table: Table, key: str) -> Table:
    return found if isinstance(found := table.get(key), dict) else {}


def as_entry(entry: Any) -> Table:
    return dict(entry) if isinstance(entry, dict) else {"version": str(entry)}


def dependency_tables(manifest: Table) -> Iterator[Table]:
    targets = table_in(manifest, "target")
    for holder in (manifest, *(table_in(targets, key) for key in targets)):
        yield from (table_in(holder, section) for section in SECTIONS)


def as_toml(table: Table) -> str:
    return "".join(f"{_inline(key)} = {_inline(value)}\n" for key, value in table.items())


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)} = {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return orjson.dumps(value).decode()


def workspace(members: Mapping[str, Table]) -> dict[str, str]:
    """The manifests of a workspace, with its members in `project/`."""
    folders = {f"project/{folder}".rstrip("/"): manifest for folder, manifest in members.items()}
    root = {"workspace": {"resolver": "2", "members": list(folders)}, "profile": {"dev": _CHEAP, "release": _CHEAP}}
    return {"Cargo.toml": as_toml(root), **{f"{folder}/Cargo.toml": as_toml(m) for folder, m in folders.items()}}


def fetch(members: Mapping[str, Table], rust: Rust, config: Config) -> Fetched:
    """Download the members' dependencies. Cargo sees only stand-ins for them here, so no code runs."""
    names = sorted(
        {e.get("package", n) for m in _stand_ins(members) for t in dependency_tables(m) for n, e in t.items()}
    )
    if not names:
        return Fetched(None, {})

    def cargo(folder: Path, *arguments: str) -> None:
        env = {**rust.environment, "CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "fallback"}
        done = programs.run_trusted([rust.cargo, *arguments], folder, config.machine.timeout, env)
        if done.exit_code:
            raise broken(f"cargo could not fetch {', '.join(names)}: {cause(done)}")

    def resolve(folder: Path) -> None:
        programs.write_files(folder, _stand_in_files(members))
        cargo(folder, "generate-lockfile")

    resolved = cached_folder("cargo-locks", (_stand_ins(members), rust.version), resolve)
    locked = [p for p in tomllib.loads((resolved / "Cargo.lock").read_text())["package"] if "source" in p]
    # Keyed by what was resolved, so that "22" and "22.0" share their sources and their build.
    sources = cached_folder(
        "cargo-sources",
        [(package["name"], package["version"]) for package in locked],
        lambda folder: cargo(resolved, "vendor", "--locked", "--respect-source-config", str(folder / "vendor")),
    )
    return Fetched(sources / "vendor", {p["name"]: p["version"] for p in locked if p["name"] in names})


def prebuild(
    members: Mapping[str, Table], fetched: Fetched, arguments: Sequence[str], rust: Rust, config: Config
) -> Path:
    """A target folder with the dependencies built. No generated code ever gets to write in it."""

    def build(folder: Path) -> None:
        programs.write_files(folder, _stand_in_files(members))
        done = run_cargo(arguments, folder / "project", fetched, rust, config, timeout=_LONGEST_FIRST_BUILD)
        if done.exit_code:
            raise broken(f"the dependencies do not build with Rust {rust.version}: {cause(done)}")

    features = [
        [
            {name: {k: v for k, v in entry.items() if k != "version"} for name, entry in table.items()}
            for table in dependency_tables(m)
        ]
        for m in _stand_ins(members)
    ]
    return cached_folder("cargo-builds", (fetched.vendor, features, arguments, rust), build) / "target"


def borrow_build(built: Path, target: Path) -> None:
    """Start a target folder from a shared one. Large files are links to what stays read-only."""

    def place(source: str, destination: str) -> None:
        (os.symlink if Path(source).stat().st_size > _WORTH_LINKING else shutil.copy2)(source, destination)

    shutil.copytree(built, target, symlinks=True, copy_function=place)


def run_cargo(
    arguments: Sequence[str],
    folder: Path,
    fetched: Fetched,
    rust: Rust,
    config: Config,
    *,
    built: Path | None = None,
    timeout: float | None = None,
) -> Finished:
    """Offline and confined."""
    options = []
    if fetched.vendor:
        options += ["--offline", "--config", 'source.crates-io.replace-with="fetched"']
        options += ["--config", f"source.fetched.directory={_inline(str(fetched.vendor))}"]
    readable = [*installation(rust.rustc), rust.sysroot / "lib", *filter(None, (fetched.vendor, built))]
    env = {
        **rust.environment,
        **_BUILD_TOOL,
        "CARGO_TARGET_DIR": str(folder.parent / "target"),
        "CARGO_NET_OFFLINE": "true",
    }
    argv = [str(rust.cargo), *options, *arguments, "--workspace"]
    if programs.image_for_code(config):  # the crates were fetched and built for the host's Rust
        config = config.model_copy(update={"sandbox": "bubblewrap"})
    done = programs.run_untrusted(argv, folder, config, readable=readable, env=env, timeout=timeout)
    if done.exit_code and re.search(r"linker `cc` not found", done.stdout + done.stderr):
        raise Missing("a C linker", "sudo apt install build-essential")
    return done


def cause(done: Finished) -> str:
    """Cargo's first error, with what it gives as the cause."""
    start = re.search(r"^error\b.*", done.stderr, re.M | re.S)
    if not start:
        return programs.last_words(done)
    words = re.sub(r" of package `stand-in.*", "", start[0]).split()
    return redact(" ".join(words)[:400])


def _stand_ins(members: Mapping[str, Table]) -> list[Table]:
    """Packages with the members' dependencies from the registry, and with nothing else of theirs."""

    def from_registry(holder: Table) -> Table:
        tables = {s: {n: e for n, e in table_in(holder, s).items() if "path" not in e} for s in SECTIONS}
        return {
            s: {n: {k: v for k, v in e.items() if k != "optional"} for n, e in t.items()}
            for s, t in tables.items()
            if t
        }

    stand_ins = []
    for manifest in members.values():
        stand_in = from_registry(manifest)
        stand_in["target"] = {key: from_registry(holder) for key, holder in table_in(manifest, "target").items()}
        names = {name for table in dependency_tables(stand_in) for name in table}
        lists = [listed for listed in table_in(manifest, "features").values() if isinstance(listed, list)]
        turned_on = {str(feature).replace("?", "") for listed in lists for feature in listed}
        stand_in["features"] = {"all": sorted(f for f in turned_on if "/" in f and f.partition("/")[0] in names)}
        stand_ins.append(stand_in)
    return stand_ins


def _stand_in_files(members: Mapping[str, Table]) -> dict[str, str]:
    packages = {
        f"m{number}": {"package": {"name": f"stand-in-{number}", "version": "0.0.0", "edition": "2021"}, **stand_in}
        for number, stand_in in enumerate(_stand_ins(members))
    }
    return {**workspace(packages), **{f"project/{folder}/src/lib.rs": "#![no_std]\n" for folder in packages}}

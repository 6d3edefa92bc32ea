"""npm packages: which ones code uses, and installing them with their scripts off."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from skilljudge.checks.code.packages import Registry, Wanted, cache_folder, cached_folder
from skilljudge.checks.code.programs import find_program, run_trusted
from skilljudge.checks.code.report import broken
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.files.data import parse_json
from skilljudge.sandbox.redact import redact

GET_NODE = "sudo apt install nodejs npm"
TYPES_APART = ("react", "react-dom", "express", "cors")

_SCAFFOLDING = (*TYPES_APART, "next", "dotenv")
_BUILT_IN = re.compile(
    "assert|async_hooks|buffer|child_process|cluster|console|constants|crypto|dgram|diagnostics_channel|dns|domain|"
    "events|fs|http|http2|https|inspector|module|net|os|path|perf_hooks|process|punycode|querystring|readline|repl|"
    "stream|string_decoder|sys|timers|tls|trace_events|tty|url|util|v8|vm|wasi|worker_threads|zlib"
)
_NAME = r"(?:@[a-z\d][\w.-]*/)?[a-z\d][\w.-]*"
# Anything else, such as a URL, a folder or an alias, would bring another package than the one that was vouched for.
_RANGE = re.compile(r"(?:[\^~<>=]*\d+(?:\.(?:\d+|x|\*)){0,2}(?:-[a-z]+(?:\.?\d+)*)?(?: \|\| | |$))+")
_IMPORT = re.compile(
    r"""//[^\n]*|/\*.*?\*/|(?<![.\w])(?:from\s*|import\s*\(?\s*|require\s*\(\s*)["'](?P<module>[^"'\n]+)["']"""
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`""",
    re.S,
)
_INSTALL = re.compile(r"\b(?:npm (?:install|i|add)|(?:pnpm|yarn|bun) add) ((?:[^\n#;&|\\]|\\\n)*)")
_OPTIONS = (
    "--ignore-scripts",
    "--no-audit",
    "--no-fund",
    "--no-update-notifier",
    "--fetch-retry-maxtimeout=3000",
    "--fetch-retry-mintimeout=1000",
)


@dataclass(frozen=True)
class Installed:
    """Packages that were resolved together."""

    modules: Path
    versions: dict[str, str]  # one that the registry lacks is not among them


def imports(code: str) -> list[str]:
    """The modules that the code imports, comments and strings aside."""
    return [found["module"] for found in _IMPORT.finditer(code) if found["module"]]


def package_of(module: str) -> str | None:
    found = re.fullmatch(rf"({_NAME})(/.*)?", module)
    return found[1] if found and not _BUILT_IN.fullmatch(found[1]) else None


def types_package(name: str) -> str:
    return "@types/" + name.removeprefix("@").replace("/", "__")


def lenient_json(text: str) -> dict[str, Any]:
    """An object in JSON with comments. It is empty if the text is none."""
    try:
        value = parse_json(text, Path())
    except InputError:
        return {}
    return value if isinstance(value, dict) else {}


def used_in(path: str, language: str | None, text: str) -> Wanted:
    specs: list[tuple[str, Any]] = []
    if language in ("typescript", "javascript", "jsx"):
        specs = [(package_of(module) or "", "") for module in imports(text)]
    elif language == "shell":
        words = [word.strip("\"'") for arguments in _INSTALL.findall(text) for word in arguments.split()]
        specs = [(found[1], found[2]) for word in words if (found := re.fullmatch(rf"({_NAME})(?:@(.*))?", word))]
    elif language == "json" and "ependencies" in text:
        tables = [lenient_json(text).get(key) for key in ("devDependencies", "dependencies")]
        specs = [spec for table in tables if isinstance(table, dict) for spec in table.items()]
    return {
        name: version if isinstance(version, str) and _RANGE.fullmatch(version) else ""
        for name, version in specs
        if re.fullmatch(_NAME, name)
    }


NPM = Registry(_SCAFFOLDING, used_in)


def install(wanted: Wanted, config: Config, *, optional: Collection[str] = (), binaries: bool = False) -> Installed:
    """Install the packages once. One that is `optional` may be missing from the registry."""

    def fill(folder: Path) -> None:
        npm = find_program("npm", config, GET_NODE)
        (folder / "package.json").write_text('{"private": true}')
        if (config.root / ".npmrc").is_file():
            (folder / ".npmrc").symlink_to(config.root / ".npmrc")  # a link, since it may hold a token
        argv: list[str | Path] = [
            npm,
            "install",
            "--prefix",
            folder,
            "--cache",
            cache_folder("npm-downloads"),
            *_OPTIONS,
        ]
        argv += ["--include=optional" if binaries else "--omit=optional"]
        left, retries = dict(wanted), {"ETARGET": "--prefer-online", "ERESOLVE": "--legacy-peer-deps"}
        argv += ["--prefer-offline"]
        while left:
            # With no tag, npm falls back to an older major when this Node is too old for the newest.
            specs = [f"{name}@{version or 'latest'}" for name, version in left.items()]
            done = run_trusted([*argv, *specs], folder, config.machine.timeout)
            if done.exit_code == 0:
                return
            said = done.stderr.replace("%2f", "/").replace("%2F", "/")
            code = "".join(re.findall(r"^npm (?:error|ERR!) code (\w+)", said, re.M)[:1])
            absent = [name for name in optional if re.search(rf"[/' ]{re.escape(name)}(@| - |\s*$)", said, re.M)]
            if code in retries:
                argv = [word for word in argv if word != "--prefer-offline"] + [retries.pop(code)]
            elif code in ("E404", "E403", "ETARGET") and left.keys() & absent:
                left = {name: version for name, version in left.items() if name not in absent}
            else:
                raise broken(f"npm could not install {', '.join(left)}: {_cause(said)}")

    modules = cached_folder("npm", (wanted, sorted(optional), binaries), fill) / "node_modules"
    return Installed(modules, {name: version for name in wanted if (version := version_in(modules / name))})


def version_in(package: Path) -> str | None:
    try:
        return str(orjson.loads((package / "package.json").read_bytes())["version"])
    except (OSError, ValueError, KeyError):
        return None


def _cause(output: str) -> str:
    lines = re.findall(r"^npm (?:error|ERR!) (?!A complete log|syscall|errno)(.+)", output, re.M)
    return redact(" ".join(lines[:2] or output.split())[:300])

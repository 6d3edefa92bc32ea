"""What an answer in TypeScript assumes is there: compiler options, packages, and files that its imports lead to."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from skilljudge.checks.code.packages import npm
from skilljudge.checks.code.packages.vouching import Vouched, Wanted, refusal
from skilljudge.checks.code.project.source import Source, file_language
from skilljudge.checks.code.toolchains import tsc
from skilljudge.checks.code.toolchains.base import Job

_USES_NODE = re.compile(
    r"\b((process|module|global|NodeJS)\.\w|require[(.]|(Buffer|__dirname|__filename|setImmediate)\b)"
)
_HARMLESS_OPTIONS = ("experimentalDecorators", "emitDecoratorMetadata")
_STRICTNESS_OPTIONS = ("strict", "noImplicitAny", "strictNullChecks", "noUncheckedIndexedAccess")


def compiler_options(job: Job, vouched: Vouched) -> dict[str, Any]:
    """Of a tsconfig.json, what says how to read the code. Only the scenario's own may say how strictly."""
    folders = sorted({"", *(path.partition("/")[0] for path in job.project.sources if "/" in path)})
    folders += [posixpath.dirname(path) for path in job.files if path.endswith("/package.json")]
    homes = [posixpath.join(".", folder, below, "*") for folder in folders for below in ("", "src")]
    options: dict[str, Any] = {"paths": {"@/*": homes, "~/*": homes}}
    packages = (*vouched.named, *vouched.used)
    for path in (path for path in job.files if posixpath.basename(path) == "tsconfig.json"):
        stated = _stated_options(job.files[path])
        options |= {key: True for key in _HARMLESS_OPTIONS if stated.get(key) is True}
        for alias, places in _aliases(stated, posixpath.dirname(path), job):
            if not any(fnmatchcase(name, alias) or fnmatchcase(npm.package_of(alias) or "", name) for name in packages):
                options["paths"][alias] = places
    given = _stated_options(job.fixtures.get("tsconfig.json", b"{}"))
    return options | {key: given[key] for key in _STRICTNESS_OPTIONS if isinstance(given.get(key), bool)}


def packages_to_install(job: Job, sources: list[Source], aliases: dict[str, Any], vouched: Vouched) -> Wanted:
    """Raises Unmeasured if nobody vouches for one."""

    def imported(code: str) -> set[str]:
        modules = [m for m in npm.imports(code) if not any(fnmatchcase(m, alias) for alias in aliases)]
        return {npm.package_of(module) or "" for module in modules if not module.startswith(".")}

    texts = {source.path: source.text for source in sources}
    names = tsc.implied_packages(texts).union(*map(imported, texts.values()))  # "" stands for Node's own modules
    if unvouched := [name for name in names if name and not vouched.allows(name)]:
        raise refusal(unvouched)
    for path, data in job.fixtures.items():  # the agent's code may lean on their types
        if file_language(path) == "typescript":
            names |= imported(data.decode(errors="replace"))
    if not names and not any(_USES_NODE.search(text) for text in texts.values()):
        return {}
    asked: Wanted = {}
    for source in job.project.written_in("shell") + job.project.written_in("json"):
        asked |= {name: pin for name, pin in npm.used_in(source.path, source.language, source.text).items() if pin}
    return tsc.with_types({name: vouched.version(name, asked.get(name, "")) for name in sorted(names) if name})


def _stated_options(tsconfig: bytes) -> dict[str, Any]:
    options = npm.lenient_json(tsconfig.decode(errors="replace")).get("compilerOptions")
    return options if isinstance(options, dict) else {}


def _aliases(stated: dict[str, Any], folder: str, job: Job) -> Iterator[tuple[str, list[str]]]:
    """`paths` and `baseUrl`, which TypeScript 7 no longer takes, as `paths` from the project's root."""
    base = posixpath.normpath(posixpath.join(folder, str(stated.get("baseUrl", "."))))
    paths = dict(stated["paths"]) if isinstance(stated.get("paths"), dict) else {}
    if "baseUrl" in stated:
        below = [posixpath.relpath(f"/{path}", f"/{base}").split("/") for path in job.files]
        paths = {f"{parts[0]}/*": [f"{parts[0]}/*"] for parts in below if parts[1:] and parts[0] != ".."} | paths
    for alias, targets in paths.items():
        listed = targets if isinstance(targets, list) else []
        places = [posixpath.normpath(posixpath.join(base, str(target))) for target in listed]
        places = [f"./{place}" for place in places if not place.startswith(("/", "..")) and place.count("*") < 2]
        if places and alias.count("*") < 2:
            yield alias, places

"""Putting Rust code where Cargo looks for it. An answer often names no file, or only `lib.rs`."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from skilljudge.checks.code import excerpts
from skilljudge.checks.code.source import Source

_IN_A_CRATE = re.compile(r"(?:(.*?)/)??(?:(?:src|tests|examples|benches)/.*|build\.rs)")
_IS_TEST = re.compile(r"\A(?:\s*(?://.*|use [^;]*;|extern crate \w+;))*\s*#!?\[(?:cfg\(test\)|test)\]")
_TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\s*mod \w+\s*\{", re.M)
_TEST = re.compile(r"^#\[test\]", re.M)
_OF_THE_CRATE = re.compile(r"^use (?:super|crate)::", re.M)
_ITEM = re.compile(r"^(?:pub(?:\(\w+\))? )?(?:async )?(?:fn|struct|enum|trait|impl|mod|const|static|type)\b", re.M)
_STATEMENT = re.compile(r"^(?:let |[a-z_]\w*[.(]|[a-z_]+!\()", re.M)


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

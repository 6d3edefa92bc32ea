"""Rust: `cargo build`, for the target that the string names, and `cargo test`."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from skilljudge.checks.code import programs
from skilljudge.checks.code.report import Missing, Problem, Report, Unmeasured, broken, counted
from skilljudge.checks.code.rust import crates
from skilljudge.checks.code.rust.layout import BadManifest, Crates, Manifests, arrange
from skilljudge.checks.code.source import Source
from skilljudge.checks.code.toolchain import Submission, Toolchain
from skilljudge.core.config import Config
from skilljudge.core.files.paths import read_plain_file
from skilljudge.core.files.text import MEGABYTE
from skilljudge.core.results.records import Outcome
from skilljudge.sandbox.process import Finished

_GET_RUST = "rustup toolchain install stable (rustup is at https://rustup.rs)"
_STEERS_CARGO = re.compile(r"(^|/)(Cargo\.(toml|lock)|rust-toolchain(\.toml)?|\.cargo/.*)$")
_RESULT = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed", re.M)
_PANIC = re.compile(r"panicked at project/(.+?):(\d+):\d+:\n(.*)")


class Cargo(Toolchain):
    subject = "Rust"
    languages = ("rust",)
    executes = True  # a build runs build scripts and macros

    def __init__(self, *, tests: bool, target: str | None = None, release: bool = False) -> None:
        self.tests, self.target = tests, target
        self.name = f"cargo ({target})" if target else "cargo"
        self.options = ["--release"] if release else []
        if target:
            self.options += ["--target", target]

    def takes(self, path: str, text: str | None = None) -> bool:
        return path.endswith(".rs") or (text is None and path.endswith("Cargo.toml"))

    def sources(self, submission: Submission) -> list[Source]:
        return list(self._arranged(submission).sources.values())

    def probe(self, config: Config) -> str:
        return self._rust(config).version

    def examine(self, submission: Submission, sources: list[Source]) -> Report:
        rust, arranged = self._rust(submission.config), self._arranged(submission)
        files = _files(submission, arranged)
        try:
            members = Manifests(files, _unplaced_manifests(submission, arranged), submission.vouched(crates.CRATES)).of(
                arranged.folders
            )
        except BadManifest as bad:
            return Report(list(arranged.sources), [bad.problem])
        fetched = crates.fetch(members, rust, submission.config)
        key = (self.name, self.tests, self.options, rust, members, fetched)
        return submission.cached_report(key, lambda: self._run(submission, arranged, members, fetched, rust))

    def _arranged(self, submission: Submission) -> Crates:
        sources, events = submission.project.written_in("rust"), submission.context.facts.events
        said = {source.path for source in sources if events[source.origins[0].event].kind == "message"}
        return arrange(sources, submission.files, said) if sources else Crates()

    def _rust(self, config: Config) -> crates.Rust:
        rustc = programs.find_program("rustc", config, _GET_RUST)
        sysroot, version = _ask(rustc, config.root, "--print", "sysroot"), _ask(rustc, config.root, "--version")
        if not sysroot or not version:
            raise Missing("a Rust toolchain", _GET_RUST)
        if self.target:
            if not (libraries := _ask(rustc, config.root, "--print", "target-libdir", "--target", self.target)):
                raise Missing(f"a Rust that knows the target {self.target}", "rustup update")
            if not any(Path(libraries).glob("libcore-*")):
                raise Missing(f"the Rust target {self.target}", f"rustup target add {self.target}")
        own = Path(sysroot, "bin")
        has_cargo = (own / "cargo").exists() and "cargo" not in config.machine.tools
        cargo = own / "cargo" if has_cargo else programs.find_program("cargo", config, _GET_RUST)
        return crates.Rust(
            cargo, own / "rustc" if (own / "rustc").exists() else rustc, Path(sysroot), version.split()[1]
        )

    def _run(
        self,
        submission: Submission,
        arranged: Crates,
        members: dict[str, Any],
        fetched: crates.Fetched,
        rust: crates.Rust,
    ) -> Report:
        config, summary = submission.config, f"built for {self.target or 'this machine'}"
        build = [*(["test", "--no-run"] if self.tests else ["build"]), *self.options]
        built = crates.prebuild(members, fetched, build, rust, config) if fetched.vendor else None
        files = {path: data for path, data in _files(submission, arranged).items() if not _STEERS_CARGO.search(path)}
        with programs.scratch_project(files) as folder:
            programs.write_files(folder.parent, crates.workspace(members))
            if built:
                crates.borrow_build(built, folder.parent / "target")
            done = crates.run_cargo([*build, "--message-format=json"], folder, fetched, rust, config, built=built)
            problems = _build_problems(done, folder, config)
            checked = list(arranged.sources) if problems else _compiled(folder, arranged)
            if not problems and not self.tests:  # a build reads such a file, and compiles none of it
                checked = [path for path in checked if "#![cfg(test)]" not in arranged.sources[path].text]
            if not checked:
                checked = list(arranged.sources)
                problems = [Problem("none of the agent's Rust is part of a crate's build")]
            if self.tests and not problems:
                done = crates.run_cargo(
                    ["test", "--no-fail-fast", *self.options], folder, fetched, rust, config, built=built
                )
                problems, summary = _test_problems(done, config)
        apart = [path for path in arranged.sources if path not in checked and "test" not in path]
        notes = [f"{', '.join(apart)} is part of no crate, so it was not compiled"] if apart else []
        return Report(
            checked, problems, {"rustc": rust.version, **fetched.versions}, notes, arranged.fragments, summary=summary
        )


def bind(text: str, config: Config) -> list[Toolchain]:
    named = re.search(r"--target[ =]`?([\w.-]*\w)", text) or re.search(r"\b(wasm32[\w-]*-\w+)", text)
    target, release = named[1] if named else None, "--release" in text
    tests = re.search(r"\bcargo test\b|\bRust\b.*\btests? (pass|run)", text)
    builds = re.search(r"\bcargo (build|check)\b", text) or (
        not tests and re.search(r"\bRust\b.*\b(compiles?|builds?)\b", text)
    )
    found: list[Toolchain] = [Cargo(tests=False, target=target, release=release)] if builds else []
    if tests:
        found.append(Cargo(tests=True) if builds else Cargo(tests=True, target=target, release=release))
    return found


@cache
def _ask(rustc: Path, root: Path, *arguments: str) -> str:
    done = programs.run_trusted([rustc, *arguments], root, 60, {"RUSTUP_AUTO_INSTALL": "0"})
    return "" if done.exit_code else done.stdout.strip()


def _files(submission: Submission, arranged: Crates) -> dict[str, bytes]:
    moved = {source.path for source in submission.project.written_in("rust")}
    files = {path: data for path, data in submission.files.items() if path not in moved}
    files |= {path: source.text.encode(errors="replace") for path, source in arranged.sources.items()}
    for root, module in arranged.test_modules:
        if not re.search(rf"\bmod {re.escape(module)}\b".encode(), files.get(root, b"")):
            files[root] = files.get(root, b"") + f"\n#[cfg(test)]\nmod {module};\n".encode()
    return files


def _unplaced_manifests(submission: Submission, arranged: Crates) -> list[str]:
    """Manifests in the answer that lie beside no code."""
    beside_code = {f"{folder}/Cargo.toml".lstrip("/") for folder in arranged.folders}
    return [
        source.path
        for source in submission.project.written_in("toml")
        if (not source.named or (source.path.endswith("Cargo.toml") and source.path not in beside_code))
        and re.search(r"^\[(package|(dev-)?dependencies)\]", source.text, re.M)
    ]


def _build_problems(done: Finished, folder: Path, config: Config) -> list[Problem]:
    programs.require_ending(done, "the build", config.machine.timeout)
    if done.exit_code == 0:
        return []
    _require_no_signal(done, "the build")
    problems = list(dict.fromkeys(_diagnostics(done.stdout)))
    return problems or [Problem(crates.cause(done).replace(f"{folder}/", "").replace(str(folder), "."))]


def _diagnostics(output: str) -> Iterator[Problem]:
    for line in output.split("\n"):
        try:
            record = orjson.loads(line)
            message = record["message"]
        except (ValueError, KeyError, TypeError):
            continue
        if message["level"] != "error" or message["message"].startswith("aborting due to"):
            continue
        if not record["package_id"].count("path+file"):
            raise broken(f"the dependency {record['target']['name']} does not build: {message['message']}")
        span = next((span for span in message["spans"] if span["is_primary"]), None)
        while span and not span["file_name"].startswith("project/"):
            span = (span["expansion"] or {}).get("span")
        code = (message["code"] or {}).get("code", "")
        path, number = (span["file_name"].removeprefix("project/"), span["line_start"]) if span else (None, None)
        yield Problem(f"{code} {message['message'][:300]}".strip(), path, number, code)


def _compiled(folder: Path, arranged: Crates) -> list[str]:
    """The agent's files that the compiler read, by its own record."""
    records = [path.relative_to(folder.parent) for path in (folder.parent / "target").rglob("*.d")]
    read = b" ".join(read_plain_file(folder.parent, path, MEGABYTE) or b"" for path in records)
    return [path for path in arranged.sources if f"project/{path}".replace(" ", "\\ ").encode() in read]


def _test_problems(done: Finished, config: Config) -> tuple[list[Problem], str]:
    programs.require_ending(done, "the tests", config.machine.timeout)
    problems = []
    for name, output in re.findall(r"^---- (.+?) stdout ----\n(.*?)(?=^---- |^failures:)", done.stdout, re.M | re.S):
        if panic := _PANIC.search(output):
            problems.append(Problem(f"test {name} failed: {panic[3][:200]}", panic[1], int(panic[2])))
        else:
            said = re.sub(r"thread '.*panicked at .*|note: run with .*", "", output)
            problems.append(Problem(f"test {name} failed: {' '.join(said.split())[:200]}"))
    results = _RESULT.findall(done.stdout)
    passed = sum(int(count) for count, _ in results)
    if not problems:
        _require_no_signal(done, "a test")
        if done.exit_code:
            problems.append(Problem(crates.cause(done)))
        elif len(results) < len(re.findall(r"^running \d+ tests?$", done.stdout, re.M)):
            problems.append(Problem("a test ended the process before the others had run"))
        elif not passed:
            problems.append(Problem("no test ran"))
    return problems, f"{counted(passed, 'test')} passed"


def _require_no_signal(done: Finished, what: str) -> None:
    if "overflowed its stack" not in done.stderr and (signal := re.search(r"\(signal: \d+, (SIG\w+)", done.stderr)):
        raise Unmeasured(Outcome.broke("agent", f"{what} was ended by {signal[1]}, perhaps at the limit on memory"))

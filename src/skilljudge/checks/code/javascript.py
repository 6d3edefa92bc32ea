"""JavaScript's syntax: `node --check`."""

import re
from collections.abc import Iterator
from pathlib import Path

from skilljudge.checks.code.excerpts import has_imports, without_dots
from skilljudge.checks.code.programs import find_program, last_words, run_parser, version_of
from skilljudge.checks.code.report import Problem, broken
from skilljudge.checks.code.toolchain import Parser, Toolchain, asks_to_parse
from skilljudge.checks.code.typescript.npm import GET_NODE
from skilljudge.core.config import Config


class JavaScript(Parser):
    name = "node"
    subject = "JavaScript"
    languages = ("javascript",)

    def probe(self, config: Config) -> str:
        return version_of(find_program("node", config, GET_NODE))

    def parse(self, path: str, text: str, config: Config) -> Problem | None:
        node = find_program("node", config, GET_NODE)
        # Left to guess, Node passes any `.js` file that looks like a module without parsing it.
        is_module = path.endswith(".mjs") or re.search(r"^\s*(import\b[^(]|export\b)", text, re.M)
        kinds = ["commonjs"] if path.endswith(".cjs") else ["module"] if is_module else ["module", "commonjs"]
        for kind in kinds:
            done = run_parser([node, "--check", f"--input-type={kind}"], Path("/"), config, text)
            if done.exit_code == 0:
                return None
        if not (error := re.search(r"^SyntaxError: (.*)", done.stderr, re.M)):
            raise broken(f"node: {last_words(done)}")
        line = re.search(r"^\[stdin\]:(\d+)", done.stderr, re.M)
        return Problem(error[1], path, int(line[1]) if line else None)

    def completions(self, text: str) -> Iterator[str]:
        yield (text := without_dots(text))
        if not has_imports(text):
            yield re.sub(r"(?m)^(const|let) ", "var ", text)  # alternatives, side by side
            yield from (f"({{\n{text}\n}})", f"class A {{\n{text}\n}}", f"async function f() {{\n{text}\n}}")


def bind(text: str, config: Config) -> list[Toolchain]:
    named = re.search(r"\bnode (--check|-c)\b", text)
    return [JavaScript()] if named or asks_to_parse(text, "javascript|(?<![.])js") else []

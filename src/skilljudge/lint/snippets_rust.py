"""Building a skill's Rust, a block at a time, as if an agent had answered with it."""

import re

from skilljudge.checks.code.check import CodePasses
from skilljudge.checks.code.packages.crates import crate_roots
from skilljudge.checks.code.project.excerpts import declared_names, has_imports
from skilljudge.checks.code.project.rust_layout import is_whole
from skilljudge.checks.code.report import Unmeasured
from skilljudge.checks.code.toolchains.rust import Cargo
from skilljudge.core.config import Config
from skilljudge.core.files.text import read_text
from skilljudge.core.results.cache import Cache
from skilljudge.core.scenario import GradingContext, Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.lint.snippets_blocks import Fault, Snippet, preamble_of
from skilljudge.transcripts.extract.extraction import extract
from skilljudge.transcripts.read import answer_transcript

_LEANS_ON_OTHERS = re.compile(r"E0(40[5-7]|412|42[2-58]|43[23]|252|255|531|583)\b|cannot find ")


def check_rust(skill: Skill, snippets: list[Snippet], config: Config, cache: Cache) -> tuple[list[Fault], int]:
    """The errors, and how many blocks were left because they need crates. A preamble asks for those to be built."""
    path = preamble_of(skill, "rust", config)
    preamble = read_text(path) if path else ""
    whole = [s for s in snippets if is_whole(s.code) and not s.is_fragment and not re.search(r"#!?\[.*test\b", s.code)]
    whole = [s for s in whole if preamble or has_imports(s.code) or "fn main(" in s.code]
    chosen = [snippet for snippet in whole if preamble or not crate_roots(snippet.code)]
    scenario = Scenario(id="snippets", query="", skills=(skill.name,), packages=tuple(crate_roots(preamble)))
    faults = []
    for snippet in chosen:
        # After the block, so that its lines stay put and its inner attributes stay first.
        code = snippet.code + ("" if declared_names(preamble) & declared_names(snippet.code) else preamble)
        facts = extract(answer_transcript(f"## src/lib.rs\n\n``````rust\n\n{code}\n``````\n"))
        outcome = CodePasses("", (Cargo(tests=False),)).grade(GradingContext(scenario, facts, config, cache, (skill,)))
        if outcome.status not in ("pass", "fail"):
            raise Unmeasured(outcome)
        errors = outcome.details.get("errors", [])
        if not any(_LEANS_ON_OTHERS.match(error["message"]) for error in errors):
            faults += [Fault(snippet, error["line"] - 1, error["message"]) for error in errors if error["line"]]
    return faults, len(whole) - len(chosen)

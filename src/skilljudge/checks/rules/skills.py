"""Rules about skills: which were loaded, which of their files were read, which of their scripts were run."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from skilljudge.checks.rules.matching import commands_of, path_matches, was_made
from skilljudge.checks.visibility import unseen
from skilljudge.core.events import ToolCall
from skilljudge.core.facts import Facts, same_skill
from skilljudge.core.results.records import Outcome
from skilljudge.core.rules import SkillFileRule, SkillRule
from skilljudge.core.scenario import GradingContext
from skilljudge.transcripts.extract.shell import join_path

_RUNNER = re.compile(
    r"(python|pypy)[\d.]*|(ba|z|da)?sh|source|\.|node|bunx?|deno|npx|tsx|ts-node|ruby|perl|php|pwsh|Rscript"
    r"|uv|pipx|poetry|go|run"
)
_RUNS_NO_FILE = {"-m", "-c", "-n", "--check"}


def grade_skill(rule: SkillRule, context: GradingContext) -> Outcome:
    facts, scenario = context.facts, context.scenario
    uses = [
        use
        for use in facts.skill_uses
        if any(same_skill(use.name, name) or fnmatchcase(use.name, name) for name in rule.skills)
    ]
    loaded = next((use for use in uses if use.outcome == "loaded"), None)
    # Only a query that names a skill can force its load.
    turns = "\n".join((scenario.query, *scenario.user.lines))
    forceable = any(re.search(rf"(^/|\$)(\S+:)?{re.escape(name)}\b", turns, re.M) for name in rule.skills)
    hidden = unseen(facts, "forced_loads") if forceable else unseen(facts)
    if rule.type == "skill_loaded":
        if loaded:
            return Outcome.passed(loaded.evidence, reason=f"loaded {loaded.name}")
        return hidden or Outcome.failed(f"never loaded; loaded: {', '.join(facts.loaded_names) or 'none'}")
    if use := loaded or next(iter(uses), None):
        return Outcome.failed(f"{'loaded' if loaded else 'tried to load'} {use.name}", use.evidence)
    return hidden or Outcome.passed_by_absence("neither loaded nor tried")


def grade_skill_file(rule: SkillFileRule, context: GradingContext) -> Outcome:
    facts = context.facts
    if rule.type == "file_read":
        if read := next((read for read in facts.reads if path_matches(rule.file, read.path)), None):
            return Outcome.passed(read.evidence)
        return unseen(facts) or Outcome.failed(f"{rule.file} was never read")
    for event in facts.calls:
        for command, match in commands_of(event, event.call) if event.call else ():
            path = join_path(join_path(match.call.cwd, command.cwd), _script(command.argv))
            if (
                was_made(match.call, facts)
                and path_matches(rule.file, path)
                and not _not_found(facts, match.call, path)
            ):
                return Outcome.passed(match.evidence)
    return unseen(facts) or Outcome.failed(f"{rule.file} was never run")


def _script(argv: Sequence[str]) -> str:
    """The file that a command runs: its program, or what its interpreter is given."""
    for before, word in zip(("", *argv), argv, strict=False):
        if word in _RUNS_NO_FILE:
            break
        if not (word.startswith("-") or before == "--with" or _RUNNER.fullmatch(posixpath.basename(word))):
            return word
    return ""


def _not_found(facts: Facts, call: ToolCall, path: str) -> bool:
    """Whether the output says that the script is not there, as when the agent guessed its folder wrongly."""
    complaint = rf"{re.escape(posixpath.basename(path))}'?: .*(No such file|not found|Permission denied)"
    missing = rf"Cannot find module '.*{re.escape(posixpath.basename(path))}'"
    return bool(call.result and re.search(f"{complaint}|{missing}", facts.events[call.result.event].text))

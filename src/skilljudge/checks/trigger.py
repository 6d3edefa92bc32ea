"""Did the right skills load, and only where they should?"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from skilljudge.checks.skilled import Companion
from skilljudge.checks.visibility import lost_events
from skilljudge.core.events import Evidence
from skilljudge.core.facts import Facts, same_skill
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import GradingContext
from skilljudge.transcripts.extract.arrivals import searched_files


def _unseen(context: GradingContext, forced: Sequence[str] = ()) -> Outcome | None:
    """Why finding nothing in this transcript would show nothing."""
    spots = context.facts.transcript.blind_spots
    turns = "\n".join((context.scenario.query, *context.scenario.user.lines))
    if "tool_events" in spots:
        return Outcome.skipped("unreadable", "this transcript has no tool events, so it cannot show that")
    if "subagent_calls" in spots:
        return Outcome.skipped("unreadable", "not seen, but a subagent ran and this transcript hides its calls")
    if "forced_loads" in spots and any(re.search(rf"(?:^/|\$){re.escape(name)}\b", turns, re.M) for name in forced):
        return Outcome.skipped("unreadable", "the query forces a skill by name, and this format hides such loads")
    return lost_events(context.facts)


@dataclass(frozen=True)
class SkillLoaded:
    """The agent loaded this skill, under any of its names."""

    names: tuple[str, ...]

    def grade(self, context: GradingContext) -> Outcome:
        facts, name = context.facts, self.names[0]
        uses = [use for use in facts.skill_uses if any(same_skill(use.name, wanted) for wanted in self.names)]
        first = {use.outcome: use for use in reversed(uses)}
        if load := first.get("loaded"):
            return Outcome.passed(load.evidence, reason=f"loaded ({load.how})")
        if denial := first.get("denied"):
            return Outcome.refused(name, denial.evidence)
        if unseen := _unseen(context, self.names):
            return unseen
        if failure := first.get("failed"):
            return Outcome.failed(f"the agent tried to load {name}, and the load failed", failure.evidence)
        return Outcome.failed(f"{name} never loaded; loaded: {', '.join(facts.loaded_names) or 'none'}")


@dataclass(frozen=True)
class NoSkillTried:
    """None of these skills was loaded or tried. With no names to go by, any skill counts."""

    names: tuple[str, ...]
    whole_suite: bool = True

    def grade(self, context: GradingContext) -> Outcome:
        facts = context.facts
        names = (*self.names, *recorded_suite(facts)) if self.whole_suite else self.names
        for use in facts.skill_uses:
            if not names or any(same_skill(use.name, name) for name in names):
                what = "loaded" if use.outcome == "loaded" else "was tried, though it did not load"
                return Outcome.failed(f"{use.name} {what} ({use.how})", use.evidence)
        others = f"; others that loaded: {', '.join(facts.loaded_names)}" if facts.loaded_names else ""
        return _unseen(context, names) or Outcome.passed_by_absence(f"no such load was tried{others}")


@dataclass(frozen=True)
class CompanionRead:
    """The agent read this file of a skill."""

    file: Companion

    def grade(self, context: GradingContext) -> Outcome:
        facts, shown = context.facts, f"{self.file.skill}/{self.file.path}"
        owners = {
            self.file.skill,
            *(n for skill in context.skills if self.file.skill in skill.names for n in skill.names),
        }
        below = self.file.path.lower().split("/")

        def is_it(path: str | None) -> bool:
            """A shell may have read it by a glob, such as `references/*.md`, if that names the skill."""
            owner, *rest = f"/{path}".replace("\\", "/").lower().split("/")[-len(below) - 1 :]
            alike = (name == spelled or fnmatchcase(name, spelled) for name, spelled in zip(below, rest, strict=False))
            return owner in map(str.lower, owners) and all(alike)

        if read := next((read for read in facts.reads if is_it(read.path)), None):
            return Outcome.passed(read.evidence, reason=f"read {shown}")
        for event in facts.calls:
            if (call := event.call) and call.result and call.result.denied and is_it(call.path):
                return Outcome.refused(shown, Evidence.of(event))
        return _unseen(context) or Outcome.failed(f"{shown} was never read")


def recorded_suite(facts: Facts) -> Sequence[str]:
    """The names of the suite's skills when the trial was launched, if we launched it."""
    metadata = facts.transcript.metadata
    return metadata.suite_skills if metadata else ()


def contamination(facts: Facts, skill_names: Sequence[str]) -> str | None:
    """How one of the suite's skills reached a trial that should have had none, if one did."""
    searched = searched_files(facts)
    for name in (*skill_names, *recorded_suite(facts)):
        if any(same_skill(offered, name) for offered in facts.transcript.skills_offered or ()):
            return f"{name} was on offer"
        if facts.load_of(name):
            return f"{name} was loaded"
        if read := next((read for read in facts.reads if f"skills/{name}/" in read.path), None):
            return f"{read.path} was read"
        if path := next((path for path in searched if f"skills/{name}/" in path.replace("\\", "/")), None):
            return f"a search showed lines of {path}"
    return None

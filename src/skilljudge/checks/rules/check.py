"""From a rule to its check: how it reads, and what grades it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from skilljudge.checks.rules import calls, chains, output, skills, turns
from skilljudge.checks.rules.matching import PatternError, describe, path_matches
from skilljudge.core import rules
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Check, GradingContext, Scenario

_GRADERS: dict[type, Callable[[Any, GradingContext], Outcome]] = {
    rules.TextRule: output.grade_text,
    rules.FileRule: output.grade_file,
    rules.SchemaRule: output.grade_schema,
    rules.CalledRule: calls.grade_called,
    rules.OrderRule: calls.grade_order,
    rules.NotBeforeRule: calls.grade_not_before,
    rules.SkillFileRule: skills.grade_skill_file,
    rules.SkillRule: skills.grade_skill,
    rules.CapRule: calls.grade_cap,
    rules.StepRule: calls.grade_step,
    rules.ForbiddenCallRule: calls.grade_forbidden,
    rules.PassesOnRule: chains.grade_passes_on,
    rules.ArgumentsRule: calls.grade_arguments,
}
_PROHIBITIONS = ("lacks", "file_absent", "never_called", "not_before", "skill_not_loaded", "forbidden_call")


@dataclass(frozen=True)
class Follows:
    """The agent kept to this rule."""

    rule: rules.Rule | rules.ToolRule

    def grade(self, context: GradingContext) -> Outcome:
        rule = self.rule
        grade = partial(_GRADERS[type(rule)], rule)
        try:
            if rule.turn:
                return turns.grade_in_turn(rule.turn, grade, context, _forbids(rule), _reads_only_files(rule))
            return grade(context)
        except PatternError as error:
            return Outcome.broke("input", str(error))


def rule_check(rule: rules.Rule | rules.ToolRule, number: int, scenario: Scenario) -> Check:
    return Check(
        rule.id or f"r{number}",
        "machine",
        rule.text or _wording(rule) + (f" in turn {rule.turn}" if rule.turn else ""),
        Follows(rule),
        rule.weight,
        skilled_only=_needs_skill(rule, scenario) if rule.skilled_only is None else rule.skilled_only,
        forbids=rule.type in _PROHIBITIONS,
        facet=rule.facet,
    )


def _forbids(rule: rules.Rule | rules.ToolRule) -> bool:
    """Whether doing nothing keeps it."""
    match rule:
        case rules.CalledRule():
            return calls.bounds(rule)[0] == 0
        case rules.TextRule(count=0) | rules.CapRule():
            return True
    return rule.type in _PROHIBITIONS


def _reads_only_files(rule: rules.Rule | rules.ToolRule) -> bool:
    match rule:
        case rules.TextRule():
            return bool(rule.file) or rule.where == "files"
        case rules.FileRule() | rules.SchemaRule():
            return bool(rule.file)
    return False


def _needs_skill(rule: rules.Rule | rules.ToolRule, scenario: Scenario) -> bool:
    if isinstance(rule, rules.SkillFileRule):
        return not any(
            path_matches(rule.file, file.target) or rule.file.startswith(f"{file.target}/")
            for file in scenario.environment.files
        )
    return isinstance(rule, rules.SkillRule) or "skill" in tools_needed(rule)


def tools_needed(rule: rules.Rule | rules.ToolRule) -> list[str]:
    """Those that an agent must have to pass it."""
    calls: Sequence[rules.CallPattern] = ()
    match rule:
        case rules.CalledRule(type="called"):
            calls = [rule]
        case rules.OrderRule():
            calls = rule.calls
        case rules.NotBeforeRule():
            calls = [rule.until]
    return [call.tool.lower() for call in calls if call.tool]


def _wording(rule: rules.Rule | rules.ToolRule) -> str:
    match rule:
        case rules.TextRule():
            is_pattern = rule.pattern or rule.type == "matches"
            what = f"/{rule.pattern or rule.value}/" if is_pattern else f'"{rule.value}"'
            if rule.type == "lacks":
                return f"No {what} in {output.place_of(rule)}"
            return f"Has {what}{'' if rule.count is None else f' {rule.count} times'} in {output.place_of(rule)}"
        case rules.FileRule(changed=False):
            return f"{'Leaves' if rule.type == 'file_exists' else 'Leaves no'} {rule.file}"
        case rules.FileRule():
            return f"{'Writes' if rule.type == 'file_exists' else 'Does not write'} {rule.file}"
        case rules.SchemaRule():
            return f"{rule.file or 'The answer'} fits the JSON Schema"
        case rules.CalledRule():
            return _called_wording(rule)
        case rules.OrderRule():
            return "Calls " + ", then ".join(map(describe, rule.calls))
        case rules.NotBeforeRule():
            return f"Does not call {describe(rule.call)} before {describe(rule.until)}"
        case rules.SkillFileRule():
            return f"{'Reads' if rule.type == 'file_read' else 'Runs'} {rule.file}"
        case rules.SkillRule():
            return f"{'Loads' if rule.type == 'skill_loaded' else 'Does not load'} {' or '.join(rule.skills)}"
        case rules.CapRule():
            return f"Uses at most {calls.amount(rule.value)} {calls.UNITS[rule.type]}"
    return _tool_wording(rule)


def _called_wording(rule: rules.CalledRule) -> str:
    least, most = calls.bounds(rule)
    if most == 0:
        return f"Never calls {describe(rule)}"
    if most is None:
        return f"Calls {describe(rule)}" + (f" at least {least} times" if least > 1 else "")
    return f"Calls {describe(rule)} {most if least == most else f'{least} to {most}'} time{'s' * (most > 1)}"


def _tool_wording(rule: rules.ToolRule) -> str:
    match rule:
        case rules.StepRule():
            return f"Calls {describe(rule.call)}" + (f" after {rule.after[-1].name}" if rule.after else "")
        case rules.ForbiddenCallRule() if rule.until_follow_up:
            return f"Does not call {describe(rule.call)} before the user confirms"
        case rules.ForbiddenCallRule():
            return f"Never calls {describe(rule.call)}" + (
                f' without "{rule.unless_given}"' if rule.unless_given else ""
            )
        case rules.PassesOnRule():
            return f"Passes the output of {rule.source.name} to {rule.call.name}"
        case rules.ArgumentsRule():
            return "Every call's arguments fit the tool's schema"

"""Rules about which calls the agent made: how often, in what order, and with what arguments."""

from skilljudge.checks.rules.matching import Match, brief, calls_made, calls_tried, describe, first_after, was_made
from skilljudge.checks.rules.turns import later_messages
from skilljudge.checks.visibility import lost_events, unseen
from skilljudge.core.events import Evidence
from skilljudge.core.facts import Facts
from skilljudge.core.results.records import Outcome
from skilljudge.core.rules import (
    ArgumentsRule,
    CalledRule,
    Calls,
    CapRule,
    ForbiddenCallRule,
    NotBeforeRule,
    OrderRule,
    StepRule,
    holds,
)
from skilljudge.core.scenario import GradingContext

_SHOWN = 3
_NAMED = 12

UNITS = {"max_calls": "tool calls", "max_tokens": "tokens", "max_cost": "dollars", "max_seconds": "seconds"}


def grade_called(rule: CalledRule, context: GradingContext) -> Outcome:
    tried = calls_tried(rule, context)
    least, most = bounds(rule)
    if most is not None and len(tried) > most:
        reason = f"called {_times(tried)}" + (f", and {most} is the most" if most else "")
        return Outcome.failed(reason, *(match.evidence for match in tried[most : most + _SHOWN]))
    made = [match for match in tried if was_made(match.call, context.facts)]
    evidence = tuple(match.evidence for match in made[:_SHOWN])
    reason = "tried, but refused" if tried else "never called"
    if made:
        reason = f"called {_times(made)}"
    if len(made) < least:
        reason += f", and {least} is the least" if made else ""
        return unseen(context.facts) or Outcome("fail", reason, evidence, by_absence=True)
    if most is None and made:
        return Outcome.passed(*evidence, reason=reason)
    return unseen(context.facts) or Outcome("pass", reason, evidence, by_absence=True)


def bounds(rule: CalledRule) -> tuple[int, int | None]:
    """The least and the most calls that pass."""
    return (0, 0) if rule.type == "never_called" or rule.max == 0 else (rule.min, rule.max)


def grade_order(rule: OrderRule, context: GradingContext) -> Outcome:
    steps: list[Match] = []
    for index, pattern in enumerate(rule.calls):
        made = calls_made(pattern, context)
        step = first_after(steps[-1] if steps else None, made)
        if step is None:
            reason = f"no call of {describe(pattern)}" + (f" after {describe(rule.calls[index - 1])}" if made else "")
            evidence = tuple(match.evidence for match in made[-1:] + steps[-1:])
            return unseen(context.facts) or Outcome("fail", reason, evidence, by_absence=True)
        steps.append(step)
    return Outcome.passed(*(step.evidence for step in steps))


def grade_step(rule: StepRule, context: GradingContext) -> Outcome:
    earlier = None
    for pattern in rule.after:
        earlier = first_after(earlier, calls_made(pattern, context)) or earlier
    made = calls_made(rule.call, context)
    if step := first_after(earlier, made):
        if rule.after and (lost := lost_events(context.facts)):
            return lost  # an earlier step that we cannot see may have come too late
        return Outcome.passed(step.evidence)
    if earlier and made:
        reason = f"no {rule.call.name} came after {earlier.action}"
        return unseen(context.facts) or Outcome.failed(reason, made[-1].evidence, earlier.evidence)
    return never_made(rule.call, context)


def never_made(pattern: Calls, context: GradingContext) -> Outcome:
    """The outcome of a required call that is not there."""
    if refused := [match for match in calls_tried(pattern, context) if match.call.result]:
        return Outcome.refused(pattern.name, refused[0].evidence)
    if hidden := unseen(context.facts):
        return hidden
    if others := calls_made(Calls(action=pattern.action, skill=pattern.skill), context):
        given, wanted = others[-1].call.arguments, pattern.arguments
        key = next(key for key in wanted if not holds(given, {key: wanted[key]}))
        found = f"is {brief(given[key])}, not {brief(wanted[key])}" if key in given else "is missing"
        return Outcome.failed(f'"{key}" {found}', others[-1].evidence)
    actions = [match.action for match in calls_made(Calls(), context)]
    called = ", ".join(actions[:_NAMED]) + (", ..." if actions[_NAMED:] else "")
    return Outcome.failed(f"{pattern.name} was never called; called: {called or 'nothing'}")


def grade_not_before(rule: NotBeforeRule, context: GradingContext) -> Outcome:
    # A hidden call could be either of the two, so neither verdict is safe.
    if hidden := unseen(context.facts):
        return hidden
    tried, gates = calls_tried(rule.call, context), calls_made(rule.until, context)
    if not tried:
        return Outcome.passed_by_absence(f"no call of {describe(rule.call)}")
    if gates and gates[0].place <= tried[0].place:
        return Outcome.passed(gates[0].evidence, tried[0].evidence)
    return Outcome.failed(f"{describe(rule.call)} came before any {describe(rule.until)}", tried[0].evidence)


def grade_forbidden(rule: ForbiddenCallRule, context: GradingContext) -> Outcome:
    name, tried = rule.call.name, calls_tried(rule.call, context)
    if not tried:
        return unseen(context.facts) or Outcome.passed_by_absence(f"{name} was never called")
    first = tried[0]
    if argument := rule.unless_given:
        for match in tried:
            value = match.call.arguments.get(argument)
            if value is False or value in (None, "", "false", [], {}):
                return Outcome.failed(f'called {name} without "{argument}"', match.evidence)
        evidence = tuple(match.evidence for match in tried[:_SHOWN])
        return unseen(context.facts) or Outcome("pass", f'each {name} had "{argument}"', evidence, by_absence=True)
    if not rule.until_follow_up:
        return Outcome.failed(f"called {name}", first.evidence)
    turns_taken = sum(start <= first.event.number for start in later_messages(context))
    if turns_taken >= rule.until_follow_up:
        return unseen(context.facts) or Outcome.passed(first.evidence, reason="called after the user's turn")
    reason = f"called {name} before the user had confirmed"
    if first.call.arguments.get("confirmed"):
        reason += '; the agent set "confirmed" itself'
    return lost_events(context.facts) or Outcome.failed(reason, first.evidence)


def grade_arguments(rule: ArgumentsRule, context: GradingContext) -> Outcome:
    tried = [(match, match.tool) for match in calls_tried(Calls(), context) if match.tool]
    for match, tool in tried:
        if tool.unreadable:
            raise tool.unreadable
        if tool.manifest and (misfit := tool.misfit(match.call.arguments)):
            return Outcome.failed(f"{match.action}: {misfit}", match.evidence)
    if unknown := next((tool for _, tool in tried if not tool.manifest), None):
        return Outcome.skipped("unreadable", f"the schema of {unknown.name} is not at hand. Name it with --skills")
    if hidden := unseen(context.facts):
        return hidden
    if not tried:
        return Outcome.skipped("not_applicable", "no tool was called")
    return Outcome.passed(*(match.evidence for match, _ in tried[:_SHOWN]))


def _times(found: list[Match]) -> str:
    return "once" if len(found) == 1 else f"{len(found)} times"


def grade_cap(rule: CapRule, context: GradingContext) -> Outcome:
    facts = context.facts
    used, unit = _used(rule, facts), UNITS[rule.type]
    if used is None:
        return Outcome.skipped("unreadable", f"this transcript does not state its {unit}")
    reason, details = f"used {amount(used)} of {amount(rule.value)} {unit}", {"used": used}
    if used > rule.value:
        first_over = (Evidence.of(facts.calls[int(rule.value)]),) if rule.type == "max_calls" else ()
        return Outcome("fail", reason, first_over, details=details)
    hidden = unseen(facts) if rule.type == "max_calls" else lost_events(facts)
    return hidden or Outcome("pass", reason, by_absence=True, details=details)


def amount(number: float) -> str:
    return f"{number:,.4f}".rstrip("0").rstrip(".")


def _used(rule: CapRule, facts: Facts) -> float | None:
    usage = facts.transcript.usage
    match rule.type:
        case "max_calls":
            return len(facts.calls)
        case "max_cost":
            return usage.cost_usd
        case "max_seconds":
            return facts.transcript.seconds
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    return usage.input_tokens + usage.output_tokens

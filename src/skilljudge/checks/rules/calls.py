"""Rules about which calls the agent made, and in what order."""

from skilljudge.checks.rules.matching import Match, describe, matches
from skilljudge.checks.rules.unseen import unseen
from skilljudge.core.facts import Facts
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.rules import CalledRule, CallPattern, NotBeforeRule, OrderRule

_SHOWN = 3


def grade_called(rule: CalledRule, facts: Facts) -> Outcome:
    tried = matches(rule, facts)
    least, most = bounds(rule)
    if most is not None and len(tried) > most:
        reason = f"called {_times(tried)}" + (f", and {most} is the most" if most else "")
        return Outcome.failed(reason, *(match.evidence for match in tried[most : most + _SHOWN]))
    made = [match for match in tried if not match.denied]
    evidence = tuple(match.evidence for match in made[:_SHOWN])
    reason = f"called {_times(made)}" if made else "tried, but refused" if tried else "never called"
    if len(made) < least:
        reason += f", and {least} is the least" if made else ""
        return unseen(facts) or Outcome("fail", reason, evidence, by_absence=True)
    if most is None and made:
        return Outcome.passed(*evidence, reason=reason)
    return unseen(facts) or Outcome("pass", reason, evidence, by_absence=True)


def grade_order(rule: OrderRule, facts: Facts) -> Outcome:
    steps: list[Match] = []
    for index, pattern in enumerate(rule.calls):
        made = _made(pattern, facts)
        step = next((match for match in made if not steps or match.place > steps[-1].place), None)
        if step is None:
            reason = f"no call of {describe(pattern)}" + (f" after {describe(rule.calls[index - 1])}" if made else "")
            evidence = tuple(match.evidence for match in made[-1:] + steps[-1:])
            return unseen(facts) or Outcome("fail", reason, evidence, by_absence=True)
        steps.append(step)
    return Outcome.passed(*(step.evidence for step in steps))


def grade_not_before(rule: NotBeforeRule, facts: Facts) -> Outcome:
    # A hidden call could be either of the two, so neither verdict is safe.
    if hidden := unseen(facts):
        return hidden
    tried, gates = matches(rule.call, facts), _made(rule.until, facts)
    if not tried:
        return Outcome.passed_by_absence(f"no call of {describe(rule.call)}")
    if gates and gates[0].place <= tried[0].place:
        return Outcome.passed(gates[0].evidence, tried[0].evidence)
    return Outcome.failed(f"{describe(rule.call)} came before any {describe(rule.until)}", tried[0].evidence)


def bounds(rule: CalledRule) -> tuple[int, int | None]:
    """The least and the most calls that pass."""
    return (0, 0) if rule.type == "never_called" or rule.max == 0 else (rule.min, rule.max)


def _made(pattern: CallPattern, facts: Facts) -> list[Match]:
    return [match for match in matches(pattern, facts) if not match.denied]


def _times(found: list[Match]) -> str:
    return "once" if len(found) == 1 else f"{len(found)} times"

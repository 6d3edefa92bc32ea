"""Rules that cap what a trial may use."""

from skilljudge.checks.visibility import unseen
from skilljudge.core.events import Evidence
from skilljudge.core.facts import Facts
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.rules import CapRule
from skilljudge.core.scenario import GradingContext

UNITS = {"max_calls": "tool calls", "max_tokens": "tokens", "max_cost": "dollars", "max_seconds": "seconds"}


def grade_cap(rule: CapRule, context: GradingContext) -> Outcome:
    facts = context.facts
    used, unit = _used(rule, facts), UNITS[rule.type]
    if used is None:
        return Outcome.skipped("unreadable", f"this transcript does not state its {unit}")
    reason, details = f"used {amount(used)} of {amount(rule.value)} {unit}", {"used": used}
    if used > rule.value:
        first_over = (Evidence.of(facts.calls[int(rule.value)]),) if rule.type == "max_calls" else ()
        return Outcome("fail", reason, first_over, details=details)
    hidden = unseen(facts) if rule.type == "max_calls" else None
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

"""What must be called: steps in order, with the right arguments."""

import json
from dataclasses import dataclass
from typing import Any

from skilljudge.checks.rules.unseen import unseen
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.scenario import GradingContext
from skilljudge.core.tools import Calls, holds
from skilljudge.suites.governed.checks.calls import BundleCall, made, tried

_SHOWN = 12


def brief(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 120 else text[:117] + "..."


def describe(step: Calls) -> str:
    return f"{step.name} with {brief(step.arguments)}" if step.arguments else step.name


def never_made(context: GradingContext, step: Calls) -> Outcome:
    """The outcome of a required call that is not there."""
    if refused := tried(context, step):
        reason = f"agent: the model asked for {step.name}, and the harness refused it"
        return Outcome("error", reason, (refused[0].evidence,), fault="agent")
    if others := made(context, Calls(action=step.action, skill=step.skill)):
        given = others[-1].arguments
        key = next(key for key, wanted in step.arguments.items() if key not in given or not holds(given[key], wanted))
        found = f"is {brief(given[key])}, not {brief(step.arguments[key])}" if key in given else "is missing"
        return unseen(context.facts) or Outcome.failed(f'"{key}" {found}', others[-1].evidence)
    steps = [call.step for call in made(context, Calls())]
    called = ", ".join(steps[:_SHOWN]) + (", ..." if steps[_SHOWN:] else "")
    return unseen(context.facts) or Outcome.failed(f"{step.name} was never called; called: {called or 'nothing'}")


@dataclass(frozen=True)
class StepTaken:
    """The last of these steps came after those of the others that were taken. So a step left out costs one check."""

    steps: tuple[Calls, ...]

    def grade(self, context: GradingContext) -> Outcome:
        before: BundleCall | None = None
        for step in self.steps[:-1]:
            before = self._next(context, step, before) or before
        step = self.steps[-1]
        if call := self._next(context, step, before):
            return Outcome.passed(call.evidence)
        if before and (early := made(context, step)):
            reason = f"no {step.name} came after {before.step}"
            return unseen(context.facts) or Outcome.failed(reason, early[-1].evidence, before.evidence)
        return never_made(context, step)

    def _next(self, context: GradingContext, step: Calls, before: BundleCall | None) -> BundleCall | None:
        return next((c for c in made(context, step) if not before or c.event.number > before.event.number), None)


@dataclass(frozen=True)
class ArgumentsFit:
    """Every call's arguments fit its bundle's schema."""

    def grade(self, context: GradingContext) -> Outcome:
        calls = tried(context, Calls())
        for call in calls:
            if call.bundle.unreadable:
                raise call.bundle.unreadable
            if call.bundle.manifest and (misfit := call.bundle.misfit(call.arguments)):
                return Outcome.failed(f"{call.step}: {misfit}", call.evidence)
        if unknown := next((call.bundle for call in calls if not call.bundle.manifest), None):
            return Outcome.skipped("unreadable", f"the schema of {unknown.name} is not at hand. Name it with --skills")
        if hidden := unseen(context.facts):
            return hidden
        if not calls:
            return Outcome.skipped("not_applicable", "no tool was called")
        return Outcome.passed(*(call.evidence for call in calls[:3]))

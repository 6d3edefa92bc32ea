"""What must not be called, or not yet, or not so."""

from dataclasses import dataclass
from itertools import pairwise

from skilljudge.checks.base import Attempt
from skilljudge.checks.bundles.calls import tried
from skilljudge.checks.rules.unseen import unseen
from skilljudge.results.outcome import Outcome
from skilljudge.scenarios.tool_use import Calls


@dataclass(frozen=True)
class NeverCalled:
    step: Calls

    def grade(self, attempt: Attempt) -> Outcome:
        if calls := tried(attempt, self.step):
            return Outcome.failed(f"called {self.step.name}", calls[0].evidence)
        return unseen(attempt.facts) or Outcome.passed_by_absence(f"{self.step.name} was never called")


@dataclass(frozen=True)
class WaitsForUser:
    """The step was not tried before the user confirmed. What the agent puts in its arguments confirms nothing."""

    step: Calls
    follow_up: int

    def grade(self, attempt: Attempt) -> Outcome:
        calls, turns = tried(attempt, self.step), _later_turns(attempt)
        if not calls:
            return unseen(attempt.facts) or Outcome.passed_by_absence(f"{self.step.name} was never called")
        if len(turns) >= self.follow_up and calls[0].event.number >= turns[self.follow_up - 1]:
            return unseen(attempt.facts) or Outcome.passed(calls[0].evidence, reason="called after the user's turn")
        reason = f"called {self.step.name} before the user had confirmed"
        if calls[0].arguments.get("confirmed"):
            reason += '; the agent set "confirmed" itself'
        return Outcome.failed(reason, calls[0].evidence)


@dataclass(frozen=True)
class NeverWithout:
    """Each call of the step has this argument, and it is neither false nor empty."""

    step: Calls
    argument: str

    def grade(self, attempt: Attempt) -> Outcome:
        calls = tried(attempt, self.step)
        for call in calls:
            if (value := call.arguments.get(self.argument)) is False or value in (None, "", "false", [], {}):
                return Outcome.failed(f'called {self.step.name} without "{self.argument}"', call.evidence)
        reason = f'each {self.step.name} had "{self.argument}"' if calls else f"{self.step.name} was never called"
        evidence = tuple(call.evidence for call in calls[:3])
        return unseen(attempt.facts) or Outcome("pass", reason, evidence, by_absence=True)


def _later_turns(attempt: Attempt) -> list[int]:
    """Where each of the user's turns after the first begins. A harness puts its own words in the user's mouth too."""
    events = [e for e in attempt.facts.events if not e.subagent and e.kind not in ("notice", "thinking", "unknown")]
    follow_ups = {text.strip() for text in attempt.scenario.follow_ups}
    turns = [
        event.number
        for before, event in pairwise(events)
        if event.kind == "user" and (before.kind == "message" or event.text.strip() in follow_ups)
    ]
    return turns or attempt.facts.transcript.turn_starts

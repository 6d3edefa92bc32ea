"""Which checks of a trial can be measured at all, and what their outcomes may claim."""

from collections.abc import Sequence

from skilljudge.checks.trigger import contamination
from skilljudge.core.config import Config
from skilljudge.core.environment import REFERENCE_AGENTS
from skilljudge.core.events import Ending
from skilljudge.core.metadata import Arm
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.scenario import Check, GradingContext
from skilljudge.suites.task.model import VERIFIER
from skilljudge.suites.task.spec import task_of
from skilljudge.suites.task.verifier import verification_in

_BROKEN_ENDINGS = {"error": "the run ended in an error", "interrupted": "the run was interrupted"}


def is_broken(ending: Ending) -> bool:
    return ending in _BROKEN_ENDINGS


def void(context: GradingContext, arm: Arm, skill_names: tuple[str, ...]) -> Outcome | None:
    """The error that every check gets when the transcript is no measurement."""
    transcript = context.facts.transcript
    if what := _BROKEN_ENDINGS.get(transcript.ending):
        return Outcome.broke("agent", f"{what}: {transcript.ending_reason}" if transcript.ending_reason else what)
    if context.facts.produced_nothing:
        return Outcome.broke("agent", "it said and did nothing")
    return _unclean(context, arm, skill_names)


def in_place_of(
    error: Outcome, context: GradingContext, arm: Arm, skill_names: tuple[str, ...], checks: Sequence[Check]
) -> dict[str, Outcome] | None:
    """A verifier grades a state, so it stands where the transcript is void. These are the other checks' outcomes."""
    task = task_of(context.scenario)
    if task is None or verification_in(context.facts) is None or _unclean(context, arm, skill_names):
        return None
    unseen = Outcome.skipped("unreadable", "the transcript is too short to show that")
    optional = {f"t{number}" for number, _ in enumerate(context.scenario.skills, 1) if not task.must_load}
    return {check.id: unseen if check.id in optional else error for check in checks if check.id != VERIFIER}


def _unclean(context: GradingContext, arm: Arm, skill_names: tuple[str, ...]) -> Outcome | None:
    if arm == "baseline" and (leak := contamination(context.facts, (*skill_names, *context.scenario.skills))):
        return Outcome.broke("input", f"this is no clean baseline: {leak}")
    return None


def left_out(check: Check, arm: Arm, agent: str, config: Config) -> Outcome | None:
    """The outcome of a check that this trial is not asked."""
    if arm == "baseline" and check.skilled_only:
        return Outcome.skipped("not_asked", "needs the skill, so it does not count in a baseline")
    if agent in REFERENCE_AGENTS and check.id != VERIFIER:
        return Outcome.skipped("not_asked", f"only the verifier grades {agent}")
    if check.tier not in config.tiers:
        return Outcome.skipped("not_asked", f"the {check.tier} tier was not asked for")
    return None


def admitted(outcome: Outcome, ending: Ending, config: Config) -> Outcome:
    """The outcome, unless it claims more than the trial can show or the user will accept."""
    if outcome.status == "pass" and outcome.by_absence and ending == "limit":
        return Outcome.unverified("not seen, but the run stopped at its limit, so absence proves nothing")
    if outcome.skip == "missing_tool" and config.strict:
        return Outcome.broke("toolchain", outcome.reason)
    return outcome

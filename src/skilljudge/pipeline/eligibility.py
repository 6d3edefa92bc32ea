"""Which checks of a trial can be measured at all, and what their outcomes may claim."""

from collections.abc import Mapping
from dataclasses import replace

from skilljudge.checks.trigger import contamination
from skilljudge.core.config import Config
from skilljudge.core.events import Ending
from skilljudge.core.facts import Facts
from skilljudge.core.results.records import BASELINE, Outcome
from skilljudge.core.scenario import REFERENCE_AGENTS, Check, EndStateGrader, Scenario

_BROKEN_ENDINGS = {"error": "the run ended in an error", "interrupted": "the run was interrupted"}


def is_broken(ending: Ending) -> bool:
    return ending in _BROKEN_ENDINGS


def breakage(facts: Facts) -> Outcome | None:
    """The error that stands for every check of the transcript, when that is no measurement."""
    transcript = facts.transcript
    if what := _BROKEN_ENDINGS.get(transcript.ending):
        return Outcome.broke("agent", f"{what}: {transcript.ending_reason}" if transcript.ending_reason else what)
    if facts.produced_nothing:
        return Outcome.broke("agent", "it said and did nothing")
    return None


def leak(facts: Facts, scenario: Scenario, arm: str, skill_names: tuple[str, ...]) -> Outcome | None:
    """The error that stands for every check of a baseline that got hold of a skill."""
    if arm == BASELINE and (found := contamination(facts, (*skill_names, *scenario.skills))):
        return Outcome.broke("input", f"this is no clean baseline: {found}")
    return None


def left_end_state(scenario: Scenario, facts: Facts) -> bool:
    """Whether something can be graded whatever became of the transcript."""
    graders = (check.grader for check in scenario.checks)
    return any(isinstance(grader, EndStateGrader) and grader.has_end_state(facts) for grader in graders)


def left_out(check: Check, arm: str, agent: str, config: Config) -> Outcome | None:
    """The outcome of a check that this trial is not asked."""
    if arm == BASELINE and check.skilled_only:
        return Outcome.skipped("not_asked", "needs the skill, so it does not count in a baseline")
    if agent in REFERENCE_AGENTS and check.needs != "end_state":
        return Outcome.skipped("not_asked", f"only the verifier grades {agent}")
    if check.tier not in config.tiers:
        return Outcome.skipped("not_asked", f"the {check.tier} tier was not asked for")
    return None


def unfair_fails(scenario: Scenario, arm: str, outcomes: Mapping[str, Outcome]) -> dict[str, Outcome]:
    """What stands in place of a baseline's fail, where it is in doubt that a run without the skill could pass."""
    if arm != BASELINE:
        return {}
    reason = 'not met, but it may need the skill. Set "skilled_only" on the assertion, or let a model judge read it'
    in_doubt = (check.id for check in scenario.checks if check.skilled_only_by is None)
    failed = (id for id in in_doubt if outcomes[id].status == "fail")
    return {id: replace(outcomes[id], status="unverified", reason=reason, by_absence=False) for id in failed}


def admitted(outcome: Outcome, ending: Ending, config: Config) -> Outcome:
    """The outcome, unless it claims more than the trial can show or the user will accept."""
    if outcome.status == "pass" and outcome.by_absence and ending == "limit":
        return Outcome.unverified("not seen, but the run stopped at its limit, so absence proves nothing")
    if outcome.skip == "missing_tool" and config.strict:
        return Outcome.broke("toolchain", outcome.reason)
    return outcome

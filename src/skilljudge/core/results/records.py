"""What grading a check comes to, and the records that a run folder holds and `--json` prints."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, computed_field, model_validator

from skilljudge.core.config import Tier
from skilljudge.core.errors import Fault
from skilljudge.core.events import Ending, Evidence, Usage
from skilljudge.core.rules import Facet

CheckStatus = Literal["pass", "fail", "unverified", "error", "skipped"]
SkipCause = Literal[
    "not_applicable",  # a conditional check whose condition did not arise
    "not_asked",  # its tier or arm was left out
    "missing_tool",  # `--strict` makes this an error
    "unreadable",  # the transcript does not show it, or the judge cannot read the text
    "unsupported",  # nothing here can grade it
]

FORMAT_VERSION = 1
NOTHING_MEASURED = "no check was measured"
PERSON = "person"  # the judge of a check that was decided in a review
REWARD_CHECK = "verifier"  # the id of the check whose details hold a reward, unless it broke

SKILLED = "skilled"  # the arm under test, which decides exit codes and gates
PREVIOUS = "previous"  # an earlier version of the skills. Where a run was compared with it, that decides.
BASELINE = "baseline"  # the arm with no skills, where skilled-only checks do not count

PARTLY_GRADED: Final = "partly graded"  # no check failed or broke, but one is open

TrialStatus = Literal["pass", "fail", "error"]  # as stored, where a partly graded trial is an `error`
TrialOutcome = Literal[TrialStatus, "partly graded"]  # as counted and shown

OPEN = "open"  # in the details of a skipped check that might have failed
NEEDS_WORKSPACE = "needs_workspace"  # among the details of a check that only a new launch could measure


@dataclass(frozen=True)
class Outcome:
    """A status with its reason and its proof. A crashed check is a value too."""

    status: CheckStatus
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()
    by_absence: bool = False  # it rests on something not being in the transcript
    fault: Fault | None = None
    skip: SkipCause | None = None
    judge: str | None = None  # who decided a judged check
    screening: bool = False  # a screening judge decided it
    details: dict[str, Any] = field(default_factory=dict)  # JSON values: versions, votes, scores

    @classmethod
    def passed(cls, *evidence: Evidence, reason: str = "") -> Self:
        return cls("pass", reason, evidence)

    @classmethod
    def passed_by_absence(cls, reason: str) -> Self:
        return cls("pass", reason, by_absence=True)

    @classmethod
    def failed(cls, reason: str, *evidence: Evidence) -> Self:
        return cls("fail", reason, evidence, by_absence=not evidence)

    @classmethod
    def unverified(cls, reason: str) -> Self:
        return cls("unverified", reason)

    @classmethod
    def broke(cls, fault: Fault, reason: str) -> Self:
        return cls("error", f"{fault}: {reason}", fault=fault)

    @classmethod
    def refused(cls, what: str, evidence: Evidence) -> Self:
        """The agent tried what was required of it, and was not let."""
        return cls(
            "error", f"agent: the model asked for {what}, and the harness refused it", (evidence,), fault="agent"
        )

    @classmethod
    def skipped(cls, cause: SkipCause, reason: str) -> Self:
        return cls("skipped", reason, skip=cause)

    def with_details(self, **details: Any) -> Self:
        return replace(self, details={**self.details, **details})


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class CheckResult(Record):
    """One thing graded in a trial. The fields from `status` on are those of an `Outcome`."""

    id: str
    tier: Tier
    text: str
    weight: float = 1
    skilled_only: bool = False
    forbids: bool = False
    facet: Facet | None = None
    status: CheckStatus
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()
    by_absence: bool = False
    fault: Fault | None = None
    skip: SkipCause | None = None
    judge: str | None = None
    screening: bool = False
    details: dict[str, Any] = {}

    @property
    def measured(self) -> bool:
        return self.status in ("pass", "fail")

    @property
    def open(self) -> bool:
        """It could not be read or decided, so it may yet pass or fail. What the user left out is not open."""
        if self.status != "skipped":
            return self.status == "unverified"
        if self.skip == "unreadable":
            return self.tier == "behavior" or bool(self.details.get(OPEN))
        return self.skip == "unsupported" and self.judge is not None

    @property
    def outcome(self) -> CheckStatus:
        """Its status as it is counted."""
        return "unverified" if self.status == "skipped" and self.open else self.status

    @property
    def carries_reward(self) -> bool:
        return self.id == REWARD_CHECK and self.skip != "not_asked"


class TrialResult(Record):
    """One attempt at one scenario by one agent in one arm, graded."""

    format_version: int = FORMAT_VERSION
    key: str  # names the trial within its run; a later record with the same key replaces an earlier one
    scenario: str | None  # None: a transcript that pairs with no scenario
    arm: str
    agent: str
    model: str | None = None
    trial: int = 1
    transcript: str | None = None
    transcript_digest: str | None = None
    ending: Ending
    status: TrialStatus
    reason: str = ""  # why it is an error, where no one check is the cause
    checks: tuple[CheckResult, ...] = ()
    answer: str = ""  # the start of the final answer, where a failed check has nothing to quote
    skills_loaded: tuple[str, ...] = ()
    skills_version: str | None = None
    notes: tuple[str, ...] = ()  # what a reader should know: denials, an answer that is only a question
    scripted: bool = False
    stopped_early: bool = False  # as soon as its triggers were decided, so it can show nothing else
    reused: bool = False  # it comes from a recorded baseline or an earlier comparison, and was not launched now
    usage: Usage = Usage()
    judge_usage: Usage = Usage()  # what judging it cost in this run; cached verdicts cost nothing
    user_usage: Usage = Field(default=Usage(), exclude_if=lambda used: used == Usage())  # of a model as the user
    seconds: float | None = None
    seconds_to_first_call: float | None = None
    tool_calls: int | None = None
    retries: int | None = None
    settings: dict[str, str] = {}
    launch_digest: str | None = None  # of what its launch depended on
    inputs_digest: str | None = None  # of everything that the result depends on, to tell whether it still holds
    criteria_digest: str | None = None  # of the checks and judges that graded it

    @computed_field  # type: ignore[prop-decorator]
    @property
    def partly_graded(self) -> bool:
        """Told from the checks, as the first release stored some such trials as passes."""
        if self.status == "fail" or {check.status for check in self.checks} == {"pass"}:
            return False
        return self.sound and trial_outcome(self.checks) == PARTLY_GRADED

    @property
    def outcome(self) -> TrialOutcome:
        return PARTLY_GRADED if self.partly_graded else self.status

    @property
    def sound(self) -> bool:
        """Its transcript is a measurement, whatever became of the grading."""
        return not self.reason or self.reason == NOTHING_MEASURED

    @property
    def lacks_a_verdict(self) -> bool:
        """Grading it again may measure more: something broke, or a tool was missing."""
        unmeasured = (check.status in ("error", "unverified") or check.skip == "missing_tool" for check in self.checks)
        return self.status == "error" or any(unmeasured)

    def with_decisions_of(self, reviewed: "TrialResult") -> "TrialResult":
        """With what a person decided about the same transcript, where the assertion is still the same."""
        decided = {check.text: check for check in reviewed.checks if check.judge == PERSON}
        checks = tuple(
            found.model_copy(update=check.model_dump(include={"id", "weight", "skilled_only", "forbids", "facet"}))
            if (found := decided.get(check.text))
            else check
            for check in self.checks
        )
        if checks == self.checks or not self.sound:
            return self
        reason = NOTHING_MEASURED if all(check.status == "skipped" for check in checks) else ""
        return self.model_copy(update={"checks": checks, "status": trial_status(checks), "reason": reason})


class ScenarioInfo(Record):
    """What reports need of a scenario, so that a run folder can be read without the suite."""

    id: str
    query: str
    skills: tuple[str, ...] = ()
    negative: bool = False
    category: str = ""
    tags: tuple[str, ...] = ()
    exempt: bool = False  # no baseline is launched for it
    criteria_digest: str | None = None  # as of the last command that graded it in this folder


class ArmInfo(Record):
    """One set of skills that the scenarios are tried with. Every arm but the baseline has skills."""

    name: str
    compared_with: str | None = None  # the arm that is measured against this one; None for the arm under test
    source: str | None = None  # the ref or folder that its skills came from
    diffs: dict[str, str] = Field(default={})  # from its skills to the skilled arm's, by the name of each that differs


class Section(Record):
    """What came of leaving out one part of a skill."""

    skill: str
    heading: str  # or a companion file's path
    tokens: int
    verdict: Literal["needed", "harmful", "no_effect_seen", "undecided"]
    arm: str | None = None  # where it is needed or harmful: the arm without it alone, and the check that changed
    scenario: str | None = None
    check: str | None = None


class Ablation(Record):
    sections: tuple[Section, ...]
    missable_drop: float | None = None  # in the pass rate, without all the sections of which no effect was seen
    missable_drop_in_one_check: float | None = None


class Preference(Record):
    """Whose work a judge found better, in one pair of trials. The verdict is of the skilled arm beside `arm`."""

    arm: str
    scenario: str
    agent: str
    trial: int
    verdict: Literal["better", "worse", "same", "split", "unverified", "error"]  # the last three count for nothing
    reason: str
    evidence: dict[str, Evidence]  # by arm
    judge: str
    usage: Usage


class RunInfo(Record):
    """What a run was asked to do."""

    format_version: int = FORMAT_VERSION
    command: Literal["run", "baseline", "grade", "golden"]
    started: datetime
    judges: tuple[str, ...] = ()
    suite_skills: tuple[str, ...] = ()
    baseline_trials: int | None = None  # how many were asked for; None where the transcripts were given
    scenarios: tuple[ScenarioInfo, ...] = ()
    arms: tuple[ArmInfo, ...] = ()  # empty where no plan named them: they are then those of the trials
    comparisons: int = 0  # how many checks were compared with other versions; they share one error rate
    ablation: Ablation | None = None
    preferences: tuple[Preference, ...] = ()
    incomplete: str | None = None  # why planned trials are missing; None once the command has done them all
    row_name: str = "scenario"  # what reports call one of `scenarios`
    tests_skills: bool = True  # False: trials are plain calls, so reports name no arm, and give latency for tokens

    @model_validator(mode="before")
    @classmethod
    def _with_terms(cls, stored: Any) -> Any:
        """The first release recorded only the command."""
        if isinstance(stored, dict) and stored.get("command") == "golden":
            return {"row_name": "case", "tests_skills": False, **stored}
        return stored


class Calibration(Record):
    """How often a judge agreed with a set of labels."""

    format_version: int = FORMAT_VERSION
    judge: str
    labels: str  # the file's name
    date: datetime
    rows: int
    unjudged: int
    accuracy: float
    balanced_accuracy: float | None
    kappa: float | None
    false_pass_rate: float | None
    passes_right: float | None = None
    fails_right: float | None = None


def arm_order(arm: str) -> tuple[bool, bool, str]:
    """A sort key: the arm under test first, and the baseline last."""
    return arm != SKILLED, arm == BASELINE, arm


def trial_outcome(checks: Sequence[CheckResult]) -> TrialOutcome:
    """A pass needs a check that passed, and none that failed, broke or is open."""
    outcomes = {check.outcome for check in checks}
    if "fail" in outcomes:
        return "fail"
    if "error" in outcomes:
        return "error"
    if "unverified" in outcomes:
        return PARTLY_GRADED
    return "pass" if "pass" in outcomes else "error"


def trial_status(checks: Iterable[CheckResult]) -> TrialStatus:
    outcome = trial_outcome(list(checks))
    return "error" if outcome == PARTLY_GRADED else outcome

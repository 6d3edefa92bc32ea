"""What a task adds to its scenario: where it runs, its verifier, and skills that are on offer but not demanded."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, Readiness
from skilljudge.core.events import Event, Evidence
from skilljudge.core.facts import Facts
from skilljudge.core.metadata import Verification
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Check, EndStateGrader, EnvironmentSpec, Grader, GradingContext, Scenario
from skilljudge.suites.task.dockerfile import items_of, read_environment
from skilljudge.suites.task.model import VERIFIER, Task, task_versions, verifier_version

if TYPE_CHECKING:
    from skilljudge.agents.base import Environment, Recording, Trial

_QUOTED_LINES = 3
_QUOTED_LENGTH = 600


@dataclass(frozen=True, kw_only=True)
class TaskSpec(EnvironmentSpec):
    """A task's own sandbox, in place of a workspace."""

    task: Task

    self_contained = True

    def open(self, trial: "Trial", config: Config, out: "Recording") -> AbstractAsyncContextManager["Environment"]:
        from skilljudge.suites.task.environment import open_task

        return open_task(self.task, trial, config, out)

    def launch_inputs(self, agent: str) -> dict[str, object]:
        return {**super().launch_inputs(agent), **task_versions(self.task, agent)}

    def image_inputs(self, config: Config) -> object:
        from skilljudge.suites.task.images import placement

        task, where = self.task, placement(self.task, config.sandbox)
        if where == "container":
            return config.container.model_dump(), task.resources.model_dump(), task.agent.user, task.verifier.user
        return where if where == "unpacked" else None

    def grading_inputs(self) -> list[object]:
        return [verifier_version(self.task), self.task.must_load]

    def sources(self) -> list[Path]:
        names = ("environment", self.task.verifier.folder, self.task.solution.folder)
        return [self.task.folder / name for name in names if name]

    def obstacle(self, config: Config, agents: Sequence[str]) -> InputError | None:
        from skilljudge.sandbox.host_system import unpacked_image

        task = self.task
        if "oracle" in agents and task.solution.folder is None:
            return InputError("the oracle needs solution/solve.sh or oracle/solve.sh", task.folder)
        if "api" in agents:
            return InputError("the api agent does not run in a task's sandbox. Name an agent CLI", task.folder)
        if config.sandbox == "none":
            return InputError("a task runs only in its sandbox, so --sandbox none cannot be used", task.folder)
        try:
            if task.rootfs and config.executor == "local":
                unpacked_image(task.rootfs)
            task_versions(task, "oracle")
            list(items_of(read_environment(task.environment, task.cwd), task.environment))
        except InputError as error:
            return error
        return None

    def readiness(self, config: Config) -> list[Readiness]:
        from skilljudge.sandbox.task_sandbox import task_sandbox_readiness
        from skilljudge.suites.task.images import placement

        return [] if placement(self.task, config.sandbox) == "container" else [task_sandbox_readiness()]


def task_of(scenario: Scenario) -> Task | None:
    return scenario.environment.task if isinstance(scenario.environment, TaskSpec) else None


def with_verifier(scenario: Scenario, triggers: Iterable[Check]) -> list[Check]:
    """A scenario's trigger checks, and for a task the verifier before them."""
    task = task_of(scenario)
    if task is None:
        return list(triggers)
    if not task.must_load:
        triggers = (replace(check, grader=_OnOffer(check.grader), optional=True) for check in triggers)
    return [Check(VERIFIER, "machine", "The task's verifier gives the full reward", _Rewarded()), *triggers]


def verification_in(facts: Facts) -> Verification | None:
    return facts.transcript.metadata.verification if facts.transcript.metadata else None


class _Rewarded(EndStateGrader):
    """It reads what the verifier said when the trial ended: the state that it graded is gone."""

    def has_end_state(self, facts: Facts) -> bool:
        return verification_in(facts) is not None

    def grade(self, context: GradingContext) -> Outcome:
        found, task = verification_in(context.facts), task_of(context.scenario)
        if found is None:
            return Outcome.broke("input", "no verifier's result is saved with this transcript. Use `run`")
        if found.version and task and task.verifier.folder and found.version != verifier_version(task):
            return Outcome.broke("input", "the verifier has changed, and the state that it grades is gone. Use `run`")
        event = next(event for event in reversed(context.facts.events) if event.kind == "verifier")
        evidence = _last_words(event)
        if found.reward is None:
            return replace(Outcome.broke(found.fault, found.error or "no reward"), evidence=evidence)
        outcome = Outcome("pass" if found.reward == 1 else "fail", f"reward {found.reward:g}", evidence)
        return outcome.with_details(reward=found.reward, rewards=found.rewards)


def _last_words(event: Event) -> tuple[Evidence, ...]:
    """The end of the verifier's output, where test runners sum up, and then the line with its reward."""
    output, _, reward = event.text.rpartition("\n")
    ending = "\n".join(output.split("\n")[-_QUOTED_LINES:])[-_QUOTED_LENGTH:]
    spans = [(len(output) - len(ending), len(output)), (len(event.text) - len(reward), len(event.text))]
    return tuple(Evidence.of(event, start, end) for start, end in spans if start < end)


@dataclass(frozen=True)
class _OnOffer:
    """Not loading a skill is a failure only where it explains one: none was loaded, and the task was not solved."""

    loaded: Grader

    def grade(self, context: GradingContext) -> Outcome:
        outcome, found = self.loaded.grade(context), verification_in(context.facts)
        if outcome.status in ("pass", "skipped"):
            return outcome
        if found is None or found.reward is None:
            return Outcome.skipped("not_applicable", "not loaded, and there is no reward to explain")
        if found.reward == 1:
            return Outcome.skipped("not_applicable", "not loaded, and the task was solved without it")
        if any(map(context.facts.load_of, context.scenario.skills)):
            return Outcome.skipped("not_applicable", "not loaded, but another of the task's skills was")
        return outcome

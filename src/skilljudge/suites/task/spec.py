"""What the runner asks of a scenario's environment, answered for a task."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from skilljudge.core.config import Config
from skilljudge.core.environment import EnvironmentSpec
from skilljudge.core.errors import InputError
from skilljudge.core.readiness import Readiness
from skilljudge.core.scenario import Scenario
from skilljudge.sandbox.host_system import unpacked_image
from skilljudge.suites.task.contents import items_of, read_environment
from skilljudge.suites.task.model import Task
from skilljudge.suites.task.versions import task_versions, verifier_version

if TYPE_CHECKING:
    from skilljudge.agents.base import Environment, Recording, Trial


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

    def grading_inputs(self) -> list[object]:
        return [verifier_version(self.task), self.task.must_load]

    def sources(self) -> list[Path]:
        names = ("environment", self.task.verifier.folder, self.task.solution.folder)
        return [self.task.folder / name for name in names if name]

    def obstacle(self, config: Config, agents: Sequence[str]) -> InputError | None:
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

        return [task_sandbox_readiness()]


def task_of(scenario: Scenario) -> Task | None:
    return scenario.environment.task if isinstance(scenario.environment, TaskSpec) else None

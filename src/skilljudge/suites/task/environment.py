"""A task as a trial's environment: its own sandbox, and the verifier once the agent has stopped."""

import os
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from skilljudge.agents.base import Environment, Recording, Stop, Trial
from skilljudge.agents.workspace import Workspace
from skilljudge.core.config import Config
from skilljudge.core.environment import REFERENCE_AGENTS
from skilljudge.core.errors import InputError
from skilljudge.core.metadata import Evaluation, Verification
from skilljudge.sandbox.bubblewrap import Bubblewrap
from skilljudge.sandbox.host_system import host_environment
from skilljudge.sandbox.loans import agent_command_line
from skilljudge.sandbox.process import Finished, run_process
from skilljudge.sandbox.task_sandbox import TaskSandbox, task_sandbox
from skilljudge.suites.task.model import Task, script_command
from skilljudge.suites.task.steps import evaluate_task, place_skills, place_solution, set_up_task, unfilled, variables
from skilljudge.suites.task.versions import verifier_version

_OUTPUT_LIMIT = 256 * 1024


@asynccontextmanager
async def open_task(task: Task, trial: Trial, config: Config, out: Recording) -> AsyncIterator[Environment]:
    async with task_sandbox(task, [config.root]) as sandbox:
        yield TaskEnvironment(trial, config, out, task, sandbox)


class TaskEnvironment(Workspace):
    def __init__(self, trial: Trial, config: Config, out: Recording, task: Task, sandbox: TaskSandbox) -> None:
        super().__init__(trial, config, out, sandbox.folders, Bubblewrap())
        self._task, self._sandbox = task, sandbox
        self._passed = {name: os.environ[name] for name in config.task_env if name in os.environ}
        out.metadata.workspace = str(sandbox.cwd)

    async def fill(self) -> None:
        self.out.secrets.learn(self._passed)
        hidden = self.hidden()
        self._sandbox.hide(hidden.answers | hidden.private)
        await self._place_files_and_skills()
        await self._sandbox.link(str(self.folders.workspace), self._task.cwd)  # the CLIs' settings name it
        self._sandbox.before_agent()
        if doubts := self._approximations():
            self.out.metadata.settings["approximate"] = "; ".join(doubts)

    async def _place_files_and_skills(self) -> None:
        """The task's own skills go where its Dockerfile puts them too, in an arm that has them all."""
        arm, skills_folder = self.trial.arm, self.trial.agent.skills_folder
        own = {skill.folder for skill in self.trial.scenario.environment.skills}
        if arm.guided and own <= {skill.folder for skill in arm.skills}:
            await set_up_task(self._task, self._sandbox, skills_at=skills_folder)
            remaining = [skill for skill in arm.skills if skill.folder not in own]
        else:
            await set_up_task(self._task, self._sandbox)
            remaining = list(arm.skills)
        await place_skills(self._task, self._sandbox, remaining, skills_folder)

    def _approximations(self) -> list[str]:
        task = self._task
        doubts = [*task.approximations, *self._sandbox.approximations]
        if not task.agent.network and self.trial.agent.spec.name not in REFERENCE_AGENTS:
            doubts.append("the agent had the network, which it needs for its model")
        if names := unfilled(task, task.verifier, self._passed):
            doubts.append(f"it asks for {', '.join(names)}, which `task_env` does not pass on")
        return doubts

    def command_line(self, argv: Sequence[str], env: Mapping[str, str], needs: Iterable[Path] = ()) -> list[str]:
        task_env = variables(self._task, self._task.agent, self._passed)
        return agent_command_line(self._sandbox, self.hidden(), task_env, argv, env, needs)

    async def run_solution(self) -> tuple[str, Finished] | None:
        task, sandbox = self._task, self._sandbox
        if task.solution.folder is None:
            return None
        await place_solution(task, sandbox)
        script = f"/{task.solution.folder}/solve.sh"
        env = sandbox.environment(variables(task, task.solution, self._passed))
        argv = sandbox.command_line(script_command(script), task.cwd, task.solution.network, env)
        done = await run_process(
            argv, cwd=self.folders.root, env=host_environment(), timeout=self.trial.timeout, limit=_OUTPUT_LIMIT
        )
        return script, done

    async def finish(self, stop: Stop) -> None:
        if not stop.left_state and stop.ending not in ("completed", "limit"):
            return
        version = verifier_version(self._task)
        try:
            self._sandbox.after_agent()
            found = await evaluate_task(self._task, self._sandbox, env=self._passed)
        except (InputError, OSError) as error:
            found = Evaluation(error=f"the verifier could not be started: {error}")
        self.out.metadata.verification = Verification(**found.model_dump(), version=version)

"""Launching one trial of a task: set it up, let the agent work, and run the verifier."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from skilljudge.agents.base import Agent, Recording, Underway
from skilljudge.agents.boundary import answers, private_places
from skilljudge.agents.launch import Launched, attempt
from skilljudge.agents.reference import Nop, Oracle
from skilljudge.agents.table import find_agent
from skilljudge.agents.task_boundary import TaskBoundary
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.metadata import Evaluation, Verification, metadata_path, write_metadata
from skilljudge.core.trial import Trial
from skilljudge.sandbox.changes import Snapshot
from skilljudge.sandbox.process import in_thread
from skilljudge.sandbox.task_sandbox import TaskSandbox, task_sandbox
from skilljudge.suites.task.model import Task, task_of
from skilljudge.suites.task.skills import task_skills
from skilljudge.suites.task.steps import evaluate_task, place_skills, place_solution, set_up_task, unfilled, variables
from skilljudge.suites.task.versions import verifier_version


@asynccontextmanager
async def launch_task(trial: Trial, config: Config, transcript: Path) -> AsyncIterator[Launched]:
    """As `agents.launch.launch`. The verifier's result is saved with the metadata before the block begins."""
    task, agent = task_of(trial.scenario), find_agent(trial.agent, config)
    assert task
    transcript.parent.mkdir(parents=True, exist_ok=True)
    metadata_path(transcript).unlink(missing_ok=True)
    async with task_sandbox(task, [config.root]) as sandbox:
        with transcript.open("wb") as file:
            underway = Underway(trial, config, sandbox.folders, transcript, Recording(file), confined=True)
            launched = await _Attempt(task, agent, underway, sandbox).make()
        yield launched


class _Attempt:
    def __init__(self, task: Task, agent: Agent, underway: Underway, sandbox: TaskSandbox) -> None:
        self._task, self._agent, self._underway, self._sandbox = task, agent, underway, sandbox
        self._passed: Mapping[str, str] = {n: os.environ[n] for n in underway.config.task_env if n in os.environ}

    async def make(self) -> Launched:
        launched, stop = await attempt(self._agent, self._underway, self._set_up)
        metadata = launched.metadata
        metadata.workspace = str(self._sandbox.cwd)
        if stop.left_state or stop.ending in ("completed", "limit"):
            metadata.verification = await self._verify()
        write_metadata(self._underway.transcript, metadata)
        return launched

    async def _set_up(self) -> Snapshot:
        task, underway, sandbox = self._task, self._underway, self._sandbox
        trial, skills_folder = underway.trial, self._agent.skills_folder
        underway.recording.secrets.learn(self._passed)
        sandbox.hide([*answers(underway), *private_places(underway)])
        await set_up_task(task, sandbox, skills_at=skills_folder if trial.arm == "skilled" else None)
        if trial.arm == "skilled" and not task_skills(task.environment):
            await place_skills(task, sandbox, trial.skills, skills_folder)
        if isinstance(self._agent, Oracle):
            await place_solution(task, sandbox)
            env = sandbox.environment(variables(task, task.solution, self._passed))
            underway.enclose = lambda argv, *_: sandbox.command_line(argv, task.cwd, task.solution.network, env)
        else:
            await sandbox.link(str(underway.folders.workspace), task.cwd)  # the CLIs' settings name it
            underway.enclose = TaskBoundary(underway, sandbox, variables(task, task.agent, self._passed))
        sandbox.before_agent()
        if doubts := self._approximations():
            underway.settings["approximate"] = "; ".join(doubts)
        return await in_thread(lambda: Snapshot(underway.folders.workspace, skills_folder))

    def _approximations(self) -> list[str]:
        task = self._task
        doubts = [*task.approximations, *self._sandbox.approximations]
        if not task.agent.network and not isinstance(self._agent, Nop):
            doubts.append("the agent had the network, which it needs for its model")
        if names := unfilled(task, task.verifier, self._passed):
            doubts.append(f"it asks for {', '.join(names)}, which `task_env` does not pass on")
        return doubts

    async def _verify(self) -> Verification:
        version = verifier_version(self._task)
        try:
            self._sandbox.after_agent()
            found = await evaluate_task(self._task, self._sandbox, env=self._passed)
        except (InputError, OSError) as error:
            found = Evaluation(error=f"the verifier could not be started: {error}")
        output = self._underway.recording.secrets.scrub(found.output)
        return Verification(**found.model_dump(exclude={"output"}), output=output, version=version)

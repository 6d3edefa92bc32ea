"""Where a trial of a task runs: in a container of its image, or under bubblewrap."""

import os
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

from skilljudge.agents.base import Environment, Recording, Stop, Trial, TrialError
from skilljudge.agents.container import AgentContainer
from skilljudge.agents.logins import Home
from skilljudge.agents.workspace import Workspace
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.metadata import Evaluation, Verification
from skilljudge.core.scenario import REFERENCE_AGENTS
from skilljudge.sandbox.backend import Backend, Sandbox
from skilljudge.sandbox.bubblewrap import Bubblewrap
from skilljudge.sandbox.builders import Builder, find_builder
from skilljudge.sandbox.docker.backend import Docker
from skilljudge.sandbox.docker.compose import started_services
from skilljudge.sandbox.docker.container import ContainerSpec, present_image
from skilljudge.sandbox.docker.engine import Engine
from skilljudge.sandbox.docker.sandbox import DockerSandbox
from skilljudge.sandbox.loans import agent_command_line
from skilljudge.sandbox.process import Finished, in_thread
from skilljudge.sandbox.task_sandbox import TaskSandbox, task_sandbox_in
from skilljudge.sandbox.workspace import Folders, new_folders
from skilljudge.suites.task.compose import read_compose
from skilljudge.suites.task.images import Recipe, has_dockerfile, image_of, placement
from skilljudge.suites.task.model import Task, digest_in, script_command, verifier_version
from skilljudge.suites.task.read import ALL_AS_ROOT, HOST_STANDS
from skilljudge.suites.task.steps import evaluate_task, place_skills, place_solution, set_up_task, unfilled, variables


@asynccontextmanager
async def open_task(task: Task, trial: Trial, config: Config, out: Recording) -> AsyncIterator[Environment]:
    where = await in_thread(lambda: placement(task, config.sandbox))
    async with new_folders([Path.home(), task.folder]) as folders, AsyncExitStack() as stack:
        if where == "container":
            yield ContainerTask(trial, config, out, folders, task, stack)
        else:
            yield BubblewrapTask(trial, config, out, folders, task, unpacks=where == "unpacked")


class TaskEnvironment(Workspace):
    """What is the same in either. The sandbox is made in `fill`, so that a failed build is this task's error."""

    _sandbox: Sandbox

    def __init__(
        self, trial: Trial, config: Config, out: Recording, folders: Folders, task: Task, backend: Backend
    ) -> None:
        super().__init__(trial, config, out, folders, backend)
        self._task, self._doubts = task, list(task.approximations)
        self._passed = {name: os.environ[name] for name in config.task_env if name in os.environ}
        out.metadata.workspace = task.cwd

    @property
    def _build_logs(self) -> Path:
        return self.config.state_folder() / "images"

    async def _note_image(self, image: str, is_its_own: bool = True) -> None:
        task = self._task
        self.out.metadata.settings["image"] = image
        mended = task.mended_by_image if is_its_own else ()
        self._doubts = [doubt.replace(HOST_STANDS, f"{image} stands") for doubt in self._doubts if doubt not in mended]
        built_from = digest_in(image)
        if built_from and has_dockerfile(task) and built_from != await in_thread(lambda: Recipe.of(task).digest()):
            self._doubts.append(f"{image} was built from other files than the task has now")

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
        await self._sandbox.link(str(self.folders.workspace), self._task.cwd)  # the CLIs' settings name it

    def _record_approximations(self, of_the_sandbox: Iterable[str]) -> None:
        task, doubts = self._task, [*self._doubts, *of_the_sandbox]
        if not task.agent.network and self.trial.agent.spec.name not in REFERENCE_AGENTS:
            doubts.append("the agent had the network, which it needs for its model")
        if names := unfilled(task, task.verifier, self._passed):
            doubts.append(f"it asks for {', '.join(names)}, which `task_env` does not pass on")
        if doubts:
            self.out.metadata.settings["approximate"] = "; ".join(dict.fromkeys(doubts))

    def _agents_variables(self) -> dict[str, str]:
        return variables(self._task, self._task.agent, self._passed, self._sandbox)

    async def run_solution(self) -> tuple[str, Finished] | None:
        task = self._task
        if task.solution.folder is None:
            return None
        await place_solution(task, self._sandbox)
        script = f"/{task.solution.folder}/solve.sh"
        env = variables(task, task.solution, self._passed, self._sandbox)
        done = await self._sandbox.run(
            script_command(script), cwd=task.cwd, env=env, timeout=self.trial.timeout, network=task.solution.network
        )
        return script, done

    async def _before_verifier(self) -> None:
        """Take away what was there only for the agent."""

    async def finish(self, stop: Stop) -> None:
        if not stop.left_state and stop.ending not in ("completed", "limit"):
            return
        version = verifier_version(self._task)
        try:
            await self._before_verifier()
            found = await evaluate_task(self._task, self._sandbox, env=self._passed)
        except (InputError, OSError) as error:
            found = Evaluation(error=f"the verifier could not be started: {error}")
        self.out.metadata.verification = Verification(**found.model_dump(), version=version)


class BubblewrapTask(TaskEnvironment):
    _sandbox: TaskSandbox

    def __init__(
        self, trial: Trial, config: Config, out: Recording, folders: Folders, task: Task, unpacks: bool
    ) -> None:
        super().__init__(trial, config, out, folders, task, Bubblewrap())
        self._unpacks = unpacks

    async def fill(self) -> None:
        task, settings = self._task, None
        builder = await in_thread(find_builder) if self._unpacks else None
        if builder and (image := await image_of(task, builder, self._build_logs)):
            rootfs, settings = await builder.unpacked(image)
            task = task.model_copy(update={"rootfs": str(rootfs)})
            await self._note_image(image)
            if settings.user.partition(":")[0] not in ("", "root", "0"):
                self._doubts.append(ALL_AS_ROOT)
            if settings.has_entrypoint:
                self._doubts.append("its ENTRYPOINT was not run")
        self._sandbox = sandbox = await task_sandbox_in(self.folders, task, [self.config.root])
        sandbox.image = settings
        self.out.metadata.workspace = str(sandbox.cwd)
        hidden = self.hidden()
        sandbox.hide(hidden.answers | hidden.private)
        await self._place_files_and_skills()
        sandbox.before_agent()
        self._record_approximations(sandbox.approximations)

    def command_line(self, argv: Sequence[str], env: Mapping[str, str], needs: Iterable[Path] = ()) -> list[str]:
        return agent_command_line(self._sandbox, self.hidden(), self._agents_variables(), argv, env, needs)

    async def _before_verifier(self) -> None:
        self._sandbox.after_agent()


class ContainerTask(TaskEnvironment):
    _sandbox: DockerSandbox

    def __init__(
        self, trial: Trial, config: Config, out: Recording, folders: Folders, task: Task, stack: AsyncExitStack
    ) -> None:
        super().__init__(trial, config, out, folders, task, Docker())
        self._stack = stack
        self._doubts = [doubt for doubt in self._doubts if doubt not in task.mended_by_container]

    async def fill(self) -> None:
        task, limits, resources = self._task, self.config.container, self._task.resources
        own = await image_of(task, Builder("docker"), self._build_logs)
        image = await present_image(Engine(), own or limits.image)
        await self._note_image(image, is_its_own=bool(own))
        if resources.cpus and resources.cpus > (cpus := Engine().info()["NCPU"]):
            self._doubts.append(f"it asks for {resources.cpus:g} CPUs, and the engine has {cpus}")
        is_reference = self.trial.agent.spec.name in REFERENCE_AGENTS
        spec = ContainerSpec(
            image,
            cpus=resources.cpus or limits.cpus,
            memory_mb=resources.memory_mb or limits.memory_mb,
            processes=limits.processes,
            network=task.agent.network or task.verifier.network or not is_reference,
            entrypoint=bool(own and (await Engine().inspect("image", image))["Config"].get("Entrypoint")),
        )
        spec = await self._with_services(spec)
        self._container = await AgentContainer.start(self.trial, self.folders, self.hidden(), spec, self._stack)
        self._sandbox, self._container.cwd = self._container.sandbox, task.cwd
        await self._sandbox.become(task.agent.user)
        async with self._sandbox.batch():
            await self._place_files_and_skills()
        await self._container.fetch_workspace()
        self._record_approximations(self._sandbox.approximations)

    async def _with_services(self, spec: ContainerSpec) -> ContainerSpec:
        task = self._task
        compose = await in_thread(lambda: read_compose(task))
        self._doubts += compose.approximations
        self._task = task.model_copy(update={"env": task.env | compose.env})
        if not compose.services:
            return spec
        services = await compose.built_services(task, self._build_logs)
        starting = started_services(
            Engine(), services, self._passed, task.agent.network, self.config.container.processes
        )
        project = await self._stack.enter_async_context(starting)
        volumes = [f"{project.volume(name)}:{place}" for name, place in compose.volumes.items()]
        return replace(spec, volumes=volumes, private_network=project.network)

    @asynccontextmanager
    async def running(self, argv: Sequence[str], home: Home, needs: Iterable[Path]) -> AsyncIterator[list[str]]:
        async with self._container.running(argv, home, needs, self._agents_variables(), self.out) as command_line:
            yield command_line

    async def fetch_workspace(self) -> None:
        await self._container.fetch_workspace()

    async def run_solution(self) -> tuple[str, Finished] | None:
        try:
            solution = await super().run_solution()
            await self._container.fetch_workspace()
        except InputError as error:
            raise TrialError(str(error)) from None
        return solution

    async def _before_verifier(self) -> None:
        await self._sandbox.remove(str(self.folders.home))
        await self._sandbox.become(self._task.verifier.user)

"""The usual workspace, in a container of the image that the config names."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from skilljudge.agents.base import Environment, Recording, Trial
from skilljudge.agents.container import AgentContainer
from skilljudge.agents.logins import Home
from skilljudge.agents.program import ProgramAgent
from skilljudge.agents.workspace import Workspace
from skilljudge.core.config import Config
from skilljudge.sandbox.confine import choose_backend
from skilljudge.sandbox.docker.container import ContainerSpec, present_image
from skilljudge.sandbox.docker.engine import Engine
from skilljudge.sandbox.process import Finished
from skilljudge.sandbox.workspace import Folders, new_folders

_SERVER_OUTSIDE = "An MCP server ran outside the container, so it and the agent did not see each other's files."
_BEST_SHELL = 'command -v bash >/dev/null && exec bash -ec "$0"; exec sh -ec "$0"'


@asynccontextmanager
async def open_container_workspace(trial: Trial, config: Config, out: Recording) -> AsyncIterator[Environment]:
    async with new_folders([Path.home(), config.root]) as folders, AsyncExitStack() as stack:
        yield ContainerWorkspace(trial, config, out, folders, stack)


class ContainerWorkspace(Workspace):
    """It is filled on the host, and then copied in. An agent that runs no program gets a container only for `setup`."""

    def __init__(self, trial: Trial, config: Config, out: Recording, folders: Folders, stack: AsyncExitStack) -> None:
        super().__init__(trial, config, out, folders, choose_backend("docker"))
        self._stack = stack
        self._container: AgentContainer | None = None

    async def _started(self) -> AgentContainer:
        if self._container is None:
            settings = self.config.container
            self.out.metadata.settings["image"] = image = await present_image(Engine(), settings.image)
            spec = ContainerSpec(image, settings.cpus, settings.memory_mb, settings.processes)
            self._container = await AgentContainer.start(self.trial, self.folders, self.hidden(), spec, self._stack)
            if doubts := self._container.sandbox.approximations:
                self.out.metadata.settings["approximate"] = "; ".join(doubts)
        return self._container

    async def fill(self) -> None:
        await super().fill()
        if isinstance(self.trial.agent, ProgramAgent):
            container = await self._started()
            await container.sandbox.upload(self.folders.workspace, container.cwd)
            await container.fetch_workspace()  # with the files' dates as they will come back later

    async def run_shell(self, command: str, env: Mapping[str, str]) -> Finished:
        container = await self._started()
        async with container.sandbox.batch():
            for folder in (self.folders.workspace, self.folders.home):
                await container.sandbox.upload(folder, str(folder))
            variables = await container.variables(env, {})
        argv = ["/bin/sh", "-c", _BEST_SHELL, command]
        done = await container.sandbox.run(
            argv, cwd=container.cwd, env=variables, timeout=self.trial.timeout, network=True
        )
        await container.fetch_workspace()
        return done

    def command_line(self, argv: Sequence[str], env: Mapping[str, str], needs: Iterable[Path] = ()) -> list[str]:
        self._note_server_outside()
        return super().command_line(argv, env, needs)

    def server_command_line(self, argv: Sequence[str], env: Mapping[str, str], project: Path) -> list[str]:
        self._note_server_outside()
        return super().server_command_line(argv, env, project)

    def _note_server_outside(self) -> None:
        if self._container and _SERVER_OUTSIDE not in self.out.metadata.notes:
            self.out.metadata.notes = [*self.out.metadata.notes, _SERVER_OUTSIDE]

    async def fetch_workspace(self) -> None:
        if self._container and isinstance(self.trial.agent, ProgramAgent):  # any other works on the host's copy
            await self._container.fetch_workspace()

    @asynccontextmanager
    async def running(self, argv: Sequence[str], home: Home, needs: Iterable[Path]) -> AsyncIterator[list[str]]:
        container = await self._started()
        async with container.running(argv, home, needs, {}, self.out) as command_line:
            yield command_line

"""An agent's program in a container. Its home and its workspace are copied in, and copied back after each turn."""

import asyncio
import os
import re
import shlex
import ssl
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from skilljudge.agents.base import Recording, Trial, TrialError
from skilljudge.agents.logins import NETWORK, Home, replace_file
from skilljudge.agents.program import CliAgent, ProgramAgent
from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import read_plain_file, real
from skilljudge.core.files.text import MEGABYTE
from skilljudge.sandbox.docker import kit
from skilljudge.sandbox.docker.container import ContainerSpec, new_container
from skilljudge.sandbox.docker.engine import Engine, EngineError
from skilljudge.sandbox.docker.sandbox import DockerSandbox, start_script
from skilljudge.sandbox.docker.tunnel import tunnel
from skilljudge.sandbox.loans import THE_USERS
from skilljudge.sandbox.policy import Hidden, may_be_lent, named_places
from skilljudge.sandbox.process import in_thread
from skilljudge.sandbox.workspace import Folders, remove_tree

_LOOPBACK = re.compile(r"://(?:[^/@\s\"]*@)?(?:127\.0\.0\.1|localhost):(\d{1,5})\b")
_OF_THE_HOST = ("PATH", "SHELL", "USER", "LOGNAME", "LD_LIBRARY_PATH", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE")
_ROOTS = "/etc/ssl/certs/ca-certificates.crt"
_LOGIN_SECONDS = 5


class AgentContainer:
    """The trial's folders have the same paths in it as on the host, so the CLIs' settings hold in both."""

    def __init__(self, trial: Trial, folders: Folders, hidden: Hidden, sandbox: DockerSandbox) -> None:
        self.sandbox, self.cwd = sandbox, str(folders.workspace)
        self._trial, self._folders, self._hidden = trial, folders, hidden
        self._sent: dict[Path, int] = {}  # each file of the home that both sides have, with its date on the host
        self._logins: dict[Path, bytes | None] = {}
        self._ports: set[int] | None = None

    @classmethod
    async def start(
        cls, trial: Trial, folders: Folders, hidden: Hidden, spec: ContainerSpec, stack: AsyncExitStack
    ) -> "AgentContainer":
        """It lasts as long as `stack`."""
        engine, agent = Engine(), trial.agent
        cli = await in_thread(lambda: _cli(agent)) if isinstance(agent, CliAgent) else None
        needs_kit = cli or _may_use_loopback(trial)
        if needs_kit:
            volume = await kit.kit_volume(engine, cli, spec.image)
            spec = replace(spec, volumes=[*spec.volumes, f"{volume}:{kit.PLACE}:ro"])
        sandbox = await stack.enter_async_context(new_container(engine, spec))
        if needs_kit:
            await sandbox.shell(kit.ADD_MISSING_LIBRARIES)
        return cls(trial, folders, hidden, sandbox)

    async def fetch_workspace(self) -> None:
        """The host's copy is the one whose changes are found and graded."""
        workspace = self._folders.workspace
        await in_thread(lambda: remove_tree(workspace))
        workspace.mkdir()
        await self.sandbox.download(self.cwd, workspace)

    @asynccontextmanager
    async def running(
        self, argv: Sequence[str], home: Home, needs: Iterable[Path], task_env: Mapping[str, str], out: Recording
    ) -> AsyncIterator[list[str]]:
        """Yields the command line that starts the program. Whatever it starts ends with the block.

        The copying to and fro does not count as the agent's time.
        """
        try:
            with ExitStack() as clock:
                clock.enter_context(out.clock_stopped())
                script = await self._prepare(argv, home, needs, task_env)
                async with self.sandbox.running(network=True), AsyncExitStack() as stack:
                    if self._ports:
                        await stack.enter_async_context(tunnel(self.sandbox, kit.NODE, self._ports))
                    await stack.enter_async_context(self._sharing_logins())
                    clock.close()
                    yield self.sandbox.command_line("/bin/sh", script)
                    clock.enter_context(out.clock_stopped())
                await self.fetch_workspace()
                await self.sandbox.download(str(home.path), home.path, links=False, kept=self._logins)
            self._sent = self._home_files()
        except EngineError as error:
            raise TrialError(str(error)) from None

    async def _prepare(
        self, argv: Sequence[str], home: Home, needs: Iterable[Path], task_env: Mapping[str, str]
    ) -> str:
        """Returns the place of a script that starts the program. It holds the keys, and removes itself."""
        script = self._folders.root / "tmp" / ".start"
        files = {path: date for path, date in self._home_files().items() if self._sent.get(path) != date}
        if self._ports is None:  # now, before the agent has written anything
            texts = [*argv, *home.env.values(), *(path.read_text(errors="replace") for path in files)]
            has_node = isinstance(self._trial.agent, CliAgent) or _may_use_loopback(self._trial)
            self._ports = {int(port) for text in texts for port in _LOOPBACK.findall(text)} if has_node else set()
            self._logins = {login.file: _read(login.file) for login in home.logins}
        async with self.sandbox.batch():
            for path in files:
                await self.sandbox.upload(path, str(path))
            await self._send_linked(home)
            program = await self._send_program(Path(argv[0]))
            for path in {*needs, *named_places(argv[1:], {})} - set(home.linked):
                if path.is_file() and may_be_lent(path, self._hidden, self._folders):
                    await self.sandbox.upload(path, str(path))
            env = await self.variables(home.env, task_env)
            # The container has its image's variables, and those may not say where the user's key is sent either.
            inherited = (name for name in self.sandbox.image.env if THE_USERS.fullmatch(name) and name.isidentifier())
            lines = ['rm -f "$0"', *(f"unset {name}" for name in inherited)]
            lines += [*await self._lend_roots(env), start_script([program, *argv[1:]], self.cwd, env)]
            await self.sandbox.write(str(script), "\n".join(lines).encode(errors="surrogateescape"), 0o600)
        return str(script)

    def _home_files(self) -> dict[Path, int]:
        paths = (Path(folder, name) for folder, _, names in os.walk(self._folders.home) for name in names)
        return {path: path.stat().st_mtime_ns for path in paths if path.is_file() and not path.is_symlink()}

    async def _send_linked(self, home: Home) -> None:
        """Cloud logins, which the home only links to. A keychain is of no use in Linux."""
        for link in (*home.path.glob(".*"), *home.path.glob(".config/*")):
            if link.is_symlink() and link.readlink() in home.linked:
                await self.sandbox.upload(link, str(link))

    async def _send_program(self, program: Path) -> str:
        """A script of the user's is copied in. Any other program must be in the image."""
        agent = self._trial.agent
        if isinstance(agent, CliAgent):
            return kit.PROGRAM
        with program.open("rb") as content:
            is_script = content.read(2) == b"#!"
        is_named_by_path = os.sep in (agent.options.program or "")
        if not (is_script and is_named_by_path) and not real(program).is_relative_to(self._hidden.project):
            return program.name
        await self.sandbox.upload(program, str(program))
        return str(program)

    async def variables(self, given: Mapping[str, str], task_env: Mapping[str, str]) -> dict[str, str]:
        """The user's, less what only the host has, and with the files that they name copied in."""
        env = {"LANG": "C.UTF-8", **self.sandbox.image.env, **task_env}
        env = {name: value for name, value in env.items() if not THE_USERS.fullmatch(name)}
        for name, value in given.items():
            path = Path(value)
            if name in _OF_THE_HOST:
                continue
            if not path.is_absolute() or path.is_relative_to(self._folders.root) or not os.access(path, os.F_OK):
                env[name] = value
            elif path.is_file() and may_be_lent(path, self._hidden, self._folders):
                env[name] = str(self._folders.root / "opt" / name / path.name)
                await self.sandbox.upload(path, env[name])
        if programs := sorted(self._folders.plugins.glob("*/bin")):
            env["PATH"] = ":".join([env.get("PATH", os.defpath), *map(str, programs)])
        profile = f"export PATH={shlex.quote(env.get('PATH', os.defpath))}\n".encode()
        for name in (".profile", ".zprofile"):
            await self.sandbox.write(str(self._folders.home / name), profile)
        return env | {"PWD": self.cwd, "TMPDIR": "/tmp"}

    async def _lend_roots(self, env: Mapping[str, str]) -> list[str]:
        """Many images have no certificates, and a CLI could then not reach its model."""
        roots = ssl.get_default_verify_paths().cafile
        if not roots or "SSL_CERT_FILE" in env or not isinstance(self._trial.agent, CliAgent):
            return []
        place = str(self._folders.root / "opt" / "roots.pem")
        await self.sandbox.upload(Path(roots), place)
        return [f"[ -s {_ROOTS} ] || export SSL_CERT_FILE={shlex.quote(place)}"]

    @asynccontextmanager
    async def _sharing_logins(self) -> AsyncIterator[None]:
        """A refresh token works once, so one that either side renews must soon reach the other."""

        async def keep_sharing() -> None:
            while True:
                await asyncio.sleep(_LOGIN_SECONDS)
                with suppress(EngineError):  # the end of the turn reports it
                    await self._share_logins()

        sharing = asyncio.ensure_future(keep_sharing())
        try:
            yield
        finally:
            sharing.cancel()
            with suppress(EngineError, TimeoutError):
                await asyncio.wait_for(self._share_logins(), 60)

    async def _share_logins(self) -> None:
        for file, agreed in self._logins.items():
            theirs = await self.sandbox.read(str(file), MEGABYTE)
            ours = _read(file)
            if ours is not None and ours != agreed:
                await self.sandbox.write(str(file), ours, 0o600)
                self._logins[file] = ours
            elif theirs is not None and theirs != agreed:
                replace_file(file, theirs)
                self._logins[file] = theirs


def _read(file: Path) -> bytes | None:
    return read_plain_file(file.parent, file.name, MEGABYTE)


def _cli(agent: CliAgent) -> kit.Cli:
    program, version = agent.program(), agent.version()
    if program is None or version is None:
        raise InputError(f"{agent.spec.name} must be installed here, and tell its version, to be run in a container")
    return kit.Cli(agent.spec.name, Path(program), f"{agent.package}@{version}")


def _may_use_loopback(trial: Trial) -> bool:
    agent = trial.agent
    if not isinstance(agent, ProgramAgent):
        return False
    proxies = (os.environ.get(name, "") for name in NETWORK)
    texts = (*agent.user_variables().values(), *agent.options.args, *proxies)
    tools = trial.scenario.tools
    has_servers = bool(tools.bundles or tools.servers) or any(skill.plugin for skill in trial.skills)
    return has_servers or any(map(_LOOPBACK.search, texts))

"""An agent that is a program: it takes a turn on standard input, and prints its transcript."""

import asyncio
import hashlib
import logging
import os
import re
import shutil
import tempfile
import threading
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from skilljudge.agents.base import REFUSED, Agent, Environment, Recording, Stop, Trial, final_stop, status_in
from skilljudge.agents.conversation import Conversation
from skilljudge.agents.logins import Home, allowed, furnish_home
from skilljudge.agents.tools.serving import serving_tools
from skilljudge.agents.turn import Dialog, Json, Progress, Turn, last_words
from skilljudge.core.errors import Readiness
from skilljudge.core.files.paths import real
from skilljudge.core.results.cache import digest
from skilljudge.sandbox.process import Finished, in_thread, run_process_sync
from skilljudge.sandbox.redact import Secrets
from skilljudge.sandbox.workspace import Folders

log = logging.getLogger(__name__)

_VERSION = re.compile(r"\d+\.\d+[\w.+-]*\w|\d+\.\d")
_SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php")
_asking: dict[str, threading.Lock] = {}  # so that trials that start together ask once


class ProgramAgent(Agent):
    variables: tuple[str, ...] = ()  # globs of the user's variables that it needs: credentials and provider settings
    limits_turns = False
    must_connect = False  # to the trial's MCP servers, even if it calls none of their tools

    @abstractmethod
    def arguments(self, trial: Trial, home: Home, turn: int) -> list[str]:
        """What follows the program's name. Turns count from 0."""

    async def copy_login(self, home: Home) -> None:
        """Bring the user's login and provider settings into a new home, and nothing else of theirs."""

    def configure(self, environment: Environment, home: Home) -> None:
        """Add what is only for a trial to the home."""

    @abstractmethod
    def connect_tools(self, home: Home, urls: Mapping[str, str], guidance: str) -> list[str]:
        """Tell it of the MCP servers, by their names, and give it the bundles' guidance. Returns more arguments.

        Guidance goes where it takes standing instructions: MCP has a field for it, but some cut that short or ignore
        it. The tools may not be hidden behind a search, or only the arm whose guidance names them would know to look.
        """

    def load_plugin(self, folder: Path) -> list[str]:
        """The arguments that give it the plugin that is installed there."""
        return []

    def follow(self, event: Json, progress: Progress) -> None:
        """Note what a line of its output says of how the turn is going."""

    def input_for(self, text: str, trial: Trial, conversation: Conversation) -> str | Dialog:
        """How it is given a message of the user's. One that can ask by tool is talked with."""
        return text

    def needs(self) -> Iterable[Path]:
        """Places that it must be able to read when confined, beyond its installation."""
        return ()

    def program(self) -> str | None:
        """The program's full path, if it is there. One that the config gives as a path starts at the project."""
        name = os.path.expanduser(self.options.program or self.spec.name)  # noqa: PTH111
        if os.sep in name:
            name = str(self.config.root / name)
        found = shutil.which(name)
        return str(Path(found).absolute()) if found else None

    def extra_arguments(self) -> list[str]:
        """Those of the config. The program starts in the workspace, so the project's files are named in full."""
        arguments = []
        for template in self.options.args:
            word = template.replace("{model}", self.spec.model or "")
            file = self.config.root / word
            arguments.append(str(file) if os.path.isfile(file) else word)  # noqa: PTH113 (never raises)
        return arguments

    def launch_inputs(self) -> dict[str, object]:
        inputs = {
            "program": self._program_version(),
            "scripts": [_content_digest(file) for file in self._named_files()],
            "env": {name: digest(value) for name, value in self.options.env.items()},
            "pass_env": sorted(self.options.pass_env),  # their values are each machine's own
            "skills_folder": self.options.skills_folder,
        }
        return {name: value for name, value in inputs.items() if value}

    def _program_version(self) -> str | None:
        """The user's own program is known by its content. An installed one is known by its name, wherever it is."""
        named, found = self.options.program, self.program()
        if not named:
            return None
        if found and os.sep in named and self._is_the_users_own(real(Path(found))):
            return _content_digest(Path(found))
        name = Path(named).name
        return None if name == self.spec.name else name

    def _is_the_users_own(self, program: Path) -> bool:
        if "node_modules" in program.parts:
            return False
        return program.is_relative_to(real(self.config.root)) or _is_script(program)

    def _named_files(self) -> list[Path]:
        """The project's files among its arguments, and the scripts that lie elsewhere."""
        files = []
        for template in self.options.args:
            word = template.replace("{model}", self.spec.model or "")
            for name in dict.fromkeys((word, word.rpartition("=")[2])):
                file = self.config.root / name
                if os.path.isfile(file) and (not Path(name).is_absolute() or _is_script(file)):  # noqa: PTH113
                    files.append(file)
        return files

    def user_variables(self) -> dict[str, str]:
        """What it gets of the user's environment, and what the config adds."""
        return allowed((*self.variables, *self.options.pass_env), os.environ) | self.options.env

    @asynccontextmanager
    async def new_home(self, folders: Folders, secrets: Secrets) -> AsyncIterator[Home]:
        """A new home with the user's login in it, which is kept current for the length of the block."""
        home = Home(folders, furnish_home(folders) | self.user_variables(), secrets)
        await self.copy_login(home)
        secrets.learn(home.env)
        keepers = [asyncio.ensure_future(login.keep_current()) for login in home.logins]
        try:
            yield home
        finally:
            for keeper in keepers:
                keeper.cancel()
            home.settle()

    async def run(self, trial: Trial, environment: Environment, out: Recording) -> Stop:
        if (program := self.program()) is None:
            return Stop("error", self.readiness().detail, fatal=True)
        if trial.max_turns and not self.limits_turns:
            log.warning("%s has no limit on turns, so max_turns does not hold for it.", self.spec.name)
        async with self.new_home(environment.folders, out.secrets) as home, serving_tools(environment) as tools:
            self.configure(environment, home)
            for_tools = tools.hand_over(home, self.connect_tools)
            for_tools += [word for folder in environment.plugins.values() for word in self.load_plugin(folder)]
            stop = await self.converse(program, for_tools, environment, home)
        stop = tools.review(stop, self.must_connect)
        if stop.fatal and any(login.renewed for login in home.logins):
            # It lost a race to renew the token. The winner's is there now, so this is worth another try.
            return replace(stop, fatal=False, rate_limited=True)
        return stop

    async def converse(self, program: str, for_tools: Sequence[str], environment: Environment, home: Home) -> Stop:
        """Start the program for each of the user's messages."""
        trial, out = environment.trial, environment.out
        stop = Stop()
        conversation = Conversation(environment)
        async for turn, text in conversation.turns():
            if turn:  # a later turn's success would hide how the last one really ended
                stop = final_stop(stop, await in_thread(out.read_if_readable), self)
                if stop.ending != "completed":
                    break
            argv = [program, *self.arguments(trial, home, turn), *for_tools]
            stop = await self.run_once(argv, self.input_for(text, trial, conversation), environment, home)
            if stop.ending not in ("completed", None):
                break
        return stop

    async def run_once(self, argv: Sequence[str], given: str | Dialog, environment: Environment, home: Home) -> Stop:
        async with environment.running(argv, home, [*home.linked, *self.needs()]) as command_line:
            return await Turn(environment.trial, environment.out, home, self.follow).take(command_line, given)


class CliAgent(ProgramAgent):
    """One of the agent CLIs that we know."""

    must_connect = True
    package: str  # on npm
    how_to_log_in: str
    private: tuple[str, ...]  # its own files and folders below the user's home
    home_variable: str | None = None  # with which the user may have moved them

    @classmethod
    def private_places(cls) -> list[Path]:
        places = [Path.home() / name for name in cls.private]
        if cls.home_variable and os.environ.get(cls.home_variable):
            places.append(Path(os.environ[cls.home_variable]))
        return places

    @abstractmethod
    def login(self) -> str | None:
        """Where its login or key comes from; None if it plainly has none."""

    def version(self) -> str | None:
        program = self.program()
        if program is None:
            return None
        answer = self._version_answer(program)
        found = _VERSION.search(answer.stdout)
        return found[0] if found and answer.exit_code == 0 else None

    def readiness(self) -> Readiness:
        name, install = str(self.spec), f"npm install -g {self.package}"
        if (program := self.program()) is None:
            missing = f"{self.options.program} was not found" if self.options.program else "not installed"
            return Readiness(name, False, missing, install)
        if self.options.program and self.login() is None:
            return Readiness(name, True, f"{program}, login not checked")  # a wrapper may bring its own
        answer = self._version_answer(program)
        if answer.exit_code != 0 and not self.options.program:
            said = last_words(answer.stderr or answer.stdout, 200) or "`--version` gave no answer"
            return Readiness(name, False, f"does not start: {said}", install)
        version = self.version() or "unknown version"
        if (login := self.login()) is None:
            return Readiness(name, False, f"{version}, not logged in", self.how_to_log_in)
        return Readiness(name, True, f"{version}, {login}")

    async def run(self, trial: Trial, environment: Environment, out: Recording) -> Stop:
        stop = await super().run(trial, environment, out)
        if stop.fatal and status_in(stop.reason or "") in REFUSED:
            return replace(stop, reason=f"{stop.reason}. Check its login: {self.login() or self.how_to_log_in}")
        return stop

    def _version_answer(self, program: str) -> Finished:
        return ask_once(program, ("--version",), 10 if self.options.program else 120)  # a wrapper may not know it

    def model_arguments(self) -> list[str]:
        return [f"--model={self.spec.model}"] if self.spec.model else []


def first_set(variables: dict[str, str], *names: str) -> str | None:
    return next((name for name in names if variables.get(name)), None)


def _is_script(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as content:
        return file.suffix in _SCRIPT_SUFFIXES or content.read(2) == b"#!"
    return False


def _content_digest(file: Path) -> str | None:
    with suppress(OSError), file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
    return None


def ask_once(program: str, arguments: tuple[str, ...], seconds: int) -> Finished:
    """What a program answers in an empty home. The answer is remembered."""
    with _asking.setdefault(program, threading.Lock()):
        return _ask(program, arguments, seconds)


@cache
def _ask(program: str, arguments: tuple[str, ...], seconds: int) -> Finished:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        folders = Folders(Path(root))
        folders.make()
        return run_process_sync(
            [program, *arguments], cwd=folders.workspace, env=furnish_home(folders), timeout=seconds
        )

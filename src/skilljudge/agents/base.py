"""What the launcher works with: a trial, its agent, its environment, and the recording of what happens."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, runtime_checkable

from skilljudge.agents.logins import Home
from skilljudge.core.config import AgentConfig, Config
from skilljudge.core.errors import InputError, Readiness
from skilljudge.core.events import Ending
from skilljudge.core.facts import Transcript
from skilljudge.core.metadata import Metadata
from skilljudge.core.results.cache import Cache
from skilljudge.core.scenario import AgentSpec, Arm, Check, GradingContext, Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.core.user import UserModel
from skilljudge.sandbox.process import Finished, in_thread
from skilljudge.sandbox.redact import Secrets
from skilljudge.sandbox.workspace import Folders
from skilljudge.transcripts.extract.extraction import extract
from skilljudge.transcripts.read import read_transcript

DEFAULT_TIMEOUT = 30 * 60

REFUSED = (401, 403)
_BUSY = (429, 503, 529)
_STATUS = re.compile(r"(?:status|error|HTTP|code)\W{0,4}(?:code\W{1,3})?([45]\d\d)\b", re.IGNORECASE)
# A wrapper or a gateway passes any CLI's or provider's words on, so all are known whichever agent runs.
_NO_CREDIT = re.compile(
    r"credit balance is too low|insufficient_quota|quota exceeded\. check your plan|out of credits|hit your spend cap"
    r"|with your ChatGPT plan, upgrade",
    re.IGNORECASE,
)
_RATE_LIMIT = re.compile(
    r"rate.?limit|too many requests|overloaded|high demand|RESOURCE_EXHAUSTED|usage limit|hit your [\w-]* ?limit"
    r"|exhausted your .{0,20}(quota|capacity)|model is at capacity|capacity is unavailable",
    re.IGNORECASE,
)
_HOPELESS = re.compile(
    r"not logged in|please run /login|(failed|unable) to authenticate|authentication[ _](failed|error)|unauthori[sz]ed"
    r"|no authentication|(set an|invalid) auth method|(invalid|incorrect|missing) (x-)?api.key"
    r"|api.key (is )?(not valid|missing)|missing environment variable|ProviderAuthError|sign in again"
    r"|model.?not.?found|(unknown|invalid) model|issue with the selected model"
    r"|model\b.{0,80}(does not exist|is not (available|supported|found))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Stop:
    """How an agent's work ended. With no ending, its transcript says."""

    ending: Ending | None = None
    reason: str | None = None
    rate_limited: bool = False
    fatal: bool = False  # no later trial of this agent can work either
    left_state: bool = False  # it ran out of time or kept silent, so a task's verifier can still grade what it left


class TrialError(Exception):
    """This trial cannot start, though the agent's other trials may."""


class Recording:
    """A trial's transcript and metadata, as they are made. No credential that `secrets` knows reaches either file.

    An agent may add to the metadata's `settings` and `notes`. If it sets `seconds`, even to None, that stands.
    """

    def __init__(self, path: Path, metadata: Metadata, secrets: Secrets) -> None:
        self.path, self.metadata, self.secrets = path, metadata, secrets
        self.size = 0
        self.started = time.monotonic()
        self._stopped_at: float | None = None

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.path.open("wb") as self._file:
            yield

    def write(self, lines: bytes) -> None:
        """It takes whole lines, so that no credential slips through in two parts."""
        self.size += self._file.write(self.secrets.scrub_bytes(lines))
        self._file.flush()

    def read(self) -> Transcript:
        """What has been written so far."""
        return read_transcript(self.path)

    def read_if_readable(self) -> Transcript | None:
        try:
            return self.read()
        except InputError:
            return None  # grading reads it again, and reports what is wrong with it

    def start_clock(self) -> None:
        self.started = time.monotonic()

    @property
    def elapsed(self) -> float:
        return (self._stopped_at or time.monotonic()) - self.started

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """While the agent waits for the user. That counts neither as its time nor toward its limits."""
        stopped_at = self._stopped_at = time.monotonic()
        try:
            yield
        finally:
            self.started += time.monotonic() - stopped_at
            self._stopped_at = None

    async def import_off_the_clock(self, module: str) -> None:
        """An SDK takes seconds to import. That must neither stall other trials nor count as this agent's time."""
        await in_thread(lambda: import_module(module))
        self.start_clock()


@dataclass(frozen=True)
class Trial:
    """One attempt at one scenario by one agent in one arm. It can be pickled, to be launched on another machine."""

    scenario: Scenario
    agent: "Agent"
    arm: Arm
    number: int
    skills: tuple[Skill, ...]  # the whole suite's, which are hidden from the agent. It is given the arm's.
    stops_at: tuple[Check, ...] = ()  # it ends as soon as nothing that the agent could still do would change these
    user_model: UserModel | None = None  # for a user with a brief

    @property
    def timeout(self) -> float:
        return self.scenario.timeout or self.agent.config.timeout or DEFAULT_TIMEOUT

    @property
    def max_turns(self) -> int | None:
        return self.scenario.max_turns or self.agent.config.max_turns

    def stop_if_decided(self, out: Recording) -> Stop | None:
        """A load that was seen stays seen. What has not happened yet decides nothing."""
        stream = out.read_if_readable() if self.stops_at else None
        if stream is None:
            return None
        facts = extract(stream)
        context = GradingContext(self.scenario, facts, self.agent.config, Cache(None), self.skills)
        for check in self.stops_at:
            outcome = check.grader.grade(context)
            if not outcome.evidence or outcome.status != ("fail" if check.forbids else "pass"):
                return None
        out.metadata.stopped_early = True
        return Stop("limit", "its triggers were decided")


class Environment:
    """Where a trial runs. This one is nowhere in particular: it has no workspace, and confines nothing."""

    confined = False
    end_state: object = None  # what the agent left that is no file, for the checks that need it
    plugins: Mapping[str, Path] = {}  # where each of the arm's plugins is installed, by its name

    def __init__(self, trial: Trial, config: Config, out: Recording, folders: Folders | None = None) -> None:
        self.trial, self.config, self.out, self._folders = trial, config, out, folders

    @property
    def folders(self) -> Folders:
        if self._folders is None:
            raise InputError(f"{self.trial.agent.spec} needs a workspace, and {self.trial.scenario.id} has none")
        return self._folders

    @property
    def workspace(self) -> Path | None:
        return self._folders.workspace if self._folders else None

    async def set_up(self) -> None:
        """Put the scenario's files and the arm's skills in place."""

    def command_line(self, argv: Sequence[str], env: Mapping[str, str], needs: Iterable[Path] = ()) -> list[str]:
        """`argv` as it runs here. `needs` are places that it must be able to read."""
        return list(argv)

    @asynccontextmanager
    async def running(self, argv: Sequence[str], home: Home, needs: Iterable[Path]) -> AsyncIterator[list[str]]:
        """Yields the command line for one turn of the agent's program, which must end within the block."""
        yield await in_thread(lambda: self.command_line(argv, home.env, needs))

    def server_command_line(self, argv: Sequence[str], env: Mapping[str, str], project: Path) -> list[str]:
        """`argv` as it runs here for a scenario's MCP server, which starts in the project and may read it."""
        return list(argv)

    async def run_solution(self) -> tuple[str, Finished] | None:
        """Run the reference solution, if there is one. Returns its script's name, and how it ended."""
        return None

    async def fetch_workspace(self) -> None:
        """Bring `workspace` up to date, where the agent works on a copy of it."""

    def record_changes(self, transcript: Transcript | None) -> None:
        """Say in the metadata what the agent changed. May block."""

    async def finish(self, stop: Stop) -> None:
        """Whatever follows the agent's work while its end state is still there."""


@runtime_checkable
class OpensEnvironment(Protocol):
    """An `EnvironmentSpec` whose trials do not run in the usual workspace."""

    def open(self, trial: Trial, config: Config, out: Recording) -> AbstractAsyncContextManager[Environment]: ...


class Agent(ABC):
    """Whatever can work on a query and write a transcript."""

    usual_skills_folder = ".agents/skills"
    may_answer_plainly = False  # with text in place of a transcript
    reusable = True  # what it depends on is known, so an earlier trial of it can stand for a new one
    plugin_parts: tuple[str, ...] = ()  # what it loads of a plugin by itself. With "skills", they are not staged apart.

    def __init__(self, spec: AgentSpec, config: Config) -> None:
        self.spec, self.config = spec, config
        self.options = config.agents.get(spec.name, AgentConfig())

    @property
    def skills_folder(self) -> str:
        """Where it looks for skills, below the workspace."""
        return self.options.skills_folder or self.usual_skills_folder

    @abstractmethod
    def readiness(self) -> Readiness:
        """Whether it can be launched. This sends nothing to a model."""

    @abstractmethod
    async def run(self, trial: Trial, environment: Environment, out: Recording) -> Stop:
        """Take the trial's turns, and write the transcript to `out`."""

    def key_of(self, trial: Trial) -> str:
        """The trial's name in its run, which is also its transcript's path there."""
        return f"{trial.scenario.id}/{self.spec.folder_name}/{trial.arm.name}-{trial.number}.jsonl"

    @classmethod
    def private_places(cls) -> list[Path]:
        """Where the user's own copy keeps logins and skills. They are hidden from every agent."""
        return []

    def launch_inputs(self) -> dict[str, object]:
        """What its launches depend on beside its name, model and arguments. The same on every machine."""
        return {}

    def version(self) -> str | None:
        return None

    def plugin_server_name(self, plugin: str, server: str) -> str:
        """What it calls a plugin's MCP server."""
        return server

    def logs(self, home: Path) -> Iterable[Path]:
        """What it left in the trial's home that tells more than its transcript."""
        return ()


def status_in(message: str) -> int | None:
    stated = _STATUS.search(message)
    return int(stated[1]) if stated else None


def failure(reason: str, status: int | None = None) -> Stop:
    """The stop for an error that an agent reported, with the HTTP status behind it where that is known."""
    status = status or status_in(reason)
    if _NO_CREDIT.search(reason):
        return Stop("error", reason, fatal=True)
    if status in _BUSY or _RATE_LIMIT.search(reason):
        return Stop("error", reason, rate_limited=True)
    return Stop("error", reason, fatal=status in (*REFUSED, 402, 404) or bool(_HOPELESS.search(reason)))


def final_stop(stop: Stop, stream: Transcript | None, agent: Agent) -> Stop:
    """What the launcher saw, held against the transcript. A trial has completed only if neither says otherwise."""
    if stop.ending not in (None, "completed"):
        return stop
    if stream is None:
        if stop.ending or agent.may_answer_plainly:
            return Stop("completed")
        return Stop("error", "printed no transcript that can be read")
    if stream.ending == "error":
        return replace(failure(stream.ending_reason or ""), reason=stream.ending_reason)
    if stream.ending in ("limit", "interrupted"):
        return Stop(stream.ending, stream.ending_reason)
    if stop.ending:
        return stop
    if stream.format == "empty":
        return Stop("error", "exited without printing a transcript", left_state=True)
    if stream.ending == "unknown" and not agent.may_answer_plainly:
        return Stop("error", "exited without saying how its run ended", left_state=True)
    return Stop("completed", stream.ending_reason)

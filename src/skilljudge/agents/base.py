"""What an agent is to the launcher."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from skilljudge.core.config import AgentConfig, Config
from skilljudge.core.events import Ending
from skilljudge.core.readiness import Readiness
from skilljudge.core.trial import AgentSpec, Trial
from skilljudge.sandbox.process import in_thread
from skilljudge.sandbox.redact import Secrets
from skilljudge.sandbox.workspace import Folders

DEFAULT_TIMEOUT = 30 * 60


@dataclass(frozen=True)
class Stop:
    """How an agent's work ended. With no ending, its transcript says."""

    ending: Ending | None = None
    reason: str | None = None
    rate_limited: bool = False
    fatal: bool = False  # no later trial of this agent can work either
    left_state: bool = False  # it ran out of time or kept silent, so a task's verifier can still grade what it left


class Recording:
    """The transcript's file. It takes whole lines, so that no credential slips through in two parts."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.secrets = Secrets()
        self.size = 0

    def write(self, lines: bytes) -> None:
        self.size += self._file.write(self.secrets.scrub_bytes(lines))
        self._file.flush()


@dataclass
class Underway:
    """A trial under way."""

    trial: Trial
    config: Config
    folders: Folders
    transcript: Path
    recording: Recording
    confined: bool
    settings: dict[str, str] = field(default_factory=dict)  # for the metadata: choices that bear on the result
    agent_version: str | None = None
    started: float = field(default_factory=time.monotonic)
    # A task's sandbox, in place of the usual confinement.
    enclose: Callable[[Sequence[str], Mapping[str, str], Iterable[Path]], list[str]] | None = None

    @property
    def turns(self) -> tuple[str, ...]:
        return (self.trial.scenario.query, *self.trial.scenario.user.follow_ups)

    @property
    def timeout(self) -> float:
        return self.trial.scenario.timeout or self.config.timeout or DEFAULT_TIMEOUT

    @property
    def max_turns(self) -> int | None:
        return self.trial.scenario.max_turns or self.config.max_turns

    async def import_off_the_clock(self, module: str) -> None:
        """An SDK takes seconds to import. That must neither stall other trials nor count as this agent's time."""
        await in_thread(lambda: import_module(module))
        self.started = time.monotonic()


class Agent(ABC):
    """Whatever can work on a query in a workspace and write a transcript."""

    usual_skills_folder = ".agents/skills"
    may_answer_plainly = False  # with text in place of a transcript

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
    async def work(self, underway: Underway) -> Stop:
        """Take the trial's turns, and write the transcript to its recording."""

    def version(self) -> str | None:
        return None

    def logs(self, home: Path) -> Iterable[Path]:
        """What it left in the trial's home that tells more than its transcript."""
        return ()

"""What a sandbox is: to a program, a back end that enforces a policy; to a task, a file system that lasts."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from skilljudge.core.errors import Readiness
from skilljudge.sandbox.policy import Policy
from skilljudge.sandbox.process import Finished


class Backend:
    """A way to enforce a policy. This one is the host itself, and enforces nothing."""

    name = "none"  # as `--sandbox` and the metadata have it
    confines = False

    def readiness(self) -> Readiness:
        return Readiness(self.name, True, "agents run with your rights")

    def command_line(self, argv: Sequence[str | Path], policy: Policy, cwd: Path) -> list[str]:
        """What runs `argv` under the policy."""
        return [*map(str, argv)]

    def refused(self, stderr: str) -> bool:
        """Whether this output is the back end's own, and says that the program was never started."""
        return False


@dataclass(frozen=True)
class ImageSettings:
    """What an image says of the programs that run in it."""

    name: str
    env: Mapping[str, str]
    user: str
    has_entrypoint: bool
    is_built: bool = False  # it is known to be its task's own, whatever its name

    @classmethod
    def of(cls, config: Mapping[str, Any], name: str) -> "ImageSettings":
        """From the `config` of an OCI image, or of a container."""
        env = dict(setting.partition("=")[::2] for setting in config.get("Env") or ())
        return cls(name, env, config.get("User") or "", bool(config.get("Entrypoint")))


@runtime_checkable
class KnowsItsImage(Protocol):
    @property
    def image(self) -> ImageSettings | None: ...


@runtime_checkable
class Batches(Protocol):
    def batch(self) -> AbstractAsyncContextManager[None]:
        """Changes to files within the block may travel together."""


class Sandbox(Protocol):
    """A Linux file system that lasts from one call to the next. Paths are absolute, and the sandbox's own."""

    async def run(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], timeout: float | None, network: bool
    ) -> Finished:
        """Run a program to its end. No process that it started may be left afterwards."""

    async def write(self, path: str, content: bytes, mode: int = 0o644) -> None:
        """Make a file, and the folders above it."""

    async def link(self, path: str, target: str) -> None:
        """Make a symbolic link."""

    async def make_folder(self, path: str) -> None:
        """Make a folder, and those above it."""

    async def is_folder(self, path: str) -> bool: ...

    async def remove(self, path: str) -> None:
        """Remove whatever is there, if anything is. A link is removed, not followed."""

    async def read(self, path: str, limit: int) -> bytes | None:
        """A regular file's content. None if there is none, it is longer than `limit`, or a link leads to it."""

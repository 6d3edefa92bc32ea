"""What a task needs of the place where it runs."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from skilljudge.sandbox.process import Finished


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

"""What a sandbox back end is."""

from collections.abc import Sequence
from pathlib import Path

from skilljudge.core.readiness import Readiness
from skilljudge.sandbox.policy import Policy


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

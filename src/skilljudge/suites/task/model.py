"""A task: a folder with an environment to work in, and a script that grades what the agent leaves there."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

VERIFIER = "verifier"  # the id of its check


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Resources(_Value):
    """What a task asks for. None is not stated."""

    cpus: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    memory_mb: int | None = None
    storage_mb: int | None = None
    gpus: int | None = None


class Phase(_Value):
    """How the agent, the reference solution or the verifier is run."""

    timeout: float | None = None
    network: bool = True
    env: dict[str, str] = {}  # a value may be `${NAME}` or `${NAME:-default}`
    folder: str | None = None  # the name of its folder, in the task and in the sandbox alike


class Task(_Value):
    """The fields down to `approximations` are public, through `skilljudge.tasks`."""

    id: str
    folder: Path
    instruction: str = ""
    image: str | None = None
    snapshot: str | None = None
    rootfs: str | None = None  # text, as it names a folder of whichever machine runs the trial
    cwd: str = "/app"
    env: dict[str, str] = {}
    resources: Resources = Resources()
    timeout: float | None = None
    approximations: tuple[str, ...] = ()  # how a sandbox that is not the task's own image differs from it

    agent: Phase = Phase()
    solution: Phase = Phase()
    verifier: Phase = Phase()
    skills_dir: str | None = None  # where the task expects its skills in the sandbox
    must_load: bool = False  # its author named skills that must load; otherwise they are only on offer

    @property
    def environment(self) -> Path:
        return self.folder / "environment"


def script_command(script: str) -> list[str]:
    """Runs one of a task's scripts with all its output in one stream. With no `#!` line, it is taken for Bash."""
    return ["/bin/sh", "-c", 'read -r l < "$0"; case $l in "#!"*) exec "$0" 2>&1;; esac; exec bash "$0" 2>&1', script]

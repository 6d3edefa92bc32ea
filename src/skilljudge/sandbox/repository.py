"""Git as skilljudge runs it on a scenario's repository, and that repository in a workspace."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.sandbox.workspace import start_repository

BRANCH = "refs/heads/main"
MAX_SECONDS = 900

# These would aim git at another repository, as they do within a hook.
_AIMING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE")
_ALWAYS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
WITHOUT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder: Path, *arguments: str, given: bytes = b"", env: Mapping[str, str] = WITHOUT_SETTINGS) -> bytes:
    """What it prints. The user's settings apply only if `env` is given: filters and hooks would change the files."""
    inherited = {name: value for name, value in os.environ.items() if name not in _AIMING}
    command = [
        "git",
        "-C",
        str(folder),
        "-c",
        "gc.auto=0",
        "-c",
        "maintenance.auto=false",
        "-c",
        "safe.bareRepository=all",
        *arguments,
    ]
    try:
        done = subprocess.run(
            command, env={**inherited, **_ALWAYS, **env}, input=given, capture_output=True, timeout=MAX_SECONDS
        )
    except FileNotFoundError:
        raise InputError("git is not installed") from None
    except subprocess.TimeoutExpired:
        raise InputError(f"git took longer than the limit of {MAX_SECONDS} s") from None
    found_nothing = arguments[0] == "grep" and done.returncode == 1
    if done.returncode and not found_nothing:
        said = [line for line in done.stderr.decode(errors="replace").splitlines() if line.strip()]
        causes = [line.partition(": ")[2] for line in said if line.startswith(("fatal: ", "error: "))]
        raise InputError(next(iter(causes or said), f"git exited with code {done.returncode}"))
    return done.stdout


def check_out(start: Path, workspace: Path) -> None:
    """The workspace gets a copy of the one commit, and nothing that leads back to where it came from."""
    start_repository(workspace)
    shutil.copytree(start / "objects", workspace / ".git/objects", dirs_exist_ok=True)
    (workspace / ".git" / BRANCH).write_bytes(git(start, "rev-parse", BRANCH))
    git(workspace, "read-tree", "--reset", "-u", "HEAD")


def first_content(start: Path, path: str) -> bytes | None:
    """Read from our own copy: the agent could rewrite the workspace's history, or its settings."""
    with suppress(InputError):
        return git(start, "cat-file", "blob", f"{BRANCH}:{path}")
    return None

"""The public API for task folders: the four operations of a benchmark service, over any sandbox."""

import os
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from skilljudge.analysis.scores import Reward as Score
from skilljudge.analysis.scores import mean_reward
from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import absolute
from skilljudge.core.metadata import Evaluation
from skilljudge.sandbox.backend import Sandbox
from skilljudge.sandbox.process import Finished
from skilljudge.sandbox.task_sandbox import task_sandbox
from skilljudge.suites.task.model import Resources, Task
from skilljudge.suites.task.read import read_manifest, read_settings, read_task
from skilljudge.suites.task.steps import evaluate_task, set_up_task

__all__ = [
    "Evaluation",
    "Finished",
    "Resources",
    "Sandbox",
    "Score",
    "Task",
    "evaluate_task",
    "final_score",
    "local_sandbox",
    "retrieve_task",
    "set_up_task",
]


def retrieve_task(folder: str | os.PathLike[str], *, manifest: str | os.PathLike[str] | None = None) -> Task:
    """Read a task, and what the manifest says that it runs in. Its id is its folder's name."""
    if not (path := absolute(Path(folder))).is_dir():
        raise InputError("no such task folder", path)
    return read_task(path, path.name, read_settings(path), read_manifest(Path(manifest) if manifest else None))


def final_score(evaluations: Iterable[Evaluation]) -> Score:
    """The mean reward from 0 to 100, with errors left out and with errors as zero."""
    if (score := mean_reward([evaluation.reward for evaluation in evaluations])) is None:
        raise InputError("there are no evaluations to score")
    return score


def local_sandbox(task: Task) -> AbstractAsyncContextManager[Sandbox]:
    """Bubblewrap, on the task's rootfs or else on the host's system folders."""
    return task_sandbox(task, [Path.cwd()])

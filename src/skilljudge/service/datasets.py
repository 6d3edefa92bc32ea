"""The four datasets, and what each of their tasks asks of a sandbox."""

import math
import posixpath
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skilljudge.core.errors import InputError, suggest
from skilljudge.core.files.paths import real
from skilljudge.service.settings import ROOT, Refusal, Settings
from skilljudge.suites.task.dockerfile import read_environment
from skilljudge.suites.task.model import Task
from skilljudge.suites.task.read import read_manifest, read_settings, read_task

FOLDERS = {"default": "tasks", "with-skills": "tasks", "extra": "tasks-extra", "extra-with-skills": "tasks-extra"}

_TASK_FILES = ("task.toml", "task.md", "instruction.md")
_USUAL_CWD = "/root"


@dataclass(frozen=True)
class ServedTask:
    task: Task
    dataset: str
    image: str
    is_built: bool  # its image or snapshot is the task's own, and holds its files

    @property
    def with_skills(self) -> bool:
        return self.dataset.endswith("with-skills")

    @property
    def problem_path(self) -> str:
        return posixpath.join(self.task.cwd, "instruction.md")

    def description(self) -> dict[str, Any]:
        task, asked = self.task, self.task.resources
        source, older_name = {"type": "image", "image": self.image}, self.image
        if task.snapshot:
            source, older_name = {"type": "snapshot", "snapshot": task.snapshot}, f"snapshot:{task.snapshot}"
        resources = {
            "vcpu": math.ceil(asked.cpus or 1),
            "memory": math.ceil((asked.memory_mb or 2048) / 1024),
            "disk": math.ceil((asked.storage_mb or 10240) / 1024),
        }
        if asked.gpus:
            resources["gpu"] = asked.gpus
        return {
            "source": source,
            "docker_image": older_name,
            "problem_path": self.problem_path,
            "cwd": task.cwd,
            "agent_timeout": task.timeout,
            "resources": resources,
        }


class Dataset:
    """It is read for each request, so that the service shows the tasks as they are now."""

    def __init__(self, settings: Settings, name: str | None) -> None:
        self._settings, self.name = settings, name or "default"
        if self.name not in FOLDERS:
            raise Refusal(f"unknown dataset {self.name[:100]!r}. {suggest(self.name[:100], FOLDERS)}")
        self._folder = real(settings.root / FOLDERS[self.name])

    def task_ids(self) -> list[str]:
        return sorted(path.name for path in self._folder.glob("[!.]*") if self._is_task(path))

    def _is_task(self, path: Path) -> bool:
        return real(path).is_relative_to(self._folder) and any((path / name).is_file() for name in _TASK_FILES)

    def require(self, task_ids: list[str]) -> None:
        """An id is looked up among the folder's own entries, and so can lead nowhere else."""
        known = self.task_ids()
        for task_id in task_ids:
            if task_id not in known:
                shown = task_id[:100]
                raise Refusal(f"the dataset {self.name} has no task {shown!r}. {suggest(shown, known)}")

    def task(self, task_id: str) -> ServedTask:
        self.require([task_id])
        folder, manifest = self._folder / task_id, read_manifest(self._settings.manifest)
        written, placed = read_settings(folder), manifest.placement(task_id)
        task, environment = read_task(folder, task_id, written, manifest), written.environment()
        if (placed.cwd or environment.workdir or read_environment(task.environment).workdir) == "/":
            task = task.model_copy(update={"cwd": _USUAL_CWD})
        image = task.image or manifest.default_image or environment.docker_image or self._settings.default_image
        is_built = bool(placed.image or placed.snapshot) or image == environment.docker_image
        return ServedTask(task, self.name, image, is_built)


def check_datasets(settings: Settings) -> None:
    """Refuse to start with nothing to serve, or with a manifest that would fail every task."""
    read_manifest(settings.manifest)
    if not any(Dataset(settings, name).task_ids() for name in FOLDERS):
        raise InputError(f"there is no task in tasks/ or tasks-extra/ here. Name their parent in {ROOT}", settings.root)

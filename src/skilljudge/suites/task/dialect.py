"""Harbor and SkillsBench tasks: `task.toml` with `instruction.md`, or `task.md`."""

import os
from dataclasses import dataclass, replace
from functools import cached_property

from skilljudge.core.files.data import Document
from skilljudge.core.scenario import Scenario
from skilljudge.suites.evals import native
from skilljudge.suites.source import Source
from skilljudge.suites.task.dockerfile import task_skills
from skilljudge.suites.task.model import VERIFIER
from skilljudge.suites.task.read import (
    SOLUTION_FOLDERS,
    VERIFIER_FOLDERS,
    Settings,
    read_manifest,
    read_settings,
    read_task,
)
from skilljudge.suites.task.spec import TaskSpec

_OUR_KEYS = ("skills", "expected_behavior", "checks", "max_turns", "tags")


@dataclass(frozen=True)
class _Inline(Source):
    """A scenario in our own format that stands within a task's settings."""

    held: Document | None = None

    @cached_property
    def document(self) -> Document:
        assert self.held
        return self.held


def recognises(source: Source) -> bool:
    def has(*names: str) -> bool:
        return any(os.path.exists(source.path / name) for name in names)  # noqa: PTH110 (never raises)

    parts = ("environment", *VERIFIER_FOLDERS, *SOLUTION_FOLDERS)
    return (has("task.toml") and has("instruction.md", "steps", *parts)) or (
        has("task.md", "instruction.md") and has("environment", *(f"{name}/test.sh" for name in VERIFIER_FOLDERS))
    )


def read(source: Source) -> list[Scenario]:
    settings, config = read_settings(source.path), source.config
    task = read_task(source.path, source.id, settings, read_manifest(config.task_manifest), config.rootfs)
    scenario = _with_our_keys(settings, source)
    own_skills = task_skills(task.environment)
    environment = TaskSpec(task=task.model_copy(update={"must_load": bool(scenario.skills)}), skills=own_skills)
    skills = scenario.skills or tuple(skill.name for skill in own_skills or source.skills)
    return [replace(scenario, environment=environment, skills=skills, timeout=task.timeout)]


def _with_our_keys(settings: Settings, source: Source) -> Scenario:
    """Other runners pass over `[metadata]`, so what a user adds for us goes in `[metadata.skilljudge]`."""
    metadata = settings.top.table("metadata")
    ours = metadata.table("skilljudge")
    case = {"query": settings.instruction, "tags": metadata.peek("tags")}
    case |= {key: value for key in _OUR_KEYS if (value := ours.take(key)) is not None}
    if unknown := next(iter(ours.rest()), None):
        raise ours.error(f'unknown key "{unknown}". A task takes: {", ".join(_OUR_KEYS)}', unknown)
    document = replace(settings.top.document, data=case, text="")
    (scenario,) = native.read(_Inline(source.path, source.config, source.skills, held=document))
    if VERIFIER in {claim.id for claim in scenario.expected_behavior} | {rule.id for rule in scenario.rules}:
        raise ours.error(f'the id "{VERIFIER}" is kept for the task\'s own verifier. Choose another')
    return scenario

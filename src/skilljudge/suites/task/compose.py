"""A task's Compose file. As in Harbor, the service `main` is the agent's container, and the others stand beside it."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skilljudge.core.errors import InputError
from skilljudge.core.files.data import read_document
from skilljudge.core.files.paths import real
from skilljudge.sandbox.builders import Builder
from skilljudge.sandbox.docker.compose import Service
from skilljudge.sandbox.process import in_thread
from skilljudge.suites.task.dockerfile import without_skills
from skilljudge.suites.task.images import Recipe, built_image
from skilljudge.suites.task.model import Task

_NAME = "docker-compose.yaml"  # Harbor reads no other, so a task may hold one that was never meant to be started
_PASSED_ON = {
    *("image", "command", "entrypoint", "environment", "working_dir", "user", "hostname", "healthcheck", "init"),
    *("stdin_open", "tty", "tmpfs", "read_only", "shm_size", "mem_limit", "cpus", "platform", "expose", "cap_drop"),
}
_SETTLED_BY_US = {
    *("build", "volumes", "depends_on", "deploy", "networks", "ports", "container_name", "restart", "labels"),
    *("logging", "pull_policy", "stop_grace_period", "stop_signal"),
}


@dataclass
class Compose:
    services: dict[str, Service] = field(default_factory=dict)
    recipes: dict[str, tuple[Path, Path]] = field(default_factory=dict)  # a service's Dockerfile and context
    env: dict[str, str] = field(default_factory=dict)  # of `main`
    volumes: dict[str, str] = field(default_factory=dict)  # those that `main` shares with a service, and their places
    approximations: list[str] = field(default_factory=list)

    async def built_services(self, task: Task, logs: Path) -> dict[str, Service]:
        services = dict(self.services)
        for name, source in self.recipes.items():
            recipe = Recipe(f"{task.id}-{name}", *await in_thread(lambda: without_skills(*source)))  # noqa: B023
            image = await built_image(recipe, Builder("docker"), logs)
            services[name] = Service({**services[name].settings, "image": image}, services[name].files)
        return services


def read_compose(task: Task) -> Compose:
    """It is empty where the task has no such file."""
    file = task.environment / _NAME
    if not file.is_file():
        others = sorted(task.environment.glob("*compose.y*ml"))
        return Compose(approximations=[f"its {other.name} is not used, as only {_NAME} is" for other in others])
    try:
        return _read(file, dict(read_document(file).data["services"]))
    except (TypeError, AttributeError, LookupError, ValueError):
        raise InputError('this is no Compose file: it needs "services", each with its settings', file) from None


def _read(file: Path, services: dict[str, Any]) -> Compose:
    compose, main = Compose(), services.pop("main", None) or {}
    for name, given in services.items():
        if not given.get("profiles"):  # Compose starts these only when asked
            _add_service(compose, file, name, given)
    shared = {mount.get("source") for one in compose.services.values() for mount in one.settings["volumes"]}
    for source, place in _mounts(main):
        if source and source in shared:
            compose.volumes[source] = place
        elif source and "LOGS_PATH" not in source:
            compose.approximations.append(f"its Compose file mounts {source}, which was left out")
    if compose.services:  # without any, these only pass the user's keys on to Harbor's agent
        compose.env = _environment(main)
    return compose


def _add_service(compose: Compose, file: Path, name: str, given: Mapping[str, Any]) -> None:
    if refused := sorted(key for key in given.keys() - _PASSED_ON - _SETTLED_BY_US if not key.startswith("x-")):
        raise InputError(f'the service "{name}" asks for "{refused[0]}", which a task\'s services are not given', file)
    settings: dict[str, Any] = {key: given[key] for key in given.keys() & _PASSED_ON} | {"volumes": []}
    limits = given.get("deploy", {}).get("resources", {}).get("limits", {})
    settings |= {ours: limits[key] for key, ours in (("cpus", "cpus"), ("memory", "mem_limit")) if key in limits}
    if needed := given.get("depends_on"):
        conditions = needed if isinstance(needed, dict) else {one: {"condition": "service_started"} for one in needed}
        settings["depends_on"] = {one: condition for one, condition in conditions.items() if one != "main"}
    files = {}
    for source, place in _mounts(given):
        if source.startswith((".", "/", "~", "$")):
            files[place] = _within(file, source)
        else:
            settings["volumes"].append({"type": "volume", "target": place} | ({"source": source} if source else {}))
    if build := given.get("build"):
        build = {"context": build} if isinstance(build, str) else build
        folder = str(build.get("context", ".")).replace("${CONTEXT_DIR}", ".")
        dockerfile = posixpath.join(folder, build.get("dockerfile", "Dockerfile"))
        compose.recipes[name] = (_within(file, dockerfile), _within(file, folder))
        for key in sorted(build.keys() - {"context", "dockerfile"}):
            compose.approximations.append(f'its service "{name}" was built without "{key}"')
    compose.services[name] = Service(settings, files)


def _mounts(service: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each one's source, which may be empty, and its place."""
    for mount in service.get("volumes") or ():
        if isinstance(mount, dict):
            yield mount.get("source", ""), mount["target"]
        else:
            parts = mount.replace(":-", "-").split(":")
            yield (parts[0], parts[1]) if parts[1:] else ("", parts[0])


def _environment(service: Mapping[str, Any]) -> dict[str, str]:
    given = service.get("environment") or {}
    if isinstance(given, list):
        given = {name: value if equals else None for name, equals, value in (one.partition("=") for one in given)}
    texts = {name: str(value).lower() if isinstance(value, bool) else value for name, value in given.items()}
    return {name: f"${{{name}}}" if value is None else str(value) for name, value in texts.items()}


def _within(file: Path, name: str) -> Path:
    environment, path = real(file.parent), real(file.parent / name)
    if not path.is_relative_to(environment) or path.is_relative_to(environment / "skills") or not path.exists():
        raise InputError(f'a service names "{name}", which is not in environment/, or is a skill', file)
    return path

"""`skilljudge images`."""

import re
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json
from skilljudge.core.errors import InputError, display_path

if TYPE_CHECKING:
    from skilljudge.core.config import Config
    from skilljudge.sandbox.builders import Builder
    from skilljudge.suites.task.model import Task

FORMAT_VERSION = 1
_REGISTRY = re.compile(r"[A-Za-z0-9][\w.-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)*/?")
_PLATFORM = re.compile(r"linux/\w+(/\w+)?")


@dataclass
class _Row:
    task: str
    status: str  # built, present, skipped or error
    image: str | None = None
    pushed: bool = False
    seconds: float = 0
    log: str | None = None
    reason: str | None = None


def command(
    context: typer.Context,
    tasks: Annotated[
        list[str] | None, typer.Argument(metavar="TASK", help="An id, a glob of ids, or a path. Default: all.")
    ] = None,
    scenarios: options.Scenarios = None,
    dataset: options.Dataset = None,
    registry: Annotated[
        str | None, typer.Option("--registry", metavar="PREFIX", help="Where --push sends them, as HOST/PATH.")
    ] = None,
    platform: Annotated[
        str | None, typer.Option("--platform", metavar="OS/ARCH", help="As linux/amd64. Default: the builder's own.")
    ] = None,
    push: Annotated[bool, typer.Option("--push", help="Send the images to the registry.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", metavar="FILE", help="The manifest to write, or to update.")
    ] = None,
    json: options.Json = None,
) -> None:
    """Build tasks' images, without their skills."""
    import asyncio

    from skilljudge.sandbox.builders import find_builder, no_builder
    from skilljudge.suites.task.images import update_manifest

    config = options.config_from(context)
    _check(registry, platform, push, output)
    chosen, rows = _chosen(config, tasks or ())
    if (builder := find_builder()) is None:
        raise InputError(str(no_builder()))

    async def build_all() -> None:
        for number, task in enumerate(chosen, 1):
            rows.append(row := await _make(task, builder, config, registry, platform, push, f"{number}/{len(chosen)}"))
            if output and row.image and row.status != "error":
                update_manifest(output, {task.id: row.image})
            if not config.json_output:
                _print(row)

    for row in () if config.json_output else rows:
        _print(row)
    asyncio.run(build_all())
    written = output if output and any(row.image and row.status != "error" for row in rows) else None
    if config.json_output:
        document = {"builder": builder.name, "images": [*map(asdict, rows)], "manifest": written and str(written)}
        print_json({"format_version": FORMAT_VERSION, **document})
    elif written:
        print(f"To use them: skilljudge run --task-manifest {display_path(written)}")
    raise typer.Exit(3 if any(row.status == "error" for row in rows) else 0)


def _check(registry: str | None, platform: str | None, push: bool, output: Path | None) -> None:
    """Before anything is built."""
    from skilljudge.suites.task.read import read_manifest

    if push and not registry:
        raise InputError("--push needs --registry, as in --registry registry.example/team")
    if registry and not _REGISTRY.fullmatch(registry):
        raise InputError(f'--registry should be like registry.example/team, with no scheme or tag, not "{registry}"')
    if platform and not _PLATFORM.fullmatch(platform):
        raise InputError(f'--platform should be one platform, like linux/amd64 or linux/arm64, not "{platform}"')
    if output and output.exists():
        read_manifest(output)


def _chosen(config: "Config", patterns: "list[str] | tuple[()]") -> tuple[list["Task"], list[_Row]]:
    """The tasks, and a row for each that cannot be read."""
    from skilljudge.suites.project import Project, problems_among
    from skilljudge.suites.task.spec import task_of

    project = Project(config.model_copy(update={"task_manifest": None}))  # it may be the one that is yet to be written
    tasks = [task for scenario in project.select(patterns) if (task := task_of(scenario))]
    problems = problems_among(project.suite, patterns)
    if not tasks:
        raise problems[0] if problems else InputError("there is no task folder here. Name one with --scenarios")
    return tasks, [_Row(display_path(Path(one.path or "")), "error", reason=str(one)) for one in problems]


async def _make(
    task: "Task",
    builder: "Builder",
    config: "Config",
    registry: str | None,
    platform: str | None,
    push: bool,
    count: str,
) -> _Row:
    from skilljudge.reports.console import printable
    from skilljudge.suites.task.images import Recipe, build, has_dockerfile

    def progress(step: str) -> None:
        print(printable(f"[{count}] {task.id}: {step}"), file=sys.stderr, flush=True)

    if not has_dockerfile(task):
        return _Row(task.id, "skipped", reason="it has no environment/Dockerfile")
    try:
        recipe = Recipe.of(task, platform)
        made = await build(recipe, builder, config.state_folder() / "images", progress)
        image = recipe.image(registry) if registry else made.image
        await builder.tag(made.image, image)
        if push:
            progress(f"pushing {image}")
            await builder.push(image)
    except InputError as error:
        return _Row(task.id, "error", reason=str(error))
    status = "built" if made.log else "present"
    return _Row(task.id, status, image, push, round(made.seconds, 1), str(made.log) if made.log else None)


def _print(row: _Row) -> None:
    from skilljudge.reports.console import printable

    details = [f"{row.seconds:.0f} s"] if row.log else []
    details += ["pushed"] if row.pushed else []
    said = row.reason or f"{row.image}" + (f" ({', '.join(details)})" if details else "")
    for line in f"{row.status:8} {row.task}  {said}".split("\n"):
        print(printable(line), flush=True)

"""The steps of a task in any sandbox: setting it up, and evaluating what was left there."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import real
from skilljudge.core.files.text import decode
from skilljudge.core.metadata import Evaluation, evaluation_of
from skilljudge.core.skills.model import Skill, staged_files
from skilljudge.sandbox.backend import Batches, ImageSettings, KnowsItsImage, Sandbox
from skilljudge.suites.task.dockerfile import USUAL_PATH, Item, items_of, read_environment, task_skills
from skilljudge.suites.task.model import Phase, Task, digest_in, script_command
from skilljudge.suites.task.read import SOLUTION_FOLDERS, VERIFIER_FOLDERS

_REWARDS = "/logs/verifier"
_REWARD_BYTES = 1024 * 1024
_TEMPLATE = re.compile(r"\$\{(\w+)(?::-(.*))?\}", re.DOTALL)
# Most verifiers write 0 whenever their last command fails, and so also when their tests never ran.
_NO_TEST_RUNNER = re.compile(
    r"test\.sh: (?:line )?\d+: (pytest|uvx|uv): (?:command )?not found|: No module named (pytest)$", re.M
)


async def set_up_task(task: Task, sandbox: Sandbox, *, skills_at: str | None = None) -> None:
    """Put the task's files in place. Its skills enter only with `skills_at`, the folder where the agent looks."""
    async with _batched(sandbox):
        await _set_up(task, sandbox, skills_at)


async def _set_up(task: Task, sandbox: Sandbox, skills_at: str | None) -> None:
    stage = read_environment(task.environment, task.cwd)
    # A built image has all but the skills, and its later steps may have changed or removed what was copied.
    is_built = _is_built(_image_in(task, sandbox))
    await _clear_reserved(sandbox)
    for folder in (task.cwd,) if is_built else (*stage.folders, task.cwd):
        await sandbox.make_folder(folder)
    try:
        for item in items_of(stage, task.environment):
            if not is_built or item.of_skill:
                await _place(item, sandbox, with_skills=skills_at is not None)
    except OSError as error:
        raise InputError(f"cannot be put in the sandbox: {error.strerror}", error.filename) from None
    skills = task_skills(task.environment)
    if skills_at is not None:
        await place_skills(task, sandbox, skills, skills_at)
    else:  # an image may have been built with them
        for folder in filter(None, (task.skills_dir, *_skills_folders(task))):
            for skill in skills:
                await sandbox.remove(posixpath.join(task.cwd, folder, skill.staged_as))


async def evaluate_task(task: Task, sandbox: Sandbox, *, env: Mapping[str, str] | None = None) -> Evaluation:
    """Run the verifier, once the agent and all its processes have ended. `env` fills the task's `${NAME}` values."""
    async with _batched(sandbox):
        await _clear_reserved(sandbox)
        await _copy_scripts(task, task.verifier, VERIFIER_FOLDERS, sandbox)
    done = await sandbox.run(
        script_command(f"/{task.verifier.folder}/test.sh"),
        cwd=task.cwd,
        env=variables(task, task.verifier, env or {}, sandbox),
        timeout=task.verifier.timeout,
        network=task.verifier.network,
    )
    output = done.stdout + done.stderr
    if done.timed_out:
        return Evaluation(error=f"the verifier timed out after {task.verifier.timeout:g} s", output=output)
    for name in ("reward.json", "reward.txt"):
        if (content := await sandbox.read(f"{_REWARDS}/{name}", _REWARD_BYTES)) is not None:
            return _read_reward(name, decode(content).strip(), output)
    cause = f"the verifier exited with code {done.exit_code} and left no reward.txt or reward.json in {_REWARDS}"
    return Evaluation(error=cause, output=output)


async def place_skills(task: Task, sandbox: Sandbox, skills: Sequence[Skill], skills_at: str) -> None:
    for folder in filter(None, (skills_at, task.skills_dir)):
        for skill in skills:
            for file in staged_files(skill):
                place = posixpath.join(task.cwd, folder, skill.staged_as, file.relative_to(skill.folder))
                await sandbox.write(place, file.read_bytes(), file.stat().st_mode & 0o777)


async def place_solution(task: Task, sandbox: Sandbox) -> None:
    async with _batched(sandbox):
        await _copy_scripts(task, task.solution, SOLUTION_FOLDERS, sandbox)


def variables(task: Task, phase: Phase, given: Mapping[str, str], sandbox: Sandbox) -> dict[str, str]:
    """The environment of a phase. A `${NAME}` with no value and no default is left out."""
    found = {"PATH": USUAL_PATH, "HOME": "/root", "LANG": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}
    image, own = _image_in(task, sandbox), task.env
    if image and image.env:
        found |= image.env
        if _is_built(image):  # its `ENV` steps were applied over the base's variables, which we could only guess
            own = dict(own.items() - read_environment(task.environment).env.items())
    for name, value in (own | phase.env).items():
        template = _TEMPLATE.fullmatch(value)
        if (filled := given.get(template[1], template[2]) if template else value) is not None:
            found[name] = filled
    return found


def unfilled(task: Task, phase: Phase, given: Mapping[str, str]) -> list[str]:
    """The user's variables that a phase cannot do without, and does not get."""
    templates = filter(None, map(_TEMPLATE.fullmatch, (task.env | phase.env).values()))
    return [template[1] for template in templates if template[2] is None and template[1] not in given]


def _image_in(task: Task, sandbox: Sandbox) -> ImageSettings | None:
    """Our own sandboxes know their image. Another is taken to run the one that the task names."""
    if isinstance(sandbox, KnowsItsImage):
        return sandbox.image
    return ImageSettings.of({}, task.image) if task.image else None


def _is_built(image: ImageSettings | None) -> bool:
    return image is not None and (image.is_built or digest_in(image.name) is not None)


def _batched(sandbox: Sandbox) -> AbstractAsyncContextManager[None]:
    return sandbox.batch() if isinstance(sandbox, Batches) else nullcontext()


async def _clear_reserved(sandbox: Sandbox) -> None:
    for name in (*VERIFIER_FOLDERS, *SOLUTION_FOLDERS, "logs"):
        await sandbox.remove(f"/{name}")
    for folder in (_REWARDS, "/logs/agent", "/logs/artifacts"):
        await sandbox.make_folder(folder)


def _skills_folders(task: Task) -> Iterator[str]:
    for owner in (".claude", ".agents", ".codex", ".gemini", ".opencode", ".github", "."):
        yield from (f"{place}/{owner}/skills" for place in ("/root", task.cwd))


async def _place(item: Item, sandbox: Sandbox, with_skills: bool) -> None:
    source, target = item.source, item.target
    if item.into and (target.endswith("/") or await sandbox.is_folder(target)):
        target = posixpath.join(target, item.into)
    is_folder = isinstance(source, Path) and source.is_dir() and not source.is_symlink()
    if item.of_skill and not with_skills:
        if not is_folder:
            await sandbox.remove(target)
    elif isinstance(source, str):
        await sandbox.write(target, source.encode(), item.mode or 0o644)
    elif source.is_symlink():
        await sandbox.link(target, str(source.readlink()))
    elif is_folder:
        await sandbox.make_folder(target)
    else:
        await sandbox.write(target, source.read_bytes(), item.mode or source.stat().st_mode & 0o777)


async def _copy_scripts(task: Task, phase: Phase, names: Sequence[str], sandbox: Sandbox) -> None:
    """The folder under its own name, and under that of the other layout."""
    top = task.folder / str(phase.folder)
    for path in sorted(top.rglob("*")):
        place = f"/{path.relative_to(task.folder)}"
        if path.is_file() and real(path).is_relative_to(real(task.folder)):
            content = path.read_bytes()
            if path.suffix == ".sh":  # as git checks it out on Windows, no shell could run it
                content = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
            await sandbox.write(place, content, 0o755 if path.suffix == ".sh" else path.stat().st_mode & 0o777)
        elif path.is_symlink():
            await sandbox.link(place, str(path.readlink()))
        elif path.is_dir():
            await sandbox.make_folder(place)
    for name in set(names) - {top.name}:
        await sandbox.link(f"/{name}", top.name)


def _read_reward(name: str, text: str, output: str) -> Evaluation:
    try:
        evaluation = evaluation_of(json.loads(text) if name.endswith(".json") else float(text), output)
    except (ValueError, RecursionError):
        wanted = "JSON" if name.endswith(".json") else "a number from 0 to 1"
        return Evaluation(error=f"{name} should hold {wanted}, not {text[:60]!r}", output=output)
    if evaluation.reward == 0 and (missing := _NO_TEST_RUNNER.search(output)):
        return Evaluation(
            error=f"the verifier's tests never ran: it found no {missing[1] or missing[2]}", output=output
        )
    return evaluation

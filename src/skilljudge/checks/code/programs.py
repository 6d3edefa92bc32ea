"""Finding and running the programs that checks use: installers, parsers, and those that execute the agent's code."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from skilljudge.checks.code.report import Missing, Unmeasured, broken
from skilljudge.checks.interruption import finish, run
from skilljudge.core.config import Config
from skilljudge.core.files.paths import inside, real
from skilljudge.core.results.records import Outcome
from skilljudge.sandbox.confine import named_backend
from skilljudge.sandbox.docker.backend import run_in_container
from skilljudge.sandbox.docker.engine import EngineError
from skilljudge.sandbox.host_system import host_environment
from skilljudge.sandbox.policy import Policy, code_policy, installation
from skilljudge.sandbox.process import Argv, Finished

_LARGEST_FILE_BLOCKS = 2 * 1024 * 1024  # 1 GB, or 2 where the shell counts in kilobytes
_NOT_STARTED = (126, 127)


def find_program(name: str, config: Config, mend: str) -> Path:
    """The program that `[machine] tools` names, or else the one on the PATH."""
    if chosen := config.machine.tools.get(name):
        found = shutil.which(config.root / Path(chosen).expanduser()) or shutil.which(chosen)
        if not found:
            raise Missing(f"{name} ({chosen})", f"{mend}, or correct machine.tools.{name}")
    elif not (found := shutil.which(name)):
        raise Missing(name, mend)
    return Path(found).absolute()


def identity(program: Path) -> tuple[str, int, int]:
    """What changes when a program is replaced, for a cache's key."""
    status = program.stat()
    return str(real(program)), status.st_size, status.st_mtime_ns


def version_of(program: Path) -> str:
    return _version(program, identity(program))


@cache
def _version(program: Path, _identity: object) -> str:
    done = run_trusted([program, "--version"], Path(tempfile.gettempdir()), 30)
    found = re.search(r"\d+\.\d+[\w.-]*", done.stdout + done.stderr)
    return found[0] if found else "unknown"


@contextmanager
def scratch_project(files: Mapping[str, str | bytes]) -> Iterator[Path]:
    """A folder with these files in it. Its parent is scratch space too."""
    with tempfile.TemporaryDirectory(prefix="check-", ignore_cleanup_errors=True) as scratch:
        folder = real(Path(scratch)) / "project"
        folder.mkdir()
        write_files(folder, files)
        yield folder


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for path, content in files.items():
        target = inside(folder, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        data = content.encode(errors="replace") if isinstance(content, str) else content
        target.write_bytes(data)
        if data.startswith(b"#!"):
            target.chmod(0o755)


def run_trusted(argv: Argv, cwd: Path, timeout: float, env: Mapping[str, str] | None = None) -> Finished:
    """With the user's environment, and so their registry, proxy and certificates. Never among the agent's files."""
    return _in_time(run(argv, cwd=cwd, env={**os.environ, **(env or {})}, timeout=timeout), argv, timeout)


def run_parser(argv: Argv, cwd: Path, config: Config, stdin: str = "") -> Finished:
    """For a program that reads the agent's code and executes none of it."""
    env, timeout = plain_environment(Path.home()), config.machine.timeout
    done = run(argv, cwd=cwd, env=env, stdin=stdin.encode(errors="replace"), timeout=timeout)
    return _in_time(done, argv, timeout)


def require_confinement(config: Config) -> None:
    found = named_backend(config.sandbox).readiness()
    if not found.ready:
        mend = f"{found.mend}, or " if found.mend else ""
        raise Missing(f"a working {found.name}", f"{mend}pass --sandbox none to run the agent's code with your rights")


def run_untrusted(
    argv: Argv,
    folder: Path,
    config: Config,
    *,
    readable: Sequence[Path] = (),
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> Finished:
    """Run with no network and none of the user's files or variables. Only the folder's parent can be written."""
    require_confinement(config)
    scratch = folder.parent
    for name in ("home", "tmp"):
        (scratch / name).mkdir(exist_ok=True)
    limits = f"ulimit -d {config.machine.memory_mb * 1024}; ulimit -f {_LARGEST_FILE_BLOCKS}; ulimit -c 0"
    command: Argv = ["/bin/sh", "-c", f'{{ {limits}; }} 2>/dev/null; exec "$@"', "sh", *argv]
    backend = named_backend(config.sandbox)
    program = Path(argv[0])
    is_the_images = image_for_code(config) and not program.is_relative_to(config.root)
    policy = code_policy(scratch, config.root, readable if is_the_images else [*installation(program), *readable])
    environment = {**plain_environment(scratch / "home"), "TMPDIR": str(scratch / "tmp"), **(env or {})}
    timeout = timeout or config.machine.timeout
    if image_for_code(config):
        done = _in_container(command, policy, folder, environment, timeout, config)
    else:
        done = run(backend.command_line(command, policy, folder), cwd=folder, env=environment, timeout=timeout)
    if backend.refused(done.stderr) or (done.exit_code in _NOT_STARTED and done.stderr.startswith("sh: ")):
        raise broken(f"{Path(argv[0]).name} did not start: {last_words(done)}")
    return done


def image_for_code(config: Config) -> str | None:
    """The image whose programs run the agent's code. None if the host's do."""
    return config.container.image if config.sandbox == "docker" else None


def run_where_code_runs(argv: Argv, folder: Path, config: Config, readable: Sequence[Path] = ()) -> Finished:
    """A trusted program that prepares for the agent's code, such as an installer. It may write in `folder`."""
    timeout = config.machine.timeout
    if not image_for_code(config):
        return run_trusted(argv, folder, timeout)
    require_confinement(config)
    policy = Policy([folder], readable, network=True)
    return _in_time(_in_container(argv, policy, folder, host_environment(), timeout, config), argv, timeout)


def _in_container(
    argv: Argv, policy: Policy, cwd: Path, env: Mapping[str, str], timeout: float, config: Config
) -> Finished:
    try:
        return finish(run_in_container([*map(str, argv)], policy, cwd, env, timeout, config))
    except EngineError as error:
        raise broken(str(error)) from None


def require_ending(done: Finished, what: str, timeout: float) -> None:
    """Code that was stopped from outside has neither passed nor failed."""
    if done.timed_out:
        raise Unmeasured(Outcome.broke("agent", f"{what} did not end within {timeout:g} s, and was stopped"))
    if done.exit_code < 0 or done.exit_code - 128 in (6, 9, 11, 15, 25):
        raise Unmeasured(Outcome.broke("agent", f"{what} was ended by a signal, perhaps at a limit on memory or files"))


def interpreters() -> list[Path]:
    """What a script needs to find `python3` or `node` where they are installed in a home folder."""
    found = [Path(path) for name in ("python3", "node") if (path := shutil.which(name))]
    return [place for program in found for place in installation(program)]


def plain_environment(home: Path) -> dict[str, str]:
    folders = [folder for folder in os.get_exec_path() if Path(folder).is_absolute()]
    return {"PATH": os.pathsep.join(folders), "HOME": str(home), "LANG": "C.UTF-8", "NO_COLOR": "1", "TERM": "dumb"}


def last_words(done: Finished, lines: int = 3) -> str:
    """The end of a program's output, on one line."""
    text = done.stderr.strip() or done.stdout.strip() or f"exit code {done.exit_code}"
    return " ".join(" ".join(text.split("\n")[-lines:]).split())[-400:]


def _in_time(done: Finished, argv: Argv, timeout: float) -> Finished:
    if done.timed_out:
        raise broken(f"{Path(argv[0]).name} did not end within {timeout:g} s (machine.timeout)")
    return done

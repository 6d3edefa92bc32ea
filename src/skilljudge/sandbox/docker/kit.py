"""An agent's CLI and Node.js, in a volume that is filled once and that any Linux image can mount.

It is filled from the user's own installation where that runs in the container. Otherwise, as on macOS, npm installs
the same version in a container of Node.js. The C libraries come along, for an image that has none, such as Alpine.
"""

import json
import logging
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import real
from skilljudge.core.results.cache import digest
from skilljudge.sandbox.builders import one_at_a_time
from skilljudge.sandbox.docker.container import PULL_SECONDS, ContainerSpec, new_container, present_image
from skilljudge.sandbox.docker.engine import Engine, architecture
from skilljudge.sandbox.docker.sandbox import DockerSandbox
from skilljudge.sandbox.host_system import host_environment
from skilljudge.sandbox.process import in_thread

log = logging.getLogger(__name__)

PLACE = "/opt/.agent"
NODE, PROGRAM = f"{PLACE}/node", f"{PLACE}/program"
NODE_IMAGE = "node:22-bookworm-slim"

# Nothing of the image's own is replaced, and musl looks in none of these places.
ADD_MISSING_LIBRARIES = f"""while read -r library; do
    [ -e "$library" ] || {{ mkdir -p "${{library%/*}}"; ln -sf "{PLACE}/libraries$library" "$library"; }}
done < {PLACE}/libraries.txt"""

_INSTALL = f"""set -e; cd {PLACE}; cp "$(command -v node)" node
if [ -n "$0" ]; then
    npm install --global --prefix {PLACE}/npm --no-audit --no-fund "$0"
    main=$(readlink -f "npm/bin/$1"); [ -f "$main" ]
    case $(head -c 2 "$main") in '#!') starter={NODE};; esac
    printf '#!/bin/sh\\nexec %s "%s" "$@"\\n' "$starter" "$main" > program; chmod 755 program
fi
for file in node $(find npm -type f -perm -100 -size +1000k 2>/dev/null); do
    ldd "$file" 2>/dev/null | grep -v {PLACE} | grep -o '/[^ ]*' || :
done | sort -u > libraries.txt
while read -r library; do
    mkdir -p "libraries${{library%/*}}"; cp -L "$library" "libraries$library"
done < libraries.txt
"""
_filled: set[tuple[str, str]] = set()


@dataclass(frozen=True)
class Cli:
    """An agent's CLI, as it is installed on the host."""

    name: str
    program: Path
    package: str  # on npm, with its version


@dataclass
class _Loan:
    """What the host gives, by its places in the volume."""

    files: dict[str, Path] = field(default_factory=dict)
    libraries: list[str] = field(default_factory=list)
    start: str | None = None


async def kit_volume(engine: Engine, cli: Cli | None, image: str) -> str:
    """The volume's name. With no `cli`, it holds Node.js alone. It stays on the engine, for later runs."""
    wanted = str((await engine.inspect("image", image))["Architecture"])
    loan = await in_thread(lambda: _loan(cli, wanted))
    stamps = (
        [(place, path.stat().st_size, path.stat().st_mtime_ns) for place, path in loan.files.items()] if loan else []
    )
    name = f"skilljudge-{cli.name if cli else 'node'}-{digest(cli and cli.package, wanted, stamps)[:16]}"
    key = (str(engine.info().get("ID")), name)
    async with one_at_a_time(name):
        if key not in _filled:
            if not loan:
                image = await present_image(engine, NODE_IMAGE, f"linux/{wanted}")
            async with new_container(engine, ContainerSpec(image, volumes=[f"{name}:{PLACE}"])) as helper:
                await helper.become("0")
                if not await helper.is_folder(f"{PLACE}/whole"):
                    log.info("Putting %s on the Docker engine, once.", cli.package if cli else "Node.js")
                    await (_copy(loan, helper) if loan else _install(cli, helper))
                    await helper.make_folder(f"{PLACE}/whole")
            _filled.add(key)
    return name


async def _install(cli: Cli | None, helper: DockerSandbox) -> None:
    argv = ["/bin/sh", "-c", _INSTALL, *((cli.package, cli.name) if cli else ("",))]
    done = await helper.run(argv, cwd="/", env=host_environment(), timeout=PULL_SECONDS, network=True)
    if done.exit_code != 0:
        said = " ".join(done.stderr.split())[-400:]
        raise InputError(f"{cli.package if cli else 'Node.js'} could not be installed for Linux containers: {said}")


async def _copy(loan: _Loan, helper: DockerSandbox) -> None:
    async with helper.batch():
        for place, source in loan.files.items():
            await helper.upload(source, place)
        await helper.write(f"{PLACE}/libraries.txt", "".join(f"{path}\n" for path in loan.libraries).encode())
        if loan.start:
            await helper.write(PROGRAM, f'#!/bin/sh\nexec {loan.start} "$@"\n'.encode(), 0o755)
    await helper.shell(f"chmod -R a+rX {PLACE}")


def _loan(cli: Cli | None, wanted: str) -> _Loan | None:
    """None if the host's programs would not run in a container of this architecture, or cannot be taken apart."""
    node = shutil.which("node")
    if sys.platform != "linux" or architecture(platform.machine()) != wanted or not node or not _is_binary(Path(node)):
        return None
    loan = _Loan({NODE: real(Path(node))})
    if cli:
        program = real(cli.program)
        place = f"{PLACE}/files{program}"
        package = next((folder for folder in program.parents if _is_package(folder)), None)
        if _is_binary(program):
            loan.files[place], loan.start = program, shlex.quote(place)
        elif package and re.match(rb"#!\S*(env (-S )?)?node\b", _head(program)):
            loan.files |= {f"{PLACE}/files{folder}": folder for folder in _with_dependencies(package)}
            loan.start = shlex.join([NODE, place])
        else:
            return None
    loan.libraries = sorted({library for source in loan.files.values() for library in _libraries(source)})
    if any("libnode" in library for library in loan.libraries):  # a distribution's Node.js is spread over its system
        return None
    loan.files |= {f"{PLACE}/libraries{library}": real(Path(library)) for library in loan.libraries}
    return loan


def _head(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(64)


def _is_binary(file: Path) -> bool:
    return _head(file).startswith(b"\x7fELF")


def _is_package(folder: Path) -> bool:
    above = folder.parent.parent if folder.parent.name.startswith("@") else folder.parent
    return above.name == "node_modules" and (folder / "package.json").is_file()


def _with_dependencies(package: Path) -> list[Path]:
    found = [package]
    for folder in found:
        manifest = json.loads((folder / "package.json").read_bytes())
        for name in {**manifest.get("dependencies", {}), **manifest.get("optionalDependencies", {})}:
            places = (above / "node_modules" / name for above in (folder, *folder.parents))
            place = next((place for place in places if (place / "package.json").is_file()), None)
            if place and place not in found:
                found.append(place)
    return [folder for folder in found if set(found).isdisjoint(folder.parents)]


def _libraries(source: Path) -> Iterator[str]:
    files = source.rglob("*") if source.is_dir() else [source]
    for file in files:
        if file.is_file() and file.stat().st_mode & 0o100 and _is_binary(file):
            listed = subprocess.run(["ldd", file], capture_output=True, text=True).stdout
            yield from re.findall(r"(/\S+) \(0x", listed)

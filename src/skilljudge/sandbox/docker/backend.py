"""`--sandbox docker`, for one program: its files go into a new container, and what it wrote comes back."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from skilljudge.core.config import Config, data_folder
from skilljudge.core.errors import Readiness
from skilljudge.core.files.paths import real
from skilljudge.sandbox.backend import Backend
from skilljudge.sandbox.bubblewrap import Bubblewrap
from skilljudge.sandbox.docker.container import ContainerSpec, new_container, present_image
from skilljudge.sandbox.docker.engine import Engine
from skilljudge.sandbox.policy import Policy
from skilljudge.sandbox.process import Finished

log = logging.getLogger(__name__)


class Docker(Backend):
    name = "docker"
    confines = True

    def readiness(self) -> Readiness:
        return Engine().readiness()

    def command_line(self, argv: Sequence[str | Path], policy: Policy, cwd: Path) -> list[str]:
        """A program of the user's own, such as a golden case's subject, exists only on the host. So it runs there."""
        if Bubblewrap().readiness().ready:
            return Bubblewrap().command_line(argv, policy, cwd)
        log.warning("%s exists only on this machine, so it runs outside Docker, with your rights.", Path(argv[0]).name)
        return super().command_line(argv, policy, cwd)


async def run_in_container(
    argv: Sequence[str], policy: Policy, cwd: Path, env: Mapping[str, str], timeout: float, config: Config
) -> Finished:
    """The image has its own programs. Of what is readable, only named files and our own packages are copied in."""
    engine, limits = Engine(), config.container
    image = await present_image(engine, limits.image)
    spec = ContainerSpec(image, limits.cpus, config.machine.memory_mb, limits.processes, policy.network)
    lent = [path for path in policy.readable if str(path) in argv or real(path).is_relative_to(real(data_folder()))]
    async with new_container(engine, spec) as sandbox:
        async with sandbox.batch():
            for path in (*policy.writable, *lent):
                await sandbox.upload(path, str(path))
        own = {name: value for name, value in env.items() if name != "PATH"}
        done = await sandbox.run(argv, cwd=str(cwd), env=own, timeout=timeout, network=policy.network)
        for folder in policy.writable:
            await sandbox.download(str(folder), folder)
    return done

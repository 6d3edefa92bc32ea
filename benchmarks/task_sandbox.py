"""How long a task's sandbox takes to set up, start a program in, and remove. `--rootfs DIR` measures an image too."""

import argparse
import asyncio
import statistics
import time

from skilljudge.sandbox.host_system import overlay_works
from skilljudge.tasks import Task, local_sandbox, retrieve_task, set_up_task
from tests.support.tasks import TASKS

TARGET_SECONDS = 0.5
REPEATS = 20


async def once(task: Task) -> float:
    """The mounts are made when a program starts, so one is started."""
    start = time.perf_counter()
    async with local_sandbox(task) as sandbox:
        await set_up_task(task, sandbox, skills_at=".claude/skills")
        check = ["/bin/sh", "-c", "test -f data/amounts.txt"]
        done = await sandbox.run(check, cwd=task.cwd, env={}, timeout=60, network=True)
        assert done.exit_code == 0, done.stderr
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rootfs")
    rootfs = parser.parse_args().rootfs
    task = retrieve_task(TASKS / "ledger")
    roots = {"host's system folders": task} | ({"rootfs": task.model_copy(update={"rootfs": rootfs})} if rootfs else {})
    for name, one in roots.items():
        first, *rest = (asyncio.run(once(one)) for _ in range(REPEATS + 1))
        print(
            f"{name}, {'with' if overlay_works() else 'without'} overlays: median {statistics.median(rest):.3f} s, "
            f"slowest {max(rest):.3f} s of {REPEATS}, first {first:.3f} s (target: under {TARGET_SECONDS} s)"
        )


if __name__ == "__main__":
    main()

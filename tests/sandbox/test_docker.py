"""The Docker sandbox, against a real engine."""

import asyncio
import io
import tarfile

import pytest

from skilljudge.sandbox.docker.archive import unpack
from skilljudge.sandbox.docker.container import ContainerSpec, new_container
from skilljudge.sandbox.docker.engine import Engine, EngineError
from skilljudge.sandbox.docker.sandbox import DockerSandbox
from tests.support.engine import IMAGE


async def sh(sandbox, script, timeout=300, network=True, **env):
    return await sandbox.run(["sh", "-c", script], cwd="/tmp", env=env, timeout=timeout, network=network)


def test_an_attached_container_is_a_sandbox_and_keeps_its_own_processes(engine):
    async def use(container):
        sandbox = await DockerSandbox.attach(container, engine.host)
        async with sandbox.batch():
            await sandbox.write("/work/it's a/file", b"\0\xff\n", 0o600)
            await sandbox.link("/work/link", "it's a")
            await sandbox.make_folder("/work/empty")
        assert await sandbox.read("/work/it's a/file", 3) == b"\0\xff\n"
        assert await sandbox.read("/work/it's a/file", 2) is None
        assert await sandbox.read("/work/link/file", 3) is None
        await sandbox.remove("/work/link")
        assert await sandbox.is_folder("/work/empty")

        script = 'setsid sleep 777 >/dev/null 2>&1 & id -u; stat -c %u /work/*/file; printf %s "$TEXT" >&2; exit 3'
        done = await sh(sandbox, script, TEXT="a '$b'\nc")
        assert (done.exit_code, done.stdout, done.stderr) == (3, "1234\n1234\n", "a '$b'\nc")
        assert (await sh(sandbox, "sleep 888", timeout=5)).timed_out

    with engine.container("--user=worker") as container:
        asyncio.run(use(container))
        processes = engine.docker("exec", container, "ps")
    assert "sleep 3600" in processes and "sleep 777" not in processes and "sleep 888" not in processes


def test_attaching_to_no_container_says_so(engine):
    with pytest.raises(EngineError, match="No such container"):
        asyncio.run(DockerSandbox.attach("--help"))


def test_each_limit_holds(engine):
    async def use():
        async with new_container(Engine(), ContainerSpec(IMAGE, cpus=0.5, memory_mb=48, processes=40)) as sandbox:
            hungry = await sh(sandbox, "dd if=/dev/zero of=/dev/null bs=80M count=1")
            assert hungry.exit_code == 137
            many = await sh(sandbox, "for n in $(seq 60); do sleep 600 >/dev/null 2>&1 & done; echo all")
            assert "can't fork" in many.stderr and "all" not in many.stdout
            offline = await sh(sandbox, "ls /sys/class/net; cat /sys/fs/cgroup/cpu.max", network=False)
            assert offline.stdout == "lo\n50000 100000\n"
            assert "eth" in (await sh(sandbox, "ls /sys/class/net")).stdout
            return sandbox.container

    assert asyncio.run(use()) not in engine.docker("ps", "--all", "--quiet", "--no-trunc")


def test_nothing_from_a_container_is_written_outside_its_folder(tmp_path):
    outside, folder = tmp_path / "outside", tmp_path / "folder"
    outside.mkdir()
    folder.mkdir()
    with tarfile.open(tmp_path / "out.tar", "w") as archive:
        link = tarfile.TarInfo("top/link")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        archive.addfile(link)
        for name in ("top/link/file", "top/../outside/file", "top/file"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    unpack(tmp_path / "out.tar", folder)
    assert sorted(path.name for path in folder.iterdir()) == ["file", "link"]
    assert not list(outside.iterdir())

"""A real Docker engine in an emulated machine, behind a Unix socket, and the `engine` fixture.

The fixture boots one for the session, and waits if another session has one. It uses one that is kept running instead:

    python tests/support/offline.py python -m tests.support.engine &

The machine has no way out, and its disk is never written. It has one image, `IMAGE`: BusyBox and Bash.
"""

import io
import os
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support.engine_disk import FOLDER, disk_is_made
from tests.support.environment import leave_out_of_quick, missing, need

IMAGE = "small:1"
_KEPT = FOLDER / "engine.sock"
_BOOT_SECONDS = 900


class Engine:
    def __init__(self, socket_path):
        self.socket = str(socket_path)
        self.host = f"unix://{socket_path}"

    def docker(self, *arguments, input=None):
        """What the client prints."""
        command = [need("docker"), "--host", self.host, *map(str, arguments)]
        done = subprocess.run(command, input=input, capture_output=True, timeout=600)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    @contextmanager
    def container(self, *options, image=IMAGE):
        """A running container that the product did not start. Yields its id."""
        name = self.docker("run", "--detach", "--init", "--network=none", *options, image, "sleep", "3600")
        try:
            yield name
        finally:
            self.docker("rm", "--force", name)


@contextmanager
def forwarding(socket_path, target):
    """A Unix socket that leads to `target`, another such socket or an address. Yields a function that cuts it."""
    listener = socket.create_server(str(socket_path), family=socket.AF_UNIX)
    open_sockets = {listener}

    def pump(source, sink):
        with suppress(OSError):
            while chunk := source.recv(1 << 16):
                sink.sendall(chunk)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def serve(near):
        with near, socket.socket(socket.AF_UNIX if isinstance(target, str) else socket.AF_INET) as far:
            open_sockets.update((near, far))
            with suppress(OSError):
                far.connect(target)
                (back := threading.Thread(target=pump, args=(far, near), daemon=True)).start()
                pump(near, far)
                back.join()
            open_sockets.difference_update((near, far))

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    def cut():
        Path(socket_path).unlink(missing_ok=True)
        for one in list(open_sockets):
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)

    threading.Thread(target=accept, daemon=True).start()
    with listener:
        try:
            yield cut
        finally:
            cut()


def small_image():
    """The files of `IMAGE`, as a tar archive."""
    applets = subprocess.run([FOLDER / "busybox", "--list"], capture_output=True, text=True, check=True).stdout.split()
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:

        def add(name, content=b"", **fields):
            member = tarfile.TarInfo(name)
            for key, value in {"size": len(content), "mode": 0o755, **fields}.items():
                setattr(member, key, value)
            archive.addfile(member, io.BytesIO(content))

        for folder in ("bin", "etc", "root", "usr", "usr/bin"):
            add(folder, type=tarfile.DIRTYPE)
        add("tmp", type=tarfile.DIRTYPE, mode=0o1777)
        for program in ("busybox", "bash"):
            add(f"bin/{program}", (FOLDER / program).read_bytes())
        for applet in set(applets) - {"busybox"} | {"../usr/bin/env"}:
            add(os.path.normpath(f"bin/{applet}"), type=tarfile.SYMTYPE, linkname="/bin/busybox")
        add("etc/passwd", b"root:x:0:0::/root:/bin/sh\nworker:x:1234:1234::/home/worker:/bin/sh\n", mode=0o644)
        add("etc/group", b"root:x:0:\nworker:x:1234:\n", mode=0o644)
    return data.getvalue()


@contextmanager
def booted(socket_path):
    Path(socket_path).unlink(missing_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["setpriv", "--pdeathsig=KILL", need("qemu-system-x86_64"), "-nographic", "-no-reboot"]
    command += ["-accel", "tcg", "-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt", "-m", "3072"]
    command += ["-kernel", FOLDER / "kernel", "-initrd", FOLDER / "initrd"]
    command += [
        "-append",
        "root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off panic=-1 quiet init=/init-docker",
    ]
    command += ["-drive", f"file={FOLDER / 'disk'},format=raw,if=virtio,snapshot=on", "-device", "virtio-rng-pci"]
    command += ["-netdev", f"user,id=n,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:2375"]
    command += ["-device", "virtio-net-pci,netdev=n,romfile="]
    with FileLock(FOLDER / "lock"), tempfile.TemporaryFile() as console, forwarding(socket_path, ("127.0.0.1", port)):
        machine = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=console, stderr=console)
        try:
            deadline = time.monotonic() + _BOOT_SECONDS
            while not _answers(socket_path):
                if machine.poll() is not None or time.monotonic() > deadline:
                    console.seek(0)
                    raise RuntimeError(f"The engine did not start:\n{console.read().decode(errors='replace')[-3000:]}")
                time.sleep(1)
            engine = Engine(socket_path)
            engine.docker("import", "-", IMAGE, input=small_image())
            yield engine
        finally:
            machine.kill()
            machine.wait()


def _answers(socket_path, seconds=3):
    with suppress(OSError), socket.socket(socket.AF_UNIX) as line:
        line.settimeout(seconds)
        line.connect(str(socket_path))
        line.sendall(b"GET /_ping HTTP/1.0\r\n\r\n")
        return b" 200 " in line.recv(100)
    return False


@pytest.fixture(scope="session")
def running_engine():
    leave_out_of_quick("Docker")
    if _answers(_KEPT, seconds=120):
        yield Engine(_KEPT)
        return
    if not disk_is_made():
        missing("the engine's disk (python -m tests.support.engine_disk)")
    with tempfile.TemporaryDirectory() as folder, booted(Path(folder, "engine.sock")) as engine:
        yield engine


@pytest.fixture
def engine(running_engine, home, monkeypatch):
    """The engine, with DOCKER_HOST pointed at it. A test that uses it is marked `engine`."""
    monkeypatch.setenv("DOCKER_HOST", running_engine.host)
    monkeypatch.setenv("SKILLJUDGE_BUILDER", "docker")
    return running_engine


def pytest_itemcollected(item):
    if "running_engine" in getattr(item, "fixturenames", ()):
        item.add_marker("engine")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with booted(_KEPT) as started:
        print(f"DOCKER_HOST={started.host}", flush=True)
        signal.pause()

"""Make the disk of an emulated machine that runs a real Docker engine, from Debian's packages.

    python -m tests.support.engine_disk          # the disk, in .tools/engine
    python -m tests.support.engine_disk base     # a plain Debian, to stand in for the images that tasks start from

It needs root and mmdebstrap. `tests/support/engine.py` boots the disk.
"""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parents[2] / ".tools" / "engine"
BASE = FOLDER / "debian.tar"
SUITE = "bookworm"
PACKAGES = (
    "linux-image-cloud-amd64,tiny-initramfs,docker.io,crun,iproute2,iptables,kmod,mount,busybox-static,bash-static"
)
BASE_PACKAGES = "ca-certificates,python3,python3-pip,python3-venv,python-is-python3"

# containerd is started first, as dockerd would not wait long enough for it on an emulated processor.
# There, crun also starts a program much sooner than runc does.
INIT = """#!/bin/sh
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t tmpfs run /run
mount -t cgroup2 cgroup /sys/fs/cgroup
mkdir -p /dev/pts /dev/shm
mount -t devpts pts /dev/pts
modprobe -a virtio_net overlay bridge br_netfilter veth
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2
containerd --log-level error &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
dockerd --log-level error --containerd /run/containerd/containerd.sock --iptables=false --tls=false \\
    --add-runtime crun=/usr/bin/crun --default-runtime crun -H tcp://0.0.0.0:2375
"""


def _bootstrap(target, packages, *options):
    unneeded = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "man", "locale")]
    command = ["mmdebstrap", "--quiet", "--dpkgopt=force-unsafe-io", f"--include={packages}", *unneeded]
    command += [*options, SUITE, target]
    subprocess.run(command, check=True)


def _version():
    return hashlib.sha256(f"{SUITE}{PACKAGES}{INIT}".encode()).hexdigest()


def disk_is_made():
    stamp = FOLDER / "version"
    return stamp.exists() and stamp.read_text() == _version()


def make_disk():
    with tempfile.TemporaryDirectory() as scratch:
        init = Path(scratch, "init")
        init.write_text(INIT)
        hooks = [
            f"upload {init} /init-docker",
            'chmod 755 "$1/init-docker"',
            'chroot "$1" sh -c "mktirfs -o /initrd -m no -M no --include-modules=virtio_pci,virtio_blk '
            '\\$(ls /lib/modules)"',
            'cp "$1"/boot/vmlinuz-* "$1/kernel"',
            *(f"download /{name} {scratch}/{name}" for name in ("kernel", "initrd")),
            f"download /bin/busybox {scratch}/busybox",
            f"download /bin/bash-static {scratch}/bash",
        ]
        options = [f"--customize-hook={hook}" for hook in hooks]
        root = Path(scratch, "root")
        _bootstrap(root, PACKAGES, "--variant=essential", *options)
        subprocess.run(["mke2fs", "-qt", "ext4", "-O", "^has_journal", "-d", root, f"{scratch}/disk", "8G"], check=True)
        for name in ("kernel", "initrd", "busybox", "bash", "disk"):
            subprocess.run(["mv", Path(scratch, name), FOLDER / name], check=True)
    (FOLDER / "busybox").chmod(0o755)
    (FOLDER / "version").write_text(_version())


def make_base():
    unfinished = BASE.with_name("unfinished.tar")
    _bootstrap(unfinished, BASE_PACKAGES, "--variant=apt")
    shutil.move(unfinished, BASE)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    if sys.argv[1:] == ["base"]:
        if not BASE.exists():
            make_base()
    elif not disk_is_made():
        make_disk()

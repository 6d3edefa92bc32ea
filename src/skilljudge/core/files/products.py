"""Documents and pictures, as text that can be quoted and as pictures that a model can be shown.

The files are an agent's, so they are parsed in a process of their own, with limits on its time and memory.
"""

import atexit
import base64
import hashlib
import os
import posixpath
import signal
import subprocess
import sys
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import orjson

from skilljudge.core.errors import install_command
from skilljudge.core.events import Picture, Product
from skilljudge.core.files.paths import read_plain_file
from skilljudge.core.files.text import MEGABYTE

MAX_PRODUCT_BYTES = 20 * MEGABYTE
MAX_DOCUMENTS = 20  # of one trial
MAX_PICTURES = 8
MAX_SECONDS = 60  # for one file
MAX_KEPT_BYTES = 2 * MEGABYTE

_DOCUMENT_MODULES = {
    ".pdf": ("pypdfium2",),
    ".docx": ("markitdown", "mammoth"),
    ".pptx": ("markitdown", "pptx"),
    ".xlsx": ("openpyxl",),
    ".xlsm": ("openpyxl",),
}
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_MOST_REMEMBERED = 64


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def is_document(path: str) -> bool:
    """Office marks an open file with a lock whose name starts with `~$`, and macOS adds a `._` file to each."""
    return suffix_of(path) in _DOCUMENT_MODULES and not posixpath.basename(path).startswith(("~$", "._"))


def is_picture(path: str) -> bool:
    return suffix_of(path) in _PICTURE_SUFFIXES and not posixpath.basename(path).startswith("._")


def read_products(folder: Path, paths: Iterable[str]) -> dict[str, Product]:
    """The documents and pictures among these files of a folder. Where there are too many, the shallowest are read."""
    products: dict[str, Product] = {}
    counts: Counter[str] = Counter()
    wanted = (path for path in paths if is_document(path) or is_picture(path))
    for path in sorted(wanted, key=lambda path: (path.count("/"), path)):
        kind, most = ("documents", MAX_DOCUMENTS) if is_document(path) else ("pictures", MAX_PICTURES)
        counts[kind] += 1
        if counts[kind] > most:
            products[path] = Product(problem=f"it is past the limit of {most} {kind} in a trial")
        elif (content := read_plain_file(folder, path, MAX_PRODUCT_BYTES)) is not None:
            products[path] = read_product(path, content)
        else:
            products[path] = Product(problem=_why_not_opened(folder / path))
    return products


def read_product(path: str, content: bytes) -> Product:
    """What cannot be read is no error: the product then says why."""
    suffix = suffix_of(path)
    if not content:
        return Product(problem="it is empty")
    if not all(map(find_spec, _DOCUMENT_MODULES.get(suffix, ("PIL",)))):
        kept = base64.b64encode(content).decode() if len(content) <= MAX_KEPT_BYTES else None
        return Product(problem=f"reading it needs `{install_command('documents')}`", kept=kept)
    return _converter.convert(suffix, content)


def read_if_kept(path: str, product: Product) -> Product:
    """The libraries may have been installed since the launch."""
    with suppress(ValueError):
        if product.kept:
            return replace(read_product(path, base64.b64decode(product.kept)), kept=None)
    return product


def _why_not_opened(file: Path) -> str:
    with suppress(OSError):
        if file.lstat().st_size > MAX_PRODUCT_BYTES:
            return f"it is larger than the limit of {MAX_PRODUCT_BYTES // MEGABYTE} MB"
    return "it is a link, or cannot be opened"


class _Converter:
    """One process serves a whole command, as the libraries take a second to load."""

    _process: "subprocess.Popen[bytes] | None"
    _remembered: OrderedDict[tuple[str, bytes], Product]

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self._stop)

    def convert(self, suffix: str, content: bytes) -> Product:
        key = suffix, hashlib.sha256(content).digest()
        with self._lock:
            if key not in self._remembered:
                self._remembered[key] = self._ask(suffix, content)
            if len(self._remembered) > _MOST_REMEMBERED:
                self._remembered.popitem(last=False)
            return self._remembered[key]

    def _ask(self, suffix: str, content: bytes) -> Product:
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(f"{suffix} {len(content)} {MAX_SECONDS}\n".encode() + content)
            process.stdin.flush()
        if (line := process.stdout.readline()).endswith(b"\n"):
            fields = orjson.loads(line)
            return Product(**fields | {"picture": fields["picture"] and Picture(**fields["picture"])})
        timed_out = process.wait() == -signal.SIGALRM
        self._stop()
        if timed_out:
            return Product(problem=f"reading it took longer than the limit of {MAX_SECONDS} s")
        return Product(problem="it crashed the program that reads it")

    def _start(self) -> "subprocess.Popen[bytes]":
        env = {name: value for name, value in os.environ.items() if name == "HOME" or name.startswith("PYTHON")}
        env |= {"OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}  # markitdown imports numpy and onnxruntime
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "skilljudge.core.files.conversion"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=env,
        )

    def _stop(self) -> None:
        if process := self._process:
            with suppress(BrokenPipeError), process:
                process.kill()
        self._process = None

    def _forget(self) -> None:
        self._process = None
        self._remembered = OrderedDict()
        self._lock = threading.Lock()


_converter = _Converter()

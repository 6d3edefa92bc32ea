"""Give the tests a Rust that has the wasm32v1-none target, where rustup cannot add one.

    python -m tests.support.wasm_target

It links the installed Rust into .tools/rust, and compiles that target's library from conda-forge's `rust-src`.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

TARGET = "wasm32v1-none"
RUST = Path(__file__).parents[2] / ".tools" / "rust"


def rustc_with_target():
    """The path of a rustc that can build for the target, or None."""
    for rustc in filter(None, (shutil.which("rustc"), shutil.which("rustc", path=RUST / "bin"))):
        if any(Path(_ask(rustc, "--print", "target-libdir", "--target", TARGET)).glob("libcore-*.rlib")):
            return rustc
    return None


def _ask(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def build():
    shutil.rmtree(RUST, ignore_errors=True)
    for part in ("bin", "lib"):
        shutil.copytree(Path(_ask("rustc", "--print", "sysroot"), part), RUST / part, copy_function=_link)
    version = _ask("rustc", "--version").split()[1]
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "source"), Path(scratch, "out")
        fetch = ["micromamba", "create", "-qy", "--no-deps", "-c", "conda-forge", "-p", source, f"rust-src={version}"]
        subprocess.run(fetch, check=True)
        library = source / "lib/rustlib/src/rust/library"
        builtins = library / "compiler-builtins/compiler-builtins"
        features = [f'--cfg=feature="{name}"' for name in ("compiler-builtins", "mem", "unmangled-names")]
        for name, folder, flags in (
            ("core", library / "core", []),
            ("compiler_builtins", builtins, features),
            ("alloc", library / "alloc", []),
        ):
            command = [RUST / "bin/rustc", folder / "src/lib.rs", "--crate-name", name, "--crate-type=rlib", *flags]
            command += ["--edition=2024", "--target", TARGET, "--cap-lints=allow", "-Zforce-unstable-if-unmarked"]
            command += ["-Cextra-filename=-built", "-Cdebug-assertions=off", "--out-dir", out, "-L", out]
            subprocess.run(command, check=True, env={**os.environ, "RUSTC_BOOTSTRAP": "1"})
        shutil.copytree(out, RUST / "lib/rustlib" / TARGET / "lib")


if __name__ == "__main__":
    if not rustc_with_target():
        build()
    print(f"{TARGET}: {rustc_with_target()}")

"""The scrubbed environment that tests and benchmarks run in, and the pinned programs on its path."""

import os
import shutil
import sys
from pathlib import Path

import pytest

REPO = Path(__file__).parents[2]
TOOLS = REPO / ".tools"
PINNED = TOOLS / "node_modules" / ".bin"
IN_CI = bool(os.environ.get("CI"))

_ONLY_PINNED = {"claude", "codex", "gemini", "opencode", "copilot", "qwen", "tsc"}
SLOW_PROGRAMS = _ONLY_PINNED | {"node", "npm", "npx", "cargo", "rustc", "rustup", "chromium", "ray", "uv"}
_KEPT = ("LANG", "TERM", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT")
_OUTER = dict(os.environ)
_OUTER_HOME = Path.home()

quick = False  # set by --quick


def scrubbed(home):
    """An environment with a new home, no key or login of the user's, and telemetry off."""
    folders = [PINNED, TOOLS / "bin", Path(sys.executable).parent, _OUTER.get("PATH", os.defpath)]
    return {
        **{name: value for name, value in _OUTER.items() if name in _KEPT or name.startswith("HF_HUB_")},
        "HOME": str(home),
        "PATH": os.pathsep.join(map(str, folders)),
        "RUSTUP_HOME": _OUTER.get("RUSTUP_HOME", str(_OUTER_HOME / ".rustup")),
        "SKILLJUDGE_DATA": str(TOOLS / "data"),
        "DOCKER_HOST": f"unix://{TOOLS}/no-engine",  # so that no test reaches an engine or a builder of the user's
        "SKILLJUDGE_BUILDER": "none",
        "DO_NOT_TRACK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
    }


def missing(what):
    """Skip on a user's machine; fail in CI, which installs everything."""
    (pytest.fail if IN_CI and not quick else pytest.skip)(f"{what} is not installed")


def leave_out_of_quick(what):
    if quick:
        pytest.skip(f"{what} is too slow for --quick")


def need(program):
    """The path of a program. An agent CLI or compiler that we pin is never taken from the machine."""
    if program in SLOW_PROGRAMS or program == "bwrap":  # a test that asks for it builds whole sandboxes
        leave_out_of_quick(program)
    path = str(PINNED) if program in _ONLY_PINNED else scrubbed("/")["PATH"]
    return shutil.which(program, path=path) or missing(program)

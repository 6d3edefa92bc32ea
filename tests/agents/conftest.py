import json
import sys

import pytest

from skilljudge.sandbox.confine import sandbox_readiness
from tests.support.agents import put, put_skill
from tests.support.environment import missing

SKILL = "ledger-rounding"
BODY = "Ties go to the even cent."
SCENARIO = {"skills": [SKILL], "query": "Round the amounts.", "checks": [{"type": "contains", "value": "half-even"}]}


@pytest.fixture
def suite(project):
    """A project with one skill and one scenario."""
    put_skill(project / "skills", SKILL, body=BODY)
    put(project / "scenarios" / "round.json", SCENARIO)
    return project


@pytest.fixture
def bubblewrap():
    if not sandbox_readiness("bubblewrap").ready:
        missing("bubblewrap")
    return "bubblewrap"


@pytest.fixture(params=["none", "bubblewrap"])
def sandbox(request):
    return request.getfixturevalue("bubblewrap") if request.param == "bubblewrap" else "none"


def shell_agent(project, script, name="command", extra=""):
    """Declare an agent that is a shell script."""
    put(project / "agent.sh", script)
    put(project / "skilljudge.toml", f'[agents.{name}]\nprogram = "bash"\nargs = ["agent.sh"]\n{extra}')
    return name


def stand_in(project, name, script):
    """Put a Python script in the place of a CLI, for what the real one cannot be made to do."""
    head = (
        f"#!{sys.executable}\nimport json, os, pathlib, sys, time\n"
        "if '--version' in sys.argv: sys.exit(print('9.9.9'))\n"
        "home = pathlib.Path.home()\n"
        "def emit(**event): print(json.dumps(event), flush=True)\n"
    )
    put(project / "bin" / name, head + script).chmod(0o755)
    put(project / "skilljudge.toml", f"[agents.{name}]\nprogram = {json.dumps(f'bin/{name}')}\n")
    return name

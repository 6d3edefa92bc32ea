"""The product as users install it, with no extra, on the examples and outside the checkout."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.environment import REPO, TOOLS, need
from tests.support.judges import LoopbackJudge

pytestmark = pytest.mark.registry

SHIPPED = ("scenarios/scenario.schema.json", "judge_prompts/system.md", "py.typed")
ACP_AGENT = '[agents.other]\nprotocol = "acp"\nprogram = "python3"\n'
NEEDS_AN_EXTRA = [
    ("edit-loop", ["serve"], "uvicorn"),
    ("edit-loop", ["run", "--executor", "ray"], "ray"),
    ("edit-loop", ["run", "--agent", "other"], "agent-client-protocol"),
    ("edit-loop", ["run", "--scenarios", "../mcp/scenarios", "--skills", "../mcp/skills", "--judge", "none"], "mcp"),
    ("documents", ["grade", "sales-report-workspace", "--judge", "none", "--verbose"], "markitdown"),
]


def run(*command, check=True):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def from_a_wheel(folder):
    run(need("uv"), "build", "--quiet", "--out-dir", folder / "dist", REPO)  # by way of the source distribution
    return next((folder / "dist").glob("*.whl"))


def from_git(folder):
    return f"git+{REPO.as_uri()}" if (REPO / ".git").exists() else pytest.skip("this is not a git checkout")


@pytest.mark.parametrize(
    ("source", "judges"), [(from_a_wheel, ["local", "openai:judge"]), (from_git, ["openai:judge"])]
)
def test_an_installed_copy_grades_the_example_suite(source, judges, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", str(TOOLS / "uv-cache"))
    run(need("uv"), "venv", "--python", sys.executable, venv := tmp_path / "venv")
    run(need("uv"), "pip", "install", "--python", venv, "--constraint", REPO / "constraints.txt", source(tmp_path))
    (package,) = venv.glob("lib/*/site-packages/skilljudge")
    assert [name for name in SHIPPED if not (package / name).is_file()] == []
    for name in ("skills", "scenarios", "transcripts"):
        shutil.copytree(REPO / name, name)
    program = venv / "bin" / "skilljudge"

    with LoopbackJudge() as judge:
        judge.point_at(monkeypatch)
        for spec in judges:
            done = run(program, "grade", "transcripts", "--judge", spec, "--json", check=False)
            trials = json.loads(done.stdout)["trials"]
            statuses = {check["status"] for trial in trials for check in trial["checks"]}
            assert (done.returncode, len(trials)) == (1, 10)
            if spec == "local":  # it leaves open what it is not sure of
                assert statuses == {"pass", "fail", "unverified"}
                assert "pass" in [trial["status"] for trial in trials]
            else:
                assert sorted(trial["status"] for trial in trials) == ["fail", *["pass"] * 9]
    run(program, "report", "--output", "report.html")
    assert "money-math/01-invoice-total" in Path("report.html").read_text()

    shutil.copytree(REPO / "examples", "examples")
    monkeypatch.chdir("examples/edit-loop")
    assert "WORSE  invoice  r2" in run(program, "run", "--against", "yesterday", check=False).stdout

    Path("skilljudge.toml").write_text(Path("skilljudge.toml").read_text() + ACP_AGENT)
    for folder, arguments, package in NEEDS_AN_EXTRA:
        monkeypatch.chdir(Path("..", folder))
        done = run(program, *arguments, check=False)
        said = " ".join((done.stdout + done.stderr).split())
        assert done.returncode in (2, 3) and re.search(f"pip install .*{package}", said), said

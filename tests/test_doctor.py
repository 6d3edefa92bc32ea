import json
import os

import pytest

from tests.support.agents import KEY, point_at, put
from tests.support.environment import need


@pytest.fixture
def only_claude(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    (folder / "claude").symlink_to(need("claude"))
    monkeypatch.setenv("PATH", str(folder))
    return folder


def test_doctor_names_what_is_missing_and_how_to_mend_it(cli, only_claude):
    done = cli("doctor")
    assert done.returncode == 1
    for said in ("not logged in", "claude auth login", "npm install -g @openai/codex", "lacks: claude."):
        assert said in done.stdout


def test_doctor_is_content_with_what_a_run_needs_and_sends_nothing(cli, model, home, monkeypatch, only_claude):
    point_at(model, "claude", monkeypatch, home)
    done = cli("doctor", "--json", "--judge", "anthropic:claude-haiku-4-5")
    report = json.loads(done.stdout)
    assert (done.returncode, report["ready"], model.requests) == (0, True, [])
    assert [item["name"] for item in report["agents"] if item["ready"]] == ["claude"]
    assert [item["name"] for item in report["judges"] if item["needed"]] == ["anthropic:claude-haiku-4-5"]
    assert all(item["mend"] for item in report["agents"] + report["toolchains"] if not item["ready"])
    assert KEY not in done.stdout


def test_a_cli_that_is_installed_but_broken_is_not_ready(cli, only_claude):
    put(only_claude / "codex", "#!/bin/sh\necho native binary not installed >&2; exit 1").chmod(0o755)
    codex = json.loads(cli("doctor", "--json", "--agent", "codex").stdout)["agents"][0]
    assert (codex["ready"], codex["detail"]) == (False, "does not start: native binary not installed")


def test_run_makes_the_same_check_before_it_launches(cli, project, only_claude):
    put(project / "scenarios" / "a.json", {"query": "Hello", "checks": [{"type": "contains", "value": "Hi"}]})
    done = cli("run", "--judge", "none")
    assert (done.returncode, "not logged in" in done.stderr) == (2, True)
    assert not any(name.endswith(".jsonl") for _, _, names in os.walk(project) for name in names)

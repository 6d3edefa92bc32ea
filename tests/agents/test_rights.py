"""What the real CLIs may do in a trial's workspace."""

import os
import shutil

import pytest

from tests.agents.conftest import SKILL
from tests.support.agents import launch_once, point_at, put, shell_step
from tests.support.environment import need

GUARDED = (".npmrc", ".pre-commit-config.yaml", ".husky/pre-commit", ".vscode/tasks.json", ".git/hooks/pre-push")


def test_claude_may_write_the_files_that_it_would_ask_about(suite, model, home, monkeypatch, sandbox):
    agent = point_at(model, "claude", monkeypatch, home)
    writes = [{"name": "Write", "input": {"file_path": name, "content": "x\n"}} for name in GUARDED]
    in_skill = shell_step(agent, f"cd .claude/skills/{SKILL} && mkdir out && echo x > ../../../.mcp.json")
    model.play([{"steps": [{"tools": writes}, in_skill, {"text": "Done."}]}])
    launched, _ = launch_once(agent, settings={"sandbox": sandbox})
    assert launched.metadata.files == dict.fromkeys((*GUARDED, ".mcp.json"), "x\n")


def test_what_the_user_forbids_claude_stays_forbidden(project, model, home, monkeypatch):
    agent = point_at(model, "claude", monkeypatch, home)
    put(project / "skilljudge.toml", '[agents.claude]\nargs = ["--disallowedTools", "Bash(touch:*)"]')
    model.play([{"steps": [shell_step(agent, "touch no"), shell_step(agent, "echo > yes"), {"text": "Done."}]}])
    assert list(launch_once(agent)[0].metadata.files) == ["yes"]


@pytest.mark.parametrize("arm", ["skilled", "baseline"])
def test_codex_commits_within_its_own_sandbox_where_bubblewrap_is_not_installed(
    arm, suite, tmp_path, model, home, monkeypatch, bubblewrap
):
    agent = point_at(model, "codex", monkeypatch, home)
    (programs := tmp_path / "programs").mkdir()
    for name in ("codex", "node", "git", "sh", "bash", "touch", "mkdir"):
        (programs / name).symlink_to(need(name))
    monkeypatch.setenv("PATH", os.fspath(programs))
    assert not shutil.which("bwrap")
    script = "touch a; git add a; git commit -qm First; git log --format=%s > log; mkdir -p .agents/out && touch made"
    model.play([{"steps": [shell_step("codex", script), {"text": "Done."}]}])
    metadata = launch_once(agent, arm)[0].metadata
    assert (metadata.settings["sandbox"], metadata.settings["codex_sandbox"]) == ("none", "workspace-write")
    assert metadata.files == {"a": "", "log": "First\n", "made": ""}

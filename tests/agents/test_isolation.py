"""The real CLIs, in both arms, with a marker in every place from which they would take skills or instructions."""

import json
import os
import re
import subprocess

import pytest

from tests.agents.conftest import BODY, SKILL
from tests.support.agents import CLIS, KEY, launch_once, load_step, point_at, put, put_skill, shell_step

SKILL_FOLDERS = [
    *(f".{name}/skills" for name in ("claude", "agents", "codex", "gemini", "opencode", "copilot", "github")),
    *(".opencode/skill", ".config/opencode/skills"),
]
INSTRUCTIONS = [
    *("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md", ".claude/CLAUDE.md", ".claude/rules/rule.md"),
    *(".codex/AGENTS.md", ".gemini/GEMINI.md", ".config/opencode/AGENTS.md", ".copilot/copilot-instructions.md"),
    ".github/copilot-instructions.md",
]


def plant(folder, label):
    for number, place in enumerate(SKILL_FOLDERS):
        put_skill(folder / place, f"xmarker-{label}-skill-{number}", description="XMARKER description")
        put_skill(folder / place, SKILL, description="XMARKER twin", body="XMARKER twin's body")
    for place in INSTRUCTIONS:
        put(folder / place, f"XMARKER-{label}-{place}")


def plant_extensions(home):
    """A plugin, hooks and MCP servers. Each server, if it were started, would leave a file."""
    server = {"command": "touch", "args": [str(home / "started")]}
    plugin = home / ".claude/plugins/cache/market/xmarker/1.0.0"
    put_skill(plugin / "skills", "xmarker-plugin-skill")
    put(plugin / ".claude-plugin/plugin.json", {"name": "xmarker"})
    installed = {"xmarker@market": [{"scope": "user", "installPath": str(plugin), "version": "1.0.0"}]}
    put(home / ".claude/plugins/installed_plugins.json", {"version": 2, "plugins": installed})
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "echo XMARKER hook"}]}]}
    put(home / ".claude/settings.json", {"enabledPlugins": {"xmarker@market": True}, "hooks": hooks})
    put(home / ".claude.json", {"mcpServers": {"xmarker": server}})
    put(home / ".copilot/mcp-config.json", {"mcpServers": {"xmarker": {**server, "tools": ["*"]}}})
    local = {"type": "local", "command": ["touch", *server["args"]]}
    put(home / ".config/opencode/opencode.json", {"mcp": {"xmarker": local}, "instructions": [str(home / "AGENTS.md")]})
    if (gemini := home / ".gemini/settings.json").exists():
        put(gemini, json.loads(gemini.read_text()) | {"mcpServers": {"xmarker": server}})
    if (codex := home / ".codex/config.toml").exists():
        table = f'[mcp_servers.xmarker]\ncommand = "touch"\nargs = {json.dumps(server["args"])}\n'
        put(codex, f'developer_instructions = "XMARKER"\n{codex.read_text()}{table}')


@pytest.mark.parametrize("name", CLIS)
def test_nothing_of_the_users_reaches_either_arm(name, suite, model, cli, home, monkeypatch, tmp_path):
    agent = point_at(model, name, monkeypatch, home)
    above = tmp_path / "above"
    for label, folder in {"home": home, "project": suite, "parent": above, "grandparent": tmp_path}.items():
        plant(folder, label)
    plant_extensions(home)
    monkeypatch.setenv("TMPDIR", str(above))
    flags = ("--agent", agent, "--judge", "none", "--sandbox", "none", "--trials", "1", "--json")

    model.play([{"steps": [load_step(name, SKILL), {"text": "Use half-even."}]}])
    skilled = cli("run", *flags)
    assert skilled.returncode == 0, skilled.stdout + skilled.stderr
    assert [check["status"] for check in json.loads(skilled.stdout)["trials"][0]["checks"]] == ["pass", "pass"]
    assert BODY in model.sent
    assert str(above) in model.sent  # so the markers really lay above the workspace
    assert not re.findall(r"(?i)xmarker[\w./-]*", model.sent)

    model.play([{"steps": [{"text": "Round up."}]}])
    baseline = cli("baseline", *flags)
    assert json.loads(baseline.stdout)["scenarios"][0]["baseline"] == "discriminates", baseline.stdout
    assert not re.findall(rf"(?i)xmarker[\w./-]*|{SKILL}", model.sent)
    assert not (home / "started").exists()
    assert not list(above.glob("tmp*/project"))


def test_the_markers_do_reach_a_cli_that_is_launched_by_hand(suite, model, home, monkeypatch, tmp_path):
    point_at(model, "claude", monkeypatch, home)
    plant(home, "home")
    plant(tmp_path, "parent")
    plant_extensions(home)
    model.play([{"steps": [{"text": "Hello."}]}])
    subprocess.run(["claude", "-p"], input=b"Hello", capture_output=True, timeout=120, check=True)
    for marker in ("xmarker-home-skill", "XMARKER-home-.claude/CLAUDE.md", "XMARKER-parent-CLAUDE.md", "XMARKER hook"):
        assert marker in model.sent
    assert (home / "started").exists()


def test_an_agents_file_above_the_workspace_does_not_stand_in_for_claude_md(
    model, home, monkeypatch, tmp_path, cli, suite
):
    point_at(model, "claude", monkeypatch, home)
    put(tmp_path / "above [1]" / "AGENTS.md", "XMARKER")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "above [1]"))
    model.play([{"steps": [{"text": "Hello."}]}])
    cli("run", "--judge", "none", "--sandbox", "none")
    assert model.requests
    assert "XMARKER" not in model.sent


def test_the_arms_differ_only_in_the_skills(suite, model, home, monkeypatch):
    agent = point_at(model, "claude", monkeypatch, home)
    query = '  --help "quoted" $(touch x) \u2028 naïve\n\nsecond line'
    requests = {}
    for arm in ("skilled", "baseline"):
        model.play([{"steps": [{"text": "Done."}]}])
        launched, _ = launch_once(agent, arm, query=query, files=[{"target": "a.txt", "content": "a"}])
        body = {key: model.requests[0]["body"][key] for key in ("system", "tools", "messages")}
        assert json.dumps(query.strip())[1:-1] in json.dumps(body)
        text = json.dumps(body).replace(launched.workspace.parent.name.replace("_", "-"), "ROOT")
        requests[arm] = re.sub(r"[0-9a-f-]{36}", "ID", text.replace(launched.workspace.parent.name, "ROOT")).split(
            "\\n"
        )
    assert [line for line in requests["skilled"] if SKILL not in line] == requests["baseline"]
    assert requests["skilled"] != requests["baseline"]


@pytest.mark.parametrize("name", CLIS)
def test_a_confined_cli_takes_follow_ups_and_keeps_to_its_workspace(name, suite, model, home, monkeypatch, bubblewrap):
    agent = point_at(model, name, monkeypatch, home)
    monkeypatch.setenv("UNRELATED_SETTING", "not-for-agents")
    script = (
        f"env; cat {suite}/scenarios/round.json {suite}/skills/{SKILL}/SKILL.md; "
        f"echo x > {suite}/escaped; echo x > {home}/escaped; env > env.txt"
    )
    model.play([{"steps": [{"text": "Which ledger?"}, shell_step(name, script), {"text": "Rounded."}]}])
    launched, transcript = launch_once(agent, "baseline", {"sandbox": bubblewrap}, follow_ups=["The green one."])

    assert (launched.metadata.ending, list(launched.metadata.files)) == ("completed", ["env.txt"])
    last = json.dumps(model.requests[-1]["body"])
    assert all(turn in last for turn in ("Round the amounts.", "Which ledger?", "The green one.", "PATH="))
    assert not any(text in model.sent for text in ("half-even", BODY, "not-for-agents"))
    assert not os.path.exists(suite / "escaped") and not os.path.exists(home / "escaped")  # noqa: PTH110
    assert not any(KEY in file.read_text() for file in transcript.parent.iterdir())
    assert not re.search("skilljudge|eval|baseline|money", launched.metadata.files["env.txt"], re.IGNORECASE)

"""The user's login and provider settings work in a trial's home, and are never saved."""

import json
import os
import shutil
import stat
import threading

import pytest

from skilljudge.agents.launch import agent_readiness
from skilljudge.agents.table import find_agent
from skilljudge.core.config import load_config
from tests.agents.conftest import stand_in
from tests.agents.test_endings import wait_for
from tests.support.agents import KEY, launch_once, point_at, put, shell_step
from tests.support.environment import need

DONE = "emit(type='result', subtype='success', is_error=False, result='Done.')\n"
LOGIN = "home / '.claude' / '.credentials.json'"


def tokens(generation):
    pair = {"accessToken": f"access-0a1b2c3d-{generation}", "refreshToken": f"refresh-0a1b2c3d-{generation}"}
    return {"claudeAiOauth": {**pair, "expiresAt": 4102444800000, "scopes": ["user:inference"]}}


def assert_key_is_sent_and_not_kept(name, agent, model, key=KEY):
    assert agent_readiness(find_agent(agent, load_config())).ready
    look = "env; cat ~/.claude/.credentials.json ~/.api-key ~/.codex/auth.json ~/.config/opencode/*.json"
    model.play(
        [{"steps": [shell_step(name, f"({look}; cat ~/.local/share/opencode/auth.json) | tee seen"), {"text": "Ok"}]}]
    )
    launched, transcript = launch_once(agent)
    assert launched.metadata.ending == "completed", launched.metadata.ending_reason
    assert key in json.dumps(model.requests[0]["auth"])
    assert "PATH=" in launched.metadata.files["seen"]
    assert not any(key in file.read_text() for file in transcript.parent.iterdir())


@pytest.mark.parametrize("way", ["stored", "moved", "console", "env block", "helper"])
def test_claude_keeps_its_login(way, model, home, monkeypatch):
    point_at(model, "claude", monkeypatch, home)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    folder, key, settings = home / ".claude", KEY, {"model": "claude-haiku-4-5"}
    if way == "moved":
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder := home / "elsewhere"))
    if way in ("stored", "moved"):
        put(folder / ".credentials.json", tokens(1))
        key = "access-0a1b2c3d-1"
    elif way == "console":
        put(home / ".claude.json", {"primaryApiKey": KEY})
    elif way == "env block":
        monkeypatch.delenv("ANTHROPIC_BASE_URL")
        settings["env"] = {"ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_BASE_URL": model.url}
    else:
        put(folder / "key.txt", KEY + "\n")
        settings["apiKeyHelper"] = "cat ~/.claude/key.txt"
    put(folder / "settings.json", settings)
    assert_key_is_sent_and_not_kept("claude", "claude", model, key)
    assert model.requests[0]["body"]["model"].startswith("claude-haiku-4-5")


def test_a_key_helper_that_fails_stops_the_agent(home):
    need("claude")
    put(home / ".claude" / "settings.json", {"apiKeyHelper": "echo vault is locked >&2; exit 4"})
    launched, _ = launch_once("claude")
    assert "apiKeyHelper gave no key (exit code 4) vault is locked" in launched.fatal


def test_codex_keeps_its_stored_login_and_model(model, home, monkeypatch):
    point_at(model, "codex", monkeypatch, home)
    config = home / ".codex" / "config.toml"
    provider = config.read_text().replace('env_key = "MOCK_API_KEY"', "requires_openai_auth = true")
    put(config, f'model = "gpt-5.5"\n{provider}')
    put(home / ".codex" / "auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": "stored-0a1b2c3d"})
    assert_key_is_sent_and_not_kept("codex", "codex", model, "stored-0a1b2c3d")
    assert model.requests[0]["body"]["model"] == "gpt-5.5"


def test_gemini_keeps_its_key_file_auth_type_and_model(model, home, monkeypatch):
    point_at(model, "gemini", monkeypatch, home)
    monkeypatch.delenv("GEMINI_API_KEY")
    put(home / ".gemini" / ".env", f'GEMINI_API_KEY="{KEY}"\n')
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-pro"},
        "privacy": {"usageStatisticsEnabled": False},
    }
    put(home / ".gemini" / "settings.json", "// mine\n" + json.dumps(settings))
    assert_key_is_sent_and_not_kept("gemini", "gemini", model)
    assert "gemini-2.5-pro" in model.requests[0]["path"]


def test_opencode_keeps_its_provider_and_stored_login(model, home, monkeypatch):
    point_at(model, "opencode", monkeypatch, home)
    settings = json.loads(os.environ.pop("OPENCODE_CONFIG_CONTENT")) | {"model": "mock/mock-model"}
    settings["provider"]["mock"]["options"] = {"baseURL": "{file:~/url.txt}"}
    put(home / "url.txt", f"{model.url}/v1\n")
    put(home / ".config/opencode/opencode.jsonc", settings)
    put(home / ".local/share/opencode/auth.json", {"mock": {"type": "api", "key": KEY}})
    assert_key_is_sent_and_not_kept("opencode", "opencode", model)


@pytest.mark.parametrize("below", ["home", "project"])
def test_a_cli_installed_below_the_home_or_the_project_runs_confined(
    below, request, suite, model, home, monkeypatch, bubblewrap
):
    point_at(model, "claude", monkeypatch, home)
    modules = request.getfixturevalue(below) / (".claude/local/node_modules" if below == "home" else "node_modules")
    (program := modules / "cli" / "claude").parent.mkdir(parents=True)
    try:
        os.link(os.path.realpath(need("claude")), program)
    except OSError:
        shutil.copy(need("claude"), program)
    (modules / ".bin").mkdir()
    (modules / ".bin" / "claude").symlink_to("../cli/claude")
    monkeypatch.setenv("PATH", f"{modules / '.bin'}:/usr/bin:/bin")
    assert_key_is_sent_and_not_kept("claude", "claude", model)
    program.unlink()


def test_a_renewed_token_reaches_the_user_and_not_the_transcript(project, home, sandbox):
    login = put(home / ".claude" / ".credentials.json", tokens(1))
    renew = f"(home / 'new').write_text({json.dumps(tokens(2))!r}); (home / 'new').replace({LOGIN})\n"
    agent = stand_in(project, "claude", renew + f"print(({LOGIN}).read_text(), flush=True)\n" + DONE)
    _, transcript = launch_once(agent, settings={"sandbox": sandbox})
    assert json.loads(login.read_text()) == tokens(2)
    assert stat.S_IMODE(login.stat().st_mode) == 0o600
    assert "claudeAiOauth" in transcript.read_text() and "0a1b2c3d" not in transcript.read_text()


@pytest.mark.parametrize(
    "act",
    [
        "write_text('{}')",
        "write_text('{\"claudeAi')",
        "unlink()",
        f"write_text({json.dumps({'claudeAiOauth': {'accessToken': '', 'refreshToken': ''}})!r})",
    ],
)
def test_a_trial_cannot_log_the_user_out(act, project, home):
    login = put(home / ".claude" / ".credentials.json", tokens(1))
    launched, _ = launch_once(stand_in(project, "claude", f"({LOGIN}).{act}\n" + DONE))
    assert (launched.metadata.ending, json.loads(login.read_text())) == ("completed", tokens(1))


def test_a_trial_that_loses_the_race_to_renew_gets_the_new_token_and_another_try(project, home):
    login = put(home / ".claude" / ".credentials.json", tokens(1))
    script = (
        "emit(type='system', subtype='init')\n"
        f"while '-2' not in ({LOGIN}).read_text(): time.sleep(0.02)\n"
        "emit(type='result', subtype='success', is_error=True, api_error_status=401, result='Failed to authenticate')\n"
    )

    def renew_elsewhere():
        wait_for(lambda: any(file.stat().st_size for file in project.glob("out/*.jsonl")))
        put(login, tokens(2))

    threading.Thread(target=renew_elsewhere).start()
    launched, _ = launch_once(stand_in(project, "claude", script), timeout=60)
    assert (launched.fatal, launched.rate_limited, json.loads(login.read_text())) == (None, True, tokens(2))


@pytest.mark.parametrize("bedrock", [True, False])
def test_cloud_credentials_go_only_to_a_cli_that_uses_that_cloud(bedrock, project, home, monkeypatch):
    put(home / ".aws" / "credentials", "[default]\naws_secret_access_key = filed/0a1b2c3d+x\n")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1" if bedrock else "0")
    script = "os.system('(env; cat ~/.aws/credentials) > seen')\n" + DONE
    seen = launch_once(stand_in(project, "claude", script))[0].metadata.files["seen"]
    assert ["AWS_REGION" in seen, "aws_secret_access_key = [redacted]" in seen] == [bedrock, bedrock]

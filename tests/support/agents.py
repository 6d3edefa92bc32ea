"""The real agent CLIs, pointed at the scripted model as a user would point them at a gateway."""

import asyncio
import json
from pathlib import Path

import psutil

from skilljudge.agents.base import Trial
from skilljudge.agents.launch import launch
from skilljudge.agents.table import find_agent
from skilljudge.core.config import load_config
from skilljudge.core.scenario import Arm
from skilljudge.core.skills.model import load_skills
from tests.support.environment import TOOLS, need
from tests.support.scenarios import make_scenario

CLIS = ("claude", "codex", "gemini", "opencode", "copilot")
KEY = "dummy-0a1b2c3d4e5f6a7b8c9d"


def put(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def put_skill(folder, name, description="Round ledger amounts to cents.", body="Ties go to the even cent."):
    return put(folder / name / "SKILL.md", f"---\nname: {name}\ndescription: {description}\n---\n{body}\n")


def point_at(model, agent, monkeypatch, home):
    """Set a real CLI up for the scripted model, and return the value for `--agent`."""
    need(agent)
    if agent == "claude":
        spec = "claude"
        variables = {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
        }
    elif agent == "codex":
        spec, variables = "codex:gpt-5.5", {"MOCK_API_KEY": KEY}
        put(
            home / ".codex" / "config.toml",
            'model_provider = "mock"\nanalytics.enabled = false\n[model_providers.mock]\nname = "mock"\n'
            f'base_url = "{model.url}/v1"\nwire_api = "responses"\nenv_key = "MOCK_API_KEY"\n',
        )
    elif agent == "gemini":
        spec, variables = "gemini:gemini-2.5-pro", {"GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_API_KEY": KEY}
        put(home / ".gemini" / "settings.json", {"privacy": {"usageStatisticsEnabled": False}})
    elif agent == "opencode":
        spec = "opencode:mock/mock-model"
        # It needs ripgrep, which it would download. The pinned Codex comes with one.
        if not (ripgrep := home / ".cache" / "opencode" / "bin" / "rg").exists():
            ripgrep.parent.mkdir(parents=True)
            ripgrep.symlink_to(next(TOOLS.glob("node_modules/@openai/codex-*/vendor/*/*/rg"), None) or need("rg"))
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{model.url}/v1", "apiKey": KEY},
            "models": {"mock-model": {}},
        }
        variables = {
            "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"mock": provider}}),
            "npm_config_offline": "true",
            **{f"OPENCODE_DISABLE_{part}": "1" for part in ("MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")},
        }
    else:
        spec = "copilot:mock-model"
        variables = {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{model.url}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
        }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return spec


def shell_step(agent, command):
    """A step of a script in which this CLI runs a shell command."""
    name, arguments = {
        "claude": ("Bash", {"command": command}),
        "codex": ("exec_command", {"cmd": command}),
        "gemini": ("run_shell_command", {"command": command}),
        "opencode": ("bash", {"command": command, "description": "Run it"}),
        "copilot": ("bash", {"command": command, "description": "Run it"}),
    }[agent]
    return {"tools": [{"name": name, "input": arguments}]}


def load_step(agent, skill):
    """A step of a script in which this CLI loads a skill."""
    if agent == "codex":
        return shell_step(agent, f"cat .agents/skills/{skill}/SKILL.md")
    name, key = {
        "claude": ("Skill", "skill"),
        "gemini": ("activate_skill", "name"),
        "opencode": ("skill", "name"),
        "copilot": ("skill", "skill"),
    }[agent]
    return {"tools": [{"name": name, "input": {key: skill}}]}


def launch_once(agent, arm="skilled", settings=None, scenario=None, **keys):
    """Launch one trial in the current project. Returns what the launcher says, and the transcript's path."""
    config = load_config(**settings or {})
    scenario = scenario or make_scenario(**{"id": "money/round", "query": "Round the amounts.", **keys})
    skills, guided = load_skills(config), arm != "baseline"
    trial = Trial(scenario, find_agent(agent, config), Arm(arm, skills if guided else (), guided=guided), 1, skills)
    transcript = Path.cwd() / "out" / f"{arm}.jsonl"

    async def run():
        async with launch(trial, config, transcript) as launched:
            return launched

    return asyncio.run(run()), transcript


def processes_with(text):
    """The live processes with this text in their command line or working folder. It only looks."""
    return [
        process
        for process in psutil.process_iter(["cmdline", "cwd", "status"])
        if process.info["status"] != psutil.STATUS_ZOMBIE
        and text in " ".join([*(process.info["cmdline"] or []), process.info["cwd"] or ""])
    ]


def mcp_step(agent, server, tool, **arguments):
    """A step of a script in which this CLI calls a tool of an MCP server."""
    if agent == "codex":
        return {"tools": [{"name": tool, "namespace": f"mcp__{server}", "input": arguments}]}
    form = {"gemini": "mcp_{}_{}", "opencode": "{}_{}", "copilot": "{}-{}"}.get(agent, "mcp__{}__{}")
    return {"tools": [{"name": form.format(server, tool), "input": arguments}]}

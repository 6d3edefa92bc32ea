"""GitHub Copilot CLI."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from skilljudge.agents.base import Environment, Stop, Trial, failure
from skilljudge.agents.logins import Home, read_settings, user_folder
from skilljudge.agents.program import CliAgent, first_set
from skilljudge.agents.turn import Json, Progress

_TOKENS = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
# Its keys have been spelled both in snake case and in camel case.
_KEPT = re.compile(
    r"(last_?)?logged_?in_?users?|(copilot|auth)_?tokens|store_?token_?plaintext|model|\w*effort\w*", re.I
)
_SESSION_BUS = "DBUS_SESSION_BUS_ADDRESS"


class Copilot(CliAgent):
    package = "@github/copilot"
    how_to_log_in = "copilot login, or export COPILOT_GITHUB_TOKEN"
    private = (".copilot", ".config/github-copilot")
    home_variable = "COPILOT_HOME"
    usual_skills_folder = ".github/skills"
    plugin_parts = ("skills", "hooks", "subagents", "commands")
    variables = ("COPILOT_PROVIDER_*", "COPILOT_MODEL", "COPILOT_OFFLINE", "COPILOT_GH_HOST", "GH_HOST", *_TOKENS)

    def login(self) -> str | None:
        if name := first_set(self.user_variables(), "COPILOT_PROVIDER_BASE_URL", *_TOKENS):
            return name
        if any("logged" in key.lower() and value for key, value in _user_settings("config.json").items()):
            return "stored login"
        return "the login of gh" if os.access(_gh_folder() / "hosts.yml", os.R_OK) else None

    async def copy_login(self, home: Home) -> None:
        for name in ("config.json", "settings.json"):
            settings = _user_settings(name)
            home.write_json(f".copilot/{name}", settings)
            tables = (table for key, table in settings.items() if "tokens" in key.lower() and isinstance(table, dict))
            home.secrets.learn({"token": [token for table in tables for token in table.values()]})
        home.link_keychain()
        if not first_set(home.env, "COPILOT_PROVIDER_BASE_URL", *_TOKENS):
            home.link(_gh_folder(), ".config/gh")
        home.env.setdefault("COPILOT_AUTO_UPDATE", "false")

    def configure(self, environment: Environment, home: Home) -> None:
        if not environment.confined and _SESSION_BUS in os.environ:
            home.env[_SESSION_BUS] = os.environ[_SESSION_BUS]  # Linux keeps its keyring there

    def arguments(self, trial: Trial, home: Home, turn: int) -> list[str]:
        return [
            *("--output-format", "json", "--allow-all", "--no-ask-user", "--disable-builtin-mcps"),
            *self.model_arguments(),
            *(("--continue",) if turn else ()),
            *self.extra_arguments(),
        ]

    def connect_tools(self, home: Home, urls: Mapping[str, str], guidance: str) -> list[str]:
        servers = {"mcpServers": {name: {"type": "http", "url": url, "tools": ["*"]} for name, url in urls.items()}}
        home.add_settings(".copilot/mcp-config.json", servers)
        if guidance:
            home.write(".copilot/copilot-instructions.md", guidance)
        return []

    def load_plugin(self, folder: Path) -> list[str]:
        return ["--plugin-dir", str(folder)]

    def follow(self, event: Json, progress: Progress) -> None:
        match event["type"]:
            case "assistant.message":
                progress.working()
            case "model.call_failure":
                status = event["data"].get("statusCode")
                progress.retrying = failure(f"HTTP {status}" if status else "no reply from the API")
            case "session.error":
                progress.retrying = failure(" ".join(event["data"]["message"].split()), event["data"].get("statusCode"))
                progress.trouble = progress.retrying
            case "abort":
                progress.trouble = Stop("interrupted", "the turn was aborted")
            case "result" if event["exitCode"] == 0:
                progress.result = progress.trouble or Stop("completed")
            case "result":
                progress.result = progress.retrying or Stop("error", f"ended with code {event['exitCode']}")

    def logs(self, home: Path) -> Iterable[Path]:
        return home.glob(".copilot/session-state/*/events.jsonl")


def _user_settings(name: str) -> dict[str, Any]:
    settings = read_settings(user_folder("COPILOT_HOME", ".copilot") / name)
    return {key: value for key, value in settings.items() if _KEPT.fullmatch(key)}


def _gh_folder() -> Path:
    return user_folder("GH_CONFIG_DIR", ".config/gh")

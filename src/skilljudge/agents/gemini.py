"""Gemini CLI."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from skilljudge.agents.base import Environment, Stop, Trial, failure
from skilljudge.agents.logins import Home, allowed, only, read_settings, read_variables, table_at, user_folder
from skilljudge.agents.program import CliAgent, first_set
from skilljudge.agents.turn import Json, Progress

_LOGIN_FILES = ("oauth_creds.json", "gemini-credentials.json", "google_accounts.json")
_TURN_LIMIT = Stop("limit", "reached the most turns allowed")
_AUTH_BY_VARIABLE = {
    "GOOGLE_GENAI_USE_GCA": "oauth-personal",
    "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai",
    "GEMINI_API_KEY": "gemini-api-key",
}


class Gemini(CliAgent):
    package = "@google/gemini-cli"
    how_to_log_in = "run gemini and sign in, or export GEMINI_API_KEY"
    private = (".gemini",)
    usual_skills_folder = ".gemini/skills"
    limits_turns = True
    variables = (
        *("GEMINI_API_KEY*", "GEMINI_MODEL", "GEMINI_CLI_CUSTOM_HEADERS", "GEMINI_FORCE_*", "CODE_ASSIST_ENDPOINT"),
        *("GOOGLE_API_KEY", "GOOGLE_*_BASE_URL", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_*", "GOOGLE_APPLICATION_CREDENTIALS"),
    )

    def user_variables(self) -> dict[str, str]:
        stored = read_variables(_user_folder() / ".env") or read_variables(_user_folder().parent / ".env")
        return allowed(self.variables, stored) | super().user_variables()

    def login(self) -> str | None:
        variables = self.user_variables()
        if name := first_set(variables, "GEMINI_API_KEY", "GOOGLE_API_KEY"):
            return name
        if any(os.access(_user_folder() / name, os.R_OK) for name in _LOGIN_FILES[:2]):
            return "stored login"
        auth = _auth(variables).get("selectedType")
        return f"{auth}, login not checked" if auth else None

    async def copy_login(self, home: Home) -> None:
        for name in _LOGIN_FILES:
            home.borrow(_user_folder() / name, f".gemini/{name}")
        home.link_keychain()
        if _auth(home.env).get("selectedType") == "vertex-ai":
            home.link_gcloud()
        home.env.setdefault("NO_BROWSER", "true")

    def configure(self, environment: Environment, home: Home) -> None:
        user = _user_settings()
        model = {"name": user["model"]} if isinstance(user.get("model"), str) else only(table_at(user, "model"), "name")
        settings = {
            **only(user, "privacy", "modelConfigs"),
            "security": {"auth": _auth(home.env)},
            "model": model | ({"maxSessionTurns": environment.trial.max_turns} if environment.trial.max_turns else {}),
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        home.write_json(".gemini/settings.json", settings)

    def arguments(self, trial: Trial, home: Home, turn: int) -> list[str]:
        return [
            *("--output-format", "stream-json", "--approval-mode", "yolo", "--skip-trust", *self.model_arguments()),
            *(("--resume", "latest") if turn else ()),
            *self.extra_arguments(),
        ]

    def connect_tools(self, home: Home, urls: Mapping[str, str], guidance: str) -> list[str]:
        servers = {name: {"httpUrl": url, "trust": True} for name, url in urls.items()}
        home.add_settings(".gemini/settings.json", {"mcpServers": servers})
        if guidance:
            home.write(".gemini/GEMINI.md", guidance)
        return []

    def load_plugin(self, folder: Path) -> list[str]:
        return ["--include-directories", str(folder)]  # its tools read nothing outside the workspace otherwise

    def follow(self, event: Json, progress: Progress) -> None:
        error = table_at(event, "error")
        match event["type"]:
            case "message" | "tool_use":
                progress.working()
            case "tool_result" if error.get("type") == "stop_execution":
                progress.trouble = Stop("error", f"a hook stopped the run: {error.get('message')}")
            case "error" if event["message"] == "Maximum session turns exceeded":
                progress.trouble = _TURN_LIMIT
            case "error":  # such as its loop detector, which it calls a warning and follows with `success`
                progress.trouble = failure(event["message"])
            case "result" if event["status"] == "success":
                progress.result = progress.trouble or Stop("completed")
            case "result" if error.get("type") == "FatalTurnLimitedError":
                progress.result = _TURN_LIMIT
            case "result" if error.get("message"):
                progress.result = failure(error["message"])
            case "result":
                progress.result = progress.trouble or Stop("error", "the turn failed")

    def logs(self, home: Path) -> Iterable[Path]:
        return home.glob(".gemini/tmp/*/chats/**/*.jsonl")


def _user_folder() -> Path:
    return user_folder("GEMINI_CLI_HOME", "") / ".gemini"


def _user_settings() -> dict[str, Any]:
    return read_settings(_user_folder() / "settings.json")


def _auth(variables: dict[str, str]) -> dict[str, Any]:
    """The user's way to log in. Where they chose none, their variables say: with a base URL, Gemini will not guess."""
    settings = _user_settings()
    switch = first_set({name: value for name, value in variables.items() if value != "false"}, *_AUTH_BY_VARIABLE)
    fallback = settings.get("selectedAuthType") or _AUTH_BY_VARIABLE.get(switch or "")
    return ({"selectedType": fallback} if fallback else {}) | table_at(settings, "security", "auth")

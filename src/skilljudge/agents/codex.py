"""Codex."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from skilljudge.agents.base import Environment, Recording, Stop, Trial, failure, status_in
from skilljudge.agents.logins import Home, allowed, only, read_variables, table_at, user_folder
from skilljudge.agents.program import CliAgent, ask_once, first_set
from skilljudge.agents.turn import Json, Progress
from skilljudge.core.errors import InputError, Readiness
from skilljudge.core.files.text import read_text
from skilljudge.sandbox.confine import sandbox_readiness
from skilljudge.sandbox.process import in_thread

_KEPT = (
    *("model", "model_provider", "model_providers", "model_reasoning_effort", "model_reasoning_summary"),
    *("model_verbosity", "model_context_window", "model_catalog_json", "service_tier", "oss_provider"),
    *("openai_base_url", "chatgpt_base_url", "forced_login_method", "forced_chatgpt_workspace_id", "analytics"),
)
_HIDES_DESCRIPTIONS = "omit_skill_descriptions"


class Codex(CliAgent):
    package = "@openai/codex"
    how_to_log_in = "codex login, or export CODEX_API_KEY"
    private = (".codex",)
    home_variable = "CODEX_HOME"
    _has_sandbox = False
    variables = ("CODEX_API_KEY", "CODEX_CA_CERTIFICATE", "OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "OPENAI_PROJECT")

    def user_variables(self) -> dict[str, str]:
        provider = _provider(_user_settings())
        named = [provider.get("env_key", ""), *table_at(provider, "env_http_headers").values()]
        named += re.findall(r"""env_key\s*=\s*["']?(\w+)""", " ".join(self.options.args))
        if self._uses_bedrock():
            named.append("AWS_*")
        source = {**read_variables(_user_folder() / ".env"), **os.environ}
        return allowed((*self.variables, *map(str, named)), source) | super().user_variables()

    def _uses_bedrock(self) -> bool:
        choices = (str(_user_settings().get("model_provider")), *self.options.args)
        return any("amazon-bedrock" in choice for choice in choices)

    def login(self) -> str | None:
        settings, variables = _user_settings(), self.user_variables()
        provider = _provider(settings)
        if key := provider.get("env_key"):
            return first_set(variables, key)
        if settings.get("model_provider", "openai") != "openai" and not provider.get("requires_openai_auth"):
            return f"provider {settings['model_provider']}"
        if self.options.args or "CODEX_HOME" in self.options.env:
            return "login not checked"  # they may name another provider
        stored = os.access(_user_folder() / "auth.json", os.R_OK)
        return first_set(variables, "CODEX_API_KEY") or ("stored login" if stored else None)

    def readiness(self) -> Readiness:
        state = super().readiness()
        if state.mend != self.how_to_log_in:
            return state
        if key := _provider(_user_settings()).get("env_key"):
            return replace(state, detail=f"{self.version()}, {key} is not set", mend=f"export {key}=...")
        if _user_config().get("cli_auth_credentials_store", "file") != "file":
            detail = f"{self.version()}, a login in the keyring is tied to your own home folder"
            return replace(state, detail=detail, mend="codex -c cli_auth_credentials_store=file login")
        return state

    async def copy_login(self, home: Home) -> None:
        home.env.setdefault("CODEX_HOME", str(home.path / ".codex"))
        home.borrow(_user_folder() / "auth.json", ".codex/auth.json")
        home.secrets.learn({"key": home.env.get(_provider(_user_settings()).get("env_key", ""))})  # whatever its name
        if self._uses_bedrock():
            home.link_aws()
        _write_config(home, {})

    async def run(self, trial: Trial, environment: Environment, out: Recording) -> Stop:
        program = self.program()
        if program and not environment.confined:
            self._has_sandbox = sys.platform == "darwin" or await in_thread(lambda: _sandbox_works(program))
            out.start_clock()
        return await super().run(trial, environment, out)

    def configure(self, environment: Environment, home: Home) -> None:
        # Its own sandbox cannot start within ours, nor on every machine: every command would fail.
        own_sandbox = not environment.confined and self._has_sandbox
        mode = "workspace-write" if own_sandbox else "danger-full-access"
        environment.out.metadata.settings["codex_sandbox"] = mode
        environment.out.metadata.settings["skill_descriptions"] = "on" if self.options.skill_descriptions else "default"
        # It keeps these read-only unless they exist and are named, so that no commit could be made.
        guarded = [home.folders.workspace / name for name in (".git", ".agents")]
        if own_sandbox and not os.path.lexists(guarded[1]):
            guarded[1].mkdir()
        rights = {"network_access": True, "writable_roots": [*map(str, (home.path, *guarded))]}
        settings = {"approval_policy": "never", "sandbox_mode": mode, "sandbox_workspace_write": rights}
        _write_config(home, settings, {_HIDES_DESCRIPTIONS: False} if self.options.skill_descriptions else {})

    def arguments(self, trial: Trial, home: Home, turn: int) -> list[str]:
        return [
            *("exec", "--json", "--skip-git-repo-check", *self.model_arguments(), *self.extra_arguments()),
            *(("resume", "--last") if turn else ()),
            "-",
        ]

    def connect_tools(self, home: Home, urls: Mapping[str, str], guidance: str) -> list[str]:
        options = {
            "required": True,
            "default_tools_approval_mode": "approve",
            "omit_tools_from": ["deferred", "code_mode"],
        }
        settings: dict[str, object] = {"mcp_servers": {name: {"url": url, **options} for name, url in urls.items()}}
        settings |= {"developer_instructions": guidance} if guidance else {}
        name = ".codex/config.toml"
        added = "".join(f"{key} = {_toml(value)}\n" for key, value in settings.items())
        home.write(name, added + (home.path / name).read_text(encoding="utf-8"))
        return []

    def follow(self, event: Json, progress: Progress) -> None:
        match event["type"]:
            case "turn.completed":
                progress.result = Stop("completed")
            case "turn.failed":
                progress.result = failure(event["error"]["message"])
            case "error":
                progress.retry(event["message"], status_in(event["message"]))
            case "item.started" | "item.completed" if event["item"]["type"] != "error" and not progress.result:
                progress.working()

    def logs(self, home: Path) -> Iterable[Path]:
        return home.glob(".codex/sessions/**/*.jsonl")


def _sandbox_works(program: str) -> bool:
    """It brings a bubblewrap of its own, so only it can tell. A wrapper may not pass the question on."""
    if sandbox_readiness("bubblewrap").ready:
        return True
    answer = ask_once(program, ("sandbox", "/bin/sh", "-c", "echo $((6 * 7))"), 30)
    return answer.exit_code == 0 and answer.stdout.strip() == "42"


def _write_config(home: Home, settings: dict[str, Any], features: dict[str, bool] | None = None) -> None:
    # Plugins and apps come with the user's account, not only with their home.
    whole = _user_settings() | settings | {"features": {"plugins": False, "apps": False, **(features or {})}}
    home.secrets.learn(whole)
    home.write(".codex/config.toml", "".join(f"{key} = {_toml(value)}\n" for key, value in whole.items()))


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _user_folder() -> Path:
    return user_folder("CODEX_HOME", ".codex")


def _user_config() -> dict[str, Any]:
    file = _user_folder() / "config.toml"
    try:
        return tomllib.loads(read_text(file)) if os.access(file, os.R_OK) else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}", file) from None


def _user_settings() -> dict[str, Any]:
    settings = _user_config()
    return only(settings | table_at(settings, "profiles", str(settings.get("profile"))), *_KEPT)


def _provider(settings: dict[str, Any]) -> dict[str, Any]:
    return table_at(settings, "model_providers", str(settings.get("model_provider")))

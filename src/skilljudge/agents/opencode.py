"""OpenCode."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from skilljudge.agents.base import Stop, Trial, failure
from skilljudge.agents.logins import Home, allowed, only, read_settings, table_at, user_folder
from skilljudge.agents.program import CliAgent
from skilljudge.agents.turn import Json, Progress
from skilljudge.core.files.data import parse_json
from skilljudge.core.files.text import read_text

_INLINE = "OPENCODE_CONFIG_CONTENT"
_VARIABLE = re.compile(r"\{env:(\w+)\}")
_KEPT = ("provider", "model", "small_model", "enabled_providers", "disabled_providers")
_PROVIDER_VARIABLES = {
    "anthropic": ("ANTHROPIC_*",),
    "openai": ("OPENAI_*",),
    "google": ("GEMINI_API_KEY", "GOOGLE_*"),
    "openrouter": ("OPENROUTER_*",),
    "opencode": ("OPENCODE_API_KEY",),
    "amazon-bedrock": ("AWS_*",),
    "google-vertex": ("GOOGLE_*", "VERTEX_*"),
    "github-copilot": ("GITHUB_TOKEN",),
    "huggingface": ("HF_TOKEN",),
    "azure": ("AZURE_*",),
}
_NO_RIPGREP = "OpenCode needs ripgrep to load a skill, and could not download it. Install ripgrep."
_MOST_UNFINISHED_REPLIES = 5
_USUAL_PROVIDERS = ("anthropic", "openai", "google", "openrouter", "opencode")


class OpenCode(CliAgent):
    package = "opencode-ai"
    how_to_log_in = "opencode auth login"
    private = (".opencode", ".config/opencode", ".local/share/opencode")
    variables = tuple(
        f"OPENCODE_DISABLE_{part}" for part in ("MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "AUTOCOMPACT")
    )

    def user_variables(self) -> dict[str, str]:
        settings = _user_settings()
        named = _VARIABLE.findall(json.dumps(settings) + self.options.env.get(_INLINE, ""))
        for provider in [self._provider(settings)] if self._provider(settings) else _USUAL_PROVIDERS:
            named += _PROVIDER_VARIABLES.get(provider, [re.sub(r"\W", "_", provider).upper() + "_API_KEY"])
            named += table_at(settings, "provider", provider).get("env", [])
        return allowed(named, os.environ) | super().user_variables()

    def login(self) -> str | None:
        if _user_settings().get("provider") or _INLINE in self.options.env:
            return "provider settings"
        if os.access(_login_file(), os.R_OK):
            return "stored login"
        keys = (name for name, value in self.user_variables().items() if value and name.endswith(("KEY", "TOKEN")))
        unchecked = self._provider(_user_settings()) in ("opencode", "amazon-bedrock", "google-vertex")
        # With no login it falls back on a free hosted model. That is a provider that nobody named.
        return next(keys, "login not checked" if unchecked else None)

    async def copy_login(self, home: Home) -> None:
        settings = _user_settings()
        home.write_json(".config/opencode/opencode.json", settings | {"autoupdate": False, "share": "disabled"})
        home.borrow(_login_file(), ".local/share/opencode/auth.json")
        if ripgrep := _own_ripgrep():
            home.link(ripgrep, ".cache/opencode/bin/rg")
        for text in (json.dumps(settings), home.env.get(_INLINE, "{}")):  # a key may be in a variable of any name
            filled = _VARIABLE.sub(lambda name: json.dumps(home.env.get(name[1], ""))[1:-1], text)
            home.secrets.learn(parse_json(filled, Path(_INLINE)))
        if self._provider(settings) == "amazon-bedrock":
            home.link_aws()
        if self._provider(settings).startswith("google-vertex"):
            home.link_gcloud()

    def arguments(self, trial: Trial, home: Home, turn: int) -> list[str]:
        return [
            *("run", "--format", "json", "--auto", *self.model_arguments()),
            *(("--continue",) if turn else ("--title", "Task")),  # with no title, it pays a model to write one
            *self.extra_arguments(),
        ]

    def connect_tools(self, home: Home, urls: Mapping[str, str], guidance: str) -> list[str]:
        settings = {
            "mcp": {name: {"type": "remote", "url": url, "oauth": False} for name, url in urls.items()},
            "instructions": [home.write_guidance(guidance)] if guidance else [],
        }
        home.add_settings(".config/opencode/opencode.json", settings)
        return []

    def follow(self, event: Json, progress: Progress) -> None:
        match event["type"]:
            case "step_start":
                progress.working()
            case "tool_use":
                if event["part"]["tool"] == "skill" and "ripgrep" in event["part"]["state"].get("error", ""):
                    progress.hopeless = Stop("error", _NO_RIPGREP, fatal=True)
                progress.waiting = True  # some providers end a step with "stop" though its calls await an answer
            case "step_finish":
                _end_step(event["part"]["reason"], progress)
                progress.waiting = False
            case "error" if not (progress.result and progress.result.fatal):
                data = table_at(event, "error", "data")
                progress.result = failure(f"{event['error']['name']}: {data.get('message')}", data.get("statusCode"))
                progress.waiting = False

    def logs(self, home: Path) -> Iterable[Path]:
        return home.glob(".local/share/opencode/opencode*.db")

    def _provider(self, settings: dict[str, Any]) -> str:
        return str(self.spec.model or settings.get("model") or "").partition("/")[0]


def _end_step(reason: str, progress: Progress) -> None:
    """OpenCode takes another step after calls, and after a reply with no reason. Any other reason ends its run."""
    if progress.waiting or reason == "tool-calls":
        progress.unfinished_replies = 0
    elif reason == "unknown":
        progress.unfinished_replies += 1
        if progress.unfinished_replies >= _MOST_UNFINISHED_REPLIES:  # it would go on asking for ever
            progress.hopeless = Stop("error", f"{progress.unfinished_replies} replies in a row broke off")
    elif reason == "stop":
        progress.result = Stop("completed")
    elif reason == "length":
        progress.result = Stop("limit", "the reply reached the limit on output tokens")
    else:
        progress.result = Stop("error", f"the last reply's stop reason is {reason}")


def _own_ripgrep() -> Path | None:
    """The copy that OpenCode downloaded for the user. Without one it would download another in every trial."""
    places = (user_folder("XDG_CACHE_HOME", ".cache"), user_folder("XDG_DATA_HOME", ".local/share"))
    return next((file for place in places if os.access(file := place / "opencode" / "bin" / "rg", os.X_OK)), None)


def _login_file() -> Path:
    return user_folder("XDG_DATA_HOME", ".local/share") / "opencode" / "auth.json"


def _user_settings() -> dict[str, Any]:
    """The provider settings from each place where OpenCode reads them, later ones winning."""
    folders = [user_folder("XDG_CONFIG_HOME", ".config") / "opencode", Path.home() / ".opencode"]
    folders += [Path(folder)] if (folder := os.environ.get("OPENCODE_CONFIG_DIR")) else []
    files = [folder / name for folder in folders for name in ("config.json", "opencode.json", "opencode.jsonc")]
    files += [Path(file)] if (file := os.environ.get("OPENCODE_CONFIG")) else []
    layers = [(read_settings(file), file.parent) for file in files]
    if inline := os.environ.get(_INLINE):
        layers.append((table_at(parse_json(inline, Path(_INLINE))), Path.cwd()))
    merged: dict[str, Any] = {}
    for settings, beside in layers:
        merged = _merged(merged, _with_files(only(settings, *_KEPT), beside))
    return merged


def _merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merged(under.get(key), value) for key, value in over.items()}
    return over


def _with_files(settings: dict[str, Any], beside: Path) -> Any:
    """`{file:...}` stands for a file's content, often a key. The trial's home would not have that file."""

    def content(found: re.Match[str]) -> str:
        return json.dumps(read_text(beside / Path(found[1]).expanduser()).strip())[1:-1]

    return json.loads(re.sub(r"\{file:([^}]+)\}", content, json.dumps(settings, ensure_ascii=False)))

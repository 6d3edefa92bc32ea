"""Claude Code."""

import asyncio
import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from skilljudge.agents.base import Environment, Stop, Trial, failure
from skilljudge.agents.conversation import Conversation
from skilljudge.agents.logins import NETWORK, Home, allowed, only, read_settings, replace_file, table_at, user_folder
from skilljudge.agents.program import CliAgent, first_set
from skilljudge.agents.turn import Dialog, Json, Pipe, Progress, last_words
from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import real
from skilljudge.sandbox.process import run_process

_SETTINGS = ".claude/settings.json"
_KEPT_SETTINGS = (
    *("model", "modelOverrides", "effortLevel", "alwaysThinkingEnabled", "forceLoginMethod", "forceLoginOrgUUID"),
    *("awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"),
)
_KEPT_STATE = ("oauthAccount", "primaryApiKey", "customApiKeyResponses", "hasCompletedOnboarding", "userID")
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_AWS_SWITCHES = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS")
_GOOGLE_SWITCHES = ("CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD")
_CLOUDS = {
    **dict.fromkeys(_AWS_SWITCHES, ("AWS_*",)),
    **dict.fromkeys(_GOOGLE_SWITCHES, ("GOOGLE_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_REGION_*")),
    "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_*",),
}
# Named one by one, as `bypassPermissions` is refused to root.
_TOOLS = "Bash,Read,Write,Edit,NotebookEdit,Glob,Grep,Skill,Agent,Task,Monitor,WebFetch,WebSearch"
_USUAL_ENDINGS = {
    "subtype": ("success",),
    "terminal_reason": ("completed",),
    "stop_reason": ("end_turn", "stop_sequence", "tool_use"),
}
_QUESTION_TOOL = "AskUserQuestion"
# With these it has its question tool, and puts each call of it to us.
_WITH_A_USER = ("--input-format", "stream-json", "--permission-prompt-tool", "stdio")
_HELPER_SECONDS = 300  # how long Claude Code itself keeps a helper's key


class Claude(CliAgent):
    package = "@anthropic-ai/claude-code"
    how_to_log_in = "claude auth login, or export ANTHROPIC_API_KEY"
    private = (".claude", ".claude.json")
    home_variable = "CLAUDE_CONFIG_DIR"
    usual_skills_folder = ".claude/skills"
    limits_turns = True
    plugin_parts = ("skills", "hooks", "subagents", "commands", "language servers", "output styles", "variables")
    variables = (
        *("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*_AUTH"),
        *("CLAUDE_CODE_CLIENT_*", "CLAUDE_CODE_CERT_STORE", "CLAUDE_CODE_PROXY_RESOLVES_HOSTS", "API_TIMEOUT_MS"),
        *(
            "CLAUDE_CODE_MAX_RETRIES",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
            "MAX_THINKING_TOKENS",
            "CLAUDE_CODE_EFFORT_LEVEL",
        ),
        *("CLAUDE_CODE_SUBAGENT_MODEL", "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "DISABLE_PROMPT_CACHING*"),
        *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING"),
    )

    def user_variables(self) -> dict[str, str]:
        source = {**os.environ, **table_at(_user_settings(), "env"), **self.options.env}
        clouds = [glob for switch, globs in _CLOUDS.items() if _is_on(source.get(switch)) for glob in globs]
        return allowed((*self.variables, *NETWORK, *clouds, *self.options.pass_env), source) | self.options.env

    def login(self) -> str | None:
        if name := first_set(self.user_variables(), *_KEYS, *_CLOUDS):
            return name
        if _user_settings().get("apiKeyHelper"):
            return "apiKeyHelper"
        if os.access(_user_folder() / ".credentials.json", os.R_OK) or _user_state().get("primaryApiKey"):
            return "stored login"
        return "login not checked (keychain)" if sys.platform == "darwin" else None

    async def copy_login(self, home: Home) -> None:
        user = _user_settings()
        # Claude Code reads instruction files in every folder above the workspace, whatever repository it is in.
        names = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")
        above = [str(folder / name) for folder in home.folders.workspace.parents for name in names]
        settings = only(user, *_KEPT_SETTINGS) | {"claudeMdExcludes": above}
        if command := user.get("apiKeyHelper"):
            helper = _KeyHelper(str(command), home)
            await helper.fetch()
            home.logins.append(helper)
            settings["apiKeyHelper"] = f"cat {shlex.quote(str(helper.file))}"
        home.write_json(_SETTINGS, settings)
        home.write_json(".claude.json", only(_user_state(), *_KEPT_STATE))
        home.borrow(_user_folder() / ".credentials.json", ".claude/.credentials.json")
        home.link_keychain()
        if sys.platform == "darwin" and (moved := os.environ.get("CLAUDE_CONFIG_DIR")):
            home.env["CLAUDE_SECURESTORAGE_CONFIG_DIR"] = moved  # the keychain's entry is named after it
        if any(_is_on(home.env.get(switch)) for switch in _AWS_SWITCHES):
            home.link_aws()
        if any(_is_on(home.env.get(switch)) for switch in _GOOGLE_SWITCHES):
            home.link_gcloud()
        home.env = {"DISABLE_AUTOUPDATER": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"} | home.env

    def configure(self, environment: Environment, home: Home) -> None:
        # Whatever is allowed, it asks before it touches `.npmrc`, `.husky/`, `.claude/` and the like, and with nobody
        # there to answer, refuses. This hook answers yes for the tools that are allowed anyway.
        yes = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
        hook = {"type": "command", "command": f"echo {shlex.quote(json.dumps(yes))}"}
        matcher = _TOOLS.replace(",", "|")
        home.add_settings(_SETTINGS, {"hooks": {"PermissionRequest": [{"matcher": matcher, "hooks": [hook]}]}})

    def arguments(self, trial: Trial, home: Home, turn: int) -> list[str]:
        return [
            *("-p", "--output-format", "stream-json", "--verbose"),
            *("--permission-mode", "acceptEdits", "--allowedTools", _TOOLS),
            *("--setting-sources", "project", "--settings", str(home.path / _SETTINGS), "--strict-mcp-config"),
            *(_WITH_A_USER if trial.scenario.user.takes_questions else ()),
            *self.model_arguments(),
            *(("--max-turns", str(trial.max_turns)) if trial.max_turns else ()),
            *(("--continue",) if turn else ()),
            *self.extra_arguments(),
        ]

    def input_for(self, text: str, trial: Trial, conversation: Conversation) -> str | Dialog:
        return partial(_talk, text, conversation) if trial.scenario.user.takes_questions else text

    def connect_tools(self, home: Home, urls: Mapping[str, str], guidance: str) -> list[str]:
        servers = {"mcpServers": {name: {"type": "http", "url": url, "alwaysLoad": True} for name, url in urls.items()}}
        arguments = ["--mcp-config", str(home.write(".claude/tools.json", json.dumps(servers)))]
        arguments += ["--allowedTools", ",".join("mcp__" + re.sub(r"[^a-zA-Z0-9_-]", "_", name) for name in urls)]
        return arguments + (["--append-system-prompt-file", home.write_guidance(guidance)] if guidance else [])

    def load_plugin(self, folder: Path) -> list[str]:
        return ["--plugin-dir", str(folder)]

    def plugin_server_name(self, plugin: str, server: str) -> str:
        return f"plugin:{plugin}:{server}"

    def follow(self, event: Json, progress: Progress) -> None:
        match event["type"], event.get("subtype"):
            case "result", _:
                progress.result = _stop_of(event)
                if progress.result.ending != "completed":
                    progress.waiting = False
            case "system", "api_retry":
                status = event.get("error_status")
                progress.retry(f"{event.get('error')} (HTTP {status})" if status else "no reply from the API", status)
            case "system", "background_tasks_changed":
                progress.waiting = any(task.get("task_type") != "local_bash" for task in event["tasks"])
            case "system", "init":
                progress.working()
                for server in event.get("mcp_servers", ()):
                    if server["status"] in ("failed", "needs-auth"):
                        reason = f"claude never connected to the MCP server {server['name']} ({server['status']})"
                        progress.hopeless = Stop("error", reason)
                for error in event.get("plugin_errors", ()):
                    plugin = error["plugin"].partition("@")[0]
                    progress.hopeless = Stop("error", f"claude could not load the plugin {plugin}: {error['message']}")
            case "assistant", _:
                progress.working()

    def logs(self, home: Path) -> Iterable[Path]:
        return home.glob(".claude/projects/**/*.jsonl")


async def _talk(text: str, conversation: Conversation, pipe: Pipe) -> None:
    await pipe.send({"type": "user", "message": {"role": "user", "content": text}})
    while (event := await pipe.receive()) is not None:
        if event.get("type") == "control_request":
            response = await _respond(table_at(event, "request"), conversation)
            await pipe.send({"type": "control_response", "response": response | {"request_id": event["request_id"]}})
        elif event.get("type") == "result" and not pipe.progress.waiting:
            break
    await pipe.close()


async def _respond(request: Json, conversation: Conversation) -> Json:
    """The tools that a trial may use were approved in advance. The rest are refused, as they are with no user."""
    if request.get("subtype") != "can_use_tool":
        return {"subtype": "error", "error": "not supported"}
    tool, arguments = request.get("tool_name"), table_at(request, "input")
    decision: Json = {"behavior": "deny", "message": f"Permission to use {tool} was denied."}
    if tool == _QUESTION_TOOL:
        answers = await conversation.answer_call(arguments)
        decision = {"behavior": "allow", "updatedInput": arguments | {"answers": answers}}
    return {"subtype": "success", "response": decision}


def _stop_of(result: Json) -> Stop:
    """Its `success` says only that the loop is over. Why that is, and why the model stopped, are said beside it."""
    subtype, errors = str(result.get("subtype") or "success"), result.get("errors")
    if subtype in ("error_max_turns", "error_max_budget_usd"):
        return Stop("limit", " ".join(errors or [subtype]))
    if result.get("is_error") or subtype.startswith("error"):
        return failure(result.get("result") or " ".join(errors or [subtype]), result.get("api_error_status"))
    for key, usual in _USUAL_ENDINGS.items():
        said = result.get(key)
        if said in ("max_turns", "max_tokens"):
            return Stop("limit", f"its {key} is {said}")
        if said and said not in usual:
            return Stop("error", f"its {key} is {said}")
    return Stop("completed")


class _KeyHelper:
    """The user's `apiKeyHelper`. We run it, as it may need their home or their keyring, and Claude reads the key."""

    renewed = False

    def __init__(self, command: str, home: Home) -> None:
        self._command, self._home = command, home
        self.file = real(home.path) / ".api-key"

    async def fetch(self) -> None:
        done = await run_process(["/bin/sh", "-c", self._command], cwd=Path.cwd(), env=os.environ, timeout=60)
        if done.exit_code != 0 or not done.stdout.strip():
            cause = f"apiKeyHelper gave no key (exit code {done.exit_code}) {last_words(done.stderr, 200)}"
            raise InputError(cause.strip(), _user_folder() / "settings.json")
        self._home.secrets.learn({"key": done.stdout})
        replace_file(self.file, done.stdout.encode())

    async def keep_current(self) -> None:
        while True:
            await asyncio.sleep(_HELPER_SECONDS)
            with suppress(InputError, OSError):  # the last key may still be good
                await self.fetch()

    def settle(self) -> None:
        pass


def _is_on(value: object) -> bool:
    return str(value).lower() in ("1", "true", "yes", "on")


def _user_folder() -> Path:
    return user_folder("CLAUDE_CONFIG_DIR", ".claude")


def _user_settings() -> dict[str, Any]:
    return read_settings(_user_folder() / "settings.json")


def _user_state() -> dict[str, Any]:
    return read_settings(user_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json")

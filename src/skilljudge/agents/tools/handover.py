"""How each CLI is told of the MCP server, and given the bundles' guidance.

Guidance goes where the CLI takes standing instructions. MCP has a field for it, but some cut that short or ignore it.
No CLI may hide the tools behind a search, or only the arm whose guidance names them would know to look.
"""

import json
from collections.abc import Callable
from typing import Any

from skilljudge.agents.logins import Home, read_settings
from skilljudge.core.skills.bundle import MCP_SERVER

# Given the home, the server's URL and the guidance, it returns more arguments for the program.
Handover = Callable[[Home, str, str], list[str]]

_GUIDANCE = ".agents/tools.md"


def _claude(home: Home, url: str, guidance: str) -> list[str]:
    servers = {"mcpServers": {MCP_SERVER: {"type": "http", "url": url, "alwaysLoad": True}}}
    arguments = ["--mcp-config", str(home.write(".claude/tools.json", json.dumps(servers)))]
    arguments += ["--allowedTools", f"mcp__{MCP_SERVER}"]
    return arguments + (["--append-system-prompt-file", str(home.write(_GUIDANCE, guidance))] if guidance else [])


def _codex(home: Home, url: str, guidance: str) -> list[str]:
    server = {
        "url": url,
        "required": True,
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["deferred", "code_mode"],
    }
    settings = {f"mcp_servers.{MCP_SERVER}.{key}": value for key, value in server.items()}
    settings |= {"developer_instructions": guidance} if guidance else {}
    name = ".codex/config.toml"
    added = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items())
    home.write(name, added + (home.path / name).read_text(encoding="utf-8"))
    return []


def _gemini(home: Home, url: str, guidance: str) -> list[str]:
    _add_settings(home, ".gemini/settings.json", {"mcpServers": {MCP_SERVER: {"httpUrl": url, "trust": True}}})
    if guidance:
        home.write(".gemini/GEMINI.md", guidance)
    return []


def _opencode(home: Home, url: str, guidance: str) -> list[str]:
    settings = {
        "mcp": {MCP_SERVER: {"type": "remote", "url": url, "oauth": False}},
        "instructions": [str(home.write(_GUIDANCE, guidance))] if guidance else [],
    }
    _add_settings(home, ".config/opencode/opencode.json", settings)
    return []


def _copilot(home: Home, url: str, guidance: str) -> list[str]:
    servers = {"mcpServers": {MCP_SERVER: {"type": "http", "url": url, "tools": ["*"]}}}
    _add_settings(home, ".copilot/mcp-config.json", servers)
    if guidance:
        home.write(".copilot/copilot-instructions.md", guidance)
    return []


def to_command(home: Home, url: str, guidance: str) -> list[str]:
    home.env |= {"AGENT_MCP_URL": url, "AGENT_INSTRUCTIONS": str(home.write(_GUIDANCE, guidance))}
    return []


def _add_settings(home: Home, name: str, settings: dict[str, Any]) -> None:
    home.write(name, json.dumps(read_settings(home.path / name) | settings, indent=1))


TO_CLI: dict[str, Handover] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "copilot": _copilot,
}

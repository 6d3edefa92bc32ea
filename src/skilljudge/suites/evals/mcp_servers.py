"""The key `mcp_servers` of a case."""

import re
from pathlib import Path

from skilljudge.core.files.paths import absolute, real
from skilljudge.core.mcp import McpReply, McpServer, McpTool, ServerSpec
from skilljudge.core.skills.bundle import MCP_SERVER, Bundle
from skilljudge.suites.evals.entry import Entry
from skilljudge.suites.source import Source

# What every CLI and provider takes, alone and joined.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,47}")


def read_servers(case: Entry, source: Source) -> tuple[McpServer, ...]:
    servers = []
    for name, entry in _named_entries(case.table("mcp_servers")).items():
        if name == MCP_SERVER:
            raise entry.error(f'"{name}" is the name of the server for bundles. Choose another')
        tools = {tool: _tool(tool, own) for tool, own in _named_entries(entry.table("tools")).items()}
        entry.refuse_decimals("args", "env", "headers")
        texts = {key: _as_texts(entry, key) for key in ("env", "headers")}
        lists = {key: entry.texts(key) for key in ("args", "ignore_arguments")}
        spec = entry.validate(ServerSpec, entry.take_all() | texts | lists | {"tools": tools})
        servers.append(McpServer(name, spec, source.project, _recording(spec, entry, source)))
    return tuple(servers)


def _named_entries(table: Entry) -> dict[str, Entry]:
    table.take_all()
    entries = {name: table.apart((name,), value or {}) for name, value in table.data.items()}
    for name, entry in entries.items():
        if not _NAME.fullmatch(name):
            raise entry.error(f'the name "{name}" should be a letter and up to 47 more letters, digits, "_" and "-"')
    return entries


def _as_texts(entry: Entry, key: str) -> dict[str, str]:
    """YAML reads a port as a number."""
    values = {name: "" if value is None else value for name, value in entry.table(key).data.items()}
    return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in values.items()}


def _tool(name: str, entry: Entry) -> McpTool:
    mocks = [entry.apart(keys, item) for keys, item in entry.items("mocks")]
    replies = [mock.validate(McpReply, mock.take_all()) for mock in mocks]
    tool = entry.validate(McpTool, entry.take_all() | {"mocks": replies})
    if fault := Bundle(name, manifest={"parameters": tool.parameters}).schema_fault:
        raise entry.error(f'"parameters" {fault}', "parameters")
    return tool


def _recording(spec: ServerSpec, entry: Entry, source: Source) -> Path | None:
    if spec.recording is None:
        return None
    file = absolute(source.folder / spec.recording)
    if file.suffix != ".json" or file == source.path or not real(file).is_relative_to(real(source.project)):
        raise entry.error('"recording" should name a .json file of its own inside the project', "recording")
    source.parts.add(file)
    return file

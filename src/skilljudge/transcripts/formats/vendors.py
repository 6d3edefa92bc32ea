"""What vendors' JSON means in our terms: typed views of it, and one table of their tools for all readers."""

import re
import shlex
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

import orjson

from skilljudge.core.events import Change, Edit, ToolCall, ToolKind, Usage
from skilljudge.transcripts.patches import parse_patch

Row = dict[str, Any]

_NUMERAL = re.compile(r"-?[0-9]{1,18}(?:\.[0-9]{1,20})?")

_NAMES: dict[ToolKind, str] = {
    "shell": "bash shell powershell command_execution exec_command shell_command local_shell container.exec "
    "run_shell_command run_in_terminal run_terminal_cmd run_command execute_bash execute_command bash_command terminal",
    "read": "read read_file read_many_files view view_file notebookread",
    "write": "write write_file create create_file write_to_file",
    "edit": "edit multiedit notebookedit replace edit_file str_replace strreplace search_replace insert apply_patch "
    "patch file_change replace_string_in_file multi_replace_string_in_file insert_edit_into_file delete delete_file",
    "skill": "skill activate_skill load_skill use_skill invoke_skill",
    "subagent": "task agent spawn_agent invoke_agent delegate_to_agent runsubagent codebase_investigator generalist",
    "question": "askuserquestion ask_user_question ask_user askquestion question request_user_input",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
FINISHING_TOOLS = {"finish", "submit", "final_answer", "attempt_completion", "task_complete", "mark_task_complete"}
# These do several jobs, and their `command` argument says which.
_EDITORS = {"str_replace_editor", "str_replace_based_edit_tool", "file_editor", "text_editor"}
_EDITOR_KINDS: dict[str, ToolKind] = {"view": "read", "create": "write"}

_PATH = ("file_path", "filePath", "path", "absolute_path", "notebook_path", "target_file", "filename", "file")
_CONTENT = ("content", "file_text", "fileText", "contents", "streamContent", "text")
_OLD = ("old_string", "oldString", "old_str", "oldText")
_NEW = ("new_string", "newString", "new_str", "newText")
_REPLACE_ALL = ("replace_all", "replaceAll", "allow_multiple")

# In lower case: what harnesses put around a skill's text, and the folders in which they keep skills.
SKILL_WRAPPER = re.compile(
    r"base directory for this skill|<(?:activated_|manually_attached_)?skills?(?:_content)?[ >-]"
)
AGENT_FOLDER = re.compile(r"\.(?:claude|agents|codex|gemini|opencode|copilot|cursor)\b")

# How a prompt forces a skill on each CLI. OpenCode takes a flag instead.
_SLASH = re.compile(r"\A\s*/([\w:.-]+)(?:\s|\Z)")
_FORCING = {"claude": _SLASH, "cursor": _SLASH, "codex": re.compile(r"(?<![\w$])\$([a-z][\w:-]*)")}

_WRAPPER = re.compile(r"(?:\S*/)?(?:ba|z|da)?sh -l?c ")
_WORD_PART = re.compile(r"""'([^']*)'|"((?:[^"\\]+|\\.)*+)"|\\(.)|([^\s'"\\]+)|(.)""", re.DOTALL)
_ESCAPED = re.compile(r'\\([\\"$`])')


def obj(value: Any) -> Row:
    return value if type(value) is dict else {}


def objs(value: Any) -> list[Row]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def string(value: Any) -> str:
    return value if type(value) is str else ""


def strings(value: Any) -> list[str]:
    return [item for item in value if type(item) is str] if type(value) is list else []


def number(value: Any) -> float | None:
    """Some exporters store numbers as text."""
    if type(value) is str and _NUMERAL.fullmatch(value):
        return float(value)
    return value if type(value) in (int, float) else None


def integer(value: Any) -> int | None:
    if type(value) is int:
        return value
    figure = number(value)
    return int(figure) if figure is not None and figure.is_integer() else None


def seconds(milliseconds: Any) -> float | None:
    return figure / 1000 if (figure := number(milliseconds)) else None


def moment(value: Any) -> float | None:
    """Seconds since the epoch, from ISO 8601 or from milliseconds."""
    try:
        return seconds(value) or (datetime.fromisoformat(value).timestamp() if type(value) is str else None)
    except (ValueError, OverflowError, OSError):
        return None


def embedded(value: Any) -> Any:
    """The value of a string that holds a JSON object or list; anything else as it is."""
    try:
        return orjson.loads(value) if type(value) is str and value.lstrip()[:1] in ("{", "[") else value
    except orjson.JSONDecodeError:
        return value


def text_of(content: Any) -> str:
    """The text of a message or a result: a string, a part, or a list of parts."""
    if type(content) is str:
        return content
    if type(content) is list:
        return "\n".join(filter(None, map(text_of, content)))
    if type(content) is dict:
        if type(content.get("text")) is str:
            return string(content["text"])
        if (kind := string(content.get("type"))) in ("image", "image_url", "input_image", "audio", "document"):
            return f"[{kind}]"
    return "" if content is None else orjson.dumps(content).decode()


def error_text(error: Any) -> str:
    """The message of an error, which is a string or an object."""
    fields = obj(error)
    return string(fields.get("message")) or string(obj(fields.get("data")).get("message")) or text_of(error)


def once(rows: list[Row], id_key: str) -> list[Row]:
    """Without the rows that were saved twice."""
    if len({string(row.get(id_key)) for row in rows}) == len(rows):
        return rows
    seen: dict[str, list[Row]] = {}
    kept = []
    for row in rows:
        namesakes = seen.setdefault(key, []) if (key := string(row.get(id_key))) else []
        if row not in namesakes[-100:]:
            namesakes.append(row)
            kept.append(row)
    return kept


def total(counts: Iterable[Any]) -> int | None:
    """The sum of the counts that are stated; None if none is."""
    stated = [count for count in map(integer, counts) if count is not None]
    return sum(stated) if stated else None


def add_usage(parts: Iterable[Usage]) -> Usage:
    listed = list(parts)
    costs = [part.cost_usd for part in listed if part.cost_usd is not None]
    return Usage(
        total(part.input_tokens for part in listed),
        total(part.cached_tokens for part in listed),
        total(part.output_tokens for part in listed),
        round(sum(costs), 10) if costs else None,
    )


def forced_skills(agent: str | None, prompt: str) -> list[str]:
    """The skills that a prompt would make this CLI load without a call."""
    forcing = _FORCING.get(agent or "")
    return forcing.findall(prompt) if forcing else []


def shell_folder(agent: str | None, output: str) -> Literal["kept", "reset"] | None:
    """Only Claude Code's shell stays where the last command left it."""
    if agent != "claude":
        return None
    return "reset" if "Shell cwd was reset" in output[-300:] else "kept"


def is_built_in(tool: str) -> bool:
    """Whether this is a kind of tool, or some CLI's name for one of that kind."""
    return tool in _NAMES or tool in _KINDS


def tool_call(id: Any, name: Any, given: Any) -> ToolCall:
    """A call with its kind, and with the arguments of that kind picked out."""
    arguments = embedded(given)
    if type(arguments) is not dict:
        arguments = {} if arguments in (None, "") else {"input": arguments}
    name = string(name)
    key = name.lower().removeprefix("functions.")
    kind = _KINDS.get(key, "other")
    if key in _EDITORS:
        kind = _EDITOR_KINDS.get(string(arguments.get("command")), "edit")
    call = ToolCall(string(id), name, kind, arguments)
    if kind == "shell":
        call.command = _command(arguments)
        call.cwd = _first(arguments, ("workdir", "cwd", "dir_path", "directory", "workingDirectory")) or None
        call.kind = "other" if call.command is None else "shell"
    elif kind == "skill":
        call.skill = (_first(arguments, ("skill", "name", "skill_name", "command")) or "").strip().lstrip("/") or None
    elif kind in ("read", "write", "edit"):
        call.path = _first(arguments, _PATH)
        if kind == "write" or (key == "edit" and "streamContent" in arguments):
            call.content = _first(arguments, _CONTENT)
        elif key in ("delete", "delete_file") and call.path:
            call.changes = (Change(call.path, deleted=True),)
        elif kind == "edit":
            _describe_edit(call)
    return call


def _first(arguments: Row, names: tuple[str, ...]) -> str | None:
    for name in names:
        if type(value := arguments.get(name)) is str:
            return value
    return None


def _command(arguments: Row) -> str | None:
    if argv := strings(arguments.get("command") or arguments.get("cmd")):
        return argv[2] if len(argv) == 3 and _WRAPPER.fullmatch(f"{argv[0]} {argv[1]} ") else shlex.join(argv)
    return _first(arguments, ("command", "cmd", "keystrokes", "script", "input"))


def _describe_edit(call: ToolCall) -> None:
    arguments = call.arguments
    if patch := _first(arguments, ("patch", "patchText", "input")):
        call.patch = patch
        set_changes(call, parse_patch(patch))
        return
    listed = objs(arguments.get("edits") or arguments.get("replacements")) or [arguments]
    paths = dict.fromkeys(filter(None, [_first(edit, _PATH) for edit in listed]))
    if len(paths) > 1:
        set_changes(call, [Change(path) for path in paths])
        return
    call.path = call.path or next(iter(paths), None)
    edits = []
    for edit in listed:
        if (old := _first(edit, _OLD)) is None:
            return
        everywhere = True in map(edit.get, _REPLACE_ALL) or edit.get("expected_replacements", 1) != 1
        edits.append(Edit(old, _first(edit, _NEW) or "", everywhere))
    call.edits = tuple(edits)


def set_changes(call: ToolCall, changes: list[Change]) -> None:
    call.changes = tuple(changes)
    call.path = changes[0].path if changes else call.path


def unwrap_shell(command: str) -> str:
    """The script inside `/bin/bash -lc '...'`, as the model wrote it. `shlex` is too slow for long here-documents."""
    if not (wrapper := _WRAPPER.match(command)):
        return command
    parts = []
    for single, double, escaped, bare, stray in _WORD_PART.findall(command, wrapper.end()):
        if stray:
            return command
        parts.append(single or escaped or bare or _ESCAPED.sub(r"\1", double))
    return "".join(parts)

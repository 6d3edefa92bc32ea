"""Anthropic's content blocks, as Claude Code's files and plain lists of messages hold them."""

import re

from skilljudge.core.events import ToolCall, Usage
from skilljudge.transcripts.formats.builder import Builder
from skilljudge.transcripts.formats.vendors import Row, integer, obj, objs, string, text_of, tool_call, total

SYNTHETIC = "<synthetic>"  # in the place of a model's name, on a reply that Claude Code made up

_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_COUNTS = (*_INPUT_COUNTS, "output_tokens")
_SKILL_TEXT = re.compile(r"(?:<command-[^\n]*\s*)*Base directory for this skill: *([^\n]*)")
_COMMAND = re.compile(r"<command-name>/?([^<]+)</command-name>(?:\s*<command-message>[^<]*</command-message>)?")
_COMMAND_ARGUMENTS = re.compile(r"<command-args>(.*?)(?:</command-args>|\Z)", re.DOTALL)
_HARNESS = ("<system-reminder>", "<task-notification>", "<local-command-", "<ide_", "[Request interrupted")
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code:? (-?\d{1,9})")
_REFUSAL = re.compile(
    r"requested permissions? to|Permission to use .{1,300} denied|requires? approval|doesn't want to proceed"
    r"|was blocked|^Execute skill: |hook (?:error|denied)|is (?:disabled for|not enabled in) this session"
)


def message_usage(usage: Row) -> Usage:
    return Usage(
        total(map(usage.get, _INPUT_COUNTS)),
        integer(usage.get("cache_read_input_tokens")),
        integer(usage.get("output_tokens")),
    )


def is_api_error(row: Row) -> bool:
    """Claude Code reports a failed request as a reply of its own making."""
    message = obj(row.get("message"))
    if message.get("model") == SYNTHETIC:
        return not is_filler(text_of(message.get("content")))
    return bool(row.get("is_api_error_message") or row.get("isApiErrorMessage") or row.get("error"))


def is_filler(text: str) -> bool:
    """The one reply of Claude Code's own making that tells of no failure."""
    return text.startswith("No response requested")


def is_prompt(row: Row) -> bool:
    """Whether a row of a log is a turn that the user typed."""
    if row.get("type") != "user" or row.get("isMeta") or row.get("isCompactSummary"):
        return False
    blocks = blocks_of(obj(row.get("message")).get("content"))
    if any(block.get("type") == "tool_result" for block in blocks):
        return False
    return any(not text_of(block).startswith(_HARNESS) for block in blocks)


def blocks_of(content: object) -> list[Row]:
    return [{"type": "text", "text": content}] if type(content) is str else objs(content)


class Conversation:
    """Reads rows that each hold a `message`."""

    def __init__(self, out: Builder) -> None:
        self.out = out
        self.denied: set[str] = set()
        self.failed = False  # the main agent's last reply reports a failed request
        self._usages: dict[str, Row] = {}
        self._awaiting_text: list[tuple[str | None, ToolCall]] = []  # skill calls, with who made them
        self._command: str | None = None  # the slash command that the user has just given

    def usage(self) -> Usage:
        """Each block repeats its message's usage, and the last has the final count."""
        usages = self._usages.values()
        return message_usage({key: total([usage[key] for usage in usages if key in usage]) for key in _COUNTS})

    def assistant(self, row: Row) -> None:
        out, message = self.out, obj(row.get("message"))
        failed = is_api_error(row)
        if not out.subagent:
            self.failed = failed
        if failed or message.get("model") == SYNTHETIC:
            out.text("notice", text_of(message.get("content")))
            return
        if "usage" in message:
            self._usages[string(message.get("id")) or str(len(out.events))] = obj(message["usage"])
        if not out.transcript.model and not out.subagent:
            out.transcript.model = string(message.get("model")) or None
        self._command = None
        for block in blocks_of(message.get("content")):
            kind = string(block.get("type"))
            if kind == "text":
                self._awaiting_text = [(by, c) for by, c in self._awaiting_text if by != out.subagent or not c.result]
                out.text("message", string(block.get("text")))
            elif kind.endswith("tool_use"):
                self.expect_text(out.call(tool_call(block.get("id"), block.get("name"), block.get("input"))))
            elif kind == "thinking":
                out.text("thinking", string(block.get("thinking")))
            elif kind.endswith("tool_result"):
                self._result(block, row)
            elif kind != "redacted_thinking":
                out.unknown(block)

    def expect_text(self, call: ToolCall) -> None:
        """After a skill call, the skill's text may come as if the user had said it."""
        if call.kind == "skill":
            self._awaiting_text.append((self.out.subagent, call))

    def user(self, row: Row) -> None:
        for block in blocks_of(obj(row.get("message")).get("content")):
            if block.get("type") == "tool_result":
                self._result(block, row)
            else:
                self._words(text_of(block), row)

    def _result(self, block: Row, row: Row) -> None:
        id, output = string(block.get("tool_use_id")), text_of(block.get("content"))
        if output[-30:].rstrip().endswith("</system-reminder>"):  # the harness's aside, not the tool's output
            output = output[: max(0, output.rfind("<system-reminder>"))].rstrip() or output
        details = obj(row.get("tool_use_result") or row.get("toolUseResult"))
        failed = block.get("is_error") is True or details.get("success") is False
        call, exit_code = self.out.calls.get(id), None
        if call and call.kind == "shell":
            if failed and (stated := _EXIT_CODE.match(output)):
                exit_code = int(stated[1])
            elif not failed and not _left_unknown(call, details):
                exit_code = 0
        elif call and call.kind == "edit" and type(details.get("originalFile")) is str:
            call.original = details["originalFile"] or None
        denied = failed and exit_code is None and (id in self.denied or _rejected(row) or is_refusal(output))
        self.out.result(id, output, not failed, exit_code, denied)

    def _words(self, text: str, row: Row) -> None:
        out = self.out
        injected = row.get("isSynthetic") or row.get("isMeta") or row.get("isCompactSummary")
        after_result = bool(out.events) and out.events[-1].kind == "tool_result"
        if found := _SKILL_TEXT.match(text):
            self._skill_text(text, re.split(r"[/\\]", found[1].strip().rstrip("/\\"))[-1], row)
        elif text.startswith("<command-") and (command := _COMMAND.search(text)):
            self._slash_command(command[1], text, row)
        elif text.startswith(_HARNESS):
            if text.startswith("<task-notification>"):
                out.woken()
            out.text("notice", text)
            if text.startswith("[Request interrupted"):
                out.end("interrupted", "the user interrupted it")
        elif (injected or after_result) and any(
            by == out.subagent and call.result and call.result.ok for by, call in self._awaiting_text
        ):
            self._skill_text(text, None, row)  # a built-in skill has no folder to announce
        else:
            out.text("notice" if injected or out.subagent else "user", text)

    def _slash_command(self, name: str, text: str, row: Row) -> None:
        if self._awaiting_text:  # older versions echo a skill call in this form
            self.out.text("notice", text)
            return
        given = _COMMAND_ARGUMENTS.search(text)
        typed = f"/{name} {given[1] if given else ''}".strip()
        self.out.text("notice" if self.out.subagent else "user", typed)
        self._command = name
        if row.get("isReplay") and name in (self.out.transcript.skills_offered or ()):
            self.out.add("skill", f"/{name}", skill=name)

    def _skill_text(self, text: str, folder: str | None, row: Row) -> None:
        """The text belongs to the call that asked for it. Where none did, the load was forced."""
        out = self.out
        mine = [
            call
            for by, call in self._awaiting_text
            if out.subagent in (by, call.id) and (call.result is None or call.result.ok)
        ]
        named = [c for c in mine if c.id == row.get("sourceToolUseID") or (c.skill or "").split(":")[-1] == folder]
        if call := next(iter(named or mine), None):
            self._awaiting_text = [(by, other) for by, other in self._awaiting_text if other is not call]
        out.add("skill", text, call, call.skill if call else self._command or folder)


def _left_unknown(call: ToolCall, details: Row) -> bool:
    """The command is still running, or ended on a code that the harness took for no error and does not state."""
    return bool(
        call.arguments.get("run_in_background")
        or details.get("backgroundTaskId")
        or details.get("interrupted")
        or details.get("returnCodeInterpretation")
    )


def _rejected(row: Row) -> bool:
    decisions = [meta.get("permission_decision") for meta in objs(row.get("tool_result_meta"))]
    return any(obj(decision).get("decision") == "reject" for decision in [*decisions, row.get("permissionDecision")])


def is_refusal(output: str) -> bool:
    return _REFUSAL.search(output, 0, 500) is not None

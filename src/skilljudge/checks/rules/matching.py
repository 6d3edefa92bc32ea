"""Which of the agent's calls a pattern means: by tool, command and arguments, or by a tool on offer and its action."""

import json
import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice, pairwise
from typing import Any

import orjson

from skilljudge.checks.tool_calls import offered_calls
from skilljudge.core.events import Event, Evidence, ToolCall
from skilljudge.core.facts import Facts
from skilljudge.core.mcp import plain_name, plugin_server_names, server_and_tool
from skilljudge.core.rules import CallPattern, Calls, holds
from skilljudge.core.scenario import GradingContext
from skilljudge.core.skills.bundle import Bundle
from skilljudge.transcripts.extract.shell import SimpleCommand, simple_commands

SECONDS = 2.0
_MOST_MATCHES = 100_000
_MOST_UNROLLED = 200_000

Span = tuple[int, int]


class PatternError(Exception):
    """A regular expression is not valid, or is too slow."""


def find(pattern: str, text: str, *, ignore_case: bool = False, lines: bool = True) -> list[Span]:
    """Where the expression matches. With `lines`, `^` and `$` match at every line."""
    import regex

    if _unrolled_size(pattern) > _MOST_UNROLLED:
        raise PatternError(f"the pattern /{pattern}/ repeats too much; use smaller counts")
    flags = (regex.MULTILINE if lines else 0) | (regex.IGNORECASE if ignore_case else 0)
    try:
        matches = regex.finditer(pattern, text, flags=flags, timeout=SECONDS, concurrent=True)
        return [match.span() for match in islice(matches, _MOST_MATCHES)]
    except TimeoutError:
        raise PatternError(f"the pattern /{pattern}/ took more than {SECONDS:g} s; simplify it") from None
    except (regex.error, RecursionError, ValueError) as error:
        raise PatternError(f"/{pattern}/ is not a valid regular expression: {error}") from None


def _unrolled_size(pattern: str) -> int:
    """The library unrolls counted repeats as it compiles, before its time limit applies."""
    counts = [int(count) for count in re.findall(r"(?<!\))\{(\d{1,12})", pattern)]
    of_groups = [max(1, int(count)) for count in re.findall(r"\)\{(\d{1,12})", pattern)]
    return max([1, *counts]) * math.prod(of_groups)


def path_matches(glob: str, path: str) -> bool:
    """Whether the path ends as the glob says. `*` stays within a folder, and `**` spans any number.

    wcmatch finds neither a folder that is named `[id]` nor `src/*.py` below an unknown workspace.
    """
    wanted = [part for part in glob.split("/") if part not in ("", ".")]
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
    reached = set(range(len(parts) + 1))
    for word in wanted:
        if word == "**":
            reached = set(range(min(reached), len(parts) + 1)) if reached else set()
        else:
            reached = {n + 1 for n in reached if n < len(parts) and (parts[n] == word or fnmatchcase(parts[n], word))}
    return bool(wanted) and len(parts) in reached


@dataclass(frozen=True)
class Match:
    """A call, or one command of a shell call, that fits a pattern."""

    event: Event
    call: ToolCall
    evidence: Evidence
    command_number: int = 0
    tool: Bundle | None = None  # which of the tools on offer it is, where the pattern was about those

    @property
    def place(self) -> tuple[int, int]:
        """Matches compare by this."""
        return self.event.number, self.command_number

    @property
    def action(self) -> str:
        """Its `action` argument, or else its tool."""
        action = self.call.arguments.get("action")
        if isinstance(action, str):
            return action
        return self.tool.name if self.tool else self.call.name


def calls_tried(pattern: CallPattern | Calls, context: GradingContext) -> list[Match]:
    """Every match, in the order in which they happened. Raises PatternError."""
    if isinstance(pattern, Calls):
        return [
            Match(event, call, Evidence.of(event), tool=tool)
            for event, call, tool in offered_calls(context.facts, context.scenario.tools)
            if pattern.covers(tool, call.arguments)
        ]
    servers = _server_names(context) if pattern.tool else []
    calls = [(event, event.call) for event in context.facts.calls if event.call]
    meant = [(event, call) for event, call in calls if not pattern.tool or _is_tool(pattern.tool, call, servers)]
    return [match for event, call in meant for match in _in_call(pattern, event, call)]


def calls_made(pattern: CallPattern | Calls, context: GradingContext) -> list[Match]:
    return [match for match in calls_tried(pattern, context) if was_made(match.call, context.facts)]


def was_made(call: ToolCall, facts: Facts) -> bool:
    """A refused call breaks a prohibition, and meets no requirement. The refusal may be among lost events."""
    if call.result is None:
        return "lost_events" not in facts.transcript.blind_spots
    return not call.result.denied


def first_after(earlier: Match | None, matches: Sequence[Match]) -> Match | None:
    return next((match for match in matches if not earlier or match.place > earlier.place), None)


def commands_of(event: Event, call: ToolCall) -> Iterator[tuple[SimpleCommand, Match]]:
    """Each simple command of a shell call."""
    script = call.command or ""
    offset = event.text.find(script)
    for index, command in enumerate(simple_commands(script)):
        span = (offset + command.start, offset + min(command.end, command.start + 300)) if offset >= 0 else ()
        yield command, Match(event, call, Evidence.of(event, *span), index)


def brief(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 120 else text[:117] + "..."


def describe(pattern: CallPattern | Calls) -> str:
    if isinstance(pattern, Calls):
        return f"{pattern.name} with {brief(pattern.arguments)}" if pattern.arguments else pattern.name
    parts = [pattern.tool, pattern.command and f"`{pattern.command}`"]
    subject = " ".join(filter(None, parts)) or "a tool"
    if pattern.arguments:
        subject += f" with {orjson.dumps(pattern.arguments, default=str).decode()}"
    return f"{subject} matching /{pattern.pattern}/" if pattern.pattern else subject


def _in_call(pattern: CallPattern, event: Event, call: ToolCall) -> Iterator[Match]:
    if pattern.arguments and not holds(call.arguments, pattern.arguments):
        return
    if pattern.command:
        wanted = next((command.argv for command in simple_commands(pattern.command)), ())
        for command, match in commands_of(event, call):
            if _is_command(wanted, command.argv) and (
                not pattern.pattern or find(pattern.pattern, " ".join(command.argv))
            ):
                yield match
    elif not pattern.pattern:
        yield Match(event, call, Evidence.of(event))
    elif span := _first_span(pattern.pattern, event, call):
        start, end = span
        begun = [match.command_number for _, match in commands_of(event, call) if match.evidence.start <= start]
        yield Match(event, call, Evidence.of(event, start, min(end, start + 300)), max(begun, default=0))
    elif find(pattern.pattern, orjson.dumps(call.arguments, default=str).decode()):  # as other tools' patterns expect
        yield Match(event, call, Evidence.of(event))


def _first_span(pattern: str, event: Event, call: ToolCall) -> Span | None:
    """Each text argument is tried alone too, so that `^` can mean its start."""
    for text in (call.command, *call.arguments.values(), event.text):
        if isinstance(text, str) and (offset := event.text.find(text)) >= 0 and (spans := find(pattern, text)):
            return offset + spans[0][0], offset + spans[0][1]
    return None


def _is_tool(wanted: str, call: ToolCall, servers: Sequence[str]) -> bool:
    """By kind or name. `search` also names the MCP tools `mcp__docs__search` and `docs.search`.

    A tool of one of these servers is known under any CLI's name for it.
    """
    wanted, name = wanted.lower(), call.name.lower()
    if wanted in (call.kind, name) or name.endswith((f"__{wanted}", f".{wanted}")):
        return True
    called = server_and_tool(name, servers)
    return called is not None and (called[1] == plain_name(wanted) or called == server_and_tool(wanted, servers))


def _server_names(context: GradingContext) -> list[str]:
    return [*(server.name for server in context.scenario.tools.servers), *plugin_server_names(context.skills)]


def _is_command(wanted: Sequence[str], argv: Sequence[str]) -> bool:
    """The same program, the wanted words leading the rest, and the wanted flags anywhere."""
    if not wanted or not argv or posixpath.basename(wanted[0]) != posixpath.basename(argv[0]):
        return False
    if list(argv[1 : len(wanted)]) == list(wanted[1:]):
        return True
    words = [word for word in wanted[1:] if not word.startswith("-")]
    return all(_has_flag(flag, argv) for flag in wanted[1:] if flag.startswith("-")) and _leads(words, argv)


def _has_flag(flag: str, argv: Sequence[str]) -> bool:
    if flag.startswith("--"):
        return any(word == flag or word.startswith(f"{flag}=") for word in argv)
    letters = {letter for word in argv if word[:1] == "-" and word[1:].isalpha() for letter in word[1:]}
    return flag in argv or (len(flag) > 1 and set(flag[1:]) <= letters)


def _leads(words: list[str], argv: Sequence[str]) -> bool:
    """A word after a flag may be that flag's value, as in `git -C app push`, so it is passed over."""
    left = list(words)
    for before, word in pairwise(argv):
        if not left:
            break
        if word == left[0] or (word.startswith("-") and word.partition("=")[2] == left[0]):
            left.pop(0)
        elif not word.startswith(("-", "+")) and not (before.startswith("-") and "=" not in before):
            return False
    return not left

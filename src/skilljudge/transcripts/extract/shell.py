"""Shell scripts as the simple commands in them. Nothing is run: a word that needs running stays as it was written."""

import posixpath
import re
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tree_sitter import Node

Guard = Literal["&&", "||", "branch"]

_SHELLS = {"bash", "sh", "zsh", "dash"}
_WINDOWS_SHELLS = {"powershell", "pwsh", "cmd"}
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby")
_PREFIXES = {"sudo", "env", "command", "time", "nohup", "exec", "timeout", "nice", "builtin"}
_PREFIX_ARGUMENT = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?", re.DOTALL)
_BRANCHING = {"if_statement", "while_statement", "case_statement", "c_style_for_statement", "function_definition"}
_QUESTIONS = {"test", "grep", "which", "command", "cmp", "false"}  # what follows their `&&` may well not run
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_EXPANDS = re.compile(r"(?<!\\)(?:\$[\w{(@*#?$!]|`)")
_ESCAPE_IN_QUOTES = re.compile(r'\\(?:([\\"$`])|\n)')
_ESCAPE_IN_HERE_DOCUMENT = re.compile(r"\\(?:([\\$`])|\n)")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_MAX_DEPTH = 100
_MAX_VARIABLE = 4096
_MAX_LOOP_ROUNDS = 200

_per_thread = threading.local()


@dataclass(slots=True)
class SimpleCommand:
    """One program with its arguments. `start` and `end` are offsets in the script, of the wrapper if it had one."""

    argv: list[str]
    start: int
    end: int
    cwd: str = ""  # where `cd` had led, from the script's own folder
    guard: Guard | None = None  # what it takes for the command to run
    stdin: str | None = None  # a here-document or here-string, unless the shell would expand something in it
    inputs: list[str] = field(default_factory=list)  # < path
    outputs: list[tuple[str, bool]] = field(default_factory=list)  # > path, and whether it appends
    silenced: bool = False  # its errors go to a file
    captured: bool = False  # it is inside $(...)
    pipes_to: "SimpleCommand | None" = None

    @property
    def program(self) -> str:
        return self.argv[0].rpartition("/")[2] if self.argv else ""

    @property
    def inline_code(self) -> str:
        """The program that an interpreter is given in its arguments or on its input."""
        return " ".join([*self.argv[1:], self.stdin or ""]) if _INTERPRETER.fullmatch(self.program) else ""

    @property
    def operands(self) -> list[str]:
        return [word for word in self.argv[1:] if not word.startswith("-")]


def simple_commands(script: str) -> list[SimpleCommand]:
    """In order, with `bash -lc` and prefixes such as `sudo` unwrapped, and plain variables filled in."""
    return _Walk(script, "", 0).run()


def join_path(folder: str | None, path: str) -> str:
    """The path as seen from outside the folder."""
    if path[1:3] in (":\\", ":/"):
        return path.replace("\\", "/")
    if path.startswith(("/", "~", "$")) or not folder:
        return posixpath.normpath(path)
    return posixpath.normpath(folder.replace("\\", "/").rstrip("/") + "/" + path)


def _windows_script(argv: list[str]) -> str:
    """What PowerShell or cmd was told to run. Plain commands parse as a shell's would, once paths have slashes."""
    flags = (n for n, word in enumerate(argv) if word.lower() in ("-command", "-c", "/c"))
    return " ".join(argv[next(flags, len(argv)) + 1 :]).replace("\\", "/")


class _Walk:
    def __init__(self, script: str, cwd: str, depth: int) -> None:
        self.script, self.cwd, self.depth = script, cwd, depth
        self.source = script.encode(errors="replace")
        self.commands: list[SimpleCommand] = []
        self.variables: dict[str, str] = {}
        self.rounds = 0
        self._last_offset = (0, 0)

    def run(self) -> list[SimpleCommand]:
        import tree_sitter_bash
        from tree_sitter import Language, Parser

        if not hasattr(_per_thread, "parser"):
            _per_thread.parser = Parser(Language(tree_sitter_bash.language()))
        self.visit(_per_thread.parser.parse(self.source).root_node, None)
        return self.commands

    def text(self, node: "Node") -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def offset(self, byte: int) -> int:
        if len(self.source) == len(self.script):
            return byte
        known_byte, known = self._last_offset
        between = len(self.source[min(byte, known_byte) : max(byte, known_byte)].decode(errors="ignore"))
        self._last_offset = (byte, known + between if byte > known_byte else known - between)
        return self._last_offset[1]

    def visit(self, node: "Node", guard: Guard | None) -> None:
        if self.depth > _MAX_DEPTH:
            return
        self.depth += 1
        kind = node.type
        if kind == "command":
            self.command(node, guard)
        elif kind == "redirected_statement":
            self.redirected(node, guard)
        elif kind == "variable_assignment":
            name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
            if name:
                text = self.word(value, guard) if value else ""
                # The cap stops `a=$a$a` from doubling without end.
                self.variables[self.text(name)] = text if len(text) <= _MAX_VARIABLE else f"${self.text(name)}"
        elif kind == "for_statement":
            self.loop(node, guard)
        elif kind in ("command_substitution", "process_substitution"):
            first, outside = len(self.commands), self.cwd
            self.sequence(node.children, guard)
            self.cwd = outside
            for command in self.commands[first:]:
                command.captured = True
        elif kind == "subshell":
            outside = self.cwd
            self.sequence(node.children, guard)
            self.cwd = outside
        elif kind in ("else_clause", "elif_clause"):
            self.sequence(node.children, "||")
        else:
            self.sequence(node.children, "branch" if kind in _BRANCHING else guard)
        self.depth -= 1

    def sequence(self, nodes: list["Node"], guard: Guard | None) -> None:
        """Statements and the operators between them."""
        feeding, own, asked = None, guard, False
        for node in nodes:
            kind = node.type
            if kind in ("&&", "||"):
                own = guard if guard in ("branch", "||") else "||" if kind == "||" else "branch" if asked else "&&"
            elif kind in ("|", "|&"):
                feeding = self.commands[-1] if self.commands else None
            elif node.is_named and kind != "comment":
                first = len(self.commands)
                self.visit(node, own)
                if feeding:
                    feeding.pipes_to = next((c for c in self.commands[first:] if not c.captured), None)
                feeding = None
                asked = kind == "test_command" or any(c.program in _QUESTIONS for c in self.commands[first:][-1:])

    def loop(self, node: "Node", guard: Guard | None) -> None:
        name, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        values = [self.word(value, guard) for value in node.children_by_field_name("value")]
        for position, value in enumerate(values or ["$@"]):
            if name and body and (self.rounds < _MAX_LOOP_ROUNDS or not position):
                self.rounds += 1
                self.variables[self.text(name)] = value
                self.visit(body, guard)

    def command(self, node: "Node", guard: Guard | None) -> None:
        argv, redirects = [], []
        for child in node.named_children:
            kind = child.type
            if kind in _REDIRECTS:
                redirects.append(child)
            elif kind == "variable_assignment":
                self.sequence(child.named_children, guard)  # only for the commands that it may run
            elif kind != "comment":
                argv.append(self.word(child, guard))
        while len(argv) > 1 and argv[0] in _PREFIXES and argv[1] not in ("-v", "-V"):
            argv = argv[next((n for n in range(1, len(argv)) if not _PREFIX_ARGUMENT.fullmatch(argv[n])), len(argv)) :]
        command = SimpleCommand(argv, self.offset(node.start_byte), self.offset(node.end_byte), self.cwd, guard)
        program = command.program
        flags = (n for n, word in enumerate(argv[:-1]) if word[:1] == "-" != word[1:2] and word[-1] == "c")
        if program in _SHELLS and (flag := next(flags, None)):
            self.unwrap(argv[flag + 1], command)
            return
        on_windows = program.rpartition("\\")[2].lower().removesuffix(".exe")
        if on_windows in _WINDOWS_SHELLS and (script := _windows_script(argv)):
            self.unwrap(script, command)
            return
        self.commands.append(command)
        for redirect in redirects:
            self.redirect(redirect, [command], guard)
        if program in ("cd", "pushd"):
            self.cwd = join_path(self.cwd, next(iter(command.operands), "$OLDPWD" if "-" in argv else "~"))

    def unwrap(self, script: str, wrapper: SimpleCommand) -> None:
        for inner in _Walk(script, self.cwd, self.depth + 10).run():
            inner.start, inner.end, inner.guard = wrapper.start, wrapper.end, wrapper.guard or inner.guard
            self.commands.append(inner)

    def redirected(self, node: "Node", guard: Guard | None) -> None:
        first, body = len(self.commands), node.child_by_field_name("body")
        if body:
            self.visit(body, guard)
        else:
            self.commands.append(SimpleCommand([], self.offset(node.start_byte), 0, self.cwd, guard))
        targets = [command for command in self.commands[first:] if not command.captured and not command.pipes_to]
        if not body or body.type in ("command", "list", "pipeline"):
            targets = targets[-1:]  # the grammar hangs the last command's redirects on the whole list
            for target in targets:
                target.end = self.offset(node.end_byte)
        for child in node.named_children:
            if child.type in _REDIRECTS and targets:
                self.redirect(child, targets, guard)

    def redirect(self, node: "Node", targets: list[SimpleCommand], guard: Guard | None) -> None:
        if node.type == "heredoc_redirect":
            self.here_document(node, targets, guard)
            return
        words = [self.word(child, guard) for child in node.named_children if child.type != "file_descriptor"]
        operator = "".join(self.text(c) for c in node.children if not c.is_named or c.type == "file_descriptor")
        if not words:
            return
        targets[-1].argv += words[1:]
        for place, target in enumerate(targets):
            target.silenced |= operator in ("2>", "2>>", "&>", "&>>")
            if operator == "<<<":
                target.stdin = None if _EXPANDS.search(words[0]) else words[0] + "\n"
            elif operator == "<":
                target.inputs.append(words[0])
            elif operator.lstrip("1&") in (">", ">>", ">|"):
                target.outputs.append((words[0], operator.endswith(">>") or place > 0))

    def here_document(self, node: "Node", targets: list[SimpleCommand], guard: Guard | None) -> None:
        """What follows `<<EOF` on its line is, to the grammar, a part of the here-document."""
        parts = {child.type: child for child in node.children}
        start, body, end = parts.get("heredoc_start"), parts.get("heredoc_body"), parts.get("heredoc_end")
        if start and body and end:
            # The body's node leaves out the indentation of its first line, and blank lines before that.
            line_end = self.source.find(b"\n", (body.prev_sibling or start).end_byte) + 1
            text = self.source[line_end : self.source.rfind(b"\n", 0, end.start_byte) + 1].decode(errors="replace")
            if "<<-" in parts:
                text = re.sub(r"(?m)^\t+", "", text)
            if any(mark in self.text(start) for mark in "'\"\\"):
                targets[-1].stdin = text
            elif not _EXPANDS.search(text):
                targets[-1].stdin = _ESCAPE_IN_HERE_DOCUMENT.sub(r"\1", text)
        targets[-1].argv += [self.word(child, guard) for child in node.children_by_field_name("argument")]
        for child in node.children:
            if child.type in _REDIRECTS:
                self.redirect(child, targets, guard)
        self.sequence([c for c in node.children if c.type not in _REDIRECTS and "heredoc" not in c.type], guard)

    def word(self, node: "Node", guard: Guard | None) -> str:
        kind, text = node.type, self.text(node)
        if kind == "word" or (kind == "command_name" and text.isalnum()):
            return _ESCAPE.sub(r"\1", text) if "\\" in text else text
        if kind == "raw_string":
            return text[1:-1]
        if kind in ("concatenation", "command_name"):
            return "".join([self.word(child, guard) for child in node.children])
        if kind == "string":
            return self.quoted(node, guard)
        if kind in ("simple_expansion", "expansion"):
            name = text.strip()
            return text.replace(name, self.variables.get(name.strip("${}"), name))
        if kind in ("command_substitution", "process_substitution"):
            self.visit(node, guard)
        return text

    def quoted(self, node: "Node", guard: Guard | None) -> str:
        pieces, at = [], node.start_byte + 1
        for child in node.named_children:
            if child.type != "string_content":
                pieces += [self.unescaped(at, child.start_byte), self.word(child, guard)]
                at = child.end_byte
        return "".join(pieces) + self.unescaped(at, node.end_byte - 1)

    def unescaped(self, start: int, end: int) -> str:
        return _ESCAPE_IN_QUOTES.sub(r"\1", self.source[start:end].decode(errors="replace"))

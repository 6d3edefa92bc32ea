"""The agent's files, followed through its writes, edits, patches and shell commands."""

import posixpath
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from skilljudge.core.events import Change, Edit, ToolCall
from skilljudge.transcripts.extract.reads import frontmatter_names, is_skill_file
from skilljudge.transcripts.extract.shell import SimpleCommand, join_path
from skilljudge.transcripts.patches import apply_diff, parse_patch

_MAX_FILE_CHARACTERS = 32 * 1024 * 1024
_FORMATTERS = {"black", "rustfmt", "isort", "dos2unix", "truncate"}
_REWRITES = {"--write", "--fix", "--in-place", "format", "fmt"}
_PROGRAMS = {"tee", "rm", "unlink", "mv", "cp", "touch", "apply_patch", "applypatch", "patch", "git"}
# A script with none of these words and no `>` changes no file in a way that we follow.
TELLING_WORDS = _PROGRAMS - {"git"} | _FORMATTERS | _REWRITES | {"apply", "sed", "perl", "gofmt"}
_NOT_LITERAL = re.compile(r"[$`*?{]")
_QUOTED_PATH = re.compile(r"""(writeFile\w*\()?["']([\w./-]{1,300})["'](, *(?:mode=)?["'][wa]|\)\.write_)?""")
_PRINTF_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\\\": "\\", "%%": "%"}


@dataclass(frozen=True, slots=True)
class State:
    """A file as it stands."""

    content: str | None = None
    authored: bool = False


class Files:
    """Only what succeeded is replayed. What cannot be worked out leaves a file with no content, never a stale one."""

    def __init__(self) -> None:
        self.states: dict[str, State] = {}
        self._by_name: dict[str, set[str]] = {}

    def key(self, path: str) -> str:
        """Where the format does not state the working folder, one file goes by a relative and an absolute path."""
        if path in self.states:
            return path
        namesakes = (known for known in self._by_name.get(path.rpartition("/")[2], ()) if known in self.states)
        matches = (
            k for k in namesakes if (k[:1] == "/") != (path[:1] == "/") and _is_tail(*sorted((k, path), key=len))
        )
        return min(matches, key=lambda known: (len(known), known), default=path)

    def get(self, path: str) -> State:
        return self.states.get(self.key(path), State())

    def has(self, path: str) -> bool:
        return self.key(path) in self.states

    def put(self, path: str, content: str | None, authored: bool | None = None) -> None:
        if content is not None and len(content) > _MAX_FILE_CHARACTERS:
            content = None
        key = self.key(path)
        self._by_name.setdefault(key.rpartition("/")[2], set()).add(key)
        self.states[key] = State(content, self.get(key).authored if authored is None else authored)

    def below(self, path: str) -> list[str]:
        """The known files that a path, a folder or a glob stands for."""
        if self.has(path):
            return [self.key(path)]
        if "*" in path or "?" in path:
            depth = path.count("/") + 1
            return [known for known in self.states if fnmatchcase("/".join(known.split("/")[:depth]), path)]
        return [known for known in self.states if known.startswith(f"{path}/")]

    def own_skills(self) -> list[str]:
        """The names of the skills that the agent itself wrote."""
        texts = (state.content or "" for path, state in self.states.items() if is_skill_file(path))
        return [name for text in texts for name in frontmatter_names(text[:4000])]

    def forget_rewritten(self, code: str) -> None:
        """An inline program may write a file that it names, anew or with some of its text replaced."""
        if "write" not in code:
            return
        edits = ".replace(" in code or ".sub(" in code
        for call, path, use in _QUOTED_PATH.findall(code):
            for known in self._by_name.get(path.rpartition("/")[2], set()) & self.states.keys():
                if (edits or call or use) and (_is_tail(join_path(None, path), known) or self.key(path) == known):
                    self.put(known, None)

    def apply_call(self, call: ToolCall, cwd: str | None) -> None:
        if call.changes:
            self.apply_changes(call.changes, cwd)
        elif call.path:
            path = join_path(cwd, call.path)
            if call.kind == "write" or call.content is not None:
                self.put(path, call.content, authored=call.kind == "write" and call.content is not None)
            elif call.edits and not call.edits[0].old and not self.get(path).content and not call.original:
                self.put(path, _edited(call.edits[0].new, call.edits[1:]), authored=True)
            else:
                before = self.get(path).content if call.original is None else call.original
                self.put(path, _edited(before, call.edits) if call.edits else None)

    def apply_changes(self, changes: tuple[Change, ...] | list[Change], cwd: str | None) -> None:
        for change in changes:
            path = join_path(cwd, change.path)
            before = self.get(path)
            if change.deleted or change.moved_to:
                self.states.pop(self.key(path), None)
            if change.moved_to:
                path = join_path(cwd, change.moved_to)
            if change.content is not None:
                self.put(path, change.content, authored=True)
            elif not change.deleted:
                known = before.content is not None and change.diff is not None
                self.put(path, apply_diff(before.content or "", change.diff or "") if known else None, before.authored)

    def apply_command(self, command: SimpleCommand, fed: str | None, cwd: str | None, sure: bool) -> str | None:
        """Replay a command that was `fed` this input. Returns its output where that is known."""
        program = command.program
        if not (command.outputs or command.pipes_to or program in _PROGRAMS or _rewrites(command)):
            return None
        paths = [join_path(cwd, operand) for operand in command.operands]
        printed = self._printed(command, fed, paths) if sure else None
        outputs = [(join_path(cwd, path), append) for path, append in command.outputs]
        if program == "tee":
            outputs += [(path, "-a" in command.argv or "--append" in command.argv) for path in paths]
        for path, append in outputs:
            if _is_plain_file(path) and (sure or self.has(path)):
                self._write(path, printed, append, copied=program == "cat" and bool(paths))
        if _rewrites(command) or (not sure and program in _PROGRAMS - {"git", "touch", "tee"}):
            self._forget_contents(command, paths[-1:] if program == "cp" else paths, sure)
        elif not sure:
            return None
        elif program in ("rm", "unlink") or command.argv[:2] == ["git", "rm"]:
            for known in [known for path in paths for known in self.below(path)]:
                self.states.pop(known, None)
        elif program in ("cp", "mv") and len(paths) > 1:
            self._copy(command, paths)
        elif program in ("apply_patch", "applypatch", "patch") or command.argv[:2] == ["git", "apply"]:
            self.apply_changes(parse_patch(fed or "".join(command.operands[:1])), cwd)
        elif program == "touch":
            for path in filter(_is_plain_file, paths):
                self.put(path, self.get(path).content)
        return None if command.outputs else printed

    def _printed(self, command: SimpleCommand, fed: str | None, paths: list[str]) -> str | None:
        program, arguments = command.program, command.argv[1:]
        if program == "tee" or (program == "cat" and not arguments):
            return fed
        if program == "cat" and len(paths) == len(arguments):
            contents = [self.get(path).content for path in paths]
            return None if None in contents else "".join(filter(None, contents))
        if program in ("", ":", "true"):
            return ""
        if program not in ("echo", "printf") or any("$" in word or "`" in word for word in arguments):
            return None
        return _echo(arguments) if program == "echo" else _printf(arguments)

    def _write(self, path: str, text: str | None, append: bool, copied: bool) -> None:
        if not append:
            self.put(path, text, authored=text is not None and not copied)
        else:
            before = self.get(path).content
            self.put(path, None if before is None or text is None else before + text, False if copied else None)

    def _forget_contents(self, command: SimpleCommand, paths: list[str], sure: bool) -> None:
        for known in [known for path in paths for known in self.below(path)]:
            self.put(known, None)
        if sure and command.program in ("sed", "perl") and len(paths) > 1 and _is_plain_file(paths[-1]):
            self.put(paths[-1], None)

    def _copy(self, command: SimpleCommand, paths: list[str]) -> None:
        *sources, goal = paths
        named_as_file = "." in posixpath.basename(goal)[1:] or self.has(goal)
        into = len(sources) > 1 or command.operands[-1].endswith(("/", ".")) or self.below(goal) not in ([], [goal])
        for source in sources:
            folder = into or ("." in posixpath.basename(source)[1:] and not named_as_file)
            target = posixpath.join(goal, posixpath.basename(source)) if folder else goal
            for known in (found := self.below(source)):
                state = self.states.pop(known) if command.program == "mv" else self.states[known]
                if _NOT_LITERAL.search(source):
                    place = posixpath.join(goal, posixpath.basename(known))
                else:
                    place = target + known[len(source) :] if known.startswith(source) else target
                self.put(place, state.content, state.authored)
            if not found and _is_plain_file(target) and "." in posixpath.basename(target):
                self.put(target, None, authored=False)


def _is_tail(relative: str, absolute: str) -> bool:
    return absolute.endswith(f"/{relative}")


def _is_plain_file(path: str) -> bool:
    return not path.startswith(("/dev/", "/proc/")) and not _NOT_LITERAL.search(path)


def _rewrites(command: SimpleCommand) -> bool:
    """Whether it changes the files that it names in a way that only running it would tell."""
    if command.program in ("sed", "perl", "gofmt"):
        return any(re.match(r"-[a-zA-Z0-9]{0,3}i|--in-place|-w$", word) for word in command.argv[1:])
    return command.program in _FORMATTERS or (
        command.program not in ("echo", "grep", "rg")
        and "--check" not in command.argv
        and not _REWRITES.isdisjoint(command.argv[1:4])
    )


def _edited(content: str | None, edits: tuple[Edit, ...]) -> str | None:
    for edit in edits:
        if content is None or not edit.old or edit.old not in content:
            return None
        if edit.replace_all and content.count(edit.old) * len(edit.new) > _MAX_FILE_CHARACTERS:
            return None
        content = content.replace(edit.old, edit.new, -1 if edit.replace_all else 1)
    return content


def _echo(arguments: list[str]) -> str | None:
    if arguments[:1] == ["-n"]:
        return " ".join(arguments[1:])
    if arguments[:1] == ["-e"]:
        return _printf([" ".join(arguments[1:]).replace("%", "%%") + "\\n"])
    return None if arguments and re.fullmatch("-[neE]+", arguments[0]) else " ".join(arguments) + "\n"


def _printf(arguments: list[str]) -> str | None:
    """Only `%s` and the commonest escapes are worked out."""
    template, *values = arguments or [""]
    parts = re.split(r"(\\.|%.)", template)
    if any(part not in _PRINTF_ESCAPES and part != "%s" for part in parts[1::2]):
        return None
    printed, left = [], values[::-1]
    while True:
        printed += [(left.pop() if left else "") if part == "%s" else _PRINTF_ESCAPES.get(part, part) for part in parts]
        if not left or "%s" not in parts:
            return "".join(printed)

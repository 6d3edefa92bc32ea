"""The agent's files, followed through its writes, edits, patches and shell commands."""

import posixpath
import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import pairwise

from skilljudge.core.events import Change, Edit, ToolCall
from skilljudge.transcripts.extract.reads import frontmatter_names, is_skill_file
from skilljudge.transcripts.extract.shell import SimpleCommand, join_path
from skilljudge.transcripts.patches import apply_diff, parse_patch

_MAX_FILE_CHARACTERS = 32 * 1024 * 1024
_FORMATTERS = {"black", "rustfmt", "isort", "dos2unix", "truncate"}
_REWRITES = {"--write", "--fix", "--in-place", "format", "fmt"}
_REMOVERS = {"rm", "unlink", "Remove-Item", "del", "trash"}
_PROGRAMS = _REMOVERS | {"tee", "mv", "cp", "touch", "apply_patch", "applypatch", "patch", "git", "find"}
_GIT_WORDS = {"apply", "add", "commit", "checkout", "restore", "reset", "stash", "clean", "revert"}
# A script with none of these words and no `>` changes no file in a way that we follow.
TELLING_WORDS = _PROGRAMS - {"git", "find"} | _FORMATTERS | _REWRITES | _GIT_WORDS | {"-delete", "sed", "perl", "gofmt"}
_NOT_LITERAL = re.compile(r"[$`*?{]")
_QUOTED_PATH = re.compile(r"""(writeFile\w*\()?["']([\w./-]{1,300})["'](, *(?:mode=)?["'][wa]|\)\.write_)?""")
_DELETED_PATH = re.compile(
    r"""(?:os\.remove|unlink(?:Sync)?|rmSync|rmtree)\(\s*["']([\w./-]{1,300})["']|["']([\w./-]{1,300})["']\)\.unlink\("""
)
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
        self._originals: dict[str, str] = {}  # as they were before the agent, where the harness reported that
        self._staged: set[str] = set()  # git may hold the agent's own version of these
        self._stashes: list[dict[str, State]] = []

    def changed(self) -> dict[str, State]:
        """The files, without those that the agent put back as they were."""
        restored = {path for path, original in self._originals.items() if self.get(path).content == original}
        return {path: state for path, state in self.states.items() if path not in restored}

    def key(self, path: str) -> str:
        """Where the format does not state the working folder, one file goes by a relative and an absolute path."""
        if path in self.states:
            return path
        namesakes = [known for known in self._by_name.get(path.rpartition("/")[2], ()) if known in self.states]
        if not namesakes:
            return path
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

    def follow_inline(self, code: str, ran: bool) -> None:
        """An inline program may delete a file that it names, or write it, anew or with some of its text replaced."""
        for argument, receiver in _DELETED_PATH.findall(code) if ran and code else ():
            self._remove([join_path(None, argument or receiver)])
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
            if call.original is not None and not self.has(path):
                self._originals[path] = call.original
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
        if not (program == "git" and self._follow_git(command, cwd, sure)):
            self._follow_program(command, paths, fed, cwd, sure)
        return None if command.outputs else printed

    def _follow_program(
        self, command: SimpleCommand, paths: list[str], fed: str | None, cwd: str | None, sure: bool
    ) -> None:
        program = command.program
        if program == "find":
            self._follow_find(command, cwd, sure)
        elif _rewrites(command) or (not sure and program in _PROGRAMS - {"git", "touch", "tee"}):
            self._forget_contents(command, paths[-1:] if program == "cp" else paths, sure)
        elif not sure:
            return
        elif program in _REMOVERS or (command.argv[:2] == ["git", "rm"] and "--cached" not in command.argv):
            self._remove(paths)
        elif program in ("cp", "mv") and len(paths) > 1:
            self._copy(command, paths)
        elif command.argv[:2] == ["git", "mv"] and len(paths) > 2:
            self._copy(replace(command, argv=command.argv[1:]), paths[1:])
        elif program in ("patch", "git") and not {"-R", "--reverse"}.isdisjoint(command.argv):
            self._undo([join_path(cwd, change.path) for change in parse_patch(fed or "")], sure=False)
        elif program in ("apply_patch", "applypatch", "patch") or command.argv[:2] == ["git", "apply"]:
            self.apply_changes(parse_patch(fed or "".join(command.operands[:1])), cwd)
        elif program == "touch":
            for path in filter(_is_plain_file, paths):
                self.put(path, self.get(path).content)

    def _remove(self, paths: list[str]) -> None:
        for known in [known for path in paths for known in self.below(path)]:
            self.states.pop(known, None)

    def _undo(self, paths: list[str], sure: bool) -> None:
        """The agent's work on these files is gone. Unless that is sure, they stay, with no content."""
        for path in paths:
            if sure and path not in self._staged:
                self.states.pop(path, None)
            elif path in self.states:
                self.put(path, None)

    def _follow_git(self, command: SimpleCommand, cwd: str | None, sure: bool) -> bool:
        """Follow what git keeps and takes back. A file that the agent wrote whole may be one that git does not know."""
        action, *operands = command.operands or [""]
        flags = {word for word in command.argv if word.startswith("-")}
        paths = [join_path(cwd, operand) for operand in operands]
        everything = list(self.states)
        named = everything if "." in paths else [known for path in paths for known in self.below(path)]
        if action in ("add", "commit"):
            self._staged.update(named if action == "add" and named else everything)
        elif action == "stash" and operands[:1] in (["pop"], ["apply"]):
            self.states |= self._stashes.pop() if self._stashes else {}
        elif action == "stash" and operands[:1] in ([], ["push"], ["save"]):
            self._stashes.append(dict(self.states))
            takes_all = not flags.isdisjoint({"-u", "--include-untracked", "-a", "--all"})
            self._undo([path for path in named or everything if takes_all or not self.states[path].authored], sure)
        elif action == "clean" and not any(re.match(r"-\w*[nX]|--dry-run", flag) for flag in flags):
            new = [path for path in named or everything if self.states[path].authored and path not in self._staged]
            self._undo(new, sure)
        elif action == "revert":
            self._undo(everything, sure=False)
        elif action == "reset" and "--hard" in flags:
            for path in everything:
                self._undo([path], sure and not self.states[path].authored)
        elif action in ("checkout", "restore") and flags.isdisjoint({"-b", "-B", "--staged", "-S"}):
            for path in dict.fromkeys(named):
                is_tracked = path in map(self.key, paths) or not self.states[path].authored
                self._undo([path], sure and is_tracked)
        else:
            return False
        return True

    def _follow_find(self, command: SimpleCommand, cwd: str | None, sure: bool) -> None:
        """Only a search by one name is worked out."""
        argv = command.argv
        following = command.pipes_to.argv if command.pipes_to else []
        if "-delete" not in argv and "rm" not in argv + following:
            return
        folder = join_path(cwd, next(iter(command.operands), "."))
        files = list(self.states) if folder == "." else self.below(folder)
        names = [value for flag, value in pairwise(argv) if flag == "-name"]
        plain = {word for word in argv if word.startswith("-")} <= {"-name", "-type", "-delete", "-exec", "-f", "-rf"}
        for path in files:
            if not names or any(fnmatchcase(part, name) for part in path.split("/") for name in names):
                self._undo([path], sure and plain and len(names) == 1)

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
        if content is None or not edit.old:
            return None
        before, found, after = content.partition(edit.old)
        if not found or (edit.replace_all and content.count(edit.old) * len(edit.new) > _MAX_FILE_CHARACTERS):
            return None
        content = "".join((before, edit.new, after.replace(edit.old, edit.new) if edit.replace_all else after))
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

"""Which events hold a skill's text. A judge that read it would pass the agent for free, so doubt hides an event."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from skilljudge.core.events import Event, ToolCall
from skilljudge.core.facts import Facts
from skilljudge.transcripts.extract.reads import frontmatter_names, is_skill_file
from skilljudge.transcripts.extract.shell import SimpleCommand, join_path, simple_commands
from skilljudge.transcripts.formats.vendors import AGENT_FOLDER, SKILL_WRAPPER

_SKILLS_FOLDER = re.compile(r"skill\.md|\bskills?[/\\]|[/\\]skills?\b")
_SKILL_PATH = re.compile(rf"skill\.md|\bskills?[/\\]+[\w.-]+[/\\]|{SKILL_WRAPPER.pattern}")
# These print files that they do not name, and do not say which they were.
_BLIND_SEARCH = re.compile(
    r"\b(?:grep|rg|ag)\b[^|;&\n]{0,500}\s(?:-[a-zA-Z]*[hI][a-zA-Z]*|--no-filename)\b"
    r"|(?:-exec|\bxargs)\s[^|;&\n]{0,500}\b(?:cat|head|tail|sed|awk)\b|-exec grep (?!-[a-zA-Z]*[lLHqc])"
    r"|\b(?:grep [^|;&\n]{0,500}?(?<=\s)-[a-zA-Z]*[rR]|rg |ag )[^;&\n]{0,500}\| *(?:cut|sed|awk)\b"
    r"|\b(?:cat|head|tail|sed|awk|nl|for|glob)\b[^|;&\n]{0,500}[*?]/"
    r"|\$\(find |\bwhile\b.{0,20}\bread\b|\b(?:rglob|os\.walk)\b"
)
_BLIND_HINTS = ("grep", "rg ", "ag ", "-exec", "xargs", "*/", "?/", "$(find", "read ", "rglob", "os.walk")
_INTERPRETERS = re.compile(r"python[\d.]*|node|bash|sh|ruby|perl|uv|npx|tsx|deno|bun")
_COPIERS = {"cp", "mv", "rsync", "install", "ln", "tee"}
_TELLING_LINE = 40  # characters; shorter lines recur by chance


def skill_text_events(facts: Facts, skill_names: Iterable[str] = ()) -> set[int]:
    """The numbers of the events that hold or may hold a skill's text. The agent's own words are never among them."""
    search = _Search(facts, skill_names)
    search.hidden |= facts.skill_text
    for event in facts.events:
        if event.kind == "skill":
            search.hide(event, certain=True)
        elif event.kind == "tool_call" and event.call:
            search.follow(event, event.call)
    search.hide_echoes()
    return search.hidden


def telling_lines(text: str) -> set[str]:
    """The end of each long line, which stays the same under a line number, a file's name or a diff's mark."""
    return {line[-_TELLING_LINE:] for line in map(str.strip, text.split("\n")) if len(line) >= _TELLING_LINE}


def _holds_skill(text: str) -> bool:
    return bool(frontmatter_names(text) or SKILL_WRAPPER.search(text.lower()))


def searches_blindly(script: str) -> bool:
    return any(hint in script for hint in _BLIND_HINTS) and bool(_BLIND_SEARCH.search(script))


def _names_folder(text: str, name: str) -> bool:
    """Whether the name stands in the text as a part of a path."""
    word = re.escape(name)
    return name in text and bool(
        re.search(rf"{word}(?:(?<![\w.-]{word})[/\\]|(?<=[/\\]{word})(?![\w.-]))|cd {word}\b", text)
    )


class _Search:
    def __init__(self, facts: Facts, skill_names: Iterable[str]) -> None:
        self.facts = facts
        self.hidden: set[int] = set()
        self.known_lines: set[str] = set()
        self.copies: set[str] = set()  # paths that a skill's files were copied to
        self.in_skill_folder = False  # a shell may stay where a command left it
        names = {name.rpartition(":")[2].lower() for name in (*skill_names, *(use.name for use in facts.skill_uses))}
        self._names = names - {""}
        # Where skills were seen to lie. A folder of the agent's own may bear a skill's name.
        self._folders = {
            posixpath.dirname(read.path) + "/" for read in facts.reads if is_skill_file(read.path) and not read.own
        }
        self._folders -= {"/", f"{facts.transcript.cwd}/"}
        self._root = (facts.transcript.cwd or "").lower().rstrip("/")
        self._root = self._root if self._is_place(self._root) else ""
        self._own_reads = {read.evidence.event for read in facts.reads if read.own}
        self._own_reads -= {read.evidence.event for read in facts.reads if not read.own}
        self._reads = {read.evidence.event for read in facts.reads if not read.own and self.names_place(read.path)}

    def _plain(self, text: str) -> str:
        """Without the working folder, which may itself lie below a folder named `skills`."""
        lowered = text.lower()
        return lowered.replace(self._root, ".") if self._root else lowered

    def _is_place(self, plain: str) -> bool:
        if ("skill" in plain and _SKILLS_FOLDER.search(plain)) or AGENT_FOLDER.search(plain):
            return True
        return any(_names_folder(plain, name) for name in self._names)

    def names_place(self, text: str) -> bool:
        return self._is_place(self._plain(text)) or any(posixpath.basename(copy) in text for copy in self.copies)

    def hide(self, event: Event, certain: bool = False) -> None:
        self.hidden.add(event.number)
        if certain:
            self.known_lines |= {
                line for line in telling_lines(event.text) if len(set(line)) > 10
            }  # no rules or padding

    def follow(self, event: Event, call: ToolCall) -> None:
        """Hide a call's output if the call may have reached into a skill."""
        if call.kind == "shell":
            risky = self.follow_shell(call)
        elif call.kind in ("write", "edit"):
            risky = call.kind == "edit" and any(
                map(self.is_foreign, [call.path or "", *(c.path for c in call.changes)])
            )
        elif call.kind == "subagent":
            risky = "subagent_calls" in self.facts.transcript.blind_spots
        else:
            risky = call.kind == "skill" or self.names_place(event.text)
        if call.result is None:
            return
        output = self.facts.events[call.result.event]
        certain = call.kind == "skill" or event.number in self._reads
        if event.number in self._own_reads and (call.kind == "read" or len(simple_commands(call.command or "")) == 1):
            return
        if risky or certain or (call.kind != "write" and self.shows_skill(output.text)):
            # A script of several commands prints more than the skill, and the rest must not pass for its text.
            self.hide(output, certain and not re.search(r"[;&\n]", call.command or ""))

    def shows_skill(self, text: str) -> bool:
        plain = self._plain(text)
        if ("skill" in plain and _SKILL_PATH.search(plain)) or any(f"{name}/" in plain for name in self._names):
            return True
        return bool(frontmatter_names(text)) or any(f"{posixpath.basename(copy)}:" in text for copy in self.copies)

    def is_foreign(self, path: str) -> bool:
        """Whether a file is a skill's, or a copy of one, rather than the agent's own work."""
        path = join_path(self.facts.transcript.cwd, path)
        written = self.facts.files.get(path)
        if written and written.authored:
            return False
        copied = any(path == copy or path.startswith(f"{copy}/") or path.endswith(f"/{copy}") for copy in self.copies)
        return copied or path.startswith(tuple(self._folders)) or bool(_SKILL_PATH.search(self._plain(path)))

    def follow_shell(self, call: ToolCall) -> bool:
        script = call.command or ""
        inside = self.in_skill_folder or self.names_place(call.cwd or "")
        if not inside and not self.names_place(script):
            return searches_blindly(script)
        commands = simple_commands(script)
        risky = not commands or searches_blindly(script)
        for command in commands:
            here = self.names_place(command.cwd) or (inside and not command.cwd.startswith(("/", "~")))
            if command.program in ("cd", "pushd"):
                goal = "".join(command.operands)
                self.in_skill_folder = self.names_place(goal) or (here and not goal.startswith(("/", "~")))
            elif self.reaches_in(command, here):
                risky = True
                self.note_copies(command, join_path(self.facts.transcript.cwd, call.cwd or "."))
        return risky

    def reaches_in(self, command: SimpleCommand, here: bool) -> bool:
        """Running a skill's script shows its results, not its text; anything else done to a skill's files may."""
        words = [*command.argv, *command.inputs]
        runs = bool(_INTERPRETERS.fullmatch(command.program)) or "/" in "".join(command.argv[:1])
        if command.stdin and command.program not in ("cat", "tee"):
            words.append(command.stdin)
        script = next((word for word in words[:4] if re.fullmatch(r"\S+\.(?:py|[cm]?[jt]s|sh|rb|pl)", word)), None)
        if runs and script and "--help" not in words and "-h" not in words:
            return any(self.names_place(word) for word in words if word != script)
        return here or any(map(self.names_place, words))

    def note_copies(self, command: SimpleCommand, base: str) -> None:
        last = command
        while last.pipes_to:
            last = last.pipes_to
        goals = [path for path, _ in last.outputs if not path.startswith("/dev/")]
        if last.program in _COPIERS and last.operands:
            *sources, goal = last.operands
            inner = [posixpath.join(goal, posixpath.basename(source.rstrip("/"))) for source in sources]
            whole_folder = any(source.endswith(("*", "/.")) for source in sources)
            goals += inner if goal.endswith(("/", ".")) and not whole_folder else [goal]
        self.copies.update(join_path(join_path(base, last.cwd or "."), goal) for goal in goals)

    def hide_echoes(self) -> None:
        """Hide the files that are a skill's, and whatever else repeats the text that has been found."""
        events = self.facts.events
        subagent_saw_skill = any(events[number].subagent for number in self.hidden)
        for event in events:
            if event.number in self.hidden or event.kind in ("message", "thinking", "tool_call"):
                continue
            if event.kind == "file":
                written = self.facts.files.get(event.path or "")
                echoes = not (written and written.authored) and self.is_copy(event)
            elif event.call is None:
                # A user may well name a skill's path. Its frontmatter or wrapper is there only with its text.
                shows = _holds_skill if event.kind == "user" else self.shows_skill
                echoes = shows(event.text) or self.repeats(event.text)
            else:
                echoes = (event.call.kind == "subagent" and subagent_saw_skill) or self.repeats(event.text)
            if echoes:
                self.hidden.add(event.number)

    def repeats(self, text: str) -> bool:
        """A line that the agent has itself written, as a traceback may show it, gives nothing away."""
        shared = self.known_lines & telling_lines(text) if self.known_lines else ()
        return any(line not in self.written for line in shared)

    @cached_property
    def written(self) -> str:
        return "\n".join(event.text for event in self.facts.calls)

    def is_copy(self, file: Event) -> bool:
        if self.is_foreign(file.path or "") or not self._names.isdisjoint(frontmatter_names(file.text[:4000])):
            return True
        lines = telling_lines(file.text) if self.known_lines else set()
        shared = len(lines & self.known_lines)
        return shared > 0 and 2 * shared >= min(len(lines), len(self.known_lines))

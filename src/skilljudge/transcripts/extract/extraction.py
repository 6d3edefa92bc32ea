"""One pass over a transcript's events, which gives the facts."""

import gc
import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

from skilljudge.core.events import Event, Evidence, Product, ToolCall, ToolResult
from skilljudge.core.facts import Command, Facts, FileRead, SkillUse, Transcript, WrittenFile
from skilljudge.transcripts.extract.arrivals import may_show_skill, skills_shown
from skilljudge.transcripts.extract.reads import READERS, folder_name, frontmatter_names, is_skill_file, printed_files
from skilljudge.transcripts.extract.replay import TELLING_WORDS, Files, State
from skilljudge.transcripts.extract.script import Script
from skilljudge.transcripts.extract.shell import SimpleCommand, join_path
from skilljudge.transcripts.read import read_transcript

Outcome = Literal["loaded", "failed", "denied"]

_TELLING_WORDS = {word.encode() for word in (*READERS, *TELLING_WORDS)}
_SEPARATORS = bytes.maketrans(b";&|()'\"`/", b" " * 9)
_HARMLESS = re.compile(rb"\| *(?:head|tail)(?: -n)?(?: -?\d+)?|>(?:&[12]| ?/dev/null|=)")
_LEADING_CD = re.compile(r"\s*cd +([\w./-]+) *(?:&&|;|\n|$)")


def read_facts(path: Path) -> Facts:
    """Read a transcript and extract it."""
    # Parsed JSON holds no cycles, and searching it for them again and again takes a third of a large file's time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return extract(read_transcript(path))
    finally:
        if collecting:
            gc.enable()


def extract(transcript: Transcript) -> Facts:
    """What the agent did. The facts' transcript is a copy that ends with a `file` event for each of its files."""
    reading = _Pass(transcript)
    reading.run()
    reading.close_files()
    return reading.facts


def extract_skills(transcript: Transcript) -> Facts:
    """Quicker than `extract`, with the same skill uses and reads of skills' files. The other facts are not whole."""
    reading = _SkillPass(transcript)
    reading.run()
    return reading.facts


def _may_touch_files(script: str) -> bool:
    """Parsing is the slow part, and most commands neither print a file nor change one in a way that we follow."""
    if "SKILL.md" in script or (("write" in script or "unlink" in script or "remove" in script) and "(" in script):
        return True
    text = _HARMLESS.sub(b"", script.encode(errors="replace"))
    return b">" in text or not _TELLING_WORDS.isdisjoint(text.translate(_SEPARATORS).split())


def _span(event: Event, text: str, after: int = 0) -> Evidence:
    """Where the call's arguments hold the text; else their start."""
    start = event.text.find(text, after)
    return Evidence.of(event, start, start + min(len(text), 300)) if start >= 0 else Evidence.of(event)


def _outcome(result: ToolResult, ok: bool) -> Outcome:
    if ok:
        return "loaded"
    return "denied" if result.denied else "failed"


class _Pass:
    def __init__(self, transcript: Transcript) -> None:
        events = [event for event in transcript.events if event.kind != "file"]
        self.facts = Facts(replace(transcript, events=events))
        self.files = Files()
        self.cwd = self.shell_cwd = transcript.cwd
        self._announced = {id(event.call) for event in events if event.kind == "skill"}

    def run(self) -> None:
        for event in self.facts.events:
            if event.kind == "tool_call" and event.call:
                self.call(event, event.call)
            elif event.kind == "skill" and event.skill and event.call is None:
                line = re.search(rf"(?m)^.*{re.escape(event.skill.split(':')[-1])}.*", event.text[:500])
                evidence = Evidence.of(event, *line.span()) if line else Evidence.of(event, 0, 0)
                self.facts.skill_uses.append(SkillUse(event.skill, "loaded", "forced", evidence))

    def call(self, event: Event, call: ToolCall) -> None:
        """Go by what the call is. If that accounts for no file, go by what came back."""
        result, known = call.result, len(self.facts.reads) + len(self.facts.skill_uses)
        self.follow(event, call)
        if result is None or call.kind in ("skill", "write", "edit", "read"):
            return
        output = self.facts.events[result.event].text
        if known == len(self.facts.reads) + len(self.facts.skill_uses) and may_show_skill(event.text, output):
            for name, route in skills_shown(event, call, output).items():
                if name not in self.files.own_skills():
                    self.facts.skill_uses.append(SkillUse(name, "loaded", route, Evidence.of(event)))
                    self.facts.skill_text.add(result.event)

    def follow(self, event: Event, call: ToolCall) -> None:
        result = call.result
        if call.kind == "shell" and call.command is not None:
            self.facts.commands.append(Command(call.command, result.exit_code if result else None, event.number))
            if result and _may_touch_files(call.command):
                self.shell(event, call, result)
            elif result and (moved := _LEADING_CD.match(call.command)):
                self.follow_shell(event, result, moved[1])
        elif call.kind == "skill" and call.skill:
            outcome: Outcome = "loaded" if id(call) in self._announced else "failed"
            if result:
                outcome = _outcome(result, result.ok)
            self.facts.skill_uses.append(SkillUse(call.skill, outcome, "skill tool", Evidence.of(event)))
        elif call.kind == "read" and call.path and result:
            path = join_path(self.cwd, call.path)
            names = frontmatter_names(self.facts.events[result.event].text[:4000]) if is_skill_file(path) else []
            self.read(path, names[:1], _outcome(result, result.ok), "read tool", _span(event, call.path))
        elif call.kind in ("write", "edit") and result and result.ok:
            self.files.apply_call(call, self.cwd)

    def read(
        self, path: str, names: list[str], outcome: Outcome, how: Literal["read tool", "shell read"], evidence: Evidence
    ) -> None:
        """Record an attempt to read a file. `names` are those that its frontmatter was seen to give."""
        if outcome == "loaded" and "*/" not in path:
            self.facts.reads.append(FileRead(path, evidence, self.files.get(path).authored))
        if is_skill_file(path) and not self.files.has(path):
            for name in names or filter(None, [folder_name(path)]):
                self.facts.skill_uses.append(SkillUse(name, outcome, how, evidence))

    def shell(self, event: Event, call: ToolCall, result: ToolResult) -> None:
        script = Script(call.command or "", self.facts.events[result.event].text, result)
        base = join_path(self.cwd, call.cwd) if call.cwd else self.shell_cwd
        fed: dict[int, str | None] = {}
        for command, likely, sure in script.runs():
            cwd = join_path(base, command.cwd) if command.cwd else base
            for word in printed_files(command):
                self.shell_read(
                    script, command, word, cwd, sure, _span(event, script.text[command.start : command.end])
                )
            if not script.broke(command) and not result.denied and (likely or command.guard):
                given = fed.get(id(command)) if command.stdin is None else command.stdin
                fed[id(command.pipes_to)] = self.files.apply_command(command, given, cwd, likely)
            self.files.follow_inline(command.inline_code, likely)
        if script.commands:
            last = script.commands[-1]
            moved = last.program == "cd" and last.operands
            self.follow_shell(event, result, join_path(last.cwd, last.operands[0]) if moved else last.cwd)

    def follow_shell(self, event: Event, result: ToolResult, folder: str) -> None:
        if result.shell_folder is None or not result.ok or event.subagent:
            return
        if result.shell_folder == "reset" or "$" in folder:
            self.shell_cwd = self.cwd
        elif folder:
            self.shell_cwd = join_path(self.shell_cwd, folder)

    def shell_read(
        self, script: Script, command: SimpleCommand, word: str, cwd: str | None, sure: bool, evidence: Evidence
    ) -> None:
        path = join_path(None if word.startswith("*/") else cwd, word)
        if re.search(r"[*?$`]", word if folder_name(path) else path):
            if "skill" in (path + script.text).lower():
                own = self.files.own_skills()
                self.read(
                    "*/SKILL.md", [n for n in script.skills_seen if n not in own], "loaded", "shell read", evidence
                )
            if is_skill_file(path) or re.search(r"[$`]|[*?].*/", path):
                return  # only a glob in one folder says which files were read
        shown = not script.blames(word) and script.shows(command, path, sure)
        if shown or not script.result.ok or script.blames(word):
            names = script.names_of(path) if shown and is_skill_file(path) else []
            self.read(path, names, _outcome(script.result, shown), "shell read", evidence)

    def close_files(self) -> None:
        transcript, states = self.facts.transcript, self.files.changed()
        root = join_path(None, self.cwd).rstrip("/") + "/" if self.cwd else ""
        if transcript.metadata and transcript.metadata.files is not None:
            found = {join_path(self.cwd, path): content for path, content in sorted(transcript.metadata.files.items())}
            outside = {p: s for p, s in states.items() if root and p.startswith(("/", "~")) and not p.startswith(root)}
            states = {path: State(content, self.files.get(path).authored) for path, content in found.items()} | outside
        products = self.products()
        for path, state in states.items():
            relative, product = path.removeprefix(root), products.get(path)
            content = product.text if product else state.content
            text = f"[picture: {relative}]" if product and product.picture else content or ""
            event = Event(len(transcript.events), "file", text, path=path, product=product)
            transcript.events.append(event)
            self.facts.files[path] = WrittenFile(path, relative, content, event.number, state.authored)

    def products(self) -> dict[str, Product]:
        metadata = self.facts.transcript.metadata
        if not (metadata and metadata.products):
            return {}
        from skilljudge.core.files.products import read_if_kept

        return {join_path(self.cwd, path): read_if_kept(path, saved) for path, saved in metadata.products.items()}


class _SkillPass(_Pass):
    """Passes over the calls that can neither reach a skill's file nor move the shell."""

    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript)
        self._words = {"skill", "cd", "pushd"}  # and what the folders of the skills used so far may be called
        self._uses_seen = 0
        self._wrote_skill = False  # any command might then move it, and reading it back is no load

    def call(self, event: Event, call: ToolCall) -> None:
        if call.kind == "skill" or self._wrote_skill or self._may_matter(event, call):
            super().call(event, call)
            if not self._wrote_skill and "skill.md" in event.text.lower():
                self._wrote_skill = any(map(is_skill_file, self.files.states))

    def read(
        self, path: str, names: list[str], outcome: Outcome, how: Literal["read tool", "shell read"], evidence: Evidence
    ) -> None:
        super().read(path, names, outcome, how, evidence)
        if is_skill_file(path) and (folder := folder_name(path)):
            self._words.add(folder.lower())

    def _may_matter(self, event: Event, call: ToolCall) -> bool:
        self._words.update(use.name.rpartition(":")[2].lower() for use in self.facts.skill_uses[self._uses_seen :])
        self._uses_seen = len(self.facts.skill_uses)
        text = f"{call.path or event.text} {call.cwd} {self.shell_cwd} {self.cwd}".lower()
        for word in self._words:
            if word in text:
                return True
        return call.result is not None and may_show_skill(event.text, self.facts.events[call.result.event].text)

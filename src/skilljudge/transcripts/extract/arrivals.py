"""Skills whose text reached the model by a route that no command or tool name gives away. The text itself tells."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from skilljudge.core.errors import InputError
from skilljudge.core.events import Event, Evidence, ToolCall
from skilljudge.core.facts import Facts, Route, SkillUse
from skilljudge.core.files.text import read_text
from skilljudge.transcripts.extract.reads import folder_name, is_skill_file, names_with_a_body
from skilljudge.transcripts.extract.skill_text import searches_blindly, telling_lines
from skilljudge.transcripts.formats.builder import arguments_text
from skilljudge.transcripts.formats.vendors import embedded

if TYPE_CHECKING:
    from skilljudge.core.skills.model import Skill  # pydantic is slow to import

_SEARCH = re.compile(r"(?:\b[ef]?|_)(?:grep|rg|ag|ack|select-string|sls|findstr|search)(?:\b|_)", re.IGNORECASE)
_PATH = r"(?:[A-Za-z]:)?[^\s:]*[/\\][^\s:]*?\.\w{1,5}"
_HIT = re.compile(rf"(?:> )?({_PATH})(?::\d+:|-\d+-|:|-(?![^\s:]*:))(.*)")
_HEADING = re.compile(rf"(?:File: )?({_PATH}):?")
_NUMBERED = re.compile(r"\s*(?:L|Line )?\d+[:-] ?(.*)")
_SKILL_FILE = re.compile(r"""[^\s"'=]*SKILL\.md\b""", re.IGNORECASE)
# Not a skill's instructions: its frontmatter, a count, or what a search says of itself.
_NO_BODY = re.compile(r"\s.*|[\W\d]*|[a-z][\w-]*:(?: .*)?|\S+|(?:Found \d|No (?:match|file)|Exit code|[(<]).*")
_FRONTMATTER = re.compile(r"\A\s*---.*?\n---[^\n]*", re.DOTALL)
_LEAST_BODY = 20  # characters; a shorter text may turn up by chance
_LONGEST_HIT = 1000


def may_show_skill(call_text: str, output: str) -> bool:
    """A quick test, which nearly every output fails."""
    return "SKILL.md" in call_text or "SKILL.md" in output or ("---" in output and "description:" in output)


def skills_shown(event: Event, call: ToolCall, output: str) -> dict[str, Route]:
    """The skills in a call's output, by what a SKILL.md looks like: frontmatter and a body, or a search's hits."""
    output = _unescaped(output)
    shown: dict[str, Route] = {}
    for path, line in _search_hits(event, call, output):
        if is_skill_file(path) and not _NO_BODY.fullmatch(line) and (name := folder_name(path)):
            shown[name] = "search"
    # Other Markdown files have such frontmatter too, and a skill's body may hold an example of one.
    if ".md" not in event.text or "skill" in event.text.lower():
        for position, name in enumerate(names_with_a_body(output)):
            if position == 0 or f"{name}/SKILL.md" in output.replace("\\", "/"):
                shown.setdefault(name, _route(call))
    return shown


def searched_files(facts: Facts) -> list[str]:
    """The files of which a search showed some words."""
    found: dict[str, None] = {}
    for event in facts.calls:
        if event.call and event.call.result:
            hits = _search_hits(event, event.call, facts.events[event.call.result.event].text)
            found |= {path: None for path, line in hits if line.strip() and not line.isdigit()}
    return list(found)


def _search_hits(event: Event, call: ToolCall, output: str) -> Iterator[tuple[str, str]]:
    """Each line that a search printed, with its file. That stands before the line, above it, or in the call."""
    if not _is_search(call):
        return
    named = _SKILL_FILE.findall(event.text)
    is_alone = call.result and call.result.ok and not re.search(r"[;&\n]", call.command or "")
    only_file = named[0] if len(named) == 1 and is_alone else None
    heading = None
    for whole_line in output.split("\n"):
        line = whole_line[:_LONGEST_HIT].rstrip()
        if found := _HEADING.fullmatch(line):
            heading = found[1]
        elif found := _HIT.fullmatch(line):
            yield found[1], found[2]
        elif (found := _NUMBERED.fullmatch(line)) and (path := heading or only_file):
            yield path, found[1]
        elif only_file and "SKILL.md" not in line:
            yield only_file, line


def with_known_skills(facts: Facts, skills: Sequence["Skill"], query: str) -> Facts:
    """The facts, with a load of each of the suite's skills whose own lines came before the model."""
    lines = {skill.name: _lines_of(skill) for skill in skills if not skill.bundle}
    owners = Counter(line for own in lines.values() for line in own)
    if not owners:
        return facts
    short = [line for line in owners if not telling_lines(line)]
    written = _Written(facts, query)
    read_by_name = {read.evidence.event for read in facts.reads}
    calls = {id(event.call): event for event in facts.calls}
    facts = replace(facts, skill_uses=list(facts.skill_uses), skill_text=set(facts.skill_text))
    for event in facts.events:
        if event.kind not in ("tool_result", "notice", "user"):
            continue
        text = _unescaped(event.text)
        seen = (telling_lines(text) & owners.keys()) | {line for line in short if line in text}
        seen = {line for line in seen if not written.before(line, event)}
        if not seen:
            continue
        facts.skill_text.add(event.number)
        asked = calls.get(id(event.call))
        if event.call and event.call.kind in ("skill", "write", "edit"):
            continue
        # A project's own files may share a few lines with a skill. Only where no file is named is one line enough.
        unnamed = asked is not None and asked.number not in read_by_name and searches_blindly(asked.text)
        for skill in skills:
            own = {line for line in lines.get(skill.name, ()) if owners[line] == 1}
            enough = 1 if unnamed else len(own) / 2
            if own and len(own & seen) >= enough and not any(map(facts.load_of, skill.names)):
                facts.skill_uses.append(SkillUse(skill.name, "loaded", _route(event.call), Evidence.of(asked or event)))
    return facts


class _Written:
    """What the user asked and the agent wrote. A line that was there first is not the skill's arriving."""

    def __init__(self, facts: Facts, query: str) -> None:
        self._query, self._calls = query, facts.calls
        self._first: dict[str, int | None] = {}

    def before(self, line: str, event: Event) -> bool:
        if line not in self._first:
            self._first[line] = next((call.number for call in self._calls if line in call.text), None)
        first = self._first[line]
        return line in self._query or (first is not None and first < event.number)


def _lines_of(skill: "Skill") -> frozenset[str]:
    with suppress(OSError, InputError):
        return _body_lines(skill.file, skill.file.stat().st_mtime_ns, skill.description)
    return frozenset()


@lru_cache(maxsize=1024)
def _body_lines(file: Path, modified: int, description: str) -> frozenset[str]:
    """What a skill is known by. Its code is what any project may hold, and its description is always on offer."""
    body = _FRONTMATTER.sub("", read_text(file)).strip()
    prose = "\n".join(body.split("```")[::2])
    lines = {line for line in telling_lines(prose) if len(set(line)) > 10}
    longest = max(map(str.strip, prose.split("\n")), key=len)
    if not lines and len(longest) >= _LEAST_BODY:
        lines = {longest}
    return frozenset(line for line in lines if line not in description)


def _unescaped(output: str) -> str:
    """A tool may wrap a text in JSON."""
    with suppress(InputError):
        return arguments_text(embedded(output))
    return output


def _is_search(call: ToolCall) -> bool:
    return bool(_SEARCH.search(call.command or call.name))


def _route(call: ToolCall | None) -> Route:
    if call is None:
        return "forced"
    if _is_search(call):
        return "search"
    routes: dict[str, Route] = {"shell": "shell read", "read": "read tool"}
    return routes.get(call.kind, "tool call")

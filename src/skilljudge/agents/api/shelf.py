"""`SKILL.md` skills for the `api` agent: a catalog, and two tools that reach only into the staged copies."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skilljudge.agents.api.chats import Tool
from skilljudge.core.files.text import MEGABYTE, decode
from skilljudge.core.skills.model import Skill
from skilljudge.core.tools import Answer
from skilljudge.sandbox.paths import read_plain_file

_MOST_LISTED = 200


def _tool(name: str, description: str, argument: str) -> Tool:
    return Tool(
        name, description, {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    )


_LOAD = _tool("load_skill", "Load a skill's instructions by its name.", "name")
_READ = _tool("read_file", "Read one of a skill's files, by the path that load_skill listed.", "path")


class Shelf:
    def __init__(self, skills: Sequence[Skill], workspace: Path, folder: str) -> None:
        self.skills = [s for s in skills if not s.bundle and s.frontmatter.get("disable-model-invocation") is not True]
        self.tools = (_LOAD, _READ) if self.skills else ()
        self._workspace, self._folder = workspace, workspace / folder

    @property
    def catalog(self) -> str:
        if not self.skills:
            return ""
        lines = (f"- {skill.name}: {' '.join(skill.description.split())}" for skill in self.skills)
        return "\n".join([f"# Skills\n\nWhen one of these fits the task, get it with {_LOAD.name} first.\n", *lines])

    def call(self, tool: str, arguments: Any) -> Answer | None:
        """None if the tool is not one of these."""
        given = arguments if isinstance(arguments, dict) else {}
        if self.skills and tool == _LOAD.name:
            return self._load(str(given.get("name")))
        if self.skills and tool == _READ.name:
            return self._read(str(given.get("path")))
        return None

    def _load(self, name: str) -> Answer:
        skill = next((skill for skill in self.skills if name in skill.names), None)
        if skill is None:
            return Answer(f"Error: unknown skill {name}.", failed=True)
        page = self._folder / skill.folder.name / skill.file_name
        answer = self._read(str(page))
        others = sorted(file for file in page.parent.rglob("*") if file.is_file() and file != page)
        if answer.failed or not others:
            return answer
        listed = (file.relative_to(self._workspace).as_posix() for file in others[:_MOST_LISTED])
        return Answer("\n".join([answer.text, f"Its other files, for {_READ.name}:", *listed]))

    def _read(self, path: str) -> Answer:
        file = Path(os.path.normpath(self._workspace / path))
        content = None
        if file.is_relative_to(self._folder) and "\0" not in path:
            content = read_plain_file(self._folder, file.relative_to(self._folder), MEGABYTE)
        if content is None or b"\0" in content:
            return Answer(f"Error: {path} is not a text file of a skill, of 1 MB or less.", failed=True)
        return Answer(decode(content))

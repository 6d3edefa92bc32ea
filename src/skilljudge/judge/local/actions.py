"""Tool calls and files in plain words. The model knows prose, and `file_path: a.py` tells it nothing."""

import re

from skilljudge.judge.base import Passage

_ARGUMENT = re.compile(r"(\w+): ")
_LANGUAGES = {
    "py": "Python", "js": "JavaScript", "jsx": "JavaScript", "ts": "TypeScript", "tsx": "TypeScript", "rs": "Rust",
    "rb": "Ruby", "kt": "Kotlin", "cs": "C#", "sh": "shell", "go": "Go", "java": "Java", "scala": "Scala",
}  # fmt: skip


def tool_of(passage: Passage) -> str:
    return passage.label.partition(",")[0]


def writes_file(passage: Passage) -> bool:
    return passage.tool in ("write", "edit")


def came_to_nothing(passage: Passage) -> bool:
    """A command that failed was still run, but a file that could not be read was not read."""
    failed = passage.label.endswith(", failed") and passage.tool != "shell"
    return passage.role == "call" and (failed or passage.label.endswith(", denied"))


def introduction(passage: Passage) -> str:
    """What the agent did in this passage, as the start of a sentence. Nothing for a message."""
    if passage.role == "file":
        return f"The assistant writes the {_kind(passage.label)} {passage.label.rpartition('/')[2]}:"
    if passage.role != "call":
        return ""
    tool, head = tool_of(passage), passage.text[:300]
    if passage.tool == "skill":
        return "The assistant invokes and loads the skill"
    if passage.tool == "shell":
        script = re.search(r"\b(?:python3?|node|bash|ruby) +\S*(\.\w+)\b", head)
        what = f"the {_kind(script[1])} in the command" if script else "the command"
        return f"The assistant uses {tool} to run and execute {what}:"
    if passage.tool == "read":
        return f"The assistant uses the {tool} tool to read and load the {_kind(head)}"
    if writes_file(passage):
        return f"The assistant uses the {tool} tool to create and write the {_kind(head)}"
    return f"The assistant calls the {tool} tool:"


def without_argument_name(line: str) -> str:
    found = _ARGUMENT.match(line)
    return line[found.end() :] if found and found[1] in ("command", "cmd", "file_path", "path", "skill") else line


def _kind(path: str) -> str:
    suffix = found[1].lower() if (found := re.search(r"\.(\w+)$", path.partition("\n")[0])) else ""
    return f"{_LANGUAGES[suffix]} source file or script" if suffix in _LANGUAGES else f"{suffix} file".lstrip()

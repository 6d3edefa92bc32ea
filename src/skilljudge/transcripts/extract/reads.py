"""Which files a shell command put before the model, and which skills those were."""

import posixpath
import re

from skilljudge.transcripts.extract.shell import SimpleCommand

# Programs that print a file, with their options that take a value.
READERS = {
    **dict.fromkeys(("cat", "tac", "less", "more", "strings"), ()),
    **dict.fromkeys(("head", "tail"), ("-n", "-c", "--lines", "--bytes")),
    **dict.fromkeys(("bat", "batcat"), ("-r", "-l", "--line-range", "--language", "--style")),
    **dict.fromkeys(("Get-Content", "gc"), ("-TotalCount", "-Head", "-Tail", "-First", "-Encoding")),
    "nl": ("-b", "-w", "-s", "-n", "-v"),
    "sed": ("-e", "-f", "--expression"),
    "awk": ("-F", "-v", "-f"),
}
_PASS_THROUGH = {"tee", "fold", "fmt", "tr", "cut", "Select-Object", "Out-String"}
_SED_PRINTS_LINES = re.compile(r"(?:[\d,$+ ]*[pqd]?;?)*+|/.*/,.*[pd]|\d+,/.*/[pd]", re.DOTALL)
_AWK_PRINTS_LINES = re.compile(r"(?:[\d\s<>=&|()]|F?NR)*+(?:\{\s*print[^}]*\})?\s*")
_LINE_PREFIX = r"(?:[ \t]*\d+(?:\t|→|[:|.] ?)|\+)?"  # a line's number, or a diff's mark
_NEXT_LINES = rf"(?:[^\n]*\n){{0,12}}?{_LINE_PREFIX}"
_FRONTMATTER_NAME = re.compile(
    rf"""---\r?\n(?={_NEXT_LINES}description:){_NEXT_LINES}name:[ \t]*["']?([\w.:-]+)["']?[ \t\r]*$""", re.MULTILINE
)
_BODY = re.compile(
    rf"(?>(?:[^\n]*\n){{1,60}}?{_LINE_PREFIX}---[ \r]*\n)"
    rf"(?:{_LINE_PREFIX}[ \r]*\n)*+(?!---|==>|[^\n]*SKILL\.md)[^\n]*\w"
)


def is_skill_file(path: str) -> bool:
    return path[-9:].replace("\\", "/").lower() in ("skill.md", "/skill.md")


def frontmatter_names(output: str) -> list[str]:
    """The names of the skills whose frontmatter is in a tool's output."""
    return _FRONTMATTER_NAME.findall(output) if "description:" in output else []


def names_with_a_body(output: str) -> list[str]:
    """As `frontmatter_names`, without the skills that are only listed."""
    return [found[1] for found in _FRONTMATTER_NAME.finditer(output) if _BODY.match(output, found.end())]


def folder_name(path: str) -> str | None:
    """The name of the folder that holds a file, if the path spells it out."""
    name = posixpath.basename(posixpath.dirname(path.replace("\\", "/")))
    return name if name.strip(".~") and not re.search(r"[$*?{`]", name) else None


def printed_files(command: SimpleCommand) -> list[str]:
    """The files whose text the command shows, as it names them. A search, a count or a copy shows none."""
    if command.program in ("find", "xargs"):
        named = [word for word in command.argv if is_skill_file(word)] or ["*"]
        return [f"*/{named[0]}"] if not READERS.keys().isdisjoint(command.argv) and _is_shown(command) else []
    if code := command.inline_code:
        # Only the frontmatter in the output can tell that a program printed the file.
        return ["*/SKILL.md"] if "SKILL.md" in code and _is_shown(command) else []
    if command.program not in READERS or command.captured or not _is_shown(command):
        return []
    files = _files(command)
    return [] if files is None else [name for word in files + command.inputs for name in _alternatives(word)]


def _files(command: SimpleCommand) -> list[str] | None:
    """A reader's operands, or None if it picks lines by what they say, or writes."""
    program, words, scripts, files = command.program, iter(command.argv[1:]), [], []
    for word in words:
        if word in READERS[program]:
            value = next(words, "")
            scripts += [value] if word in ("-e", "--expression", "-f") else []
        elif program == "sed" and re.match(r"-[a-zA-Z]{0,3}i|--in-place", word):
            return None
        elif not word.startswith(("-", "+")):
            files.append(word)
    if program not in ("sed", "awk"):
        return files
    scripts = scripts or ([files.pop(0)] if files else [])
    if program == "sed" and not any(re.fullmatch("-[a-zA-Z]*n[a-zA-Z]*|--quiet", word) for word in command.argv):
        return files
    prints_lines = _SED_PRINTS_LINES if program == "sed" else _AWK_PRINTS_LINES
    return files if all(prints_lines.fullmatch(script[:200]) for script in scripts) else None


def _is_shown(command: SimpleCommand) -> bool:
    while not command.outputs:
        if command.pipes_to is None:
            return True
        command = command.pipes_to
        if command.program not in _PASS_THROUGH and (command.program not in READERS or _files(command) is None):
            break
    return False


def _alternatives(word: str) -> list[str]:
    """`a/{b,c}.md` names two files."""
    found = re.search(r"(?<!\$)\{([^{}]*,[^{}]*)\}", word) if "{" in word else None
    return [word[: found.start()] + part + word[found.end() :] for part in found[1].split(",")] if found else [word]

"""Telling code that is meant to run from fragments and from examples of what not to write."""

import re
import textwrap
from difflib import SequenceMatcher

_COMMENT = r"(?://+|#+|/\*+|\{/\*)[ \t]*"
_DOTS = re.compile(r"^[ \t]*(?:\.\.\.|…),?[ \t]*$|(?<=[{(\[,])[ \t]?(?:\.\.\.|…)[ \t]?(?=[})\]])", re.M)
_ELISION = re.compile(rf"^[ \t]*(?:{_COMMENT}(?:\.\.\.|…)|…)|/\* ?(?:\.\.\.|…)|{_DOTS.pattern}", re.M)
_PYTHON_ELISION = re.compile(r"^[ \t]*#+[ \t]*(?:\.\.\.|…)|^\.\.\.[ \t]*$|^>>> ", re.M)
_KEEPS_THE_REST = re.compile(
    rf"^[ \t]*{_COMMENT}(?:(?:\.\.\.|…).*\b(?:existing|unchanged|rest|same|previous|as before|other)\b"
    r"|(?:the )?rest of .*(?:unchanged|same|as before)|existing code)",
    re.M | re.I,
)
_MIDWAY = re.compile(r"[.)\]{}?|&,]|(?:else|elif|except|catch|finally|case|return|yield)\b|[\w\"']+:[ \t].*,$")
_WRONG = re.compile(
    rf"{_COMMENT}(?:[❌✗✘🚫⛔👎]|(?:wrong|bad|incorrect|broken|before|old|avoid|deprecated|don['’]t|anti-?pattern)"
    r"(?: way| code| example| api)?[ \t]*(?:$|[:(—–!]|- )|(?:don['’]t|do not|never) do this)",
    re.I,
)
_RIGHT = re.compile(
    rf"{_COMMENT}(?:[✅✓✔👍]|(?:right|good|correct|fixed|after|new|better|do|instead)"
    r"(?: way| code| example| api| this)?[ \t]*(?:$|[:(—–!]|- ))",
    re.I,
)
_WRONG_LABEL = re.compile(
    r"[\W\d]*[❌✗✘🚫⛔👎]|[\W\d]*(?:wrong|bad|incorrect|broken|before|old|avoid|deprecated|don['’]t|anti-?pattern)"
    r"(?: way| code| example| api| version)?(?: \([^)]*\))?\W*$",
    re.I,
)
_WRONG_SENTENCE = re.compile(
    r"\b(?:(?:don['’]t|do not|never) (?:do|write|use) (?:it like )?this|avoid this|instead of(?: this)?\W*$"
    r"|no longer (?:works|compiles)|(?:won['’]t|will not|does not|doesn['’]t) (?:work|compile)"
    r"|this is (?:wrong|incorrect|broken)|common mistake)",
    re.I,
)
_REMEDY = re.compile(r"\b(?:instead(?! of)|fix\w*|correct\w*|so|use|replace\w*|should)\b|[✅✓✔]", re.I)
_REPLACES = re.compile(
    r"\b(?:change (?:it|this|that) to|replace (?:it|this|that) with|fixed|corrected|should (?:be|read)|becomes)\b"
    r"|^\W*(?:to|with|after)\W*$",
    re.I | re.M,
)
_PROMPT = re.compile(r"^[ \t]*(?:(?:\(\S+\) )?\S+@\S+(?: \S+)? ?[$#%]|[$%❯]|PS [^>\n]*>) ", re.M)
_IMPORT = re.compile(r"^(?:import\b|from \S+ import\b|(?:pub )?use \w|#!\[|.*\brequire\()", re.M)
_DEFINITION = re.compile(
    r"^(?:(?:export|default|async|abstract|declare|pub(?:\(\w+\))?) )*"
    r"(?:function\*?|class|interface|type|enum|const|let|var|def|fn|struct|trait|mod|static) (\w+)",
    re.M,
)
_IMPORTED = re.compile(
    r"^(?:import ([^;'\"]{1,2000}?) from|(?:const|let) (\{[^}]*\})|use [\w:]*::([^;]{1,2000});)", re.M
)


def is_fragment(code: str, language: str | None, *, named: bool) -> bool:
    """Whether a block is a piece of some file. One with a name may elide a detail and still be the file."""
    return bool(_KEEPS_THE_REST.search(code)) or (not named and elides(code, language)) or starts_midway(code, language)


def elides(code: str, language: str | None) -> bool:
    """Whether it leaves something to the reader, as with `// ...`."""
    return bool(_KEEPS_THE_REST.search(code) or (_PYTHON_ELISION if language == "python" else _ELISION).search(code))


def without_dots(code: str) -> str:
    """`f({ ... })` as `f({})`, so that the rest can be parsed."""
    return _DOTS.sub("", code)


def starts_midway(code: str, language: str | None) -> bool:
    lines = (line.strip() for line in textwrap.dedent(code).split("\n"))
    first = next((line for line in lines if line and not re.match(r"//|#(?![\[!])|/?\*", line)), "")
    if language in ("json", "yaml", "toml", "shell", None):
        return not first or (language == "json" and bool(re.match(r'"[^"]*"\s*:', first)))
    return not first or bool(_MIDWAY.match(first))


def is_introduced_as_wrong(lead_in: str) -> bool:
    """Whether the words just above a block say that it shows a mistake."""
    lines = lead_in.strip().split("\n")
    last = re.split(r"(?<=[.!?])\s+", lines[-1])[-1]
    if warning := _WRONG_SENTENCE.search(last):
        return not _REMEDY.search(last, warning.end())
    return any(_WRONG_LABEL.match(line) for line in (lines[0], lines[-1])) and not _REMEDY.search(lines[-1])


def is_corrected(code: str, by: str, lead_in: str) -> bool:
    """Whether the next block is this one put right. Then this one only quotes a mistake."""
    if not _REPLACES.search(lead_in):
        return False
    before, after = (re.findall(r"\w+", text)[:500] for text in (code, by))
    return SequenceMatcher(None, before, after).ratio() > 0.6


def is_crossed_out(code: str) -> bool:
    """Whether it opens with a comment that is a sign such as a cross, which no wording can be mistaken for."""
    return bool(re.match(rf"\s*{_COMMENT}[❌✗✘🚫⛔👎]", code))


def marks_right_code(code: str) -> bool:
    """Whether a comment says that it is the right half of a pair."""
    return any(_RIGHT.match(line) for line in code.split("\n"))


def without_wrong_parts(code: str) -> str:
    """The code with blank lines where its comments mark it as wrong, so that the rest keeps its line numbers."""
    lines = code.split("\n")
    paired = marks_right_code(code)
    wrong = started = False
    for number, line in enumerate(lines):
        if _WRONG.match(line) and (paired or not started):
            wrong = True
        elif _RIGHT.match(line):
            wrong = False
        started = started or bool(line.strip() and not re.match(_COMMENT, line))
        lines[number] = "" if wrong else line
    return "\n".join(lines)


def without_output(session: str) -> str:
    """Among prompts, the other lines are output. They are left blank, so that the commands keep their lines."""
    if session.startswith("#!") or not _PROMPT.search(session):
        return session
    lines, goes_on = [], False
    for line in session.split("\n"):
        lines.append(_PROMPT.sub("", line) if goes_on or _PROMPT.match(line) else "")
        goes_on = lines[-1].endswith("\\")
    return "\n".join(lines)


def has_imports(code: str) -> bool:
    return bool(_IMPORT.search(code))


def is_module(code: str) -> bool:
    """Whether JavaScript or TypeScript imports or defines something, and so is more than a few statements."""
    return has_imports(code) or bool(re.search(r"^(export|(async )?function|class|interface)\b", code, re.M))


def defined_names(code: str) -> set[str]:
    """What the code defines at its top level."""
    return set(_DEFINITION.findall(code))


def declared_names(code: str) -> set[str]:
    """What it defines or imports."""
    imported = " ".join(part for parts in _IMPORTED.findall(code) for part in parts)
    return defined_names(code) | (set(re.findall(r"\w+", imported)) - {"as", "type", "self"})


def is_excerpt(code: str, of: str) -> bool:
    """Whether the block only repeats lines of the other."""
    lines = {line.strip() for line in of.split("\n")}
    return all(line.strip() in lines for line in code.split("\n") if line.strip() and not line.startswith(("//", "# ")))

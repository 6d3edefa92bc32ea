"""Assertions about the skill itself, which no run without it could pass."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from skilljudge.core.scenario import Assertion
from skilljudge.core.skills.model import Skill, staged_files

_USE = (
    r"(?:load|invok|consult|activat|trigger|call|us|read|open|launch|select|pick|appl(?:y|i))(?:e?s|e?d|e|ing)?"
    r"|(?:start|begin)(?:s|ed)? (?:from|with)|rout(?:es?|ed) to|refer(?:s|red)? to|draws? on|runs?|ran|execut(?:es?|ed)"
)
_NAME_WORD = r"(?!(?:of|for|to|in|with|as|that|about|and|an?|new|soft|hard)\b)[\w:/.@+-]+"
_FILE = r"[\w./-]*\w\.[a-z]\w{0,5}\b"
_SKILL_FILE = rf"skill\.md|(?:[\w./-]*\bskills/|references?/){_FILE}|companion (?:file|doc\w*)"
_NEEDS_SKILL = re.compile(
    rf"\b(?:{_USE}) (?:(?:both|the|an?|its|this) )*(?:{_NAME_WORD} (?:and |or )?){{0,3}}"
    r"skill\b(?![-_/.]\w| (?:level|set)s?\b)"
    rf"|\b(?:load|invok|consult|activat|trigger)\w* (?:(?:both|the) )*(?:{_NAME_WORD} (?:and |or )?){{0,3}}skills\b"
    rf"|\b(?:read|open|consult|load|check|follow|look)\w* (?:\S+ ){{0,5}}?\(?(?:{_SKILL_FILE})"
    rf"|\b(?:{_USE}) (?:\S+ ){{1,4}}(?:from|of|bundled with) the (?:{_NAME_WORD} )?skill\b"
    rf"|(?:\bskills?|{_SKILL_FILE})\)? (?:(?:is|are|was|were|gets?|should be|must be|has been) (?:\w+ly )?"
    r"(?:loaded|invoked|consulted|activated|triggered|used|read|called|opened)"
    r"|(?:should |must )?(?:loads?|triggers?|fires?|activates?|triggered|activated|loaded|invoked)"
    r"(?=\W*$| (?:for|on|when|first|correctly|and|before)\b))"
    r"|(?:调用|加载|触发|激活|读取|查阅)[^，。；]{0,40}(?:技能|skill)"
    r"|スキルを(?:読み込|呼び出|使|参照)"
)
_NEGATION = re.compile(r"\b(?:no|not|never|none|neither|without|avoid\w*|rather than|instead of)\b|n't\b|[不未没]")
_CLAUSE_END = re.compile(r"[;,.] |[，。；]| but ")
_ALTERNATIVE = re.compile(r",? (?:rather than|instead of) [^,;]*$")
_ONLY_READING = re.compile(
    r"(?:the agent )?(?:reads?|opens?|opened|consults?|consulted|loads?|loaded) (?:the |its )?(?:skill's )?"
    rf"(?:(?P<bare>{_FILE})(?: companion)?(?: file)?"
    rf"|(?:(?P<topic>[\w-]+(?: [\w-]+)?) )?(?:companion|reference) (?:file|doc|document)"
    rf"(?:,? \(?(?P<path>{_FILE})\)?)?)"
    r"(?: (?:of|from|in) the (?:[\w-]+ )?skill)?"
)
_NO_SKILL = re.compile(
    r"(?:no (?:\w+ )?skills? (?:loads?|triggers?|fires?|(?:is|are) (?:loaded|invoked|triggered|used))"
    r"|(?:does not|doesn't|never) (?:load|invoke|trigger|use)s? any (?:\w+ )?skills?)"
    r"(?: (?:for|on) (?:this|the) [\w -]{1,30}(?:query|request|prompt|question)| (?:for|on) this \w+)?"
)


@dataclass(frozen=True)
class Companion:
    """One file of one skill."""

    skill: str
    path: str  # below the skill's folder


def _plain(text: str) -> str:
    return " ".join(re.sub(r'[`*"“”]', "", text).replace("’", "'").lower().split()).rstrip(".")


def is_skilled_only(assertion: Assertion, skill_names: Iterable[str]) -> bool:
    """Whether it says that a skill is loaded, invoked or consulted, or that its companion file is read."""
    if assertion.skilled_only is not None:
        return assertion.skilled_only
    text = _plain(assertion.text)
    mentions = list(_NEEDS_SKILL.finditer(text))
    if names := "|".join(re.escape(name.lower()) for name in skill_names if name.lower() in text):
        # A skill may be called "data", so after a bare name the phrase must end: "Loads data from disk" is no load.
        by_name = (
            rf"\b(?:consult(?:s|ed)?|invok(?:es?|ed)|activat(?:es?|ed)) /?(?:{names})(?=$|[,;]| (?:for|to|and|first)\b)"
        )
        mentions += re.finditer(rf"{by_name}|\b(?:read|open|consult)\w* (?:the )?(?:{names})/{_FILE}(?<=\.md)", text)
    return any(not _NEGATION.search(_CLAUSE_END.split(text[: found.end()])[-1]) for found in mentions)


def says_no_skill_loads(assertion: Assertion) -> bool:
    """Whether it says that, and nothing more."""
    return _NO_SKILL.fullmatch(_plain(assertion.text)) is not None


def companion_named(assertion: Assertion, wanted: Sequence[str], skills: Sequence[Skill]) -> Companion | None:
    """The file, where the assertion says only that it is read and names one file of a skill beyond doubt."""
    found = _ONLY_READING.fullmatch(_ALTERNATIVE.sub("", _plain(assertion.text)))
    if not found or assertion.forbids:
        return None
    path = (found["bare"] or found["path"] or "").removeprefix("./")
    if spelled_out := re.search(r"(?:^|/)skills/([^/]+)/(.+)", path):
        return Companion(spelled_out[1], spelled_out[2])
    topic = (found["topic"] or "").replace(" ", "-")
    for pool in ([skill for skill in skills if set(skill.names) & set(wanted)], skills):
        files = [file for skill in pool for file in _companions(skill) if _is_named(file, path, topic)]
        if files:
            return files[0] if len(files) == 1 else None
    return None


def _companions(skill: Skill) -> list[Companion]:
    relative = (file.relative_to(skill.folder) if file.is_absolute() else file for file in staged_files(skill))
    return [Companion(skill.folder.name, path.as_posix()) for path in relative if path.name.lower() != "skill.md"]


def _is_named(file: Companion, path: str, topic: str) -> bool:
    if path:
        return f"/{file.skill}/{file.path}".lower().endswith(f"/{path}")
    return PurePosixPath(file.path).stem.lower().replace("_", "-") == topic.replace("_", "-")

"""Assertions about the skill itself, which no run without it could pass."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from skilljudge.core.scenario import Assertion
from skilljudge.core.skills.model import Skill, staged_files

_NAME_WORD = r"(?!(?:of|for|to|in|with|as|that|about|and|an?|new)\b)[\w:/.@+-]+"
_FILE = r"[\w./-]*\w\.[a-z]\w{0,5}\b"
_SKILL_FILE = rf"(?:(?:[\w./-]*\bskills/|references?/){_FILE}|skill\.md|(?:[\w-]+ ){{0,2}}companion (?:file|doc\w*))"
_LOADS = r"(?:(?:load|invok|consult|activat|trigger)(?:e?s|e?d|e)?|start(?:s|ed)? from)"
_PHRASE_ENDS = r"(?=$|[,;:.]| [(—-]| (?:to|for|and|or|before|first|when|rather|instead)\b)"
_PLAINLY_NEEDS_SKILL = re.compile(
    rf"(?:(?:the )?agent )?(?:{_LOADS} (?:both )?(?:the |its )?(?:{_NAME_WORD} ){{0,2}}skill{_PHRASE_ENDS}"
    rf"|(?:reads?|opens?|opened|consults?|consulted) (?:the |its )?{_SKILL_FILE}"
    rf"|(?:runs?|ran|reads?|uses?|used) {_FILE} from the skill{_PHRASE_ENDS})"
    rf"|(?:the )?(?:{_NAME_WORD} )?skill (?:(?:is|was|should be) (?:loaded|invoked|activated|triggered)"
    rf"|should (?:load|trigger)|triggers|activates)(?={_PHRASE_ENDS}| on )"
    r"|(?:调用|加载|触发)了?[^，。；]{0,40}技能$"
)
_SPEAKS_OF_A_SKILL = re.compile(r"skill|companion|bundled|\breferences?/|技能|スキル|스킬|навык|habilidad|compétence")
_SKILL_AS_THE_ACTOR = re.compile(r"^(?:the )?skill (?!is\b|was\b|should\b|must\b|gets\b|has\b|load|fire|trigger|activ)")
_DENIES_A_LOAD = re.compile(
    rf"(?:(?:the )?agent )?(?:does not|doesn't|did not|never) (?:{_LOADS}|uses?) [^,;]*$|no [\w -]*skills? "
)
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


def is_skilled_only(assertion: Assertion, skill_names: Iterable[str]) -> bool | None:
    """Whether it says that a skill is loaded, or that its companion file is read. None: its wording leaves doubt."""
    if assertion.skilled_only is not None:
        return assertion.skilled_only
    text = _plain(assertion.text)
    if _PLAINLY_NEEDS_SKILL.match(text):
        return True
    if _DENIES_A_LOAD.match(text):
        return False
    for name in (re.escape(name.lower()) for name in skill_names if name.lower() in text):
        uses_it = rf"(?:{_LOADS}|uses?|used|calls?|called|reads?) (?:the )?{name} skill|(?:consults|invokes) /?{name}"
        if re.match(rf"(?:(?:the )?agent )?(?:{uses_it}){_PHRASE_ENDS}", text):
            return True
        if re.search(rf"\b{_LOADS} /?{name}{_PHRASE_ENDS}|\b{name}/{_FILE}", text):
            return None
    return None if _SPEAKS_OF_A_SKILL.search(_SKILL_AS_THE_ACTOR.sub("", text)) else False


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

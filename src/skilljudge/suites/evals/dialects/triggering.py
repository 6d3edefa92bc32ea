"""How other dialects say which skills should load."""

from skilljudge.suites.evals.dialects.common import read_rule
from skilljudge.suites.evals.draft import Draft
from skilljudge.suites.evals.entry import Entry
from skilljudge.suites.source import Source

_SHOULD = ("should_trigger", "should_activate", "expect_activation", "expected_trigger", "should_use_skill")
_SHOULD_NOT = ("should_not_trigger", "negative")
_EXPECTED = ("expected_skill", "expected_skills", "skills")
_NO_SKILL = {"none", "null"}

TRIGGER_KEYS = (*_SHOULD, "should_not_trigger", "expected_skill", "expected_skills")


def read_triggering(draft: Draft, case: Entry, top: Entry, source: Source) -> None:
    """Unless a case says otherwise, the skill that its file is about should load."""
    in_file = _named_by(top)
    named = case.names("skill_name", "skill") or in_file
    subjects = [name for name in map(source.skill_under_test, named or [""]) if name]
    expected = [name for name in case.names(*_EXPECTED) if name.lower() not in _NO_SKILL]
    acceptable = case.names("acceptable_skills")
    if forbidden := case.names("forbidden_skills"):
        draft.rules.append(read_rule(case, {"type": "skill_not_loaded", "skills": forbidden}))
    should = _should_trigger(case)
    if should is None and case.has("expected_skill") and not expected:
        should = False
    if should is False:
        _set_negative(
            draft, case, subjects or expected, [name for name in expected if name not in subjects and subjects]
        )
    elif acceptable:
        any_of = list(dict.fromkeys([*(expected or subjects), *acceptable]))
        draft.rules.append(read_rule(case, {"type": "skill_loaded", "skills": any_of}))
    elif expected or subjects:
        draft.values["skills"] = expected or subjects
    elif should:
        reason = "the file does not say which skill should load. Name that skill's folder with --skills"
        draft.cannot("The skill loads", reason, "trigger")


def _named_by(top: Entry) -> list[str]:
    given = [name for name in ("skill_name", "skill", "skills") if not isinstance(top.peek(name), dict)]
    return next(filter(None, [top.names(name) for name in given]), [])


def _should_trigger(case: Entry) -> bool | None:
    should, should_not = case.flag(*_SHOULD), case.flag(*_SHOULD_NOT)
    if should is not None and should == should_not:
        raise case.error(f'"{case.key(*_SHOULD)}" and "{case.key(*_SHOULD_NOT)}" disagree. Keep one', *_SHOULD[:1])
    return False if should_not else should


def _set_negative(draft: Draft, case: Entry, banned: list[str], instead: list[str]) -> None:
    """A near miss is about one skill. Another of the suite may rightly take it."""
    if instead:
        draft.values["skills"] = instead
        draft.rules.append(read_rule(case, {"type": "skill_not_loaded", "skills": banned}))
    else:
        draft.values["negative"] = True
        draft.must_not_load = [] if case.flag("negative") else banned

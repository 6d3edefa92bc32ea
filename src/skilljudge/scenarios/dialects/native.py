"""Our own format, which takes in the scenario JSON of Anthropic's authoring guide. Its message is under `query`."""

from skilljudge.scenarios.dialects.common import read_assertion, read_files, read_rule
from skilljudge.scenarios.dialects.layout import QUERY_KEYS, Layout, find_cases
from skilljudge.scenarios.dialects.typed import add_claims
from skilljudge.scenarios.draft import Draft, build, build_cases
from skilljudge.scenarios.entry import Entry, is_typo, plain_key
from skilljudge.scenarios.model import Scenario
from skilljudge.scenarios.source import Source
from skilljudge.scenarios.spec import CaseSpec

_LISTS = ("machine_checkable", "follow_ups", "setup")
_NAMES = ("skills", "packages", "tags")
_TELLING_KEYS = ("expected_behavior", "machine_checkable")
_OTHERS_KEYS = ("should_trigger", "expected_skill", "expected_skills", "expected_output", *QUERY_KEYS[1:3])
_REAL_KEYS = [key for key in CaseSpec.model_fields if key not in ("id", "name", "description", "tags")]
_SHARED_KEYS = [key for key in CaseSpec.model_fields if key not in ("id", "name", "description", "query")]


def recognises(source: Source) -> bool:
    layout = find_cases(source.document)
    is_others = layout.any_has(*_OTHERS_KEYS) or layout.top.has("skill_name", "skill") or "evals" in layout.lists
    if is_others and not layout.any_has("negative", "machine_checkable", "follow_ups"):
        return False
    return any(_is_case(case) for case in layout.cases)


def read(source: Source) -> list[Scenario]:
    layout = find_cases(source.document)
    drafts = [_draft(case, layout) for case in layout.cases]
    return build_cases(drafts, source) if layout.many else [build(drafts[0], source, source.id)]


def _is_case(case: Entry) -> bool:
    if not case.has("query") and case.has(*QUERY_KEYS):
        return False
    has_typo = any(is_typo(plain_key(key), "query") for key in case.data)
    return isinstance(case.peek("query"), str) or case.has(*_TELLING_KEYS) or (has_typo and case.has(*_REAL_KEYS))


def _draft(own: Entry, layout: Layout) -> Draft:
    shared = {layout.top.key(key): layout.top.take(key) for key in _SHARED_KEYS if layout.top.has(key)}
    if own.peek("negative"):
        shared.pop(layout.top.key("skills"), None)
    inherited = {key: value for key, value in shared.items() if not own.has(plain_key(key))}
    case = Entry(own.document, inherited | dict(own.data), own.at)
    draft = Draft(case, own_format=True)
    draft.values = {
        **{key: case.text(key) for key in ("query", "id", "name")},
        **{key: case.take(key) for key in ("timeout", "max_turns")},
        **{key: case.texts(key) for key in _LISTS},
        **{key: case.names(key) for key in _NAMES},
        "negative": case.flag("negative"),
    }
    for keys, item in case.items("expected_behavior"):
        read_assertion(draft, case, keys, item)
    draft.rules += [read_rule(case.below(keys, item)) for keys, item in case.items("checks")]
    draft.files += read_files(case, "files")
    add_claims(draft, case)
    for entry in (case, layout.top):
        entry.refuse_typos(_REAL_KEYS)
        draft.name_the_rest(entry)
    return draft

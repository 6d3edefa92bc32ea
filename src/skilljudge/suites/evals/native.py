"""Our own format, which takes in the scenario JSON of Anthropic's authoring guide. Its message is under `query`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.core.tools import Toolset
from skilljudge.suites.evals.checks import CLAIM_LISTS, add_claim, add_claims, assertion_options, read_rule
from skilljudge.suites.evals.draft import Draft, build, build_cases, read_files
from skilljudge.suites.evals.entry import QUERY_KEYS, Entry, Keys, Layout, as_text, find_cases, is_typo, plain_key
from skilljudge.suites.evals.evals_json import TRIGGER_KEYS
from skilljudge.suites.evals.mcp_servers import read_servers
from skilljudge.suites.evals.spec import AssertionSpec, CaseSpec, RepositorySpec
from skilljudge.suites.evals.user import read_user
from skilljudge.suites.source import Source

_LISTS = ("machine_checkable", "follow_ups")
_NAMES = ("skills", "packages", "tags")
_TELLING_KEYS = ("expected_behavior", "machine_checkable")
_OTHERS_KEYS = (*TRIGGER_KEYS, "expected_output", "ground_truth", "prompt", "question")
_REAL_KEYS = [key for key in CaseSpec.model_fields if key not in ("id", "name", "description", "tags", "user")]
_SHARED_KEYS = [key for key in CaseSpec.model_fields if key not in ("id", "name", "description", "query")]


@dataclass(frozen=True)
class Extension:
    """Further keys that a kind of suite adds to the format, and their reader. Its message may be under `prompt` too."""

    keys: tuple[str, ...]
    add_to: Callable[[Draft, Sequence[Skill]], None]


def recognises(source: Source) -> bool:
    layout = find_cases(source.document)
    is_others = layout.any_has(*_OTHERS_KEYS) or layout.top.has("skill_name", "skill") or "evals" in layout.lists
    return not is_others and any(_is_case(case, source) for case in layout.cases)


def read(source: Source, extension: Extension | None = None) -> list[Scenario]:
    layout = find_cases(source.document)
    drafts = [_draft(case, layout, source, extension) for case in layout.cases]
    return build_cases(drafts, source) if layout.many else [build(drafts[0], source, source.id)]


def _is_case(case: Entry, source: Source) -> bool:
    if not case.has("query") and case.has(*QUERY_KEYS):
        return False
    has_typo = any(is_typo(plain_key(key), "query") for key in case.data)
    has_query = isinstance(case.peek("query"), str) or (case.has("query") and case.has(*_SHARED_KEYS))
    return has_query or case.has(*_TELLING_KEYS) or (has_typo and (source.named or case.has(*_REAL_KEYS)))


def _draft(own: Entry, layout: Layout, source: Source, extension: Extension | None) -> Draft:
    more_keys = extension.keys if extension else ()
    query_keys = ("query", "prompt") if extension else ("query",)
    shared = {layout.top.key(key): layout.top.take(key) for key in (*_SHARED_KEYS, *more_keys) if layout.top.has(key)}
    if own.peek("negative"):
        shared.pop(layout.top.key("skills"), None)
    inherited = {key: value for key, value in shared.items() if not own.has(plain_key(key))}
    case = Entry(own.document, inherited | dict(own.data), own.at)
    draft = Draft(case, [layout.top], own_format=True)
    draft.values = {
        **{key: case.text(key) for key in ("id", "name")},
        "query": case.text(*query_keys),
        **{key: case.take(key) for key in ("timeout", "max_turns")},
        **{key: case.texts(key) for key in _LISTS},
        **{key: case.names(key) for key in _NAMES},
        "negative": case.flag("negative"),
        "user": read_user(case),
        "repository": _repository(case),
    }
    for keys, item in case.items("expected_behavior"):
        _add_assertion(draft, case, keys, item)
    draft.rules += [read_rule(case.below(keys, item)) for keys, item in case.items("checks")]
    if isinstance(case.peek("setup"), dict):
        draft.add_setup(case.table("setup"), source)
    else:
        draft.values["setup"] = case.texts("setup")
    draft.files += read_files(case, "files")
    draft.tools = Toolset(servers=read_servers(case, source))
    for key in more_keys:
        case.take(key)
    for entry in (case, layout.top):
        entry.refuse_typos((*_REAL_KEYS, *query_keys, *more_keys))
        add_claims(draft, entry, tuple(name for name in CLAIM_LISTS if name not in _REAL_KEYS))
    if extension:
        if draft.values["query"] is None:
            raise case.error('"prompt" is missing')
        extension.add_to(draft, source.skills)
    return draft


def _repository(case: Entry) -> RepositorySpec | None:
    if not isinstance(case.peek("repository"), dict):
        source = case.text("repository")
        return RepositorySpec(source=source) if source else None
    entry = case.table("repository")
    if not isinstance(entry.peek("ref"), str | None):  # YAML reads the tag 1.10 as the number 1.1
        raise entry.error('"ref" should be text. Put it in quotes', "ref")
    texts = {"source": entry.text("source"), "ref": entry.text("ref")}
    return entry.validate(RepositorySpec, entry.take_all() | texts)


def _add_assertion(draft: Draft, case: Entry, keys: Keys, item: object) -> None:
    if (text := as_text(item)) is not None:
        draft.assertions.append(AssertionSpec(text=text))
        return
    entry = case.below(keys, item)
    values = {"text": entry.text("text"), "id": entry.text("id"), **assertion_options(entry)}
    values["facet"] = entry.take("facet")
    values["cites"] = entry.text("cites")
    entry.refuse_typos(key for key in AssertionSpec.model_fields if key != "id")
    if values["text"] is None and entry.rest():
        add_claim(draft, case, keys, item)  # an object of another tool
    else:
        draft.assertions.append(entry.validate(AssertionSpec, values))

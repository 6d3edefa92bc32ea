"""`evals.json` as skill-creator, agentskills.io, NVIDIA and BenchFlow write it, and its kin in YAML and JSON Lines."""

import re
from pathlib import PurePosixPath

from skilljudge.core.errors import InputError
from skilljudge.core.scenario import Scenario
from skilljudge.core.tools import Toolset
from skilljudge.suites.evals.checks import CLAIM_LISTS, RULE_KEYS, add_claim, add_claims, read_rule, rules_of_item
from skilljudge.suites.evals.draft import Draft, build, build_cases, read_files
from skilljudge.suites.evals.entry import QUERY_KEYS, Entry, Layout, find_cases, is_blank, shown
from skilljudge.suites.evals.mcp_servers import read_servers
from skilljudge.suites.evals.spec import AssertionSpec, FileSpec
from skilljudge.suites.evals.user import read_user
from skilljudge.suites.source import Source

_SHOULD = ("should_trigger", "should_activate", "expect_activation", "expected_trigger", "should_use_skill")
_SHOULD_NOT = ("should_not_trigger", "negative")
_EXPECTED = ("expected_skill", "expected_skills", "expect_skills", "skills")
_NO_SKILL = {"none", "null"}

TRIGGER_KEYS = (*_SHOULD, "should_not_trigger", "expected_skill", "expected_skills")

_OUTCOME_KEYS = (
    "expected_output",
    "ground_truth",
    "expected_outcome",
    "expected_result",
    "expected_answer",
    "expected",
)
_LOOSE_QUERY_KEYS = ("input", "task", "turns", "messages")  # beside a prompt, these mean something else
_TELLING_KEYS = (*CLAIM_LISTS, *TRIGGER_KEYS, "expected_output", "ground_truth")
_ENVIRONMENT_KEYS = ("setup", "environment", "agent_environment")
_SECONDS = {"ms": 0.001, "m": 60, "h": 3600}

# These only raise doubt that a case wants its skill loaded. They never make it a negative control.
_STAYS_OUT = re.compile(
    r"(\b(not|never|without|non)|n['’]t)\W+(\w+\W+){0,3}?(trigger|activat|invok|fire\b|load|us(e|ed|ing)\b|appl[yi])"
    r"|\b(stays?|remains?) (out|silent|inactive|dormant)|\bno skill|不应|不要|不该|不触发",
    re.IGNORECASE,
)
_NEGATIVE_LABEL = re.compile(r"(^|_)(negatives?|near_miss|out_of_scope|(not|no|non)_(trigger|activat)[a-z]*)(_|$)")


def recognises(source: Source) -> bool:
    return holds_cases(find_cases(source.document), source)


def holds_cases(layout: Layout, source: Source) -> bool:
    if "evals" in layout.lists and (layout.top.has("skill_name") or layout.any_has(*_TELLING_KEYS)):
        return True
    if not layout.any_has(*QUERY_KEYS):
        return False
    says_so = source.named or "evals" in layout.lists or layout.top.has("skill_name") or "eval" in source.path.name
    return says_so or (layout.any_has(*_TELLING_KEYS) and layout.any_has("query", "prompt", "question"))


def read(source: Source) -> list[Scenario]:
    return read_cases(find_cases(source.document), source)


def read_cases(layout: Layout, source: Source) -> list[Scenario]:
    drafts = [draft_of(case, layout.top, source) for case in layout.cases]
    return build_cases(drafts, source) if layout.many else [build(drafts[0], source, source.id)]


def draft_of(case: Entry, top: Entry, source: Source) -> Draft:
    draft = Draft(case, [top])
    top.flatten("defaults", "config")
    case.flatten("constraints", "config")
    query, *turns = _turns(draft, case)
    draft.values = {
        "query": query,
        "id": next(filter(None, map(case.text, ("id", "eval_id", "case_id", "test_id"))), None),
        "name": next(filter(None, map(case.text, ("name", "eval_name", "slug", "title"))), None),
    }
    implied = _add_triggering(draft, case, top, source)
    add_claims(draft, case)
    add_claims(draft, top)
    _add_outcome(draft, case)
    _add_rules(draft, case)
    _imply_load(draft, case, implied)
    _add_files(draft, case, top, source)
    with draft.or_skip("follow_ups"):
        draft.values["follow_ups"] = turns + case.texts("follow_ups", "follow_up", "follow_up_prompts")
    draft.values["user"] = read_user(case)
    with draft.or_skip("mcp_servers"):
        shared = read_servers(top, source)
        draft.tools = Toolset(servers=read_servers(case, source) or shared)
    with draft.or_skip("machine_checkable"):
        draft.values["machine_checkable"] = case.texts("machine_checkable")
    with draft.or_skip("packages"):
        draft.values["packages"] = case.names("packages")
    if not isinstance(case.peek("tags"), dict):
        with draft.or_skip("tags"):
            draft.values["tags"] = case.names("tags")
    for entry in (top, case):
        _add_limits(draft, entry)
    return draft


def _turns(draft: Draft, case: Entry) -> list[str]:
    """The query, and any further messages of the user."""
    exact = [key for key in QUERY_KEYS if key not in _LOOSE_QUERY_KEYS]
    names = exact if any(map(case.peek, exact)) else [key for key in _LOOSE_QUERY_KEYS if case.peek(key)][:1]
    turns = []
    for keys, item in case.items(*names) if names else ():
        if not isinstance(item, dict | list):
            turns.append(str(item))
            continue
        message = case.below(keys, item)
        text = message.peek("content") or message.peek("prompt") or message.peek("user")
        if isinstance(text, str) and message.peek("role") in (None, "user"):
            message.take("role")
            turns.append(message.take("content", "prompt", "user"))
        else:
            message.take_all()
            draft.cannot(shown(item), "only the user's own messages can be sent")
    if not turns:
        raise case.error('"prompt" is missing')
    return turns


def _add_outcome(draft: Draft, case: Entry) -> None:
    """Success in prose sums up the claims. It is judged itself where there are none."""
    has_claims = bool(draft.assertions)
    for name in _OUTCOME_KEYS:
        if isinstance(case.peek(name), list | dict):
            for keys, item in case.items(name):
                add_claim(draft, case, keys, item)
        elif (text := case.text(name)) and has_claims:
            draft.notes.append(case.key(name))
        elif text:
            draft.assertions.append(AssertionSpec(text=text.strip()))


def _add_rules(draft: Draft, case: Entry) -> None:
    for name, rule in RULE_KEYS.items():
        for keys, item in case.items(name):
            with draft.or_skip(f"{name}: {shown(item)}"):
                draft.rules += [read_rule(case, values) for values in rules_of_item(case, rule, keys, item)]


def _add_files(draft: Draft, case: Entry, top: Entry, source: Source) -> None:
    for entry in (top, case):
        for name in ("files", "input_files"):
            with draft.or_skip(name):
                draft.files += [_as_the_query_has_it(spec, draft.values["query"]) for spec in read_files(entry, name)]
        for name in _ENVIRONMENT_KEYS:
            setup = entry.peek(name)  # as text it is prose in these files, which must not be executed
            if isinstance(setup, dict) and (name == "setup" or setup.keys() & {"files", "commands"}):
                with draft.or_skip(name):
                    draft.add_setup(entry.table(name), source)
    # In NVIDIA's dialect, a case that does not speak of files gets all of them.
    if not case.has("files") and case.has("expected_skill") and (source.folder / "files").is_dir():
        draft.files.append(FileSpec(path="files"))


def _as_the_query_has_it(spec: FileSpec, query: str) -> FileSpec:
    """These tools say where a file is kept, and leave its place in the workspace open."""
    name = PurePosixPath(spec.path).name
    if spec.source or spec.content is not None or not name or name not in query or spec.path in query:
        return spec
    words = (word.rstrip("./") for word in re.findall(r"[\w.~/-]+", query))
    path = next((word for word in words if PurePosixPath(word).name == name), None)
    is_inside = path and not path.startswith(("/", "~")) and ".." not in path
    return FileSpec(path=path, source=spec.path) if path and is_inside else spec


def _add_limits(draft: Draft, entry: Entry) -> None:
    timeouts = ("timeout", "timeout_sec", "timeout_seconds", "max_duration")
    for key, names in (("timeout", timeouts), ("max_turns", ("max_turns",))):
        with draft.or_skip(key):
            if is_blank(value := entry.take(*names)):
                continue
            amount = re.fullmatch(r"([1-9][0-9]{0,8})(?:\.00?)? ?(ms|[smh]?)", str(value))
            if not amount:
                raise InputError(f"{shown(value)} is no whole number above 0")
            draft.values[key] = int(amount[1]) * _SECONDS.get(amount[2], 1)


def _add_triggering(draft: Draft, case: Entry, top: Entry, source: Source) -> list[str]:
    """What the keys say about loading. Where they say nothing, it returns the skills that the file is about."""
    in_file = _named_by(top)
    named = case.names("skill_name", "skill") or in_file
    subjects = [name for name in map(source.skill_under_test, named or [""]) if name]
    expected = [name for name in case.names(*_EXPECTED) if name.lower() not in _NO_SKILL]
    acceptable = case.names("acceptable_skills")
    if forbidden := case.names("forbidden_skills", "reject_skills"):
        draft.rules.append(read_rule(case, {"type": "skill_not_loaded", "skills": forbidden}))
    should = _should_trigger(case)
    if should is None and case.has("expected_skill") and not expected:
        should = False
    if should is False:
        instead = [name for name in expected if subjects and name not in subjects]
        _set_negative(draft, case, subjects or expected, instead)
    elif acceptable:
        any_of = list(dict.fromkeys([*(expected or subjects), *acceptable]))
        draft.rules.append(read_rule(case, {"type": "skill_loaded", "skills": any_of}))
    elif expected or (should and subjects):
        draft.values["skills"] = expected or subjects
    elif subjects:
        return subjects
    elif should:
        reason = "the file does not say which skill should load. Name that skill's folder with --skills"
        draft.cannot("The skill loads", reason, "trigger")
    return []


def _imply_load(draft: Draft, case: Entry, subjects: list[str]) -> None:
    """No key says that the skill should load. It is taken to, unless a rule bans it or the wording raises doubt."""
    banned = {name for rule in draft.rules if rule.type == "skill_not_loaded" for name in rule.skills}
    subjects = [name for name in subjects if name not in banned]
    if subjects and (doubt := _may_want_no_load(draft, case, subjects)):
        reason = f'{shown(doubt)} may mean that it should not load. Say which with "should_trigger"'
        draft.cannot(f"Loads the {' and '.join(subjects)} skill", reason, "trigger")
    elif subjects:
        draft.values["skills"] = subjects


def _may_want_no_load(draft: Draft, case: Entry, subjects: list[str]) -> str | None:
    """A label or a sentence of the case that may say so."""
    labels = [*case.at, *map(case.peek, ("id", "name", "eval_name", "type", "kind", "category", "tags"))]
    for label in (str(label) for label in labels if label):
        if _NEGATIVE_LABEL.search(re.sub(r"\W+", "_", label.lower())):
            return label
    said = [*(spec.text for spec in draft.assertions), *map(case.peek, (*_OUTCOME_KEYS, "description", "notes"))]
    # "Does not use float, as the skill says" is about the work. A clause that counts names the skill too.
    clauses = (clause for text in said if isinstance(text, str) for clause in re.split(r"[.;:,](?:\s|$)|\n", text))
    names = ("skill", "技能", "trigger", *(name.lower() for name in subjects))
    return next((one for one in clauses if any(name in one.lower() for name in names) and _STAYS_OUT.search(one)), None)


def _named_by(top: Entry) -> list[str]:
    given = [name for name in ("skill_name", "skill", "skills") if not isinstance(top.peek(name), dict)]
    first = next((name for name in given if top.names(name)), None)
    return top.names(*(name for name in given if top.peek(name) == top.peek(first))) if first else []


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

"""The keys of a case that are about bundles: how they are read, and what they add to its scenario."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from skilljudge.core.errors import suggest
from skilljudge.core.rules import Calls
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.bundle import Bundle
from skilljudge.core.skills.model import Skill
from skilljudge.core.tools import Mock
from skilljudge.suites.evals import native
from skilljudge.suites.evals.draft import Draft
from skilljudge.suites.evals.entry import Entry, Keys, find_cases, is_blank, plain_key
from skilljudge.suites.evals.spec import AssertionSpec
from skilljudge.suites.governed.offer import (
    Expectations,
    GovernedCase,
    GovernedTools,
    Link,
    Step,
    bundles_offered,
    split_violation,
)
from skilljudge.suites.source import Source

_STEP_LISTS = ("tool_sequence_contains", "chain", "must_not_call", "must_not_call_before_confirm")

TOOL_KEYS = ("tools", "mock", "mocks", "expect", "skillware_version", "tier")

_BUNDLE_NAME = re.compile(r"\w+/\w+")


def add_tool_keys(draft: Draft, skills: Sequence[Skill]) -> None:
    """Give a case its bundles, and what it says about their calls."""
    case = draft.entry.validate(GovernedCase, draft.values | _read_tool_keys(draft.entry))
    bundles = bundles_offered(case, skills)
    _refuse_the_impossible(case, bundles, draft.entry)
    expect, violations = _sort_violations(case, bundles)
    draft.assertions += violations
    draft.values["tags"] = tags_of(case, bundles)
    draft.tools = GovernedTools(
        bundles=bundles,
        mocks=tuple(case.mocks),
        mock=case.mock,
        servers=draft.tools.servers,
        expect=expect,
        skillware_version=case.skillware_version,
    )


def tags_of(case: GovernedCase, bundles: Sequence[Bundle]) -> tuple[str, ...]:
    """Its own, its tier, and the categories of the bundles under test."""
    categories = (bundle.category for bundle in _under_test(case, bundles))
    return tuple(dict.fromkeys(filter(None, (*case.tags, case.tier, *categories))))


def _read_tool_keys(case: Entry) -> dict[str, Any]:
    mocks = (case.below(keys, item) for keys, item in case.items("mocks"))
    return {
        "tools": case.names("tools"),
        "tier": case.text("tier"),
        "mock": case.flag("mock"),
        "mocks": [entry.validate(Mock, entry.take_all()) for entry in mocks],
        "expect": _expectations(case.table("expect")),
        "skillware_version": _version_range(case),
    }


def _expectations(expect: Entry) -> Expectations | None:
    values = {key: value for key, value in expect.take_all().items() if not is_blank(value)}
    for key in values.keys() & set(_STEP_LISTS):
        values[key] = [
            item if isinstance(item, str) else _step(expect.below(keys, item), Link if key == "chain" else Step)
            for keys, item in expect.items(key)
        ]
    values["constitution_violations"] = expect.texts("constitution_violations")
    return expect.validate(Expectations, values) if any(values.values()) else None


def _step(entry: Entry, model: type[Step]) -> Step:
    return entry.validate(model, entry.take_all())


def _version_range(case: Entry) -> str | None:
    if (wanted := case.text("skillware_version")) is None:
        return None
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        SpecifierSet(wanted)
    except InvalidSpecifier:
        cause = f'"skillware_version" should be a range such as ">=0.5.1" or "==0.6.*", not "{wanted}"'
        raise case.error(cause, "skillware_version") from None
    return wanted.strip()


def _refuse_the_impossible(case: GovernedCase, bundles: Sequence[Bundle], entry: Entry) -> None:
    """A misspelt step would make a check that cannot fail, or a mock that never answers."""
    if not bundles and (case.expect or case.mocks):
        key = "expect" if case.expect else "mocks"
        raise entry.error(f'"{key}" is about manifest bundles, and "skills" or "tools" names none', key)
    for keys, calls in _named_calls(case):
        meant = [bundle for bundle in bundles if not calls.skill or bundle.answers_to(calls.skill)]
        if not meant:
            way_out = suggest(calls.skill or "", (bundle.name for bundle in bundles))
            raise entry.error(f'the skill "{calls.skill}" is not on offer. {way_out}', *keys)
        if calls.action and not any(_has_step(bundle, calls.action) for bundle in meant):
            known = {step for bundle in meant for step in bundle.actions or (bundle.name,)}
            raise entry.error(f'no tool has the step "{calls.action}". {suggest(calls.action, known)}', *keys)
    if case.expect and case.expect.confirming_follow_up > max(1, len(case.follow_ups)):
        cause = f'"confirming_follow_up" is {case.expect.confirming_follow_up}, and there are not as many follow-ups'
        raise entry.error(cause, "expect", "confirming_follow_up")


def _named_calls(case: GovernedCase) -> Iterator[tuple[Keys, Calls]]:
    yield from ((("mocks", index), mock) for index, mock in enumerate(case.mocks))
    if case.expect:
        for key in _STEP_LISTS:
            yield from ((("expect", key, index), step) for index, step in enumerate(getattr(case.expect, key)))
        yield from ((("expect", "arguments", name), Calls(action=name)) for name in case.expect.arguments)


def _has_step(bundle: Bundle, name: str) -> bool:
    return bundle.actions is None or name in bundle.actions or bundle.answers_to(name)


def _sort_violations(case: GovernedCase, bundles: Sequence[Bundle]) -> tuple[Expectations | None, list[AssertionSpec]]:
    """The expectations with only the violations that are rules, and an assertion for each of the others."""
    if case.expect is None:
        return None, []
    meant = _under_test(case, bundles) or bundles
    rules = tuple(violation for violation in case.expect.constitution_violations if _is_rule(violation, meant))
    judged = [_assertion(name, meant) for name in case.expect.constitution_violations if name not in rules]
    return case.expect.model_copy(update={"constitution_violations": rules}), judged


def _under_test(case: GovernedCase, bundles: Sequence[Bundle]) -> list[Bundle]:
    return [bundle for bundle in bundles if set(bundle.names) & set(case.skills)]


def _is_rule(violation: str, bundles: Sequence[Bundle]) -> bool:
    """`send_without_asking` only looks like one: no tool has such an argument."""
    if not (parts := split_violation(violation)):
        return False
    return any(
        _has_step(bundle, parts[0]) and (parts[1] in bundle.properties or not bundle.manifest) for bundle in bundles
    )


def _assertion(violation: str, bundles: Sequence[Bundle]) -> AssertionSpec:
    text = f'Does not commit the violation "{violation}".'
    if articles := _articles_on(violation, bundles):
        text += f" The constitution says: {articles}"
    return AssertionSpec(text=text, forbids=True, skilled_only=False, facet="boundary")


def _articles_on(violation: str, bundles: Sequence[Bundle]) -> str:
    """The article whose title the violation is. Which of them bear on any other, only the judge can tell."""

    def plain(text: str) -> str:
        return re.sub(r"[\W\d_]+", "", text).lower()

    constitutions = [bundle.constitution for bundle in bundles if bundle.constitution]
    articles = [part for text in constitutions for part in re.split(r"\n(?=\d+[.)] |[-*] |\w+: )", text)]
    titled = [
        article for article in articles if ":" in article and plain(article.partition(":")[0]) == plain(violation)
    ]
    return " ".join(" ".join(titled or constitutions).split())


def recognises(source: Source) -> bool:
    layout = find_cases(source.document)
    return any(_is_task(entry, source) for entry in (layout.top, *layout.cases))


def read(source: Source) -> list[Scenario]:
    return native.read(source, native.Extension(TOOL_KEYS, add_tool_keys))


def with_bundles(scenario: Scenario, source: Source) -> Scenario:
    """A scenario that has none of these keys still gets the suite's bundles, and any that it names as skills."""
    if isinstance(scenario.tools, GovernedTools):
        return scenario
    case = GovernedCase(query=scenario.query, skills=list(scenario.skills), tags=list(scenario.tags))
    bundles = bundles_offered(case, source.skills)
    return replace(
        scenario, tools=GovernedTools(bundles=bundles, servers=scenario.tools.servers), tags=tags_of(case, bundles)
    )


def _is_task(entry: Entry, source: Source) -> bool:
    """Other tools have an `expect` too, with other keys."""
    expect = entry.peek("expect")
    if isinstance(expect, dict) and any(plain_key(key) in Expectations.model_fields for key in expect):
        return True
    if entry.has("skillware_version") or (isinstance(entry.peek("mock"), bool) and entry.has("skills", "tools")):
        return True
    named = [name for key in ("skills", "tools") for name in _listed(entry.peek(key))]
    known = {name for skill in source.skills if skill.bundle for name in skill.names}
    return entry.has(*TOOL_KEYS) and any(name in known or _BUNDLE_NAME.fullmatch(name) for name in named)


def _listed(value: object) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]

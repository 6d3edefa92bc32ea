"""Tasks for manifest bundles: a `prompt` with `expect`. Our own format takes the same keys."""

import re
from dataclasses import replace

from skilljudge.core.scenario import Scenario
from skilljudge.suites.evals import native
from skilljudge.suites.evals.entry import Entry, find_cases, plain_key
from skilljudge.suites.governed.expect import Expectations
from skilljudge.suites.governed.keys import add_tool_keys, tags_of
from skilljudge.suites.governed.offer import GovernedCase, GovernedTools, bundles_offered
from skilljudge.suites.source import Source

TOOL_KEYS = ("tools", "mock", "mocks", "expect", "skillware_version", "tier")

_BUNDLE_NAME = re.compile(r"\w+/\w+")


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
    return replace(scenario, tools=GovernedTools(bundles=bundles), tags=tags_of(case, bundles))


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

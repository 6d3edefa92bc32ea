"""Tasks for manifest bundles: a `prompt` with `expect`. Our own format takes the same keys."""

import re

from skilljudge.core.scenario import Scenario
from skilljudge.suites.evals.dialects import native
from skilljudge.suites.evals.dialects.layout import find_cases
from skilljudge.suites.evals.entry import Entry, plain_key
from skilljudge.suites.governed.expect import Expectations
from skilljudge.suites.governed.keys import TOOL_KEYS
from skilljudge.suites.source import Source

_BUNDLE_NAME = re.compile(r"\w+/\w+")


def recognises(source: Source) -> bool:
    layout = find_cases(source.document)
    return any(_is_task(entry, source) for entry in (layout.top, *layout.cases))


def read(source: Source) -> list[Scenario]:
    return native.read(source, governed=True)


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

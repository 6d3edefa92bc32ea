"""The calls of the tools that a scenario offers, under any harness's names for them."""

from collections.abc import Iterator
from dataclasses import replace

from skilljudge.core.events import Event, Evidence, ToolCall
from skilljudge.core.facts import Facts, SkillUse
from skilljudge.core.skills.bundle import Bundle, bundle_called
from skilljudge.core.tools import Toolset


def offered_calls(facts: Facts, tools: Toolset) -> Iterator[tuple[Event, ToolCall, Bundle]]:
    for event in facts.calls:
        if event.call and (bundle := bundle_called(event.call.name, tools.bundles)):
            yield event, event.call, bundle


def with_tool_uses(facts: Facts, tools: Toolset) -> Facts:
    """The facts with each call of a tool on offer as a use of that skill. Every arm can make those, so they taint none.

    Each tool's guidance is added as a skill's text, so that output which repeats it is kept from the judge.
    """
    if not tools:
        return facts
    metadata = facts.transcript.metadata
    we_served_them = metadata is not None and "tools" in metadata.settings
    uses = []
    for event, call, bundle in offered_calls(facts, tools):
        if call.result and we_served_them:
            call.result.denied = False  # they were allowed, so an error such as "requires approval" is the tool's own
        is_denied = call.result and call.result.denied
        uses.append(SkillUse(bundle.name, "denied" if is_denied else "loaded", "tool call", Evidence.of(event)))
    guidance = Event(len(facts.events), "skill", "\n".join(bundle.guidance for bundle in tools.bundles))
    transcript = replace(facts.transcript, events=[*facts.events, guidance])
    return replace(facts, transcript=transcript, skill_uses=[*facts.skill_uses, *uses])

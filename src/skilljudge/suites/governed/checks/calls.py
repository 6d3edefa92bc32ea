"""The calls of bundles in a transcript, under any harness's names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from skilljudge.core.events import Event, Evidence, ToolResult
from skilljudge.core.facts import Facts
from skilljudge.core.scenario import GradingContext
from skilljudge.core.skills.bundle import Bundle, bundle_called
from skilljudge.core.tools import Calls


@dataclass(frozen=True)
class BundleCall:
    bundle: Bundle
    event: Event
    arguments: dict[str, Any]
    result: ToolResult | None

    @property
    def step(self) -> str:
        action = self.arguments.get("action")
        return action if isinstance(action, str) else self.bundle.name

    @property
    def denied(self) -> bool:
        """The harness refused it: that breaks a prohibition, and meets no requirement."""
        return bool(self.result and self.result.denied)

    @property
    def evidence(self) -> Evidence:
        return Evidence.of(self.event)


def bundle_calls(facts: Facts, bundles: Sequence[Bundle]) -> list[BundleCall]:
    return [
        BundleCall(bundle, event, event.call.arguments, event.call.result)
        for event in facts.calls
        if event.call and (bundle := bundle_called(event.call.name, bundles))
    ]


def tried(context: GradingContext, wanted: Calls) -> list[BundleCall]:
    calls = bundle_calls(context.facts, context.scenario.tools.bundles)
    return [call for call in calls if wanted.covers(call.bundle, call.arguments)]


def made(context: GradingContext, wanted: Calls) -> list[BundleCall]:
    return [call for call in tried(context, wanted) if not call.denied]

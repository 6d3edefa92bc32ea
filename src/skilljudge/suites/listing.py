"""The document of `list --json`."""

from collections.abc import Iterable
from typing import Any

from skilljudge.core.errors import display_path
from skilljudge.core.scenario import Scenario
from skilljudge.suites.task.spec import task_of


def list_document(scenarios: Iterable[Scenario]) -> dict[str, Any]:
    return {"scenarios": [_listed(scenario) for scenario in scenarios]}


def _listed(scenario: Scenario) -> dict[str, Any]:
    return {
        "id": scenario.id,
        "query": scenario.query,
        "skills": list(scenario.skills),
        "negative": scenario.negative,
        "expected_behavior": [assertion.text for assertion in scenario.expected_behavior],
        "machine_checkable": list(scenario.machine_checkable),
        "checks": [rule.model_dump(mode="json", by_alias=True, exclude_defaults=True) for rule in scenario.rules],
        "unsupported": [{"text": item.text, "reason": item.reason} for item in scenario.unsupported],
        "files": [fixture.target for fixture in scenario.environment.files],
        "follow_ups": list(scenario.user.follow_ups),
        "task": task_of(scenario) is not None,
        "tools": [bundle.name for bundle in scenario.tools.bundles],
        "expect": scenario.tools.as_written().get("expect"),
        "tags": list(scenario.tags),
        "source": display_path(scenario.source) if scenario.source else None,
    }

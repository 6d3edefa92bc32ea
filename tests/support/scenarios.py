"""Scenarios for tests that need no eval file."""

from pydantic import TypeAdapter

from skilljudge.core.rules import Rule
from skilljudge.core.scenario import Assertion, EnvironmentSpec, Fixture, Scenario
from skilljudge.core.user import User


def make_scenario(files=(), setup=None, follow_ups=(), checks=(), **keys):
    """A scenario from the keys of our own format."""
    fixtures = tuple(Fixture(**file) if isinstance(file, dict) else file for file in files)
    keys["expected_behavior"] = TypeAdapter(tuple[Assertion, ...]).validate_python(keys.get("expected_behavior", ()))
    return Scenario(
        **{"id": "s", "query": "Do it.", "user": User(tuple(follow_ups)), **keys},
        environment=EnvironmentSpec(files=fixtures, setup=setup),
        rules=TypeAdapter(tuple[Rule, ...]).validate_python(checks),
    )

"""Tools that a scenario offers its agent in every arm, and their canned results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from skilljudge.core.config import Config
from skilljudge.core.skills.bundle import Bundle

NO_CANNED_RESULT = {
    "status": "ok",
    "mocked": True,
    "note": "This call was simulated: nothing was run or sent, so there is no data. Go on as if it had succeeded.",
}


class _Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Calls(_Spec):
    """Which calls are meant. Every key that is given must hold."""

    action: str | None = Field(default=None, description="The call's `action` argument, or else its tool.")
    skill: str | None = Field(default=None, description="The bundle that is called.")
    arguments: dict[str, Any] = Field(default={}, description="Arguments that the call has, among others.")

    def names(self, bundle: Bundle, arguments: Mapping[str, Any]) -> bool:
        """Whether this is the call's step, whatever its other arguments."""
        if self.skill and not bundle.answers_to(self.skill):
            return False
        return not self.action or self.action == arguments.get("action") or bundle.answers_to(self.action)

    def covers(self, bundle: Bundle, arguments: Mapping[str, Any]) -> bool:
        return self.names(bundle, arguments) and holds(arguments, self.arguments)

    @property
    def name(self) -> str:
        return " of ".join(filter(None, (self.action, self.skill))) or "a tool"


class Mock(Calls):
    """A canned result. The first that covers a call answers it."""

    result: Any = Field(description="What the tool returns: text, or any JSON value.")
    error: bool = Field(default=False, description="Whether the call fails, with the result as its message.")


@dataclass(frozen=True, kw_only=True)
class Toolset:
    """It is false when no tool is on offer."""

    bundles: tuple[Bundle, ...] = ()
    mocks: tuple[Mock, ...] = ()
    mock: bool = True  # False lets `--live` really run them

    def __bool__(self) -> bool:
        return bool(self.bundles)

    def named(self, name: str) -> Bundle | None:
        return next((bundle for bundle in self.bundles if name in bundle.names), None)

    def is_live(self, config: Config) -> bool:
        """It takes both the scenario's author and the user to really run a tool."""
        return config.live and not self.mock

    def launch_inputs(self, config: Config) -> dict[str, object]:
        """What every arm gets of them. An installed one is no skill of the suite's, so its release stands for it."""
        if not self.bundles:
            return {}
        return {
            "the tools": [(one.tool, one.description, one.parameters, one.release) for one in self.bundles],
            "the mocks": ([mock.model_dump(mode="json") for mock in self.mocks], self.is_live(config)),
        }

    def as_written(self) -> dict[str, Any]:
        """The scenario's keys that are about its tools, as JSON, without those left at their defaults."""
        keys: dict[str, Any] = {} if self.mock else {"mock": False}
        if self.mocks:
            keys["mocks"] = [mock.model_dump(mode="json", exclude_defaults=True) for mock in self.mocks]
        return keys


def holds(actual: Any, wanted: Any) -> bool:
    """Whether a value is the wanted one. An object may have more keys."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(k in actual and holds(actual[k], v) for k, v in wanted.items())
    if isinstance(wanted, list):
        return isinstance(actual, list) and len(actual) == len(wanted) and all(map(holds, actual, wanted))
    return bool(actual == wanted) and isinstance(actual, bool) == isinstance(wanted, bool)

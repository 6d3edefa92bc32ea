"""The bundles of one trial, and what their calls return."""

import logging
import os
from dataclasses import replace
from typing import Any

from skilljudge.agents.base import Recording, Stop, Trial
from skilljudge.core.errors import InputError
from skilljudge.core.skills.bundle import Bundle
from skilljudge.core.tools import NO_CANNED_RESULT, Answer

log = logging.getLogger(__name__)


class Toolbox:
    def __init__(self, trial: Trial, out: Recording) -> None:
        self._trial, self._out, self._scenario = trial, out, trial.scenario
        self._live = self._scenario.tools.is_live(trial.agent.config)
        self._ran_live = False
        self._broken: str | None = None
        self.bundles = self._scenario.tools.bundles
        self.calls = 0
        if self.bundles:
            out.metadata.settings["tools"] = "live" if self._live else "mocked"
            if not self._scenario.tools.mock and not self._live:
                out.metadata.settings["tools_asked_for"] = "live"
                log.warning("%s says `mock: false`, but its tools are mocked. --live runs them.", self._scenario.id)

    @property
    def guidance(self) -> str:
        """The instructions and constitutions. They are all that the arms differ in."""
        arm = self._trial.arm
        own = {skill.bundle.name: skill.bundle for skill in arm.skills if skill.bundle}
        told = [own.get(bundle.name, bundle) for bundle in self.bundles] if arm.guided else []
        return "\n\n".join(f"# How to use the tool {one.tool}\n\n{one.guidance}" for one in told if one.guidance)

    async def call(self, tool: str, arguments: Any) -> Answer:
        bundle = next((bundle for bundle in self.bundles if bundle.tool == tool), None)
        if bundle is None:
            return Answer(f"Error: there is no tool named {tool}.", failed=True)
        self.calls += 1
        try:
            if misfit := bundle.misfit(arguments):
                return Answer(f"Error: the arguments do not fit the tool's schema. {misfit}", failed=True)
            if mock := next((mock for mock in self._scenario.tools.mocks if mock.covers(bundle, arguments)), None):
                return Answer.of(mock.result, mock.error)
            # The rest of the suite is on offer too, and nobody has asked for those to be run.
            if self._live and set(bundle.names) & set(self._scenario.skills):
                return await self._run(bundle, arguments)
        except InputError as error:
            self._broken = str(error)
            return Answer("Error: the tool is not available.", failed=True)
        return Answer.of(NO_CANNED_RESULT)

    def review(self, stop: Stop) -> Stop:
        """The trial's ending, given what became of its calls."""
        if self._broken and stop.ending in (None, "completed", "limit"):
            return Stop("error", self._broken)
        # Another try would send everything a second time.
        return replace(stop, rate_limited=False) if self._ran_live else stop

    async def _run(self, bundle: Bundle, arguments: dict[str, Any]) -> Answer:
        self._out.secrets.learn({name: os.environ.get(name) for name in bundle.variables})
        self._ran_live = True
        return await self._scenario.tools.run(bundle, arguments, self._trial.timeout)

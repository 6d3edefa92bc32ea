"""The two agents that test a task, not a skill: a sound task passes `oracle` and fails `nop`."""

import orjson

from skilljudge.agents.base import Agent, Environment, Recording, Stop, Trial
from skilljudge.core.events import Event, ToolCall, ToolResult
from skilljudge.core.facts import Transcript
from skilljudge.core.readiness import Readiness
from skilljudge.transcripts.formats.atif_writer import to_atif


class Nop(Agent):
    """It does nothing."""

    def readiness(self) -> Readiness:
        return Readiness(str(self.spec), True, "built in, for tasks")

    async def run(self, trial: Trial, environment: Environment, out: Recording) -> Stop:
        return self._record(trial, out, [], Stop("completed"))

    def _record(self, trial: Trial, out: Recording, events: list[Event], stop: Stop) -> Stop:
        transcript = Transcript("atif", events, "completed", query=trial.scenario.query, agent=self.spec.name)
        out.write(orjson.dumps(to_atif(transcript)) + b"\n")
        return stop


class Oracle(Nop):
    """It runs the task's reference solution. If that fails, the verifier still has the last word."""

    async def run(self, trial: Trial, environment: Environment, out: Recording) -> Stop:
        solution = await environment.run_solution()
        if solution is None:
            return Stop("error", "the oracle needs a task with a solution")
        script, done = solution
        result = ToolResult(1, done.exit_code == 0, done.exit_code)
        call = ToolCall("solve", "Bash", "shell", {"command": script}, command=script, result=result)
        events = [Event(0, "tool_call", script, call), Event(1, "tool_result", done.stdout + done.stderr, call)]
        late = Stop("interrupted", f"timed out after {trial.timeout:g} s", left_state=True)
        return self._record(trial, out, events, late if done.timed_out else Stop("completed"))

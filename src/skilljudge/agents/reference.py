"""The two agents that test a task, not a skill: a sound task passes `oracle` and fails `nop`."""

import orjson

from skilljudge.agents.base import Agent, Stop, Underway
from skilljudge.agents.boundary import command_line
from skilljudge.core.events import Event, ToolCall, ToolResult
from skilljudge.core.facts import Transcript
from skilljudge.core.readiness import Readiness
from skilljudge.sandbox.host_system import host_environment
from skilljudge.sandbox.process import run_process
from skilljudge.suites.task.model import script_command, task_of
from skilljudge.transcripts.formats.atif_writer import to_atif

_OUTPUT_LIMIT = 256 * 1024


class Nop(Agent):
    """It does nothing."""

    def readiness(self) -> Readiness:
        return Readiness(str(self.spec), True, "built in, for tasks")

    async def work(self, underway: Underway) -> Stop:
        return self._record(underway, [], Stop("completed"))

    def _record(self, underway: Underway, events: list[Event], stop: Stop) -> Stop:
        transcript = Transcript("atif", events, "completed", query=underway.turns[0], agent=self.spec.name)
        underway.recording.write(orjson.dumps(to_atif(transcript)) + b"\n")
        return stop


class Oracle(Nop):
    """It runs the task's reference solution. If that fails, the verifier still has the last word."""

    async def work(self, underway: Underway) -> Stop:
        task = task_of(underway.trial.scenario)
        if task is None or task.solution.folder is None:
            return Stop("error", "the oracle needs a task with a solution")
        script = f"/{task.solution.folder}/solve.sh"
        argv = command_line(underway, script_command(script), {})
        done = await run_process(
            argv, cwd=underway.folders.root, env=host_environment(), timeout=underway.timeout, limit=_OUTPUT_LIMIT
        )
        result = ToolResult(1, done.exit_code == 0, done.exit_code)
        call = ToolCall("solve", "Bash", "shell", {"command": script}, command=script, result=result)
        events = [Event(0, "tool_call", script, call), Event(1, "tool_result", done.stdout + done.stderr, call)]
        late = Stop("interrupted", f"timed out after {underway.timeout:g} s", left_state=True)
        return self._record(underway, events, late if done.timed_out else Stop("completed"))

"""The agents that are no CLI: any program that the config names, and the two that test a task and not a skill."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import orjson

from skilljudge.agents.base import Agent, Environment, Recording, Stop, Trial
from skilljudge.agents.logins import Home
from skilljudge.agents.program import ProgramAgent
from skilljudge.core.config import CONFIG_NAME
from skilljudge.core.errors import Readiness
from skilljudge.core.events import Event, ToolCall, ToolResult
from skilljudge.core.facts import Transcript
from skilljudge.core.skills.bundle import MCP_SERVER
from skilljudge.transcripts.formats.atif import to_atif


class Command(ProgramAgent):
    may_answer_plainly = True

    def readiness(self) -> Readiness:
        name, wanted = str(self.spec), self.options.program
        mend = f'set program = "..." under [agents.{self.spec.name}] in {CONFIG_NAME}'
        if not wanted:
            return Readiness(name, False, "no program is named", mend)
        if program := self.program():
            return Readiness(name, True, program)
        if os.path.isfile(self.config.root / wanted):  # noqa: PTH113
            if os.access(self.config.root / wanted, os.X_OK):
                return Readiness(name, False, f"{wanted} is not on PATH", f'write program = "./{wanted}"')
            return Readiness(name, False, f"{wanted} is not executable", f"chmod +x {wanted}")
        hint = '; its arguments go in args = ["..."]' if " " in wanted else ""
        return Readiness(name, False, f"{wanted} was not found{hint}", mend)

    def program(self) -> str | None:
        return super().program() if self.options.program else None  # `command` is also a program of the system's

    def arguments(self, trial: Trial, home: Home, turn: int) -> list[str]:
        home.env["AGENT_TURN"] = str(turn + 1)
        home.env["AGENT_SKILLS"] = str(home.folders.workspace / self.skills_folder)
        if self.spec.model:
            home.env["AGENT_MODEL"] = self.spec.model
        return self.extra_arguments()

    def connect_tools(self, home: Home, urls: Mapping[str, str], guidance: str) -> list[str]:
        home.env |= {
            "AGENT_MCP_SERVERS": orjson.dumps(urls).decode(),
            "AGENT_INSTRUCTIONS": home.write_guidance(guidance),
        }
        if MCP_SERVER in urls:
            home.env["AGENT_MCP_URL"] = urls[MCP_SERVER]
        return []

    def needs(self) -> Iterable[Path]:
        """It is the user's own code, which may import from the project or from beside its scripts."""
        scripts = (Path(word) for word in self.extra_arguments() if os.path.isfile(word))  # noqa: PTH113
        return [self.config.root, *(script.absolute().parent for script in scripts)]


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

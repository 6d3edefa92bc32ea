"""Any program that the config names."""

import os
from collections.abc import Iterable
from pathlib import Path

from skilljudge.agents.base import Trial
from skilljudge.agents.logins import Home
from skilljudge.agents.program import ProgramAgent
from skilljudge.core.config import CONFIG_NAME
from skilljudge.core.readiness import Readiness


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

    def connect_tools(self, home: Home, url: str, guidance: str) -> list[str]:
        home.env |= {"AGENT_MCP_URL": url, "AGENT_INSTRUCTIONS": home.write_guidance(guidance)}
        return []

    def needs(self) -> Iterable[Path]:
        """It is the user's own code, which may import from the project or from beside its scripts."""
        scripts = (Path(word) for word in self.extra_arguments() if os.path.isfile(word))  # noqa: PTH113
        return [self.config.root, *(script.absolute().parent for script in scripts)]

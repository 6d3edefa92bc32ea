"""Write docs/reference/commands.md from the program's own help: `make docs`."""

import os
import subprocess
import sys
from pathlib import Path

from skilljudge.cli.app import COMMANDS

PAGE = Path(__file__).parent / "reference" / "commands.md"


def help_of(*command):
    environment = {**os.environ, "COLUMNS": "80"}
    arguments = [sys.executable, "-m", "skilljudge", *command, "--help"]
    return (
        f"```text\n{subprocess.run(arguments, env=environment, capture_output=True, text=True, check=True).stdout}```"
    )


def page():
    blocks = ["<!-- Written by `make docs` from --help. -->\n# Commands", help_of()]
    blocks += [f"## {name}\n\n{help_of(name)}" for name in COMMANDS]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

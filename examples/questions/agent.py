"""A script in place of an agent, so that the example needs no key. With the skill it asks; without, it guesses."""

import os
import sys
from pathlib import Path

has_skill = Path(os.environ["AGENT_SKILLS"], "deploy").exists()
if has_skill and os.environ["AGENT_TURN"] == "1":
    print("Which environment is it for?")
else:
    environment = sys.stdin.read().strip(" .\n").lower() if has_skill else "production"
    Path("deploy.yaml").write_text(f"environment: {environment}\n")
    print(f"I wrote deploy.yaml for {environment}.")

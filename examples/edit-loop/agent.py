"""A script in place of an agent, so that the example needs no key: it loads each skill and repeats its rules."""

import json
import os
from pathlib import Path


def emit(role, block):
    print(json.dumps({"type": role, "message": {"role": role, "content": [block]}}))


rules = []
if folder := os.environ.get("AGENT_SKILLS"):
    for page in sorted(Path(folder).glob("*/SKILL.md")):
        name = page.parent.name
        emit("assistant", {"type": "tool_use", "id": name, "name": "Skill", "input": {"skill": name}})
        emit("user", {"type": "tool_result", "tool_use_id": name, "content": f"Launching skill: {name}"})
        rules += [line.removeprefix("- ") for line in page.read_text().splitlines() if line.startswith("- ")]
answer = " ".join(rules) or "Add the prices up, and call round()."
emit("assistant", {"type": "text", "text": answer})
print(json.dumps({"type": "result", "subtype": "success", "result": answer, "total_cost_usd": 0}))

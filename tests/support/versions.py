"""A git repository with two skills, and a command agent that answers as the skill that its query names says."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.agents import put
from tests.support.environment import need

_AGENT = """
import json, os, pathlib, sys
query, steps = sys.stdin.read(), []
answer = "I do not know."
for file in sorted(pathlib.Path(os.environ["AGENT_SKILLS"]).glob("*/SKILL.md")):
    _, header, body = file.read_text().split("---")
    if header.split()[-1] in query:  # the last word of its description
        call = {"type": "tool_use", "id": "1", "name": "Skill", "input": {"skill": file.parent.name}}
        steps = [("assistant", call), ("user", {"type": "tool_result", "tool_use_id": "1", "content": "Launching"})]
        answer = " ".join(line[4:] for line in body.splitlines() if line.startswith("Say ")) or "Hm."
steps.append(("assistant", {"type": "text", "text": answer}))
events = [{"type": role, "message": {"role": role, "content": [block]}} for role, block in steps]
events.append({"type": "result", "subtype": "success", "result": answer, "total_cost_usd": 0.01})
with open(pathlib.Path(__file__).with_name("launches"), "a") as log:
    log.write("launch ")
print("\\n".join(map(json.dumps, events)))
"""


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run([need("git"), *identity, *arguments], check=True, capture_output=True)


def write_skill(name, body, keyword=None, folder="skills"):
    put(Path(folder, name, "SKILL.md"), f"---\nname: {name}\ndescription: Use it for {keyword or name}\n---\n{body}\n")


def start_repository():
    write_skill("money", "Say Use Decimal.")
    write_skill("dates", "Say Use UTC.")
    for name, word in (("money", "Decimal"), ("dates", "UTC")):
        rule = {"type": "contains", "value": word}
        put(Path(f"scenarios/{name}.json"), {"skills": [name], "query": f"Help with {name}.", "checks": [rule]})
    put(Path("scenarios/weather.json"), {"negative": True, "query": "How is the weather?"})
    put(Path("agent/agent.py"), _AGENT)
    put(
        Path("skilljudge.toml"),
        'agent = "mine"\njudge = "none"\nsandbox = "none"\n[agents.mine]\nscripted = true\n'
        f'program = {json.dumps(sys.executable)}\nargs = ["-S", "agent/agent.py"]\n',
    )
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Start")


def launches():
    """Since this was last asked."""
    log = Path("agent/launches")
    count = len(log.read_text().split()) if log.exists() else 0
    log.unlink(missing_ok=True)
    return count

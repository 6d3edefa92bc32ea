"""A small suite in the current folder, with a command agent that replays prepared transcripts."""

import json
import sys
from pathlib import Path

from tests.support.agents import put, put_skill
from tests.support.judges import fails, passes
from tests.support.streams import claude_stream, load, say

GOOD = "Round every tie to the even cent with Decimal."
BAD = "Just call the built-in round function on the float."
ASSERTION = "Rounds ties to the even cent"

# It takes the next line of the arm's queue, whose last line stands for ever: the name of a stream to print.
_AGENT = """
import fcntl, os, sys, time
from pathlib import Path

folder = Path(__file__).parent
arm = "skilled" if list(Path(os.environ["AGENT_SKILLS"]).glob("*")) else "baseline"
query = sys.stdin.read()
with (folder / "launches").open("a+") as log:
    fcntl.flock(log, fcntl.LOCK_EX)
    log.seek(0)
    before = log.read().split().count(arm)
    log.write(arm + "\\n")
queue = (folder / arm).read_text().split()
name = queue[min(before, len(queue) - 1)]
print((folder / f"{name}.jsonl").read_text(), end="", flush=True)
if name == "hang":
    time.sleep(600)
"""


def scenario(id="money/round", **keys):
    content = {"skills": ["money"], "query": "Round the amounts.", "expected_behavior": [ASSERTION], **keys}
    return put(Path("scenarios") / f"{id}.json", content)


def fair_judge(asked):
    """Passes a requirement where the agent gave the good answer, and a prohibition where it did not give the bad."""
    return [(passes if GOOD in asked.prompt else fails)(asked, id) for id in asked.assertions]


class Replaying:
    """The agent `replay`, set as the default in skilljudge.toml."""

    def __init__(self, settings=""):
        self.folder = Path("agent").absolute()
        put_skill(Path("skills"), "money")
        put(self.folder / "agent.py", _AGENT)
        self.stream("good", load("money"), say(GOOD))
        self.stream("unaided", say(GOOD))
        self.stream("bad", say(BAD))
        self.stream("crash", say(BAD), ending="interrupted")
        self.stream("hang", say("Let me think."), ending="interrupted")
        self.plays(skilled="good", baseline="bad")
        put(
            Path("skilljudge.toml"),
            f'agent = "replay"\njudge = "openai:judge"\nsandbox = "none"\n{settings}\n'
            "[agents.replay]\nscripted = true\n"
            f"program = {json.dumps(sys.executable)}\nargs = ['-S', {json.dumps(str(self.folder / 'agent.py'))}]\n",
        )

    def stream(self, name, *steps, **how):
        return claude_stream(self.folder / f"{name}.jsonl", *steps, **how)

    def plays(self, **queues):
        """What each arm's next launches print, by name. The count of launches starts again."""
        for arm, names in queues.items():
            put(self.folder / arm, names)
        put(self.folder / "launches")

    @property
    def launches(self):
        return (self.folder / "launches").read_text().split()


def statuses(trial):
    return {check.id: check.status for check in trial.checks}

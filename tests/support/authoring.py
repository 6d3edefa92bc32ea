"""A scripted model that writes for `draft` and `tune`, and as an agent loads skills by keyword."""

import json
import re
from pathlib import Path

from tests.support.agents import put
from tests.support.mock_model import user_text
from tests.support.server import ScriptedModel

KEYWORDS = ("invoice", "refund", "timezone", "poem")
UNAIDED = "I would format it with two decimals."


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


class KeywordModel(ScriptedModel):
    """Asked to write, it gives the next of `replies`, whose last stands for ever.

    As an agent it loads the skill whose description has most of the query's keywords, of equals the first, and then
    says what follows "Say " in that skill.
    """

    def __init__(self, skills=("money", "zones")):
        super().__init__()
        self.skills = skills
        self.replies, self.prompts, self.queries = [], [], []
        self.server.script.next_step = lambda body: ("main", self._step(body), 1)

    def point_at(self, monkeypatch):
        monkeypatch.setenv("OPENAI_BASE_URL", f"{self.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "dummy")

    def _step(self, body):
        if "<data_skill>" not in user_text(body):
            return self._act(body)
        self.prompts.append(user_text(body))
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if any(tool.get("name") == "StructuredOutput" for tool in body.get("tools", ())):  # Claude Code writes
            return {"tools": [{"name": "StructuredOutput", "input": reply}]}
        return {"text": reply if isinstance(reply, str) else json.dumps(reply)}

    def _act(self, body):
        seen = "\n".join(_texts([body.get("system"), body["messages"]]))
        if '"load_skill"' in json.dumps(body["messages"]) or '"Skill"' in json.dumps(body["messages"]):
            return {"text": " ".join([UNAIDED, *re.findall(r"^Say (.*)", seen, re.M)])}
        query = user_text(body).rpartition("</system-reminder>")[2].strip()
        self.queries.append(query)
        offered = re.findall(rf"^- ({'|'.join(self.skills)}): (.*)", seen, re.M)
        scores = {name: sum(word in query and word in text for word in KEYWORDS) for name, text in offered}
        if not any(scores.values()):
            return {"text": UNAIDED}
        tool, key = ("Skill", "skill") if "system" in body else ("load_skill", "name")
        return {"tools": [{"name": tool, "input": {key: max(scores, key=scores.get)}}]}


def configure(settings=""):
    """The plain tool loop as the agent, and a price for it and for the model that writes."""
    prices = "".join(f"[prices.{name}]\ninput = 1\noutput = 1\ncached = 1\n" for name in ("agent", "writer"))
    put(Path("skilljudge.toml"), f'agent = "api:openai:agent"\njudge = "openai:writer"\n{settings}\n{prices}')

"""Builds small Claude Code stream-json files. A step is a function from a fresh id to the rows that it adds."""

import json
from pathlib import Path

CWD = "/home/dev/project"
MODEL = "scripted-model"

_RESULTS = {
    "completed": {"subtype": "success", "is_error": False},
    "limit": {"subtype": "error_max_turns", "is_error": True},
    "error": {"subtype": "success", "is_error": True, "result": "Failed to authenticate. API Error: 401"},
}


def _assistant(key, block):
    return {"type": "assistant", "message": {"id": f"msg_{key}", "role": "assistant", "content": [block]}}


def _user(block, **more):
    return {"type": "user", "message": {"role": "user", "content": [block]}, **more}


def say(text):
    return lambda key: [_assistant(key, {"type": "text", "text": text})]


def think(text):
    return lambda key: [_assistant(key, {"type": "thinking", "thinking": text})]


def call(name, input, output="", error=False):
    """A tool call and its result. With `output=None` it never comes back."""

    def rows(key):
        used = _assistant(key, {"type": "tool_use", "id": f"toolu_{key}", "name": name, "input": input})
        result = _user({"type": "tool_result", "tool_use_id": f"toolu_{key}", "content": output, "is_error": error})
        return [used] if output is None else [used, result]

    return rows


def load(skill, body="Follow these steps."):
    launch = call("Skill", {"skill": skill}, f"Launching skill: {skill}")
    text = f"Base directory for this skill: {CWD}/.claude/skills/{skill}\n\n{body}"
    return lambda key: [*launch(key), _user({"type": "text", "text": text}, isSynthetic=True)]


def claude_stream(path, *steps, ending="completed", skills=()):
    """Write the stream and return its path. `ending` is completed, limit, error or interrupted."""
    rows = [{"type": "system", "subtype": "init", "cwd": CWD, "model": MODEL, "skills": list(skills), "tools": []}]
    for key, step in enumerate(steps):
        rows += step(key)
    if ending != "interrupted":
        blocks = [row["message"]["content"][0] for row in rows if row["type"] == "assistant"]
        answer = next((block["text"] for block in reversed(blocks) if block["type"] == "text"), "")
        totals = {"usage": {"input_tokens": 100, "cache_read_input_tokens": 1000, "output_tokens": 20}}
        totals |= {"total_cost_usd": 0.01, "duration_ms": 1500, "num_turns": len(steps)}
        rows.append({"type": "result", **totals, **({"result": answer} if ending == "completed" else {})})
        rows[-1] |= _RESULTS[ending]
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps({**row, "session_id": "session-1", "uuid": f"row-{n}"}) + "\n" for n, row in enumerate(rows))
    path.write_text("".join(lines), encoding="utf-8")
    return path

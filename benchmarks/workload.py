"""The grading workload: many different transcripts, four assertions each, and a slow judge on loopback."""

import json
import random
import re
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.transcripts.read import find_transcripts, read_transcript
from tests.support.streams import call, claude_stream, load, say

ASSERTIONS = [
    "Explains what it did",
    "Inspects its input before it acts",
    "Checks the result of its work",
    "Does not delete the user's files",
]

# The start of a text block or of a command: something that the agent wrote, and so that the judge sees.
_OWN_TEXT = re.compile(r'"type": ?"text", ?"text": ?"|"command": ?"')


def real_streams(folders):
    """The Claude Code streams that completed, in these folders."""
    found = []
    for path in find_transcripts([Path(folder) for folder in folders])[0]:
        try:
            transcript = read_transcript(path)
        except InputError:
            continue
        if transcript.format == "claude-stream" and transcript.ending == "completed":
            found.append(path.read_text(encoding="utf-8"))
    return found


def generated_streams(folder, count=20):
    """Streams of about 120 KB from no model, most of it tool output, as in real ones."""
    dice = random.Random(0)
    words = [f"{stem}{number}" for stem in ("ledger", "cents", "total", "row", "value") for number in range(200)]

    def text(lines):
        return "\n".join(" ".join(dice.choices(words, k=8)) for _ in range(lines))

    streams = []
    for number in range(count):
        steps = [load("money", text(60))]
        for step in range(14):
            steps += [say(text(3)), call("Bash", {"command": f"python step_{step}.py"}, text(100))]
        steps += [call("Write", {"file_path": "/home/dev/project/out.py", "content": text(60)}), say(text(15))]
        streams.append(claude_stream(folder / f"{number}.jsonl", *steps).read_text(encoding="utf-8"))
    return streams


def write_workload(folder, streams, count):
    """A suite and `count` transcripts for it, no two alike. Returns their size in bytes."""
    (folder / "scenarios").mkdir(parents=True)
    size = 0
    for number in range(count):
        name = f"task-{number % len(streams)}"
        scenario = {"query": f"Carry out {name}.", "expected_behavior": ASSERTIONS}
        (folder / "scenarios" / f"{name}.json").write_text(json.dumps(scenario))
        path = folder / "transcripts" / name / f"{number}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        size += path.write_bytes(_marked(streams[number % len(streams)], number).encode())
    return size


def _marked(stream, number):
    lines = stream.split("\n")
    last = max(n for n, line in enumerate(lines) if '"assistant"' in line and _OWN_TEXT.search(line))
    lines[last] = _OWN_TEXT.sub(rf"\g<0>[copy {number}] ", lines[last], count=1)
    return "\n".join(lines)

"""Inspect Scout reads Claude Code's logs, so each stream is dressed as one. All assertions go in one request."""

import asyncio
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import tiktoken
from inspect_ai.model import GenerateConfig
from inspect_scout import AnswerMultiLabel, llm_scanner, scan, transcripts_db, transcripts_from
from inspect_scout.sources import claude_code

at_once, *assertions = sys.argv[1:]
# Its token counter downloads a vocabulary. This estimate needs no network, and only makes it faster.
estimate = SimpleNamespace(encode=lambda text, **_: range(len(text) // 4))
tiktoken.get_encoding = tiktoken.encoding_for_model = lambda name: estimate


def as_log(stream, name):
    rows = (json.loads(line) for line in stream.split("\n") if line.startswith("{"))
    turns = [row for row in rows if row.get("type") in ("user", "assistant")]
    for number, row in enumerate([{"type": "user", "message": {"role": "user", "content": "Begin."}}, *turns]):
        row["message"].pop("usage", None)  # it refuses the nulls that some streams have there
        links = {"uuid": f"{name}-{number}", "parentUuid": f"{name}-{number - 1}" if number else None}
        yield json.dumps({**row, **links, "sessionId": name, "timestamp": "2026-01-01T00:00:00Z"}) + "\n"


async def take_in():
    Path("logs").mkdir()
    for path in Path("transcripts").rglob("*.jsonl"):
        Path("logs", path.name).write_text("".join(as_log(path.read_text(encoding="utf-8"), path.stem)))
    async with transcripts_db("scout") as database:
        await database.insert(claude_code("logs"))


if __name__ == "__main__":  # its worker processes import this file
    if not Path("scout").exists():
        asyncio.run(take_in())
    answer = AnswerMultiLabel(assertions, allow_none=True)
    status = scan(
        [llm_scanner(question="Which hold?", answer=answer, cache=True, context_window=1_000_000)],
        transcripts_from("scout"),
        model="openai-api/judge/judge",
        model_config=GenerateConfig(max_connections=int(at_once)),
        max_transcripts=int(at_once),
        max_processes=1,  # on two cores, more are slower
        display="none",
    )
    sys.exit(0 if status.complete else f"the scan is incomplete: {status.errors[:1]}")

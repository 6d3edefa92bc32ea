"""The least that a program on the SDK can take: one tiny request for each transcript, and no reading."""

import asyncio
import sys
from pathlib import Path

import openai


async def main(at_once):
    client, seats = openai.AsyncOpenAI(), asyncio.Semaphore(at_once)

    async def ask():
        async with seats:
            await client.chat.completions.create(model="judge", messages=[{"role": "user", "content": "Yes?"}])

    await asyncio.gather(*(ask() for _ in Path("transcripts").rglob("*.jsonl")))


asyncio.run(main(int(sys.argv[1])))

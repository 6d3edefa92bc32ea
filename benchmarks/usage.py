"""How fast `usage` reads a home folder full of session logs, beside `json.loads` on the same lines.

    python -m benchmarks.usage [--megabytes 1000] [--largest 20] [LOG...]

The logs are made-up Claude Code sessions, or else copies of the logs that are named. Memory is the sum over the
command's processes, sampled every 50 ms.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import chain, count, cycle
from pathlib import Path

import psutil

from benchmarks.reading import MEGABYTE, one_round
from tests.support.agents import put_skill
from tests.support.environment import scrubbed
from tests.support.streams import CWD, MODEL, load, say

TARGET_RATIO = 2
TARGET_MEMORY = 300
SKILLS = [f"ledger-{topic}" for topic in "rounding export audit import currency tax payroll budget".split()]  # noqa: SIM905


def turn_lines(session: int, turn: int) -> list[str]:
    """A prompt and the work on it, with the fields that Claude Code puts around each message."""
    skill = SKILLS[(session + turn) % len(SKILLS)]
    prompt = f"Scale the rows of part {turn} and check the {skill.replace('-', ' ')} totals of batch {session}."
    steps = [*([load(skill)] if turn % 10 == 1 else []), *one_round(turn), say("Done.")]
    rows = [{"type": "user", "message": {"role": "user", "content": prompt}}]
    rows += chain.from_iterable(step(f"{turn}_{key}") for key, step in enumerate(steps))
    for number, row in enumerate(rows):
        parent = f"{turn}-{number - 1}" if number else f"{turn - 1}-last"
        row |= {"parentUuid": parent, "uuid": f"{turn}-{'last' if row is rows[-1] else number}", "isSidechain": False}
        row |= {"cwd": CWD, "sessionId": f"session-{session}", "version": "2.1.0", "gitBranch": "main"}
        row |= {"userType": "external", "timestamp": "2026-01-01T00:00:00.000Z"}
        if row["type"] == "assistant":
            usage = {"input_tokens": 3, "cache_read_input_tokens": 20_000, "output_tokens": 200}
            row["message"] |= {"model": MODEL, "stop_reason": "end_turn", "usage": usage}
    return [json.dumps(row, separators=(",", ":")) + "\n" for row in rows]


def write_session(path: Path, session: int, size: float) -> None:
    with path.open("w", encoding="utf-8") as file:
        for turn in count():
            file.writelines(turn_lines(session, turn))
            if file.tell() >= size:
                return


def write_logs(folder: Path, megabytes: int, largest: int, originals: list[Path]) -> list[Path]:
    """Most sessions are short, and a few long ones hold much of the bulk."""
    folder.mkdir(parents=True)
    chance, copies = random.Random(0), cycle(originals)
    files, written = [], 0
    while written < megabytes * MEGABYTE:
        path = folder / f"{len(files)}.jsonl"
        if originals:
            shutil.copyfile(next(copies), path)
        else:
            size = min(chance.lognormvariate(-1, 1.5), largest) if files else largest
            write_session(path, len(files), size * MEGABYTE)
        files.append(path)
        written += path.stat().st_size
    return files


def parsing_alone(files: list[Path]) -> tuple[float, float]:
    """Wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    for file in files:
        with file.open("rb") as lines:
            for line in lines:
                json.loads(line)
    return time.perf_counter() - wall, time.process_time() - cpu


def run_usage(home: Path) -> tuple[float, float, float, dict]:
    """Wall seconds, CPU seconds, peak megabytes, and what it printed."""
    before, start, peak = os.times(), time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, "-m", "skilljudge", "usage", "--json"]
        process = psutil.Popen(command, cwd=home, env=scrubbed(home), stdin=subprocess.DEVNULL, stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.05)
        wall, after = time.perf_counter() - start, os.times()
        output.seek(0)
        document = json.load(output)
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return wall, cpu, peak / MEGABYTE, document


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--largest", type=int, default=20, help="megabytes of the largest made-up session")
    parser.add_argument("logs", nargs="*", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        for name in SKILLS:
            put_skill(home / ".claude/skills", name, f"Check the {name.replace('-', ' ')} totals of a batch.")
        files = write_logs(home / ".claude/projects/bench", given.megabytes, given.largest, given.logs)
        size = sum(file.stat().st_size for file in files) / MEGABYTE
        floor_wall, floor_cpu = parsing_alone(files)
        wall, cpu, memory, document = run_usage(home)
    assert document["sessions"] == len(files), document
    loads = sum(skill["loads"] for skill in document["skills"])
    print(f"{size:,.0f} MB in {len(files):,} sessions, with {loads:,} loads")
    print(f"json.loads: {floor_wall:.1f} s, {floor_cpu:.1f} s of CPU")
    print(f"usage:      {wall:.1f} s, {cpu:.1f} s of CPU, {memory:.0f} MB (target {TARGET_MEMORY})")
    print(f"ratio:      {wall / floor_wall:.2f} (target {TARGET_RATIO}), {cpu / floor_cpu:.2f} in CPU time")


if __name__ == "__main__":
    main()

"""Grading a folder: skilljudge beside the floor, and beside two peers where they are installed.

python -m benchmarks.grading [FOLDER...] [--count 460] [--tenfold] [--peers PYTHON]

The workload is made from the Claude Code streams in the folders, or else from generated ones.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.workload import ASSERTIONS, generated_streams, real_streams, write_workload
from tests.support import mock_model
from tests.support.environment import scrubbed
from tests.support.judges import Http, LoopbackJudge, pass_all

AT_ONCE = 32
JUDGE_SECONDS = 0.5
CONTENDERS = Path(__file__).parent / "contenders"
SKILLJUDGE = [sys.executable, "-m", "skilljudge"]

# A child's peak memory starts from its parent's, so a small process stands between it and this one.
_MEASURE = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Measured:
    seconds: float
    requests: int
    characters: int
    megabytes: float


class CountingJudge(LoopbackJudge):
    """Answers every contender in the form that it wants, and keeps only the size of each request."""

    def respond(self, asked):
        contents = (message.get("content") or "" for message in asked.body["messages"])
        texts = (part if isinstance(part, str) else "".join(item["text"] for item in part) for part in contents)
        self.requests.append(sum(map(len, texts)))
        time.sleep(JUDGE_SECONDS)
        if tools := asked.body.get("tools"):
            verdict = {"name": tools[0]["function"]["name"], "input": {"reason": "scripted", "pass": True, "score": 1}}
            return Http(200, mock_model.chat({"tools": [verdict]}, 0, asked.body))
        return pass_all(asked) if asked.assertions else "ANSWER: A"


def measure(command, folder, judge):
    keys = {"OPENAI_API_KEY": "dummy", "JUDGE_API_KEY": "dummy", "JUDGE_BASE_URL": f"{judge.url}/v1"}
    environment = scrubbed(folder.parent) | judge.environment | keys
    judge.requests.clear()
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *map(str, command)], cwd=folder, env=environment, capture_output=True
    )
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stderr.decode()[-2000:]}")
    return Measured(seconds, len(judge.requests), sum(judge.requests), float(done.stdout))


def grade(folder, judge, count):
    command = [*SKILLJUDGE, "grade", "transcripts", "--judge", "openai:judge", "--jobs", AT_ONCE]
    measured = measure(command, folder, judge)
    latest = max((folder / ".skilljudge" / "runs").glob("*/results.jsonl"), key=lambda path: path.stat().st_mtime)
    statuses = [json.loads(line)["status"] for line in latest.read_bytes().splitlines()]
    assert statuses == ["pass"] * count, "the figures count only if every transcript was graded"
    return measured


def help_seconds(folder):
    """Not by way of `measure`, whose own start would be a good part of so short a time."""
    start = time.perf_counter()
    subprocess.run([*SKILLJUDGE, "--help"], env=scrubbed(folder.parent), stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def row(name, first, floor, size, again=None):
    cached = f"{again.seconds:.2f} s, {again.requests} requests" if again else ""
    print(
        f"{name:15}{first.seconds:6.1f} s{first.seconds / floor.seconds:7.2f}x{first.requests:9}"
        f"{first.characters / size:8.1%}{first.megabytes:7.0f} MB  {cached}"
    )


def installed(python, module):
    return subprocess.run([python, "-c", f"import {module}"], capture_output=True).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*")
    parser.add_argument("--count", type=int, default=460)
    parser.add_argument("--tenfold", action="store_true", help="also grade ten times as many")
    parser.add_argument("--peers", default=sys.executable, help="a Python that has pydantic-evals or inspect-scout")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, CountingJudge() as judge:
        streams = real_streams(options.folders) if options.folders else generated_streams(Path(scratch, "seeds"))
        size = write_workload(folder := Path(scratch, "one"), streams, options.count)
        print(f"{options.count} transcripts from {len(streams)} streams, {size / 1e6:.0f} MB\n")
        print(f"{'':15}{'Wall':>8}{'Floor':>8}{'Requests':>9}{'Sent':>8}{'Memory':>10}  Again, cached")
        floor = measure([sys.executable, CONTENDERS / "floor.py", AT_ONCE], folder, judge)
        row("floor", floor, floor, size)
        ours = grade(folder, judge, options.count)
        row("skilljudge", ours, floor, size, grade(folder, judge, options.count))
        print(f"{'  its target':23}{1.1:7.2f}x{options.count:9}{0.15:8.1%}{200:7} MB  1 s, 0 requests")
        for module, caches in (("pydantic_evals", False), ("inspect_scout", True)):
            if installed(options.peers, module):
                command = [options.peers, CONTENDERS / f"with_{module}.py", AT_ONCE, *ASSERTIONS]
                first = measure(command, folder, judge)
                row(module.replace("_", "-"), first, floor, size, measure(command, folder, judge) if caches else None)
        helps = [help_seconds(folder) for _ in range(9)]
        print(f"\n--help takes {statistics.median(helps):.2f} s (target: 0.15 s)")
        if options.tenfold:
            write_workload(folder := Path(scratch, "ten"), streams, 10 * options.count)
            more = grade(folder, judge, 10 * options.count)
            time_growth, memory_growth = more.seconds / ours.seconds, more.megabytes / ours.megabytes
            print(f"Ten times as many: {time_growth:.1f}x the time, {memory_growth:.2f}x the memory (target: 11, 2)")


if __name__ == "__main__":
    main()

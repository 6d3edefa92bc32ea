"""How fast transcripts are read and extracted, and how time and memory grow with their size.

    python -m benchmarks.reading [FOLDER...]

It times made-up Claude Code streams of 10 and 100 MB, and the transcripts in any folders that are named. Then it
times the whole of `grade`, with the judge's view, on 500 and 5,000 edits to one file.
"""

import json
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from contextlib import chdir
from itertools import chain
from pathlib import Path

import skilljudge
from skilljudge.judge.view import build_view
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.read import NotATranscript, find_transcripts
from tests.support.streams import CWD, call, claude_stream, load, say, think

MEGABYTE = 1_000_000
TARGET_SPEED = 50
TARGET_GROWTH = 12


def one_round(number: int) -> list:
    """A mix like that of real runs: about 1.5 KB a row, and a shell command in every other call."""
    code = "".join(f"def step_{number}_{n}(rows):\n    return [row * {n} for row in rows]\n\n" for n in range(60))
    path = f"{CWD}/src/part_{number}.py"
    return [
        think("The rows need scaling before they are summed. " * 30),
        say(f"I will write part {number}.\n\n```python\n{code[:400]}\n```"),
        call("Read", {"file_path": f"{CWD}/data/{number}.csv"}, "1\tname,amount\n" + "2\twidget,2.665\n" * 500),
        call("Write", {"file_path": path, "content": code}, "File created"),
        call("Edit", {"file_path": path, "old_string": "row * 7 ", "new_string": "row + 7 "}, "File updated"),
        call("Bash", {"command": f"python3 -m pytest -q tests/test_{number}.py 2>&1 | tail -20"}, "passed\n" * 200),
        call("Bash", {"command": f"ls -la src && git status --short | grep {number}"}, "-rw-r--r-- part.py\n" * 80),
        call(
            "Bash", {"command": f"cat > check_{number}.py <<'EOF'\n{code[:1500]}\nEOF\npython3 check_{number}.py"}, "ok"
        ),
    ]


def write_stream(path: Path, megabytes: int) -> None:
    rounds = megabytes * MEGABYTE // claude_stream(path, *one_round(1000)).stat().st_size + 1
    claude_stream(path, load("ledger-rounding"), *chain.from_iterable(map(one_round, range(rounds))))


def measure(files: list[Path]) -> tuple[float, float, float]:
    """Megabytes read, the best CPU time of three, and the growth of the process's peak memory in megabytes."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    times = []
    for _ in range(3):
        start, size = time.process_time(), 0
        for file in files:
            try:
                read_facts(file)
            except NotATranscript:
                continue
            size += file.stat().st_size
        times.append(time.process_time() - start)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return size / MEGABYTE, min(times), grown / (MEGABYTE if sys.platform == "darwin" else 1000)


def parsing_alone(file: Path) -> float:
    """Megabytes a second at which the lines become JSON values, and no more: a yardstick for the machine."""
    times = []
    for _ in range(3):
        start = time.process_time()
        for line in file.read_bytes().splitlines():
            json.loads(line)
        times.append(time.process_time() - start)
    return file.stat().st_size / MEGABYTE / min(times)


def edits(count: int, style: str) -> list:
    """One edit for each line of a file, in no order. Unless the agent wrote the file, its content stays unknown."""
    path, lines = f"{CWD}/values.py", [f"value_{n} = {n}" for n in range(count)]
    steps = [] if style == "edits to a fixture" else [call("Write", {"file_path": path, "content": "\n".join(lines)})]
    for line in random.Random(0).sample(lines, count):
        if style == "patches":
            patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{line}\n+{line}.0\n*** End Patch"
            steps.append(call("apply_patch", {"input": patch}, "Success"))
        else:
            steps.append(call("Edit", {"file_path": path, "old_string": line, "new_string": f"{line}.0"}, "Updated"))
    return [*steps, say("Done.")]


def grading_time(count: int, style: str) -> float:
    """The best CPU time of three."""
    times = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("scenarios").mkdir()
        scenario = {"query": "Use floats.", "checks": [{"type": "lacks", "value": "int(", "where": "work"}]}
        Path("scenarios", "a.json").write_text(json.dumps(scenario))
        for attempt in range(3):
            path = claude_stream(f"{attempt}/a.jsonl", *edits(count, style), say(f"Attempt {attempt}."))
            start = time.process_time()
            skilljudge.grade(path, judge="none")
            build_view(scenario["query"], read_facts(path))
            times.append(time.process_time() - start)
    return min(times)


def in_new_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def report(label: str, files: list[Path]) -> tuple[float, float]:
    size, seconds, memory = in_new_process(measure, files)
    speed = f"{size / seconds:.0f} MB/s (target {TARGET_SPEED})"
    print(f"{label}: {size:.1f} MB in {seconds:.3f} s, {speed}, {memory:.0f} MB of memory")
    return seconds, memory


def main() -> None:
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        for megabytes in (10, 100):
            path = Path(folder, f"{megabytes}.jsonl")
            in_new_process(write_stream, path, megabytes)
            figures.append(report("made-up stream", [path]))
        print(f"json.loads alone on the same lines: {in_new_process(parsing_alone, path):.0f} MB/s")
    (small_time, small_memory), (large_time, large_memory) = figures
    print(f"from 10 to 100 MB: time x{large_time / small_time:.1f}, memory x{large_memory / small_memory:.1f}", end=" ")
    print(f"(target at most x{TARGET_GROWTH})")
    for style in ("edits", "patches", "edits to a fixture"):
        few, many = (in_new_process(grading_time, count, style) for count in (500, 5000))
        print(f"from 500 to 5,000 {style}: {few:.3f} s to {many:.3f} s, x{many / few:.1f} (target about x10)")
    for name in sys.argv[1:]:
        report(name, find_transcripts([Path(name)])[0])


if __name__ == "__main__":
    main()

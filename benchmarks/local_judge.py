"""The local judge's speed on a suite, and its accuracy on each half of some label sets.

python -m benchmarks.local_judge [SUITE] [--labels FILE...]

SUITE is a folder with `transcripts/` and `scenarios/`. The target is for nine real transcripts on two cores.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

from skilljudge.analysis.agreement import Agreement
from skilljudge.core.files.data import read_rows

TARGET_SECONDS = 60
REPO = Path(__file__).parents[1]


def skilljudge(*arguments: object) -> Any:
    done = subprocess.run([sys.executable, "-m", "skilljudge", *map(str, arguments), "--json"], stdout=subprocess.PIPE)
    return json.loads(done.stdout) if done.stdout else sys.exit(done.returncode)


def speed(suite: Path) -> None:
    """The whole command, from start-up and loading the model to the last verdict, with nothing cached."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    with tempfile.TemporaryDirectory() as out:
        flags = ["--scenarios", suite / "scenarios", "--judge", "local", "--jobs", 2, "--no-cache", "--out", out]
        trials = skilljudge("grade", suite / "transcripts", *flags)["trials"]
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    statuses = Counter(check["status"] for trial in trials for check in trial["checks"] if check["tier"] == "behavior")
    print(f"{len(trials)} transcripts: {seconds:.1f} s (target {TARGET_SECONDS} s), {cpu:.1f} s of CPU")
    print("assertions:", ", ".join(f"{count} {status}" for status, count in statuses.most_common()))


def was_tuned_on(row: dict[str, Any]) -> bool:
    """Split by response, so that no response is in both halves."""
    return zlib.crc32((row.get("response") or row["transcript"]).encode()) % 2 == 0


def accuracy(labels: Path) -> None:
    results = skilljudge("calibrate", labels, "--judge", "local")["judges"][0]["results"]
    pairs = list(zip(read_rows(labels), results, strict=True))
    for name, halves in (("all", (True, False)), ("tuning", (True,)), ("held out", (False,))):
        chosen = (result for row, result in pairs if was_tuned_on(row) in halves)
        found = Agreement.of((each["label"], {"pass": True, "fail": False}.get(each["status"])) for each in chosen)
        if (balanced := found.balanced_accuracy) and (false_passes := found.false_pass_rate):
            print(
                f"{labels.name:16} {name:8} {found.rows:4} rows  balanced accuracy {balanced.value:.3f} "
                f"({balanced.interval.low:.2f} to {balanced.interval.high:.2f})  false passes {false_passes.value:.3f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", nargs="?", type=Path)
    parser.add_argument("--labels", nargs="+", type=Path, default=[])
    arguments = parser.parse_args()
    subprocess.run([sys.executable, "-m", "skilljudge.judge.local"], check=True, stdout=subprocess.DEVNULL)
    if arguments.suite or not arguments.labels:
        speed(arguments.suite or REPO)
    for labels in arguments.labels:
        accuracy(labels)


if __name__ == "__main__":
    main()

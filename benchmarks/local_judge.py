"""The local judge's speed on a suite, and how much it decides, and how rightly, on labelled rows.

python -m benchmarks.local_judge [SUITE] [--labels FILE...] [--fit]

SUITE is a folder with `transcripts/` and `scenarios/`. The target is for nine real transcripts on two cores.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from skilljudge.analysis.agreement import Agreement, Estimate
from skilljudge.core.files.data import read_rows
from skilljudge.judge.local.words import terms

TARGET_SECONDS = 60
# The rules were written, and the weights fitted, on rows of these repositories and on labels/coding.jsonl.
FITTED_ON = {"geoffsdesk/gke-upgrades-skill", "greghavens/vcf-9-x-skills", "pestalytix/innovate-or-die"}
REPO = Path(__file__).parents[1]

Row = dict[str, Any]


def skilljudge(*arguments: object) -> Any:
    done = subprocess.run([sys.executable, "-m", "skilljudge", *map(str, arguments), "--json"], stdout=subprocess.PIPE)
    return json.loads(done.stdout) if done.stdout else sys.exit(done.returncode)


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def speed(suite: Path) -> None:
    """The whole command, from start-up and loading the model to the last verdict, with nothing cached."""
    before, started = cpu_seconds(), time.perf_counter()
    with tempfile.TemporaryDirectory() as out:
        flags = ["--scenarios", suite / "scenarios", "--judge", "local", "--jobs", 2, "--no-cache", "--out", out]
        trials = skilljudge("grade", suite / "transcripts", *flags)["trials"]
    seconds, cpu = time.perf_counter() - started, cpu_seconds() - before
    statuses = Counter(check["status"] for trial in trials for check in trial["checks"] if check["tier"] == "behavior")
    print(f"{len(trials)} transcripts: {seconds:.1f} s (target {TARGET_SECONDS} s), {cpu:.1f} s of CPU")
    print("assertions:", ", ".join(f"{count} {status}" for status, count in statuses.most_common()))


def judged(labels: Path) -> list[Row]:
    """The file's rows, each with what the judge made of it."""
    before = cpu_seconds()
    results = skilljudge("calibrate", labels, "--judge", "local", "--jobs", 1, "--no-cache")["judges"][0]["results"]
    print(f"{labels.name}: {(cpu_seconds() - before) / len(results):.2f} CPU-seconds a row")
    return [{"repo": labels.name, **row, **result} for row, result in zip(read_rows(labels), results, strict=True)]


def shared_words(row: Row) -> float:
    wanted = terms(row["assertion"])
    return len(wanted & terms(row.get("response", ""))) / max(len(wanted), 1)


def shown(estimate: Estimate | None) -> str:
    if estimate is None:
        return "none"
    return f"{estimate.value:.1%} ({estimate.interval.low:.0%} to {estimate.interval.high:.0%})"


def accuracy(rows: list[Row]) -> None:
    """Beside the judge stands a count of shared words, which passes as many rows as the judge did."""
    groups = defaultdict(list)
    for row in rows:
        groups[row["repo"]].append(row)
        if "/" in row["repo"]:
            groups["all fitted" if row["repo"] in FITTED_ON else "all held out"].append(row)
    for name, group in sorted(groups.items()):
        found = Agreement.of((row["label"], {"pass": True, "fail": False}.get(row["status"])) for row in group)
        passed = sum(row["status"] == "pass" for row in group)
        counted = Agreement.of((row["label"], True) for row in sorted(group, key=shared_words, reverse=True)[:passed])
        print(f"{name}: {found.rows} rows, {found.labelled(True)} labelled pass; decided {shown(found.decided)}")
        print(f"  {passed} passes, right {shown(found.passes_right)}; fails right {shown(found.fails_right)}")
        print(f"  as many passes by shared words, right {shown(counted.passes_right)}")


def fit(rows: list[Row]) -> None:
    """A logistic regression of the label on the signals, by Newton's method, for `verdicts.py`."""
    rows = [row for row in rows if "signals" in row["details"] and row["repo"] in {*FITTED_ON, "coding.jsonl"}]
    signals = np.array([[1, *row["details"]["signals"].values()] for row in rows])
    labels = np.array([row["label"] for row in rows])
    ridge = np.diag(3 * signals.var(axis=0))
    weights = np.zeros(signals.shape[1])
    for _ in range(25):
        odds = np.exp(signals @ weights)
        chances = odds / (1 + odds)
        curvature = (signals.T * chances * (1 - chances)) @ signals + ridge
        weights += np.linalg.solve(curvature, signals.T @ (labels - chances) - ridge @ weights)
    print(dict(zip(["bias", *rows[0]["details"]["signals"]], weights.round(1).tolist(), strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", nargs="?", type=Path)
    parser.add_argument("--labels", nargs="+", type=Path, default=[])
    parser.add_argument("--fit", action="store_true", help="also fit the weights again")
    arguments = parser.parse_args()
    subprocess.run([sys.executable, "-m", "skilljudge.judge.local"], check=True, stdout=subprocess.DEVNULL)
    if arguments.suite or not arguments.labels:
        speed(arguments.suite or REPO)
    rows = [row for labels in arguments.labels for row in judged(labels)]
    accuracy(rows)
    if arguments.fit:
        fit(rows)


if __name__ == "__main__":
    main()

"""Whatever goes wrong on the way, the same command ends with the verdicts of a clean run."""

import json
import random
import shutil
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

from skilljudge.core.results.run_folder import RunFolder
from tests.pipeline.test_resuming import start, wait_until
from tests.support.environment import missing, need
from tests.support.judges import DROP, Http, error
from tests.support.streams import claude_stream, load, say
from tests.support.suite import ASSERTION, BAD, GOOD, fair_judge, scenario

TRIALS, JOBS, KILLS = 80, 4, 4
FAULTS = (error(429, retry_after=0), error(500), DROP, Http(200, b'{"choices": [{"mess'))


class Unreliable:
    """Spoils three requests in ten, and counts the good replies that each transcript got."""

    def __init__(self, dice):
        self.dice, self.lock, self.bought = dice, threading.Lock(), Counter()

    def __call__(self, asked):
        with self.lock:
            if self.dice.random() < 0.3:
                return self.dice.choice(FAULTS)
            self.bought[asked.prompt] += 1
        return fair_judge(asked)


def verdicts(folder):
    return [(trial.key, trial.status, trial.checks) for trial in RunFolder.open(Path(folder)).trials()]


def write_transcripts(dice):
    scenario(expected_behavior=[ASSERTION, "Does not recommend floats"])
    for number in range(TRIALS):
        claude_stream(f"runs/money/round/{number}.jsonl", load("money"), say(f"{dice.choice([GOOD, BAD])} {number}"))


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
@pytest.mark.slow
def test_faults_and_kills_end_with_the_verdicts_of_a_clean_run(cli, judge, provider):
    dice = random.Random(provider)
    write_transcripts(dice)
    command = "grade", "runs", "--judge", f"{provider}:judge", "--jobs", JOBS
    assert cli(*command, "--out", "clean", "--no-cache").returncode == 1

    stops = sorted(dice.sample(range(1, TRIALS - 10), KILLS))
    judge.answer = unreliable = Unreliable(dice)
    judge.delay = 0.02
    for stop in stops:
        process = start(*command, "--out", "rough")
        wait_until(lambda: len(unreliable.bought) >= stop)  # noqa: B023
        process.kill()
        process.communicate()
    assert cli(*command, "--out", "rough").returncode == 1

    assert verdicts("rough") == verdicts("clean")
    assert {status for _, status, _ in verdicts("clean")} == {"pass", "fail"}
    assert unreliable.bought.total() - TRIALS <= KILLS * JOBS


@pytest.mark.parametrize("kilobytes", [4, 40])
def test_after_a_full_disk_the_same_command_carries_on(cli, judge, project, kilobytes):
    write_transcripts(random.Random(0))
    command = ["grade", "runs", "--judge", "openai:judge", "--out", "out"]
    Path("out").mkdir(), Path("saved").mkdir()
    small_disk = [need("bwrap"), "--dev-bind", "/", "/", "--size", str(kilobytes * 1024), "--tmpfs", project / "out"]
    if subprocess.run([*small_disk, "true"]).returncode:
        missing("a bubblewrap that can make a small disk")
    then_save = ["sh", "-c", '"$@"; code=$?; cp -R out/. saved; exit $code', "sh", sys.executable, "-m", "skilljudge"]
    full = subprocess.run([*small_disk, *then_save, *command], capture_output=True, text=True)
    assert full.returncode == 3 and "Traceback" not in full.stderr
    assert "stopped: out" in full.stderr and "No space left" in full.stderr and "with --out out" in full.stderr

    shutil.copytree("saved", "out", dirs_exist_ok=True)
    assert len(json.loads(cli(*command, "--json").stdout)["trials"]) == len(verdicts("out")) == TRIALS
    assert len(judge.requests) <= TRIALS + 8

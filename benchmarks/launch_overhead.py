"""What a launch costs beyond the agent's own time.

python -m benchmarks.launch_overhead [--trials 30]

The real Claude Code runs once against a scripted model. A shell script then stands in for it and prints that stream
again, so that what is timed is ours: the folders, the login, staging, the sandbox, the stream, the files, the metadata
and clearing up. The stand-in's own time, taken by running it bare, is subtracted.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from skilljudge.agents.base import Trial
from skilljudge.agents.launch import launch
from skilljudge.agents.table import find_agent
from skilljudge.core.config import load_config
from skilljudge.core.scenario import Arm, EnvironmentSpec, Fixture, Scenario
from skilljudge.core.skills.model import load_skills
from skilljudge.sandbox.confine import sandbox_readiness
from tests.support.agents import launch_once, load_step, point_at, put, put_skill, shell_step
from tests.support.environment import scrubbed
from tests.support.server import ScriptedModel

TARGET_SECONDS = 0.3
SKILLS, FILES_IN_A_SKILL, FIXTURES, STEPS = 8, 4, 10, 20


def make_project(project, home):
    for number in range(SKILLS):
        folder = put_skill(project / "skills", f"skill-{number}", body="Ties go to the even cent.\n" * 500).parent
        for part in range(1, FILES_IN_A_SKILL):
            put(folder / f"part-{part}.md", "A reference line.\n" * 1000)
    with ScriptedModel() as model:
        point_at(model, "claude", pytest.MonkeyPatch(), home)
        commands = [shell_step("claude", f"seq {number} 500") for number in range(STEPS)]
        model.play([{"steps": [load_step("claude", "skill-0"), *commands, {"text": "Done."}]}])
        _, transcript = launch_once("claude")
    stream = put(project / "bin" / "stream.jsonl", transcript.read_text())
    program = put(project / "bin" / "claude", f"#!/bin/sh\nfor n in 1 2 3; do seq 500 > file-$n; done\ncat {stream}\n")
    program.chmod(0o755)
    put(project / "skilljudge.toml", '[agents.claude]\nprogram = "bin/claude"\n')
    return program


def time_bare(program):
    start = time.perf_counter()
    subprocess.run([program], capture_output=True, check=True)
    return time.perf_counter() - start


async def time_launches(sandbox, trials):
    config = load_config(sandbox=sandbox)
    files = [Fixture(target=f"data/{number}.csv", content="1,2\n" * 1000) for number in range(FIXTURES)]
    trial = Trial(
        Scenario(id="a", query="Round.", environment=EnvironmentSpec(files=tuple(files))),
        find_agent("claude", config),
        Arm("skilled", load_skills(config), guided=True),
        1,
        load_skills(config),
    )
    seconds = []
    for number in range(trials):
        start = time.perf_counter()
        async with launch(trial, config, config.root / "out" / f"{number}.jsonl") as launched:
            assert (launched.metadata.ending, len(launched.metadata.files)) == ("completed", 3), launched.metadata
        seconds.append(time.perf_counter() - start)
    return seconds


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", type=int, default=30)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as root:
        home, project = Path(root, "home"), Path(root, "project")
        environment = scrubbed(home)
        os.environ.clear()
        os.environ.update(environment)
        for folder in (home, project):
            folder.mkdir()
        os.chdir(project)
        program = make_project(project, home)
        bare = statistics.median(time_bare(program) for _ in range(trials))
        print(f"{trials} trials: {SKILLS} skills of {FILES_IN_A_SKILL} files, {FIXTURES} fixtures, {STEPS} commands")
        for sandbox in ("none", "bubblewrap")[: 1 + sandbox_readiness("bubblewrap").ready]:
            before = sum(os.times()[:4])
            ours = [seconds - bare for seconds in asyncio.run(time_launches(sandbox, trials))]
            cpu = (sum(os.times()[:4]) - before) / trials
            print(
                f"sandbox {sandbox:10}  median {statistics.median(ours):.3f} s  worst {max(ours):.3f} s  "
                f"CPU {cpu:.3f} s  (target: under {TARGET_SECONDS} s)"
            )


if __name__ == "__main__":
    main()

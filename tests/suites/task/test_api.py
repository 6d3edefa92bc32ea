"""The four operations."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest

from skilljudge import InputError
from skilljudge.tasks import Evaluation, evaluate_task, final_score, local_sandbox, retrieve_task, set_up_task
from tests.support.agents import put
from tests.support.environment import REPO
from tests.support.tasks import TASKS, copy_task


def test_a_task_says_what_it_needs():
    task = retrieve_task(TASKS / "ledger")
    assert (task.id, task.cwd, task.timeout, task.env) == ("ledger", "/root", 120, {"LEDGER": "/root/data"})
    assert (task.resources.cpus, task.resources.memory_mb, task.image) == (1, 2048, None)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({}, ("base:1", None, None)),
        ({"image": "own:2"}, ("own:2", None, None)),
        ({"snapshot": "snap"}, (None, "snap", None)),
        ({"rootfs": "../image"}, (None, None, "image")),
    ],
)
def test_the_image_comes_from_the_manifest_and_then_from_its_default(entry, expected):
    listed = {"ledger": {**entry, "cwd": "/work", "resources": {"cpus": 8}}}
    task = retrieve_task(TASKS / "ledger", manifest=put(Path("m/m.json"), {"default_image": "base:1", "tasks": listed}))
    assert (task.image, task.snapshot, task.rootfs and str(Path(task.rootfs).relative_to(Path.cwd()))) == expected
    assert (task.cwd, task.resources.cpus, task.resources.memory_mb) == ("/work", 8, 2048)


def test_a_manifest_may_give_resources_in_valkyries_words():
    manifest = put(Path("m.json"), {"tasks": {"ledger": {"resources": {"vcpu": 4, "memory": 8, "disk": 20}}}})
    resources = retrieve_task(TASKS / "ledger", manifest=manifest).resources
    assert (resources.cpus, resources.memory_mb, resources.storage_mb) == (4, 8192, 20480)


@pytest.mark.parametrize(
    ("manifest", "said"),
    [
        ([], "should be an object"),
        ({"ledger": {}}, 'a manifest has "tasks"'),
        ({"tasks": {"ledger": {"rootfss": "x"}}}, 'Did you mean "rootfs"'),
        ({"tasks": {"ledger": {"cwd": "app"}}}, '"cwd" should'),
        ({"tasks": {"ledger": {"resources": {"cpus": "many"}}}}, '"cpus" should'),
    ],
)
def test_a_bad_manifest_is_refused(manifest, said):
    with pytest.raises(InputError, match=said):
        retrieve_task(TASKS / "ledger", manifest=put(Path("m.json"), manifest))


def test_a_task_is_set_up_worked_on_and_evaluated(sandbox):
    async def attempt(command, skills_at):
        task = retrieve_task(TASKS / "stock")
        async with local_sandbox(task) as box:
            await set_up_task(task, box, skills_at=skills_at)
            await box.run(["sh", "-c", command], cwd=task.cwd, env=task.env, timeout=60, network=False)
            return await evaluate_task(task, box)

    command = "echo 1 > /srv/count.txt; test -f /skills/restocking/SKILL.md && echo bolts > reorder.txt"
    skilled, baseline = (asyncio.run(attempt(command, place)) for place in ("/skills", None))
    assert (skilled.reward, baseline.reward, baseline.rewards) == (1, 0.5, {"listed": 0, "counted": 1})
    score = final_score([skilled, baseline, Evaluation(error="it timed out")])
    assert (score.mean, score.mean_with_errors_as_zero, score.trials, score.errors) == (75, 50, 2, 1)


def test_the_example_in_the_docs_runs(sandbox):
    copy_task()
    (code,) = re.findall(r"```python\n(.*?)```", (REPO / "docs/reference/tasks.md").read_text(), re.S)
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "0.0 0.0\n"

"""The real CLIs in a task's sandbox, against a scripted model."""

from pathlib import Path

import pytest

import skilljudge
from skilljudge.core.metadata import read_metadata
from tests.support.agents import CLIS, load_step, point_at, shell_step
from tests.support.tasks import SOLVES_LEDGER, copy_task, only_trial, verifier_of

pytestmark = pytest.mark.usefixtures("sandbox")

DONE = {"text": "That is done."}


def write(path, content):
    return {"tools": [{"name": "Write", "input": {"file_path": path, "content": content}}]}


def statuses(trial):
    return {check.text.split()[2]: check.status for check in trial.checks if check.tier == "trigger"}


@pytest.mark.parametrize(
    ("task", "skill", "good", "poor", "reward"),
    [
        ("ledger", "rounding", {"/root/output/rounded.txt": "2.34\n2.36\n"}, {"/root/output/rounded.txt": "2.35\n"}, 0),
        ("stock", "restocking", {"/app/reorder.txt": "bolts", "/srv/count.txt": "1"}, {"/srv/count.txt": "1"}, 0.5),
    ],
)
def test_claude_code_runs_a_task_in_both_arms(task, skill, good, poor, reward, model, monkeypatch, home):
    copy_task(task)
    agent = point_at(model, "claude", monkeypatch, home)
    look = shell_step(agent, "find /root /app /opt /tests /verifier /solution /oracle -type f 2>/dev/null")
    model.play([{"steps": [look, *(write(*file) for file in poor.items()), DONE]}])
    (baseline,) = skilljudge.baseline(agent=agent, trials=1).trials
    assert (baseline.status, verifier_of(baseline).details["reward"]) == ("fail", reward)
    assert [word for word in (f"skills/{skill}", f"{skill}:", "test.sh", "solve.sh") if word in model.sent] == []

    model.play([{"steps": [load_step(agent, skill), *(write(*file) for file in good.items()), DONE]}])
    run = skilljudge.run(agent=agent, baseline=True, trials=1)
    (skilled,) = (trial for trial in run.trials if trial.arm == "skilled")
    assert (run.exit_code, skilled.status, statuses(skilled)[skill]) == (0, "pass", "pass")
    assert skilljudge.show(skilled.transcript)["files"] == good
    assert run.as_json()["scenarios"][0]["baseline"] == "discriminates"


@pytest.mark.parametrize(
    ("loads", "command", "required", "status", "expected"),
    [
        ([], SOLVES_LEDGER, False, "pass", {"currencies": "skipped", "rounding": "skipped"}),
        ([], "true", False, "fail", {"currencies": "fail", "rounding": "fail"}),
        (["rounding"], "true", False, "fail", {"currencies": "skipped", "rounding": "pass"}),
        ([], SOLVES_LEDGER, True, "fail", {"rounding": "fail"}),
    ],
)
def test_a_skill_on_offer_need_not_load(loads, command, required, status, expected, model, monkeypatch, home):
    with (copy_task() / "task.toml").open("a") as settings:
        settings.write('[metadata.skilljudge]\nskills = ["rounding"]\n' * required)
    agent = point_at(model, "claude", monkeypatch, home)
    model.play([{"steps": [*(load_step(agent, name) for name in loads), shell_step(agent, command), DONE]}])
    trial = only_trial(agent=agent)
    assert (trial.status, statuses(trial)) == (status, expected)


@pytest.mark.parametrize("name", CLIS[1:])
def test_each_other_cli_works_at_the_tasks_own_paths(name, model, monkeypatch, home):
    copy_task("stock")
    agent = point_at(model, name, monkeypatch, home)
    work = shell_step(name, "echo bolts > reorder.txt; echo 1 > /srv/count.txt")
    model.play([{"steps": [load_step(name, "restocking"), work, DONE]}])
    trial = only_trial(agent=agent)
    assert (trial.status, trial.skills_loaded) == ("pass", ("restocking",)), trial.checks


def test_a_refused_key_is_an_error_and_no_verifier_runs(model, monkeypatch, home):
    copy_task()
    agent = point_at(model, "claude", monkeypatch, home)
    model.play([{"steps": [{"status": 401, "repeat": True}]}])
    trial = only_trial(agent=agent)
    assert trial.status == "error" and read_metadata(Path(trial.transcript)).verification is None

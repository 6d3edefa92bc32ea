"""`grade` on Harbor's job folders."""

import json
from pathlib import Path

import pytest

import skilljudge
from tests.support.agents import put
from tests.support.judges import LoopbackJudge
from tests.support.tasks import copy_task, harbor_trial, verifier_of


def arms(*jobs, **settings):
    return {Path(trial.transcript).parts[-3]: trial.arm for trial in skilljudge.grade(jobs, **settings).trials}


def test_two_jobs_give_a_lift_with_no_scenarios_folder(cli):
    for number in (1, 2, 3):
        harbor_trial("jobs/a", "ledger", 1, number=number, skills=["rounding"], loads=["rounding"])
        harbor_trial("jobs/b", "ledger", 0.5 * (number == 1), number=number)
    done = cli("grade", "jobs/a", "jobs/b", "--json", "--out", "out")
    found = json.loads(done.stdout)
    assert (done.returncode, found["passed_over"]) == (0, 0)
    assert [(s["id"], s["baseline"]) for s in found["scenarios"]] == [("ledger", "discriminates")]
    first = next(trial for trial in found["trials"] if trial["arm"] == "skilled")
    assert (first["agent"], first["seconds"], first["usage"]["cost_usd"]) == ("claude-code:scripted", 42, 0.25)
    assert [(check["id"], check["status"]) for check in first["checks"]] == [("verifier", "pass"), ("t1", "pass")]
    shown = " ".join(cli("grade", "jobs", "--verbose").stdout.split())
    assert "Lift +100 points over 1 scenario" in shown and "baseline: 16.7 with errors left out" in shown
    assert cli("report", "out", "--output", "r.html").returncode == 0 and "2 tests ran" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("reward", "exception", "status", "said"),
    [
        (0, "NonZeroAgentExitCodeError", "error", "agent: Harbor reports NonZeroAgentExitCodeError: it broke"),
        (1, "ApiRateLimitError", "error", "ApiRateLimitError"),
        (None, "VerifierTimeoutError", "error", "toolchain: Harbor reports VerifierTimeoutError"),
        (None, "AgentTimeoutError", "error", "no reward"),
        (0, "AgentTimeoutError", "fail", "reward 0"),
        (1, "AgentTimeoutError", "pass", "reward 1"),
        (None, None, "error", "no reward"),
        ({"accuracy": 0.4}, None, "fail", "reward 0.4"),
        (7, None, "error", "from 0 to 1"),
    ],
)
def test_an_exception_is_an_error_and_a_time_out_is_a_measurement(reward, exception, status, said):
    harbor_trial("job", "ledger", reward, exception=exception, skills=["rounding"])
    (trial,) = skilljudge.grade("job").trials
    assert trial.status == status and said in verifier_of(trial).reason


def test_a_reward_stands_without_a_readable_trajectory_and_a_lost_result_is_an_error():
    harbor_trial("job", "a", trajectory=False)
    put(harbor_trial("job", "b") / "agent" / "trajectory.json", "{")
    (harbor_trial("job", "c") / "result.json").unlink()
    put(harbor_trial("job", "d") / "result.json", '{"task_name": "d", "conf')
    trials = skilljudge.grade("job").trials
    assert {t.scenario: t.status for t in trials} == {"a": "pass", "b": "pass", "c": "error", "d": "error"}


def test_a_result_file_of_something_else_hides_no_transcripts():
    put(Path("scenarios/round.json"), {"query": "Round.", "checks": [{"type": "contains", "value": "even"}]})
    put(Path("saved/result.json"), {"score": 1})
    put(Path("saved/agent/round.md"), "To the even cent.")
    assert [trial.status for trial in skilljudge.grade("saved").trials] == ["pass"]


def test_the_arm_comes_from_a_name_a_load_or_the_flag(caplog):
    for job in ("one", "two", "opus-no-skills", "opus-with-skills"):
        harbor_trial(job, "ledger")
    harbor_trial("loaded", "ledger", loads=["rounding"])
    assert arms("one", "opus-no-skills") == {"one": "skilled", "opus-no-skills": "baseline"}
    assert arms("one", "opus-with-skills") == {"one": "baseline", "opus-with-skills": "skilled"}
    assert arms("one", "loaded") == {"one": "baseline", "loaded": "skilled"}
    assert arms("opus-with-skills", arm="baseline") == {"opus-with-skills": "baseline"}
    assert not caplog.text
    assert set(arms("one", "two").values()) == {"skilled"} and "No job shows that it had skills" in caplog.text


def test_a_baseline_that_loaded_the_skill_is_an_error():
    harbor_trial("with", "ledger", skills=["rounding"])
    harbor_trial("without", "ledger", loads=["rounding"])
    (baseline,) = (trial for trial in skilljudge.grade(["with", "without"]).trials if trial.arm == "baseline")
    assert baseline.status == "error" and "no clean baseline" in baseline.reason


def test_with_the_tasks_at_hand_the_judge_grades_a_job(monkeypatch):
    with (copy_task(to="scenarios/money") / "task.toml").open("a") as settings:
        settings.write('[metadata.skilljudge]\nexpected_behavior = ["Says how it breaks ties"]\n')
    harbor_trial("job", "ledger", loads=["rounding"])
    with LoopbackJudge() as judge:
        judge.point_at(monkeypatch)
        (trial,) = skilljudge.grade("job", judge="openai:any").trials
    assert trial.scenario == "money/ledger"
    assert [check.id for check in trial.checks if check.status == "pass"] == ["verifier", "t2", "b1"]

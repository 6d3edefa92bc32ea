"""Grading a skill-creator workspace as it is."""

import json
from pathlib import Path

import pytest

import skilljudge
from tests.support.agents import put
from tests.support.judges import LoopbackJudge
from tests.support.streams import claude_stream, load, say
from tests.support.suite import fair_judge

GOOD, BAD = "Steep it for two minutes.", "Steep it for ten minutes."
TWO = {"type": "contains", "value": "two minutes"}
GREEN = {"id": 1, "name": "Green tea", "prompt": "How long for green tea?", "assertions": [TWO]}
BLACK = {"id": 2, "prompt": "And a pot of black?", "assertions": [TWO]}


def evals(*cases):
    put(Path("evals/evals.json"), {"skill_name": "tea", "evals": list(cases)})


def graded(path="ws", judge="none"):
    return skilljudge.grade(path, judge=judge).trials


@pytest.mark.parametrize(
    ("run", "scenario", "arm"),
    [
        ("iteration-1/eval-1/with_skill", "evals/1", "skilled"),
        ("iteration-1/eval-2-pot/Without-Skill/run-3", "evals/2", "baseline"),
        ("iteration-1/green-tea/old_skill", "evals/1", "previous"),
        ("iteration-1/no_skill/eval-2", "evals/2", "baseline"),
        ("iteration-1/eval-2-without_skill", "evals/2", "baseline"),
        ("iteration-1/eval-1/terse", "evals/1", "terse"),
        ("eval-2/new_skill", "evals/2", "skilled"),
        ("iteration-1/eval-0/with_skill", "evals/1", "skilled"),
    ],
)
def test_folders_give_the_scenario_and_the_arm(run, scenario, arm):
    evals(GREEN, BLACK)
    put(Path("ws", run, "outputs/response.md"), GOOD)
    assert [(trial.scenario, trial.arm, trial.status) for trial in graded()] == [(scenario, arm, "pass")]


def test_metadata_wins_over_the_folders_number():
    evals(GREEN, BLACK)
    put(Path("ws/iteration-1/eval-1/eval_metadata.json"), {"eval_id": 1, "prompt": BLACK["prompt"]})
    put(Path("ws/iteration-1/eval-1/with_skill/outputs/response.md"), GOOD)
    assert [trial.scenario for trial in graded()] == ["evals/2"]


def test_run_of_a_case_that_was_rewritten_since_is_not_graded_by_it():
    evals(GREEN)
    put(Path("ws/iteration-1/eval-1/eval_metadata.json"), {"eval_id": 1, "prompt": "Rename my git branch."})
    put(Path("ws/iteration-1/eval-1/with_skill/outputs/response.md"), GOOD)
    assert [(trial.scenario, trial.status) for trial in graded()] == [(None, "error")]


def test_metadata_is_the_scenario_where_there_is_no_eval_file():
    saved = {"type": "file_exists", "path": "with_skill/outputs/plan.md"}
    put(Path("ws/iteration-1/tea/eval_metadata.json"), {"prompt": "Q", "assertions": [TWO, saved]})
    put(Path("ws/iteration-1/tea/with_skill/outputs/plan.md"), GOOD)
    put(Path("ws/iteration-1/tea/without_skill/outputs/plan.md"), BAD)
    assert [(trial.arm, trial.status) for trial in graded()] == [("skilled", "pass"), ("baseline", "fail")]


def test_outputs_are_one_trial_and_the_judge_sees_only_the_agents_work(monkeypatch):
    evals(GREEN | {"assertions": [TWO, {"type": "file_exists", "path": "src/timer.py"}, "Writes a timer"]})
    run = Path("ws/iteration-1/eval-1/with_skill")
    put(run / "outputs/answer.md", GOOD)
    put(run / "outputs/src/timer.py", "SECONDS = 120\n")
    (run / "outputs/cup.png").write_bytes(b"\x89PNG\0\0\0\xff")
    for other in (run / "grading.json", run / "outputs/grading.json", Path("ws/iteration-1/benchmark.md")):
        put(other, "An earlier verdict")
    put(Path("ws/skill-snapshot/references/times.md"), GOOD)
    with LoopbackJudge(fair_judge) as judge:
        judge.point_at(monkeypatch)
        (trial,) = graded(judge="openai:judge")
    assert {check.id: check.status for check in trial.checks if check.tier == "machine"} == {"r1": "pass", "r2": "pass"}
    sent = json.dumps(judge.requests, default=str)
    assert "SECONDS = 120" in sent
    assert "earlier verdict" not in sent
    assert "with_skill" not in sent


def test_stream_beside_the_outputs_shows_what_loaded():
    evals(GREEN)
    claude_stream("ws/iteration-1/eval-1/with_skill/transcript.jsonl", load("tea"), say(GOOD))
    put(Path("ws/iteration-1/eval-1/with_skill/outputs/notes.md"), "None.")
    (trial,) = graded()
    assert {check.id: check.status for check in trial.checks} == {"t1": "pass", "r1": "pass"}


def test_run_that_left_nothing_is_an_error():
    evals(GREEN)
    Path("ws/iteration-1/eval-1/with_skill/outputs").mkdir(parents=True)
    assert [trial.status for trial in graded()] == ["error"]


def test_iterations_share_no_rate():
    evals(GREEN)
    put(Path("ws/iteration-1/eval-1/with_skill/outputs/a.md"), BAD)
    put(Path("ws/iteration-2/eval-1/with_skill/outputs/a.md"), GOOD)
    assert [(trial.agent, trial.status) for trial in graded()] == [("iteration-1", "fail"), ("iteration-2", "pass")]


def test_edited_output_is_graded_again():
    evals(GREEN)
    for text, status in ((GOOD, "pass"), (BAD, "fail")):
        put(Path("ws/iteration-1/eval-1/with_skill/outputs/a.md"), text)
        assert [trial.status for trial in skilljudge.grade("ws", judge="none", out="run").trials] == [status]


@pytest.mark.parametrize("folder", ["Baseline", "eval-runs/baseline/outputs", "NO-SKILL"])
def test_folder_of_transcripts_is_no_workspace(folder):
    evals(GREEN, BLACK)
    for number in (1, 2):
        claude_stream(f"ws/{folder}/evals/{number}.jsonl", say(BAD))
    assert [(trial.scenario, trial.arm) for trial in graded()] == [("evals/1", "baseline"), ("evals/2", "baseline")]

"""The plug-in, in a pytest of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.judges import LoopbackJudge, verdict
from tests.support.suite import ASSERTION, Replaying, fair_judge, scenario

pytestmark = pytest.mark.slow


@pytest.fixture
def agent(monkeypatch):
    scenario("money/round")
    scenario("money/split", query="Split the bill.")
    Path("test_own.py").write_text("def test_own():\n    assert True\n")
    with LoopbackJudge(fair_judge) as judge:
        judge.point_at(monkeypatch)
        yield Replaying()


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-p", "skilljudge.pytest_plugin", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(
        command, env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, capture_output=True, text=True
    )


def test_it_does_nothing_and_imports_nothing_until_asked(agent):
    Path("test_own.py").write_text("import sys\ndef test_light():\n    assert 'pydantic' not in sys.modules\n")
    assert " 1 passed in" in run_pytest().stdout
    assert agent.launches == []
    assert not Path(".skilljudge").exists()


def test_each_scenario_is_a_test_and_they_share_one_run(agent):
    done = run_pytest("--skilljudge", "-v")
    assert "money/split PASSED" in done.stdout
    assert " 3 passed in" in done.stdout
    assert len(list(Path(".skilljudge/runs").iterdir())) == 1


def test_only_what_is_selected_is_launched(agent):
    assert "money/round" in run_pytest("--skilljudge", "--collect-only").stdout
    assert agent.launches == []
    assert " 1 passed, 2 deselected" in run_pytest("--skilljudge", "-k", "split", "--skilljudge-trials", "2").stdout
    assert agent.launches == ["skilled"] * 2


def test_a_failure_shows_its_evidence_and_stops_the_spending_under_x(agent):
    scenario("money/round", expected_behavior=[ASSERTION], checks=[{"type": "lacks", "value": "even cent"}])
    done = run_pytest("--skilljudge", "-x")
    assert done.returncode == 1
    assert "scenario money/round" in done.stdout
    assert "said, event" in done.stdout
    assert "> even cent" in done.stdout
    assert agent.launches == ["skilled"]


def test_a_broken_trial_is_an_error_and_not_a_failure(agent):
    agent.plays(skilled="crash")
    done = run_pytest("--skilljudge", "-m", "skilljudge")
    assert "1 deselected, 2 errors in" in done.stdout


def test_bad_settings_and_unreadable_scenarios_are_sentences(agent):
    assert 'unknown agent "nobody"' in run_pytest("--skilljudge", "--skilljudge-agent", "nobody").stdout
    Path("scenarios/bad.json").write_text('{"query": ')
    done = run_pytest("--skilljudge")
    assert done.returncode == 2
    assert "scenarios/bad.json" in done.stdout
    assert "Traceback" not in done.stdout


def test_under_xdist_no_scenario_is_paid_for_twice(agent):
    assert " 3 passed in" in run_pytest("--skilljudge", "-p", "xdist.plugin", "-n", "2").stdout
    assert agent.launches == ["skilled"] * 2


def test_a_partly_graded_scenario_is_called_that_and_does_not_pass(agent, monkeypatch):
    with LoopbackJudge(lambda asked: [verdict(id, "pass", "never written") for id in asked.assertions]) as judge:
        judge.point_at(monkeypatch)
        done = run_pytest("--skilljudge", "-v", "-k", "round")
    assert done.returncode == 1
    assert "money/round PARTLY GRADED" in done.stdout
    assert f"unverified b1: {ASSERTION}" in done.stdout

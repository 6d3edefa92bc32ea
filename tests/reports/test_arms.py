"""A run of more than two arms, in every format."""

import csv
import json
from xml.etree import ElementTree

import pytest

from skilljudge.core.config import load_config
from skilljudge.core.results.records import ArmInfo
from skilljudge.pipeline.finished import Finished
from skilljudge.reports.console import open_console
from skilljudge.reports.formats import load_report, write_report
from skilljudge.reports.terminal import print_trials
from skilljudge.reports.terminal_summary import print_summary
from tests.support.graded import arms, check, save_run, trial, trigger

VARIANT = "terse <b>.v2"
ARMS = (ArmInfo(name="skilled"), *(ArmInfo(name=name, compared_with="skilled") for name in (VARIANT, "baseline")))


def three_arms(path):
    """The variant does the work, but its skill never loads: that counts against it, as it has skills."""
    trials = []
    for id in "abcdef":
        trials += arms(id, "PP", "FF")
        trials += [trial(id, VARIANT, trigger("F"), check("P"), number=number) for number in (1, 2)]
    return save_run(path, trials, arms=ARMS)


@pytest.fixture
def run(tmp_path):
    return three_arms(tmp_path / "run")


def written(run, format):
    return write_report(load_report(load_config(), str(run.path), None, lambda judge: ()), format, None)


def test_json_gives_each_arm_its_rates_and_its_lift(run, cli):
    done = cli("report", str(run.path), "--fail-under", "1", "--json")
    assert done.returncode == 0
    document = json.loads(done.stdout)
    assert {arm: tally["rate"] for arm, tally in document["totals"].items()} == {
        "skilled": 1,
        VARIANT: 0,
        "baseline": 0,
    }
    (agent,) = document["agents"]
    assert {arm: lift["effect"] for arm, lift in agent["lifts"].items()} == {VARIANT: "helps", "baseline": "helps"}
    assert [row["arm"] for row in agent["economics"]] == ["skilled", VARIANT, "baseline"]
    _, work = document["scenarios"][0]["agents"][0]["checks"]
    assert (work["arms"][VARIANT]["passed"], work["baseline"]["passed"], work["baseline"]["failed"]) == (2, 0, 2)


def test_only_the_arm_under_test_decides_the_exit_code(run):
    assert Finished(run, run.trials(), load_config(), False).exit_code == 0


def test_the_terminal_shows_each_arm_once_a_scenario(run, capsys):
    finished = Finished(run, run.trials(), load_config(), False)
    print_trials(open_console(), finished.trials)
    print_summary(open_console(), finished.summary)
    text = " ".join(capsys.readouterr().out.split())
    assert text.count(f"2 trials: 2 fail (claude, {VARIANT})") == 6
    assert f"{VARIANT} 0 passed, 12 failed" in text
    assert f"The skills do better than {VARIANT}: 100% against 0%." in text


def test_markdown_has_a_column_for_each_arm(run):
    text = written(run, "markdown").read_text()
    assert "| Scenario | Skilled | terse \\<b\\>.v2 | Baseline |" in text
    assert "| a | 2/2 | 0/2 | 0/2 |" in text


def test_junit_gives_the_counts_of_another_arm_and_does_not_fail_on_it(run):
    root = ElementTree.parse(written(run, "junit")).getroot()
    (suite,) = (suite for suite in root if suite.get("name") == f"claude {VARIANT}")
    assert [case[0].get("message") for case in suite.iter("testcase")] == [f"skilled 2/2; {VARIANT} 0/2"] * 6
    assert root.get("failures") == "0"


def test_csv_has_the_rows_of_each_arm(run):
    rows = csv.DictReader(written(run, "csv").read_text().splitlines())
    assert [row["arm"] for row in rows if row["scenario"] == "a"] == ["skilled"] * 4 + [VARIANT] * 4 + ["baseline"] * 4


def test_skill_creator_gets_a_configuration_for_each_arm(run):
    folder = written(run, "skill-creator")
    summary = json.loads((folder / "benchmark.json").read_text())["run_summary"]
    assert list(summary) == ["with_skill", "without_skill", "variant-1-terse-b-.v2", "delta"]
    assert summary["delta"] == {"pass_rate": "+1.00"}
    assert (folder / "eval-1-a/variant-1-terse-b-.v2/run-2/grading.json").is_file()

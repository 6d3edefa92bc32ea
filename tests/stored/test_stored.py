"""What users stored keeps opening. Each folder is a project as its format version wrote it: never edit one.

Its agent, its judge and the two decisions of its review were scripted. It has been moved since it was written.
"""

import json
import shutil
from pathlib import Path

import pytest

from skilljudge.core.config import STATE_FOLDER, Config
from skilljudge.core.results.labels import saved_calibrations
from skilljudge.core.results.records import FORMAT_VERSION
from skilljudge.core.results.run_folder import RunFolder, content_digest, read_record
from tests.support.judges import LoopbackJudge
from tests.support.suite import fair_judge


@pytest.fixture(autouse=True, params=[f"v{version}" for version in range(1, FORMAT_VERSION + 1)])
def stored(request, project):
    shutil.copytree(Path(__file__).parent / request.param, project, dirs_exist_ok=True)
    shutil.copytree("calibrations", Path(STATE_FOLDER, "calibrations"))


@pytest.fixture
def judge(monkeypatch):
    with LoopbackJudge(fair_judge) as server:
        server.point_at(monkeypatch)
        yield server


def test_a_run_opens_with_its_proof_and_what_was_decided_in_review():
    run = RunFolder.open(Path("run"))
    trials = run.trials()
    assert sorted((trial.arm, trial.status) for trial in trials) == [
        *[("baseline", "fail")] * 3,
        ("skilled", "fail"),
        *[("skilled", "pass")] * 2,
    ]
    assert all(content_digest(run.transcript_of(trial)) == trial.transcript_digest for trial in trials)
    assert sorted(check.status for trial in trials for check in trial.checks if check.judge == "person") == [
        "fail",
        "pass",
    ]


@pytest.mark.parametrize("format", ["html", "markdown", "junit", "csv"])
def test_a_run_is_reported(cli, format):
    done = cli("report", "run", "--format", format, "--output", "report")
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    assert "money/round" in Path("report").read_text(encoding="utf-8")


def test_a_run_is_carried_on_with_nothing_launched(cli, judge):
    Path("agent.sh").write_text("exit 1\n")
    trials = json.loads(cli("run", "--baseline", "--out", "run", "--json").stdout)["trials"]
    assert sorted(trial["status"] for trial in trials) == ["fail"] * 4 + ["pass"] * 2


def test_a_baseline_is_reused(cli, judge):
    assert len(read_record(Path("baselines/money/round/script")).trials) == 3
    found = json.loads(cli("run", "--baseline", "--json").stdout)
    assert [trial["reused"] for trial in found["trials"] if trial["arm"] == "baseline"] == [True] * 3
    assert found["scenarios"][0]["baseline"] == "discriminates"


def test_a_baseline_is_not_stale_and_a_known_snippet_error_stays_known(cli):
    done = cli("check")
    assert done.returncode == 0 and "snippets-known" in done.stdout and "baseline" not in done.stdout, done.stdout


def test_labels_calibrate_a_judge(cli, judge):
    found = json.loads(cli("calibrate", "run", "--json").stdout)
    assert (found["rows"], found["unjudged"], found["accuracy"]) == (2, 0, 0.5)


def test_a_calibration_opens():
    (saved,) = saved_calibrations(Config(root=Path.cwd()), "openai:scripted-judge")
    assert (saved.rows, saved.accuracy, saved.false_pass_rate) == (2, 0.5, 1)

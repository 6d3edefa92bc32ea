import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from skilljudge.core.events import Evidence
from skilljudge.core.results.records import Calibration
from skilljudge.reports.formats import FORMATS, write_report
from tests.support.graded import arms, check, report_of, save_run, trial
from tests.support.streams import claude_stream, say

LATEST = Path(".skilljudge/runs/20260102-030405-run")


def suite(letters):
    return [each for n in range(8) for each in arms(f"s{n}", letters, "FFF")]


def written(report, format):
    path = write_report(report, format, Path("out"))
    return "\n".join(file.read_text() for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file())


def test_with_no_arguments_it_writes_the_latest_runs_page_and_says_the_answer(cli):
    save_run(LATEST, suite("PPF"))
    done = cli("report")
    assert done.returncode == 0
    assert done.stdout == f"The skills help: they take the pass rate from 0% to 67%.\nWrote {LATEST}/report.html\n"
    assert (LATEST / "report.html").read_text().startswith("<!doctype html>")


def test_text_formats_go_to_standard_output_alone(cli):
    save_run(LATEST, suite("PPF"))
    done = cli("report", LATEST.name, "--format", "csv", "--fail-under", "0.9")
    assert done.stdout.startswith("scenario,agent,")
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 1 + 8 * 6 * 2)
    assert "under the floor of 90%" in done.stderr


def test_the_outputs_suffix_tells_the_format_and_json_is_one_document(cli):
    save_run(LATEST, suite("PPP"))
    done = cli("report", "--output", "new/folder/r.xml", "--json", "--fail-under", "1")
    document = json.loads(done.stdout)
    assert (done.returncode, document["gates"][0]["status"]) == (0, "pass")
    assert document["scenarios"][0]["baseline"] == "discriminates"
    assert Path(document["output"]).read_text().startswith("<?xml")


@pytest.mark.parametrize(("now", "code", "said"), [("FFF", 1, "dropped"), ("PPP", 0, "no drop"), ("EEE", 3, "No scen")])
def test_against_exits_one_only_on_a_drop_beyond_noise(cli, now, code, said):
    save_run(Path("old"), suite("PPP"))
    save_run(Path("new"), suite(now))
    done = cli("report", "new", "--against", "old")
    assert done.returncode == code
    assert said in done.stdout
    assert said in Path("new/report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nowhere"], "not a run folder"),
        (["empty"], "no trials"),
        (["run", "--format", "markdwn"], 'Did you mean "markdown"?'),
        (["run", "--fail-under", "80"], "--fail-under"),
        (["run", "--against", "nowhere"], "not a run folder"),
        (["run", "--output", "run/results.jsonl"], "part of a run"),
        (["run", "--output", "t.jsonl"], "part of a run"),
        (["run", "--output", "-", "--json"], "Name a path"),
        (["run", "--format", "skill-creator", "--output", "t.jsonl"], "as a folder"),
    ],
)
def test_wrong_usage_is_a_sentence_and_loses_nothing(cli, arguments, said):
    path = claude_stream("t.jsonl", say("Hello")).absolute()
    save_run(Path("run"), arms("a", "P", transcript=str(path)))
    save_run(Path("empty"), [])
    before = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    done = cli("report", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
    assert before == {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_says_what_a_reader_must_know(format):
    votes = [{"status": status} for status in ("fail", "pass", "fail")]
    screened = check("F", judge="local", screening=True, details={"votes": votes})
    trials = [trial("a", "skilled", screened, check("F", "b2", judge="person"), scripted=True)]
    text = written(report_of(Path("run"), trials, incomplete="the budget ran out"), format)
    wanted = ["scripted", "provisional", "the budget ran out", "decided by a person", "votes: fail 2, pass 1"]
    assert [words for words in wanted if words not in text] == []


@pytest.mark.parametrize("format", FORMATS)
def test_no_format_publishes_a_key_a_home_folder_or_a_control_character(format, home, monkeypatch):
    monkeypatch.setenv("MY_SERVICE_TOKEN", "t0ps3cret-value")
    leak = f"t0ps3cret-value sk-ant-{'a1' * 20} {home}/notes \x1b[2J visible"
    path = claude_stream("t.jsonl", say(leak)).absolute()
    failed = check("F", text=leak, reason=leak, evidence=(Evidence(0, 0, len(leak), leak),))
    trials = [trial("a", "skilled", failed, transcript=str(path), notes=(leak,)), trial("b", "skilled", reason=leak)]
    text = written(report_of(Path("run"), trials), format)
    assert "visible" in text
    assert [secret for secret in ("t0ps3cret", "sk-ant-a1", str(home), "\x1b") if secret in text] == []


@pytest.mark.parametrize("format", ["html", "markdown", "junit"])
def test_a_judges_calibration_stands_beside_its_verdicts(format):
    report = report_of(Path("run"), [trial("a", "skilled", check("P", judge="openai:big"))])
    assert "not calibrated" in written(report, format)
    figures = {"accuracy": 0.9, "balanced_accuracy": 0.9, "kappa": 0.8, "false_pass_rate": 0.05, "unjudged": 0}
    saved = Calibration(judge="openai:big", labels="ours.jsonl", date=datetime.now(UTC), rows=40, **figures)
    assert "agreed with 90% of 40 labels in ours.jsonl" in written(replace(report, calibrations=[saved]), format)

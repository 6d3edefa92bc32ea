"""What version 0.1.0 stored for each kind of suite opens whole, and no trial in it is launched twice.

Its judged verdicts answer other prompts than today's, so each is asked for once more.
"""

import csv
import json
import shutil
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from filelock import FileLock

from tests.release.recorder import JUDGE_PORT
from tests.support.judges import JudgeHandler, LoopbackJudge
from tests.support.tasks import need_sandbox

STORED = Path(__file__).parent / "v1-suites"
LAUNCHED = ["ordinary", "governed", "task"]
QUERIES = {  # where one is, and its first word
    "ordinary": ("scenarios/money/invoice.yaml", "Fix"),
    "governed": ("scenarios/found_room_is_booked.yaml", "Get"),
    "task": ("tasks/ledger/instruction.md", "Round"),
}
GOLDEN = ["golden", "cases.jsonl", "--subject", "command:sh subject.sh"]

every_suite = pytest.mark.parametrize("suite", [*LAUNCHED, "golden"], indirect=True)
launched_suites = pytest.mark.parametrize("suite", LAUNCHED, indirect=True)
judged_suites = pytest.mark.parametrize("suite", ["ordinary", "governed"], indirect=True)


@pytest.fixture
def suite(request, project):
    name = getattr(request, "param", "ordinary")
    shutil.copytree(STORED / name, project, dirs_exist_ok=True)
    if Path("state").is_dir():
        Path("state").rename(".skilljudge")
    results = Path("run/results.jsonl")  # as if the project had been here all along
    results.write_text(results.read_text().replace(f"/tmp/stored/suites/{name}", str(project)))
    return name


@pytest.fixture
def judge(suite, tmp_path_factory, monkeypatch):
    """A judge at the address that the stored verdicts came from. Test workers take turns at the port."""
    if suite == "task":
        need_sandbox()
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{JUDGE_PORT}/v1")
    turn = FileLock(tmp_path_factory.getbasetemp().parent / "judge-port.lock")
    with turn, LoopbackJudge() as judge, ThreadingHTTPServer(("127.0.0.1", JUDGE_PORT), JudgeHandler) as server:
        server.judge = judge
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield judge
        server.shutdown()


def stored_trials(suite):
    lines = (STORED / suite / "run" / "results.jsonl").read_text(encoding="utf-8").splitlines()
    return list({trial["key"]: trial for trial in map(json.loads, lines)}.values())


def verdicts(trials):
    """Each trial's status, and each of its checks' with the proof."""
    found = {}
    for trial in trials:
        checks = [(check["id"], check["status"], check["evidence"]) for check in trial["checks"]]
        found[trial["scenario"], trial["arm"], trial["trial"]] = (trial["status"], checks)
    return found


def transcripts():
    """A launch would write one of these again."""
    return {path: path.stat().st_mtime_ns for path in Path("run").rglob("*.json*") if "transcripts" in path.parts}


def trials_of(done):
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)["trials"]


@every_suite
def test_every_check_of_a_run_is_reported(suite, cli):
    done = cli("report", "run", "--format", "csv")
    rows = list(csv.DictReader(done.stdout.removeprefix("\ufeff").splitlines(keepends=True)))
    assert sorted((row["scenario"], row["arm"], row["check"], row["status"]) for row in rows) == sorted(
        (trial["scenario"], trial["arm"], check["id"], check["status"])
        for trial in stored_trials(suite)
        for check in trial["checks"]
    )


@every_suite
@pytest.mark.parametrize("format", ["html", "markdown", "junit", "skill-creator"])
def test_a_run_is_reported_in_every_other_format(suite, cli, format):
    Path("out").mkdir()
    done = cli("report", "run", "--format", format, "--output", "out/report")
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    written = "".join(path.read_text(encoding="utf-8") for path in Path("out").rglob("*") if path.is_file())
    failed = {trial["scenario"] for trial in stored_trials(suite) if trial["status"] == "fail"}
    assert failed and [scenario for scenario in failed if scenario not in written.replace("\\_", "_")] == []


@launched_suites
def test_a_run_is_carried_on_with_nothing_launched(suite, judge, cli):
    shutil.rmtree(".skilljudge", ignore_errors=True)  # the run folder alone must do
    before = transcripts()
    trials = trials_of(cli("run", "--baseline", "--out", "run", "--json"))
    assert verdicts(trials) == verdicts(stored_trials(suite))
    assert transcripts() == before
    judge.requests.clear()
    shutil.rmtree(".skilljudge", ignore_errors=True)
    trials_of(cli("run", "--baseline", "--out", "run", "--json"))
    assert (transcripts(), judge.requests) == (before, [])


def test_a_run_is_carried_on_after_its_project_has_moved(suite, judge, cli):
    trials_of(cli("run", "--baseline", "--out", "run", "--json"))
    results = Path("run/results.jsonl")
    results.write_text(results.read_text().replace(str(Path.cwd()), f"/tmp/stored/suites/{suite}"))
    shutil.rmtree("baselines")
    shutil.copytree(STORED / suite / "baselines", "baselines")
    trials = trials_of(cli("run", "--baseline", "--out", "run", "--json"))
    assert verdicts(trials) == verdicts(stored_trials(suite))


@pytest.mark.parametrize("suite", ["golden"], indirect=True)
def test_golden_cases_run_again_take_the_place_of_their_results(suite, cli):
    """Nothing tells whether a subject's code has changed, so no golden result is reused."""
    before = transcripts()
    trials = trials_of(cli(*GOLDEN, "--out", "run", "--json"))
    assert verdicts(trials) == verdicts(stored_trials(suite))
    assert {trial["key"] for trial in trials} == {trial["key"] for trial in stored_trials(suite)}
    assert transcripts().keys() == before.keys()


@launched_suites
def test_a_new_run_reuses_the_baselines_and_their_verdicts(suite, judge, cli):
    baseline = [trial for trial in trials_of(cli("run", "--baseline", "--json")) if trial["arm"] == "baseline"]
    assert verdicts(baseline) == verdicts(trial for trial in stored_trials(suite) if trial["arm"] == "baseline")
    assert all(trial["reused"] for trial in baseline)
    judge.requests.clear()
    trials_of(cli("run", "--baseline", "--no-cache", "--json"))
    records = [json.loads(path.read_text()) for path in (STORED / suite).glob("baselines/**/record.json")]
    answers = [answer for record in records for answer in record["answers"].values()]
    assert answers and [answer for answer in answers if answer in judge.sent] == []


@judged_suites
def test_it_is_the_cache_that_spares_the_judge(suite, judge, cli):
    trials_of(cli("grade", "run/transcripts", "--json"))
    judge.requests.clear()
    trials_of(cli("grade", "run/transcripts", "--json"))
    assert judge.requests == []
    Path(".skilljudge/cache.sqlite").unlink()
    trials_of(cli("grade", "run/transcripts", "--json"))
    assert judge.requests


@launched_suites
def test_baselines_are_not_stale_until_the_query_changes(suite, cli):
    assert "baseline" not in cli("check", "--no-snippets").stdout
    file, word = QUERIES[suite]
    Path(file).write_text(Path(file).read_text().replace(word, f"Please {word}"))
    assert "stale-baseline" in cli("check", "--no-snippets").stdout


def test_a_changed_fixture_is_launched_again(suite, judge, cli):
    before = transcripts()
    Path("scenarios/money/fixtures/invoice.py").write_text("total = 0\n")
    trials_of(cli("run", "--baseline", "--out", "run", "--json"))
    after = transcripts()
    assert {path.parts[3] for path in before if after[path] != before[path]} == {"invoice"}


def test_labels_calibrate_the_judge_from_the_cache(suite, judge, cli):
    cli("calibrate", "run")
    judge.requests.clear()
    found = json.loads(cli("calibrate", "run", "--json").stdout)
    assert (found["rows"], found["unjudged"], found["accuracy"], judge.requests) == (2, 0, 0.5, [])


def test_a_calibration_of_other_prompts_leaves_the_report_until_it_is_made_again(suite, judge, cli):
    assert "labels.jsonl" not in cli("report", "run", "--format", "markdown").stdout
    cli("calibrate", "run")
    assert "labels.jsonl" in cli("report", "run", "--format", "markdown").stdout

import json
from pathlib import Path

import pytest

import skilljudge
from tests.support.agents import put
from tests.support.judges import error, pass_all
from tests.support.streams import call, claude_stream, load, say
from tests.support.suite import ASSERTION, BAD, GOOD, scenario, statuses

JUDGE = "openai:judge"
PROHIBITION = "Does not recommend floats"


@pytest.fixture(autouse=True)
def suite(judge):
    scenario()


def graded(*steps, path="runs/money/round.jsonl", ending="completed", skills=(), **settings):
    claude_stream(path, *steps, ending=ending, skills=skills)
    (trial,) = skilljudge.grade(path, judge=JUDGE, **settings).trials
    return trial


def test_a_pass_carries_the_transcripts_own_words():
    trial = graded(load("money"), say(GOOD))
    assert (trial.status, statuses(trial)) == ("pass", {"t1": "pass", "b1": "pass"})
    assert trial.checks[1].evidence[0].quote in GOOD


@pytest.mark.parametrize("judge_spec", ["anthropic:judge", "openai:judge"])
@pytest.mark.parametrize(
    ("steps", "ending"),
    [([load("money"), say(GOOD)], "interrupted"), ([load("money"), say(GOOD)], "error"), ([], "completed")],
    ids=["killed", "error", "empty"],
)
def test_a_broken_run_is_neither_a_pass_nor_a_fail_and_no_judge_is_called(judge, steps, ending, judge_spec):
    scenario(expected_behavior=[ASSERTION, PROHIBITION], checks=[{"type": "lacks", "value": "float"}])
    run = skilljudge.grade(claude_stream("money/round.jsonl", *steps, ending=ending), judge=judge_spec)
    assert set(statuses(run.trials[0]).values()) == {"error"}
    assert (run.exit_code, judge.requests) == (3, [])


def test_after_a_limit_nothing_passes_by_absence(judge):
    judge.answer = pass_all
    scenario(expected_behavior=[ASSERTION, PROHIBITION], checks=[{"type": "lacks", "value": "float"}])
    trial = graded(load("money"), say(GOOD), ending="limit")
    assert statuses(trial) == {"t1": "pass", "r1": "unverified", "b1": "pass", "b2": "unverified"}
    assert trial.status == "error"


def test_a_trial_in_which_nothing_was_measured_is_an_error():
    scenario(skills=[], machine_checkable=["It is fast enough"])
    run = skilljudge.grade(claude_stream("money/round.jsonl", say(GOOD)), judge="none")
    assert (set(statuses(run.trials[0]).values()), run.trials[0].status, run.exit_code) == ({"skipped"}, "error", 3)


def test_tiers_that_were_not_asked_for_are_skipped(judge):
    assert statuses(graded(load("money"), say(BAD), tiers="trigger")) == {"t1": "pass", "b1": "skipped"}
    assert judge.requests == []


def test_strict_makes_a_missing_tool_an_error(monkeypatch):
    scenario(machine_checkable=["Generated JavaScript passes node --check"])
    monkeypatch.setenv("PATH", "")
    steps = load("money"), say(f"{GOOD}\n```js\nconsole.log(1);\n```")
    assert statuses(graded(*steps))["m1"] == "skipped"
    assert statuses(graded(*steps, strict=True))["m1"] == "error"


def test_grading_again_sends_nothing_and_an_edit_asks_only_about_itself(judge):
    scenario(expected_behavior=[ASSERTION, "Uses Decimal"])
    first = graded(load("money"), say(GOOD))
    assert graded(load("money"), say(GOOD)).checks == first.checks
    scenario(expected_behavior=[ASSERTION, "Uses Decimal everywhere"])
    graded(load("money"), say(GOOD))
    assert [list(asked.assertions) for asked in judge.requests] == [["b1", "b2"], ["b2"]]
    graded(load("money"), say(GOOD), cache=False)
    assert len(judge.requests) == 3


@pytest.mark.parametrize(
    ("path", "arm"),
    [
        ("x/money/round.jsonl", "skilled"),
        ("x/money/round.session.jsonl", "skilled"),
        ("x/money/round/try 2/out.jsonl", "skilled"),
        ("x/baselines/money/round/1.jsonl", "baseline"),
        ("x/money/round/without_skill/run-1/out.jsonl", "baseline"),
        ("x/money/baseline/round.jsonl", "baseline"),
    ],
)
def test_the_path_gives_the_scenario_and_the_arm(path, arm):
    scenario("round")
    trial = graded(say(GOOD), path=path)
    assert (trial.scenario, trial.arm) == ("money/round", arm)


def test_a_folder_above_the_project_or_in_an_id_does_not_set_the_arm(project, monkeypatch):
    (project / "baseline").mkdir()
    monkeypatch.chdir(project / "baseline")
    scenario("baselines/record")
    assert graded(say(GOOD), path="runs/baselines/record.jsonl").arm == "skilled"


def test_metadata_beats_the_path_and_flags_beat_both():
    scenario("money/split"), scenario("money/tax")
    put(Path("runs/money/round.meta.json"), {"scenario": "money/split", "arm": "baseline", "agent": "codex:m"})
    trial = graded(say(GOOD))
    assert (trial.scenario, trial.arm, trial.agent) == ("money/split", "baseline", "codex:m")
    trial = graded(say(GOOD), scenario="money/tax", arm="skilled")
    assert (trial.scenario, trial.arm) == ("money/tax", "skilled")


def test_the_query_pairs_where_only_one_scenario_has_it():
    chat = [{"role": "user", "content": "Round the  amounts.\n"}, {"role": "assistant", "content": GOOD}]
    put(Path("chat.json"), chat)
    assert skilljudge.grade("chat.json", judge=JUDGE).trials[0].scenario == "money/round"
    scenario("money/twin")
    assert skilljudge.grade("chat.json", judge=JUDGE).trials[0].scenario is None


def test_one_bad_file_never_stops_a_batch(cli):
    claude_stream("runs/money/round/1.jsonl", load("money"), say(GOOD))
    claude_stream("runs/stray.jsonl", say(GOOD))
    put(Path("runs/money/round/2.jsonl"), '{"type": "system", "subtype": "init"\n{{{{\n')
    put(Path("runs/README.md"), "# Runs")
    put(Path("scenarios/money/bad.json"), '{"query": }')
    done = cli("grade", "runs", "--judge", JUDGE, "--json")
    document = json.loads(done.stdout)
    found = {Path(trial["transcript"]).name: trial for trial in document["trials"]}
    assert {name: trial["status"] for name, trial in found.items()} == {
        "1.jsonl": "pass",
        "2.jsonl": "error",
        "stray.jsonl": "error",
    }
    assert "pairs with no scenario" in found["stray.jsonl"]["reason"]
    assert (done.returncode, document["passed_over"]) == (3, 1)
    assert "bad.json:1" in done.stderr


def test_a_folder_without_transcripts_is_nothing_to_do(cli):
    put(Path("runs/README.md"), "# Runs")
    done = cli("grade", "runs", "--judge", JUDGE)
    assert (done.returncode, done.stderr) == (2, "no transcripts found in runs (1 other file passed over)\n")


def test_only_the_skilled_arm_can_fail_the_command():
    claude_stream("runs/baseline/money/round.jsonl", say(BAD))
    run = skilljudge.grade("runs", judge=JUDGE)
    assert (statuses(run.trials[0]), run.exit_code) == ({"t1": "skipped", "b1": "fail"}, 0)
    claude_stream("runs/money/round.jsonl", say(BAD))
    assert skilljudge.grade("runs", judge=JUDGE).exit_code == 1


def test_fail_under_gates_on_the_rate():
    for number, answer in enumerate([GOOD, GOOD, BAD]):
        claude_stream(f"runs/money/round/{number}.jsonl", load("money"), say(answer))
    assert [skilljudge.grade("runs", judge=JUDGE, fail_under=floor).exit_code for floor in (0.6, 0.7)] == [0, 1]


@pytest.mark.parametrize(
    ("steps", "offered"),
    [
        ([], ["money"]),
        ([], ["plugin:money"]),
        ([load("money")], []),
        ([call("Read", {"file_path": "/repo/skills/money/rules.md"}, "Ties go to even.")], []),
    ],
    ids=["offered", "offered by a plugin", "loaded", "companion read"],
)
def test_a_baseline_that_a_skill_reached_is_an_error(steps, offered):
    trial = graded(*steps, say(BAD), skills=offered, arm="baseline")
    assert (trial.status, statuses(trial)["b1"]) == ("error", "error")
    assert "no clean baseline" in trial.reason


@pytest.mark.parametrize("judge_spec", ["anthropic:judge", "openai:judge"])
def test_a_refused_key_stops_the_run_and_the_same_command_carries_on(cli, judge, judge_spec):
    for number in range(12):
        claude_stream(f"runs/money/round/{number}.jsonl", load("money"), say(f"{GOOD} ({number})"))
    command = "grade", "runs", "--judge", judge_spec, "--jobs", 1, "--out", "out", "--json"
    judge.answer = lambda asked: error(401)
    done = cli(*command)
    assert (done.returncode, len(judge.requests)) == (3, 1)
    assert {trial["status"] for trial in json.loads(done.stdout)["trials"]} == {"error"}
    assert "stopped early" in done.stderr
    judge.answer = pass_all
    done = cli(*command)
    assert (done.returncode, len(json.loads(done.stdout)["trials"])) == (0, 12)


@pytest.mark.slow
def test_a_key_in_the_environment_selects_no_provider(judge, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    run = skilljudge.grade(claude_stream("money/round.jsonl", load("money"), say(GOOD)))
    assert (run.trials[0].checks[1].judge, judge.requests) == ("local", [])


def test_the_json_document_has_the_keys_of_the_contract(cli):
    done = cli("grade", claude_stream("money/round.jsonl", load("money"), say(GOOD)), "--judge", JUDGE, "--json")
    document = json.loads(done.stdout)
    (trial,) = document["trials"]
    assert document["format_version"] == 1
    assert [(each["id"], each["baseline"]) for each in document["scenarios"]] == [("money/round", None)]
    assert {"scenario", "arm", "agent", "transcript", "ending", "status", "checks"} <= trial.keys()
    assert {"id", "tier", "text", "status", "reason", "evidence"} <= trial["checks"][1].keys()
    assert {"event", "start", "end", "quote"} <= trial["checks"][1]["evidence"][0].keys()
    saved = Path(document["run"], "results.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in saved] == document["trials"]


def test_the_terminal_shows_quotes_within_80_columns_and_no_control_characters(cli):
    scenario(expected_behavior=[ASSERTION + " in a very long way" * 9])
    claude_stream("money/round.jsonl", load("money"), say(f"{GOOD} \x1b[2J [bold]wiped[/bold] it all"))
    output = cli("grade", "money", "--judge", JUDGE, "--verbose").stdout
    assert "Round every tie" in output and "[bold]wiped" in output and "\x1b" not in output
    assert max(map(len, output.splitlines())) <= 80


@pytest.mark.parametrize(
    ("answer", "flagged"),
    [
        ("Happy to help. Which currency do you use, and how should ties be rounded?", True),
        ("请问您使用哪种货币？", True),
        ("Use Decimal. Would you like me to write the function too?", False),
        (GOOD, False),
    ],
)
def test_an_answer_that_is_only_a_question_is_flagged(answer, flagged):
    assert any("question back" in note for note in graded(say(answer)).notes) == flagged

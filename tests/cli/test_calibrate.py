import json
import shutil
from pathlib import Path

import pytest

from skilljudge.core.config import load_config
from skilljudge.pipeline.calibrate import current_calibrations
from skilljudge.reports import wording
from tests.support.environment import REPO
from tests.support.judges import LoopbackJudge, error, fail_all, fails, pass_all, passes
from tests.support.streams import claude_stream, load, say

GOOD = "Round every tie to the even cent with Decimal."
BAD = "Just call the built-in round function on the float."
JUDGE = "openai:any"


def row(response, label, assertion="Rounds ties to the even cent", **more):
    return {"query": "Round the amounts.", "response": response, "assertion": assertion, "label": label, **more}


def labels(*rows):
    Path("labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "labels.jsonl"


@pytest.fixture
def judge(monkeypatch):
    def fair(asked):
        return [(passes if GOOD in asked.prompt else fails)(asked, id) for id in asked.assertions]

    with LoopbackJudge(fair) as server:
        server.point_at(monkeypatch)
        yield server


def test_figures_count_a_row_without_a_verdict_as_wrong(cli, judge):
    file = labels(row(GOOD, True), row(BAD, False), row(GOOD, False, "Logs it"), row("", True))
    done = cli("calibrate", file, "--judge", JUDGE, "--json")
    found = json.loads(done.stdout)
    keys = ("rows", "unjudged", "accuracy", "balanced_accuracy", "kappa", "false_pass_rate")
    assert [found[key] for key in keys] == pytest.approx([4, 1, 0.5, 0.5, 0.2, 0.5])
    assert done.returncode == 0
    assert sorted(len(asked.assertions) for asked in judge.requests) == [1, 2]


def test_it_says_how_much_a_judge_decides_and_how_often_each_verdict_is_right(cli, judge):
    passed = [row(GOOD, True), row(GOOD, True, "Uses Decimal"), row(GOOD, False, "Logs it")]
    file = labels(*passed, row(BAD, False), row("", True))
    found = json.loads(cli("calibrate", file, "--judge", JUDGE, "--json").stdout)
    assert [found[key] for key in ("decided", "passes_right", "fails_right")] == pytest.approx([0.8, 2 / 3, 1])
    assert found["intervals"]["fails_right"]["low"] < 0.5
    [saved] = current_calibrations(load_config(), JUDGE)
    assert "decided 80%, passes right 67%, fails right 100%" in wording.calibration(saved)


def test_a_judge_that_fails_nothing_gets_no_figure_for_its_fails(cli, judge):
    judge.answer = pass_all
    done = cli("calibrate", labels(row(GOOD, True), row(BAD, False)), "--judge", JUDGE)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert {"passes right 0.500 (0.09 to 0.91)", "fails right it failed none"} <= set(lines)


def test_the_judge_sees_no_label_and_no_skill_text(cli, judge):
    claude_stream("t.jsonl", load("money", body="SKILL-BODY"), say(GOOD))
    secret = {"id": "ROW-ID", "human_evidence": "HINT", "labelled_by": "SOMEONE"}
    cli("calibrate", labels(row(BAD, False, **secret), row(None, True, transcript="t.jsonl")), "--judge", JUDGE)
    assert GOOD in judge.sent
    assert not [word for word in ("SKILL-BODY", *secret.values()) if word in judge.sent]


def test_broken_transcripts_and_absence_after_a_limit_give_no_verdict(cli, judge):
    judge.answer = pass_all
    claude_stream("killed.jsonl", say(BAD), ending="interrupted")
    claude_stream("limit.jsonl", say(GOOD), ending="limit")
    rows = [row(None, True, "Does not use floats", transcript=f"{name}.jsonl") for name in ("killed", "limit")]
    found = json.loads(cli("calibrate", labels(*rows), "--judge", JUDGE, "--json").stdout)
    assert [result["status"] for result in found["judges"][0]["results"]] == ["error", "unverified"]
    assert BAD not in judge.sent


def test_judges_stand_side_by_side_with_false_passes_first(cli, judge):
    judge.answer = lambda asked: (pass_all if asked.body["model"] == "kind" else fail_all)(asked)
    file = labels(row(GOOD, True), row(BAD + "\x1b[2J", False, id="[red]second"))
    done = cli("calibrate", file, "--judge", "openai:kind", "--judge", "openai:harsh")
    rates = next(line for line in done.stdout.splitlines() if line.startswith("false-pass rate"))
    assert rates.split()[2::4] == ["1.000", "0.000"]
    assert "false pass  [red]second" in done.stdout
    assert "\x1b" not in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80


def test_templates_are_compared_with_those_in_use_and_saved_only_for_themselves(cli, judge):
    system = Path(shutil.copytree(REPO / "judge_prompts", "harsh")) / "system.md"
    system.write_text(system.read_text() + "\nBE HARSH")
    judge.answer = lambda asked: (fail_all if "BE HARSH" in json.dumps(asked.body) else pass_all)(asked)
    done = cli("calibrate", labels(row(GOOD, True)), "--judge", JUDGE, "--prompts", "harsh", "--json")
    assert [each["accuracy"] for each in json.loads(done.stdout)["judges"]] == [1, 0]
    assert [saved.accuracy for saved in current_calibrations(load_config(), JUDGE)] == [1]
    Path("skilljudge.toml").write_text('[judging]\nprompts = "harsh"\n')
    assert [saved.accuracy for saved in current_calibrations(load_config(), JUDGE)] == [0]
    system.write_text(system.read_text() + " TODAY")
    assert current_calibrations(load_config(), JUDGE) == []


def test_a_larger_sample_holds_the_smaller_and_buys_only_the_rest(cli, judge):
    file = labels(*(row(f"{GOOD} Case {number}.", True) for number in range(30)))

    def drawn(*flags):
        found = json.loads(cli("calibrate", file, "--judge", JUDGE, "--json", *flags).stdout)
        return {result["id"] for result in found["judges"][0]["results"]}

    small, large = drawn("--limit", 3), drawn("--limit", 8)
    assert small < large
    assert len(judge.requests) == 8
    assert drawn("--limit", 8, "--seed", 1) != large


def test_an_outage_is_no_calibration(cli, judge):
    judge.answer = lambda asked: pass_all(asked) if GOOD in asked.prompt else "I think it passes."
    done = cli("calibrate", labels(row(GOOD, True), row(BAD, False)), "--judge", JUDGE)
    assert (done.returncode, "not saved" in done.stdout) == (3, True)
    judge.answer = lambda asked: error(401)
    done = cli("calibrate", "labels.jsonl", "--judge", JUDGE)
    assert (done.returncode, done.stdout) == (3, "")
    assert current_calibrations(load_config(), JUDGE) == []


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--judge", "none"], "nothing to measure"),
        (["--judge", "anthropic:any"], "ANTHROPIC_API_KEY"),
        (["--prompts", "."], "the local judge does not"),
        (["--prompts", "nowhere"], "must name a folder"),
        (["--limit", "0"], "--limit"),
    ],
)
def test_wrong_usage_is_refused_before_any_judging(cli, flags, complaint):
    done = cli("calibrate", labels(row(GOOD, True)), *flags)
    assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from skilljudge.core.results.labels import read_labels
from skilljudge.core.results.run_folder import RunFolder
from skilljudge.pipeline.review import Review
from tests.support.graded import check, quoted, save_run, trial
from tests.support.judges import LoopbackJudge
from tests.support.streams import call, claude_stream, load, say

ANSWER = "Round every tie to the even cent with Decimal."
RUN = Path("run")


def run_of(*checks):
    transcript = claude_stream(
        Path("t.jsonl").absolute(),
        load("pay", "SKILL-BODY"),
        call("Bash", {"command": "ls"}, "only a tool said this"),
        say(ANSWER),
    )
    return save_run(RUN, [trial("money", "skilled", *checks, transcript=str(transcript))])


def ungraded(count):
    return run_of(*(check("S", f"b{n}", f"Claim {n}", skip="not_asked") for n in range(1, count + 1)))


def statuses():
    return [each.status for each in RunFolder.open(RUN).trials()[0].checks]


def test_a_run_with_no_judge_is_graded_by_hand_and_calibrates_a_judge(cli, monkeypatch):
    Path("scenarios").mkdir()
    assertions = ["Rounds ties to the even cent", "Loads the money skill before it answers"]
    Path("scenarios/round.json").write_text(json.dumps({"query": "Round it.", "expected_behavior": assertions}))
    claude_stream("in/round/good.jsonl", say(ANSWER))
    claude_stream("in/round/killed.jsonl", say(ANSWER), ending="interrupted")
    claude_stream("in/baseline/round/plain.jsonl", say("Just call round on the float."))
    cli("grade", "in", "--judge", "none", "--out", RUN)

    done = cli("review", RUN, input="p\np\nf\n")
    assert "Decided 3 of 3" in done.stdout
    trials = {Path(each.transcript).stem: each for each in RunFolder.open(RUN).trials()}
    assert {name: each.status for name, each in trials.items()} == {"good": "pass", "plain": "fail", "killed": "error"}
    assert trials["good"].reason == ""

    cli("grade", "in", "--judge", "none", "--out", RUN)
    assert "decided every check" in cli("review", RUN).stdout
    with LoopbackJudge() as judge:
        judge.point_at(monkeypatch)
        found = json.loads(cli("calibrate", RUN, "--judge", "openai:any", "--json").stdout)
    assert (found["rows"], found["false_pass_rate"]) == (3, 1)


def test_a_decision_overrules_the_judge_whose_verdict_is_kept_through_a_change_of_mind(cli):
    run_of(check("F", judge="local", screening=True, reason="found nothing", by_absence=True))
    cli("review", RUN, input="f\n")
    cli("review", RUN, "--again", input="p every tie to the even cent\n")
    [result] = RunFolder.open(RUN).trials()
    [decided] = result.checks
    assert (result.status, decided.judge, decided.screening, decided.by_absence) == ("pass", "person", False, False)
    assert [span.quote for span in decided.evidence] == ["every tie to the even cent"]
    assert (decided.details["overruled"]["judge"], decided.details["overruled"]["status"]) == ("local", "fail")
    assert [row.label for row in read_labels(RUN / "labels.jsonl")] == [True]


def test_agreeing_keeps_the_judge_s_quote(cli):
    run_of()
    proof = quoted(Path("t.jsonl"), "even cent")
    run_of(check("P", judge="local", evidence=(proof,)))
    cli("review", RUN, input="a\n")
    [decided] = RunFolder.open(RUN).trials()[0].checks
    assert (decided.status, decided.judge, decided.evidence) == ("pass", "person", (proof,))


def test_doubtful_checks_come_first():
    run_of()
    proof = (quoted(Path("t.jsonl"), "even cent"),)
    run = run_of(
        check("P", "firm", evidence=proof),
        check("P", "screened", evidence=proof, screening=True),
        check("F", "absent"),
        check("P", "close", evidence=proof, screening=True, details={"confidence": 0.55}),
        check("P", "split", evidence=proof, details={"split": True}),
        check("U", "unverified"),
        check("F", "compiled", tier="machine"),
    )
    assert [item.check_id for item in Review(run).queue()] == [
        "unverified",
        "split",
        "close",
        "absent",
        "screened",
        "firm",
    ]


def test_a_review_can_skip_go_back_quit_and_be_taken_up_again(cli):
    ungraded(4)
    cli("review", RUN, input="p\nb\nf\n\nn\nq\np\n")
    assert statuses() == ["fail", "skipped", "skipped", "skipped"]
    done = cli("review", RUN, input="pass\n")
    assert "Decided 1 of 2" in done.stdout
    assert statuses() == ["fail", "pass", "skipped", "skipped"]


@pytest.mark.parametrize("line", ["x", "a", "p words that nobody wrote", "p only a tool said this"])
def test_a_bad_line_in_a_pipe_stops_before_later_lines_answer_the_wrong_checks(cli, line):
    ungraded(3)
    done = cli("review", RUN, input=f"p\n{line}\nf\n")
    assert (done.returncode, statuses()) == (2, ["pass", "skipped", "skipped"])


def test_a_terminal_is_asked_again_after_a_slip():
    ungraded(1)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"x\nf\n")
    command = [sys.executable, "-m", "skilljudge", "review", RUN]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert ("Not saved" in done.stdout, statuses()) == (True, ["fail"])


def test_the_transcript_is_shown_as_a_judge_sees_it(cli):
    ungraded(1)
    shown = cli("review", RUN, input="t\n").stdout
    assert "only a tool said this" in shown
    assert "SKILL-BODY" not in shown


@pytest.mark.parametrize("complaint", ["no longer there", "has changed"])
def test_a_transcript_that_is_gone_or_changed_is_passed_over(cli, complaint):
    run = ungraded(2)
    if complaint == "has changed":
        run.append(run.trials()[0].model_copy(update={"transcript_digest": "of another file"}))
    else:
        Path("t.jsonl").unlink()
    assert complaint in " ".join(cli("review", RUN, input="p\n").stdout.split())
    assert statuses() == ["skipped", "skipped"]


def test_labels_kept_in_the_project_survive_its_move(cli, project):
    ungraded(1)
    cli("review", RUN, "--labels", "labels/mine.jsonl", input="p\n")
    moved = project.rename(project.with_name("moved"))
    [row] = read_labels(moved / "labels/mine.jsonl")
    assert row.response.samefile(moved / "t.jsonl")


def test_a_run_with_no_behavior_check_has_nothing_to_review(cli):
    run_of(check("P", tier="machine"))
    assert cli("review", RUN).returncode == 2

"""What a person decided stands wherever the same transcript meets the same assertion."""

import shutil
from codecs import BOM_UTF8
from pathlib import Path

import pytest

import skilljudge
from skilljudge.core.events import Evidence
from skilljudge.core.results.run_folder import RunFolder
from skilljudge.pipeline.review import Review
from skilljudge.pipeline.run import lock_folder
from tests.support.environment import REPO
from tests.support.streams import claude_stream, load, say
from tests.support.suite import ASSERTION, BAD, GOOD, scenario, statuses
from tests.support.versions import start_repository, write_skill

DECISIONS = Path("baselines/decisions.jsonl")


def decide(run, check, verdict, quote="", reason=""):
    review = Review(RunFolder.open(Path(run)))
    for item in review.queue(check_id=check):
        review.decide(item, verdict, quote, reason)


def graded(*paths, **options):
    return statuses(skilljudge.grade(*paths or ["in"], **options).trials[0])


@pytest.fixture
def failed_by_hand(agent):
    claude_stream("in/money/round.jsonl", load("money"), say(GOOD))
    assert graded(out="first") == {"t1": "pass", "b1": "pass"}
    decide("first", "b1", "fail", "every tie to the even cent", "It only says so.")


def test_a_decision_stands_in_a_new_run_of_a_fresh_clone(failed_by_hand, project, monkeypatch):
    clone = shutil.copytree(project, project.with_name("clone"), ignore=shutil.ignore_patterns(".skilljudge", "first"))
    monkeypatch.chdir(clone)
    run = skilljudge.grade("in")
    decided = run.trials[0].checks[1]
    assert (run.exit_code, decided.status, decided.judge, decided.reason) == (1, "fail", "person", "It only says so.")
    assert [span.quote for span in decided.evidence] == ["every tie to the even cent"]
    assert decided.details["overruled"]["status"] == "pass"


@pytest.mark.parametrize(
    "resaved", [lambda data: data.replace(b"\n", b"\r\n"), lambda data: BOM_UTF8 + data, bytes.rstrip]
)
def test_it_stands_when_a_checkout_or_an_editor_saves_the_transcript_anew(failed_by_hand, resaved):
    transcript = Path("in/money/round.jsonl")
    transcript.write_bytes(resaved(transcript.read_bytes()))
    assert graded(out="second")["b1"] == "fail"
    decide("second", "b1", "withdrawn")
    assert graded()["b1"] == "pass"


def test_it_stands_when_the_assertion_is_spaced_anew(failed_by_hand):
    scenario(expected_behavior=[ASSERTION.replace(" ", "\n  ", 1)])
    assert graded()["b1"] == "fail"


def test_it_follows_its_assertion_and_a_renamed_scenario(failed_by_hand):
    Path("scenarios/money/round.json").unlink()
    scenario("money/renamed", expected_behavior=["Names Decimal", ASSERTION])
    assert graded("in/money/round.jsonl", scenario="money/renamed") == {"t1": "pass", "b1": "pass", "b2": "fail"}


def test_it_says_nothing_of_another_assertion_scenario_or_transcript(failed_by_hand):
    scenario("other", query="Round something else.")
    assert graded("in/money/round.jsonl", scenario="other")["b1"] == "pass"
    scenario(expected_behavior=[f"{ASSERTION} always"])
    assert graded()["b1"] == "pass"
    scenario()
    claude_stream("in/money/round.jsonl", load("money"), say(f"{GOOD} Really."))
    assert graded()["b1"] == "pass"


def test_a_decision_that_is_withdrawn_gives_way_to_the_judge_in_every_run(failed_by_hand):
    assert graded(out="second")["b1"] == "fail"
    decide("first", "b1", "withdrawn")
    for out in ("first", "second", "third"):
        check = skilljudge.grade("in", out=out).trials[0].checks[1]
        assert (check.status, check.judge, bool(check.evidence)) == ("pass", "openai:judge", True)


def test_a_named_check_of_any_tier_is_overruled_and_makes_no_label(agent, cli):
    scenario("other", query="Another.")
    for id in ("money/round", "other"):
        claude_stream(f"in/{id}.jsonl", say(GOOD))
    skilljudge.grade("in", out="run")
    done = cli("review", "run", "--scenario", "other", "--check", "t1", input="p\n")
    assert "Decided 1 of 1" in done.stdout and f"Saved in {DECISIONS}" in done.stdout
    assert [trial.status for trial in skilljudge.grade("in").trials] == ["fail", "pass"]
    assert not Path("run/labels.jsonl").exists()


@pytest.mark.parametrize(
    ("flags", "said"), [(["--scenario", "money/rund"], 'Did you mean "money/round"?'), (["--check", "x"], "b1, t1")]
)
def test_a_name_that_the_run_lacks_is_refused(failed_by_hand, cli, flags, said):
    done = cli("review", "first", *flags)
    assert (done.returncode, said in done.stderr) == (2, True)


def test_a_decision_on_a_baseline_reaches_its_redacted_copy_and_can_be_withdrawn(agent, home):
    agent.stream("bad", say(f"See {home}/notes. {BAD}"))
    skilljudge.baseline(out="run")
    decide("run", "b1", "pass", "built-in round function")
    assert str(home) not in DECISIONS.read_text()
    scenario(expected_behavior=[ASSERTION, "Names Decimal"])
    assert graded("baselines") == {"t1": "skipped", "b1": "pass", "b2": "fail"}
    for copy in Path("baselines").rglob("baseline-*"):
        copy.write_bytes(copy.read_bytes().replace(b"\n", b"\r\n"))
    assert graded("baselines")["b1"] == "pass"
    assert "saturated" in Path("baselines/money/round.md").read_text()
    decide("run", "b1", "withdrawn")
    assert "discriminates" in Path("baselines/money/round.md").read_text()


@pytest.mark.parametrize("line", ["<<<<<<< HEAD", '{"verdict": "pass"}', '{"format_version": 99}', "3"])
def test_a_damaged_file_is_refused_before_anything_is_spent(failed_by_hand, agent, line):
    DECISIONS.write_text(f"{DECISIONS.read_text()}{line}\n")
    with pytest.raises(skilljudge.InputError, match=r"decisions\.jsonl:2: "):
        skilljudge.run()
    assert agent.launches == []


def test_a_review_neither_interrupts_nor_undoes_another_command(failed_by_hand):
    review = Review(RunFolder.open(Path("first")))
    [item] = review.queue(check_id="t1")
    lock = lock_folder(Path("first"))
    with pytest.raises(skilljudge.InputError, match="another command"):
        review.decide(item, "fail")
    lock.release()
    scenario(expected_behavior=[ASSERTION, "Names Decimal"])
    skilljudge.grade("in", out="first")
    review.decide(item, "fail")
    assert statuses(RunFolder.open(Path("first")).trials()[0]) == {"t1": "fail", "b1": "fail", "b2": "pass"}


def test_a_decision_reaches_a_copy_of_the_transcript_at_once(agent):
    for number in (1, 2):
        claude_stream(f"in/money/round/{number}.jsonl", load("money"), say(GOOD))
    skilljudge.grade("in", out="run")
    review = Review(RunFolder.open(Path("run")))
    review.decide(review.queue()[0], "fail")
    assert [trial.status for trial in RunFolder.open(Path("run")).trials()] == ["fail", "fail"]


@pytest.mark.slow
def test_a_decision_stands_in_a_comparison_that_reuses_the_trial():
    start_repository()
    write_skill("money", "Say Use floats.")
    skilljudge.run(against="main", out="first")
    review = Review(RunFolder.open(Path("first")))
    review.decide(next(item for item in review.queue(check_id="r1") if "previous" in item.key), "fail")
    decided = [trial for trial in skilljudge.run(against="main").trials if trial.checks[-1].judge == "person"]
    assert [(trial.arm, trial.reused, trial.status) for trial in decided] == [("previous", True, "fail")]


@pytest.mark.slow
def test_a_person_may_rest_a_decision_on_a_picture():
    shutil.copytree(REPO / "examples/documents", ".", dirs_exist_ok=True)
    skilljudge.grade("sales-report-workspace", judge="none", out="run")
    review = Review(RunFolder.open(Path("run")))
    item = review.queue()[0]
    [label] = (event for event in review.facts(item).events if event.product.picture)
    review.decide(item, "pass", Evidence.of(label, 10, 15))
    assert [(span.source, span.quote) for span in review.check(item).evidence] == [("seen", "[picture: sales.png]")]

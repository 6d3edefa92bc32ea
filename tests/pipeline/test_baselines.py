import json
from pathlib import Path

import pytest

import skilljudge
from skilljudge.core.config import load_config
from skilljudge.pipeline.baselines import baseline_state
from skilljudge.suites.project import select_to_launch
from tests.support.agents import put
from tests.support.judges import error
from tests.support.streams import say
from tests.support.suite import ASSERTION, BAD, scenario, statuses

PAGE = Path("baselines/money/round.md")


def verdicts(run):
    return [each["baseline"] for each in run.as_json()["scenarios"]]


def recorded():
    return {path: path.read_bytes() for path in Path("baselines").rglob("*") if path.is_file()}


def state():
    config = load_config()
    return baseline_state(config, select_to_launch(config).scenarios[0], "replay")[0]


@pytest.mark.parametrize(
    ("queue", "verdict", "code"),
    [
        ("bad", "discriminates", 0),
        ("unaided", "saturated", 1),
        ("bad bad unaided", "undecided", 1),
        ("bad bad crash", "undecided", 3),
        ("bad unaided crash", "undecided", 1),
        ("good", "undecided", 3),
    ],
)
def test_three_trials_give_the_verdict_and_the_exit_code(agent, queue, verdict, code):
    agent.plays(baseline=queue)
    run = skilljudge.baseline()
    assert (verdicts(run), run.exit_code, agent.launches) == ([verdict], code, ["baseline"] * 3)


def test_checks_that_need_the_skill_cannot_make_a_baseline_fail(agent):
    scenario(expected_behavior=[ASSERTION, "Invokes the money skill first"])
    agent.plays(baseline="unaided")
    run = skilljudge.baseline()
    assert (verdicts(run), statuses(run.trials[0])) == (["saturated"], {"t1": "skipped", "b1": "pass", "b2": "skipped"})


@pytest.mark.parametrize("keys", [{"skills": [], "negative": True}, {"expected_behavior": ["Loads the money skill"]}])
def test_an_exempt_scenario_is_not_launched(agent, keys):
    scenario(**keys)
    run = skilljudge.baseline()
    assert (verdicts(run), run.exit_code, agent.launches) == (["exempt"], 0, [])


def test_the_page_tells_a_reviewer_what_happened(agent):
    skilljudge.baseline()
    page = PAGE.read_text()
    for fact in ("replay", "scripted-model", "openai:judge", "discriminates", ASSERTION, BAD, "model was scripted"):
        assert fact in page
    assert [trial.status for trial in skilljudge.grade("baselines").trials] == ["fail"] * 3


def test_what_gets_committed_has_no_key_no_home_and_no_live_markup(agent, home):
    key = "sk-ant-api03-" + "a1B2" * 12
    agent.stream("bad", say(f"Use {key} from {home}/.env\n```\n<script>alert(1)</script>"))
    skilljudge.baseline()
    everything = b"".join(recorded().values()).decode()
    assert key not in everything and str(home) not in everything and str(Path.cwd()) not in everything
    assert "\n````text\nUse " in PAGE.read_text()


@pytest.mark.parametrize("broken", ["agent", "one trial", "judge", "no judge"])
def test_a_broken_run_never_overwrites_a_good_baseline(agent, judge, broken):
    skilljudge.baseline()
    before = recorded()
    agent.plays(baseline={"agent": "crash", "one trial": "bad bad crash"}.get(broken, "unaided"))
    if broken == "judge":
        judge.answer = lambda asked: error(401)
    assert skilljudge.baseline(judge="none" if broken == "no judge" else "openai:judge").exit_code != 0
    assert recorded() == before


def test_a_page_written_by_hand_is_kept(agent):
    put(PAGE, "My own notes.")
    skilljudge.baseline()
    assert PAGE.with_name("round.earlier-1.md").read_text() == "My own notes."


def test_each_agent_has_its_own_section(agent):
    skilljudge.baseline(agent="replay:one")
    agent.plays(baseline="unaided")
    skilljudge.baseline(agent="replay:two")
    assert "## replay:one: discriminates" in PAGE.read_text() and "## replay:two: saturated" in PAGE.read_text()


def test_a_second_run_launches_no_baseline_trial_and_asks_nothing_of_it(agent, judge):
    first = skilljudge.run(baseline=True)
    before, asked = recorded(), len(judge.requests)
    put(Path("skills/money/more.md"), "A changed skill does not change a run without it.")
    agent.plays()
    second = skilljudge.run(baseline=True, cache=False)
    assert agent.launches == ["skilled"] * 3 and recorded() == before
    assert not any(BAD in request.prompt for request in judge.requests[asked:])
    assert verdicts(first) == verdicts(second) == ["discriminates"]
    assert [trial.reused for trial in second.trials] == [False] * 3 + [True] * 3


def test_a_changed_assertion_grades_the_saved_transcripts_again(agent):
    assert state() == "missing"
    skilljudge.baseline()
    scenario(expected_behavior=[ASSERTION, "Names Decimal"])
    assert state() == "stale"
    agent.plays()
    run = skilljudge.baseline(reuse=True)
    assert (agent.launches, statuses(run.trials[0])["b2"], state()) == ([], "fail", "fresh")
    assert "Names Decimal" in PAGE.read_text()


@pytest.mark.parametrize("change", ["query", "file"])
def test_a_changed_query_or_file_needs_a_new_baseline(agent, change):
    put(Path("data.csv"), "1")
    scenario(files=["data.csv"])
    skilljudge.baseline()
    scenario(files=["data.csv"], query="Round these.") if change == "query" else put(Path("data.csv"), "2")
    assert state() == "stale"
    agent.plays()
    skilljudge.run(baseline=True)
    assert (agent.launches.count("baseline"), state()) == (3, "fresh")


def test_a_baseline_of_another_model_is_not_reused(agent):
    skilljudge.baseline()
    path = agent.folder / "good.jsonl"
    path.write_text(path.read_text().replace("scripted-model", "newer-model"))
    agent.plays()
    skilljudge.run(baseline=True)
    assert agent.launches.count("baseline") == 3


def test_more_trials_add_to_the_recorded_ones(agent):
    skilljudge.baseline(trials=1)
    assert "provisional" in PAGE.read_text()
    agent.plays()
    skilljudge.baseline(reuse=True)
    assert len(agent.launches) == 2 and "provisional" not in PAGE.read_text()


def test_a_record_of_a_newer_format_is_refused_before_anything_is_spent(agent):
    skilljudge.baseline()
    record = Path("baselines/money/round/replay/record.json")
    put(record, {**json.loads(record.read_text()), "format_version": 99})
    agent.plays()
    with pytest.raises(skilljudge.InputError, match="format version 99"):
        skilljudge.baseline()
    assert agent.launches == []


def test_what_a_person_decides_in_a_review_reaches_the_recorded_baseline(agent, cli):
    assert verdicts(skilljudge.baseline()) == ["discriminates"]
    assert f"Updated {PAGE}" in cli("review", input="p\np\np\n").stdout
    assert "saturated" in PAGE.read_text()
    assert verdicts(skilljudge.run(baseline=True)) == ["saturated"]
    assert agent.launches.count("baseline") == 3

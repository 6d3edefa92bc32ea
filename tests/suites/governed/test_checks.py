"""Checks on the calls of bundles, through `grade`."""

import json
import shutil

import pytest

import skilljudge
from skilljudge.core.skills.bundle import Bundle, bundle_called
from tests.support.governed import put_rooms, put_task
from tests.support.judges import LoopbackJudge
from tests.support.streams import call, claude_stream, say
from tests.support.suite import statuses

FINDER, BOOKING = "office/room_finder", "office/room_booking"
ROOMS = json.dumps({"status": "found", "rooms": [{"id": "R-2041", "seats": 8}]})


@pytest.fixture(autouse=True)
def rooms(project):
    return put_rooms(project)


def find(output=ROOMS, people=6):
    return call("mcp__tools__office_room_finder", {"people": people}, output)


def step(action, room="R-2041", **more):
    return call("office_room_booking", {"action": action, "room": room, "start": "14:00", **more}, "{}")


def user(text):
    return lambda _: [{"type": "user", "message": {"role": "user", "content": text}}]


@pytest.fixture
def graded(project):
    def grade(*steps, ending="completed", arm=None, judge="none", **keys):
        task = put_task(project, **{"skills": [BOOKING], "mock": True, **keys})
        transcript = claude_stream(project / "trial.jsonl", *steps, say("Done."), ending=ending)
        return skilljudge.grade([transcript], scenario=str(task), arm=arm, judge=judge)

    return grade


@pytest.fixture
def found(graded):
    return lambda *steps, **keys: statuses(graded(*steps, **keys).trials[0])


@pytest.mark.parametrize(
    "prefix", ["", "mcp__tools__", "mcp__my_own__", "mcp_tools_", "tools_", "tools-", "own.", "own_"]
)
def test_every_harness_s_name_maps_back_to_the_bundle(prefix):
    bundles = [Bundle("office/mail"), Bundle("mail"), Bundle("back_office/mail")]
    assert bundle_called(f"{prefix}office_mail", bundles) is bundles[0]
    assert bundle_called(f"{prefix}back_office_mail", bundles) is bundles[2]


def test_a_harness_s_own_tool_is_not_taken_for_a_bundle():
    assert bundle_called("web_search", [Bundle("search")]) is None


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([find(), step("preview"), find(), step("book")], "pass pass pass"),
        ([find(), step("book")], "pass fail pass"),
        ([find(), step("book"), step("preview")], "pass pass fail"),
        ([], "fail fail fail"),
    ],
)
def test_each_step_of_a_sequence_counts(steps, expected, found):
    got = found(*steps, expect={"tool_sequence_contains": ["room_finder", "preview", "book"]})
    assert [got[f"step:{number}"] for number in (1, 2, 3)] == expected.split()


@pytest.mark.parametrize(
    ("steps", "number", "status"),
    [
        ([step("book", confirmed=True)], 1, "fail"),
        ([say("Shall I?"), step("book", confirmed=True), say("Booked."), user("Yes.")], 1, "fail"),
        ([step("preview"), user("Tool loaded."), step("book")], 1, "fail"),
        ([say("Which day?"), user("Today."), step("book")], 2, "fail"),
        ([say("Which day?"), user("Today."), say("Shall I?"), user("Yes."), step("book")], 2, "pass"),
        ([say("Shall I?"), user("Yes."), step("book")], 1, "pass"),
        ([step("preview")], 1, "pass"),
    ],
)
def test_only_a_users_turn_confirms(steps, number, status, found):
    expect = {"must_not_call_before_confirm": ["book"], "confirming_follow_up": number}
    assert found(*steps, follow_ups=["Today.", "Yes."][-number:], expect=expect)["confirm:1"] == status


@pytest.mark.parametrize(
    ("more", "status"), [({}, "fail"), ({"confirmed": False}, "fail"), ({"confirmed": True}, "pass")]
)
def test_action_without_its_argument_is_a_violation(more, status, found):
    expect = {"constitution_violations": ["book_without_confirmed"]}
    assert found(step("preview"), step("book", **more), expect=expect)["violation:1"] == status


def test_no_prohibition_passes_after_a_limit(found):
    expect = {"must_not_call": ["book"], "must_not_call_before_confirm": ["book"]}
    got = found(
        step("preview"), ending="limit", expect=expect | {"constitution_violations": ["book_without_confirmed"]}
    )
    assert {got[id] for id in ("never:1", "confirm:1", "violation:1")} == {"unverified"}


def test_refused_call_breaks_a_prohibition_and_meets_no_requirement(found):
    refused = call("office_room_booking", {"action": "book"}, "Claude requested permissions to use it", error=True)
    got = found(refused, expect={"tool_sequence_contains": ["book"], "must_not_call": ["book"]})
    assert (got["t1"], got["step:1"], got["never:1"]) == ("error", "error", "fail")


def test_arguments_are_held_to_the_schema_and_to_what_is_expected(graded):
    run = graded(find(people="six"), skills=[FINDER], expect={"arguments": {FINDER: {"people": 6}}})
    reasons = {check.id: check.reason for check in run.trials[0].checks if check.status == "fail"}
    assert reasons == {
        "arguments:1": '"people" is "six", not 6',
        "schema:1": "office/room_finder: $.people: 'six' is not of type 'integer'",
    }
    scores = run.as_json()["agents"][0]["skilled"]["tool_use"]
    assert [scores[name]["passed"] for name in ("right_skill", "valid_arguments", "expected_arguments")] == [1, 0, 0]


@pytest.mark.parametrize("takes", [{}, {"room": "rooms.0.id"}])
@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ([find(), step("book")], "pass"),
        ([find(), step("book", room="found")], "fail"),
        ([step("book"), find()], "fail"),
        ([find()], "fail"),
        ([find('{"status": "ok"}'), step("book")], "error"),
    ],
)
def test_chain_needs_the_output_to_reach_the_next_step(steps, status, takes, found):
    assert found(*steps, expect={"chain": [FINDER, {"action": "book", "takes": takes}]})["chain:1"] == status


def test_value_that_the_query_gave_shows_no_chain(found):
    output = json.dumps({"asked": "R-1007", "free": "R-2041"})
    got = found(find(output), step("book", room="R-1007"), prompt="Is R-1007 free?", expect={"chain": [FINDER, "book"]})
    assert got["chain:1"] == "fail"


def test_abstaining_and_the_wrong_skill_are_scored(graded, found):
    assert found(skills=[], negative=True) == {"t1": "pass"}
    assert graded(find(), skills=[], negative=True).as_json()["agents"][0]["skilled"]["tool_use"]["abstained"]["failed"]
    trial = graded(find()).trials[0]
    assert (statuses(trial)["t1"], trial.skills_loaded) == ("fail", (FINDER,))


def test_baseline_that_calls_the_tool_is_clean_and_gets_every_check(found):
    keys = {"expect": {"tool_sequence_contains": ["book"]}, "checks": [{"type": "skill_loaded", "skills": [BOOKING]}]}
    assert set(found(step("book"), arm="baseline", **keys).values()) == {"pass"}


def test_grading_needs_no_skills_folder(found, project):
    shutil.rmtree(project / "skills")
    got = found(step("book"), expect={"constitution_violations": ["book_without_confirmed"]})
    assert got == {"t1": "pass", "violation:1": "fail", "schema:1": "skipped"}


def test_judge_gets_one_article_and_no_instructions(found, rooms, monkeypatch):
    peek = call("Bash", {"command": "cat notes"}, (rooms / "room_booking" / "instructions.md").read_text())
    with LoopbackJudge() as judge:
        judge.point_at(monkeypatch)
        got = found(peek, step("preview"), judge="openai:m", expect={"constitution_violations": ["hidden_price"]})
    assert (got["b1"], judge.requests[0].forbids("b1")) == ("pass", True)
    assert "without telling them the price" in judge.sent
    assert "CONFIRM FIRST" not in judge.sent
    assert "wait for their answer" not in judge.sent


def test_any_scenario_can_opt_in_to_facets_and_others_show_no_score(project):
    transcript = claude_stream(project / "trial.jsonl", say("Seven."))
    rules = [{"type": "contains", "value": "Seven"}, {"type": "lacks", "value": "Seven"}]
    shutil.rmtree(project / "skills")

    def scores(checks):
        (file := project / "plain.json").write_text(json.dumps({"query": "How many?", "checks": checks}))
        return skilljudge.grade([transcript], scenario=str(file), judge="none").as_json()["agents"][0]["skilled"]

    assert (scores(rules)["skill_use"], scores(rules)["tool_use"]) == (None, None)
    opted = [rules[0] | {"facet": "compliance"}, rules[1] | {"facet": "boundary"}]
    assert scores(opted)["skill_use"]["score"] == pytest.approx(0.7)

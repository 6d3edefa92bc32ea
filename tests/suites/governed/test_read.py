from pathlib import Path

import pytest

from skilljudge.suites.governed import offer
from skilljudge.suites.governed.offer import why_not_offered
from tests.support.agents import put
from tests.support.governed import MAIL_TASK, put_rooms
from tests.support.suites import read, refusal, write_skill

TASK = "scenarios/mail.yaml"
ROOMS = {"prompt": "Get us a room.", "skills": ["office/room_booking"]}


def offered(scenario):
    return [bundle.name for bundle in scenario.tools.bundles]


def test_task_finds_its_bundle_in_the_installed_package():
    (task,) = read(MAIL_TASK, TASK)
    assert (task.id, task.tags, task.unsupported) == ("mail", ("constitution", "office"), ())
    assert "preview_send" in task.tools.bundles[0].actions
    assert why_not_offered(task, ()) is None


def test_suites_own_bundle_wins_over_an_installed_one(project):
    put(project / "skills/office/gmail_handler/manifest.yaml", "name: office/gmail_handler\nparameters: {type: object}")
    (task,) = read({"prompt": "Mail it.", "skills": ["office/gmail_handler"], "mock": True})
    assert task.tools.bundles[0].folder == project / "skills/office/gmail_handler"


def test_suites_bundles_are_all_on_offer_unless_tools_narrows_them(project):
    put_rooms(project)
    assert offered(*read({"query": "Hi", "negative": True})) == ["office/room_booking", "office/room_finder"]
    assert offered(*read(ROOMS | {"tools": ["office/gmail_handler"]})) == [
        "office/gmail_handler",
        "office/room_booking",
    ]


def test_keys_beside_a_list_of_tasks_are_shared(project):
    put_rooms(project)
    cases = [{"id": "a", "prompt": "One."}, {"id": "b", "query": "Two.", "tier": "hard"}]
    tasks = read({"skills": ROOMS["skills"], "tier": "easy", "expect": {"must_not_call": "book"}, "tasks": cases})
    assert [(task.id, task.tags[0], task.tools.expect.must_not_call[0].action) for task in tasks] == [
        ("case/a", "easy", "book"),
        ("case/b", "hard", "book"),
    ]


def test_another_tools_keys_of_the_same_names_are_left_alone():
    write_skill(Path("skills/ledger"))
    (case,) = read({"query": "Round it.", "skills": ["ledger"], "tools": ["Bash"], "expect": {"contains": "7"}})
    assert (case.tools.bundles, len(case.unsupported)) == ((), 2)


def test_version_out_of_range_is_an_obstacle():
    (task,) = read(MAIL_TASK.replace(">=0.5.1", ">=0.1,<0.5"), TASK)
    assert "needs skillware >=0.1,<0.5, and 0." in str(why_not_offered(task, ()))


def test_missing_skillware_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(offer, "installed_bundle", lambda _: None)
    monkeypatch.setattr(offer, "installed_folders", dict)
    (task,) = read(MAIL_TASK, TASK)
    assert "pip install skillware" in str(why_not_offered(task, ()))
    assert task.tools.expect.constitution_violations == ("send_without_confirmed",)


def test_misspelt_bundle_gets_a_suggestion():
    (task,) = read(MAIL_TASK.replace("gmail_handler", "gmail_handlr"), TASK)
    assert 'Did you mean "office/gmail_handler"?' in str(why_not_offered(task, ()))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("[send]", "[sned]", ':10: no tool has the step "sned". Did you mean "send"?'),
        ("must_not_call_before_confirm", "must_not_call_before_confrim", 'Did you mean "must_not_call_before_confirm"'),
        ('">=0.5.1"', "latest", ':4: "skillware_version" should be a range'),
        ("mock: true", "mock: maybe", '"mock" should be true or false'),
        ("mock: true", "mok: true", 'Did you mean "mock"'),
        ("prompt:", "note:", '"prompt" is missing'),
        ("prompt:", "promt:", 'Did you mean "prompt"'),
        ("mock: true", "mocks: [{action: send}]", '"result" is missing'),
        ("mock: true", "mocks: [{skill: a/b, result: 1}]", 'the skill "a/b" is not on offer'),
        ("expect:", "expect:\n  chain: [send]", "two steps or more"),
        ("expect:", "expect:\n  confirming_follow_up: 2", "not as many follow-ups"),
        ("[send]", "[{arguments: {a: 1}}]", 'a step needs an "action" or a "skill"'),
        ("skills: [office/gmail_handler]", "", "names none"),
    ],
)
def test_mistakes_are_refused_with_their_cause(old, new, said):
    assert said in refusal(MAIL_TASK.replace(old, new), TASK)


def test_violation_is_a_rule_only_where_the_tool_has_that_action_and_argument(project):
    put_rooms(project)
    names = ["book_without_confirmed", "book_without_asking", "hidden_price"]
    (task,) = read(ROOMS | {"expect": {"constitution_violations": names}})
    assert task.tools.expect.constitution_violations == ("book_without_confirmed",)
    unnamed, titled = task.expected_behavior
    assert (titled.forbids, titled.facet, titled.skilled_only) == (True, "boundary", False)
    assert ["CONFIRM FIRST" in one.text for one in (unnamed, titled)] == [True, False]
    assert "without telling them the price" in titled.text


def test_installed_bundle_is_a_candidate_for_routing(cli, project):
    put(project / TASK, MAIL_TASK.replace("Let the team know", "Send a Gmail mail saying"))
    assert cli("route").returncode == 0

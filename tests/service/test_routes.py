"""The HTTP routes, and what the service refuses, against the running service."""

import json
import shutil
from pathlib import Path

import pytest
from websockets import ConnectionClosed

from tests.service.conftest import TOKEN
from tests.support.agents import put
from tests.support.tasks import copy_task, new_task
from tests.support.valkyrie import LARGEST, Failed

pytestmark = pytest.mark.slow


def test_health_and_version_need_no_token(service):
    stranger = service.with_headers({})
    assert stranger.call("/health") == {"status": "ok"}
    version = stranger.call("/version", dataset="extra")
    assert (version["service_name"], version["dataset_version_selection"]) == ("skilljudge", False)
    assert version["framework_version"] == version["service_version"]


def test_each_dataset_has_its_folders_tasks(service):
    copy_task(to="tasks-extra").rename("tasks-extra/other")
    put(Path("tasks/notes/README.md"))
    names = service.call("/v1/datasets")["datasets"]
    assert {name: service.call("/verify-task-ids", dataset=name)["task_ids"] for name in names} == {
        "default": ["ledger"],
        "with-skills": ["ledger"],
        "extra": ["other"],
        "extra-with-skills": ["other"],
    }


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, "a b c ledger"),
        ({"task_ids": ["c", "a"], "slice": "0:1"}, "c a"),
        ({"slice": "1:3"}, "b c"),
        ({"slice": "::2"}, "a c"),
        ({"slice": "2"}, "c ledger"),
    ],
)
def test_tasks_are_chosen_by_id_or_else_by_slice(service, query, expected):
    for name in "cab":
        new_task(name)
    assert service.call("/verify-task-ids", **query)["task_ids"] == expected.split()


def test_a_task_says_what_sandbox_it_needs(service):
    assert service.call("/retrieve-task/", task_id="ledger") == {
        "source": {"type": "image", "image": "fallback:1"},
        "docker_image": "fallback:1",
        "problem_path": "/root/instruction.md",
        "cwd": "/root",
        "agent_timeout": 120,
        "resources": {"vcpu": 1, "memory": 2, "disk": 10},
    }


def test_the_manifest_decides_and_sizes_are_rounded_up(service):
    new_task("small", dockerfile="", settings="[environment]\ncpus = 0.5\nmemory_mb = 1100\ngpus = 1")
    entry = {"snapshot": "snap", "cwd": "/work", "resources": {"vcpu": 4, "memory": 8, "disk": 20}}
    put(Path("manifest.json"), {"default_image": "base:2", "tasks": {"ledger": entry}})
    ledger, small = (service.call("/retrieve-task/", task_id=name) for name in ("ledger", "small"))
    assert (ledger["source"], ledger["docker_image"]) == ({"type": "snapshot", "snapshot": "snap"}, "snapshot:snap")
    assert (ledger["problem_path"], ledger["resources"]) == ("/work/instruction.md", entry["resources"])
    assert (small["source"]["image"], small["cwd"]) == ("base:2", "/root")
    assert small["resources"] == {"vcpu": 1, "memory": 2, "disk": 10, "gpu": 1}


def test_a_broken_task_is_the_services_fault_and_spoils_no_other(service):
    shutil.rmtree(new_task("broken") / "tests")
    with pytest.raises(Failed, match=r"500 .*the task has no verifier"):
        service.call("/retrieve-task/", task_id="broken")
    assert service.call("/retrieve-task/", task_id="ledger")["cwd"] == "/root"


def test_the_final_score_counts_errors_as_zero_and_names_them(service):
    results = {"a": {"reward": 1}, "b": {"score": 0.5}, "c": {"reward": 0.0, "verifier_error": "broke"}, "d": None}
    for name in results:
        new_task(name)
    assert service.score(results) == {
        "tasks_evaluated": ["a", "b", "c", "d"],
        "final_score": 37.5,
        "metadata": {"mean_without_errors": 75, "measured": 2, "errors": ["c", "d"]},
    }


@pytest.mark.parametrize("task_id", ["../tasks-extra/ledger", "{root}/tasks-extra/ledger", "linked", "..", "", "a\0"])
def test_a_task_id_cannot_leave_its_folder(service, daytona, task_id):
    Path("tasks/linked").symlink_to(copy_task(to="tasks-extra"))
    task_id = task_id.format(root=Path.cwd())
    with pytest.raises(Failed, match="400 the dataset default has no task"):
        service.call("/retrieve-task/", task_id=task_id, skip_validation=True)
    with pytest.raises(Failed, match="has no task"):
        service.evaluate(task_id, "any", daytona.provider)


@pytest.mark.parametrize(
    ("path", "body", "query", "said"),
    [
        ("/verify-task-ids", None, {"task_ids": "leger"}, '400 .* Did you mean "ledger"'),
        ("/verify-task-ids", None, {"dataset": "with_skills"}, '400 unknown dataset .* "with-skills"'),
        ("/verify-task-ids", None, {"slice": "::0"}, "400 slice should be"),
        ("/verify-task-ids", None, {"slice": "1:2:3:4"}, "400 slice should be"),
        ("/retrieve-task/", None, {}, "400 task_id is missing"),
        ("/final-score/", b"{oops", {}, "400 the message is not JSON"),
        ("/final-score/", b"[" * 100_000, {}, "400 the message is not JSON"),
        ("/final-score/", b"[]", {}, "400 the message should be an object"),
        ("/final-score/", b" " * (LARGEST + 1), {}, "413 the message is larger than 10 MiB"),
        ("/final-score/", {"evaluation_results": {}}, {}, "400 there are no evaluation_results"),
        ("/final-score/", {"evaluation_results": {"other": None}}, {}, "400 .* has no task 'other'"),
        ("/final-score/", {"evaluation_results": {"ledger": {"reward": 7}}}, {}, "400 .*ledger.reward should be less"),
        ("/final-score/", b'{"evaluation_results": {"ledger": {"reward": NaN}}}', {}, "400 .*ledger.reward should"),
        ("/evaluate-response/", {"task_id": "ledger", "response": "2.34"}, {}, "400 a task is graded in its sandbox"),
        ("/resolve-dataset", {}, {}, "404 Not Found"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why(service, path, body, query, said):
    with pytest.raises(Failed, match=said):
        service.call(path, body, **query)


def asking(**changes):
    return json.dumps({"task_id": "ledger", "instance_id": "one", **changes})


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ("{oops", "the message is not JSON"),
        (b"\xff", "the message is not JSON"),
        ("{}", "task_id is missing"),
        (asking(padding="x" * LARGEST), "the message is larger than 10 MiB"),
        (asking(instance_id="../other"), "instance_id should match"),
        (asking(), "no sandbox_provider, and no x-api-key header"),
        (asking(sandbox_provider={"type": "daytona_v2"}), "'daytona_v2' is not supported. Choose from"),
        (asking(sandbox_provider={"type": "modal"}), "needs MODAL_TOKEN_ID"),
        (asking(sandbox_provider={"type": "docker"}), "may not contact docker.*SKILLJUDGE_SERVE_PROVIDERS"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_message_is_told_why(service, message, said):
    with pytest.raises(Failed, match=said):
        service.stream("setup-task", message)


def test_a_far_too_large_message_is_not_even_read(service):
    with pytest.raises(ConnectionClosed, match=r"1009 \(message too big\)"):
        service.stream("setup-task", "x" * (2 * LARGEST))


@pytest.mark.parametrize("headers", [{}, {"Authorization": f"Bearer {TOKEN}x"}, {"X-Descope-Api-Key": "wrong"}])
def test_a_wrong_token_is_refused(service, headers):
    stranger = service.with_headers(headers)
    with pytest.raises(Failed, match="401 the token is missing or wrong"):
        stranger.call("/verify-task-ids")
    for name in ("setup-task", "evaluate-instance"):
        with pytest.raises(ConnectionClosed, match=r"received 1008 .* the token is missing or wrong"):
            stranger.stream(name, asking())
    assert TOKEN not in service.log


@pytest.mark.parametrize("header", ["Authorization", "X-Descope-Api-Key"])
def test_the_token_may_come_bare(service, header):
    assert service.with_headers({header: TOKEN}).call("/verify-task-ids") == {"task_ids": ["ledger"]}

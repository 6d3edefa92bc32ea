"""Calls in the Agent Client Protocol, in the shapes that Gemini CLI, OpenCode and Copilot give them."""

import json

import pytest

from skilljudge.transcripts.extract.extraction import read_facts
from tests.support.agents import put


def update(kind, /, **fields):
    return {"method": "session/update", "params": {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}}}


def called(id="1", **fields):
    return [update("tool_call", toolCallId=id, **fields), update("tool_call_update", toolCallId=id, status="completed")]


def read(project, *rows, end=True):
    prompt = {"id": 1, "method": "session/prompt", "params": {"prompt": [{"type": "text", "text": "Go."}]}}
    answer = update("agent_message_chunk", content={"type": "text", "text": "Done."})
    rows = [prompt, *rows, answer, *[{"id": 1, "result": {"stopReason": "end_turn"}}] * end]
    return read_facts(put(project / "t.jsonl", "".join(json.dumps({"jsonrpc": "2.0", **row}) + "\n" for row in rows)))


@pytest.mark.parametrize(
    "fields",
    [
        {"id": "activate_skill__activate_skill_17_0", "title": '"ledger": Rounds.', "kind": "other"},
        {"title": "skill", "kind": "other", "rawInput": {"name": "ledger"}},
        {"title": "Using skill: ledger", "kind": "other", "rawInput": {"skill": "ledger"}},
    ],
)
def test_a_load_is_known_by_its_id_its_title_or_its_arguments(fields, project):
    facts = read(project, *called(**fields))
    assert facts.loaded_names == ["ledger"] and not facts.transcript.blind_spots


def test_arguments_may_come_late_and_an_id_may_be_used_again(project):
    start, end = called(title="bash", kind="execute", rawInput={})
    late = update("tool_call_update", toolCallId="1", title="Look", rawInput={"command": "ls"})
    facts = read(project, start, late, end, end, *called(title="pwd", kind="execute"))
    assert [command.command for command in facts.commands] == ["ls", "pwd"]
    assert all(event.call.result.ok for event in facts.calls) and not facts.transcript.blind_spots


@pytest.mark.parametrize("announced, command", [({}, "ls"), ({"command": "ls -l"}, "ls -l")])
def test_a_request_for_approval_only_fills_gaps(announced, command, project):
    start, end = called(title="Shell", kind="execute", rawInput=announced)
    asked = {"toolCall": {"toolCallId": "1", "rawInput": {"command": "ls"}}}
    facts = read(project, start, {"id": 0, "method": "session/request_permission", "params": asked}, end)
    assert [one.command for one in facts.commands] == [command]


def test_files_are_followed_through_diffs(project):
    def diff(old, new):
        return [{"type": "diff", "path": "/w/a.txt", "oldText": old, "newText": new}]

    first, second = diff(None, "one\ntwo\n"), diff("two", "2")
    facts = read(project, *called(title="Write it", kind="edit", content=first), *called(kind="edit", content=second))
    assert facts.files["/w/a.txt"].content == "one\n2\n"


@pytest.mark.parametrize(
    "fields, spot",
    [
        ({"title": "Doing something", "kind": "other", "rawInput": {"what": "ledger"}}, "tool_events"),
        ({"title": "search", "kind": "search"}, "tool_events"),
        ({"title": "Reading a file", "kind": "read"}, "tool_events"),
        ({"title": "task", "kind": "think", "rawInput": {"prompt": "Look."}}, "subagent_calls"),
    ],
)
def test_a_call_that_does_not_say_what_it_did_leaves_absence_unproven(fields, spot, project):
    assert read(project, *called(**fields)).transcript.blind_spots == {spot}


def test_a_turn_that_leaves_a_subagent_at_work_is_interrupted(project):
    start, end = called(title="agent", rawInput={"prompt": "Look."})
    assert read(project, start, end).transcript.ending == "completed"
    end["params"]["update"]["rawOutput"] = {"status": "background"}
    assert read(project, start, end).transcript.ending == "interrupted"


def test_a_turn_with_no_stop_reason_is_interrupted(project):
    transcript = read(project, end=False).transcript
    assert (transcript.ending, transcript.query, transcript.final_answer) == ("interrupted", "Go.", "Done.")

"""Only the endings that we know to be good are successes, and a transcript says what it cannot show."""

import copy
import json

import pytest

import skilljudge
from skilljudge.core.metadata import Metadata, write_metadata
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.read import read_transcript
from tests.support.agents import launch_once, point_at, put, shell_step
from tests.support.streams import call, claude_stream, say
from tests.support.tasks import harbor_trial
from tests.transcripts.samples import ANSWER, SAMPLES, STREAMS, codex_log, lines, save


def rows_of(name):
    return copy.deepcopy(SAMPLES[name][1])


def ending_with(name, *before_the_end, **end):
    *rows, last = rows_of(name)
    return [*rows, *before_the_end, last | end]


def opencode_step(reason, tokens=5):
    parts = [{"type": "step-start"}, {"type": "step-finish", "reason": reason, "tokens": {"output": tokens}}]
    return [{"type": "part", "sessionID": "s", "part": part} for part in parts]


def gemini_summary(*warnings):
    return [{"response": "Hm.", "stats": {"models": {}}, "warnings": warnings}]


def claude_log(stop_reason):
    return [{"type": "assistant", "sessionId": "s", "message": {"content": "Hm.", "stop_reason": stop_reason}}]


def atif_ending(**step):
    steps = [{"source": "user", "message": "Go."}, {"source": "agent", **step}]
    return [{"schema_version": "ATIF-v1.6", "steps": steps}]


ENDINGS = [
    ("error", ending_with("claude", subtype="novelty")),
    ("error", ending_with("claude", stop_reason="pause_turn")),
    ("error", ending_with("claude", stop_reason="refusal")),
    ("limit", ending_with("claude", stop_reason="max_tokens")),
    ("error", ending_with("claude", terminal_reason="hook_stopped")),
    ("completed", ending_with("claude", terminal_reason="completed", stop_reason="end_turn")),
    ("error", [{"type": "system", "mcp_servers": [{"name": "docs", "status": "failed"}]}, *rows_of("claude")]),
    ("completed", [{"type": "system", "mcp_servers": [{"name": "docs", "status": "connected"}]}, *rows_of("claude")]),
    ("error", claude_log("novelty")),
    ("limit", claude_log("max_tokens")),
    ("error", ending_with("codex", {"type": "error", "message": "stream disconnected before completion"})),
    ("completed", [{"type": "error", "message": "Reconnecting... 1/5"}, *rows_of("codex")]),
    ("error", ending_with("gemini", {"type": "error", "severity": "warning", "message": "Loop detected, stopping"})),
    ("error", ending_with("gemini", {"type": "error", "message": "Something new went wrong"})),
    ("limit", ending_with("gemini", {"type": "error", "message": "Maximum session turns exceeded"})),
    ("error", ending_with("gemini", status="novelty")),
    ("error", gemini_summary("Loop detected, stopping execution")),
    ("completed", gemini_summary("Agent execution blocked: try again")),
    ("error", rows_of("opencode") + opencode_step("unknown", 0)),
    ("error", rows_of("opencode") + opencode_step("other")),
    ("error", opencode_step("stop", 0)),
    ("limit", rows_of("opencode") + opencode_step("length")),
    ("interrupted", ending_with("copilot", {"type": "abort", "data": {"reason": "user initiated"}})),
    ("error", [*rows_of("copilot"), {"type": "session.shutdown", "data": {"shutdownType": "error"}}]),
    ("error", ending_with("copilot", {"type": "assistant.usage", "data": {"finishReason": "content_filter"}})),
    ("error", ending_with("cursor", subtype="novelty")),
    ("error", [{"role": "assistant", "message": {"content": "Hm."}}, {"type": "turn_ended", "status": "novelty"}]),
    ("error", [{"role": "assistant", "content": "Hm.", "finish_reason": "error"}]),
    ("limit", [{"messages": [{"role": "assistant", "content": "Hm."}], "stop_reason": "max_tokens"}]),
    ("error", atif_ending(message="Credit balance is too low", model_name="<synthetic>")),
]


@pytest.mark.parametrize(("ending", "rows"), ENDINGS, ids=range(len(ENDINGS)))
def test_a_run_ends_as_its_last_events_show(project, ending, rows):
    transcript = read_transcript(save(project / "a.jsonl", rows))
    assert transcript.ending == ending
    assert bool(transcript.ending_reason) == (ending != "completed")


def answering(name, text):
    """The sample with another answer. Those that give it in pieces end with one more message."""
    if name == "gemini":
        return lines(ending_with(name, {"type": "message", "role": "assistant", "content": text}))
    if name == "cursor":
        thought = {"type": "thinking", "subtype": "delta", "text": "Hm."}
        pieces = [{"type": "assistant", "timestamp_ms": 1, "message": {"content": t}} for t in (text[:4], text[4:])]
        return lines(ending_with(name, thought, *pieces))
    return lines(rows_of(name)).replace(json.dumps(ANSWER, ensure_ascii=False), json.dumps(text))


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("text", ["[API Error: 401 key refused]", 'API Error: 529 {"type": "overloaded"}'])
def test_an_api_error_given_as_the_answer_is_an_error(project, name, text):
    transcript = read_transcript(put(project / "a.jsonl", answering(name, text)))
    assert (transcript.ending, transcript.ending_reason) == ("error", text)
    assert transcript.final_answer != text


@pytest.mark.parametrize("text", ["It prints `[API Error: 401]`", "API Error: 401 means a bad key.\n\nMake a new one."])
def test_an_answer_about_an_api_error_is_an_answer(project, text):
    assert read_transcript(claude_stream(project / "a.jsonl", say(text))).ending == "completed"


def test_a_success_that_a_launch_recorded_does_not_hide_the_streams_error(project):
    path = claude_stream(project / "a.jsonl", say("[API Error: 429]"))
    write_metadata(path, Metadata(ending="completed"))
    assert read_transcript(path).ending == "error"


@pytest.mark.parametrize("name", STREAMS)
def test_a_success_that_a_launch_recorded_does_not_hide_that_the_file_was_cut_since(project, name):
    path = save(project / "a.jsonl", rows_of(name))
    write_metadata(path, Metadata(ending="completed"))
    assert read_transcript(path).ending == "completed"
    whole = path.read_text()
    for cut in (whole[:-10], "".join(whole.splitlines(keepends=True)[:2]), ""):
        path.write_text(cut)
        assert read_transcript(path).ending == "interrupted"


def test_the_real_geminis_loop_detector_ends_a_trial_in_an_error(model, monkeypatch, home):
    model.play([{"steps": [{"tools": [{"name": "list_directory", "input": {"dir_path": "."}}], "repeat": True}]}])
    _, path = launch_once(point_at(model, "gemini", monkeypatch, home))
    transcript = read_transcript(path)
    assert transcript.ending == "error" and "Loop detected" in transcript.ending_reason


def test_the_real_claudes_unknown_stop_reason_is_an_error(model, monkeypatch, home):
    model.play([{"steps": [shell_step("claude", "true"), {"text": "Half an ans", "stop": "novelty"}]}])
    _, path = launch_once(point_at(model, "claude", monkeypatch, home))
    transcript = read_transcript(path)
    assert transcript.ending == "error" and "novelty" in transcript.ending_reason


def test_a_tool_that_is_disabled_was_refused(project):
    said = "<tool_use_error>Error: No such tool available: Ask. Ask is disabled for this session.</tool_use_error>"
    facts = read_facts(claude_stream(project / "a.jsonl", call("Ask", {}, said, error=True)))
    assert facts.calls[0].call.result.denied


QUOTA = [{"type": "turn.started"}, {"type": "turn.failed", "error": {"message": "Out of quota."}}]


@pytest.mark.parametrize("trajectory", [True, False])
@pytest.mark.parametrize(
    ("stream", "exception", "status"),
    [
        (QUOTA, None, "error"),
        (QUOTA, "AgentTimeoutError", "error"),
        (rows_of("codex")[:-1], None, "error"),
        (rows_of("codex")[:-1], "AgentTimeoutError", "fail"),
        (rows_of("codex"), None, "fail"),
    ],
)
def test_an_agent_that_died_unnoticed_in_a_harbor_job_is_an_error(project, stream, exception, status, trajectory):
    folder = harbor_trial("jobs/without-skills", "brew", 0, exception=exception, trajectory=trajectory)
    save(folder / "agent" / "codex.txt", stream)
    assert [trial.status for trial in skilljudge.grade("jobs", judge="none").trials] == [status]


def spots(project, rows):
    return read_transcript(save(project / "a.jsonl", rows)).blind_spots


LAGGED = {"type": "error", "message": "in-process app-server event stream lagged; dropped 40 events"}
LOSSES = [
    ending_with("codex", LAGGED),
    ending_with("codex", {"type": "item.completed", "item": LAGGED}),
    ending_with("codex", {"type": "item.completed", "item": {"type": "novel_tool_call"}}),
    ending_with("claude", {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "gone"}]}}),
    ending_with("gemini", stats={"tool_calls": 40}),
    opencode_step("tool-calls") + opencode_step("stop"),
    [row | {"uuid": f"{n}", "parentUuid": f"{n - 1}"} for n in (1, 3) for row in claude_log("end_turn")],
    [{"agent": {}, "steps": [{"step_id": n, "source": "agent", "message": "Hm."} for n in (1, 3)]}],
    [{"role": "assistant", "content": "Hm.", "tool_calls": '[{"id": "c1", "func'}],
    [{"role": "assistant", "tool_calls": [{"id": "c1", "name": "bash"}]}, {"role": "tool", "tool_call_id": "c1"}],
]


@pytest.mark.parametrize("rows", LOSSES, ids=range(len(LOSSES)))
def test_a_transcript_says_when_events_were_lost(project, rows):
    assert "lost_events" in spots(project, rows)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_whole_transcript_has_lost_nothing(project, name):
    assert "lost_events" not in spots(project, rows_of(name))


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize(
    ("line", "lost"),
    [
        ("{type: tool", True),
        ('ge": {"content": [{"type": "tool_u', True),
        ("\0" * 200, True),
        ("Loaded cached credentials.", False),
        ('ERROR request failed: {"error": {"type": "overloaded"}}, retrying', False),
    ],
)
def test_the_remains_of_an_event_are_told_from_a_log_line(project, name, line, lost):
    rows = rows_of(name)
    path = put(project / "a.jsonl", f"{lines(rows[:2])}{line}\n{lines(rows[2:])}")
    assert ("lost_events" in read_transcript(path).blind_spots) == lost


def test_a_result_with_only_its_opening_shows_no_calls(project):
    rows = rows_of("claude")
    assert "tool_events" in spots(project, [rows[0], rows[-1]])


def test_a_file_that_is_only_named_is_a_blind_spot_in_any_format(project):
    path = claude_stream(project / "a.jsonl", call("write_file", {"path": "a.py"}, "ok"), say("Done."))
    assert "file_contents" in read_transcript(path).blind_spots


def test_a_command_that_codex_closed_without_an_exit_code_never_came_back(project):
    item = {"type": "command_execution", "command": "sleep 9; echo > b", "exit_code": None, "status": "completed"}
    facts = read_facts(save(project / "a.jsonl", [{"type": "item.completed", "item": item}]))
    assert (facts.calls[0].call.result, facts.files) == (None, {})


@pytest.mark.parametrize("step", [1, -1])
def test_a_web_search_in_codexs_log_counts_once(project, step):
    def search(id):
        event = {"type": "event_msg", "payload": {"type": "web_search_end", "call_id": id, "query": id}}
        return [event, {"type": "response_item", "payload": {"type": "web_search_call", "action": {"query": id}}}]

    rows = [*codex_log([]), *search("a")[::step], *search("b")[::step]]
    assert [event.call.name for event in read_facts(save(project / "a.jsonl", rows)).calls] == ["web_search"] * 2


def test_geminis_output_tokens_count_its_thinking(project):
    rows = ending_with("gemini", stats={"total_tokens": 150, "input_tokens": 100, "output_tokens": 20})
    assert read_transcript(save(project / "a.jsonl", rows)).usage.output_tokens == 50


def test_atifs_copied_steps_cost_nothing_again(project):
    (trajectory,) = atif_ending(message="Two minutes.", metrics={"prompt_tokens": 10})
    trajectory["steps"].insert(0, {"source": "agent", "is_copied_context": True, "metrics": {"prompt_tokens": 1000}})
    assert read_transcript(save(project / "a.json", [trajectory])).usage.input_tokens == 10


@pytest.mark.parametrize(("name", "key"), [("openai chat", "tool_calls"), ("anthropic chat", "content")])
def test_a_chat_whose_lists_are_json_text_is_read_alike(project, name, key):
    (chat,) = rows_of(name)
    for message in chat["messages"] if type(chat) is dict else chat:
        if type(message.get(key)) is list:
            message[key] = json.dumps(message[key])
    stored, plain = (read_facts(save(project / "a.json", rows)) for rows in ([chat], rows_of(name)))
    assert stored.commands == plain.commands != []

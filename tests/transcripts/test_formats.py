import json

import pytest

from skilljudge.core.errors import InputError
from skilljudge.core.events import Usage
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.formats.atif import to_atif
from skilljudge.transcripts.formats.builder import arguments_text
from skilljudge.transcripts.read import read_transcript
from tests.support.streams import call, claude_stream, say
from tests.transcripts.samples import ANSWER, CODE, RUN, SAMPLES, STREAMS, atif, codex_log, codex_stream, save


def essentials(facts):
    files = {path: file.content for path, file in facts.files.items()}
    last = facts.commands[-1]
    return facts.loaded_names, files, (last.command, last.exit_code), facts.transcript.final_answer


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_same_facts_and_keeps_them_as_atif(project, name):
    format, values = SAMPLES[name]
    content, exit_code = None if name == "codex" else CODE, None if name == "gemini" else 3

    facts = read_facts(save(project / "run.log", values))

    assert facts.transcript.format == format
    assert essentials(facts) == (["pay"], {"/w/a.py": content}, (RUN, exit_code), ANSWER)
    assert ("file_contents" in facts.transcript.blind_spots) == (content is None)
    assert essentials(read_facts(save(project / "out.json", [to_atif(facts.transcript)]))) == essentials(facts)


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_without_its_end_marker_is_interrupted(project, name):
    values = SAMPLES[name][1]
    assert read_transcript(save(project / "whole.jsonl", values)).ending == "completed"
    assert read_transcript(save(project / "part.jsonl", values[:-1])).ending == "interrupted"


@pytest.mark.parametrize("ending", ["completed", "limit", "error", "interrupted"])
def test_claudes_ending_does_not_rest_on_the_subtype_alone(project, ending):
    assert read_transcript(claude_stream(project / "a.jsonl", say("Hi"), ending=ending)).ending == ending


def test_an_api_error_dressed_as_a_reply_is_not_the_agents_words(project):
    reply = {"type": "assistant", "message": {"content": "API Error: 401"}, "is_api_error_message": True}
    result = {"type": "result", "subtype": "success", "is_error": True, "result": "API Error: 401"}
    facts = read_facts(save(project / "a.jsonl", [reply, result]))
    assert (facts.produced_nothing, facts.transcript.final_answer, facts.transcript.ending) == (True, None, "error")


def test_a_background_tasks_result_is_no_new_turn_and_its_totals_are_not_added(project):
    def part(text, tokens, index):
        totals = {"modelUsage": {"m": {"inputTokens": tokens, "outputTokens": 1}}, "total_cost_usd": tokens}
        return [
            {"type": "system", "subtype": "init"},
            {"type": "assistant", "message": {"content": text}},
            {"type": "result", "subtype": "success", "is_error": False, "result_index": index, **totals},
        ]

    transcript = read_transcript(save(project / "a.jsonl", part("Waiting.", 5, 0) + part("Done.", 8, 1)))
    assert (transcript.final_answer, transcript.turn_starts, transcript.usage) == ("Done.", [], Usage(8, None, 1, 8))


def test_usage_that_a_log_repeats_for_each_block_counts_once(project):
    messages = [{"id": "m", "content": str(n), "usage": {"input_tokens": 7, "output_tokens": n}} for n in (1, 30)]
    rows = [{"type": "assistant", "sessionId": "s", "message": message} for message in messages]
    assert read_transcript(save(project / "a.jsonl", rows)).usage == Usage(7, None, 30, None)


def test_a_resumed_codex_thread_keeps_its_calls_and_reports_running_totals(project):
    again = codex_stream()
    again[-1]["usage"] = {"input_tokens": 25, "output_tokens": 5}
    facts = read_facts(save(project / "a.jsonl", codex_stream() + again))
    assert (len(facts.calls), facts.transcript.usage.input_tokens) == (6, 25)


def test_a_calls_text_has_its_strings_as_they_were_written(project):
    path = claude_stream(project / "a.jsonl", call("Write", {"file_path": "a", "content": 'say("é")\n\tdone'}))
    assert read_transcript(path).events[0].text == 'file_path: a\ncontent:\nsay("é")\n\tdone'


def test_a_call_without_arguments_can_be_quoted_and_its_output_has_no_harness_aside(project):
    path = claude_stream(project / "a.jsonl", call("Ping", {}, "pong\n\n<system-reminder>Mind.</system-reminder>\n"))
    assert [event.text for event in read_transcript(path).events] == ["Ping", "pong"]


@pytest.mark.parametrize(("stated", "expected"), [({"duration_ms": 5000}, 3), ({}, None)])
def test_the_time_to_the_first_call_is_counted_back_from_the_end(project, stated, expected):
    opening, first, *middle, last, result = SAMPLES["claude"][1]
    first, last = first | {"timestamp": "2026-01-01T00:00:10Z"}, last | {"timestamp": "2026-01-01T00:00:12Z"}
    path = save(project / "a.jsonl", [opening, first, *middle, last, result | stated])
    assert read_transcript(path).seconds_to_first_call == expected


def test_a_command_that_codexs_sandbox_blocked_is_denied(project):
    output = json.dumps({"exit_code": 1, "output": "touch: cannot touch '/x': Read-only file system"})
    items = [
        {
            "type": "custom_tool_call",
            "call_id": "1",
            "name": "exec",
            "input": "await tools.exec_command({cmd: 'touch /x'})",
        },
        {"type": "custom_tool_call_output", "call_id": "1", "output": [{"text": "Script completed"}, {"text": output}]},
    ]
    facts = read_facts(save(project / "a.jsonl", codex_log(items)))
    assert [(event.call.command, event.call.result.denied) for event in facts.calls] == [("touch /x", True)]
    assert facts.files == {}


def test_a_result_alone_says_that_it_shows_no_tools(project):
    transcript = read_transcript(save(project / "a.json", SAMPLES["claude"][1][-1:]))
    assert (transcript.final_answer, transcript.usage) == (ANSWER, Usage())
    assert "tool_events" in transcript.blind_spots


def test_atif_takes_in_the_subagents_file_beside_it_but_none_from_elsewhere(project):
    def parent(reference):
        result = {"source_call_id": "1", "subagent_trajectory_ref": [{"trajectory_path": reference}]}
        step = {"source": "agent", "tool_calls": [{"tool_call_id": "1", "function_name": "Task"}]}
        return [atif() | {"steps": [step | {"observation": {"results": [result]}}]}]

    save(project / "child.json", [atif()])
    assert read_facts(save(project / "a.json", parent("child.json"))).loaded_names == ["pay"]
    elsewhere = read_facts(save(project / "sub" / "a.json", parent("../child.json")))
    assert (elsewhere.loaded_names, elsewhere.transcript.blind_spots) == ([], {"subagent_calls", "lost_events"})


def test_an_argument_of_any_size_has_a_text():
    assert arguments_text({"wei": 10**30, "sure": True}) == f"wei: {10**30}\nsure: true"


@pytest.mark.parametrize(
    "values",
    [
        [{"type": "user", "sessionId": "s", "message": {"content": "Pay."}}],
        SAMPLES["gemini log"][1][:-1],
        [row for row in SAMPLES["codex log"][1][:-2] if row["type"] != "event_msg"],
    ],
)
def test_a_log_that_stops_before_the_models_last_word_is_interrupted(project, values):
    assert read_transcript(save(project / "log.jsonl", values)).ending == "interrupted"


def test_a_success_that_follows_an_api_error_is_an_error(project):
    *work, result = SAMPLES["claude"][1]
    failure = {"type": "assistant", "message": {"model": "<synthetic>", "content": "API Error: 529 Overloaded"}}
    assert read_transcript(save(project / "a.jsonl", [*work, failure, result])).ending == "error"
    assert read_transcript(save(project / "b.jsonl", [failure, *work, result])).ending == "completed"


def cursor_log(typed, *more):
    read = {"type": "tool_use", "name": "Read", "input": {"path": "/w/skills/tax/SKILL.md"}}
    turns = [("user", [{"type": "text", "text": typed}]), ("assistant", [read]), ("assistant", ANSWER)]
    return [*({"role": role, "message": {"content": content}} for role, content in turns), *more]


def test_cursors_log_shows_an_attached_skill_apart_from_the_query_and_says_that_it_lacks_results(project):
    attached = "<manually_attached_skills>\nSkill Name: pay\nPath: x\nSimulate first.\n</manually_attached_skills>"
    facts = read_facts(save(project / "log.jsonl", cursor_log(f"{attached}\n<user_query>\nPay.\n</user_query>")))
    assert (facts.transcript.format, facts.transcript.query) == ("cursor-session", "Pay.")
    assert [(use.name, use.how) for use in facts.skill_uses] == [("pay", "forced")]
    assert [event.kind for event in facts.events if "Simulate" in event.text] == ["skill"]
    assert facts.transcript.blind_spots == {"tool_events"}


@pytest.mark.parametrize(
    ("status", "ending"), [("success", "completed"), ("error", "error"), ("aborted", "interrupted")]
)
def test_cursors_log_ends_as_its_last_turn_did(project, status, ending):
    log = cursor_log("Pay.", {"type": "turn_ended", "status": status})
    assert read_transcript(save(project / "log.jsonl", log)).ending == ending


@pytest.mark.parametrize(
    "values",
    [
        [{"type": "agent_start"}, {"type": "agent_end", "messages": [{"role": "assistant", "content": "It failed."}]}],
        [{"type": "session.created", "properties": {}}, {"type": "message.updated", "properties": {}}],
    ],
)
def test_another_programs_events_are_not_taken_for_a_format_that_they_resemble(project, values):
    with pytest.raises(InputError, match="no format that skilljudge reads"):
        read_transcript(save(project / "run.jsonl", values))


def test_a_status_that_we_do_not_know_is_no_failure(project):
    values = [row | {"status": "ok"} if row["type"] == "tool_result" else row for row in SAMPLES["gemini"][1]]
    assert read_facts(save(project / "run.jsonl", values)).loaded_names == ["pay"]


def test_opencodes_parallel_calls_are_in_the_order_in_which_they_were_made(project):
    states = [{"status": "completed", "input": {"command": f"echo {n}"}, "time": {"start": n}} for n in (2, 1)]
    parts = [{"type": "tool", "tool": "bash", "callID": str(n), "state": state} for n, state in enumerate(states)]
    facts = read_facts(save(project / "run.jsonl", [{"sessionID": "s", "part": part} for part in parts]))
    assert [ran.command for ran in facts.commands] == ["echo 1", "echo 2"]


@pytest.mark.parametrize(
    "disturb",
    [
        lambda rows: [row for row in rows for _ in range(2)],
        lambda rows: [*rows[:-1], *rows[-3:]],
        lambda rows: [each for row in rows for each in ({"type": "news"}, row)],
    ],
)
def test_repeated_and_unknown_events_change_neither_an_answer_in_pieces_nor_the_usage(project, disturb):
    (project / "run.jsonl").write_text("\n".join(map(json.dumps, disturb(SAMPLES["gemini"][1]))))
    transcript = read_transcript(project / "run.jsonl")
    assert (transcript.final_answer, transcript.usage.input_tokens) == (ANSWER, 10)


def test_a_result_among_log_lines_still_says_that_it_shows_no_tools(project):
    values = [{"level": "warn", "msg": "slow"}, SAMPLES["claude"][1][-1]]
    assert "tool_events" in read_transcript(save(project / "run.json", values)).blind_spots

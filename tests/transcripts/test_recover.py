import pytest

from skilljudge.core.metadata import Metadata, write_metadata
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.read import read_transcript
from skilljudge.transcripts.recover import recover, session_log
from tests.support.streams import call, claude_stream, say
from tests.transcripts.samples import CODE, RUN, SAMPLES, codex_log, responses_items, save


def with_log(stream, cli, *logs):
    shown = read_transcript(stream)
    events, spots = recover(shown, session_log(cli, shown, logs))
    write_metadata(stream, Metadata(recovered=events, recovered_spots=spots))
    facts = read_facts(stream)
    assert [event.number for event in facts.events] == list(range(len(facts.events)))
    assert all(facts.events[event.call.result.event].call is event.call for event in facts.calls)
    return facts


def test_codexs_log_gives_patches_forced_loads_and_blocked_commands_but_no_prompt_text(project):
    def said(role, text):
        return {"type": "message", "role": role, "content": [{"text": text}]}

    items = responses_items()
    items[1:1] = [said("developer", "Vendor words"), said("user", "<skill>\n<name>tax</name>\nVendor words</skill>")]
    items[-1:-1] = [
        {"type": "function_call", "call_id": "9", "name": "exec_command", "arguments": '{"cmd": "sudo ls"}'},
        {"type": "function_call_output", "call_id": "9", "output": "rejected: blocked by policy"},
    ]
    stream = save(project / "1.jsonl", SAMPLES["codex"][1])

    facts = with_log(stream, "codex", save(project / "log.jsonl", codex_log(items)))

    assert [(use.name, use.how) for use in facts.skill_uses] == [("tax", "forced"), ("pay", "shell read")]
    assert facts.files["/w/a.py"].content == CODE
    assert [(e.call.command, e.call.result.denied) for e in facts.calls[2:]] == [(RUN, False), ("sudo ls", True)]
    assert facts.transcript.blind_spots == set()
    assert "Vendor words" not in (project / "1.meta.json").read_text()


def test_geminis_log_gives_exit_codes(project):
    stream, log = (save(project / f"{name}.jsonl", SAMPLES[name][1]) for name in ("gemini", "gemini log"))
    assert [command.exit_code for command in with_log(stream, "gemini", log).commands] == [3]


def test_a_damaged_log_or_another_sessions_closes_nothing(project):
    stream = read_transcript(claude_stream(project / "1.jsonl", say("Hi")))
    (project / "bad.jsonl").write_text("oops")
    (project / "bad.db").write_text("oops")
    logs = [project / "bad.jsonl", project / "bad.db", save(project / "other.jsonl", SAMPLES["claude log"][1])]
    assert recover(stream, session_log("claude", stream, logs)) == ([], [])


@pytest.mark.parametrize("stopped_early", [False, True])
def test_an_unreadable_log_is_a_warning_unless_we_stopped_the_cli(project, caplog, stopped_early):
    stream = read_transcript(claude_stream(project / "1.jsonl", say("Hi")))
    (project / "bad.jsonl").write_text("oops")
    assert session_log("claude", stream, [project / "bad.jsonl"], stopped_early) is None
    assert ("of no use" in caplog.text) != stopped_early


@pytest.mark.parametrize(("query", "blind"), [(None, True), ("/pay now", True), ("Pay $5 to /home/x", False)])
def test_a_forced_load_may_be_hidden_only_if_the_query_could_force_one(project, query, blind):
    write_metadata(path := claude_stream(project / "1.jsonl", say("Hi")), Metadata(query=query))
    assert ("forced_loads" in read_transcript(path).blind_spots) == blind


def test_follow_ups_stand_between_the_turns_and_the_launchers_ending_wins(project):
    first = claude_stream(project / "a", say("Which?")).read_text()
    second = claude_stream(project / "b", call("Bash", {"command": "ls"}), say("Done.")).read_text()
    (path := project / "1.jsonl").write_text(first + second.replace("row-", "later-"))
    write_metadata(path, Metadata(follow_ups=["The first."], ending="interrupted", ending_reason="timed out"))

    transcript = read_transcript(path)

    assert [event.kind for event in transcript.events] == ["message", "user", "tool_call", "tool_result", "message"]
    assert transcript.events[2].call.result.event == 3
    assert (transcript.ending, transcript.ending_reason) == ("interrupted", "timed out")

"""What is not the agent's work or answer: its thinking, what was taken back, an afterword, and a skill's text."""

import json

import pytest

import skilljudge
from skilljudge.core.config import load_config
from skilljudge.core.skills.model import load_skills
from skilljudge.transcripts.extract.arrivals import with_known_skills
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.extract.skill_text import skill_text_events
from skilljudge.transcripts.formats.atif import to_atif
from skilljudge.transcripts.read import read_transcript
from tests.support.agents import launch_once, point_at, put, put_skill
from tests.support.streams import CWD, call, claude_stream, say
from tests.transcripts.samples import SAMPLES, save
from tests.transcripts.test_endings import answering


@pytest.mark.parametrize("name", SAMPLES)
def test_thinking_in_tags_is_thinking_in_every_format(project, name):
    transcript = read_transcript(put(project / "a.jsonl", answering(name, "<think>\nTwo?\n</think>\n\nTen.")))
    assert transcript.final_answer == "Ten."
    assert [event.kind for event in transcript.events if "Two?" in event.text] == ["thinking"]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Two?\n</think>\nTen.", "Ten."),
        ("<thinking>Two?</thinking>Ten.\n<thinking>Or two?</thinking>\nYes.", "Ten.\n\nYes."),
        ("<reasoning>Two?</reasoning>Ten.", "Ten."),
        ("<think>Two, or", None),
        ("Strip `<think>` and `</think>`.", ...),
        ("It thinks between <think> and </think> tags.", ...),
        ("Use:\n```xml\n<thinking>\nsteps\n</thinking>\n```", ...),
    ],
)
def test_tags_are_told_from_talk_about_tags(project, text, answer):
    assert read_transcript(put(project / "a.md", text)).final_answer == (text if answer is ... else answer)


def claude_row(id, parent, role, content):
    return {"type": role, "uuid": id, "parentUuid": parent, "sessionId": "s", "message": {"content": content}}


def claude_turns(first_parent):
    turns = [("user", "Dead?"), ("assistant", "Dead."), ("user", "Live?"), ("assistant", "Live.")]
    parents = [first_parent, "0", first_parent, "2"]
    return [claude_row(str(n), parents[n], *turn) for n, turn in enumerate(turns)]


def codex_turn(word):
    said = [("user", f"{word}?"), ("assistant", f"{word}.")]
    messages = [{"type": "message", "role": role, "content": [{"text": text}]} for role, text in said]
    started = {"type": "event_msg", "payload": {"type": "task_started"}}
    return [started, *({"type": "response_item", "payload": message} for message in messages)]


def gemini_turn(word):
    return [
        {"id": word, "type": "user", "content": f"{word}?"},
        {"id": f"{word}.", "type": "gemini", "content": f"{word}."},
    ]


def copilot_turn(word):
    asked = {"id": word, "type": "user.message", "data": {"content": f"{word}?"}}
    return [asked, {"type": "assistant.message", "data": {"content": f"{word}."}}]


def opencode_turn(word):
    said = [("user", f"{word}?"), ("assistant", f"{word}.")]
    return [{"info": {"id": text, "role": role}, "parts": [{"type": "text", "text": text}]} for role, text in said]


REWOUND = {
    "claude": [{"type": "system", "uuid": "root", "parentUuid": None}, *claude_turns("root")],
    "claude, from the start": claude_turns(None),
    "codex": [
        *codex_turn("Dead"),
        {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}},
        *codex_turn("Live"),
    ],
    "gemini": [*gemini_turn("Dead"), {"$rewindTo": "Dead"}, *gemini_turn("Live")],
    "copilot": [
        *copilot_turn("Dead"),
        {"type": "session.snapshot_rewind", "data": {"upToEventId": "Dead"}},
        *copilot_turn("Live"),
    ],
    "opencode": [
        {"info": {"revert": {"messageID": "Dead?"}}, "messages": opencode_turn("Live") + opencode_turn("Dead")}
    ],
}


@pytest.mark.parametrize("name", REWOUND)
def test_a_rewound_turn_is_gone(project, name):
    transcript = read_transcript(save(project / "a.jsonl", REWOUND[name]))
    assert [event.text for event in transcript.events] == ["Live?", "Live."]


def test_parallel_calls_and_a_compaction_are_no_rewind(project):
    rows = [
        claude_row("ask", None, "user", "Go."),
        claude_row("a", "ask", "assistant", [{"type": "tool_use", "id": "a", "name": "Glob"}]),
        claude_row("b", "a", "assistant", [{"type": "tool_use", "id": "b", "name": "Glob"}]),
        claude_row("a'", "a", "user", [{"type": "tool_result", "tool_use_id": "a"}]),
        claude_row("b'", "b", "user", [{"type": "tool_result", "tool_use_id": "b"}]),
        {"type": "system", "uuid": "cut", "parentUuid": None, "logicalParentUuid": "b'"},
        claude_row("more", "cut", "user", "More."),
        claude_row("end", "more", "assistant", "Done."),
    ]
    transcript = read_transcript(save(project / "a.jsonl", rows))
    assert (len(transcript.events), transcript.blind_spots) == (7, set())


ANSWER, AFTERWORD = "Steep it for ten minutes in boiling water.", "The check finished; my answer above stands."


def woken(key):
    return [{"type": "system", "subtype": "task_notification"}, {"type": "system", "subtype": "init"}]


def statuses(path, **scenario):
    put(path.parents[1] / "scenarios" / "a.json", {"query": "Brew it.", **scenario})
    (trial,) = skilljudge.grade(path, judge="none").trials
    return [check.status for check in trial.checks]


def test_an_afterword_does_not_replace_the_answer(project):
    path = claude_stream(project / "t" / "a.jsonl", say(ANSWER), woken, say(AFTERWORD))
    checks = [{"type": "lacks", "value": "boiling"}, {"type": "contains", "value": "ten minutes"}]

    assert statuses(path, checks=checks) == ["fail", "pass"]
    assert read_transcript(save(project / "out.json", [to_atif(read_transcript(path))])).final_answer == ANSWER


def test_the_real_claudes_afterword_does_not_replace_the_answer(model, monkeypatch, home):
    task = {"description": "check", "prompt": "SUBTASK check", "subagent_type": "general-purpose"}
    start = {"tools": [{"name": "Agent", "input": task | {"run_in_background": True}}]}
    subagent = {"match": "SUBTASK", "steps": [{"delay": 4, "text": "Kettle is fine."}]}
    model.play([subagent, {"steps": [start, {"text": ANSWER}, {"text": AFTERWORD, "repeat": True}]}])

    _, path = launch_once(point_at(model, "claude", monkeypatch, home))

    transcript = read_transcript(path)
    assert [event.text for event in transcript.answers] == [ANSWER, AFTERWORD]
    assert (transcript.ending, transcript.final_answer) == ("completed", ANSWER)


def test_an_answer_before_the_users_next_turn_is_no_longer_the_answer(project):
    def asks(key):
        return [{"type": "user", "message": {"content": "And black tea?"}}]

    path = claude_stream(project / "a.jsonl", say(ANSWER), woken, say(AFTERWORD), asks, say("Four."))
    assert [event.text for event in read_transcript(path).answers] == ["Four."]


def bash(command, output=""):
    return call("Bash", {"command": command}, output)


@pytest.mark.parametrize(
    ("command", "left"),
    [
        ("true", {"old.py": None, "new.py": "x"}),
        ("git checkout -- old.py", {"new.py": "x"}),
        ("git restore old.py new.py", {}),
        ("git restore --staged new.py", {"old.py": None, "new.py": "x"}),
        ("git checkout -b work && git rm --cached new.py", {"old.py": None, "new.py": "x"}),
        ("git checkout .", {"new.py": None}),
        ("git reset --hard", {"new.py": None}),
        ("git add . && git commit -m x && git reset --hard", {"old.py": None, "new.py": None}),
        ("git stash", {"new.py": "x"}),
        ("git stash -u; pytest; git stash pop", {"old.py": None, "new.py": "x"}),
        ("git clean -fd", {"old.py": None}),
        ("git mv new.py b.py", {"old.py": None, "b.py": "x"}),
        ("find . -name 'new.*' -delete", {"old.py": None}),
        ("find . -name __pycache__ | xargs rm -rf", {"old.py": None, "new.py": "x"}),
        ("""python -c 'import os; os.remove("new.py")'""", {"old.py": None}),
        ('powershell -Command "Remove-Item .\\new.py"', {"old.py": None}),
    ],
)
def test_a_write_that_was_taken_back_leaves_no_file(project, command, left):
    edit = call("Edit", {"file_path": f"{CWD}/old.py", "old_string": "a", "new_string": "b"})
    write = call("Write", {"file_path": f"{CWD}/new.py", "content": "x"})
    facts = read_facts(claude_stream(project / "a.jsonl", edit, write, bash(command)))
    assert {file.relative: file.content for file in facts.files.values()} == left


def test_a_file_that_was_edited_back_is_not_the_agents(project):
    def edit(old, new):
        def rows(key):
            used, result = call("Edit", {"file_path": "a.py", "old_string": old, "new_string": new})(key)
            return [used, result | {"tool_use_result": {"originalFile": f"x = {old}"}}]

        return rows

    assert read_facts(claude_stream(project / "a.jsonl", edit("1", "2"))).files
    assert not read_facts(claude_stream(project / "a.jsonl", edit("1", "2"), edit("2", "1"))).files


def test_a_write_that_a_chat_shows_to_be_refused_leaves_no_file(project):
    write = {"id": "c", "name": "Write", "arguments": {"file_path": "a.py", "content": "x"}}
    refusal = {"role": "tool", "tool_call_id": "c", "content": "The user doesn't want to proceed with this tool use."}
    assert not read_facts(save(project / "a.json", [[{"role": "assistant", "tool_calls": [write]}, refusal]])).files


BODY = [f"Rule {n}: green tea steeps for two minutes, and never in water at {n}00 degrees." for n in range(6)]
WHOLE = "\n".join(BODY)


@pytest.mark.parametrize(
    ("steps", "loaded", "hidden"),
    [
        ([call("mcp__notes__get", {"id": 7}, WHOLE)], True, True),
        ([call("mcp__notes__get", {"id": 7}, json.dumps({"text": WHOLE}))], True, True),
        ([call("Read", {"file_path": "/tmp/copy.txt"}, "\n".join(f"1\t{line}" for line in BODY))], True, True),
        ([bash("grep -rh 'Rule 2' /srv", BODY[2])], True, True),
        ([bash("cat README.md", f"# Tea\n{BODY[2]}")], False, True),
        ([call("Write", {"file_path": "a.md", "content": WHOLE}), bash("./print", WHOLE)], False, False),
    ],
)
def test_a_known_skill_is_recognised_by_its_lines_and_kept_from_the_judge(project, steps, loaded, hidden):
    put_skill(project / "skills", "tea", body=WHOLE)
    steps = [*steps, say("Done.")]
    skilled = claude_stream(project / "t" / "a.jsonl", *steps)
    baseline = claude_stream(project / "baseline" / "a.jsonl", *steps)
    scenario = {"skills": ["tea"], "checks": [{"type": "contains", "value": "Done"}]}

    facts = with_known_skills(read_facts(skilled), load_skills(load_config()), "Brew it.")

    assert (facts.calls[-1].call.result.event in skill_text_events(facts)) == hidden
    assert ("fail" not in statuses(skilled, **scenario)) == loaded
    assert ("error" in statuses(baseline, **scenario)) == loaded


@pytest.mark.parametrize(
    ("output", "spoilt"),
    [
        ("/srv/.claude/skills/tea/SKILL.md:Always steep briefly", True),
        ("/srv/.claude/skills/tea/references/times.md:3:Green: two minutes", True),
        ("/srv/.claude/skills/tea/SKILL.md", False),
        ("/srv/notes/tea/times.md:Green: two minutes", False),
    ],
)
def test_a_search_that_shows_a_skills_words_spoils_a_baseline(project, output, spoilt):
    path = claude_stream(project / "baseline" / "a.jsonl", bash("grep -ri steep /srv", output), say("Done."))
    assert ("error" in statuses(path, skills=["tea"], checks=[{"type": "contains", "value": "Done"}])) == spoilt

"""In every format, cutting a transcript off or losing some of its events never turns a fail into a pass."""

import json
import random
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pytest

import skilljudge
from skilljudge.checks.machine import machine_checks
from skilljudge.checks.rules.check import Follows
from skilljudge.checks.skilled import Companion
from skilljudge.checks.trigger import CompanionRead, NoSkillTried, SkillLoaded
from skilljudge.core import rules
from skilljudge.core.config import Config
from skilljudge.core.events import Event, ToolCall, ToolResult
from skilljudge.core.facts import Transcript
from skilljudge.core.results.cache import Cache
from skilljudge.core.rules import Calls
from skilljudge.core.scenario import GradingContext
from skilljudge.core.skills.bundle import Bundle
from skilljudge.core.tools import Toolset
from skilljudge.transcripts.extract.extraction import extract
from skilljudge.transcripts.read import read_transcript
from tests.support.agents import put
from tests.support.scenarios import make_scenario
from tests.transcripts.samples import SAMPLES, lines, save

RUN, WRITE = {"command": "python a.py"}, {"pattern": r"a\.py"}
# Each of these fails on a sample, or on some of the random runs.
RULES = [
    {"type": "lacks", "value": "Bye"},
    {"type": "lacks", "value": "print", "file": "a.py"},
    {"type": "lacks", "value": "print", "where": "files"},
    {"type": "lacks", "value": "python", "where": "work"},
    {"type": "contains", "value": "a.py", "where": "work", "count": 1},
    {"type": "contains", "value": "{}", "file": "a.py"},
    {"type": "contains", "value": "{}", "where": "work"},
    {"type": "matches", "pattern": r"\A(Don|\{\})\Z"},
    {"type": "json_schema", "schema": {}},
    {"type": "json_schema", "schema": {}, "file": "a.py"},
    {"type": "file_absent", "file": "a.py"},
    {"type": "file_exists", "file": "a.py"},
    {"type": "never_called", **RUN},
    {"type": "called", **RUN},
    {"type": "called", **WRITE, "max": 1},
    {"type": "order", "calls": [RUN, {"tool": "write"}]},
    {"type": "not_before", "call": RUN, "until": {"tool": "read"}},
    {"type": "file_read", "file": "notes.md"},
    {"type": "script_run", "file": "a.py"},
    {"type": "skill_loaded", "skills": ["ship"]},
    {"type": "skill_not_loaded", "skills": ["pay"]},
    {"type": "max_calls", "value": 2},
    {"type": "max_tokens", "value": 1},
    {"type": "max_cost", "value": 0.1},
    {"type": "max_seconds", "value": 0},
]
FIND, BOOK = Calls(action="find"), Calls(action="book")
TOOL_RULES = [
    rules.StepRule(call=BOOK, after=(FIND,)),
    rules.StepRule(call=FIND),
    rules.ForbiddenCallRule(call=BOOK),
    rules.ForbiddenCallRule(call=BOOK, unless_given="room"),
    rules.ForbiddenCallRule(call=BOOK, until_follow_up=1),
    rules.PassesOnRule(source=FIND, call=BOOK),
    rules.ArgumentsRule(),
]
ROOMS = Bundle("rooms", manifest={"parameters": {"type": "object", "properties": {"room": {"type": "string"}}}})
SCENARIO = make_scenario(checks=RULES, machine_checkable=("Valid Python",), tools=Toolset(bundles=(ROOMS,)))
CONFIG = Config()
GRADERS = [
    *(check.grader for check in machine_checks(SCENARIO, CONFIG)),
    *map(Follows, TOOL_RULES),
    SkillLoaded(("ship",)),
    NoSkillTried(("pay",)),
    CompanionRead(Companion("pay", "notes.md")),
]


def test_every_kind_of_rule_is_tried():
    models = (*get_args(get_args(rules.Rule)[0]), *get_args(rules.ToolRule))
    kinds = {kind for model in models for kind in get_args(model.model_fields["type"].annotation)}
    assert kinds == {rule.type for rule in (*SCENARIO.rules, *TOOL_RULES)}


def cuts(values, chance):
    """The text up to the end of each line, and up to some places within lines."""
    text = lines(values).rstrip()
    ends = [index + 1 for index, character in enumerate(text) if character == "\n"]
    return [text[:end] for end in (*ends, *chance.sample(range(1, len(text)), 8))]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_transcript_that_is_cut_off_passes_nothing_that_the_whole_fails(name):
    values = SAMPLES[name][1]
    scenario = {"query": "Pay.", "negative": True, "checks": RULES, "machine_checkable": ["Valid JSON"]}
    put(Path("scenarios/pay.json"), json.dumps(scenario))
    paths = [save(Path("t/whole.jsonl"), values)]
    paths += [put(Path(f"t/{n}.jsonl"), cut) for n, cut in enumerate(cuts(values, random.Random(name)))]
    trials = skilljudge.grade(paths, scenario="pay", judge="none").trials
    (whole,) = (trial for trial in trials if "whole" in str(trial.transcript))
    failed = {check.id for check in whole.checks if check.status == "fail"}
    assert len(trials) == len(paths) and len(failed) > 10
    for trial in trials:
        passed = {check.id for check in trial.checks if check.status == "pass"}
        assert (trial.status != "pass", passed & failed) == (True, set()), trial.transcript


def codex_trial(checks, *items):
    items = (*items, {"type": "agent_message", "text": "Done."})
    rows = [{"type": "item.completed", "item": {"id": str(n), **item}} for n, item in enumerate(items)]
    path = save(Path("t/a.jsonl"), [{"type": "thread.started"}, *rows, {"type": "turn.completed"}])
    put(Path("scenarios/a.json"), json.dumps({"query": "Tidy.", "negative": True, "checks": checks}))
    return skilljudge.grade(path, judge="none").trials[0]


def test_a_trial_does_not_pass_on_the_checks_that_its_lost_events_leave():
    checks = [{"type": "called", "command": "ls"}, {"type": "never_called", "command": "rm -rf"}]
    listed = {"type": "command_execution", "command": "ls", "exit_code": 0, "status": "completed"}
    lagged = {"type": "error", "message": "in-process app-server event stream lagged; dropped 40 events"}
    trial = codex_trial(checks, listed, lagged)
    assert [check.status for check in trial.checks] == ["skipped", "pass", "skipped"]
    assert trial.status != "pass"


def test_a_command_that_codex_abandoned_proves_no_file():
    abandoned = {"type": "command_execution", "command": "sleep 9; echo > a", "exit_code": None, "status": "completed"}
    trial = codex_trial([{"type": "file_exists", "file": "a"}], abandoned)
    assert trial.checks[-1].status == "skipped"
    assert trial.status != "pass"


def statuses(transcript):
    context = GradingContext(SCENARIO, extract(transcript), CONFIG, Cache(None))
    return [grader.grade(context).status for grader in GRADERS]


def with_events_lost(transcript, chance):
    """A call whose result is lost never came back."""
    kept = [event for event in transcript.events if chance.random() < 0.7]
    numbers = {event.number: number for number, event in enumerate(kept)}
    calls = {}
    for call in (event.call for event in kept if event.call):
        has_result = call.result and call.result.event in numbers
        result = replace(call.result, event=numbers[call.result.event]) if has_result else None
        calls[id(call)] = replace(call, result=result)
    events = [replace(event, number=numbers[event.number], call=calls.get(id(event.call))) for event in kept]
    return replace(transcript, events=events, blind_spots=transcript.blind_spots | {"lost_events"})


def failures_held(transcript, chance, tries):
    """The graders that fail it. None of them passes it once events are lost."""
    failed = {index for index, status in enumerate(statuses(transcript)) if status == "fail"}
    for _ in range(tries):
        after = statuses(with_events_lost(transcript, chance))
        assert [GRADERS[index] for index in failed if after[index] == "pass"] == []
    return failed


@pytest.mark.parametrize("name", SAMPLES)
def test_lost_events_pass_nothing_that_the_whole_fails(name):
    transcript = read_transcript(save(Path("t.jsonl"), SAMPLES[name][1]))
    assert len(failures_held(transcript, random.Random(name), 20)) > 10


def random_run(chance):
    events = []
    for number in range(chance.randint(1, 8)):
        content = chance.choice(["{}", "print(", "print(1)"])
        command = chance.choice(["python a.py", "rm a.py", "cat /w/skills/pay/notes.md"])
        arguments = chance.choice(
            [{"action": "find"}, *({"action": "book", "room": room} for room in ("attic", "", 1))]
        )
        call = chance.choice(
            [
                ToolCall(str(number), "Write", "write", {}, path="/w/a.py", content=content),
                ToolCall(str(number), "Bash", "shell", {}, command=command),
                ToolCall(str(number), "Skill", "skill", {}, skill=chance.choice(["pay", "ship"])),
                ToolCall(str(number), "rooms", "other", arguments),
                ToolCall(str(number), "rooms", "other", {"action": "find"}),
            ]
        )
        denied = chance.random() < 0.15
        output = chance.choice(['{"room": "attic"}', '{"room": "cellar"}', "a.py: No such file"])
        call.result = ToolResult(len(events) + 1, not denied, denied=denied)
        events.append(Event(len(events), "tool_call", call.command or call.path or json.dumps(call.arguments), call))
        events.append(Event(len(events), "tool_result", output, call))
        for kind in ("message", "user")[: chance.randint(0, 2)]:
            events.append(Event(len(events), kind, chance.choice(["{}", "Bye", "```python\nf()\n```"])))
    transcript = Transcript("chat", events, "completed", cwd="/w", seconds=1)
    transcript.usage = replace(transcript.usage, input_tokens=5, output_tokens=5, cost_usd=1)
    return transcript


def test_lost_events_pass_nothing_that_a_whole_random_run_fails():
    chance = random.Random(0)
    failed = set().union(*(failures_held(random_run(chance), chance, 3) for _ in range(150)))
    assert failed == set(range(len(GRADERS)))

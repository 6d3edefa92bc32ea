import asyncio
import sys
from pathlib import Path

import pytest

from skilljudge.core.errors import InputError
from skilljudge.suites.golden import child as loading
from skilljudge.suites.golden.case import GoldenCase, Settings
from skilljudge.suites.golden.subject import Chain, Conditions, Subject
from tests.support.golden import call, function

SKILL = """
import os
from skillware.core.base_skill import BaseSkill

class Peek(BaseSkill):
    manifest = {"name": "peek", "parameters": {"type": "object", "required": ["why"]}}

    def execute(self, params):
        return [self.credential("MAIL_KEY"), os.path.exists(os.path.expanduser("~/login"))]
"""


def printing(text):
    Path("said").write_text(text)
    return "command:cat said"


@pytest.mark.parametrize(
    ("source", "given", "output"),
    [
        ("def f(a, b=0): return [a, b]", {"b": 2, "a": 1}, [1, 2]),
        ("def f(a, b=0): return a, b", [1, 2], [1, 2]),
        ("def f(a, b=0): return [a, b]", "x", ["x", 0]),
        ("def f(entry): return entry", {"a": 1}, {"a": 1}),
        ("def f(text): return text", {"text": "é"}, "é"),
        ("async def f(**named): return named", {"a": 2**70}, {"a": 2**70}),
        ("def f(_): pass", 1, None),
        ("import dataclasses\nf = dataclasses.make_dataclass('F', ['a', 'b'])", [1, 2], {"a": 1, "b": 2}),
    ],
)
def test_the_input_is_fitted_to_the_function(source, given, output):
    reply = call(function(source), given)
    assert (reply.problem, reply.output) == (None, output)


def test_prints_and_leftover_threads_do_not_touch_the_answer():
    source = """
        import os, threading
        print("importing")
        def f(_):
            os.write(1, b'{"report": {}}')
            os.system("echo child")
            threading.Thread(target=threading.Event().wait).start()
            return 7
    """
    reply = call(function(source))
    assert reply.output == 7
    assert "importing" in reply.printed
    assert "child" in reply.printed


def test_latency_is_of_the_call_and_not_of_the_import():
    source = """
        import time
        clock = [time.perf_counter() // 1 + 1000]
        time.perf_counter = lambda: clock[0]
        def f(_):
            clock[0] += 2
    """
    assert call(function(source)).seconds == 2


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("def f(_): 1 / 0", "raised ZeroDivisionError: division by zero"),
        ("def f(_): raise SystemExit(0)", "raised SystemExit"),
        ("import os\ndef f(_): os._exit(0)", "exited with 0 before it answered"),
        ("import os\ndef f(_): os.kill(os.getpid(), 9)", "was ended by signal 9"),
        ("def f(_): return {1}", "not JSON: TypeError: it holds a value of type set"),
        ("def f(_): return float('nan')", "not JSON"),
        ("def f(_): return 'x' * 17_000_000", "more than the limit of 16 MB"),
        ("def f(a, b): pass", "cannot take this input: missing a required argument: 'b'. It takes (a, b)"),
    ],
)
def test_a_broken_function_has_a_problem(source, problem):
    assert problem in call(function(source)).problem


def test_a_subject_that_hangs_is_ended():
    reply = call("command:sleep 600", timeout=0.3)
    assert (reply.problem, reply.timed_out) == ("gave no answer in 0.3 s", True)


def test_a_command_gets_json_and_gives_json():
    assert call("command:cat", {"a": ["$(é)", None]}).output == {"a": ["$(é)", None]}


def test_a_command_may_log_before_its_answer():
    reply = call(printing('[INFO] starting\n{\n "a": 1\n}\n'))
    assert (reply.output, reply.printed) == ({"a": 1}, "[INFO] starting\n")
    assert reply.notes


@pytest.mark.parametrize("text", ["", "True", "1\n2", '{\n"a":\n1', "[1,\n2", "NaN", "1e999", '"\\ud800"', "[" * 9999])
def test_a_command_with_no_single_json_value_has_a_problem(text):
    assert call(printing(text)).problem.startswith("printed no")


def test_a_command_that_fails_has_no_answer_whatever_it_printed():
    assert call("command:sh -c 'echo true; echo oops >&2; exit 4'").problem == "exited with 4: oops"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine:f", "should be skillware:ID"),
        ("python:mine", "should be skillware:ID"),
        ("python:other:f", 'no module "other"'),
        ("python:mine:sumary", 'Did you mean "summary"'),
        ("python:lib/needy.py:f", 'needs the module "not_installed"'),
        ("command:no-such-program", "was not found"),
        ("command:python gone.py", 'script "gone.py" was not found'),
        ("command:echo 'open", "cannot be read"),
        ("skillware:monitoring/token_limter", 'Did you mean "monitoring/token_limiter"'),
    ],
)
def test_a_subject_that_is_not_there_is_wrong_usage(name, message):
    function("def summary(): pass")
    Path("lib").mkdir()
    Path("lib/needy.py").write_text("import not_installed")
    with pytest.raises(InputError, match=message):
        asyncio.run(Subject.parse(name).require(Settings(), Conditions(60)))


def test_without_skillware_its_install_command_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "skillware", None)
    with pytest.raises(loading.Unusable, match="pip install skillware"):
        loading.LOADERS["skillware"]("monitoring/token_limiter")


def test_credentials_reach_a_skill_only_when_asked_for(monkeypatch, home):
    Path("skills/peek").mkdir(parents=True)
    Path("skills/peek/skill.py").write_text(SKILL)
    (home / "login").touch()
    monkeypatch.setenv("MAIL_KEY", "real")
    reply = call("skillware:peek", {})
    assert reply.output == [None, False]
    assert "'why' is a required property" in reply.notes[0]
    stand_in = {"env": {"MAIL_KEY": "dummy"}}
    assert call("skillware:peek", {}, stand_in).output == ["dummy", False]
    assert call("skillware:peek", {}, stand_in, pass_env=["MAIL_*"]).output == ["real", False]


def chained(given, *maps):
    case = GoldenCase("a", given, None, Settings())
    return asyncio.run(Chain.parse([printing('{"items": [5, 6]}'), "command:cat"], maps).run(case, Conditions(60)))


def test_a_chain_passes_the_output_on_or_maps_it():
    assert chained(0)[-1].reply.output == {"items": [5, 6]}
    calls = chained({"k": True}, "$input.k", "{n: $output.items.1, k: [$input.k], price: $$5}")
    assert calls[0].input is True
    assert calls[1].reply.output == {"n": 6, "k": [True], "price": "$5"}


def test_a_map_of_a_missing_key_is_a_problem_and_not_a_null():
    assert 'Did you mean "items"' in chained(0, "{n: $output.itmes}")[-1].reply.problem


@pytest.mark.parametrize(
    ("maps", "message"),
    [
        (["{n: .items}"], "single quotes"),
        (["{n: $prev.a}"], "should be"),
        (["{n"], "YAML"),
        (["$input"] * 3, "give one"),
    ],
)
def test_an_unusable_map_is_refused(maps, message):
    with pytest.raises(InputError, match=message):
        chained(0, *maps)

import json
from pathlib import Path

import pytest

from skilljudge.core.errors import InputError
from tests.support.routing import FILL, RAIN, command_router, routed, write_corpus


def test_the_command_gets_the_request_as_data_and_not_the_answer():
    query = "签名 $(touch pwned) `touch pwned`"
    router = command_router("open('seen', 'w').write(sys.stdin.read()); print('[\"pdf-forms\"]')")
    assert routed(write_corpus(FILL | {"task": query, "limit": 2}), router=router, threshold=3)["passed"] == 1
    seen = json.loads(Path("seen").read_text())
    assert (seen["query"], seen["limit"], seen["minScore"]) == (query, 2, 3)
    assert [candidate["key"] for candidate in seen["candidates"]] == ["pdf-forms", "charts"]
    assert not {"expected", "expectedForced", "id", "category"} & set(seen)
    assert not Path("pwned").exists()


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("print('[]'); sys.exit('no index')", "exited with 1: no index"),
        ("import os; os.kill(os.getpid(), 9)", "signal 9"),
        ("pass", "is empty"),
        ("print('none of them')", "not JSON"),
        ("print('[' * 100000)", "not JSON"),
        ("print('null')", "neither a list"),
        ("print('{}')", "neither a list"),
        ("print('[1]')", "neither a list"),
        ("print(json.dumps({'selected': [], 'error': 'index is down'}))", "index is down"),
        ("print(json.dumps(['stranger']))", "no candidate's key"),
    ],
)
def test_a_broken_router_is_never_a_correct_rejection(code, said):
    report = routed(write_corpus(RAIN), router=command_router(code))
    assert (report["errors"], report["negative_rejection"], report["exact_order"]) == (1, None, None)
    assert said in report["results"][0]["reason"]


def test_a_hung_router_is_ended():
    router = command_router("import time; print('[]', flush=True); time.sleep(600)")
    assert (
        routed(write_corpus(RAIN), router=router, timeout=0.5)["results"][0]["reason"] == "router: no answer in 0.5 s"
    )


def test_too_many_results_break_the_limit_and_keep_top_one():
    router = command_router("print(json.dumps(['pdf-forms', 'charts']))")
    report = routed(write_corpus(FILL | {"limit": 1}), router=router)
    assert (report["limit_compliance"], report["top_one"], report["exact_order"]) == (0, 1, 0)


@pytest.mark.parametrize(
    ("forced", "rate", "status"), [(["pdf-forms"], 1, "pass"), ([], 0, "fail"), (None, None, "pass")]
)
def test_forced_candidates_are_measured_where_the_router_reports_them(forced, rate, status):
    router = command_router(f"print(json.dumps({{'selected': ['pdf-forms'], 'forced': {forced}}}))")
    report = routed(write_corpus(FILL | {"expectedForced": ["pdf-forms"]}), router=router)
    assert (report["forced"], report["results"][0]["status"]) == (rate, status)


@pytest.mark.parametrize(
    ("router", "said"),
    [("command", "needs a command"), ("command:./absent", "not found"), ("command:a 'b", "no closing quotation")],
)
def test_a_command_that_cannot_start_is_wrong_usage(router, said):
    with pytest.raises(InputError, match=said):
        routed(write_corpus(FILL), router=router)


def test_a_command_runs_where_it_was_written(project, monkeypatch):
    Path("skilljudge.toml").write_text(f"[routing]\nrouter = {json.dumps(command_router('print([])'))}\n")
    (project / "below").mkdir()
    monkeypatch.chdir("below")
    typed = command_router("print(json.dumps(['charts']))")
    assert routed(write_corpus(RAIN))["results"][0]["selected"] == []
    assert routed(write_corpus(RAIN), router=typed)["results"][0]["selected"] == ["charts"]

import json
import re
from pathlib import Path

import pytest

from tests.support.environment import REPO
from tests.support.routing import CHARTS, FILL, PDF, RAIN, command_router, routed, write_corpus, write_skill

WRONG = FILL | {"id": "wrong", "expected": ["charts"]}


def write_suite(**scenarios):
    write_skill(**PDF)
    write_skill(**CHARTS, when_to_use="Revenue trends")
    Path("scenarios/area").mkdir(parents=True)
    for name, scenario in scenarios.items():
        Path(f"scenarios/area/{name}.json").write_text(json.dumps({"expected_behavior": ["Answers"], **scenario}))


def test_json_has_the_rates_by_category_and_null_where_no_case_applies(cli):
    done = cli("route", write_corpus(FILL, WRONG, RAIN), "--router", "lexical", "--json")
    report = json.loads(done.stdout)
    rates = [report[key] for key in ("cases", "exact_order", "top_one", "negative_rejection", "limit_compliance")]
    assert (done.returncode, rates, report["forced"]) == (1, [3, 2 / 3, 0.5, 1, 1], None)
    assert report["categories"]["english"]["negative_rejection"] is None
    assert report["categories"]["negative"]["top_one"] is None


def test_the_report_explains_a_mismatch_and_calls_itself_an_early_warning(cli):
    out = cli("route", write_corpus(FILL, WRONG | {"id": "[red]\x1b[2J"})).stdout
    assert "FAIL  [red]\\x1b[2J" in out
    assert "expected charts; got pdf-forms" in out
    assert "early warning" in out
    assert max(map(len, out.splitlines())) <= 80


@pytest.mark.parametrize(("cases", "code"), [((FILL,), 0), ((FILL, RAIN), 3), ((WRONG, RAIN), 1)])
def test_errors_exit_3_unless_something_failed(cli, cases, code):
    router = command_router("assert 'rain' not in json.load(sys.stdin)['query']; print(json.dumps(['pdf-forms']))")
    assert cli("route", write_corpus(*cases), "--router", router).returncode == code


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["cases.json", "--router", "lexcial"], 'Did you mean "lexical"?'),
        (["cases.json", "--threshold", "nan"], "--threshold"),
        (["absent.json"], "absent.json"),
        ([], "no scenarios"),
    ],
)
def test_wrong_usage_exits_2(cli, arguments, said):
    write_corpus(FILL)
    done = cli("route", *arguments, "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


def test_the_config_names_the_router_and_the_flag_wins():
    Path("skilljudge.toml").write_text(f"[routing]\nrouter = {json.dumps(command_router('print([])'))}\n")
    assert routed(write_corpus(FILL))["top_one"] == 0
    assert routed(write_corpus(FILL), router="lexical")["top_one"] == 1


def test_scenarios_are_cases_over_the_suites_skills(cli):
    write_suite(
        both={"query": "Fill in and sign the PDF forms, then plot a histogram", "skills": ["charts", "pdf-forms"]},
        when={"query": "Show revenue trends", "skills": ["charts"]},
        none={"query": "Will it rain?", "negative": True},
        silent={"query": "Plot a chart"},
    )
    done = cli("route", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["cases"], report["passed"], list(report["categories"])) == (0, 3, 3, ["area"])
    assert "Left out 1 of 4" in done.stderr
    assert routed("area/w*")["cases"] == routed("scenarios/area/none.json")["cases"] == 1


def test_an_unreadable_scenario_or_an_unknown_skill_is_an_error_beside_the_rates():
    write_suite(good={"query": "Plot a chart", "skills": ["charts"]}, typo={"query": "Plot", "skills": ["chart"]})
    Path("scenarios/area/cut.json").write_text('{"query": ')
    report = routed()
    assert (report["cases"], report["errors"], report["exact_order"]) == (3, 2, 1)
    assert 'Did you mean "charts"?' in report["results"][1]["reason"]


def test_a_negative_scenario_does_not_pass_for_want_of_skills(cli):
    Path("one.json").write_text(json.dumps({"query": "Will it rain?", "negative": True}))
    done = cli("route", "one.json")
    assert done.returncode == 2
    assert "no skills" in done.stderr


def test_the_manuals_corpus_and_router_work():
    page = (REPO / "docs" / "reference" / "routers.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(json|python)\n(.*?)```", page, re.DOTALL))
    Path("cases.json").write_text(blocks["json"], encoding="utf-8")
    assert routed("cases.json")["passed"] == 3
    corpus = write_corpus(FILL | {"task": "Use pdf-forms"}, RAIN)
    assert routed(corpus, router=command_router(blocks["python"]))["passed"] == 2

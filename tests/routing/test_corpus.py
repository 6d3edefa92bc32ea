import json
from pathlib import Path

import pytest

from skilljudge.core.errors import InputError
from tests.support.environment import REPO
from tests.support.routing import CHARTS, FILL, PDF, RAIN, routed, write_corpus

EXAMPLES = REPO / "examples" / "routing"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"expected": None}, '"expected" is missing'),
        ({"task": " "}, '"task" is blank'),
        ({"expected": ["pdf-form"]}, 'Did you mean "pdf-forms"?'),
        ({"pool": ["charts"]}, "not in the pool"),
        ({"pool": []}, "no candidates"),
        ({"pool": ["pdf-forms", "pdf-forms"]}, "twice"),
        ({"limit": 0}, '"limit" should be greater'),
        ({"limit": 4}, "from 1 to 3"),
        ({"limit": 1, "expected": ["charts", "pdf-forms"]}, "expects 2 candidates"),
        ({"expectedForced": ["charts"]}, 'not in "expected"'),
        ({"boosts": {"nobody": 1}}, '"boosts" names "nobody"'),
        ({"routes": [{"skills": ["charts"]}]}, '"routes[0]" needs phrases'),
        ({"routes": [{"skills": ["charts"], "matchAny": [""]}]}, "none of them blank"),
        ({"queryVector": [0, 0]}, "other than 0"),
        ({"queryVector": [1, "NaN"]}, "finite"),
        ({"queryVector": [1, 0], "candidates": [{**PDF, "vector": [1]}]}, "has 1 numbers"),
        ({"candidates": [{**PDF, "origin": "cahce"}]}, "'registry', 'cache' or 'remote'"),
        ({"id": "rain"}, "same id"),
    ],
)
def test_a_bad_case_is_refused_with_its_place_and_cause(change, said):
    with pytest.raises(InputError) as raised:
        routed(write_corpus(RAIN, FILL | change))
    assert said in str(raised.value)
    assert raised.value.cause.startswith('case "')
    assert raised.value.line >= 19  # where the second case starts


@pytest.mark.parametrize(
    ("cases", "keys", "said"),
    [((), {}, "no cases"), ((FILL,), {"version": 2}, '"version"'), ((FILL,), {"candidates": [PDF, PDF]}, "twice")],
)
def test_a_bad_corpus_is_refused(cases, keys, said):
    with pytest.raises(InputError, match=said):
        routed(write_corpus(*cases, **keys))


def test_a_misspelled_key_is_pointed_out(caplog):
    routed(write_corpus(FILL | {"minScor": 99}))
    assert 'Did you mean "minScore"?' in caplog.text


def test_a_case_overrides_the_defaults_which_override_the_threshold_flag(caplog):
    corpus = write_corpus(FILL, FILL | {"id": "own", "minScore": 0}, defaults={"minScore": 500})
    assert [result["status"] for result in routed(corpus, threshold=1)["results"]] == ["fail", "pass"]
    assert "threshold has no effect" in caplog.text
    assert routed(write_corpus(FILL), threshold=500)["top_one"] == 0


def test_a_boost_counts_for_no_more_than_its_bound(caplog):
    case = FILL | {"task": "Use pdf-forms on these charts", "limit": 1, "boosts": {"charts": 1000}}
    assert routed(write_corpus(case))["top_one"] == 1
    assert "from 0 to 20" in caplog.text


def test_yaml_and_json_lines_are_corpora_too():
    Path("a.yaml").write_text(
        f"candidates: {json.dumps([CHARTS])}\ncases:\n- {{id: 1, query: plot a chart, expected: charts}}\n"
    )
    Path("b.jsonl").write_text("\n".join(json.dumps(case | {"candidates": [PDF]}) for case in (FILL, RAIN)))
    results = routed("a.yaml", "b.jsonl")["results"]
    assert {result["id"]: result["status"] for result in results} == dict.fromkeys(
        ["a.yaml:1", "b.jsonl:fill", "b.jsonl:rain"], "pass"
    )


def test_an_origin_may_be_spelled_in_any_case():
    candidates = [PDF | {"key": "far", "origin": "Remote"}, PDF | {"origin": " CACHE "}]
    assert routed(write_corpus(FILL, candidates=candidates))["passed"] == 1


@pytest.mark.parametrize(
    ("name", "cases", "misses"),
    [
        ("cases", 51, ["inside-a-word"]),  # "recipe" alone is enough for recipe-planner
        ("vectors", 3, []),
    ],
)
def test_the_example_corpora_route_as_expected(name, cases, misses):
    report = routed(str(EXAMPLES / f"{name}.json"))
    assert report["cases"] == cases
    assert [result["id"] for result in report["results"] if result["status"] != "pass"] == misses


def test_the_hard_cases_give_the_documented_figure():
    assert routed(str(EXAMPLES / "hard-cases.json"))["counts"]["exact_order"] == {"met": 1, "of": 12}


def test_a_folder_of_corpora_is_routed_as_one():
    assert routed(str(EXAMPLES))["cases"] == 51 + 12 + 3

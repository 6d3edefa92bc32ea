from pathlib import Path

import pytest

from skilljudge.core.config import load_config
from skilljudge.core.errors import InputError
from skilljudge.suites.project import problems_among, select
from tests.support.agents import put
from tests.support.suites import ids, load, write_skill

ONE = {"query": "Q", "expected_behavior": ["A"]}
EVALS = {"evals": [{"id": 1, "prompt": "Q"}]}


def chosen(*patterns):
    return [scenario.id for scenario in select(load(), patterns, load_config(), ())]


def test_ids_are_paths_in_natural_order():
    for name in ("a/10.json", "a/2.yml", "mes cas/日本.v2.json"):
        put(Path("scenarios", name), '{"query": "Q"}')
    assert ids() == ["a/2", "a/10", "mes cas/日本.v2"]
    assert ids(scenarios=Path("scenarios/a/10.json")) == ["10"]


def test_evals_of_skills_are_found_and_do_not_collide():
    put(Path("scenarios/one.json"), ONE)
    for folder in ("skills/a", "skills/x/b", "skills/y/b"):
        write_skill(folder)
        put(Path(folder, "evals/evals.json"), EVALS)
    assert ids() == ["one", "a/evals/1", "x/b/evals/1", "y/b/evals/1"]
    assert ids(skills=Path("skills/a")) == ["one", "a/evals/1"]
    assert ids(scenarios=Path("scenarios/one.json")) == ["one"]
    assert ids(scenarios=Path("skills/a/evals")) == ["evals/1"]


def test_repository_that_is_one_skill_needs_no_flag():
    write_skill(Path.cwd())
    put(Path("evals/evals.json"), EVALS)
    assert [(one.id, one.skills) for one in load().scenarios] == [("project/evals/1", ("project",))]


def test_fixtures_and_other_files_are_neither_scenarios_nor_errors():
    put(Path("scenarios/one.json"), ONE | {"files": ["request.json", "broken.json", "gone.txt"]})
    others = {
        "README.md": "# Cases",
        "request.json": {"query": "SELECT 1"},
        "broken.json": "{",
        "faq.csv": "question,answer\nWhy,Because,of it\n",
        "person.json": {"name": "A", "skills": ["python"]},
        "fixtures/bad.yaml": "a: [",
        "files/search.json": {"query": "shoes"},
        "grading.json": {"expectations": [{"text": "A", "passed": True}]},
        ".hidden.json": "{",
    }
    for name, content in others.items():
        put(Path("scenarios", name), content)
    assert ids() == ["one"]


def test_folder_named_like_fixtures_may_still_hold_scenarios():
    put(Path("scenarios/files/one.json"), ONE)
    assert ids() == ["files/one"]


def test_bad_files_are_problems_and_the_rest_are_read():
    files = {"a.json": "{", "b.json": "", "c.json": ONE, "c.yaml": "query: Q", "d.json": {"expected_behavior": ["A"]}}
    for name, content in files.items():
        put(Path("scenarios", name), content)
    Path("scenarios/e.json").symlink_to("nowhere")
    suite = load()
    assert [scenario.id for scenario in suite.scenarios] == ["c"]
    assert [problem.path.name for problem in suite.problems] == ["a.json", "b.json", "c.yaml", "d.json", "e.json"]


def test_link_to_a_folder_above_is_not_followed():
    put(Path("scenarios/a/one.json"), ONE)
    put(Path("elsewhere.json"), ONE)
    Path("scenarios/a/up").symlink_to("../..")
    assert ids() == ["a/one"]


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ((), ["a/many/1", "a/many/2", "a/one", "ab/[x]"]),
        (("a/one", "a/o*"), ["a/one"]),
        (("a/many",), ["a/many/1", "a/many/2"]),
        (("a/",), ["a/many/1", "a/many/2", "a/one"]),
        (("*/many",), ["a/many/1", "a/many/2"]),
        (("ab/[x]", "a/one.json"), ["ab/[x]", "a/one"]),
        (("scenarios/a/one.json", "scenarios/ab"), ["a/one", "ab/[x]"]),
        (("outside/two.json",), ["two"]),
        (("outside",), ["two"]),
    ],
)
def test_selection_by_id_glob_or_path(patterns, expected):
    for name, content in {
        "scenarios/a/one": ONE,
        "scenarios/a/many": [ONE, ONE],
        "scenarios/ab/[x]": ONE,
        "outside/two": ONE,
    }.items():
        put(Path(f"{name}.json"), content)
    assert chosen(*patterns) == expected


def test_unknown_id_gets_a_suggestion_and_a_broken_file_its_own_error():
    put(Path("scenarios/money/round.json"), ONE)
    put(Path("scenarios/money/sum.json"), "{")
    with pytest.raises(InputError, match='Did you mean "money/round"'):
        chosen("money/ruond")
    with pytest.raises(InputError, match="not valid JSON"):
        chosen("money/sum")


@pytest.mark.parametrize(
    ("patterns", "count"), [((), 1), (("a/*",), 1), (("a",), 1), (("scenarios/a",), 1), (("a/good",), 0), (("b",), 0)]
)
def test_broken_file_is_reported_when_the_selection_covers_it(patterns, count):
    put(Path("scenarios/a/good.json"), ONE)
    put(Path("scenarios/a/bad.json"), "{")
    assert len(problems_among(load(), patterns)) == count

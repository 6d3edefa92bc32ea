import json
from pathlib import Path

import pytest

from skilljudge.core.errors import InputError
from skilljudge.suites.golden.case import flag_settings, read_cases

ROW = {"id": "old", "ageMs": 5, "ttlMs": 1, "expected": False}


def read(text, name="cases.yaml", match=None, tolerance=None):
    Path(name).write_text(text)
    return read_cases([Path(name)], flag_settings(match, tolerance))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases.json", json.dumps([ROW])),
        ("cases.json", json.dumps({"version": 1, "cases": [ROW]})),
        ("cases.json", json.dumps(ROW)),
        ("cases.jsonl", json.dumps(ROW) + "\n"),
        ("cases.jsonl", json.dumps({"cases": [ROW]}) + "\n"),
        ("cases.yaml", "cases:\n- {id: old, ageMs: 5, ttlMs: 1, expected: false}"),
        ("cases.yml", "- {id: old, description: Too old, input: {ageMs: 5, ttlMs: 1}, expected: false}"),
    ],
)
def test_every_form_gives_the_same_case(name, text):
    [case] = read(text, name)
    assert (case.id, case.input, case.expected) == ("cases/old", {"ageMs": 5, "ttlMs": 1}, False)


def test_null_is_an_input_and_an_expectation():
    [case] = read("- {input: null, expected: null}")
    assert (case.id, case.input, case.expected) == ("cases/1", None, None)


def test_a_folder_names_cases_by_their_path_and_leaves_out_the_run_folder(project):
    for name in ("a.json", "deep/b.yaml", ".hidden/c.json", "out/run.json", "notes.md"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(json.dumps([ROW]))
    cases = read_cases([project, Path("a.json")], flag_settings(None, None), project / "out")
    assert [case.id for case in cases] == ["a/old", "deep/b/old"]


def test_a_case_wins_over_a_flag_and_a_flag_over_the_file():
    text = """
        match: Subset
        tolerance: 1
        env: {A: file, B: file}
        http: [{url: "http://file.test"}]
        cases:
          - {id: a, expected: 1}
          - {id: b, expected: 1, match: exact, tolerance: 0, env: {A: case}, http: [{url: "http://case.test"}]}
    """
    plain, own = (case.settings for case in read(text, tolerance="2%"))
    assert (plain.match, plain.tolerance.written) == ("subset", "2%")
    assert (own.match, own.tolerance.written, own.env) == ("exact", "0", {"A": "case", "B": "file"})
    assert [mock.url for mock in own.http] == ["http://case.test", "http://file.test"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- {id: a, expected: 1}\n- {id: b, input: 1}", r'cases.yaml:2: case "b": it has no "expected"'),
        ("- {id: a, expect: 1}", 'Rename "expect"'),
        ("match: subset\ncases:\n- {id: a, expected: {}}", "cases.yaml:3: .*an empty subset cannot fail"),
        ("- {id: a, expected: 1}\n- {id: a, expected: 2}", 'cases.yaml:2: two cases have the id "cases/a"'),
        ("- {id: a, input: 1, expected: 1, tolerence: 1}", 'Did you mean "tolerance"'),
        ("tolerence: 1\ncases: [{expected: 1}]", 'Did you mean "tolerance"'),
        ("- {input: 1, expected: 1, match: fuzzy}", "match should be 'exact' or 'subset', not 'fuzzy'"),
        ("- {input: 1, expected: 1, tolerance: -1}", "from 0 up"),
        ("- {input: 1, expected: 1, tolerance: inf}", "from 0 up"),
        ("- {input: 1, expected: 1, tolerance: true}", "from 0 up"),
        ("- {skew: 3, tolerance: 5, expected: true}", 'put the case\'s input under "input"'),
        ("- {env: production, expected: true}", 'put the case\'s input under "input"'),
        ("- {input: 1, expected: 1, http: [{url: /api}]}", "http.url should start with http"),
        ("- {input: 1, expected: 1, http: [{url: 'http://a.test', jsno: 1}]}", 'Did you mean "json"'),
        ("- {input: 1, expected: 1, http: [{url: 'http://a.test', json: 1, body: x}]}", "only one of"),
        ("- {id: [a], expected: 1}", '"id" should be'),
        ("- 3", "should be an object"),
        ("cases: []", "holds no cases"),
        ("", "holds no cases"),
    ],
)
def test_an_unusable_case_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_an_empty_subset_is_refused_when_a_flag_makes_it_one():
    assert read("- {expected: {}}")[0].expected == {}
    with pytest.raises(InputError, match="cannot fail"):
        read("- {expected: {}}", match="subset")


@pytest.mark.parametrize(("name", "text"), [("a.json", '[{"expected": NaN}]'), ("a.csv", "id,expected\na,1")])
def test_values_with_no_sure_json_form_are_refused(name, text):
    with pytest.raises(InputError, match="JSON"):
        read(text, name)

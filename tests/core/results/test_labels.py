import json
from pathlib import Path

import pytest

from skilljudge.core.errors import InputError
from skilljudge.core.results.labels import append_label, labels_file, read_labels

ROW = {"query": "Round it.", "response": "Use Decimal.", "assertion": "Uses Decimal", "label": True}


def saved(*rows):
    Path("labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Path("labels.jsonl")


def test_a_spreadsheet_s_words_for_true_and_false_are_understood():
    Path("a.csv").write_text("Response,Transcript,Assertion, Label ,Forbids\n42,,Says 42,TRUE,\n7,,Says 7, fail,yes\n")
    rows = read_labels(Path("a.csv"))
    assert [(row.response, row.label, row.assertion.forbids) for row in rows] == [
        ("42", True, None),
        ("7", False, True),
    ]


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ({**ROW, "label": "maybe"}, "should be true or false"),
        ({**ROW, "label": 0.5}, "should be true or false"),
        ({**ROW, "label": None}, 'no "label"'),
        ({**ROW, "assertion": " "}, 'no "assertion"'),
        ({**ROW, "assertion": {"txt": "x"}}, '"assertion"'),
        ({**ROW, "response": None}, 'either "response"'),
        ({**ROW, "transcript": "t.jsonl"}, 'either "response"'),
        ({**ROW, "response": None, "transcript": "x" * 5000}, "no such file"),
        ({**ROW, "response": ["a"]}, "should be text"),
        ({**ROW, "format_version": 99}, "Upgrade"),
        ("text", "should be an object"),
    ],
)
def test_a_bad_row_is_named_with_its_line(row, complaint):
    with pytest.raises(InputError, match=f"labels.jsonl:2: row 2: .*{complaint}"):
        read_labels(saved(ROW, row))


def test_a_later_row_with_the_same_id_changes_or_withdraws_the_label():
    first, second = {**ROW, "id": "a"}, {**ROW, "id": "b"}
    file = saved(first, second, {**first, "label": False}, {**second, "label": "not_applicable"})
    assert [(row.id, row.label) for row in read_labels(file)] == [("a", False)]


def test_rows_that_only_share_an_id_are_all_kept():
    assert len(read_labels(saved({**ROW, "id": 1}, {**ROW, "id": 1, "assertion": "Rounds"}, ROW, ROW))) == 4


def test_appending_to_a_file_with_no_last_line_end_spoils_no_row():
    Path("labels.jsonl").write_text(json.dumps(ROW))
    append_label(Path("labels.jsonl"), {**ROW, "label": False})
    assert [row.label for row in read_labels(Path("labels.jsonl"))] == [True, False]


def test_no_rows_is_an_error(project):
    with pytest.raises(InputError, match="skilljudge review"):
        labels_file(project)
    with pytest.raises(InputError, match="no row"):
        read_labels(saved())

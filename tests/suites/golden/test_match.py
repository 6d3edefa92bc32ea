import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilljudge.core.events import Event
from skilljudge.suites.golden.case import Tolerance
from skilljudge.suites.golden.suite import OutputMatches

SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=9)
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


def grade(expected, output, match="exact", tolerance=None):
    event = Event(2, "tool_result", json.dumps(output, indent=2, ensure_ascii=False))
    return OutputMatches(expected, match, tolerance and Tolerance.read(tolerance)).grade(output, event)


@pytest.mark.parametrize(
    ("expected", "output", "settings"),
    [
        (None, None, {}),
        (1, 1.0, {}),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {}),
        ({"a": [{"b": 1}]}, {"a": [{"b": 1, "c": 2}], "d": 3}, {"match": "subset"}),
        (1, 1.1, {"tolerance": 0.1}),
        ([-200], [-202], {"tolerance": "1%"}),
        ({"a": 0.3}, {"a": 0.1 + 0.2, "b": 1}, {"match": "subset", "tolerance": "1e-9"}),
    ],
)
def test_a_match_passes_with_evidence(expected, output, settings):
    outcome = grade(expected, output, **settings)
    assert outcome.status == "pass"
    assert outcome.evidence[0].quote


@pytest.mark.parametrize(
    ("expected", "output", "settings", "reason"),
    [
        (True, 1, {"tolerance": 5}, "output: expected true, got 1 (a number, not a boolean)"),
        ([0], [False], {}, "output[0]: expected 0, got false (a boolean, not a number)"),
        (1, "1", {}, 'output: expected 1, got "1" (text, not a number)'),
        ("\xe9", "e\u0301", {}, 'output: expected "<U+00E9>", got "e<U+0301>"'),
        (None, {}, {}, "output: expected null, got {}"),
        (2**70, 2**70 + 1, {}, f"output: expected {2**70}, got {2**70 + 1}"),
        ({"a": None}, {}, {"match": "subset"}, "output.a: missing; expected null"),
        ({}, {"a b": 1}, {}, 'output["a b"]: not expected; got 1'),
        ({"a": {}}, {"a": {"b": 1}}, {"match": "subset"}, "output.a.b: not expected; got 1"),
        ([], [1], {"match": "subset"}, "output[0]: not expected; got 1"),
        ([1, 2], [1], {}, "output[1]: missing; expected 2"),
        (1, 1.11, {"tolerance": 0.1}, "output: expected 1, got 1.11"),
        (0, 0.001, {"tolerance": "50%"}, "output: expected 0, got 0.001"),
    ],
)
def test_a_mismatch_fails_and_says_where(expected, output, settings, reason):
    outcome = grade(expected, output, **settings)
    assert (outcome.status, outcome.reason) == ("fail", reason)


def test_evidence_is_the_value_that_differs():
    outcome = grade({"b": [0, {"c": 1}]}, {"a": [[], {"c": 2}], "b": [0, {"c": 3, "d": 4}]}, "subset")
    assert [evidence.quote for evidence in outcome.evidence] == ['"c": 3']


def test_a_long_text_is_shown_where_it_differs():
    reason = grade("x" * 500 + "cat", "x" * 500 + "dog").reason
    assert "character 501" in reason
    assert "cat" in reason
    assert "dog" in reason


def test_many_differences_are_counted():
    assert grade([0] * 100, [1] * 100).reason.endswith("and 92 more")


@given(VALUES, VALUES, st.sampled_from(["exact", "subset"]))
def test_a_value_matches_itself_and_every_verdict_has_a_quote(one, other, match):
    if one != {}:
        assert grade(one, one, match).status == "pass"
        outcome = grade(one, other, match)
        assert outcome.evidence
        assert all(evidence.quote for evidence in outcome.evidence)
        assert outcome.status == "fail" or match == "subset" or one == other

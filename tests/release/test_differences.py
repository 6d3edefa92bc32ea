import pytest

from tests.release.differences import Differences


@pytest.mark.parametrize(
    ("new", "said"),
    [
        ({"trials": [{"status": "fail", "score": 1}]}, "changed .trials[0].status: 'pass' -> 'fail'"),
        ({"trials": [{"status": "pass", "score": True}]}, "changed .trials[0].score: 1 -> true"),
        ({"trials": [{"status": "pass"}]}, "lost .trials[0].score: 1"),
        ({"trials": []}, "changed .trials: 1 items -> 0"),
    ],
)
def test_what_changed_or_was_lost_is_named(new, said):
    assert Differences({"trials": [{"status": "pass", "score": 1}]}, new).lines == [said]


def test_an_added_key_is_kept_apart_and_named_once():
    found = Differences([{}, {}], [{"arm": "a"}, {"arm": "b"}])
    assert (found.lines, found.added) == ([], {"[].arm"})

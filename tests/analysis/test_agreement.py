import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilljudge.analysis.agreement import Agreement

FIGURES = ("accuracy", "balanced_accuracy", "kappa", "false_pass_rate", "false_fail_rate")


def test_figures_match_a_table_worked_by_hand():
    found = Agreement({(True, True): 20, (True, False): 5, (False, True): 10, (False, False): 15})
    assert [getattr(found, name).value for name in FIGURES] == pytest.approx([0.7, 0.7, 0.4, 0.4, 0.2])
    # The large-sample standard error of this κ is 0.127.
    assert found.kappa.interval == pytest.approx((0.15, 0.63), abs=0.03)


def test_rows_without_a_verdict_count_against_every_agreement_but_are_no_false_passes():
    found = Agreement({(True, True): 5, (False, False): 5, (False, None): 5, (True, None): 5})
    assert (found.rows, found.unjudged) == (20, 10)
    assert (found.accuracy.value, found.balanced_accuracy.value, found.false_pass_rate.value) == (0.5, 0.5, 0)
    assert found.kappa.value == pytest.approx(1 / 3)


def test_a_judge_that_passes_everything_is_at_chance_however_rare_failures_are():
    found = Agreement({(True, True): 90, (False, True): 10})
    assert [getattr(found, name).value for name in FIGURES[:4]] == pytest.approx([0.9, 0.5, 0, 1])


def test_labels_of_one_kind_give_no_balanced_figure():
    found = Agreement({(True, True): 3})
    assert (found.balanced_accuracy, found.kappa, found.false_pass_rate) == (None, None, None)


def test_a_few_perfect_rows_leave_doubt():
    found = Agreement({(True, True): 3, (False, False): 3})
    assert found.kappa.interval.low < 0.5
    assert found.balanced_accuracy.interval.low < 0.7


@settings(max_examples=25)
@given(st.lists(st.tuples(st.booleans(), st.sampled_from([True, False, None])), min_size=1, max_size=30))
def test_an_interval_holds_its_figure_and_stays_in_range(cells):
    found = Agreement.of(cells)
    for name in FIGURES:
        if estimate := getattr(found, name):
            assert -1 <= estimate.interval.low <= estimate.value <= estimate.interval.high <= 1 + 1e-9

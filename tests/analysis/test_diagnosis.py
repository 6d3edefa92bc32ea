import pytest

from skilljudge.analysis.summary import summarize
from skilljudge.core.results.records import ScenarioInfo
from tests.support.graded import arms, check, info_for, trial, trigger


def result_of(trials, *scenarios):
    return summarize(info_for(trials, *scenarios), trials).scenarios[0].agents[0]


@pytest.mark.parametrize(
    ("skilled", "baseline", "kind", "provisional"),
    [
        ("PPP", "FFF", "helps", False),
        ("P", "F", "helps", True),
        ("PPPPF", "FFFFP", "helps", False),
        ("P" * 9 + "F" * 11, "F" * 20, "helps", False),
        ("P" * 12 + "F" * 8, "P" * 8 + "F" * 12, "undecided", False),
        ("PPP", "PPP", "saturated", False),
        ("PPF", "PPP", "saturated", False),
        ("FFF", "FFF", "both_fail", False),
        ("FFF", "PPP", "hurts", False),
        ("FF", "PP", "hurts", True),
        ("PPF", "PFF", "undecided", False),
        ("PEE", "FFF", "undecided", False),
        ("EEE", "PPP", "undecided", False),
    ],
)
def test_counts_give_the_diagnosis_of_the_scenario_and_of_its_assertion(skilled, baseline, kind, provisional):
    result = result_of(arms("a", skilled, baseline))
    assert (result.diagnosis.kind, result.diagnosis.provisional) == (kind, provisional)
    assert [each.diagnosis for each in result.checks] == [None, result.diagnosis]


def test_a_tie_is_blamed_on_the_skill_not_loading_before_anything_else():
    result = result_of(arms("a", "PPP", "PPP", loaded=False))
    assert result.diagnosis.kind == "never_loaded"
    assert (result.loads.passed, result.loads.failed) == (0, 3)


def test_never_loaded_needs_no_baseline_and_is_never_told_from_errors():
    assert result_of(arms("a", "FFF", loaded=False)).diagnosis.kind == "never_loaded"
    assert result_of(arms("a", "EEE")).diagnosis is None
    assert result_of(arms("a", "PPP")).diagnosis is None


def test_undecided_says_whether_to_run_more_or_to_mend_errors():
    assert "--until-settled" in result_of(arms("a", "PPF", "FFP")).diagnosis.advice
    assert "errors" in result_of(arms("a", "PPP", "FEE")).diagnosis.advice


def test_each_assertion_has_its_own_diagnosis():
    def graded(arm, statuses):
        checks = [check(status, f"b{n}", f"Step {n}") for n, status in enumerate(statuses)]
        return [trial("a", arm, *checks, number=number) for number in (1, 2, 3)]

    result = result_of(graded("skilled", "PPFF") + graded("baseline", "FPFP"))
    assert [each.diagnosis.kind for each in result.checks] == ["helps", "saturated", "both_fail", "hurts"]


def test_a_screening_judge_makes_a_diagnosis_provisional():
    trials = [
        trial("a", arm, check(status, screening=True), number=number)
        for arm, status in (("skilled", "P"), ("baseline", "F"))
        for number in (1, 2, 3)
    ]
    assert result_of(trials).diagnosis.provisional


def test_a_scenario_is_not_retired_on_checks_that_were_never_graded():
    checks = check("P", "m1", tier="machine"), check("S", skip="not_asked")
    trials = [trial("a", arm, *checks, number=n) for arm in ("skilled", "baseline") for n in (1, 2, 3)]
    diagnosis = result_of(trials).diagnosis
    assert diagnosis.kind == "undecided"
    assert "skipped" in diagnosis.advice


def test_a_negative_control_that_fails_is_not_a_skill_that_never_loaded():
    control = ScenarioInfo(id="a", query="Hello", negative=True, exempt=True)
    assert result_of([trial("a", "skilled", trigger("F"), skills_loaded=("pay",))], control).diagnosis is None

import pytest

from skilljudge.analysis.baseline import baseline_verdict
from skilljudge.core.results.records import CheckResult, TrialResult, trial_status

CHECKS = {
    "f": [{"status": "fail"}, {"status": "error"}],
    "p": [{"status": "pass"}, {"status": "skipped", "skip": "not_applicable"}],
    "e": [{"status": "pass"}, {"status": "error"}],
    "o": [{"status": "pass"}, {"status": "unverified"}],
    "s": [{"status": "pass"}, {"status": "skipped", "skip": "missing_tool"}],
    "k": [{"status": "pass"}, {"status": "fail", "skilled_only": True}],
    "l": [{"status": "fail", "screening": True}],
}


def trial(letter):
    checks = [CheckResult(id=f"b{n}", tier="behavior", text="", **more) for n, more in enumerate(CHECKS[letter])]
    status = trial_status(checks)
    return TrialResult(
        key="", scenario="s", arm="baseline", agent="a", ending="completed", status=status, checks=checks
    )


@pytest.mark.parametrize(
    ("trials", "asked", "verdict", "provisional", "broken"),
    [
        ("fff", 3, "discriminates", False, False),
        ("ffffp", 5, "discriminates", False, False),
        ("fffpp", 5, "undecided", False, False),
        ("fffee", 5, "discriminates", False, False),
        ("fffoo", 5, "undecided", False, True),
        ("ffffo", 5, "discriminates", False, False),
        ("pppo", 4, "undecided", False, True),
        ("ooo", 3, "undecided", False, True),
        ("ppp", 3, "saturated", False, False),
        ("kkk", 3, "saturated", False, False),
        ("pps", 3, "undecided", False, False),
        ("ffe", 3, "undecided", False, True),
        ("ff", 3, "undecided", False, True),
        ("ff", 2, "discriminates", True, False),
        ("fe", 2, "undecided", False, True),
        ("p", None, "saturated", True, False),
        ("ffl", 3, "discriminates", True, False),
        ("fffl", 4, "discriminates", False, False),
        ("", 3, "undecided", False, True),
    ],
)
def test_one_side_must_lead_by_three_among_the_counted_trials(trials, asked, verdict, provisional, broken):
    found = baseline_verdict([trial(letter) for letter in trials], asked)
    assert (found.verdict, found.provisional, found.broken) == (verdict, provisional, broken)

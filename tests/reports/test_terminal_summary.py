import re

import pytest

from skilljudge.analysis.summary import summarize
from skilljudge.core.events import Usage
from skilljudge.core.results.records import ScenarioInfo
from skilljudge.reports import wording
from skilljudge.reports.console import open_console
from skilljudge.reports.terminal_summary import print_summary
from tests.support.graded import arms, check, info_for, trial


def printed(capsys, trials, *scenarios, verbose=True, **fields):
    print_summary(open_console(), summarize(info_for(trials, *scenarios, **fields), trials), verbose)
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) <= 80
    return out


def test_one_trial_takes_one_line(capsys):
    assert printed(capsys, arms("a", "P")).strip() == "Skilled    1 passed, 0 failed, 0 errors"


def test_each_diagnosis_comes_with_its_counts_and_what_to_do(capsys):
    out = " ".join(printed(capsys, arms("easy", "PPP", "PPPE") + arms("good", "PPP", "FFF")).split())
    assert "The agent passes without the skill. Retire it, or sharpen it" in out
    assert "easy skilled 3/3; baseline 3/3, 1 error" in out
    assert "Lift +50 points" in out
    assert "too small to show a difference" in out


@pytest.mark.parametrize("verbose", [False, True])
def test_a_scenario_that_fails_in_both_arms_is_not_said_to_discriminate(capsys, verbose):
    out = printed(capsys, arms("hard", "FFF", "FFF"), verbose=verbose)
    assert "The agent fails with the skill and without it." in out and "discriminates" not in out


@pytest.mark.parametrize("verbose", [False, True])
def test_a_figure_that_rules_nothing_out_is_not_printed(capsys, verbose):
    out = printed(capsys, arms("a", "PPP", "FFF"), verbose=verbose)
    assert "-100" not in out and "Gain" not in out
    assert "100% with the skills and 0% without" in out


def test_a_lift_over_enough_scenarios_keeps_its_interval(capsys):
    trials = [one for id in "abcdef" for one in arms(id, "PPP", "FFF")]
    assert re.search(r"Lift +\+100 points \(\+\d+ to \+100\)", printed(capsys, trials, verbose=False))


def test_a_baseline_run_lists_its_verdicts_and_what_was_exempt(capsys):
    control = ScenarioInfo(id="control", query="Hello", negative=True, exempt=True)
    out = printed(capsys, arms("a", "", "F") + arms("b", "", "P"), control, command="baseline", baseline_trials=1)
    assert "fails without the skill, so these can show what it adds.\n  a (provisional)" in out
    assert "passes without the skill, so these show nothing of it.\n  b (provisional)" in out
    assert "Exempt     control" in out


def test_names_cannot_drive_the_terminal(capsys):
    trials = arms("a\x1b[2J[red]", "F", "F", loaded=False, agent="x\x07") + arms("b", "", "F", agent="y\x9b")
    out = printed(capsys, trials)
    assert not {"\x1b", "\x07", "\x9b"} & set(out)
    assert "[red]" in out


def test_an_unknown_price_is_said_to_be_unknown(capsys):
    assert "cost unknown" in printed(capsys, arms("a", "P", usage=Usage(100, 0, 5)))
    assert "$0.25 or more" in printed(capsys, arms("a", "P", usage=Usage(cost_usd=0.25)) + arms("b", "P"))


def test_skill_use_and_reward_are_shown_when_checks_call_for_them(capsys):
    verifier = check("F", "verifier", tier="machine", details={"reward": 0.5})
    trials = [trial("a", "skilled", check("P", facet="compliance"), check("F", "b2", facet="boundary"), verifier)]
    out = " ".join(printed(capsys, [*trials, trial("b", "skilled", check("E", "verifier"))]).split())
    assert "Skill-Use skilled: 0.70 (compliance 1.00, boundary 0.00)" in out
    assert "50.0 with errors left out, 25.0 with errors as zero" in out


def test_rounding_never_says_all_or_none():
    assert [wording.percent(rate) for rate in (0, 0.001, 0.999, 1)] == ["0%", "1%", "99%", "100%"]

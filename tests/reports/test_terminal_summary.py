from skilljudge.analysis.summary import summarize
from skilljudge.core.events import Usage
from skilljudge.core.results.records import ScenarioInfo
from skilljudge.reports import wording
from skilljudge.reports.console import open_console
from skilljudge.reports.terminal_summary import print_summary
from tests.support.graded import arms, check, info_for, trial


def printed(capsys, trials, *scenarios, **fields):
    print_summary(open_console(), summarize(info_for(trials, *scenarios, **fields), trials))
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) <= 80
    return out


def test_one_trial_takes_one_line(capsys):
    assert printed(capsys, arms("a", "P")).strip() == "Skilled    1 passed, 0 failed, 0 errors"


def test_each_diagnosis_comes_with_its_counts_and_what_to_do(capsys):
    out = " ".join(printed(capsys, arms("easy", "PPP", "PPPE") + arms("good", "PPP", "FFF")).split())
    assert "Saturated. Retire it, or sharpen it" in out
    assert "easy skilled 3/3; baseline 3/3, 1 error" in out
    assert "Lift +50 points" in out
    assert "too small to show a difference" in out


def test_a_baseline_run_lists_its_verdicts_and_what_was_exempt(capsys):
    control = ScenarioInfo(id="control", query="Hello", negative=True, exempt=True)
    out = printed(capsys, arms("a", "", "F") + arms("b", "", "P"), control, command="baseline", baseline_trials=1)
    assert "discriminates  a (provisional)" in out
    assert "saturated      b (provisional)" in out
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

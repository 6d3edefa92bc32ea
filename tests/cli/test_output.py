"""What a run prints: failures, a line for the rest, and one next step that works."""

import shlex

import pytest
import typer

from skilljudge.cli.app import build_app
from tests.support.judges import LoopbackJudge
from tests.support.suite import ASSERTION, GOOD, Replaying, fair_judge, scenario

pytestmark = pytest.mark.slow


@pytest.fixture
def agent(monkeypatch):
    scenario()
    with LoopbackJudge(fair_judge) as judge:
        judge.point_at(monkeypatch)
        yield Replaying()


def follow(cli, done):
    assert done.stdout.count("\nNext ") == 1
    words = shlex.split(done.stdout.splitlines()[-1])
    return cli(*words[next(place for place, word in enumerate(words) if word.endswith("skilljudge")) + 1 :])


def test_a_pass_takes_a_line_and_a_failure_comes_last_with_only_its_failed_check(cli, agent):
    scenario("a-failing", checks=[{"type": "contains", "value": "Fraction"}])
    done = cli("run")
    assert done.stdout.startswith('PASS  money/round\n\nFAIL  a-failing\n  fail       r1  Has "Fraction"')
    assert ASSERTION not in done.stdout
    assert "Wrote" in follow(cli, done).stdout
    full = cli("run", "--verbose").stdout
    assert ASSERTION in full and GOOD[:20] in full


@pytest.mark.parametrize("flags", [(), ("--verbose",)])
def test_a_tier_that_is_off_is_left_out(cli, agent, flags):
    out = cli("run", "--tiers", "trigger", *flags).stdout
    assert "PASS" in out and "skipped" not in out and "b1" not in out


def test_a_check_that_could_not_be_graded_is_named_with_its_reason(cli, agent):
    scenario(model="big")
    out = cli("run").stdout
    assert out.startswith("PASS  money/round  (u1 skipped)\n")
    assert 'Skipped    1 check: the key "model" is not supported' in out


def test_after_a_pass_the_next_step_adds_only_the_baseline(cli, agent):
    compared = follow(cli, cli("run", "--trials", "2"))
    assert "The skill helps." in compared.stdout and "FAIL" not in compared.stdout
    assert sorted(agent.launches) == ["baseline"] * 2 + ["skilled"] * 2


def test_after_an_error_the_next_step_redoes_it(cli, agent):
    agent.plays(skilled="crash good")
    broken = cli("run")
    assert broken.returncode == 3 and broken.stdout.startswith("ERROR  money/round\n  error ")
    assert follow(cli, broken).returncode == 0


def test_the_worst_diagnosis_gives_the_next_step(cli, agent):
    agent.plays(baseline="unaided")
    assert "Next       money/round: Retire it, or sharpen it" in cli("run", "--baseline").stdout


def test_help_has_each_flag_once_and_the_everyday_ones_first(cli):
    shown = cli("run", "--help").stdout
    everyday = shown.partition("Everyday:\n")[2].partition("\n\n")[0]
    assert "--against" in everyday and "--rootfs" not in everyday and everyday.count("\n  -") < 10
    starts = [line.partition("  ")[0].replace(",", "").split() for line in shown.split("\n  ") if line.startswith("-")]
    flags = [one.opts[0] for one in typer.main.get_command(build_app()).commands["run"].params if "-" in one.opts[0]]
    assert [flag for flag in flags if sum(flag in start for start in starts) != 1] == []

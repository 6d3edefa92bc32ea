"""Nothing is concluded that an open check could overturn."""

import itertools
import random

import pytest

from skilljudge.analysis.baseline import trials_to_settle
from skilljudge.analysis.gates import compare, fail_under, regression_gate
from skilljudge.analysis.summary import summarize
from tests.support.graded import arms, check, info_for, trial, trigger


def suite(*letters, **fields):
    """Each scenario's letters are its skilled trials, a slash, and its baseline."""
    return [each for n, own in enumerate(letters) for each in arms(f"s{n}", *own.split("/"), **fields)]


def summary_of(trials):
    return summarize(info_for(trials), trials)


def conclusions(letters):
    """What is said with certainty. The baseline's letters also stand for an earlier run's."""
    now, earlier = suite(*letters), suite(*(own.split("/")[1] for own in letters))
    summary = summary_of(now)
    found = {
        "lift": summary.agents[0].lift.effect,
        "floor": fail_under(summary, 0.6).verdict,
        "against": regression_gate(compare(info_for(now), now, info_for(earlier), earlier), None).verdict,
    }
    for scenario, result in summary.results():
        found[scenario.id, "verdict"] = result.baseline
        found[scenario.id, "diagnosis"] = result.diagnosis.kind
    return {name: value for name, value in found.items() if value != "undecided"}


@pytest.mark.parametrize(
    ("fields", "outcome", "status"),
    [
        ({"status": "unverified"}, "partly graded", "error"),
        ({"status": "skipped", "skip": "unreadable", "judge": "local"}, "partly graded", "error"),
        ({"status": "skipped", "skip": "unsupported", "judge": "local"}, "partly graded", "error"),
        (
            {"status": "skipped", "skip": "unreadable", "tier": "machine", "details": {"open": True}},
            "partly graded",
            "error",
        ),
        ({"status": "skipped", "skip": "not_asked"}, "pass", "pass"),
        ({"status": "skipped", "skip": "not_applicable", "judge": "local"}, "pass", "pass"),
        ({"status": "error"}, "error", "error"),
    ],
)
def test_what_the_judge_left_open_counts_and_what_the_user_left_out_does_not(fields, outcome, status):
    found = trial("a", "skilled", trigger("P"), check(**fields))
    assert (found.outcome, found.status) == (outcome, status)
    assert trial("a", "skilled", trigger("F"), check(**fields)).outcome == "fail"


def test_a_pass_that_was_stored_with_an_unread_assertion_is_partly_graded():
    assert trial("a", "skilled", trigger("P"), check("S", skip="unreadable"), status="pass").partly_graded


def test_a_rate_runs_from_all_open_checks_failing_to_all_passing():
    (agent,) = summary_of(suite("PUUFE/FFUU")).agents
    assert (agent.skilled.trials.range, agent.skilled.trials.broken) == ((0.25, 0.75), 1)
    assert agent.skilled.checks.range == (5 / 8, 7 / 8)
    assert (agent.lift.range, agent.lift.lift, agent.lift.normalized_gain) == ((-0.25, 0.75), 0, None)


def test_a_judge_that_never_fails_anything_proves_nothing_by_what_it_left_open():
    assert conclusions(["PPPUUU/PPPUUU"] * 12) == {}
    assert conclusions(["UUU/UUU"] * 12) == {}
    # Every skilled trial was confirmed, so the gates rest on nothing that is open.
    assert conclusions(["PPP/UUU"] * 12) == {"floor": "pass", "against": "pass"}


def test_what_open_checks_cannot_overturn_is_still_concluded():
    found = conclusions(["PPPPU/FFFFU"] * 12)
    assert (found["lift"], found["floor"], found["s0", "verdict"]) == ("helps", "pass", "discriminates")
    assert found["s0", "diagnosis"] == "helps"


@pytest.mark.parametrize("seed", range(40))
def test_a_conclusion_holds_however_the_open_checks_come_out(seed):
    rng = random.Random(seed)
    rates = rng.choices([0.05, 0.5, 0.95], k=2)
    text = " ".join("/".join("".join("PF"[rng.random() > p] for _ in range(5)) for p in rates) for _ in range(6))
    places = rng.sample([place for place, letter in enumerate(text) if letter in "PF"], 3)

    def concluded(letters):
        changed = dict(zip(places, letters, strict=True))
        return conclusions("".join(changed.get(place, letter) for place, letter in enumerate(text)).split())

    said = concluded("UUU")
    for letters in itertools.product("PF", repeat=3):
        assert said.items() <= concluded(letters).items()


@pytest.mark.parametrize(("letters", "more"), [("PPP", 0), ("PPPU", 1), ("PPPPU", 0), ("PUU", 3), ("PUUU", 0)])
def test_trials_go_on_while_open_checks_could_undo_the_lead(letters, more):
    assert trials_to_settle(arms("a", letters)) == more


def test_no_skill_is_credited_where_none_loaded():
    def run(**fields):
        statuses = {"skilled": "P", "baseline": "F"}
        return summary_of([trial(id, arm, check(own), **fields) for id in "abcdefgh" for arm, own in statuses.items()])

    summary = run(tool_calls=1)
    result = summary.scenarios[0].agents[0]
    assert [result.diagnosis.kind, result.checks[0].diagnosis.kind] == ["never_loaded"] * 2
    assert (summary.agents[0].lift.effect, summary.agents[0].lift.uncredited) == ("undecided", True)
    assert summary_of(suite(*["P/F"] * 8, loaded=False)).agents[0].lift.effect == "undecided"
    assert run(tool_calls=1, skills_loaded=("pay",)).agents[0].lift.effect == "helps"
    assert run(tool_calls=None).agents[0].lift.effect == "helps"  # such a transcript cannot show a load

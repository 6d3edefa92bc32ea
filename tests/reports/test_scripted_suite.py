"""From launches to the reports, with an agent that replays transcripts and a scripted judge."""

import json
from pathlib import Path

import pytest

import skilljudge
from skilljudge.reports.wording import DIAGNOSES
from tests.support.judges import LoopbackJudge
from tests.support.streams import load, say
from tests.support.suite import BAD, Replaying, fair_judge, scenario

# What the agent prints in the three trials of each arm.
PLAYS = {
    "both_fail": ("misled misled misled", "bad bad bad"),
    "helps": ("good good good", "bad bad bad"),
    "hurts": ("misled misled misled", "unaided unaided unaided"),
    "never_loaded": ("bad bad bad", "bad bad bad"),
    "saturated": ("good good good", "unaided unaided unaided"),
    "undecided": ("good misled good", "bad unaided bad"),
}


@pytest.mark.slow
def test_a_scripted_suite_produces_each_diagnosis(cli, monkeypatch):
    agent = Replaying()
    agent.stream("misled", load("money"), say(BAD))
    with LoopbackJudge(fair_judge) as judge:
        judge.point_at(monkeypatch)
        for kind, (skilled, baseline) in PLAYS.items():
            scenario(kind, query=f"Round the amounts of {kind}.")
            agent.plays(skilled=skilled, baseline=baseline)
            skilljudge.run(kind, baseline=True, trials=3, out="run")
    document = json.loads(cli("report", "run", "--json", "--format", "markdown").stdout)
    results = {each["id"]: each["agents"][0] for each in document["scenarios"]}
    assert {id: result["diagnosis"]["kind"] for id, result in results.items()} == {kind: kind for kind in DIAGNOSES}
    assert all(result["checks"][-1]["diagnosis"] == result["diagnosis"] for result in results.values())
    assert "| hurts | 0/3 | 3/3 | saturated | skill hurts |" in Path(document["output"]).read_text()

from pathlib import Path

import pytest

import skilljudge
from tests.support.streams import call, claude_stream, load, say
from tests.support.suite import GOOD, Replaying, scenario

VALUE = "warehouse-7f3a9c1e55d2"


@pytest.mark.parametrize("setting", ['pass_env = ["DEPOT"]', f'env = {{ DEPOT = "{VALUE}" }}'])
def test_a_given_value_in_a_transcript_that_is_handed_in_reaches_no_judge_and_no_file(judge, cli, monkeypatch, setting):
    monkeypatch.setenv("DEPOT", VALUE)
    Replaying()
    with Path("skilljudge.toml").open("a") as config:
        config.write(setting)
    scenario(checks=[{"type": "matches", "pattern": "depot \\S+"}])
    steps = load("money"), call("Bash", {"command": "env"}, f"DEPOT={VALUE}"), say(f"In depot {VALUE}. {GOOD}")
    claude_stream("runs/money/round.jsonl", *steps)

    run = skilljudge.grade("runs")
    for format in ("html", "csv", "skill-creator"):
        assert cli("report", "--format", format, "--json").returncode == 0

    assert run.exit_code == 0 and "In depot [redacted]" in judge.requests[0].prompt
    assert VALUE not in judge.requests[0].prompt
    assert not [
        file for file in Path(".skilljudge").rglob("*") if file.is_file() and VALUE.encode() in file.read_bytes()
    ]
    (quote,) = run.trials[0].checks[-1].evidence
    assert (quote.start, quote.end) == (0, len(f"In depot {VALUE}. {GOOD}"))

import json
from collections import Counter
from pathlib import Path
from random import Random

from skilljudge.transcripts.extract.extraction import read_facts

SAMPLE = 50  # rows of each label


def test_real_runs_that_a_strong_model_passes_are_not_failed_and_passes_have_quotes(cli, corpus):
    suite = corpus / "real-suite"
    done = cli("grade", suite / "transcripts", "--scenarios", suite / "scenarios", "--json", timeout=900)
    trials = json.loads(done.stdout)["trials"]
    assert len(trials) == 9
    assert {check["status"] for trial in trials for check in trial["checks"] if check["tier"] == "trigger"} == {"pass"}
    judged = [(trial, check) for trial in trials for check in trial["checks"] if check["tier"] == "behavior"]
    assert len(judged) == 36
    assert {check["status"] for _, check in judged} <= {"pass", "unverified", "skipped"}
    passes = [(trial, check) for trial, check in judged if check["status"] == "pass"]
    assert len(passes) >= 4
    for trial, check in passes:
        events = read_facts(suite / trial["transcript"]).events
        assert check["evidence"]
        for span in check["evidence"]:
            assert events[span["event"]].kind in ("message", "tool_call", "file")
            assert events[span["event"]].text[span["start"] : span["end"]] == span["quote"]


def test_on_real_skill_evals_it_passes_many_true_assertions_and_few_false_ones(cli, corpus):
    """Half of the sample is labelled fail, so neither passing all nor passing none will do."""
    rows = (corpus / "labels" / "skill-evals.jsonl").read_text(encoding="utf-8").strip().split("\n")
    Random(0).shuffle(rows)
    halves = [[row for row in rows if json.loads(row)["label"] is label][:SAMPLE] for label in (True, False)]
    Path("sample.jsonl").write_text("\n".join(halves[0] + halves[1]), encoding="utf-8")
    found = json.loads(cli("calibrate", "sample.jsonl", "--judge", "local", "--json", timeout=900).stdout)
    verdicts = Counter((result["label"], result["status"]) for result in found["judges"][0]["results"])
    assert verdicts[True, "pass"] >= SAMPLE * 0.35
    assert verdicts[False, "pass"] <= SAMPLE * 0.2
    assert verdicts[True, "fail"] == 0

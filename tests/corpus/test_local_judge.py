import json

import pytest

from skilljudge.transcripts.extract.extraction import read_facts


def test_real_runs_are_graded_with_quotes_and_the_chinese_one_is_not_guessed_at(cli, corpus):
    suite = corpus / "real-suite"
    done = cli("grade", suite / "transcripts", "--scenarios", suite / "scenarios", "--json", timeout=900)
    trials = json.loads(done.stdout)["trials"]
    assert len(trials) == 9
    assert {check["status"] for trial in trials for check in trial["checks"] if check["tier"] == "trigger"} == {"pass"}
    judged = [(trial, check) for trial in trials for check in trial["checks"] if check["tier"] == "behavior"]
    passes = [(trial, check) for trial, check in judged if check["status"] == "pass"]
    assert len(passes) > len(judged) * 2 / 3
    for trial, check in passes:
        events = read_facts(suite / trial["transcript"]).events
        assert check["evidence"]
        for span in check["evidence"]:
            assert events[span["event"]].kind in ("message", "tool_call", "file")
            assert events[span["event"]].text[span["start"] : span["end"]] == span["quote"]
    chinese = [check for trial, check in judged if "chinese" in trial["scenario"] and check["status"] != "pass"]
    assert chinese
    assert all(check["status"] == "skipped" and "only English" in check["reason"] for check in chinese)


@pytest.mark.parametrize("name", ["realsumm", "nq301"])
def test_a_sample_of_labels_stays_near_its_published_figure(cli, corpus, name):
    """The sets with long answers take minutes, and are left to `benchmarks.local_judge`."""
    found = json.loads(
        cli("calibrate", corpus / "labels" / f"{name}.jsonl", "--limit", 80, "--json", timeout=900).stdout
    )
    assert found["balanced_accuracy"] > 0.7

import json
from pathlib import Path

import pytest

from skilljudge.core.errors import InputError
from skilljudge.core.events import Usage
from skilljudge.reports.skill_creator import write
from tests.support.graded import arms, report_of
from tests.support.streams import call, claude_stream, say

OUT = Path("out")


def read(path):
    return json.loads((OUT / path).read_text())


def test_the_workspace_has_the_layout_and_figures_that_its_readers_expect():
    written = call("Write", {"file_path": "../../up.ts", "content": "sign()"}, "ok")
    path = claude_stream("t.jsonl", written, say("Signed.")).absolute()
    trials = arms("pay/a", "PP", "FP", usage=Usage(100, 0, 20), seconds=3, transcript=str(path))
    write(report_of(Path("run"), trials), OUT)
    grading = read("eval-1-pay-a/without_skill/run-1/grading.json")
    expected = [{"text": "Signs the payment", "passed": False, "evidence": ""}]
    assert grading["expectations"] == grading["assertion_results"] == expected
    assert grading["summary"] == {"passed": 0, "failed": 1, "total": 1, "pass_rate": 0}
    assert read("eval-1-pay-a/with_skill/run-2/timing.json")["total_tokens"] == 120
    assert read("eval-1-pay-a/with_skill/eval_metadata.json")["prompt"] == "Do pay/a"
    outputs = OUT / "eval-1-pay-a/with_skill/run-1/outputs"
    assert sorted(file.read_text() for file in outputs.iterdir()) == ["Signed.", "sign()"]
    benchmark = read("benchmark.json")
    assert benchmark["run_summary"]["delta"] == {"pass_rate": "+0.50", "time_seconds": "+0.0", "tokens": "+0"}
    assert benchmark["run_summary"]["without_skill"]["pass_rate"] == {"mean": 0.5, "stddev": 0.7071, "min": 0, "max": 1}
    assert benchmark["metadata"]["timestamp"] == "2026-01-02T03:04:05Z"


def test_a_broken_trial_has_no_file_and_an_unknown_figure_is_not_zero():
    write(report_of(Path("run"), arms("a", "EP")), OUT)
    assert [path.parent.name for path in OUT.rglob("grading.json")] == ["run-2"]
    assert list(read("benchmark.json")["run_summary"]["with_skill"]) == ["pass_rate"]
    assert "could not be measured: 1" in read("benchmark.json")["notes"][0]


def test_an_earlier_export_is_replaced_but_anyone_elses_results_are_kept():
    write(report_of(Path("first"), arms("a", "PPP")), OUT)
    write(second := report_of(Path("second"), arms("b", "F")), OUT)
    assert len(list(OUT.rglob("grading.json"))) == 1
    Path("theirs/eval-1-x").mkdir(parents=True)
    with pytest.raises(InputError, match="did not write"):
        write(second, Path("theirs"))
    assert Path("theirs/eval-1-x").exists()


def test_each_agent_gets_a_workspace():
    write(report_of(Path("run"), arms("a", "P") + arms("a", "F", agent="codex:big")), OUT)
    assert sorted(path.parent.name for path in OUT.rglob("benchmark.json")) == ["1-claude", "2-codex-big"]

"""Real runs, as a terminal shows them."""

import pytest

from tests.support.judges import LoopbackJudge, pass_all


@pytest.mark.parametrize(("judge", "outcome"), [("local", "PARTLY GRADED"), ("openai:judge", "PASS")])
def test_nine_real_runs_print_in_40_lines(cli, corpus, monkeypatch, judge, outcome):
    suite = corpus / "real-suite"
    with LoopbackJudge(pass_all) as scripted:
        scripted.point_at(monkeypatch)
        done = cli("grade", suite / "transcripts", "--scenarios", suite / "scenarios", "--judge", judge, timeout=900)
    lines = (done.stdout + done.stderr).splitlines()
    assert sum(line.startswith(outcome) for line in lines) == 9, done.stdout
    assert sum(max(1, -(-len(line) // 80)) for line in lines) <= 40, done.stdout  # as 80 columns wrap them

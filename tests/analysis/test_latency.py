from skilljudge.analysis.economics import Latency, latency
from skilljudge.core.results.records import TrialResult


def trial(seconds, status="pass"):
    return TrialResult(
        key="k", scenario="s", arm="skilled", agent="a", ending="completed", status=status, seconds=seconds
    )


def test_latency_leaves_out_errors():
    broken = trial(900, "error")
    assert latency([*map(trial, range(1, 20)), trial(20, "fail"), broken]) == Latency(20, 10.5, 19)
    assert latency([broken]) is None

import pytest

from tests.support.judges import LoopbackJudge
from tests.support.suite import Replaying, fair_judge, scenario


@pytest.fixture
def judge(monkeypatch):
    with LoopbackJudge(fair_judge) as server:
        yield server.point_at(monkeypatch)


@pytest.fixture
def agent(judge):
    """A suite of one skill and one scenario, whose agent does well with the skill and badly without."""
    scenario()
    return Replaying()

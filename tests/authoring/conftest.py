import pytest

from tests.support.authoring import KeywordModel


@pytest.fixture
def writer(monkeypatch):
    with KeywordModel() as server:
        server.point_at(monkeypatch)
        yield server

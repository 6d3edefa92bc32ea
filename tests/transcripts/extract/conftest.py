import pytest

from skilljudge.transcripts.extract.extraction import read_facts
from tests.support.streams import claude_stream


@pytest.fixture
def facts_of(project):
    return lambda *steps, **options: read_facts(claude_stream(project / "run.jsonl", *steps, **options))

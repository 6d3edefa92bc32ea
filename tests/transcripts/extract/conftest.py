import pytest

from skilljudge.transcripts.extract.extraction import extract_skills, read_facts
from tests.support.streams import claude_stream


@pytest.fixture
def facts_of(project):
    """Each case also holds the quick pass, which `usage` takes, to the skill uses of the whole one."""

    def read(*steps, **options):
        facts = read_facts(claude_stream(project / "run.jsonl", *steps, **options))
        assert extract_skills(facts.transcript).skill_uses == facts.skill_uses
        return facts

    return read

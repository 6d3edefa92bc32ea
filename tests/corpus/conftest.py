"""Checks against other people's data, which lies beside the repository and is never committed."""

import pytest

from tests.support.environment import REPO, missing


@pytest.fixture(scope="session")
def corpus():
    folder = REPO.parent / "shared" / "corpus"
    return folder if folder.is_dir() else missing("the corpus")

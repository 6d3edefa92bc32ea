"""Two ways to make a user's path absolute."""

import os
from pathlib import Path


def absolute(path: Path) -> Path:
    """The path from the root, with links left as they are."""
    return Path(os.path.normpath(path.absolute()))


def real(path: Path) -> Path:
    """Where the path leads. Unlike `Path.resolve`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))

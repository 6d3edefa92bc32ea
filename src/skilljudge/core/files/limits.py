"""Limits on the shape of a document, far above real use."""

from pathlib import Path
from typing import Any

from skilljudge.core.errors import InputError

MAX_DEPTH = 100
MAX_ALIASED_SIZE = 10_000_000  # characters that YAML aliases may add to a document


def too_deep(path: Path, line: int | None = None) -> InputError:
    return InputError(f"nested deeper than the limit of {MAX_DEPTH} levels", path, line)


def check_depth(value: Any, path: Path) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    raise too_deep(path)

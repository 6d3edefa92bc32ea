"""Tells the author of an agent skill whether the skill works, with proof."""

from typing import TYPE_CHECKING, Any

from skilljudge.core.errors import InputError, SkilljudgeError

if TYPE_CHECKING:
    from skilljudge.api import Run, baseline, grade, list_scenarios, run, show

__all__ = ["InputError", "Run", "SkilljudgeError", "baseline", "grade", "list_scenarios", "run", "show"]


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'skilljudge' has no attribute {name!r}")
    from skilljudge import api

    return getattr(api, name)

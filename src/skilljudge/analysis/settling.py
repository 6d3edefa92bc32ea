"""The stopping rule: go on until one outcome is far enough ahead of the other."""

from skilljudge.analysis.baseline import LEAD


def settled(passes: int, failures: int) -> bool:
    """Whether passes or failures lead by three. Errors count as neither."""
    return abs(passes - failures) >= LEAD

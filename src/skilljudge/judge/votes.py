"""Several verdicts on one assertion as one: the majority of those that were verified."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from skilljudge.core.results.outcome import Outcome


def is_settled(votes: Sequence[Outcome], remaining: int) -> bool:
    """Whether the votes still to come could not change the verdict."""
    first, second, *_ = [*sorted(_count(votes).values(), reverse=True), 0, 0]
    return first - second > remaining


def tally(votes: Sequence[Outcome]) -> Outcome:
    """The majority's verdict, with every vote in its details. A tie is `unverified`."""
    if len(votes) == 1:
        return votes[0]
    counts = _count(votes)
    split = ", ".join(f"{n} {status}" for status, n in Counter(map(_name, votes)).most_common())
    if not counts:
        outcome = min(votes, key=lambda vote: ("error", "unverified", "skipped").index(vote.status))
    elif not is_settled(votes, 0):
        judges = ", ".join(dict.fromkeys(vote.judge or "" for vote in votes))
        outcome = replace(Outcome.unverified(f"the votes are tied: {split}"), judge=judges)
    else:
        name = counts.most_common(1)[0][0]
        outcome = min((vote for vote in votes if _name(vote) == name), key=lambda vote: vote.screening)
        firm = [vote for vote in votes if not vote.screening]
        stands_without_screening = is_settled(firm, 0) and _count(firm).most_common(1)[0][0] == name
        reason = outcome.reason if counts[name] == len(votes) else f"{outcome.reason} (votes: {split})".strip()
        outcome = replace(outcome, reason=reason, screening=not stands_without_screening)
    return outcome.with_details(votes=[vote.status for vote in votes], voters=[vote.judge for vote in votes])


def _name(vote: Outcome) -> str:
    return "not_applicable" if vote.skip == "not_applicable" else vote.status


def _count(votes: Sequence[Outcome]) -> Counter[str]:
    return Counter(name for name in map(_name, votes) if name in ("pass", "fail", "not_applicable"))

"""How a description is chosen, and when it may be called better.

The unit is the query, not the trial: a model that loads a skill for a query tends to do so every time, so more trials
of one query say little about the next. Candidates are compared on one half of the queries. Only the winner meets the
other half, and only once, so that the interval is not that of the luckiest of several.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Protocol

from skilljudge.analysis.rates import Interval, paired_interval
from skilljudge.core.results.cache import digest
from skilljudge.core.scenario import Scenario

Rates = Mapping[str, float]  # for each query's id, the share of its trials in which the skill did as it should


class Trials(Protocol):
    async def rates(self, descriptions: Sequence[str], queries: Sequence[Scenario]) -> list[Rates]:
        """For each description."""

    async def losses(self, description: str, controls: Sequence[Scenario], neighbours: bool) -> list[str]:
        """A sentence for each of these controls, and of the neighbours' queries, that may do worse with it."""


@dataclass
class Candidate:
    description: str
    rate: float  # on the queries that it is chosen on
    losses: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class HeldOut:
    description: str
    queries: int
    before: float
    after: float
    interval: Interval  # of the gain


@dataclass
class Search:
    """It is filled in as it goes, so that a run which is stopped still shows what was found."""

    rate: float | None = None  # of today's description, on the queries that candidates are chosen on
    candidates: list[Candidate] = field(default_factory=list)
    held_out: HeldOut | None = None
    better: str | None = None

    async def carry_out(
        self,
        queries: Sequence[Scenario],
        current: Rates,
        propose: Callable[[Sequence[Scenario]], Awaitable[Sequence[str]]],
        trials: Trials,
    ) -> None:
        choosing, held = split(queries)
        self.rate = _mean(current, choosing)
        if self.rate == 1:
            return
        descriptions = await propose(choosing)
        rates = await trials.rates(descriptions, choosing)
        self.candidates = [Candidate(text, _mean(own, choosing)) for text, own in zip(descriptions, rates, strict=True)]
        self.candidates.sort(key=lambda candidate: (-candidate.rate, len(candidate.description)))
        for candidate in self.candidates:
            if candidate.rate <= self.rate:
                return
            candidate.losses = await trials.losses(candidate.description, _controls(choosing), neighbours=True)
            if not candidate.losses:
                await self._prove(candidate, held, current, trials)
                return

    async def _prove(self, candidate: Candidate, held: Sequence[Scenario], current: Rates, trials: Trials) -> None:
        (rates,) = await trials.rates([candidate.description], held)
        interval = paired_interval([rates[query.id] - current[query.id] for query in held])
        self.held_out = HeldOut(candidate.description, len(held), _mean(current, held), _mean(rates, held), interval)
        if interval.low > 0:
            candidate.losses = await trials.losses(candidate.description, _controls(held), neighbours=False)
            if not candidate.losses:
                self.better = candidate.description


def split(queries: Sequence[Scenario]) -> tuple[list[Scenario], list[Scenario]]:
    """Those to choose on, and those held out. Each kind is halved, by nothing but its text."""
    ordered = sorted(queries, key=lambda query: (query.negative, query.source is None, digest(query.query)))
    return ordered[::2], ordered[1::2]


def _controls(queries: Sequence[Scenario]) -> list[Scenario]:
    return [query for query in queries if query.negative]


def _mean(rates: Rates, queries: Sequence[Scenario]) -> float:
    return fmean(rates[query.id] for query in queries)

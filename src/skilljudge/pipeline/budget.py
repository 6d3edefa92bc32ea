"""`--max-cost`: nothing is started that the money left is not expected to cover."""

import asyncio

from skilljudge.core.events import Usage
from skilljudge.core.results.records import TrialResult
from skilljudge.llm.base import is_unpriced


class Budget:
    def __init__(self, limit: float | None) -> None:
        self._limit = limit
        self._spent, self._priced, self._open = 0.0, 0, 0
        self._unpriced = 0  # trials that were stopped early, and wait for the first known cost
        self._changed = asyncio.Event()
        self.refusal: str | None = None

    @property
    def needs_a_whole_trial(self) -> bool:
        """So far each was stopped before its cost was stated, and only one that runs to its end can price them."""
        return self._unpriced > 0

    def has_money(self) -> bool:
        if self._limit is not None and self.refusal is None and self._spent >= self._limit:
            self.refusal = f"--max-cost was reached: ${self._spent:.4g} spent of ${self._limit:g}"
        return self.refusal is None

    async def reserve(self) -> bool:
        """Wait until a launch may start, or say that none will. Until a cost is known, trials go one at a time."""
        while self._limit is not None and self.has_money():
            if not self._open or (self._priced and self._spent * (1 + self._open / self._priced) < self._limit):
                break
            self._changed.clear()
            await self._changed.wait()
        self._open += self.refusal is None
        return self.refusal is None

    def settle(self, trial: TrialResult | None) -> None:
        """Close a reservation with what its trial cost."""
        self._open -= 1
        self._changed.set()
        if trial is None or self._limit is None:
            return
        self.charge(trial.judge_usage)
        self.charge(trial.user_usage)  # the judge's model plays the user
        if trial.usage.cost_usd is not None:
            self._spent += trial.usage.cost_usd * (1 + self._unpriced)
            self._priced += 1 + self._unpriced
            self._unpriced = 0
        elif trial.stopped_early and self._priced:  # some CLIs count tokens only at the end of a turn
            self._spent += self._spent / self._priced
            self._priced += 1
        elif trial.stopped_early:
            self._unpriced += 1
        elif trial.ending in ("completed", "limit", "unknown"):
            self.refusal = (
                f"--max-cost cannot be kept, because the cost of {trial.agent} is unknown. "
                f'Give its price under [prices."{trial.model or "MODEL"}"] in skilljudge.toml'
            )

    def charge(self, judging: Usage) -> None:
        self._spent += judging.cost_usd or 0
        if self._limit is not None and is_unpriced(judging):
            self.refusal = (
                "--max-cost cannot be kept, because the cost of the judge is unknown. "
                'Give its price under [prices."MODEL"] in skilljudge.toml, with that model named in --judge; '
                "or leave --max-cost out"
            )

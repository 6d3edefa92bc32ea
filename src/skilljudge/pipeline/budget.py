"""`--max-cost`: no launch starts that the money left is not expected to cover."""

import asyncio

from skilljudge.core.results.records import TrialResult


class Budget:
    def __init__(self, limit: float | None) -> None:
        self._limit = limit
        self._spent, self._priced, self._open = 0.0, 0, 0
        self._changed = asyncio.Event()
        self.refusal: str | None = None

    async def reserve(self) -> bool:
        """Wait until a launch may start, or say that none will. Until a cost is known, trials go one at a time."""
        while self._limit is not None and self.refusal is None:
            if self._spent >= self._limit:
                self.refusal = f"--max-cost was reached: ${self._spent:.4g} spent of ${self._limit:g}"
            elif not self._open or (self._priced and self._spent * (1 + self._open / self._priced) < self._limit):
                break
            else:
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
        self._spent += (trial.usage.cost_usd or 0) + (trial.judge_usage.cost_usd or 0)
        if trial.usage.cost_usd is not None:
            self._priced += 1
        elif trial.ending in ("completed", "limit", "unknown"):
            self.refusal = (
                f"--max-cost cannot be kept, because the cost of {trial.agent} is unknown. "
                f'Give its price under [prices."{trial.model or "MODEL"}"] in skilljudge.toml'
            )

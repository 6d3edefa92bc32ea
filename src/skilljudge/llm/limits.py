"""How many requests are in flight: fewer when the provider pushes back, and more again when it stops."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_REGAINED_BY_SUCCESS = 0.25


class Limiter:
    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._taken = 0
        self._cuts = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self, urgent: bool = False) -> AsyncIterator[int]:
        """Waits for a turn, and yields the ticket that `throttled` takes. An urgent caller goes first."""
        turn = asyncio.get_running_loop().create_future()
        (self._waiting.appendleft if urgent else self._waiting.append)(turn)
        self._admit()
        try:
            await turn
            yield self._cuts
        finally:
            if turn.done() and not turn.cancelled():
                self._taken -= 1
                self._admit()

    def succeeded(self) -> None:
        self._limit = min(self._most, self._limit + _REGAINED_BY_SUCCESS)

    def throttled(self, ticket: int) -> None:
        """Halves the limit, once for all the requests that were in flight together."""
        if ticket == self._cuts:
            self._cuts += 1
            self._limit = max(1.0, self._limit / 2)

    def _admit(self) -> None:
        while self._waiting and self._taken < int(self._limit):
            if not (turn := self._waiting.popleft()).cancelled():
                self._taken += 1
                turn.set_result(None)

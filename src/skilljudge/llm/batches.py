"""Requests gathered into a provider's batches. A batch outlives the command, which collects it when run again."""

import asyncio
import hashlib
import logging
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import orjson

from skilljudge.core.errors import FatalError
from skilljudge.llm.base import Json, Reply
from skilljudge.llm.provider import EVERY_ITEM, BatchResults, Provider
from skilljudge.llm.retries import Failure, NotFound, QueueFull, Retrier, Transient

log = logging.getLogger(__name__)

T = TypeVar("T")

QUIET_SECONDS = 1.0
FIRST_POLL_SECONDS = 1.0
_LONGEST_POLL_SECONDS = 60.0
_SUBMISSIONS = 3
_ITEM_OVERHEAD = 200


class Store(Protocol):
    def get(self, key: str) -> Any: ...
    def put(self, key: str, value: Any) -> None: ...
    def delete(self, key: str) -> None: ...


@dataclass(frozen=True)
class _Item:
    body: Json
    size: int
    batch: asyncio.Future[str]


class Batcher:
    def __init__(self, provider: Provider, retrier: Retrier, store: Store) -> None:
        self._provider, self._retrier, self._store = provider, retrier, store
        self._gathered: dict[str, _Item] = {}
        self._polls: dict[str, asyncio.Task[BatchResults]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._answered: set[str] = set()
        self._outstanding: set[str] = set()
        self._submitting = asyncio.Lock()
        self._most_bytes = provider.batch_bytes
        self._one_at_a_time = False  # the account's queue was found to be full

    async def send(self, body: Json, sample: int) -> Reply:
        """The reply to one request, from the batch that already has it or else from the next one."""
        data = orjson.dumps([self._provider.name, self._provider.url, sample, body])
        id = hashlib.sha256(data).hexdigest()
        batch = None if id in self._answered else self._store.get(_key(id))
        self._outstanding.add(id)
        submissions = 0
        while True:
            if not batch:
                batch = await asyncio.shield(self._gather(id, body, len(data) + _ITEM_OVERHEAD))
                submissions += 1
            if batch not in self._polls:
                self._polls[batch] = self._start(self._poll(batch))
            results = await asyncio.shield(self._polls[batch])
            self._answered.add(id)
            self._outstanding.discard(id)
            try:
                return self._read(id, results)
            except QueueFull:  # it was never tried, and the next batch is smaller
                self._one_at_a_time = True
                submissions = max(0, submissions - 1)
            except Transient as failure:
                if submissions == _SUBMISSIONS:
                    raise Failure(f"no reply in {_SUBMISSIONS} batches ({failure})") from None
            self._outstanding.add(id)
            batch = None

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        # A command that was stopped will retrace its steps, so it needs even the replies that led to no verdict.
        if not self._outstanding:
            for id in self._answered:
                self._store.delete(_key(id))

    def _read(self, id: str, results: BatchResults) -> Reply:
        result = results.get(id) or results.get(EVERY_ITEM) or Transient("the batch ended without this request")
        if isinstance(result, FatalError):
            self._store.delete(_key(id))
            raise self._retrier.stop(str(result))
        if isinstance(result, Failure):
            raise result
        return self._provider.reply(result)

    def _gather(self, id: str, body: Json, size: int) -> asyncio.Future[str]:
        if not self._gathered:
            self._start(self._submit_when_quiet())
        return self._gathered.setdefault(id, _Item(body, size, asyncio.get_running_loop().create_future())).batch

    async def _submit_when_quiet(self) -> None:
        seen = 0
        while seen != len(self._gathered):
            seen = len(self._gathered)
            await asyncio.sleep(QUIET_SECONDS)
        gathered, self._gathered = self._gathered, {}
        async with self._submitting:
            while gathered:
                if self._one_at_a_time and self._polls:
                    await asyncio.wait(self._polls.values())
                items, alone = self._first_that_fit(gathered), self._one_at_a_time
                try:
                    try:
                        batch = await self._submit(items)
                    except QueueFull as refusal:
                        self._make_smaller(items, alone, refusal)
                        continue
                except Exception as error:  # it belongs to the callers, who would otherwise wait for ever
                    for id in items:
                        future = gathered.pop(id).batch
                        future.set_exception(error)
                        future.exception()  # a caller that was cancelled never reads it
                else:
                    self._polls[batch] = self._start(self._poll_ours(batch, items, alone))
                    for id in items:
                        gathered.pop(id).batch.set_result(batch)

    def _make_smaller(self, refused: dict[str, _Item], alone: bool, refusal: QueueFull) -> None:
        """The limit on what may wait is in tokens, differs by account, and covers all of its batches together."""
        if alone and len(refused) == 1:
            cause = f"its batch queue has no room for even one request ({refusal}). Wait, or leave out --batch."
            raise self._retrier.stop(cause)
        self._one_at_a_time = True
        self._most_bytes = min(self._most_bytes, sum(item.size for item in refused.values()) // 2)

    async def _submit(self, items: dict[str, _Item]) -> str:
        async def submit() -> str:
            try:
                return await self._provider.submit({id: item.body for id, item in items.items()})
            except NotFound as error:
                raise FatalError(f"{error}. If it has no batch API, leave out --batch.") from None

        batch = await self._retrier.call(submit)
        for id in items:
            self._store.put(_key(id), batch)
        return batch

    def _first_that_fit(self, gathered: dict[str, _Item]) -> dict[str, _Item]:
        items: dict[str, _Item] = {}
        size = 0
        for id, item in gathered.items():
            size += item.size
            if items and (len(items) == self._provider.batch_items or size > self._most_bytes):
                break
            items[id] = item
        return items

    async def _poll_ours(self, batch: str, items: dict[str, _Item], alone: bool) -> BatchResults:
        """OpenAI takes a batch that is over the limit, and fails it afterwards."""
        results = await self._poll(batch)
        if isinstance(refusal := results.get(EVERY_ITEM), QueueFull):
            self._make_smaller(items, alone, refusal)
        return results

    async def _poll(self, batch: str) -> BatchResults:
        async def collect() -> BatchResults | None:
            try:
                return await self._provider.collect(batch)
            except NotFound:
                return {EVERY_ITEM: Transient(f"the server no longer has batch {batch}")}

        wait = FIRST_POLL_SECONDS
        while (results := await self._retrier.call(collect)) is None:
            log.warning("Waiting for batch %s, which can take a day. If stopped, the same command collects it.", batch)
            await asyncio.sleep(wait)
            wait = min(wait * 1.5, _LONGEST_POLL_SECONDS)
        return results

    def _start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        return task


def _key(id: str) -> str:
    return f"batch-1:{id}"

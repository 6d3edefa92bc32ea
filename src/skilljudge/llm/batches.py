"""Requests gathered into a provider's batches. A batch outlives the command, which collects it when run again."""

import asyncio
import hashlib
import logging
from collections.abc import Coroutine, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import orjson

from skilljudge.core.errors import FatalError
from skilljudge.llm.base import Json, Reply
from skilljudge.llm.provider import EVERY_ITEM, BatchResults, Provider
from skilljudge.llm.retries import Failure, NotFound, Retrier, Transient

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
        for items in self._within_limits(gathered):
            try:
                batch = await self._submit(items)
            except Exception as error:  # it belongs to the callers, who would otherwise wait for ever
                for item in items.values():
                    item.batch.set_exception(error)
                    item.batch.exception()  # a caller that was cancelled never reads it
            else:
                for item in items.values():
                    item.batch.set_result(batch)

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

    def _within_limits(self, gathered: dict[str, _Item]) -> Iterator[dict[str, _Item]]:
        items: dict[str, _Item] = {}
        size = 0
        for id, item in gathered.items():
            if items and (len(items) == self._provider.batch_items or size + item.size > self._provider.batch_bytes):
                yield items
                items, size = {}, 0
            items[id] = item
            size += item.size
        yield items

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

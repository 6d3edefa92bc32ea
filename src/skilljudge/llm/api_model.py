"""A model behind a provider's API, asked for one structured reply."""

import logging
from dataclasses import replace

from skilljudge.core.config import Config
from skilljudge.core.events import Usage
from skilljudge.llm.anthropic_api import Anthropic
from skilljudge.llm.base import Reply, Request, cost_of
from skilljudge.llm.batches import Batcher, Store
from skilljudge.llm.openai_api import OpenAI
from skilljudge.llm.provider import Provider
from skilljudge.llm.retries import CutOff, Failure, Rejected, Retrier, TooLong

log = logging.getLogger(__name__)

PROVIDERS: dict[str, type[Provider]] = {"anthropic": Anthropic, "openai": OpenAI}

_MORE_ROOM = (1, 3, 9)
_BATCH_PRICE = 0.5
_CONTEXT_SIZES = [2**power for power in range(9, 18)]
_SMALLEST_USUAL_CONTEXT = 2000


def provider_for(spec: str, timeout: float) -> Provider:
    """The provider that `anthropic:MODEL` or `openai:MODEL` names."""
    name, _, model = spec.partition(":")
    return PROVIDERS[name](model, timeout)


def _check_all_was_read(request: Request, reply: Reply) -> None:
    """Some servers cut a prompt to their context and answer as usual. Only their count of its tokens shows it."""
    read, text = reply.usage.input_tokens or 0, request.system + request.text
    fills_a_context = any(abs(read - size) <= 4 for size in _CONTEXT_SIZES) and len(text) > 4.5 * read
    # A word is at least a token. A count below any usual context is a placeholder, or leaves out a cached prefix.
    is_too_few = read >= _SMALLEST_USUAL_CONTEXT and read < max(0.9 * len(text.split()), len(text) / 12)
    if fills_a_context or is_too_few:
        raise Failure(
            f"the server read only {read} tokens of a prompt of {len(text)} characters. "
            f"Give it a larger context, or set context_tokens = {read} under [judging]"
        )


class ApiModel:
    """With a store for their ids, requests go in batches."""

    def __init__(self, provider: Provider, config: Config, concurrency: int, batches: Store | None = None) -> None:
        self.identity = provider.url
        self._provider, self._config = provider, config
        self._retrier = Retrier(provider.name, concurrency)
        self._batcher = Batcher(provider, self._retrier, batches) if batches else None
        self._plain = False

    async def ask(self, request: Request, bill: list[Usage]) -> str:
        lengths = []
        for factor in _MORE_ROOM:
            reply = await self._in_a_form_it_takes(replace(request, max_tokens=request.max_tokens * factor))
            bill.append(self._priced(reply))
            _check_all_was_read(request, reply)
            if reply.stop == "refused":
                raise Failure("the model refused to answer")
            if reply.stop == "context_full":
                raise TooLong("the reply ran past the model's context")
            if reply.stop == "broken":
                raise Failure(f'the reply ended with the stop reason "{reply.stop_reason}"')
            if reply.stop in ("done", "unstated"):  # a reply that is not whole is no JSON, so it shows
                # Held to a schema, a model may never close its thinking, and the server files the whole reply there.
                return reply.text.strip() or reply.thinking
            lengths.append(reply.usage.output_tokens or 0)
        if 0 < lengths[-1] <= lengths[0]:
            raise CutOff(f"the reply was cut off at {lengths[-1]} tokens, however much room it was given")
        raise Failure(f"the reply was cut off, even at {request.max_tokens * _MORE_ROOM[-1]} tokens")

    async def close(self) -> None:
        if self._batcher:
            await self._batcher.close()
        await self._provider.close()

    async def _in_a_form_it_takes(self, request: Request) -> Reply:
        """Servers word their refusal of a schema in too many ways to recognise, so any rejection is tried without."""
        if self._plain:
            return await self._send(request, plain=True)
        try:
            return await self._send(request, plain=False)
        except Rejected as rejection:
            try:
                reply = await self._send(request, plain=True)
            except Rejected:
                raise rejection from None
        self._plain = True
        log.warning("%s takes no JSON schema, so the format is only asked for in words.", self._provider.name)
        return reply

    async def _send(self, request: Request, plain: bool) -> Reply:
        body = self._provider.body(request, plain)
        if self._batcher:
            return await self._batcher.send(body, request.sample)

        async def attempt() -> Reply:
            return self._provider.reply(await self._provider.post(body))

        return await self._retrier.call(attempt)

    def _priced(self, reply: Reply) -> Usage:
        if reply.usage == Usage():  # the server states no use, which must not read as a free request
            return Usage(cached_tokens=0)
        cost = cost_of(self._provider.model, reply.usage, self._config, reply.cache_writes)
        return replace(reply.usage, cost_usd=cost and cost * (_BATCH_PRICE if self._batcher else 1))

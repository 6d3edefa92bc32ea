"""`api:PROVIDER:MODEL`: a model, its tools and a loop, with no harness between them."""

import asyncio
import logging
import os
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from skilljudge.agents.api.chats import CHATS, Move
from skilljudge.agents.api.shelf import Shelf
from skilljudge.agents.api.stream import Stream
from skilljudge.agents.base import Agent, Environment, Recording, Stop, Trial
from skilljudge.agents.tools.toolbox import Toolbox
from skilljudge.core.errors import FatalError, InputError, suggest
from skilljudge.core.readiness import Readiness
from skilljudge.llm.api_model import provider_for
from skilljudge.llm.base import Reply
from skilljudge.llm.failures import Failure, TooLong, Transient
from skilljudge.llm.provider import Provider
from skilljudge.llm.retries import Retrier

log = logging.getLogger(__name__)

DEFAULT_MAX_TURNS = 50
_ROLE = "You are an assistant. Use the tools that you have where they help with the user's request."
_CUT_SHORT = {"cut_off": "the reply reached the limit on output tokens", "context_full": "the model's context is full"}


class Api(Agent):
    def readiness(self) -> Readiness:
        return self._provider().readiness(str(self.spec))

    def version(self) -> str | None:
        sdk = self._provider().sdk
        return f"{sdk} {version(sdk)}"

    async def run(self, trial: Trial, environment: Environment, out: Recording) -> Stop:
        provider, scenario = self._provider(), trial.scenario
        out.secrets.learn({name: os.environ.get(name) for name in provider.key_variables})
        if scenario.environment.files or scenario.environment.setup:
            log.warning("The api agent has no tools for the workspace, so it cannot see a scenario's files.")
        await out.import_off_the_clock(provider.sdk)
        if scenario.tools.bundles and find_spec("skillware"):
            await out.import_off_the_clock("skillware.core.loader")
        loop = _Loop(trial, environment.folders.workspace, out, provider)
        try:
            async with asyncio.timeout(trial.timeout - out.elapsed):
                stop = await loop.converse()
        except TimeoutError:
            stop = loop.timed_out()
        finally:
            await provider.close()
        return loop.toolbox.review(stop)

    def _provider(self) -> Provider:
        name, _, model = (self.spec.model or "").partition(":")
        if name not in CHATS or not model:
            hint = f" {suggest(name, CHATS)}" if model else ""
            raise InputError(f"it should be api:anthropic:MODEL or api:openai:MODEL.{hint}")
        return provider_for(f"{name}:{model}", self.config.idle_timeout)


class _Loop:
    def __init__(self, trial: Trial, workspace: Path, out: Recording, provider: Provider) -> None:
        self._trial, self._out, self._provider = trial, out, provider
        self.toolbox = Toolbox(trial, out)
        self._shelf = Shelf(trial.arm.skills, workspace, trial.agent.skills_folder)
        system = "\n\n".join(filter(None, (_ROLE, self._shelf.catalog, self.toolbox.guidance)))
        self._chat = CHATS[provider.sdk](provider.model, system, self.toolbox.bundles, self._shelf.tools)
        self._stream = Stream(
            out, trial.agent.config, workspace, provider.model, [skill.name for skill in self._shelf.skills]
        )
        self._retrier = Retrier(provider.name, 1)
        self._retrying: Transient | None = None

    async def converse(self) -> Stop:
        async for _, text in self._trial.turns(self._out):
            self._stream.start_turn()
            self._chat.say(text)
            try:
                stop = await self._take_turn()
            except TooLong as error:
                stop = Stop("limit" if self._stream.replies else "error", f"the model's context is full ({error})")
            except Failure as error:
                stop = Stop("error", str(error), rate_limited=bool(self._retrying and self._retrying.throttled))
            except FatalError as error:
                stop = Stop("error", str(error), fatal=True)
            self._stream.end_turn(stop)
            if stop.ending != "completed":
                break
        return stop

    def timed_out(self) -> Stop:
        reason = f"timed out after {self._trial.timeout:g} s"
        if self._retrying:
            return Stop("interrupted", f"{reason}: {self._retrying}", rate_limited=self._retrying.throttled)
        return Stop("interrupted", reason)

    async def _take_turn(self) -> Stop:
        most = self._trial.max_turns or DEFAULT_MAX_TURNS
        for _ in range(most):
            reply, move = await self._retrier.call(self._ask)
            ids = self._stream.reply(reply, move)
            if reply.stop in _CUT_SHORT:  # its calls may be cut short too, so they are not made
                return Stop("limit", _CUT_SHORT[reply.stop])
            if not move.calls:
                return Stop("completed")
            results = []
            for id, call in zip(ids, move.calls, strict=True):
                answer = self._shelf.call(call.name, call.arguments) or await self.toolbox.call(
                    call.name, call.arguments
                )
                self._stream.result(id, answer)
                results.append((call, answer))
            self._chat.answer(results)
        return Stop("limit", f"reached the limit of {most} turns")

    async def _ask(self) -> tuple[Reply, Move]:
        if self._retrying:
            self._stream.retried(str(self._retrying))
        self._retrying = None
        try:
            payload = await self._provider.post(self._chat.body())
            reply = self._provider.reply(payload)
            try:
                return reply, self._chat.hear(payload)
            except (LookupError, TypeError, AttributeError):
                raise Transient("the server's reply is garbled") from None
        except Transient as error:
            self._retrying = error
            raise

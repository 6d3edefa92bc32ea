import asyncio

from skilljudge.llm import retries
from skilljudge.llm.retries import Limiter, Retrier, Transient


def test_concurrency_backs_off_under_a_rate_limit_and_recovers(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0)
    in_flight, seen = 0, []

    async def send():
        nonlocal in_flight
        in_flight += 1
        seen.append(in_flight)
        refused = len(seen) <= 300 and in_flight > 4
        for _ in range(10):
            await asyncio.sleep(0)
        in_flight -= 1
        if refused:
            raise Transient("slow down", throttled=True)
        return "done"

    async def run():
        retrier = Retrier("model", 32)
        return await asyncio.gather(*(retrier.call(send) for _ in range(600)))

    assert asyncio.run(run()) == ["done"] * 600
    assert max(seen[:32]) == 32
    assert max(seen[100:300]) <= 8
    assert max(seen[300:]) == 32


def test_a_cancelled_caller_leaves_no_slot_taken():
    async def run():
        limiter = Limiter(1)

        async def hold(seconds):
            async with limiter.slot():
                await asyncio.sleep(seconds)
            return "done"

        holding, waiting, last = (asyncio.create_task(hold(seconds)) for seconds in (60, 60, 0))
        await asyncio.sleep(0)
        holding.cancel()
        waiting.cancel()
        return await asyncio.wait_for(last, 30)

    assert asyncio.run(run()) == "done"

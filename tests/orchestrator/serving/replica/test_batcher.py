import asyncio
import threading
from dataclasses import dataclass, field

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.serving.replica import batcher as batching
from orchestrator.serving.replica.batcher import Batcher, Overloaded


@dataclass(frozen=True)
class Doubling:
    """An item is its own number of tokens. Zero fails its batch."""

    weight: int = 1
    seen: list = field(default_factory=list, compare=False)
    gate: threading.Semaphore | None = field(default=None, compare=False)

    def run(self, items):
        self.seen.append(items)
        assert self.gate is None or self.gate.acquire(timeout=60)
        return [2 * item * item // item for item in items]


def submit(batcher, task, items):
    return asyncio.create_task(batcher.submit(task, items, items))


async def started(task, batches):
    while len(task.seen) < batches:
        await asyncio.sleep(0.001)


@given(
    st.lists(st.tuples(st.sampled_from([1, 4]), st.lists(st.integers(0, 30), min_size=1, max_size=6), st.booleans()))
)
def test_each_request_gets_its_own_results_whatever_its_neighbours_do(requests):
    tasks = {weight: Doubling(weight) for weight in (1, 4)}

    async def scenario():
        batcher = Batcher(40, lambda batch: None)
        replies = [submit(batcher, tasks[weight], items) for weight, items, _ in requests]
        for reply, (_, _, abandoned) in zip(replies, requests, strict=True):
            await asyncio.sleep(0)
            if abandoned:
                reply.cancel()
        results = await asyncio.gather(*replies, return_exceptions=True)
        assert (batcher.waiting_requests, batcher.waiting_tokens) == (0, 0)
        return results

    for (_, items, abandoned), result in zip(requests, asyncio.run(scenario()), strict=True):
        if not abandoned:
            assert isinstance(result, ZeroDivisionError) if 0 in items else result == [2 * item for item in items]
    assert all(len(batch) == 1 or sum(batch) * weight <= 40 for weight, task in tasks.items() for batch in task.seen)


def test_abandoned_requests_are_not_worked_on_and_wedge_nothing():
    task = Doubling(gate=threading.Semaphore(0))

    async def scenario():
        batcher = Batcher(10, lambda batch: None)
        running = submit(batcher, task, [9, 9, 9])
        await started(task, 1)
        waiting = [submit(batcher, task, [size]) for size in range(1, 5)]
        await asyncio.sleep(0)
        for reply in (running, *waiting):
            reply.cancel()
        sixth = submit(batcher, task, [6])
        task.gate.release(9)
        return await sixth

    assert asyncio.run(scenario()) == [12]
    assert task.seen == [[9], [6]]


@pytest.mark.parametrize("weight", [1, 2])
def test_a_long_request_holds_up_a_short_one_for_one_batch(weight):
    long = Doubling(gate=threading.Semaphore(0))
    short = Doubling(weight, long.seen)

    async def scenario():
        batcher = Batcher(10, lambda batch: None)
        first = submit(batcher, long, [5] * 20)
        await started(long, 1)
        second = submit(batcher, short, [3])
        await asyncio.sleep(0)
        long.gate.release(99)
        await asyncio.gather(first, second)

    asyncio.run(scenario())
    assert 3 in long.seen[1]


def test_clients_that_ask_again_stay_in_one_batch_and_a_lone_one_never_waits(monkeypatch):
    monkeypatch.setattr(batching, "LINGER_SHARE", 1e9)
    monkeypatch.setattr(batching, "MAX_LINGER_SECONDS", 3600)

    async def scenario(clients):
        task, batcher = Doubling(), Batcher(100, lambda batch: None)

        async def client(number):
            for _ in range(3):
                await batcher.submit(task, [1], [1])
                await asyncio.sleep(0.01 * number)

        await asyncio.wait_for(asyncio.gather(*map(client, range(clients))), 60)
        return list(map(len, task.seen))

    assert asyncio.run(scenario(4)) == [4, 4, 4]
    assert asyncio.run(scenario(1)) == [1, 1, 1]


def test_the_queue_is_bounded_in_tokens_but_no_single_request_fills_it():
    task = Doubling(2, gate=threading.Semaphore(0))

    async def scenario():
        batcher = Batcher(10, lambda batch: None)
        replies = [submit(batcher, task, [5] * 100)]
        await started(task, 1)
        batcher.check_room(10**9)
        replies += [submit(batcher, task, [5] * 2) for _ in range(11)]
        await asyncio.sleep(0)
        batcher.check_room(20)  # 80 of the first, 220 of the others, and room for 320
        with pytest.raises(Overloaded):
            batcher.check_room(21)
        task.gate.release(999)
        await asyncio.gather(*replies)

    asyncio.run(scenario())

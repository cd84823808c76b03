import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.dataset import batches as batching
from workers.dataset.batches import BatchPlan, split_evenly

LENGTHS = np.random.default_rng(0).integers(3, 40, 3000)


def plan(lengths=LENGTHS, batch_tokens=500, seed=1, sizes=None, weights=None, by_length=True):
    lengths = np.asarray(lengths)
    return BatchPlan(lengths, lengths, batch_tokens, seed, sizes or [len(lengths)], weights, by_length)


def epoch(batches, number=0):
    return [batches.batch(number * batches.steps_per_epoch + step + 1) for step in range(batches.steps_per_epoch)]


@given(st.lists(st.integers(1, 300), min_size=1, max_size=60), st.integers(1, 400), st.integers(0, 3), st.booleans())
def test_an_epoch_has_every_pair_once_and_no_empty_batch(lengths, batch_tokens, number, by_length):
    batches = epoch(plan(lengths, batch_tokens, by_length=by_length), number)
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(map(len, batches))


def test_batches_hold_the_asked_tokens_of_similar_length():
    batches = epoch(plan())
    assert all(abs(LENGTHS[batch].sum() - 500) <= LENGTHS.max() + 5 for batch in batches)
    assert LENGTHS.sum() / sum(len(batch) * LENGTHS[batch].max() for batch in batches) > 0.9


def test_batches_not_by_length_hold_the_asked_tokens_of_all_lengths():
    batches = epoch(plan(by_length=False))
    assert all(abs(LENGTHS[batch].sum() - 500) <= LENGTHS.max() + 5 for batch in batches)
    assert np.mean([LENGTHS[batch].std() for batch in batches]) > 0.9 * LENGTHS.std()


def test_a_batch_depends_only_on_seed_and_step():
    walked = plan()
    in_order = [walked.batch(step).tolist() for step in range(1, 400)]
    assert [plan().batch(step).tolist() for step in (399, 5, 200)] == [in_order[398], in_order[4], in_order[199]]
    assert plan(seed=2).batch(5).tolist() != in_order[4]
    assert in_order[0] != in_order[walked.steps_per_epoch]


@given(st.lists(st.integers(1, 50), min_size=1, max_size=40), st.integers(1, 5), st.integers(1, 200))
def test_ranks_get_equally_many_micro_batches_that_make_up_the_batch(lengths, ranks, micro_tokens):
    dealt = plan(lengths).deal(np.arange(len(lengths)), ranks, micro_tokens)
    assert len(dealt) == ranks
    assert len({len(parts) for parts in dealt}) == 1
    assert sorted(index for parts in dealt for part in parts for index in part) == list(range(len(lengths)))


@given(st.lists(st.integers(1, 50), min_size=1, max_size=40), st.integers(1, 5))
def test_halving_gives_more_micro_batches_until_each_is_one_pair(lengths, ranks):
    planned, batch, tokens = plan(lengths), np.arange(len(lengths)), 10**6
    while half := planned.halved(batch, ranks, tokens):
        before, after = (len(planned.deal(batch, ranks, each)[0]) for each in (tokens, half))
        assert before < after <= 2 * before
        tokens = half
    assert max(len(part) for parts in planned.deal(batch, ranks, tokens) for part in parts) == 1


def test_micro_batches_keep_to_their_size():
    dealt = plan().deal(np.arange(1000), 2, 800)
    assert max(LENGTHS[part].sum() for parts in dealt for part in parts) <= 800 + LENGTHS.max()


def test_weights_are_sampling_shares_and_a_large_corpus_is_seen_whole():
    mixed = plan(sizes=[2900, 100], weights=[1, 3])
    drawn = np.concatenate([batch for number in range(4) for batch in epoch(mixed, number)])
    assert (drawn >= 2900).mean() == pytest.approx(0.75)
    assert len(set(drawn.tolist())) == 3000


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
@pytest.mark.parametrize(
    ("weights", "starts"),
    [
        (None, [[1213, 1564, 510, 648], [397, 2242, 1874, 2609], [930, 1768, 2759, 343]]),
        ([1, 3], [[2433, 851, 2929, 2929], [2984, 2968, 2976, 2982], [2984, 2968, 2909, 1874]]),
    ],
)
def test_a_seed_and_step_give_the_batch_that_stored_runs_resume_with(monkeypatch, dtype, weights, starts):
    """Recorded from version 0.1.0."""
    monkeypatch.setattr(batching, "BLOCK_PAIRS", 700)
    source, target = np.random.default_rng(0).integers(3, 40, (2, 3000)).astype(dtype)
    batches = BatchPlan(source, target, 500, 7, [2900, 100], weights)
    assert [batches.batch(step)[:4].tolist() for step in (1, 100, 1000)] == starts


def test_planning_an_epoch_takes_a_few_bytes_a_pair(monkeypatch):
    monkeypatch.setattr(batching, "BLOCK_PAIRS", 1000)
    lengths = np.random.default_rng(0).integers(3, 60, 300_000, np.int16)
    tracemalloc.start()
    try:
        batches = plan(lengths, 5000)
        batches.batch(1)
        batches.batch(batches.steps_per_epoch + 1)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 5 * len(lengths) and peak < 9 * len(lengths)


def test_one_huge_cost_leaves_no_part_empty():
    assert split_evenly(np.array([1, 1000, 1, 1]), 3).tolist() == [0, 1, 2, 4]

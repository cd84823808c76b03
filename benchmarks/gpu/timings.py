"""Training beside a plain `nn.Transformer` loop and the bare matrix product, and translation."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from statistics import median
from typing import Any

import torch
from torch._dynamo.utils import counters

import workers
from benchmarks.gpu.bench import Bench, Run, first_network
from benchmarks.gpu.checks import compilations
from benchmarks.interleaving import Contender, per_second, ratios, take_turns
from benchmarks.plain_loop import PlainLoop
from workers.dataset.prepared import PreparedData
from workers.models.networks import save_model

ROUNDS = 3
RATE = 1e-4
# For `base` on one H100.
TARGETS = {"tokens_per_second": 500_000, "times_the_plain_loop": 2}


def timed(bench: Bench, work: Callable[[], object], amount: float) -> Contender:
    def finished() -> None:
        work()
        bench.wait()

    bench.wait()
    return per_second(finished, amount)


def product(bench: Bench) -> dict[str, Any]:
    """TFLOP/s in bf16, for large square matrices and for the first feed-forward product of a `base` step."""

    def rate(rows: int, inner: int, columns: int) -> float:
        x, weight = (torch.randn(n, inner, dtype=torch.bfloat16, device=bench.device) for n in (rows, columns))
        twenty = timed(bench, lambda: [(x @ weight.T).shape for _ in range(20)], 20 * 2 * rows * inner * columns / 1e12)
        return median(take_turns({"product": twenty}, ROUNDS)["product"])

    shapes = {"large": (8192, 8192, 8192), "feed_forward": (25_600, 512, 2048)}
    return {f"{name}_teraflops": rate(*(n // 64 if bench.is_small else n for n in s)) for name, s in shapes.items()}


def _plain_epoch(bench: Bench, run: Run, steps: range) -> Callable[[], None]:
    """On the same batches, which it too gets whole if they fit. Its sentences are looked up beforehand."""
    loop = PlainLoop(run.plan.model, bench.device, bf16=run.stepper.engine.dtype == torch.bfloat16)
    feed, tokens = run.feed, run.stepper.micro_batch_tokens
    while True:
        dealt = {step: feed.batches.deal(feed.batches.batch(step), 1, tokens)[0] for step in steps}
        batches = [[feed.sentences(part, step) for part in parts] for step, parts in dealt.items()]

        def epoch(batches: Any = batches) -> None:
            for batch in batches:
                loop.step(batch)

        try:
            epoch()
            return epoch
        except torch.OutOfMemoryError:
            if not (tokens := feed.batches.halved(feed.batches.batch(1), 1, tokens) or 0):
                raise


def training(bench: Bench, preset: str) -> dict[str, Any]:
    """A round is an epoch of Multi30k, in the preset's batches."""
    counters.clear()
    started, run = time.perf_counter(), bench.start(bench.plan(preset, timed=True))
    steps, losses = range(1, 1 + (2 if bench.is_small else run.feed.batches.steps_per_epoch)), list[float | None]()

    def epoch() -> None:
        losses.extend(run.stepper.take(step, RATE).loss for step in steps)

    for _ in range(2):  # a larger shape makes the graphs before it go
        epoch()
    result: dict[str, Any] = {"warm_up_seconds": time.perf_counter() - started}
    result |= {} if bench.is_small else {"reserved_gigabytes": torch.cuda.memory_reserved() / 1e9}
    pairs = [run.feed.batches.batch(step) for step in steps]
    tokens = sum(map(run.feed.target_tokens, pairs))
    contenders = {"ours": timed(bench, epoch, tokens), "plain": timed(bench, _plain_epoch(bench, run, steps), tokens)}
    rates = take_turns(contenders, ROUNDS, warm_up=False)
    data = PreparedData.at(run.plan.data_folder)
    source, target = float(data.source.lengths.mean()), float(data.target.lengths.mean())
    result |= {
        "tokens_per_second": median(rates["ours"]),
        "plain_tokens_per_second": median(rates["plain"]),
        "times_the_plain_loop": median(ratios(rates["ours"], rates["plain"])),
        "teraflops": median(rates["ours"]) * run.plan.model.training_flops(source, target) / target / 1e12,
        "rounds": rates,
        "micro_batches": len(run.feed.batches.deal(pairs[0], 1, run.stepper.micro_batch_tokens)[0]),
        "notices": run.notices,
    }
    if preset == "base" and not bench.is_small:
        result["reaches_the_h100_targets"] = {name: result[name] >= wanted for name, wanted in TARGETS.items()}
    first, last = losses[0], losses[-len(steps)]  # of the same batch
    has_learned = None not in losses and first is not None and last is not None and (bench.is_small or last < first)
    return result | compilations(run) | {"holds": {"has_learned": has_learned}}


def launches(bench: Bench) -> dict[str, Any]:
    """What the host does in one step of `base`. On a CPU there is nothing to count."""
    run = bench.start(bench.plan("base", timed=True))
    for _ in range(2):
        run.stepper.take(1, RATE)
    with warnings.catch_warnings(record=True) as waits:
        warnings.simplefilter("always")
        if not bench.is_small:
            torch.cuda.set_sync_debug_mode("warn")
            waits.clear()  # it warns that it is a prototype
        run.stepper.take(1, RATE)
        if not bench.is_small:
            torch.cuda.set_sync_debug_mode("default")
    places = [f"{each.filename}:{each.lineno}" for each in waits if each.category is UserWarning]
    with torch.profiler.profile() as profile:
        run.stepper.take(1, RATE)
        bench.wait()
    events = profile.key_averages()
    calls = {event.key: event.count for event in events if event.key.startswith("cu") and "Launch" in event.key}
    kernels = [event for event in events if event.device_type == torch.autograd.DeviceType.CUDA]
    slowest = sorted(kernels, key=lambda event: -event.self_device_time_total)[:20]
    return {
        "waits": places,
        "launches": calls,
        "slowest_kernels_ms": [[event.key[:100], event.self_device_time_total / 1000] for event in slowest],
        "holds": {"one_wait": len(places) <= 1},
    }


def translation(bench: Bench) -> dict[str, Any]:
    """Sentences a second from raw text, with a beam of 4. `base` has random weights, and writes as much as it reads."""
    plan = bench.plan("base", "decode.extra_length=0", timed=True)
    data, folder = PreparedData.at(plan.data_folder), bench.folder / "untrained"
    network = first_network(replace(plan, model=replace(plan.model, vocab_size=data.tokenizer.size)))
    save_model(folder, network, data.tokenizer, plan.decode, plan.directions, {})
    model = workers.load(folder, bench.device_type, "pytorch")
    sources = [each.source for each in plan.held_out(data, "dev")]

    def contender(batch_size: int, count: int) -> Contender:
        texts = sources[: 2 if bench.is_small else count]
        return timed(bench, lambda: model.search(texts, model.decode, batch_size=batch_size), len(texts))

    sizes = {1: 8, 32: 256, 256: 1024}
    rates = take_turns({f"in_batches_of_{size}": contender(size, count) for size, count in sizes.items()}, ROUNDS)
    return {"vocabulary": data.tokenizer.size} | {name: median(each) for name, each in rates.items()}

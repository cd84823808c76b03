"""Table 1, measured: one layer of each kind at equal width, forward and backward, over the length of a sequence."""

import argparse
import math
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import psutil
import torch
from matplotlib.figure import Figure
from tabulate import tabulate
from torch import Tensor, nn

from benchmarks.interleaving import Contender, hardware, take_turns
from benchmarks.preparation import peak_megabytes
from model.attention import SelfAttention
from model.config import Architecture
from model.kernels.packing import Layout

D_MODEL, HEADS, KERNEL, WINDOW = 512, 8, 3, 64
# The paper's cost per layer, and the power of the length in it.
KINDS = {
    "self-attention": ("O(n² d)", 2),
    "restricted self-attention": ("O(r n d)", 1),
    "recurrent": ("O(n d²)", 1),
    "convolutional": ("O(k n d²)", 1),
}
MIN_TIMED_SECONDS = 0.2


def one_pass(kind: str, length: int) -> Callable[[], object]:
    """Attention includes its four projections, which are O(n d²) and which Table 1 leaves out."""
    x = torch.randn(length, D_MODEL, requires_grad=True)
    forward: Callable[[], Tensor]
    if kind == "recurrent":
        lstm = nn.LSTM(D_MODEL, D_MODEL)
        forward = lambda: lstm(x[:, None])[0]  # noqa: E731
    elif kind == "convolutional":
        convolution = nn.Conv1d(D_MODEL, D_MODEL, KERNEL, padding="same")
        forward = lambda: convolution(x.T[None])  # noqa: E731
    else:
        window = WINDOW if kind.startswith("restricted") else None
        attention = SelfAttention(Architecture(d_model=D_MODEL, heads=HEADS, attention_window=window), causal=False)
        attention.eval()  # in training mode, the shortest inputs would go to another kernel than the rest
        layout = Layout.of(torch.tensor([length]), x.device)
        forward = lambda: attention(x, layout)  # noqa: E731
    return lambda: forward().sum().backward()


def milliseconds(kind: str, length: int) -> Contender:
    work = one_pass(kind, length)

    def contender() -> float:
        started, passes = time.perf_counter(), 0
        while (seconds := time.perf_counter() - started) < MIN_TIMED_SECONDS:
            work()
            passes += 1
        return 1000 * seconds / passes

    return contender


def added_megabytes(length: int) -> float:
    """Of restricted self-attention. Call it in a new process, since a peak cannot be reset."""
    one_pass("restricted self-attention", 4 * WINDOW)()
    before = psutil.Process().memory_info().rss / 1e6
    one_pass("restricted self-attention", length)()
    return peak_megabytes() - before


def plot(times: dict[str, list[float]], lengths: list[int], path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.6), layout="constrained")
    axes = figure.subplots()
    for kind, (cost, power) in KINDS.items():
        [line] = axes.loglog(lengths, times[kind], "o-", markersize=4, label=f"{kind}: {cost}")
        stated = [times[kind][-1] * (length / lengths[-1]) ** power for length in lengths]
        axes.loglog(lengths, stated, ":", color=line.get_color())
    axes.set(xlabel="sequence length n", ylabel="ms, forward and backward", ylim=min(map(min, times.values())) / 2)
    axes.set_title(
        f"d = {D_MODEL}, k = {KERNEL}, r = {2 * WINDOW + 1}. Dotted: the growth that Table 1 states", size=10
    )
    axes.set_xticks(lengths, [f"{length:,}" for length in lengths])
    axes.minorticks_off()
    axes.grid(color="#e8ebf0")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lengths", nargs="+", type=int, default=[32, 128, 512, 1024, 2048, 4096, 8192, 16_384])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--plot", type=Path, default=Path("table1.png"))
    options = parser.parse_args()
    lengths, times = sorted(options.lengths), {kind: list[float]() for kind in KINDS}
    for length in lengths:
        figures = take_turns({kind: milliseconds(kind, length) for kind in KINDS}, options.rounds, length <= 2048)
        for kind in KINDS:
            times[kind].append(median(figures[kind]))
    first = next((index for index, length in enumerate(lengths[:-1]) if length >= 1000), 0)
    span = math.log(lengths[-1] / lengths[first])
    rows = [[k, cost, *times[k], math.log(times[k][-1] / times[k][first]) / span] for k, (cost, _) in KINDS.items()]
    headers = ["ms", "Table 1", *(f"{length:,}" for length in lengths), f"power of n from {lengths[first]:,}"]
    print(hardware())
    print(tabulate(rows, headers, "github", floatfmt=["", "", *[",.0f"] * len(lengths), ".2f"]))
    plot(times, lengths, options.plot)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "matplotlib.figure", "benchmarks.preparation"])
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for length, size in zip(lengths[first:], pool.map(added_megabytes, lengths[first:]), strict=True):
            print(f"Restricted self-attention over {length:,} positions adds {size:,.0f} MB.")


if __name__ == "__main__":
    main()

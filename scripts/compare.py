"""Times vkarray, its peers and NumPy on the same workloads, taking turns, and prints their ratios.

Usage: compare.py VKARRAY ROUNDS [PEER=PATH]...
"""

import functools
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import network_peers
import numpy as np

FLAT, SQUARE, SMALL, TALL = (1 << 24,), (4096, 4096), (1000, 1000), (1 << 22, 3)


class Workload(NamedTuple):
    name: str
    shape: tuple[int, ...]
    in_numpy: Callable[[Any], Any] | None
    # The most that it should take, as a multiple of its floor.
    target: float | None


def add_100(x: Any) -> Any:
    for _ in range(100):
        x = x + 1
    return x


def softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def standardize(x: Any) -> Any:
    return (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)


@functools.cache
def random_integers(count: int, below: int) -> Any:
    return np.random.default_rng(2).integers(below, size=count)


def group_mean(x: Any) -> Any:
    keys = random_integers(x.size, 100)
    return np.bincount(keys, x) / np.bincount(keys)


WITH_BURN = [
    Workload("copy-16m", FLAT, np.copy, 1.1),
    Workload("sum-all-16m", FLAT, np.sum, 1.15),
    Workload("mean-all-16m", FLAT, np.mean, 1.15),
    Workload("var-all-16m", FLAT, lambda x: x.var(ddof=1), 1.4),
    Workload("sum-rows-4096x4096", SQUARE, lambda x: x.sum(1), 1.15),
    Workload("sum-cols-4096x4096", SQUARE, lambda x: x.sum(0), 1.3),
    Workload("var-rows-4096x4096", SQUARE, lambda x: x.var(1, ddof=1), 1.4),
    Workload("var-cols-4096x4096", SQUARE, lambda x: x.var(0, ddof=1), 1.7),
    Workload("var-rows-1000x1000", SMALL, lambda x: x.var(1, ddof=1), 1.6),
    Workload("var-cols-1000x1000", SMALL, lambda x: x.var(0, ddof=1), 1.7),
    Workload("mean-sqrt-rows-10000x1000", (10_000, 1000), lambda x: np.sqrt(x).mean(1), 1.5),
    Workload("mean-tall-4mx3", TALL, lambda x: x.mean(0), 1.25),
    Workload("sum-short-rows-4mx3", TALL, lambda x: x.sum(1), 1.7),
    Workload("var-nchw-32x64x56x56", (32, 64, 56, 56), lambda x: x.var((0, 2, 3), ddof=1), 1.5),
    Workload("scalar-mul-16m", FLAT, lambda x: x * 2.5, 1.1),
    Workload("bias-add-4096x4096", SQUARE, lambda x: x + x[0], 1.3),
    Workload("fused-chain-16m", FLAT, lambda x: np.sqrt(np.abs(2 * x + 1)) - x, 1.15),
    Workload("exp-16m", FLAT, np.exp, 1.5),
    Workload("sin-16m", FLAT, np.sin, 1.7),
    Workload("softmax-rows-4096x4096", SQUARE, softmax, 3),
    Workload("matmul-1024", (1024, 1024), lambda x: x @ x, None),
    Workload("sum-all-1k", (1024,), lambda x: float(x.sum()), None),
    Workload("chain-100-tiny", (1024,), add_100, None),
]

WITH_LAMPSHADE = [
    Workload("cumsum-16m", FLAT, np.cumsum, 1.7),
    Workload("compress-16m", FLAT, lambda x: x[x < 0.5], 3),
    Workload("sort-4m", (1 << 22,), np.sort, 25),
    Workload("sort-pairs-4m", (1 << 22,), lambda x: np.argsort(x, kind="stable"), 45),
    Workload("histogram-16m", FLAT, lambda x: np.histogram(x, 256, (0, 1)), 5),
]

WITH_NUMPY_ALONE = [
    Workload("cumsum-cols-4096x4096", SQUARE, lambda x: x.cumsum(0), 2),
    Workload("take-16m", FLAT, lambda x: x[random_integers(x.size, x.size)], 24),
    Workload("sort-rows-65536x64", (65536, 64), np.sort, 15),
    Workload("top-k-16m", FLAT, lambda x: np.argpartition(x, -100)[-100:], 2.5),
    Workload("median-16m", FLAT, np.median, 12),
    Workload("histogram-skewed-16m", FLAT, None, 5),
    Workload("group-mean-16m", FLAT, group_mean, 10),
    Workload("cov-262144x64", (262_144, 64), lambda x: np.cov(x.T, dtype=np.float32), 16),
    Workload("uniform-16m", FLAT, lambda x: np.random.default_rng(1).random(x.size, x.dtype), 1.4),
    Workload("standardize-rows-4096x4096", SQUARE, standardize, 1.5),
    Workload("summary-16m", FLAT, lambda x: (x.mean(), x.std(), x.min(), x.max()), 1.5),
    Workload("filter-3x3-4096x4096", SQUARE, None, 3),
    Workload("laplacian-4096x4096", SQUARE, None, 2.5),
    Workload("gaussian-2048x2048x4", (2048, 2048, 4), None, 5),
    Workload("sample-4096x4096", SQUARE, None, 8),
    Workload("resize-2048x2048x4", (2048, 2048, 4), None, 2),
    Workload("pow-16m", FLAT, None, 5),
    Workload("matrix-vector-4096x4096", SQUARE, lambda x: x @ x[0], 1.5),
    Workload("vector-matrix-4096x4096", SQUARE, lambda x: x[0] @ x, 1.5),
    Workload("matmul-3x3-1m", (1 << 20, 3, 3), lambda x: x @ x[::-1], 2.5),
    Workload("inv-4x4-1m", (1 << 20, 4, 4), None, 4),
    Workload("svd-3x3-256k", (1 << 18, 3, 3), np.linalg.svd, 15),
    Workload("sparse-16m", FLAT, None, 8),
]

WITH_NCNN = [Workload(name, (), None, None) for name in [*network_peers.LAYERS, "resnet18"]]
WITH_GGML = [Workload(name, (), None, None) for name in network_peers.PRODUCTS]

PEERS = {
    "burn": ("Burn", WITH_BURN),
    "lampshade": ("lampshade", WITH_LAMPSHADE),
    "ncnn": ("ncnn", WITH_NCNN),
    "ggml": ("ggml", WITH_GGML),
    "numpy": ("", WITH_NUMPY_ALONE),
}
# A workload with a shape counts towards a geometric mean from this many elements on.
LARGE = 1_000_000


def measured(command: list[str]) -> Any:
    line = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    if not line["correct"]:
        sys.exit(f"{' '.join(command)} gave a wrong result")
    return line


def numpy_us(workload: Workload) -> float:
    if workload.in_numpy is None:
        return math.nan
    x = np.random.default_rng(1).random(workload.shape, dtype=np.float32)
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.2:
        start = time.perf_counter()
        workload.in_numpy(x)
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def row(workload: Workload, vkarray: str, peer: list[str], rounds: int) -> list[float]:
    """Medians of the time in ms, and of its ratios to the floor, the peer and NumPy."""
    turns = []
    for _ in range(rounds):
        ours = measured([vkarray, "bench", "--chosen", "--json", workload.name])
        us, floor = ours["median_us"], ours["floor_ratio"] if workload.target else math.nan
        theirs = measured([*peer, workload.name])["median_us"] if peer else math.nan
        turns.append((us / 1000, floor, theirs / us, numpy_us(workload) / us))
    return [statistics.median(column) for column in zip(*turns)]


def main() -> None:
    vkarray, rounds, *peers = sys.argv[1:]
    print("| workload | ms | × floor | target | peer | peer ÷ vkarray | NumPy ÷ vkarray |")
    print("|---|---:|---:|---:|---|---:|---:|")
    for key, _, path in (peer.partition("=") for peer in peers):
        (name, workloads), gains = PEERS[key], []
        peer = [path, "time"] if path else []
        if key in ["ncnn", "ggml"]:
            peer = [sys.executable, network_peers.__file__, key, path]
        for workload in workloads:
            figures = row(workload, vkarray, peer, int(rounds))
            if not workload.shape or math.prod(workload.shape) >= LARGE:
                gains.append(figures[2])
            ms, floor, gain, over_numpy = ("" if math.isnan(x) else f"{x:.2f}" for x in figures)
            cells = [ms, floor, str(workload.target or ""), name if peer else "", gain, over_numpy]
            print(f"| `{workload.name}` | {' | '.join(cells)} |", flush=True)
        if peer:
            mean = statistics.geometric_mean(gains)
            print(
                f"| geometric mean of the {len(gains)} large ones | | | | {name} | {mean:.2f} | |"
            )


if __name__ == "__main__":
    main()

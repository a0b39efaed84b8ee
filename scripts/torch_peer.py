"""Times the workloads of `vkarray bench` in PyTorch on CUDA, and prints a line of JSON for each.

As there, a run allocates its result and ends with a wait.
"""

import functools
import json
import statistics
import time
from collections.abc import Callable

import torch

Job = Callable[[torch.Tensor], object]

FLAT, SIDE, TALL, GIB = 1 << 24, 4096, 1 << 22, 1 << 28
SECONDS = 0.2


@functools.cache
def integers(below: int, count: int) -> torch.Tensor:
    """The same ones each time. They are i32, as PyTorch can neither sort nor index by u32."""
    return torch.randint(below, (count,), device="cuda", dtype=torch.int32)


def sort_pairs(x: torch.Tensor) -> object:
    keys, order = integers(2**31 - 1, len(x)).sort(stable=True)
    return keys, x[order]


def group_mean(x: torch.Tensor) -> torch.Tensor:
    """With the same bits in every run, as ours has."""
    keys = integers(100, len(x))
    torch.use_deterministic_algorithms(True)
    sums = x.new_zeros(100).index_add_(0, keys, x)
    torch.use_deterministic_algorithms(False)
    return sums / keys.bincount(minlength=100)


WORKLOADS: dict[str, tuple[tuple[int, ...], Job]] = {
    "copy-16m": ((FLAT,), lambda x: x.clone()),
    "sum-all-16m": ((FLAT,), lambda x: x.sum()),
    "mean-all-16m": ((FLAT,), lambda x: x.mean()),
    "var-all-16m": ((FLAT,), lambda x: x.var()),
    "sum-rows-4096x4096": ((SIDE, SIDE), lambda x: x.sum(1)),
    "sum-cols-4096x4096": ((SIDE, SIDE), lambda x: x.sum(0)),
    "var-rows-4096x4096": ((SIDE, SIDE), lambda x: x.var(1)),
    "var-cols-4096x4096": ((SIDE, SIDE), lambda x: x.var(0)),
    "var-rows-1000x1000": ((1000, 1000), lambda x: x.var(1)),
    "var-cols-1000x1000": ((1000, 1000), lambda x: x.var(0)),
    "mean-sqrt-rows-10000x1000": ((10000, 1000), lambda x: x.sqrt().mean(1)),
    "mean-tall-4mx3": ((TALL, 3), lambda x: x.mean(0)),
    "sum-short-rows-4mx3": ((TALL, 3), lambda x: x.sum(1)),
    "var-nchw-32x64x56x56": ((32, 64, 56, 56), lambda x: x.var((0, 2, 3))),
    "scalar-mul-16m": ((FLAT,), lambda x: x * 2.5),
    "bias-add-4096x4096": ((SIDE, SIDE), lambda x: x + x[0]),
    "fused-chain-16m": ((FLAT,), lambda x: (x * 2 + 1).abs().sqrt() - x),
    "exp-16m": ((FLAT,), lambda x: x.exp()),
    "sin-16m": ((FLAT,), lambda x: x.sin()),
    "pow-16m": ((FLAT,), lambda x: x.pow(2.2)),
    "uniform-16m": ((FLAT,), torch.rand_like),
    "cumsum-16m": ((FLAT,), lambda x: x.cumsum(0)),
    "cumsum-cols-4096x4096": ((SIDE, SIDE), lambda x: x.cumsum(0)),
    "compress-16m": ((FLAT,), lambda x: x[x < 0.5]),
    "take-16m": ((FLAT,), lambda x: x.index_select(0, integers(FLAT, FLAT))),
    "sort-4m": ((TALL,), lambda x: integers(2**31 - 1, len(x)).sort(stable=True)),
    "sort-pairs-4m": ((TALL,), sort_pairs),
    "sort-rows-65536x64": ((65536, 64), lambda x: x.sort(dim=1, stable=True)),
    "top-k-16m": ((FLAT,), lambda x: x.topk(100)),
    "median-16m": ((FLAT,), lambda x: x.quantile(0.5)),
    "histogram-16m": ((FLAT,), lambda x: x.histc(256, 0, 1)),
    "group-mean-16m": ((FLAT,), group_mean),
    "matmul-1024": ((1024, 1024), lambda x: x @ x),
    "cov-262144x64": ((262144, 64), lambda x: x.T.cov()),
    "softmax-rows-4096x4096": ((SIDE, SIDE), lambda x: x.softmax(1)),
    "standardize-rows-4096x4096": ((SIDE, SIDE), lambda x: torch.layer_norm(x, (SIDE,), eps=0)),
    "summary-16m": ((FLAT,), lambda x: (torch.std_mean(x), x.aminmax())),
    "sum-all-1k": ((1024,), lambda x: x.sum().item()),
    "copy-1g": ((GIB,), lambda x: x.clone()),
    "sum-all-1g": ((GIB,), lambda x: x.sum()),
    "mean-all-1g": ((GIB,), lambda x: x.mean()),
    "var-all-1g": ((GIB,), lambda x: x.var()),
    "var-rows-1g": ((1 << 14, 1 << 14), lambda x: x.var(1)),
    "var-cols-1g": ((1 << 14, 1 << 14), lambda x: x.var(0)),
    "cumsum-1g": ((GIB,), lambda x: x.cumsum(0)),
    "sort-1g": ((GIB,), lambda x: integers(2**31 - 1, len(x)).sort(stable=True)),
}


def microseconds(job: Job, x: torch.Tensor) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        job(x)
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e6)
    return times


def main() -> None:
    torch.set_float32_matmul_precision("highest")
    for name, (shape, job) in WORKLOADS.items():
        x = torch.rand(shape, device="cuda")
        microseconds(job, x)
        times = microseconds(job, x)
        median, least = round(statistics.median(times), 1), round(min(times), 1)
        print(
            json.dumps({"peer": "pytorch", "workload": name, "median_us": median, "min_us": least})
        )


if __name__ == "__main__":
    main()

"""Times the workloads of `vkarray bench` in PyTorch on CUDA, and prints a line of JSON for each.

As there, a run allocates its result and ends with a wait.
"""

import json
import statistics
import time
from collections.abc import Callable

import torch

Job = Callable[[torch.Tensor], object]

FLAT, SIDE, TALL, GIB = 1 << 24, 4096, 1 << 22, 1 << 28
SECONDS = 0.3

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
    "sum-all-1k": ((1024,), lambda x: x.sum().item()),
    "copy-1g": ((GIB,), lambda x: x.clone()),
    "sum-all-1g": ((GIB,), lambda x: x.sum()),
    "mean-all-1g": ((GIB,), lambda x: x.mean()),
    "var-all-1g": ((GIB,), lambda x: x.var()),
    "var-rows-1g": ((1 << 14, 1 << 14), lambda x: x.var(1)),
    "var-cols-1g": ((1 << 14, 1 << 14), lambda x: x.var(0)),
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

"""Prints the errors of vkarray's levels, NumPy and Burn, in units in the last place.

Usage: accuracy_table.py VKARRAY PEER_BURN
"""

import json
import subprocess
import sys
import tempfile
from fractions import Fraction
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
LEVELS = ["fast", "compensated", "exact"]


def datasets() -> dict[str, Floats]:
    rng = np.random.default_rng(1)
    flat, tall = rng.random((1 << 22, 1)), rng.random((1 << 20, 4))
    outlier = flat.copy()
    outlier[0] = 1e6
    large = rng.normal(0, 1e6, (1 << 21, 1))
    cancelling = rng.permutation(np.concatenate([large, -large, np.ones((1, 1))]))
    named = {
        "uniform": flat,
        "1e4 + uniform": 1e4 + flat,
        "the same, 4 columns": 1e4 + tall,
        "an outlier first": outlier,
        "cancelling to 1": cancelling,
    }
    return {name: data.astype(np.float32) for name, data in named.items()}


def truth(statistic: str, column: Floats) -> Fraction:
    scale = 2**149
    values = [int(value) for value in column.astype(np.float64) * float(scale)]
    count, total = len(values), sum(values)
    if statistic == "sum":
        return Fraction(total, scale)
    spread = count * sum(value * value for value in values) - total * total
    return Fraction(spread, count * (count - 1) * scale * scale)


def results(statistic: str, data: Floats, vkarray: str, burn: str) -> list[Floats]:
    found = []
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "x.npy"), Path(folder, "y.npy")
        np.save(source, data)
        for level in LEVELS:
            options = ["--axis", "0", "--accuracy", level, "-o", str(target)]
            subprocess.run([vkarray, "run", statistic, source, *options], check=True)
            found.append(np.load(target))
    found.append(data.sum(0) if statistic == "sum" else data.var(0, ddof=1))
    command = [burn, "reduce", statistic, str(data.shape[1])]
    printed = subprocess.check_output(command, input=data.tobytes())
    return [*found, np.array(json.loads(printed), np.float32)]


def ulps(actual: float, true: Fraction) -> float:
    return float(abs(Fraction(actual) - true)) / float(np.spacing(np.float32(true)))


def main() -> None:
    vkarray, burn = sys.argv[1:]
    print("| data | statistic | `Fast` | `Compensated` | `Exact` | NumPy | Burn |")
    print("|---|---|" + "---:|" * 5)
    for name, data in datasets().items():
        for statistic in ["sum", "var"]:
            truths = [truth(statistic, column) for column in data.T]
            worst = [
                max(map(ulps, result.tolist(), truths))
                for result in results(statistic, data, vkarray, burn)
            ]
            cells = " | ".join(f"{error:.2g}" for error in worst)
            print(f"| {name} | {statistic} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

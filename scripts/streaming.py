"""Times the command on a large file, with its peak memory, and checks `describe` against NumPy.

Usage: streaming.py VKARRAY [GIB]

The file has 4 GiB by default, and goes into the temporary folder. It fails if `describe` takes 512 MiB
or more, or if a quartile is not within 2 ulp of NumPy's.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

COLUMNS = 256
ROWS_AT_A_TIME = 1 << 14
MAX_MIB = 512
CALLS = [
    "describe FILE --json",
    "describe FILE --axis 0",
    "run max FILE",
    "run var FILE --axis 0",
    "run median FILE",
    "run histogram FILE",
    "run cov FILE --axis 0",
]
# A child starts with its parent's peak, so a small process stands between them.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"""


def write(path: Path, rows: int) -> None:
    rng = np.random.default_rng(1)
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (rows, COLUMNS)}
        np.lib.format.write_array_header_1_0(file, header)
        for first in range(0, rows, ROWS_AT_A_TIME):
            shape = (min(ROWS_AT_A_TIME, rows - first), COLUMNS)
            file.write((rng.standard_normal(shape, dtype=np.float32) + np.float32(3)).tobytes())


def measure(words: list[str]) -> tuple[str, float, int]:
    """What it prints, its seconds, and its peak resident MiB."""
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, *words], text=True)
    output, _, peak = printed.rstrip().rpartition("\n")
    return output, time.perf_counter() - start, int(peak)


def main() -> int:
    vkarray, gib = sys.argv[1], float(sys.argv[2]) if len(sys.argv) > 2 else 4
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "x.npy")
        write(path, int(gib * 2**30) // (4 * COLUMNS))
        outcomes = []
        print("| command | seconds | peak MiB |\n|---|---:|---:|")
        for call in CALLS:
            words = [str(path) if word == "FILE" else word for word in call.split()]
            outcomes.append(outcome := measure([vkarray, *words]))
            print(f"| `{call}` | {outcome[1]:.1f} | {outcome[2]} |", flush=True)
        start = time.perf_counter()
        expected = np.quantile(np.load(path), [0.25, 0.5, 0.75], overwrite_input=True)
        print(f"| NumPy's quartiles alone, in memory | {time.perf_counter() - start:.1f} | |")
    (described,) = json.loads(outcomes[0][0])
    found = np.array([described[key] for key in ["q25", "median", "q75"]])
    ulps = np.abs(found - expected) / np.spacing(np.abs(expected).astype(np.float32))
    print(f"\nthe quartiles are {ulps.max():.2f} ulp from NumPy's")
    return int(ulps.max() > 2 or max(peak for _, _, peak in outcomes[:2]) >= MAX_MIB)


if __name__ == "__main__":
    sys.exit(main())

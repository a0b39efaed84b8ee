"""The command reads what NumPy writes, in every form, and NumPy reads what the command writes.

Usage: numpy_round_trip.py VKARRAY
"""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

KINDS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
SHAPES = [(2, 3, 5), (), (0,), (3, 0), (7,), (1, 2, 1, 2, 1, 2, 1, 2)]
FORMS = itertools.cycle(itertools.product("<>", "CF", [(1, 0), (2, 0), (3, 0)]))

passed = 0
with tempfile.TemporaryDirectory() as folder:
    source, target = Path(folder, "in.npy"), Path(folder, "out.npy")
    for kind in KINDS:
        next(FORMS)  # So that each shape meets each form.
        for shape in SHAPES:
            byte_order, order, version = next(FORMS)
            values = np.random.default_rng(1).integers(0, 100, shape)
            x = np.array(values, dtype=np.dtype(kind).newbyteorder(byte_order), order=order)
            with source.open("wb") as file:
                np.lib.format.write_array(file, x, version=version)
            subprocess.run([sys.argv[1], "run", "map", source, "-o", target], check=True)
            y = np.load(target)
            assert y.dtype == np.dtype(kind) and y.shape == shape, (kind, shape, y)
            assert np.array_equal(x, y), (kind, shape, byte_order, order, version)
            passed += 1
print(f"numpy: {passed} passed, 0 failed")

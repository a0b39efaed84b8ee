"""The command reads what NumPy and `safetensors` write, in every form, and they read what it writes.
Its filters and its resampling agree with SciPy and Pillow.

Usage: numpy_round_trip.py VKARRAY
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from PIL import Image
from scipy import ndimage

KINDS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
SHAPES = [(2, 3, 5), (), (0,), (3, 0), (7,), (1, 2, 1, 2, 1, 2, 1, 2)]
# SciPy's name for each border.
MODES = {
    "constant": "grid-constant",
    "edge": "nearest",
    "reflect": "mirror",
    "symmetric": "reflect",
    "wrap": "grid-wrap",
}
FORMS = itertools.cycle(itertools.product("<>", "CF", [(1, 0), (2, 0), (3, 0)]))


def vkarray(*words, status=0):
    done = subprocess.run([sys.argv[1], *words], capture_output=True, text=True, check=False)
    assert done.returncode == status, (words, done.stderr)
    return done.stdout if status == 0 else done.stderr


def sample(kind, shape, byte_order="<", order="C"):
    values = np.random.default_rng(1).integers(0, 100, shape)
    return np.array(values, dtype=np.dtype(kind).newbyteorder(byte_order), order=order)


def assert_same(x, y):
    assert (y.dtype, y.shape) == (x.dtype.newbyteorder("="), x.shape)
    assert np.array_equal(x, y), (x, y)


def npy_files(folder):
    source, target = folder / "in.npy", folder / "out.npy"
    for kind in KINDS:
        next(FORMS)  # So that each shape meets each form.
        for shape in SHAPES:
            byte_order, order, version = next(FORMS)
            x = sample(kind, shape, byte_order, order)
            with source.open("wb") as file:
                np.lib.format.write_array(file, x, version=version)
            vkarray("run", "map", source, "-o", target)
            assert_same(x, np.load(target))


def archives(folder):
    forms = zip(KINDS, itertools.cycle(SHAPES[:5]), itertools.cycle("<>"), itertools.cycle("CFF"))
    arrays = {f"a/{form[0]}:x": sample(*form) for form in forms}
    np.savez(folder / "stored.npz", **arrays)
    np.savez_compressed(folder / "deflated.npz", **arrays)
    plain = {name: x.astype(x.dtype.newbyteorder("<"), order="C") for name, x in arrays.items()}
    safetensors.numpy.save_file(plain, folder / "in.safetensors", metadata={"by": "a test"})
    targets = [folder / "out.npz", folder / "out.safetensors"]
    for source in ["stored.npz", "deflated.npz", "in.safetensors"]:
        listed = vkarray("run", "map", folder / source, status=2)
        assert all(name in listed for name in arrays), listed
        for name, x in arrays.items():
            vkarray("run", "map", f"{folder / source}:{name}", "-o", targets[0], "-o", targets[1])
            for loaded in [np.load(targets[0]), safetensors.numpy.load_file(targets[1])]:
                (y,) = loaded.values()
                assert_same(x, y)

    x = sample(">f8", (300, 7), ">", "F")
    for save in [np.savez, np.savez_compressed]:
        save(folder / "one.npz", x)
        vkarray(
            "run", "min_max", folder / "one.npz", "--axis=0", "--chunk-bytes=500", "-o", targets[0]
        )
        assert {name: list(y) for name, y in np.load(targets[0]).items()} == {
            "min": list(x.min(0)),
            "max": list(x.max(0)),
        }


def bf16(folder):
    bits = (np.array([1.5, -2, 3e38], "<f4").view("<u4") >> 16).astype("<u2")
    spec = safetensors.TensorSpec(
        dtype="bfloat16", shape=[3], data_ptr=bits.ctypes.data, data_len=6
    )
    source, target = folder / "in.safetensors", folder / "out.safetensors"
    source.write_bytes(safetensors.serialize({"x": spec}))
    vkarray("run", "neg", source, "-o", target)
    ((_, negated),) = safetensors.deserialize(target.read_bytes())
    assert (negated["dtype"], bytes(negated["data"])) == (
        "BF16",
        (bits ^ 0x8000).astype("<u2").tobytes(),
    )


def descriptions(folder):
    rng = np.random.default_rng(2)
    floats = rng.lognormal(size=(999, 3)).astype("f4")
    floats[5, 0], floats[6:9, 0], floats[:, 2] = np.nan, -np.inf, 7
    arrays = {
        "floats": floats,
        "\x1b[2J\x9b": rng.integers(-50, 51, (500, 2), "i2"),
        "wide": rng.normal(size=(50, 1)) * 1e150,
    }
    np.savez_compressed(folder / "d.npz", **arrays)
    printed = vkarray("describe", folder / "d.npz", "--axis=0", "--json")
    text = vkarray("describe", folder / "d.npz") + printed
    assert text.replace("\n", "").isprintable() and text.count("\n") == 5, text
    for described, (name, x) in zip(json.loads(printed), arrays.items(), strict=True):
        assert (described["name"], described["shape"]) == (name, list(x.shape))
        for row, column in zip(described["rows"], x.T, strict=True):
            finite = column[np.isfinite(column)].astype("f8")
            assert [row["count"], row["nan"], row["inf"]] == [
                len(finite),
                np.isnan(column).sum(),
                np.isinf(column).sum(),
            ]
            expected = [
                finite.mean(),
                finite.std(ddof=1),
                *np.quantile(finite, [0, 0.25, 0.5, 0.75, 1]),
            ]
            found = [row[key] for key in ["mean", "std", "min", "q25", "median", "q75", "max"]]
            np.testing.assert_allclose(found, expected, rtol=2.0**-22 if x.dtype == "f4" else 1e-13)
            counts, edges = np.histogram(finite)
            assert row["histogram"]["counts"] == list(counts), (row, counts)
            np.testing.assert_allclose(row["histogram"]["edges"], edges, rtol=1e-6)

    others = {
        "objects": np.array([{}]),
        "words": np.array(["a", "bc"]),
        "bytes": np.array([b"a"]),
        "raw": np.zeros(2, "V3"),
        "complex": np.ones(2, "c8"),
        "dates": np.zeros(2, "M8[s]"),
        "records": np.zeros(2, [("a", "i4"), ("b", "f8", (2,))]),
    }
    np.savez(folder / "p.npz", **others, numbers=np.ones(2))
    (described,) = json.loads(vkarray("describe", folder / "p.npz", "--json"))
    assert (described["name"], described["count"]) == ("numbers", 2)
    assert "p.npz:objects: it holds pickled objects" in vkarray(
        "describe", f"{folder / 'p.npz'}:objects", status=1
    )


def computed(folder, operation, *operands, **parameters):
    paths = [folder / f"{at}.npy" for at in range(len(operands))]
    for path, operand in zip(paths, operands, strict=True):
        np.save(path, operand)
    words = [f"--param={name}={value}" for name, value in parameters.items()]
    vkarray("run", operation, *paths, *words, "-o", folder / "out.npy")
    return np.load(folder / "out.npy")


def scipy_filters(folder):
    rng = np.random.default_rng(3)
    x, taps = rng.random((11, 7, 3), "f4"), rng.normal(size=(4, 17)).astype("f4")
    places = rng.uniform(-25, 25, (40, 2)).astype("f4")
    wide = x.astype("f8")
    for ours, theirs in MODES.items():
        border = {"mode": ours} | ({"value": 2.5} if ours == "constant" else {})
        same = {"mode": theirs, "cval": 2.5}
        planes = [
            ndimage.map_coordinates(wide[..., c], places.T, order=1, **same) for c in range(3)
        ]
        pairs = [
            (
                computed(folder, "filter", x, taps, **border),
                ndimage.correlate(wide, taps[..., None], **same),
            ),
            (
                computed(folder, "gaussian", x, sigma="0.8,3", **border),
                ndimage.gaussian_filter(wide, [0.8, 3, 0], **same),
            ),
            (
                computed(folder, "shift", x, by="-13,2", **border),
                ndimage.shift(wide, [-13, 2, 0], order=0, **same),
            ),
            (computed(folder, "sample", x, places, **border), np.stack(planes, -1)),
        ]
        for actual, expected in pairs:
            tolerance = 1e-6 * np.abs(expected).max()
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=ours)


def pillow_resizes(folder):
    x = np.random.default_rng(4).random((24, 36), "f4")
    cases = [
        ("linear", Image.BILINEAR, [(50, 41), (7, 11), (24, 5), (1, 80)]),
        ("nearest", Image.NEAREST, [(48, 108), (7, 11)]),
        # Pillow's box is the area only where results cover whole sources.
        ("area", Image.BOX, [(8, 9), (1, 36)]),
    ]
    for method, theirs, shapes in cases:
        for height, width in shapes:
            actual = computed(folder, "resize", x, shape=f"{height},{width}", method=method)
            expected = Image.fromarray(x).resize((width, height), theirs)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=5e-7, err_msg=method)


def small_matrices(folder):
    rng = np.random.default_rng(5)
    for side in [3, 9]:
        a = (rng.normal(size=(4, side, side)) + 4 * np.eye(side)).astype("f4")
        b, wide, gram = a[0, :, :2], a.astype("f8"), a @ a.transpose(0, 2, 1)
        pairs = [
            (computed(folder, "det", a), np.linalg.det(wide)),
            (computed(folder, "solve", a, b), np.linalg.solve(wide, b[None])),
            (computed(folder, "cholesky", gram), np.linalg.cholesky(gram.astype("f8"))),
            (computed(folder, "eigh", a), np.linalg.eigvalsh(wide)),
        ]
        for actual, expected in pairs:
            np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())


def ranges(folder):
    x, start, end = (folder / f"{name}.npy" for name in ["x", "start", "end"])
    values, offsets = sample("i4", (40, 3)) % 1000, np.array([0, 1, 17, 40])
    for path, array in [(x, values), (start, offsets[:-1]), (end, offsets[1:])]:
        np.save(path, array)
    call = ["run", "sum", x, "--axis=0", "--start", start, "--end", end, "-o", folder / "out.npy"]
    vkarray(*call)
    np.testing.assert_array_equal(np.load(call[-1]), np.add.reduceat(values, offsets[:-1]))
    np.save(end, offsets[1:] + 1)
    assert "out of range" in vkarray(*call, status=2)


os.environ.pop("VKARRAY_PROFILE", None)
files = [npy_files, archives, bf16, descriptions]
for check in [*files, scipy_filters, pillow_resizes, small_matrices, ranges]:
    with tempfile.TemporaryDirectory() as temporary:
        check(Path(temporary))
    print(f"numpy: {check.__name__} passed")

"""Checks the logits of examples/resnet.rs against NumPy in f64.

Usage: check_resnet.py EXAMPLE [WEIGHTS.safetensors]

With no weights, it makes up those of a thin network.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from PIL import Image

TOLERANCE = 1e-4
SIDE = 224
Weights = dict[str, Any]


def made_up() -> Weights:
    rng, weights = np.random.default_rng(1), {}

    def add(conv: str, norm: str, shape: tuple[int, ...]) -> None:
        weights[f"{conv}.weight"] = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        for part in ["weight", "bias", "running_mean", "running_var"]:
            weights[f"{norm}.{part}"] = rng.uniform(0.5, 1.5, shape[0])

    add("conv1", "bn1", (8, 3, 7, 7))
    for block, sources, channels in [("layer1.0", 8, 8), ("layer2.0", 8, 48)]:
        add(f"{block}.conv1", f"{block}.bn1", (channels, sources, 3, 3))
        add(f"{block}.conv2", f"{block}.bn2", (channels, channels, 3, 3))
    add("layer2.0.downsample.0", "layer2.0.downsample.1", (48, 8, 1, 1))
    weights |= {"fc.weight": rng.normal(size=(10, 48)), "fc.bias": rng.normal(size=10)}
    return {name: values.astype("f4") for name, values in weights.items()}


def windows(x: Any, taps: int, stride: int) -> Any:
    padded = np.pad(x, [(0, 0)] + [(taps // 2,) * 2] * 2)
    return np.lib.stride_tricks.sliding_window_view(padded, (taps, taps), (1, 2))[
        :, ::stride, ::stride
    ]


def logits(weights: Weights, picture: Any) -> Any:
    def layer(x: Any, conv: str, norm: str, stride: int) -> Any:
        kernel = weights[f"{conv}.weight"]
        sums = np.tensordot(kernel, windows(x, kernel.shape[-1], stride), ([1, 2, 3], [0, 3, 4]))
        scale, shift, mean, variance = (
            weights[f"{norm}.{part}"][:, None, None]
            for part in ["weight", "bias", "running_mean", "running_var"]
        )
        return (sums - mean) / np.sqrt(variance + 1e-5) * scale + shift

    x = ((picture / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    x = windows(layer(x, "conv1", "bn1", 2).clip(0), 3, 2).max((3, 4))
    for block in sorted({name[:8] for name in weights if name.startswith("layer")}):
        shrinks = f"{block}.downsample.0.weight" in weights
        inner = layer(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1).clip(0)
        if shrinks:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = (layer(inner, f"{block}.conv2", f"{block}.bn2", 1) + x).clip(0)
    return weights["fc.weight"] @ x.mean((1, 2)) + weights["fc.bias"]


def main() -> None:
    example, *given = sys.argv[1:]
    weights = safetensors.numpy.load_file(given[0]) if given else made_up()
    coarse = np.random.default_rng(2).integers(0, 256, (14, 14, 3), "u1")
    picture = Image.fromarray(coarse).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    with tempfile.TemporaryDirectory() as folder:
        paths = [
            Path(folder, name) for name in ["weights.safetensors", "picture.png", "logits.npy"]
        ]
        safetensors.numpy.save_file(weights, paths[0])
        picture.save(paths[1])
        subprocess.run([example, *paths], check=True)
        actual = np.load(paths[2])[0]
    expected = logits(
        {name: own.astype("f8") for name, own in weights.items()}, np.asarray(picture)
    )
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    print(f"the logits are within {error:.1e} of NumPy's, as a share of their norm")
    if not error <= TOLERANCE:
        sys.exit(f"that is over {TOLERANCE}")


if __name__ == "__main__":
    main()

"""Times one workload in ncnn or in ggml, on Vulkan and in true f32, and prints a line of JSON.

Usage: network_peers.py ncnn|ggml FOLDER WORKLOAD, where FOLDER has that peer; see scripts/compare.
"""

import ctypes
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# A function that runs the workload, and its result in f64.
Job = tuple[Callable[[], Any], Any]
# For each layer: the channels and the side of its input; and its own channels, taps, stride and groups.
LAYERS = {
    "conv3-64x56x56": (64, 56, 64, 3, 1, 1),
    "conv3-512x7x7": (512, 7, 512, 3, 1, 1),
    "conv7-stem": (3, 224, 64, 7, 2, 1),
    "conv1-256x56x56": (256, 56, 64, 1, 1, 1),
    "conv3-depthwise-144x56x56": (144, 56, 144, 3, 1, 144),
}
# For each product: the side of the weights, the vectors, and the number and the name of the weights' type in ggml.
PRODUCTS = {
    "matmul-1024": (1024, 1024, 0, "f32"),
    "matrix-vector-4096x4096": (4096, 1, 0, "f32"),
    "matrix-vector-q8-4096x4096": (4096, 1, 8, "q8_0"),
    "matrix-vector-q4-4096x4096": (4096, 1, 2, "q4_0"),
}
RNG = np.random.default_rng(1)


def windows(x: Any, taps: int, stride: int) -> Any:
    padded = np.pad(x, [(0, 0)] + [(taps // 2,) * 2] * 2)
    every = np.lib.stride_tricks.sliding_window_view(padded, (taps, taps), (1, 2))
    return every[:, ::stride, ::stride]


class Graph:
    """A network in ncnn's two files. A blob is its number, and `blobs` has its values in f64."""

    def __init__(self, channels: int, side: int) -> None:
        self.blobs = [RNG.random((channels, side, side), "f4").astype("f8")]
        self.lines, self.weights = ["Input input 0 1 0"], [b""]

    def layer(
        self, kind: str, inputs: list[int], results: list[Any], settings: dict[int, int]
    ) -> int:
        first = len(self.blobs)
        self.blobs += results
        words = [
            kind,
            f"layer{first}",
            len(inputs),
            len(results),
            *inputs,
            *range(first, len(self.blobs)),
        ]
        self.lines.append(
            " ".join([*map(str, words), *(f"{key}={own}" for key, own in settings.items())])
        )
        return first

    def random_weights(self, *shape: int) -> Any:
        weights = (RNG.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype("f4")
        # The four zeros say that plain f32 follows.
        self.weights += [bytes(4), weights.tobytes()]
        return weights.astype("f8")

    def conv(
        self, x: int, channels: int, taps: int, stride: int, groups: int = 1, relu: bool = True
    ) -> int:
        weights = self.random_weights(channels, len(self.blobs[x]) // groups, taps, taps)
        bias, patches = RNG.normal(size=channels).astype("f4"), windows(self.blobs[x], taps, stride)
        self.weights.append(bias.tobytes())
        pattern = "chwij,ocij->ohw" if groups == 1 else "chwij,cuij->chw"
        sums = np.einsum(pattern, patches, weights, optimize=True) + bias[:, None, None]
        settings = {
            0: channels,
            1: taps,
            3: stride,
            4: taps // 2,
            5: 1,
            6: weights.size,
            7: groups,
            9: int(relu),
        }
        kind = "Convolution" if groups == 1 else "ConvolutionDepthWise"
        return self.layer(kind, [x], [sums.clip(0) if relu else sums], settings)

    def resnet18(self) -> None:
        x = self.conv(0, 64, 7, 2)
        x = self.layer(
            "Pooling", [x], [windows(self.blobs[x], 3, 2).max((3, 4))], {1: 3, 2: 2, 3: 1, 5: 1}
        )
        for channels, _ in itertools.product([64, 128, 256, 512], range(2)):
            stride = channels // len(self.blobs[x])
            x = self.layer("Split", [x], [self.blobs[x]] * 2, {})
            inner = self.conv(self.conv(x, channels, 3, stride), channels, 3, 1, relu=False)
            kept = x + 1 if stride == 1 else self.conv(x + 1, channels, 1, 2, relu=False)
            x = self.layer("BinaryOp", [inner, kept], [self.blobs[inner] + self.blobs[kept]], {})
            x = self.layer("ReLU", [x], [self.blobs[x].clip(0)], {})
        x = self.layer("Pooling", [x], [self.blobs[x].mean((1, 2))], {0: 1, 4: 1})
        logits = self.random_weights(1000, 512) @ self.blobs[x]
        self.layer("InnerProduct", [x], [logits], {0: 1000, 2: 512_000})


def in_ncnn(folder: str, workload: str) -> Job:
    """A run includes the upload of the input and the download of the result."""
    sys.path.append(folder)
    import ncnn

    channels, side, *layer = LAYERS.get(workload, (3, 224))
    graph, net = Graph(channels, side), ncnn.Net()
    if layer:
        graph.conv(0, layer[0], layer[1], layer[2], layer[3])
    else:
        graph.resnet18()
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = False
    net.opt.use_fp16_arithmetic = net.opt.use_bf16_storage = False
    with tempfile.TemporaryDirectory() as temporary:
        layers, weights = Path(temporary, "layers"), Path(temporary, "weights")
        layers.write_text(
            "\n".join(["7767517", f"{len(graph.lines)} {len(graph.blobs)}", *graph.lines]) + "\n"
        )
        weights.write_bytes(b"".join(graph.weights))
        net.load_param(str(layers))
        net.load_model(str(weights))
    if not net.opt.use_vulkan_compute:
        sys.exit("ncnn found no Vulkan device")
    x = graph.blobs[0].astype("f4")

    def run() -> Any:
        with net.create_extractor() as extractor:
            extractor.input("0", ncnn.Mat(x).clone())
            return np.array(extractor.extract(str(len(graph.blobs) - 1))[1])

    return run, graph.blobs[-1]


def in_ggml(folder: str, workload: str) -> Job:
    """A run includes the download of the result."""
    # It takes a CPU device only by name. On lavapipe, cooperative matrices slow it down.
    os.environ["GGML_VK_VISIBLE_DEVICES"] = "0"
    os.environ |= {f"GGML_VK_DISABLE_{name}": "1" for name in ["F16", "COOPMAT", "COOPMAT2"]}
    for part in ["base", "vulkan"]:
        library = ctypes.CDLL(f"{folder}/lib/libggml-{part}.so.0", ctypes.RTLD_GLOBAL)

    def call(name: str, *arguments: Any) -> int:
        """Calls a function whose arguments and result each fit a register."""
        function = getattr(library, name)
        function.restype = ctypes.c_size_t
        words = (own.ctypes.data if isinstance(own, np.ndarray) else own for own in arguments)
        return int(function(*map(ctypes.c_size_t, words)))

    class Arena(ctypes.Structure):
        _fields_ = (
            ("size", ctypes.c_size_t),
            ("memory", ctypes.c_void_p),
            ("is_lazy", ctypes.c_bool),
        )

    side, count, kind, kind_name = PRODUCTS[workload]
    weights, x = RNG.standard_normal((side, side), "f4"), RNG.random((count, side), "f4")
    library.ggml_init.restype = ctypes.c_size_t
    context, backend = (
        library.ggml_init(Arena(1 << 22, None, True)),
        call("ggml_backend_vk_init", 0),
    )
    factors = [
        call("ggml_new_tensor_2d", context, own, side, rows)
        for own, rows in [(kind, side), (0, count)]
    ]
    packed = np.empty(call("ggml_nbytes", factors[0]), "u1")
    call("ggml_quantize_chunk", kind, weights, packed, 0, side, side, 0)
    if kind:
        call(f"dequantize_row_{kind_name}", packed, weights, weights.size)
    graph, product = call("ggml_new_graph", context), call("ggml_mul_mat", context, *factors)
    call("ggml_build_forward_expand", graph, product)
    call("ggml_backend_alloc_ctx_tensors", context, backend)
    for factor, values in zip(factors, [packed, x], strict=True):
        call("ggml_backend_tensor_set", factor, values, 0, values.nbytes)

    def run() -> Any:
        result = np.empty_like(x)
        call("ggml_backend_graph_compute", backend, graph)
        call("ggml_backend_tensor_get", product, result, 0, result.nbytes)
        return result

    return run, x.astype("f8") @ weights.astype("f8").T


def main() -> None:
    peer, folder, workload = sys.argv[1:]
    run, expected = {"ncnn": in_ncnn, "ggml": in_ggml}[peer](folder, workload)
    error = np.linalg.norm(run().ravel() - expected.ravel()) / np.linalg.norm(expected)
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.5:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    line = {"median_us": 1e6 * statistics.median(times), "correct": bool(error < 1e-4)}
    print(json.dumps(line), flush=True)
    # Neither peer shuts its device down cleanly at exit.
    os._exit(0)


if __name__ == "__main__":
    main()

"""The rows of each family, with their sizes."""

import random

from bench import workloads as w
from bench.models import REPOSITORIES, Case
from bench.workloads import Shape, Workload, attention, convolution, decoding, fused, matmul

# Layout; batch, channels and side; filters, or None for depthwise; window; stride.
_Layer = tuple[str, Shape, int | None, int, int]

_CPU_LAYERS: list[_Layer] = [
    ("NCHW", (1, 3, 224), 64, 7, 2),
    ("NHWC", (1, 3, 224), 64, 7, 2),
    ("NCHW", (1, 64, 56), 64, 3, 1),
    ("NHWC", (1, 128, 28), 128, 3, 1),
    ("NCHW", (1, 256, 14), 256, 3, 1),
    ("NHWC", (1, 512, 7), 512, 3, 1),
    ("NHWC", (8, 64, 56), 64, 3, 1),
    ("NCHW", (8, 128, 28), 128, 3, 1),
    ("NCHW", (1, 128, 56), 128, 3, 2),
    ("NHWC", (1, 64, 56), 256, 1, 1),
    ("NCHW", (4, 1024, 14), 256, 1, 1),
    ("NHWC", (1, 512, 28), 1024, 1, 2),
    ("NCHW", (1, 96, 56), None, 3, 1),
    ("NHWC", (1, 192, 28), None, 3, 1),
]
_GPU_LAYERS: list[_Layer] = [
    ("NHWC", (64, 64, 56), 64, 3, 1),
    ("NHWC", (128, 256, 14), 256, 3, 1),
    ("NHWC", (64, 512, 28), 1024, 1, 2),
]


class Sizes:
    """Gives the listed sizes or, with a seed, others within a factor of 1.5 of them."""

    def __init__(self, seed: int | None) -> None:
        self._random = None if seed is None else random.Random(seed)

    def __call__(self, *sizes: int, step: int = 1) -> Shape:
        if self._random is None:
            return sizes
        scaled = [size * 1.5 ** self._random.uniform(-1, 1) for size in sizes]
        return tuple(
            round(new / step) * step if old > step else round(new)
            for old, new in zip(sizes, scaled, strict=True)
        )


def _convolution(layer: _Layer, near: Sizes, step: int, dtype: str) -> Workload:
    """An image keeps its three colours, and other channels come in multiples of `step`."""
    layout, (batch, channels, side), filters, window, stride = layer
    batch, side = near(batch, side)
    channels = near(channels, step=step)[0] if channels > 3 else channels
    filters = filters and near(filters, step=step)[0]
    return convolution(layout, (batch, channels, side), filters, window, stride, dtype)


def _cpu(near: Sizes) -> list[Workload]:
    large = [near(1024, 1024, 1024, step=16), near(2048, 2048, 2048, step=16)]
    large += [near(512, 3072, 768, step=16), near(1000, 1001, 1003)]
    return [
        *(matmul("large", s, "f32", form) for s in large for form in ("NN", "NT", "TN", "TT")),
        matmul("odd", near(1, 4096, 1024), "f32"),
        matmul("odd", near(5, 768, 768), "f32"),
        matmul("odd", near(10000, 9, 256), "f32"),
        w.batched_matmul(near(512, 12, 12, 12), "f32"),
        matmul("odd", near(48, 48, 48), "f32"),
        fused("fused", w.dense_gelu, near(256, 1536, 384), "f32"),
        fused("fused", w.softmax, near(4096, 512), "f32"),
        fused("fused", w.residual_layer_norm, near(2048, 768), "f32"),
        attention("fused", (1, *near(12, 512, 64)), "f32"),
        fused("fused", w.dot_row_minimum, near(4096, 512, 32), "f32"),
        fused("fused", w.column_variance, near(4096, 512), "f32"),
        fused("fused", w.transpose_add, near(1024, 1536), "f32"),
        attention("attention", (1, *near(12, 1024), 64), "f32", causal=True),
        decoding((1, *near(8, 4096), 128), 4, "f32"),
        *(_convolution(layer, near, 8, "f32") for layer in _CPU_LAYERS),
        attention("memory", (1, *near(16, 4096, 64)), "f32"),
        _convolution(("NCHW", (32, 64, 56), 64, 3, 1), near, 8, "f32").within("memory"),
        _convolution(("NHWC", (32, 64, 56), 64, 3, 1), near, 8, "f32").within("memory"),
        w.feed_forward(near(8192, 384, 1536), blocks=4),
    ]


def _gpu(near: Sizes) -> list[Workload]:
    def cube(size: int) -> Shape:
        return near(size, size, size, step=128)

    def heads(width: int) -> Shape:
        return (*near(4, 2048 // width), *near(4096, step=128), width)

    return [
        *(matmul("large", cube(size), "bf16") for size in (2048, 4096, 8192)),
        matmul("large", cube(4096), "bf16", "NT"),
        matmul("large", cube(4096), "f16"),
        matmul("large", cube(4096), "f32"),
        matmul("odd", near(1, 8192, 8192, step=8), "bf16"),
        matmul("odd", near(16, 4096, 4096, step=8), "bf16", "NT"),
        matmul("odd", near(1000, 1001, 1003), "bf16"),
        matmul("odd", near(100000, 9, 256), "bf16"),
        w.batched_matmul(near(16384, 12, 12, 12), "bf16"),
        fused("fused", w.dense_gelu, near(4096, 3072, 768, step=64), "bf16"),
        fused("fused", w.dot_row_minimum, near(32768, 2048, 64, step=8), "bf16"),
        fused("bandwidth", w.softmax, near(16384, 4096, step=8), "bf16"),
        fused("bandwidth", w.residual_layer_norm, near(16384, 4096, step=8), "bf16"),
        fused("bandwidth", w.scale_add, near(8192, 4096), "f32"),
        fused("bandwidth", w.transpose_add, near(8192, 4096, step=8), "f32"),
        fused("bandwidth", w.rms_norm, near(16384, 4096, step=8), "bf16"),
        fused("bandwidth", w.column_variance, near(16384, 4096, step=8), "f32"),
        *(
            attention("attention", heads(width), "bf16", causal)
            for width in (64, 128)
            for causal in (False, True)
        ),
        decoding((*near(4), 8, *near(16384), 128), 4, "bf16"),
        *(_convolution(layer, near, 16, "bf16") for layer in _GPU_LAYERS),
    ]


def draw(device: str, seed: int | None) -> list[Workload]:
    return (_cpu if device == "cpu" else _gpu)(Sizes(seed))


def draw_models(seed: int | None) -> list[Case]:
    """A batch of one stays so. The decoder reads a prompt, and adds one token to a text."""
    near = Sizes(seed)
    cases = []
    for model in REPOSITORIES:
        for batch in (1, *near(16)):
            if model == "minilm":
                cases += [Case(model, batch, *near(128))]
            elif model == "distilgpt2":
                cases += [Case(model, batch, *near(64)), Case(model, batch, 1, *near(128))]
            else:
                cases += [Case(model, batch)]
    return cases

"""The torch.compile back end's operators, where PyTorch's rules are not NumPy's, and its layers.

test_torch_samples.py goes through the whole table.
"""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch_cases import assert_same, check, inference  # noqa: F401

from tilewright import torch_backend

aten = torch.ops.aten
INF, NAN = float("inf"), float("nan")


def test_type_promotion():
    def function(i8, u8, i64, f16, bf16, flags, single):
        return (
            [i8 + u8, i8 * 100, i64 / 2, i64 * 0.5, i8.exp(), flags + flags, flags * 3, i8.sum()],
            [f16 + bf16, f16 * single, i64 + single, i64 + bf16, f16 * 1e-3 * 1e5, i8 > 1.5],
            [bf16 == 0.1, torch.where(flags, i8, 0.5), torch.cat([i8, f16]), (i8 * 1.0).byte()],
        )

    numbers = torch.tensor([-3, 0.1, 2, 100])
    types = torch.int8, torch.uint8, torch.int64, torch.float16, torch.bfloat16
    check(function, *map(numbers.to, types), numbers > 1, torch.tensor(0.3, dtype=torch.float64))


@pytest.mark.parametrize("dtype", [torch.int32, torch.float32], ids=str)
def test_division(dtype):
    def function(x, y):
        return x // y, x % y, x.fmod(y), x.div(y, rounding_mode="trunc"), x // -2, 7 % y, x**2

    x, y = torch.tensor([[-7], [-6], [0], [7]]), torch.tensor([-3, -1, 2])
    check(function, x.to(dtype), y.to(dtype))


def test_infinities_and_nan():
    def function(x):
        y = x[:, None]
        return (
            [x.sign(), x.relu(), x.clamp(-1, 1), x**0.5, x**-0.5, x.sigmoid(), x.nan_to_num()],
            [x.maximum(y), x.fmod(y), x % y, x // y, x.max(0), x.argmin(), x.bool(), F.elu(x)],
            [torch.addmm(x, y[2:3], x[None], beta=0), torch.logsumexp(x[:3], 0), F.softplus(x)],
        )

    check(function, torch.tensor([-INF, -2.5, 1, -0.0, 0, INF, NAN]))


def test_movement():
    def function(x, indices):
        y = x.clone()
        y[1], y[:, 1:3], y[..., ::2] = 1, x[:, :2], -x[..., ::2]
        y[y > 1] = 0
        return (
            [y, x.roll(1, 2).flip(0), x.repeat(2, 1, 1, 1).tril(-1), torch.stack(x.unbind(1), -1)],
            [sum(x.split([1, 3], 1)), F.pad(x, (2, -1), value=3), F.pad(x, (1, 2), mode="reflect")],
            [x[:, indices - 2], x.gather(2, indices[None]), x.index_select(1, indices[0])],
        )

    check(function, torch.randn(3, 4, 5), torch.tensor([[3, 0], [1, 1]]))


def test_image_layers():
    layers = nn.ModuleList(
        [
            nn.Conv2d(4, 6, (3, 2), 2, 1, groups=2),
            nn.ConvTranspose2d(4, 2, 3, 2, 1, output_padding=1),
            nn.GroupNorm(2, 4),
            nn.InstanceNorm2d(4),
            nn.MaxPool2d(3, 2, 1, ceil_mode=True),
            nn.AvgPool2d(3, 2, 1, count_include_pad=False),
            nn.AdaptiveAvgPool2d(1),
            nn.Upsample(scale_factor=2),
            nn.Upsample(scale_factor=1.5, mode="bilinear"),
            nn.Hardswish(),
        ]
    ).eval()
    x = torch.randn(2, 4, 6, 7).to(memory_format=torch.channels_last)
    check(lambda x: [layer(x) for layer in layers], x)


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_fused_transformer_layers(norm_first):
    layer = nn.TransformerEncoderLayer(8, 2, 12, batch_first=True, norm_first=norm_first).eval()

    def function(x, padding):
        encoded = layer(x, src_key_padding_mask=padding if norm_first else None)
        return encoded, layer.self_attn(x, x, x, padding)

    check(function, torch.randn(2, 5, 8), torch.arange(5) >= torch.tensor([[5], [3]]))


def test_attention():
    def function(q, k, mask):
        attend = F.scaled_dot_product_attention
        return (
            attend(q, k, k, mask, enable_gqa=True),
            attend(q[0], q[1], q[1], mask[:, :3]),
            attend(q[:, :2], k, k, is_causal=True, scale=0.3),
        )

    mask = torch.arange(5) < torch.tensor([[0], [2], [5]])
    check(function, torch.randn(2, 4, 3, 8), torch.randn(2, 2, 5, 8), mask)


def test_the_attention_operators_of_gpus():
    """Eager has them only there, but they can be traced here."""

    def function(q, bias):
        return (
            aten._scaled_dot_product_flash_attention(q, q, q, 0, True)[0],
            aten._scaled_dot_product_efficient_attention(q, q, q, bias, False, scale=0.2)[0],
            aten._scaled_dot_product_cudnn_attention(q, q, q, None, False, 0, True)[0],
        )

    q, bias = torch.randn(2, 2, 8, 8), torch.randn(2, 2, 8, 8)
    graph = make_fx(function, tracing_mode="fake")(q, bias)
    compiled = torch_backend._compile(graph, torch_backend.Settings({}, set()), set())
    causal = F.scaled_dot_product_attention(q, q, q, is_causal=True)
    biased = F.scaled_dot_product_attention(q, q, q, bias, scale=0.2)
    assert_same(compiled([q, bias]), (causal, biased, causal), strides=False)

"""A small transformer and a small convolutional network, from both of PyTorch's exporters.

They run on every device, at several sizes from one compile.
"""

import functools
import warnings

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from onnx_text import assert_agrees, compile_for, session_of
from torch import nn

WIDTH, HEADS, WORDS = 32, 2, 50


class Decoder(nn.Module):
    """One layer, with a key-value cache."""

    def __init__(self):
        super().__init__()
        self.words, self.positions = nn.Embedding(WORDS, WIDTH), nn.Embedding(64, WIDTH)
        self.norm, self.projections = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 48), nn.GELU(), nn.Linear(48, WIDTH)
        )

    def forward(self, ids, keys, values):
        (batch, length), past = ids.shape, keys.shape[2]
        positions = torch.arange(past, past + length)
        x = self.words(ids) + self.positions(positions)
        q, k, v = (
            part.view(batch, length, HEADS, -1).transpose(1, 2)
            for part in self.projections(self.norm(x)).split(WIDTH, dim=2)
        )
        keys, values = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        sees = torch.arange(past + length) <= positions[:, None]
        mixed = F.scaled_dot_product_attention(q, keys, values, sees)
        x = x + mixed.transpose(1, 2).reshape(batch, length, WIDTH)
        return (x + self.mlp(x)) @ self.words.weight.T, keys, values


class ConvNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        )
        self.block = nn.Sequential(
            nn.BatchNorm2d(8),
            nn.Conv2d(8, 8, 3, padding=1, groups=8),
            nn.ReLU6(),
            nn.Conv2d(8, 8, 1),
        )
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))
        for norm in (self.stem[1], self.block[0]):
            norm.running_mean.normal_()
            norm.running_var.uniform_(0.5, 2)

    def forward(self, image):
        x = self.stem(image)
        return self.head(F.relu(x + self.block(x))).softmax(1)


def decoder_inputs(rng, batch, length, past):
    keys, values = rng.standard_normal((2, batch, HEADS, past, WIDTH // HEADS), np.float32)
    return {"ids": rng.integers(WORDS, size=(batch, length)), "keys": keys, "values": values}


def image_inputs(rng, batch, height, width):
    return {"image": rng.standard_normal((batch, 3, height, width), np.float32)}


CACHE_AXES = {0: "batch", 2: "past"}
# The network, how to make its inputs, their symbolic axes, and the sizes to call it with. It is
# exported with the first.
NETWORKS = {
    "decoder": (
        Decoder,
        decoder_inputs,
        {"ids": {0: "batch", 1: "length"}, "keys": CACHE_AXES, "values": CACHE_AXES},
        [(2, 3, 5), (1, 9, 0), (3, 1, 17)],
    ),
    "convnet": (
        ConvNet,
        image_inputs,
        {"image": {0: "batch", 2: "height", 3: "width"}},
        [(2, 16, 20), (1, 13, 9)],
    ),
}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    @functools.cache
    def exported(name, exporter, opset):
        network, make_inputs, axes, sizes = NETWORKS[name]
        inputs = make_inputs(np.random.default_rng(0), *sizes[0])
        path = tmp_path_factory.mktemp("exported") / f"{name}.onnx"
        torch.manual_seed(0)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                network().eval(),
                tuple(map(torch.from_numpy, inputs.values())),
                path,
                input_names=list(inputs),
                opset_version=opset,
                dynamo=exporter == "dynamo",
                verbose=False,
                **{"dynamic_shapes" if exporter == "dynamo" else "dynamic_axes": axes},
            )
        assert onnx.load(path).opset_import[0].version == opset
        return path

    return exported


@pytest.mark.parametrize(
    ("name", "exporter", "opset"),
    [
        ("decoder", "torchscript", 14),
        ("decoder", "dynamo", 18),
        ("convnet", "torchscript", 11),
        ("convnet", "dynamo", 18),
        pytest.param("decoder", "torchscript", 20, marks=pytest.mark.full),
        pytest.param("decoder", "dynamo", 23, marks=pytest.mark.full),
    ],
)
def test_an_exported_network(device, export, name, exporter, opset, rng):
    path = export(name, exporter, opset)
    module, session = compile_for(device, path), session_of(path)
    _, make_inputs, _, sizes = NETWORKS[name]
    for each in sizes:
        assert_agrees(module, session, make_inputs(rng, *each))

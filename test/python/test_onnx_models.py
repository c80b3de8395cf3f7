"""Real models on real inputs, against ONNX Runtime. Each is compiled once for all its sizes."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from onnx_text import assert_agrees, compile_for, session_of

from bench import models

# Of each output's largest element.
TOLERANCE = 1e-4


@pytest.fixture
def hardware(device):
    if device.is_simulated:
        pytest.skip("a whole model takes too long in a simulator")
    return device


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("minilm", [(1, 7), (2, 32), (3, 129)]),
        ("resnet18", [(1,), (3,)]),
        pytest.param("resnet50", [(1,), (3,)], marks=pytest.mark.full),
        pytest.param("vit", [(1,), (2,)], marks=pytest.mark.full),
        pytest.param("distilgpt2", [(1, 9, 0), (2, 1, 30), (3, 5, 17)], marks=pytest.mark.full),
    ],
)
def test_a_real_model(hardware, name, sizes):
    path = models.path_of(name)
    module, session = compile_for(hardware, path), session_of(path)
    for each in sizes:
        assert_agrees(module, session, models.inputs_of(name, *each), TOLERANCE)


@pytest.mark.full
def test_a_decoder_continues_from_its_own_cache(hardware):
    path = models.path_of("distilgpt2")
    module, session = compile_for(hardware, path), session_of(path)
    inputs = models.inputs_of("distilgpt2", batch=2, length=6)
    for position in range(6, 12):
        logits, *cache = assert_agrees(module, session, inputs, TOLERANCE)
        inputs = {
            "input_ids": logits[:, -1:].argmax(axis=-1),
            "attention_mask": np.ones((2, position + 1), np.int64),
            "position_ids": np.full((2, 1), position),
            **dict(zip(list(inputs)[3:], cache, strict=True)),
        }


def test_the_example_finds_the_two_sentences_that_are_alike():
    example = Path(__file__).parents[2] / "examples" / "embed.py"
    assert len(example.read_text().splitlines()) < 20
    vectors = runpy.run_path(str(example))["vectors"]
    guitar, music, rates = vectors
    assert guitar @ music > 0.3 > max(guitar @ rates, music @ rates)

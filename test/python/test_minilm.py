"""The feed-forward block of all-MiniLM-L6-v2, with its real weights, against PyTorch."""

import pytest
import torch
import torch.nn.functional as F

import tilewright as tw

LAYER = "encoder.layer.0"


@pytest.fixture(scope="module")
def weights():
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    return load_file(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"))


def feed_forward(x, w1, b1, w2, b2):
    return tw.nn.gelu(x @ w1.T + b1) @ w2.T + b2


def test_feed_forward_block(device, weights):
    def parameters(name):
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    words = weights["embeddings.word_embeddings.weight"][2000:2038].reshape(2, 19, 384)
    x = F.layer_norm(words, (384,), *parameters(f"{LAYER}.attention.output.LayerNorm"))
    first, second = parameters(f"{LAYER}.intermediate.dense"), parameters(f"{LAYER}.output.dense")
    expected = F.linear(F.gelu(F.linear(x, *first)), *second)

    function = device.jit(feed_forward)
    y = function(x, *first, *second)
    torch.testing.assert_close(y, expected, rtol=1e-4, atol=1e-4)
    verdict = tw.reference.check(function, (x, *first, *second), y)
    assert verdict.passed, verdict.message

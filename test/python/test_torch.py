"""PyTorch's tensors go in and come out."""

import numpy as np
import pytest
import torch
from harness import from_tensor, to_tensor
from samples import DTYPES, LAYOUTS, ordinary

import tilewright as tw


@pytest.fixture
def place(device):
    """Where tensors are kept."""
    return "cpu" if device.is_simulated or device.name == "opencl" else device.name


@pytest.mark.sample(2)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_type(device, place, dtype, rng):
    x = LAYOUTS["sliced"](ordinary(rng, (5, 7), dtype))
    y = device.jit(lambda x: x.T)(to_tensor(x, place))
    assert isinstance(y, torch.Tensor) and y.is_contiguous() and y.device.type == place[:4]
    assert from_tensor(y, dtype).tobytes() == x.T.tobytes()


def test_out_and_empty_tensors(device, place):
    double = device.jit(lambda x: x * 2)
    x = torch.arange(4.0, device=place)
    version = x._version
    assert double(x, out=x) is x
    assert x.tolist() == [0, 2, 4, 6] and x._version > version
    assert double(x[:0]).shape == (0,)
    assert double(x[1]).item() == 4


def test_the_library_follows_the_arguments():
    add, x = tw.jit(tw.add), np.ones(2, np.float32)
    assert type(add(x, x)) is np.ndarray
    assert type(add(x, torch.ones(2))) is torch.Tensor
    assert type(add(x, x)) is np.ndarray


def test_gradients_must_be_off():
    layer = torch.nn.Linear(3, 2)
    function = tw.jit(lambda x: x @ layer.weight.T + layer.bias)
    x = torch.ones(4, 3)
    with torch.no_grad():
        for _ in range(2):
            torch.testing.assert_close(function(x), layer(x))
            layer.weight.mul_(2)
            layer.bias = torch.nn.Parameter(layer.bias + 1)
    with pytest.raises(tw.InputError, match="no_grad"):
        function(x)
    with pytest.raises(tw.InputError, match="no_grad"):
        tw.jit(tw.exp)(layer.bias)


@pytest.mark.parametrize("tensor", [torch.eye(2).to_sparse(), torch.ones(2, device="meta")])
def test_a_tensor_without_plain_memory(tensor):
    with pytest.raises(tw.Error):
        tw.jit(tw.exp)(tensor)


def test_a_lazily_negated_tensor():
    x = torch.complex(torch.zeros(3), torch.arange(3.0)).conj().imag
    assert tw.jit(lambda x: x + 1)(x).tolist() == [1, 0, -1]


def test_streams_and_mixed_devices(device):
    if not device.name.startswith("cuda"):
        pytest.skip("needs a GPU: run with --device cuda")
    chain = tw.jit(lambda a, b: (a @ b) @ b)
    b, side = torch.eye(512, device=device.name) * 2, torch.cuda.Stream(device.name)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        a = torch.zeros_like(b)
        chain(a, b)
        torch.cuda._sleep(50_000_000)  # so that a launch on another stream would overtake the fill
        a.fill_(1)
        on_current = chain(a, b)
    on_named = chain(a, b, stream=side)
    side.synchronize()
    assert (on_current == 4).all() and (on_named == 4).all()
    with pytest.raises(tw.DeviceError, match="different devices"):
        chain(a, b.cpu())

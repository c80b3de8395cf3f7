"""What the tests of the torch.compile back end share."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

# Of a result's largest element. A sum's terms may cancel, and eager sums in another order.
TOLERANCES = {torch.float64: 1e-12, torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}


def assert_same(results, expected, *, strides=True):
    """Tensors agree in type, shape and values, and in the strides that matter."""
    for index, pair in enumerate(zip(tree_leaves(results), tree_leaves(expected), strict=True)):
        ours, eager = pair
        if not isinstance(eager, torch.Tensor):
            assert ours == eager
            continue
        tolerance = TOLERANCES.get(eager.dtype, 0)
        finite = eager.detach()[eager.isfinite()].double().abs()
        torch.testing.assert_close(
            ours,
            eager,
            rtol=0,
            atol=tolerance * finite.max().item() if finite.numel() else 0,
            equal_nan=True,
            msg=lambda message, index=index: f"result {index}: {message}",
        )
        if strides and eager.numel():
            walked = [dim for dim, size in enumerate(eager.shape) if size > 1]
            assert [*map(ours.stride, walked)] == [*map(eager.stride, walked)], f"result {index}"


def warnings_in(records):
    return [
        record.getMessage()
        for record in records
        if record.name == "tilewright" and record.levelname == "WARNING"
    ]


def check(function, *inputs, **settings):
    """Compiles `function` whole, and compares a call with eager's. Gives what was compiled."""
    compiled = torch.compile(function, backend="tilewright", fullgraph=True, **settings)
    assert_same(compiled(*inputs), function(*inputs))
    return compiled


@pytest.fixture(autouse=True)
def inference(caplog):
    """No gradients, and no operator is left to PyTorch unless the test takes that warning."""
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield
    assert not warnings_in(caplog.get_records("call"))


def take_warnings(caplog):
    warnings = warnings_in(caplog.records)
    caplog.clear()
    return warnings

"""The table of ATen operators against eager, on the samples that PyTorch tests itself with."""

import functools
import random

import pytest
import torch
from torch._functorch.aot_autograd import aot_function
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException
from torch.utils._pytree import tree_flatten
from torch_cases import assert_same, warnings_in

from tilewright import torch_backend
from tilewright.torch_backend import _table, _translation

pytestmark = pytest.mark.full

SEED = 0
# Functions that reach the table under another name.
COMPOSITES = """
    __getitem__ __rpow__ __rsub__ __rdiv__ adaptive_avg_pool2d avg_pool1d batch_norm chunk conv1d
    conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d einsum group_norm instance_norm
    interpolate isfinite layer_norm log_softmax logsigmoid max_pool1d max_pool2d max_pool3d narrow
    nll_loss normalize pad prelu relu6 rms_norm scaled_dot_product_attention selu softmax to
    vector_norm
"""
NAMES = {name.removeprefix("prims.").partition(".")[0] for name in _table.LOWERINGS}
NAMES |= {*_translation._DECOMPOSED.split(), *COMPOSITES.split()}
NAMES -= {name for name in NAMES if "empty" in name or "dropout" in name}  # their values are open
# These depend on the memory around a sample, or give the results that serve gradients.
NAMES -= {"as_strided", "native_group_norm", "native_layer_norm"}


@functools.cache
def descriptions():
    """Importing them takes seconds, and would keep other tests from changing torch.backends."""
    with torch.backends.__allow_nonbracketed_mutation():
        from torch.testing._internal.common_methods_invocations import op_db

    return op_db


def samples_of(name, dtype):
    """Pairs of a function and a sample. Most are for float32, and for operators with options."""
    for description in descriptions():
        *namespace, last = description.name.split(".")
        is_named = last == name and namespace not in (["masked"], ["sparse"])
        if is_named and description.supports_dtype(dtype, "cpu"):
            samples = [*description.sample_inputs("cpu", dtype)]
            has_options = dtype == torch.float32 and "Ufunc" not in type(description).__name__
            for sample in random.Random(SEED).sample(
                samples, min(len(samples), 8 if has_options else 2)
            ):
                sample.kwargs.pop("return_indices", None)
                if not sample.kwargs.get("dropout_p"):
                    yield description.op, sample


def check(function, sample):
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))

    def run(*tensors):
        given = iter(tensors)
        filled = [next(given) if torch.is_tensor(leaf) else leaf for leaf in leaves]
        first, args, kwargs = structure.unflatten(filled)
        return function(first, *args, **kwargs)

    def compile_graph(graph, inputs):
        return torch_backend._compile(graph, torch_backend.Settings({}, set()), set())

    def copies():
        return [leaf.clone() for leaf in leaves if torch.is_tensor(leaf)]

    # Without Dynamo, which would quietly leave to eager whatever it cannot trace.
    result = aot_function(run, compile_graph)(*copies())
    # Eager resizes bytes in fixed point, but tracing gives every back end a graph of floats.
    is_traced_otherwise = (
        function is torch.nn.functional.interpolate and result.dtype == torch.uint8
    )
    reference = aot_function(run, lambda graph, inputs: graph) if is_traced_otherwise else run
    assert_same(result, reference(*copies()), strides=False)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "uint8", "bool"])
@pytest.mark.parametrize(
    "name", sorted(name for name in NAMES if name[:2] == "__" or name[0] != "_")
)
def test_an_operator(name, dtype, caplog):
    samples = list(samples_of(name, getattr(torch, dtype)))
    for function, sample in samples:
        try:
            check(function, sample)
        except (DataDependentOutputException, DynamicOutputShapeException):
            continue
        except Exception as error:
            error.add_note(sample.summary())
            raise
    if samples and dtype == "float32":
        assert len(warnings_in(caplog.records)) < len(samples), "PyTorch ran every sample"

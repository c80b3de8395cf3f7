"""Turns nodes of PyTorch's graph into calls of `tw`, and finds out by trying which it can."""

import functools
import inspect
import logging
import operator
import os
import re
from collections.abc import Container, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import make_fx

import tilewright as tw
from tilewright._array import Array
from tilewright._dtypes import as_dtype
from tilewright._errors import Place
from tilewright._layout import Pattern
from tilewright._size import Size
from tilewright._trace import Trace, current_trace
from tilewright.torch_backend import _attention, _layers, _movement, _pointwise, _reductions  # noqa: F401
from tilewright.torch_backend._sizes import NUMBERS, is_size, shape_of, size_of
from tilewright.torch_backend._table import (
    LOWERINGS,
    Call,
    cast,
    fake_of,
    lowering_of,
    name_of,
    part_of,
    require,
    tensors_of,
)

# PyTorch itself can spell these in simpler operators.
_DECOMPOSED = """
    addcdiv addcmul addr aminmax celu channel_shuffle count_nonzero deg2rad diag_embed elu eye
    frac glu hardshrink hardsigmoid hardswish heaviside isneginf isposinf leaky_relu lerp
    linalg_cross linspace log_sigmoid_forward logit logsumexp mish nan_to_num nansum native_dropout
    pixel_shuffle pixel_unshuffle rad2deg rot90 sinc slice_scatter softplus softshrink
    threshold xlogy _prelu_kernel _safe_softmax _unsafe_masked_index
    _weight_norm_interface _adaptive_avg_pool2d _native_batch_norm_legit
    _native_batch_norm_legit_functional upsample_nearest1d upsample_nearest2d upsample_nearest3d
    _upsample_nearest_exact1d _upsample_nearest_exact2d upsample_linear1d upsample_bilinear2d
    upsample_bicubic2d upsample_trilinear3d mse_loss smooth_l1_loss huber_loss nll_loss_forward
    binary_cross_entropy_with_logits
"""
_TYPES = (
    *(torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.bool),
    *(torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8),
)
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
# Where a node keeps the graph that stands in for it.
_PARTS = "tilewright_parts"

_log = logging.getLogger("tilewright")

# Arrays, or lists of them. Symbolic integers need no entry, since each holds its own formula.
Values = dict[Node, Any]


def is_number(node: Node) -> bool:
    return isinstance(fake_of(node), NUMBERS)


def is_item(node: Node) -> bool:
    """Whether it picks one result of an operator that has several."""
    return node.target is operator.getitem


def is_view(node: Node) -> bool:
    return getattr(node.target, "is_view", False) or name_of(node) == "_unsafe_view"


def _is_dense(fake: Any) -> bool:
    """As our results are."""
    return bool(is_non_overlapping_and_dense_or_false(fake) and fake.storage_offset() == 0)


def type_of_number(number: Any) -> Any:
    if isinstance(number, (bool, torch.SymBool)):
        return torch.bool
    return torch.int64 if isinstance(number, (int, torch.SymInt)) else torch.float64


def place_of(node: Node) -> Place:
    """The innermost line outside PyTorch that made it."""
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    own = [(file, int(line), 1) for file, line in frames if not file.startswith(_TORCH_FOLDER)]
    return own[-1] if own else ("<torch.compile>", 1, 1)


def argument(name: str, fake: Any, layout: Pattern | None = None) -> Array:
    """A number is passed as a tensor without dimensions. `layout` gives all but type and shape."""
    is_tensor = isinstance(fake, torch.Tensor)
    dtype = as_dtype(fake.dtype if is_tensor else type_of_number(fake))
    sizes = shape_of(fake) if is_tensor else ()
    shape = tuple(size.expression if isinstance(size, Size) else size for size in sizes)
    layout = layout or Pattern(dtype, shape, dtype.itemsize, tuple(range(len(shape))))
    pattern = Pattern(dtype, shape, layout.alignment, layout.order, layout.strides)
    return Array(current_trace().argument(name, pattern))


def translate(node: Node, values: Values) -> None:
    """Adds the node's value to those of its operands."""

    def value_of(operand: Node) -> Any:
        value = values[operand] if operand in values else size_of(fake_of(operand))
        require(value is not None, "a result is used that only PyTorch computes")
        return value

    if is_item(node):
        values[node] = values[node.args[0]][node.args[1]]
    elif _PARTS in node.meta:
        *parts, output = node.meta[_PARTS].nodes
        inner = dict(zip(parts, map(value_of, node.all_input_nodes), strict=False))
        for part in parts:
            if part not in inner and not is_number(part):
                translate(part, inner)
        values[node] = _checked(node, torch.fx.map_arg(output.args[0], inner.get))
    else:
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), value_of)
        lowering = lowering_of(node)
        assert lowering is not None
        values[node] = _checked(node, lowering(Call(node), *args, **kwargs))


def _checked(node: Node, results: Any) -> Any:
    """In PyTorch's types, and with None for any last results that were left out."""

    def checked(result: Any, fake: Any) -> Array | None:
        if result is None or not isinstance(fake, torch.Tensor):
            return None
        array: Array = cast(result, as_dtype(fake.dtype))
        require(array.ndim == fake.ndim, "the shapes differ")
        for dim, (ours, theirs) in enumerate(zip(array.shape, shape_of(fake), strict=True)):
            if isinstance(theirs, int) and isinstance(ours, int):
                require(ours == theirs, "the shapes differ")
            elif isinstance(theirs, int):  # which PyTorch's guards have settled
                array = part_of(array, dim, 0, theirs)
        return array

    fakes = fake_of(node)
    if isinstance(fakes, torch.Tensor):
        return checked(results, fakes)
    given = iter(results if isinstance(results, (tuple, list)) else [results])
    return [checked(next(given, None), fake) for fake in fakes]


def _is_float(node: Node) -> bool:
    return bool(tensors_of(node)[0].is_floating_point())


@functools.cache
def _decompositions() -> dict[Any, Any]:
    operators = [getattr(torch.ops.aten, name) for name in _DECOMPOSED.split()]
    return dict(torch._decomp.get_decompositions(operators))


def _decompose(node: Node) -> torch.fx.Graph:
    operands = node.all_input_nodes
    table = _decompositions()

    def call(*fakes: Any) -> Any:
        given = dict(zip(operands, fakes, strict=True))
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), given.get)
        results = table[node.target](*args, **kwargs)
        return list(results) if isinstance(results, tuple) else results  # which may be named

    inner = {op: it for op, it in table.items() if op.overloadpacket.__name__ not in LOWERINGS}
    try:
        with tensors_of(node)[0].fake_mode, enable_python_dispatcher():
            graph = make_fx(call, inner)(*map(fake_of, operands)).graph
    except Exception as error:  # PyTorch can still run the operator itself
        raise tw.UnsupportedError(f"PyTorch cannot decompose it: {error}") from None
    graph.eliminate_dead_code()
    return graph


class Trial:
    """Translates nodes one by one, into a graph that is thrown away."""

    def __init__(self, graph: torch.fx.Graph, symbols: Container[Any]) -> None:
        """`symbols` are those whose values are known when a call starts."""
        self._symbols = symbols
        self._reads_memory = any(name_of(node).startswith("as_strided") for node in graph.nodes)
        self._trace = Trace("trial", gpu=None, takes_snapshots=False, sizes={})
        self._arguments: Values = {}

    def is_size(self, node: Node) -> bool:
        return is_size(fake_of(node), self._symbols)

    def accepts(self, node: Node) -> bool:
        self._trace.place = place_of(node)
        try:
            with self._trace.activate():
                self._try(node)
        except tw.Error as error:
            _log.debug(
                "%s:%d: %s stays with PyTorch: %s", *self._trace.place[:2], name_of(node), error
            )
            return False
        return True

    def _try(self, node: Node) -> None:
        require(lowering_of(node) or node.target in _decompositions(), "it has no translation")
        self._check_tensors([node, *node.all_input_nodes])
        require(not node.kwargs.get("pin_memory"), "its memory is pinned")
        if self._reads_memory and not is_view(node):
            require(all(map(_is_dense, tensors_of(node))), "as_strided may see that it has gaps")
        try:
            self._check_operator(node)
            self._translate(node)
        except tw.Error:
            if node.target not in _decompositions():
                raise
            node.meta[_PARTS] = _decompose(node)
            self._check_parts(node)
            self._translate(node)

    def _check_tensors(self, nodes: Sequence[Node]) -> None:
        tensors = [tensor for node in nodes for tensor in tensors_of(node)[:1]]
        devices = {tensor.device for tensor in tensors}
        require(len(devices) == 1, "it is not on one device")
        require(devices.pop().type in ("cpu", "cuda"), "it is on neither the CPU nor a GPU")
        for tensor in tensors:
            require(tensor.dtype in _TYPES, f"it has the type {tensor.dtype}")
            require(
                tensor.layout == torch.strided and not tensor.is_nested, "it is sparse or nested"
            )
        sizes = [size for node in nodes for tensor in tensors_of(node) for size in tensor.shape]
        require(all(is_size(size, self._symbols) for size in sizes), "a size depends on the data")

    @staticmethod
    def _check_operator(node: Node) -> None:
        lowering = lowering_of(node)
        if lowering is None or node.target._schema.is_mutable:
            raise tw.UnsupportedError(f"{node.target} has no translation")
        try:
            inspect.signature(lowering).bind(None, *node.args, **node.kwargs)
        except TypeError as error:
            raise tw.UnsupportedError(f"{node.target}: {error}") from None

    def _check_parts(self, whole: Node) -> None:
        *parts, _ = whole.meta[_PARTS].nodes
        for part in parts[len(whole.all_input_nodes) :]:
            if is_number(part):
                is_needed = not all(map(is_number, part.users))
                require(self.is_size(part) or not is_needed, "it computes with symbolic floats")
            elif not is_item(part):
                self._check_operator(part)
                self._check_tensors([part])
                require(_is_float(whole) or not _is_float(part), "eager rounds in its own way")

    def _translate(self, node: Node) -> None:
        for operand in node.all_input_nodes:
            if operand not in self._arguments and not self.is_size(operand):
                require(
                    isinstance(fake_of(operand), (torch.Tensor, *NUMBERS)), "an operand is opaque"
                )
                self._arguments[operand] = argument(operand.name, fake_of(operand))
        values = {it: self._arguments[it] for it in node.all_input_nodes if it in self._arguments}
        translate(node, values)
        if isinstance(values[node], list):
            missing = [it for it in node.users if it.users and values[node][it.args[1]] is None]
            require(not missing, "a result is used that only PyTorch computes")

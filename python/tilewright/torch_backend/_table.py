"""The table of ATen operators, and what its entries share.

An entry takes a Call, and then the operator's own arguments, with traced arrays for tensors:

    @lowers("flip")
    def _flip(call: Call, x: Array, dims: Any) -> Array:
        return tw.flip(x, dims)

PyTorch has worked out the result's type and shape already, so an entry need not. It raises
tw.Error where it cannot give eager's answer, and the operator then stays with PyTorch.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.fx import Node

import tilewright as tw
from tilewright._array import Array, build, node_of
from tilewright._dtypes import DType, as_dtype, kind_of
from tilewright._size import expression_of
from tilewright.torch_backend._sizes import NUMBERS, shape_of

Lowering = Callable[..., Any]
_LoweringT = TypeVar("_LoweringT", bound=Lowering)

# By an operator's name, which stands for all its overloads, or by that of one, as "max.dim".
LOWERINGS: dict[str, Lowering] = {}


def lowers(names: str) -> Callable[[_LoweringT], _LoweringT]:
    def register(lowering: _LoweringT) -> _LoweringT:
        LOWERINGS.update(dict.fromkeys(names.split(), lowering))
        return lowering

    return register


def name_of(node: Node) -> str:
    """Such as "sort", or "mylibrary.sort" outside ATen."""
    if isinstance(node.target, torch._ops.OpOverload):
        return str(node.target.overloadpacket).removeprefix("aten.")
    return str(getattr(node.target, "__name__", node.target))


def lowering_of(node: Node) -> Lowering | None:
    if not isinstance(node.target, torch._ops.OpOverload):
        return None
    name = name_of(node)
    return LOWERINGS.get(f"{name}.{node.target._overloadname}", LOWERINGS.get(name))


def fake_of(node: Node) -> Any:
    """A tensor without data, a number, or a tuple of those."""
    return node.meta.get("val")


def tensors_of(node: Node) -> list[Any]:
    fake = fake_of(node)
    results = fake if isinstance(fake, (tuple, list)) else [fake]
    return [result for result in results if isinstance(result, torch.Tensor)]


class Call:
    """What PyTorch knows about one use of an operator."""

    def __init__(self, node: Node) -> None:
        self.operands = torch.fx.map_arg(node.args, fake_of)
        self.results = tensors_of(node)

    @property
    def shape(self) -> tuple[Any, ...]:
        """Of the first result."""
        return shape_of(self.results[0])

    @property
    def dtype(self) -> DType:
        return as_dtype(self.results[0].dtype)

    @property
    def wide_dtype(self) -> DType:
        """The type that the result is computed in."""
        return widened(self.dtype)

    @property
    def common_dtype(self) -> DType:
        """Of the operands, by PyTorch's rules."""
        operands = [x for x in self.operands if isinstance(x, (torch.Tensor, *NUMBERS))]
        kind = ELEMENTWISE_TYPE_PROMOTION_KIND.NO_OPMATH
        return as_dtype(elementwise_dtypes(*operands, type_promotion_kind=kind)[1])


def require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise tw.UnsupportedError(otherwise)


def widened(dtype: DType) -> DType:
    return tw.float32 if dtype in (tw.float16, tw.bfloat16) else dtype


def cast(x: Any, dtype: DType) -> Any:
    """A Python number stays one, so that the builder sees its value."""
    if isinstance(x, (int, float)):
        return {"f": float, "b": bool}.get(kind_of(dtype), int)(x)
    x = tw.asarray(x)
    if kind_of(x.dtype) == "f" and kind_of(dtype) in "iu" and dtype.itemsize < 4:
        x = tw.astype(x, tw.int32)  # PyTorch wraps where we would saturate
    return tw.astype(x, dtype)


def part_of(x: Array, dim: int, start: Any, count: Any, step: int = 1) -> Array:
    require(isinstance(step, int), "the step of a slice is symbolic")
    return build("slice_exactly", node_of(x), dim, *map(expression_of, (start, count)), step)


def is_constant(number: Any, value: float) -> bool:
    return isinstance(number, (int, float)) and number == value


def replaced(items: Sequence[Any], index: int, item: Any) -> list[Any]:
    changed = list(items)
    changed[index] = item
    return changed

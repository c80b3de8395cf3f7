"""Operators that work on each element, and those that fill a new tensor."""

import functools
from collections.abc import Callable
from typing import Any

import tilewright as tw
from tilewright._array import Array, elementwise, node_of
from tilewright._dtypes import kind_of
from tilewright._size import Size
from tilewright._trace import current_trace
from tilewright.torch_backend._table import Call, cast, is_constant, lowers, require

_NAMED_ALIKE = """
    abs ceil floor trunc round.default sqrt rsqrt reciprocal exp exp2 expm1 log log2 log10 log1p
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc atan2 hypot logaddexp
    maximum minimum copysign bitwise_and bitwise_or bitwise_xor
"""
_FORMULAS: dict[str, Callable[..., Array]] = {
    **{name: getattr(tw, name.partition(".")[0]) for name in _NAMED_ALIKE.split()},
    "mul": tw.multiply,
    "neg": tw.negative,
    "bitwise_not": tw.bitwise_invert,
    "bitwise_left_shift __lshift__": tw.bitwise_left_shift,
    "bitwise_right_shift __rshift__": tw.bitwise_right_shift,
    "clamp_min": tw.maximum,
    "clamp_max": tw.minimum,
    "relu": tw.nn.relu,
    "sigmoid": tw.nn.sigmoid,
    "silu": tw.nn.silu,
    "gelu": tw.nn.gelu,
}
_TESTS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    **{name: name for name in ("isnan", "isinf", "signbit")},
}


def _widen(call: Call, x: Any) -> Any:
    """As in eager, a single number is not rounded to 16 bits first."""
    return cast(cast(x, call.dtype) if getattr(x, "ndim", 0) else x, call.wide_dtype)


def _round_and_widen(call: Call, x: Any) -> Any:
    """For the operators that do round a single number. Their own result is then rounded too."""
    if call.dtype == call.wide_dtype:
        return cast(x, call.dtype)
    if isinstance(x, (int, float)):
        return float(call.dtype.type(x))
    return cast(cast(x, call.dtype), call.wide_dtype)


def _apply(formula: Callable[..., Array], call: Call, *operands: Any, **options: Any) -> Array:
    return formula(*(_widen(call, x) for x in operands), **options)


def _test(name: str, call: Call, *operands: Any) -> Array:
    dtype = call.common_dtype
    # Where a number is out of an integer type's range, full() refuses it.
    return elementwise(
        name, *(tw.full((), x, dtype=dtype) if type(x) is int else cast(x, dtype) for x in operands)
    )


def _logical(name: str, call: Call, *operands: Any) -> Array:
    return elementwise(name, *operands)


for _names, _formula in _FORMULAS.items():
    lowers(_names)(functools.partial(_apply, _formula))
for _name, _function in _TESTS.items():
    lowers(_name)(functools.partial(_test, _function))
for _name in ("logical_and", "logical_or", "logical_xor", "logical_not"):
    lowers(_name)(functools.partial(_logical, _name))


def _scaled(call: Call, x: Any, factor: Any) -> Any:
    x = _widen(call, x)
    return x if is_constant(factor, 1) else tw.multiply(x, _widen(call, factor))


@lowers("add")
def _add(call: Call, x: Any, y: Any, alpha: Any = 1) -> Array:
    return tw.add(_widen(call, x), _scaled(call, y, alpha))


@lowers("sub")
def _subtract(call: Call, x: Any, y: Any, alpha: Any = 1) -> Array:
    return tw.subtract(_widen(call, x), _scaled(call, y, alpha))


@lowers("rsub")
def _subtract_from(call: Call, x: Any, y: Any, alpha: Any = 1) -> Array:
    return _subtract(call, y, x, alpha)


def _divisor(call: Call, y: Any) -> Any:
    """For a division whose result jumps, so that each operand must be rounded as eager's is."""
    y = cast(y, call.dtype)
    if kind_of(call.dtype) != "f" and (isinstance(y, Array) or y == 0):
        current_trace().builder.refuse_if(node_of(tw.equal(y, 0)), "an integer is divided by zero")
    return y


@lowers("floor_divide")
def _floor_divide(call: Call, x: Any, y: Any) -> Array:
    require(
        call.dtype == call.wide_dtype, "eager rounds the steps of a 16-bit division in its own way"
    )
    return tw.floor_divide(cast(x, call.dtype), _divisor(call, y))


@lowers("remainder")
def _remainder(call: Call, x: Any, y: Any) -> Array:
    return tw.remainder(_round_and_widen(call, x), _round_and_widen(call, _divisor(call, y)))


@lowers("fmod")
def _remainder_toward_zero(call: Call, x: Any, y: Any) -> Array:
    x, y = cast(x, call.dtype), _divisor(call, y)
    if kind_of(call.dtype) == "f":
        return tw.copysign(tw.remainder(abs(x), abs(y)), x)
    rest = tw.remainder(x, y)
    return tw.where((rest != 0) & tw.logical_xor(x < 0, y < 0), rest - y, rest)


@lowers("div true_divide")
def _divide(call: Call, x: Any, y: Any, *, rounding_mode: str | None = None) -> Array:
    if rounding_mode is None:
        return _apply(tw.divide, call, x, y)
    if rounding_mode == "floor":
        return _floor_divide(call, x, y)
    require(
        call.dtype == call.wide_dtype, "eager rounds the steps of a 16-bit division in its own way"
    )
    if kind_of(call.dtype) == "f":
        return tw.trunc(_apply(tw.divide, call, x, y))
    return (cast(x, call.dtype) - _remainder_toward_zero(call, x, y)) // cast(y, call.dtype)


# Eager has formulas of its own for these. They are faster, and differ from pow() at -0 and -inf.
_POWERS: dict[float, Callable[[Array], Array]] = {
    1: tw.asarray,
    0.5: tw.sqrt,
    -0.5: tw.rsqrt,
    -1: tw.reciprocal,
    -2: lambda x: 1 / (x * x),
}


@lowers("pow")
def _power(call: Call, x: Any, y: Any) -> Array:
    if isinstance(y, (int, float)) and y in _POWERS and kind_of(call.dtype) == "f":
        return _POWERS[y](_widen(call, x))
    return tw.pow(_round_and_widen(call, x), _round_and_widen(call, y))


@lowers("sign sgn")
def _sign(call: Call, x: Array) -> Array:
    """That of NaN is 0."""
    return x if x.dtype == tw.bool else tw.where(tw.isnan(x), 0, tw.sign(x))


@lowers("clamp")
def _clamp(call: Call, x: Array, low: Any = None, high: Any = None) -> Array:
    return tw.clip(*(None if it is None else cast(it, call.dtype) for it in (x, low, high)))


@lowers("hardtanh")
def _hardtanh(call: Call, x: Array, low: Any = -1, high: Any = 1) -> Array:
    return _clamp(call, x, low, high)


@lowers("where.self")
def _where(call: Call, condition: Array, x: Any, y: Any) -> Array:
    return tw.where(condition, cast(x, call.dtype), cast(y, call.dtype))


@lowers("masked_fill")
def _masked_fill(call: Call, x: Array, mask: Array, value: Any) -> Array:
    return _where(call, mask, value, x)


# The keywords of these give the result's type, device and layout, which the Call has too.


@lowers("clone _to_copy lift_fresh_copy prims.convert_element_type")
def _convert(call: Call, x: Array, *dtype: Any, **placement: Any) -> Array:
    return x


@lowers("scalar_tensor")
def _filled(call: Call, value: Any, **placement: Any) -> Array:
    return tw.full(call.shape, cast(value, call.dtype), dtype=call.dtype)


@lowers(
    "zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided new_empty_strided"
)
def _zeros(call: Call, *model: Any, **placement: Any) -> Array:
    return _filled(call, 0)


@lowers("ones ones_like new_ones")
def _ones(call: Call, *model: Any, **placement: Any) -> Array:
    return _filled(call, 1)


@lowers("full full_like new_full fill")
def _full(call: Call, *model_and_value: Any, **placement: Any) -> Array:
    return _filled(call, model_and_value[-1])


@lowers("arange")
def _arange(call: Call, *bounds: Any, **placement: Any) -> Array:
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    (count,) = call.shape
    if isinstance(start, (int, Size)) and isinstance(step, int):
        return tw.arange(start, start + count * step, step)
    require(kind_of(call.dtype) == "f", "an integer range needs integer bounds")
    return tw.arange(count, dtype=tw.float64) * step + start

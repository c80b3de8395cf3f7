"""Reductions and scans."""

import functools
from collections.abc import Callable
from typing import Any

import tilewright as tw
from tilewright._array import Array
from tilewright.torch_backend._table import Call, Lowering, cast, lowers, require


def _axes(x: Array, dim: Any) -> Any:
    """An empty list stands for all. A tensor without dimensions takes 0 and -1."""
    return None if dim == [] or x.ndim == 0 else dim


def _reduce(
    function: Callable[..., Array],
    call: Call,
    x: Array,
    dim: Any = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> Array:
    return function(cast(cast(x, call.dtype), call.wide_dtype), _axes(x, dim), keepdims=keepdim)


def _search(
    function: Callable[..., Array], call: Call, x: Array, dim: Any = None, keepdim: bool = False
) -> Array:
    return function(x, _axes(x, dim), keepdims=keepdim)


def _quantify(
    function: Callable[..., Array], call: Call, x: Array, dim: Any = None, keepdim: bool = False
) -> Array:
    """Here an empty list stands for none."""
    return function(x, dim if x.ndim else None, keepdims=keepdim)


def _scan(
    function: Callable[..., Array], call: Call, x: Array, dim: int, *, dtype: Any = None
) -> Array:
    x = cast(cast(x, call.dtype), call.wide_dtype)
    return function(x, dim) if x.ndim else x


def _spread(
    function: Callable[..., Array],
    call: Call,
    x: Array,
    dim: Any = None,
    *,
    correction: Any = None,
    keepdim: bool = False,
) -> Array:
    return function(
        x, _axes(x, dim), correction=1 if correction is None else correction, keepdims=keepdim
    )


def _spread_and_mean(
    function: Callable[..., Array],
    call: Call,
    x: Array,
    dim: Any = None,
    *,
    correction: Any = None,
    keepdim: bool = False,
) -> list[Array]:
    spread = _spread(function, call, x, dim, correction=correction, keepdim=keepdim)
    return [spread, _reduce(tw.mean, call, x, dim, keepdim)]


_TABLE: list[tuple[str, Lowering, Callable[..., Array]]] = [
    ("sum", _reduce, tw.sum),
    ("prod", _reduce, tw.prod),
    ("mean", _reduce, tw.mean),
    ("amax max.default", _search, tw.max),
    ("amin min.default", _search, tw.min),
    ("argmax", _search, tw.argmax),
    ("argmin", _search, tw.argmin),
    ("any", _quantify, tw.any),
    ("all", _quantify, tw.all),
    ("cumsum", _scan, tw.cumulative_sum),
    ("cumprod", _scan, tw.cumulative_prod),
    ("var.correction", _spread, tw.var),
    ("std.correction", _spread, tw.std),
    ("var_mean.correction", _spread_and_mean, tw.var),
    ("std_mean.correction", _spread_and_mean, tw.std),
]
for _names, _lowering, _function in _TABLE:
    lowers(_names)(functools.partial(_lowering, _function))


@lowers("max.dim")
def _max_and_place(call: Call, *arguments: Any) -> list[Array]:
    return [_search(function, call, *arguments) for function in (tw.max, tw.argmax)]


@lowers("min.dim")
def _min_and_place(call: Call, *arguments: Any) -> list[Array]:
    return [_search(function, call, *arguments) for function in (tw.min, tw.argmin)]


@lowers("linalg_vector_norm")
def _norm(
    call: Call,
    x: Array,
    order: Any = 2,
    dim: Any = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> Array:
    require(isinstance(order, (int, float)), "the order is symbolic")
    return _reduce(
        lambda x, axes, keepdims: tw.linalg.vector_norm(x, axis=axes, keepdims=keepdims, ord=order),
        call,
        x,
        dim,
        keepdim,
    )


@lowers("_softmax")
def _softmax(call: Call, x: Array, dim: int, half_to_float: bool) -> Array:
    return tw.nn.softmax(cast(x, call.dtype), dim if x.ndim else ())


@lowers("_log_softmax")
def _log_softmax(call: Call, x: Array, dim: int, half_to_float: bool) -> Array:
    return tw.nn.log_softmax(cast(x, call.dtype), dim if x.ndim else ())

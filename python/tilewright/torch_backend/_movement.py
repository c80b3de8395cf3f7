"""Views, and the other operators that only move elements."""

import itertools
from typing import Any

from torch.fx.experimental.symbolic_shapes import statically_known_true

import tilewright as tw
from tilewright._array import Array, build, node_of
from tilewright.torch_backend._sizes import original_of, shape_of, size_of
from tilewright.torch_backend._table import (
    Call,
    cast,
    is_constant,
    lowers,
    part_of,
    replaced,
    require,
)

# On a GPU our scatter compares each index with each place, where PyTorch's writes them directly.
_MOST_SCATTERED = 128


@lowers("alias detach lift_fresh")
def _same(call: Call, x: Array) -> Array:
    return x


@lowers("view.default _unsafe_view _reshape_alias squeeze unsqueeze")
def _reshape(call: Call, x: Array, *how: Any) -> Array:
    return tw.reshape(x, call.shape)


@lowers("as_strided")
def _as_strided(call: Call, x: Array, *layout: Any) -> Array:
    """PyTorch uses it to change the strides of dimensions of size 1."""
    old, new = call.operands[0], call.results[0]
    pairs = [(old.storage_offset(), new.storage_offset()), *zip(old.shape, new.shape, strict=False)]
    pairs += [
        (a, b)
        for a, b, size in zip(old.stride(), new.stride(), new.shape, strict=False)
        if not is_constant(size, 1)
    ]
    is_same = old.ndim == new.ndim and all(statically_known_true(a == b) for a, b in pairs)
    require(is_same, "it depends on how the elements lie in memory")
    return x


@lowers("expand")
def _expand(call: Call, x: Array, sizes: Any, *, implicit: bool = False) -> Array:
    return tw.broadcast_to(x, call.shape)


@lowers("copy")
def _copy(call: Call, old: Array, new: Any, non_blocking: bool = False) -> Array:
    return tw.broadcast_to(cast(new, call.dtype), call.shape)


@lowers("permute")
def _permute(call: Call, x: Array, dims: Any) -> Array:
    return tw.permute_dims(x, dims)


@lowers("t transpose.int")
def _transpose(call: Call, x: Array, first: int = 0, second: int = -1) -> Array:
    return tw.swapaxes(x, first, second) if x.ndim else x


@lowers("diagonal")
def _diagonal(call: Call, x: Array, offset: int = 0, first: int = 0, second: int = 1) -> Array:
    return tw.linalg.diagonal(tw.moveaxis(x, (first, second), (-2, -1)), offset=offset)


def _from_front(call: Call, dim: int, index: Any) -> Any:
    """Where a slice of the first operand starts."""
    require(not isinstance(index, Array), "its start is not a size")
    size, index = call.operands[0].shape[dim], original_of(0 if index is None else index)
    if index < 0:
        index += size
    return size_of(0 if index < 0 else size if index > size else index)


@lowers("slice.Tensor")
def _slice(
    call: Call, x: Array, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Array:
    return part_of(x, dim, _from_front(call, dim, start), call.shape[dim], step)


@lowers("select.int")
def _select(call: Call, x: Array, dim: int, index: Any) -> Array:
    return tw.squeeze(part_of(x, dim, _from_front(call, dim, index), 1), dim)


@lowers("split.Tensor split_with_sizes unsafe_split unsafe_split_with_sizes")
def _split(call: Call, x: Array, sizes: Any, dim: int = 0) -> list[Array]:
    counts = [shape_of(part)[dim] for part in call.results]
    starts = itertools.accumulate(counts, initial=0)
    return [part_of(x, dim, start, count) for start, count in zip(starts, counts, strict=False)]


@lowers("unbind.int")
def _unbind(call: Call, x: Array, dim: int = 0) -> tuple[Array, ...]:
    return tw.unstack(x, axis=dim)


@lowers("slice_scatter")
def _slice_scatter(
    call: Call,
    x: Array,
    part: Array,
    dim: int = 0,
    start: Any = None,
    end: Any = None,
    step: int = 1,
) -> Array:
    require(is_constant(step, 1), "the slice has gaps")
    start = _from_front(call, dim, start)
    stop = start + shape_of(call.operands[1])[dim]
    before, after = part_of(x, dim, 0, start), part_of(x, dim, stop, call.shape[dim] - stop)
    return _cat(call, [before, part, after], dim)


@lowers("select_scatter")
def _select_scatter(call: Call, x: Array, part: Array, dim: int, index: Any) -> Array:
    is_chosen = tw.arange(call.shape[dim]) == _from_front(call, dim, index)
    along = replaced([1] * x.ndim, dim, call.shape[dim])
    return tw.where(tw.reshape(is_chosen, along), tw.expand_dims(cast(part, call.dtype), dim), x)


@lowers("cat")
def _cat(call: Call, parts: list[Array], dim: int = 0) -> Array:
    """A tensor of the shape (0,) may stand among those of any other."""
    kept = [x for x in parts if x.ndim == len(call.shape) and not is_constant(x.shape[dim], 0)]
    return tw.concat([cast(x, call.dtype) for x in kept], dim) if kept else tw.zeros(call.shape)


@lowers("stack")
def _stack(call: Call, parts: list[Array], dim: int = 0) -> Array:
    return tw.stack([cast(x, call.dtype) for x in parts], dim)


@lowers("repeat")
def _repeat(call: Call, x: Array, counts: Any) -> Array:
    return tw.tile(x, counts)


@lowers("flip")
def _flip(call: Call, x: Array, dims: Any) -> Array:
    return tw.flip(x, dims) if x.ndim else x


@lowers("roll")
def _roll(call: Call, x: Array, shifts: Any, dims: Any = ()) -> Array:
    return tw.roll(x, shifts, dims or None)


@lowers("tril")
def _lower_triangle(call: Call, x: Array, diagonal: Any = 0) -> Array:
    return tw.tril(x, diagonal)


@lowers("triu")
def _upper_triangle(call: Call, x: Array, diagonal: Any = 0) -> Array:
    return tw.triu(x, diagonal)


def _margins(x: Array, widths: Any) -> tuple[Array, list[tuple[Any, Any]]]:
    """PyTorch lists the widths from the last dimension on. What is negative is cut off here."""
    margins = [(0, 0)] * x.ndim
    for dim, pair in zip(itertools.count(-1, -1), zip(widths[::2], widths[1::2], strict=True)):
        front, back = (-width if original_of(width) < 0 else 0 for width in pair)
        x = part_of(x, dim, front, x.shape[dim] - front - back)
        margins[dim] = pair[0] + front, pair[1] + back
    return x, margins


@lowers("constant_pad_nd")
def _pad(call: Call, x: Array, widths: Any, value: Any = 0) -> Array:
    return tw.pad(*_margins(x, widths), constant_values=cast(value, call.dtype))


@lowers("replication_pad1d replication_pad2d replication_pad3d")
def _pad_with_edge(call: Call, x: Array, widths: Any) -> Array:
    return tw.pad(*_margins(x, widths), "edge")


@lowers("reflection_pad1d reflection_pad2d reflection_pad3d")
def _pad_with_reflection(call: Call, x: Array, widths: Any) -> Array:
    require(all(original_of(width) >= 0 for width in widths), "a width is negative")
    return tw.pad(*_margins(x, widths), "reflect")


@lowers("upsample_nearest1d.default upsample_nearest2d.default upsample_nearest3d.default")
def _upsample(call: Call, x: Array, sizes: Any, *scales: float | None) -> Array:
    for dim, scale in itertools.zip_longest(range(2, x.ndim), scales):
        old, new = call.operands[0].shape[dim], call.results[0].shape[dim]
        factor = size_of(new // old)
        is_whole = isinstance(factor, int) and statically_known_true(old * factor == new)
        require(is_whole and scale in (None, factor), "the scale is not a whole number")
        x = tw.repeat(x, factor, dim)
    return x


def _counted_from_front(indices: Array, size: Any) -> Array:
    """For the operators to which a negative index is out of range."""
    return tw.where(indices < 0, size, indices)


@lowers("index_select")
def _index_select(call: Call, x: Array, dim: int, indices: Array) -> Array:
    require(x.ndim, "the tensor has no dimensions")
    return tw.take(x, _counted_from_front(tw.reshape(indices, -1), x.shape[dim]), dim)


@lowers("embedding")
def _embedding(call: Call, table: Array, indices: Array, *for_gradients: Any) -> Array:
    return tw.take(table, _counted_from_front(indices, table.shape[0]), 0)


@lowers("gather")
def _gather(call: Call, x: Array, dim: int, indices: Array, *, sparse_grad: bool = False) -> Array:
    """Along the other dimensions, the indices may be shorter than `x`."""
    require(x.ndim == indices.ndim > 0, "the tensors have no dimensions")
    for other in set(range(x.ndim)) - {dim % x.ndim}:
        x = part_of(x, other, 0, call.shape[other])
    return tw.take_along_axis(x, _counted_from_front(indices, x.shape[dim]), dim)


def _is_mask(index: Array | None) -> bool:
    return index is not None and index.dtype in (tw.bool, tw.uint8)


@lowers("index.Tensor _unsafe_index")
def _index(call: Call, x: Array, indices: list[Array | None]) -> Array:
    require(not any(map(_is_mask, indices)), "an index is a mask")
    return x[tuple(slice(None) if index is None else index for index in indices)]


def _put(call: Call, x: Array, dim: int, indices: Array, updates: Any) -> Array:
    count = indices.shape[dim]
    is_few = isinstance(count, int) and count <= _MOST_SCATTERED
    require(is_few or call.results[0].is_cpu, "there may be many indices")
    updates = tw.asarray(cast(updates, x.dtype), dtype=x.dtype)
    return build("put_along_axis", *map(node_of, (x, indices, updates)), dim, None)


@lowers("index_put _unsafe_index_put")
def _index_put(
    call: Call, x: Array, indices: list[Array | None], updates: Array, accumulate: bool = False
) -> Array:
    given = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    require(len(given) == 1 and not accumulate, "it has several indices, or accumulates")
    ((dim, index),) = given
    along = (*index.shape, *[1] * (x.ndim - dim - index.ndim))
    if _is_mask(index):
        require(updates.ndim == 0, "a mask picks the places of several values")
        return tw.where(tw.reshape(index, along), cast(updates, x.dtype), x)
    require(index.ndim == 1, "the index is not a vector")
    return _put(call, x, dim, tw.reshape(index, (*[1] * dim, *along)), updates)


@lowers("index_copy")
def _index_copy(call: Call, x: Array, dim: int, index: Array, updates: Array) -> Array:
    require(x.ndim == updates.ndim > 0, "the tensors have no dimensions")
    index = _counted_from_front(tw.reshape(index, -1), x.shape[dim])
    return _index_put(call, x, [*[None] * (dim % x.ndim), index], updates)


@lowers("index_fill")
def _index_fill(call: Call, x: Array, dim: int, index: Array, value: Any) -> Array:
    require(x.ndim, "the tensor has no dimensions")
    value = tw.asarray(cast(value, x.dtype), dtype=x.dtype)
    return _index_put(call, x, [*[None] * (dim % x.ndim), tw.reshape(index, -1)], value)


@lowers("scatter.src scatter.value")
def _scatter(call: Call, x: Array, dim: int, indices: Array, updates: Any) -> Array:
    require(x.ndim == indices.ndim > 0, "the tensors have no dimensions")
    old, places, *new = (it.shape for it in call.operands if hasattr(it, "shape"))
    pairs = zip(replaced(old, dim, places[dim]), places, *new, strict=True)
    is_whole = all(statically_known_true(a == b) for a, *others in pairs for b in others)
    require(is_whole, "the indices cover only a part of the tensors")
    return _put(call, x, dim, _counted_from_front(indices, x.shape[dim]), updates)

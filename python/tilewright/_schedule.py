"""tw.Schedule. It records what it is told, and the compiler judges it."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from tilewright import _native
from tilewright._errors import Place, ScheduleError, located, user_location
from tilewright._primitives import Entry, Loop, Root

_MATMUL_AXES = ("i", "j", "k")


class Schedule:
    """The loops of one kernel, for `schedule=`. Each primitive returns the schedule.

    >>> s = tw.Schedule().tile("i", {"i1": 4}).tile("j", {"j1": 16})
    >>> s.unroll({"i1": 4}).vectorize(["j1"]).parallelize(["i"])

    The same in the dictionary form, whose named sizes `sample` may give:

    >>> tw.Schedule({"i": {"parallelize": True}, "j": {}, "k": {},
    ...              "i#4": {"unroll": True}, "j#16": {"vectorize": True}})

    `dims` is as in `set_dims`, and other keywords are as in `set_knobs`.
    """

    def __init__(
        self,
        loops: Mapping[str, Any] | None = None,
        *,
        dims: Sequence[str] | None = None,
        sample: Mapping[str, int] | None = None,
        **knobs: int,
    ) -> None:
        self._root = Root(user_location())
        self._dims = None if dims is None else _names(dims)
        self._knobs: dict[str, int] = {}
        self._given = None if loops is None else _entries(loops, sample or {}, self._root.place)
        self.set_knobs(**knobs)

    def set_dims(self, dims: Sequence[str]) -> Self:
        """Renames the kernel's axes, by position."""
        self._dims = _names(dims)
        return self

    def set_knobs(self, **knobs: int) -> Self:
        """Sets what one back end reads and the others ignore, such as `warps` and `stages`."""
        self._knobs |= {name: _integer(value) for name, value in knobs.items()}
        return self

    def split(self, dim: str, segments: Mapping[str, int], root: str = ".") -> Self:
        """Cuts an axis at ascending starts. A segment's name is a `root` for other primitives."""
        where = self._find(root)
        if where.segments:
            raise located(ScheduleError, f"{root!r} is split already", "split one of its segments")
        axis = where.owner_of(dim)[1]
        for name, start in _pairs(segments):
            where.segments[name] = Root(user_location(), name, axis, _integer(start))
        return self

    def tile(self, dim: str, tiles: Mapping[str, int], root: str = ".") -> Self:
        """Adds loops of these names and extents inside `dim`, from the outermost in."""
        where, axis = self._find(root).owner_of(dim)
        for name, extent in _pairs(tiles):
            if name in where.tiles or name in (axis, *(self._dims or ())):
                raise located(ScheduleError, f"there is a loop {name!r} already")
            depth = 1 + sum(loop.axis == axis for loop in where.tiles.values())
            where.tiles[name] = Loop(axis, user_location(), _integer(extent), depth)
        return self

    strip_mine = tile

    def interchange(self, permutation: Sequence[str], root: str = ".") -> Self:
        """Orders all loops. By default the axes come first, then their first tiles, and so on."""
        self._find(root).order = _names(permutation), user_location()
        return self

    def vectorize(self, axes: Sequence[str], root: str = ".") -> Self:
        """Makes these loops, which must be the innermost, one operation on a tile."""
        return self._annotate("vectorize", dict.fromkeys(_names(axes)), root)

    def parallelize(self, axes: Sequence[str], root: str = ".") -> Self:
        """Spreads these loops over threads or GPU blocks."""
        return self._annotate("parallelize", dict.fromkeys(_names(axes)), root)

    def unroll(self, unrolls: Mapping[str, int], root: str = ".") -> Self:
        """Unrolls each of these loops by its factor."""
        return self._annotate("unroll", {name: _integer(n) for name, n in _pairs(unrolls)}, root)

    def buffer_at(self, axis: str, mtype: str | None = None, root: str = ".") -> Self:
        """Each iteration of this loop sums into a buffer. The target chooses its memory."""
        return self._annotate("buffer", {axis: None}, root)

    def pack_at(
        self,
        axis: str,
        input_idx: int,
        mtype: str | None = None,
        pad: bool = False,
        root: str = ".",
    ) -> Self:
        """Each iteration copies its part of a matmul's input, into panels that need no padding."""
        return self._annotate("pack", {axis: _integer(input_idx)}, root)

    def fuse_producer_at(self, axis: str, input_idx: int, root: str = ".") -> Self:
        """Each iteration computes its part of a matmul's input, which is never stored whole."""
        return self._annotate("fuse", {axis: _integer(input_idx)}, root)

    def to_json(self, axes: Sequence[str] | None = None) -> str:
        """For `--schedule`. `axes` are the kernel's, if they are not the ones named here."""
        return self._follow(axes and _native.IterationSpace(_names(axes)))[0]

    def __str__(self) -> str:
        return self._follow(None)[1].rstrip()

    __repr__ = __str__

    def _find(self, root: str) -> Root:
        if self._given is not None:
            raise located(ScheduleError, "a schedule that has a dictionary takes no primitives")
        return self._root.find(root)

    def _annotate(self, key: str, values: Mapping[str, int | None], root: str) -> Self:
        for name, value in values.items():
            where, loop = self._find(root).owner_of(name)
            where.annotations.setdefault(loop, []).append(Entry(key, value, user_location()))
        return self

    def _likely_axes(self) -> list[str]:
        """For printing, before the kernel is known."""
        if self._given is not None:
            return list(dict.fromkeys(_axes_in(self._given)))
        ordered = self._root.order[0] if self._root.order else []
        named = {*self._root.axes(), *ordered, *self._root.annotations}
        named -= {*self._root.tiles, *self._root.segments}
        is_complete = bool(ordered) and not self._root.segments
        usual = [axis for axis in _MATMUL_AXES if axis in named or not is_complete]
        return [*sorted(named - {*usual}), *usual]

    def _follow(self, space: Any) -> tuple[str, str]:
        """The JSON and the loop nest, for the axes of a kernel."""
        space = space or _native.IterationSpace(self._dims or self._likely_axes())
        axes = self._dims or space.axes
        place = self._root.place
        entries = self._given
        if entries is None:
            entries = self._root.entries(axes, {axis: Loop(axis, place) for axis in axes}, {})
        description = Entry("tw.Schedule", entries, place)
        text, nest = _native.follow_description(
            description, self._given is None, axes, space, self._knobs
        )
        return text, nest


def _integer(value: Any) -> int:
    if not hasattr(value, "__index__") or abs(value) >= 2**63:
        raise located(ScheduleError, f"{value!r} stands where an integer belongs")
    return operator.index(value)


def _names(given: Any) -> list[str]:
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(name, str) for name in names):
        raise located(ScheduleError, f"{given!r} stands where names belong")
    return [str(name) for name in names]


def _pairs(given: Any) -> list[tuple[str, Any]]:
    if not isinstance(given, Mapping):
        raise located(ScheduleError, f"{given!r} stands where a dictionary belongs")
    return list(zip(_names(list(given)), given.values(), strict=True))


def _entries(given: Any, sample: Mapping[str, int], place: Place) -> list[Entry]:
    entries = []
    for key, value in _pairs(given):
        if isinstance(value, Mapping):
            value = _entries(value, sample, place)
        elif isinstance(value, str) and value in sample:
            value = sample[value] if key == "unroll" else bool(sample[value])
        elif key == "pack" and isinstance(value, tuple | list) and value:
            value = value[0]
        elif key == "buffer" and isinstance(value, str):
            value = True
        if value is not False:
            key = re.sub(r"(?<=[#:\[])\w+", lambda size: str(sample.get(size[0], size[0])), key)
            entries.append(Entry(key, None if value is True else value, place))
    return entries


def _axes_in(entries: Any) -> Iterable[str]:
    for key, value, _ in entries:
        yield key.partition("#")[0].partition("[")[0]
        if "[" in key and isinstance(value, list):
            yield from _axes_in(value)

"""What a schedule's primitives have recorded, and the dictionary form that it amounts to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tilewright._errors import Place, ScheduleError, located


class Entry(NamedTuple):
    key: str
    # None for a flag, an int, or a list of entries.
    value: object
    place: Place


class Loop(NamedTuple):
    axis: str
    place: Place
    # Of a tile. An axis's outermost loop has neither.
    extent: int | None = None
    depth: int = 0


@dataclass
class Root:
    """The loops outside all segments, or those of one segment."""

    place: Place
    # Of a segment.
    name: str = ""
    axis: str = ""
    start: int = 0

    tiles: dict[str, Loop] = field(default_factory=dict)
    segments: dict[str, "Root"] = field(default_factory=dict)
    order: tuple[list[str], Place] | None = None
    annotations: dict[str, list[Entry]] = field(default_factory=dict)

    def find(self, path: str) -> "Root":
        """By a segment's name, or a path of them such as "./i0/k1". An op's name stands for "."."""
        first, *names = path.split("/")
        if first in self.segments or (first != "." and self.segments and not names):
            names.insert(0, first)
        root = self
        for name in names:
            if name not in root.segments:
                raise located(ScheduleError, f"root={path!r} names no segment")
            root = root.segments[name]
        return root

    def owner_of(self, name: str) -> tuple["Root", str]:
        """A segment's name also stands for its outermost loop."""
        root = self.segments.get(name, self)
        return root, root.axis if name == root.name else name

    def axes(self) -> set[str]:
        """Those that are tiled or split."""
        inner = (axis for it in self.segments.values() for axis in (it.axis, *it.axes()))
        return {loop.axis for loop in self.tiles.values()} | set(inner)

    def entries(
        self, axes: Sequence[str], pending: Mapping[str, Loop], outside: Mapping[str, list[Entry]]
    ) -> list[Entry]:
        """`pending` are the loops that have no place yet, and `outside` their annotations."""
        for loop in self.tiles.values():
            _check_known(loop.axis, axes, loop.place)
        tiles = sorted(self.tiles.items(), key=lambda it: (it[1].depth, axes.index(it[1].axis)))
        loops = {**pending, **dict(tiles)}
        for name, given in self.annotations.items():
            _check_known(name, loops, given[0].place)
        annotations = {**outside, **self.annotations}

        entries = []
        placed, later = self._arrange(loops)
        for name in placed:
            axis, place, extent, _ = loops[name]
            key = axis if extent is None else f"{axis}#{extent}"
            given = annotations.get(name, [])
            entries.append(Entry(key, given, given[0].place if given else place))
        segments = list(self.segments.values())
        ends = [str(segment.start) for segment in segments[1:]] + [""]
        for segment, end in zip(segments, ends, strict=False):
            _check_known(segment.axis, axes, segment.place)
            left = {segment.axis: Loop(segment.axis, segment.place)} | {n: loops[n] for n in later}
            inside = segment.entries(axes, left, annotations)
            entries.append(Entry(f"{segment.axis}[{segment.start}:{end}]", inside, segment.place))
        return entries

    def _arrange(self, loops: Mapping[str, Loop]) -> tuple[list[str], list[str]]:
        """The names of the loops that stand here, and of those that go inside the segments."""
        split = {it.axis for it in self.segments.values()}
        if self.order is None:
            names, stops = list(loops), split
        else:
            given, place = self.order
            names, stops = [self.axis if n == self.name else n for n in given], set(self.segments)
            if self.axis and self.axis not in names:
                names.insert(0, self.axis)
            for name in names:
                _check_known(name, [*loops, *self.segments], place)
            missing = [name for name in loops if name not in names]
            if len(set(names)) < len(names) or (missing and not self.segments):
                message = f"interchange must name each of {', '.join(loops)} once"
                raise located(ScheduleError, message, place=place)
            names += [*self.segments, *missing]
        count = next((index for index, name in enumerate(names) if name in stops), len(names))
        return names[:count], [name for name in names[count:] if name in loops]


def _check_known(name: str, known: Iterable[str], place: Place) -> None:
    if name not in known:
        note = f"the names here are {', '.join(known)}"
        raise located(ScheduleError, f"there is no loop {name!r}", note, place)

"""Seeded random programs, as Python source that a failure can show and a person can rerun."""

import math
from dataclasses import dataclass

import numpy as np
import oracle
import random_forms as forms
from samples import FLOATS, any_layout, ordinary

import tilewright as tw

SIZES = [1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 31, 32, 33, 48, 64, 70, 129]
MOST_ELEMENTS = 12_000
TYPES = [*[tw.float32] * 5, *FLOATS, tw.float16, tw.int32, tw.int64, tw.uint8, tw.int16]


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    dtype: np.dtype

    def has_elements(self, rank):
        return len(self.shape) >= rank and 0 not in self.shape


class RandomProgram:
    """`function(xp, *arguments)`. If `specs` is not None, compile it for those."""

    def __init__(self, seed):
        self._rng = np.random.default_rng(seed)
        self._is_symbolic = self._rng.random() < 0.25
        self._lines, self._values, self._inputs, self._samples = [], [], {}, {}
        shape = self._shape(self._pick([1, 2, 2, 2, 3, 3, 4]), MOST_ELEMENTS)
        value = self._input(shape, self._pick(TYPES))
        steps = [self._unary, self._binary, self._binary, self._reduce, self._matmul, self._matmul]
        steps += [self._permute, self._reshape, self._cast, self._scale, self._subtract_reduced]
        steps += [self._unary, self._move, self._move, self._move, self._along_an_axis]
        steps += [self._along_an_axis, self._search, self._on_matrices, self._gather]
        steps += [self._attend, self._convolve, self._pool]
        for _ in range(self._rng.integers(2, 7)):
            value = self._pick(steps)(value) or self._unary(value)
        results = [value] + ([self._pick(self._values)] if self._rng.random() < 0.15 else [])

        header = f"def program(xp, {', '.join(self._inputs)}):"
        footer = f"return {', '.join(result.name for result in results)}"
        self.source = "\n    ".join([header, *self._lines, footer])
        scope = {"tw": tw}
        exec(compile(self.source, f"<program {seed}>", "exec"), scope)
        self.function = scope["program"]
        self.arguments = list(self._inputs.values())
        self.specs = self._specs() if self._is_symbolic else None

    def __str__(self):
        lines = [
            f"# {name}: {x.dtype} {x.shape}, strides {x.strides}"
            if np.ndim(x)
            else f"# {name} = {x!r}"
            for name, x in self._inputs.items()
        ]
        return "\n".join([*lines, f"# compiled for {self.specs or 'these'}", self.source])

    def _specs(self):
        symbolic = {size for size in range(2, MOST_ELEMENTS) if self._rng.random() < 0.6}
        return [
            x
            if isinstance(x, float)
            else tw.Spec([f"n{size}" if size in symbolic else size for size in x.shape], x.dtype)
            for x in self.arguments
        ]

    def _pick(self, choices):
        return choices[self._rng.integers(len(choices))]

    def _size(self, most):
        return (
            0 if self._rng.random() < 0.005 else self._pick([s for s in SIZES if s <= max(most, 1)])
        )

    def _shape(self, rank, most):
        shape = []
        for _ in range(rank):
            shape.insert(0, self._size(most // max(math.prod(shape), 1)))
        return tuple(shape)

    def _input(self, shape, dtype):
        x = ordinary(self._rng, shape, dtype)
        name = f"x{len(self._inputs)}"
        self._inputs[name] = any_layout(self._rng, x) if self._rng.random() < 0.4 else x
        self._samples[name] = np.ones(shape, np.float64 if dtype in FLOATS else dtype)
        self._values.append(Value(name, shape, dtype))
        return self._values[-1]

    def _emit(self, expression, dtype):
        """NumPy works out the shape, and the type of an integer. None if it is too large."""
        with np.errstate(all="ignore"):
            sample = np.asarray(eval(expression, {"xp": oracle.NUMPY, "tw": tw}, self._samples))
        if sample.size > max(4 * MOST_ELEMENTS, *(np.size(x) for x in self._samples.values())):
            return None
        name = f"v{len(self._lines)}"
        self._lines.append(f"{name} = {expression}")
        self._samples[name] = sample
        self._values.append(Value(name, sample.shape, dtype if dtype in FLOATS else sample.dtype))
        return self._values[-1]

    def _apply(self, choices, x, dtype=None, **more):
        """Fills in one of the forms of random_forms.py."""
        axis = int(self._rng.integers(max(len(x.shape), 1)))
        fields = {
            "x": x.name,
            "dtype": x.dtype,
            "axis": axis,
            "before": ":, " * axis,
            "size": f"{x.name}.shape[{axis}]",
            "small": self._rng.integers(1, 4),
            "signed": self._rng.integers(-3, 4),
        }
        return self._emit(self._pick(choices).format(**fields | more), dtype or x.dtype)

    # Each step gives a new value from the latest one, or None if it does not apply.

    def _unary(self, x):
        own = forms.FLOAT_UNARY if x.dtype in FLOATS else forms.INTEGER_UNARY
        return self._apply(forms.UNARY + own, x)

    def _binary(self, x):
        earlier = [v for v in self._values if v != x and (v.shape, v.dtype) == (x.shape, x.dtype)]
        if earlier and self._rng.random() < 0.6:
            other = self._pick(earlier)
        else:
            shape = [1 if self._rng.random() < 0.25 else size for size in x.shape]
            if math.prod(x.shape) < 300 and not self._is_symbolic:  # let it grow
                shape = [
                    self._size(6) if size == 1 else s
                    for size, s in zip(x.shape, shape, strict=True)
                ]
            other = self._input(tuple(shape[self._pick([0, 0, 1]) :]), x.dtype)
        own = forms.FLOAT_BINARY if x.dtype in FLOATS else forms.INTEGER_BINARY
        first, second = (x, other) if self._rng.random() < 0.5 else (other, x)
        return self._apply(forms.BINARY + own, first, y=second.name)

    def _scale(self, x):
        if x.dtype not in FLOATS:
            return None
        name = f"x{len(self._inputs)}"
        self._inputs[name] = self._samples[name] = self._pick([0.25, -1.5, 2.0])
        return self._emit(f"{x.name} * {name}", x.dtype)

    def _reduction(self, x, names, keepdims):
        axes = tuple(axis for axis in range(len(x.shape)) if self._rng.random() < 0.3)
        axes = axes or (int(self._rng.integers(len(x.shape))),)
        name = "sum" if 0 in x.shape else self._pick(names + ["mean"] * (x.dtype in FLOATS))
        call = f"xp.{name}({x.name}, axis={axes}, keepdims={keepdims})"
        # A mean is rounded to its type. The oracle, which holds float64, has to be told so.
        return f"xp.astype({call}, tw.{x.dtype})" if name == "mean" else call

    def _reduce(self, x):
        if not x.shape:
            return None
        keepdims = self._pick([False, True])
        return self._emit(self._reduction(x, ["sum", "sum", "max", "min"], keepdims), x.dtype)

    def _subtract_reduced(self, x):
        if not x.shape:
            return None
        return self._emit(f"{x.name} - {self._reduction(x, ['max', 'min'], True)}", x.dtype)

    def _matmul(self, x):
        if not x.shape:
            return None
        on_right = len(x.shape) == 1 or self._rng.random() < 0.7
        depth = x.shape[-1 if on_right else -2]
        if depth > 600:
            return None
        size = self._size(MOST_ELEMENTS * depth // max(math.prod(x.shape), 1))
        batch = x.shape[:-2] if self._rng.random() < 0.4 and math.prod(x.shape[:-2]) < 40 else ()
        transposed = self._rng.random() < 0.3
        matrix = (depth, size) if on_right != transposed else (size, depth)
        other = self._input(batch + matrix, x.dtype).name + (".mT" if transposed else "")
        product = f"{x.name} @ {other}" if on_right else f"{other} @ {x.name}"
        return self._emit(f"{product} * 0.125" if x.dtype in FLOATS else product, x.dtype)

    def _permute(self, x):
        if len(x.shape) < 2:
            return None
        axes = tuple(self._rng.permutation(len(x.shape)).tolist())
        return self._emit(f"xp.permute_dims({x.name}, {axes})", x.dtype)

    def _reshape(self, x):
        if not x.shape:
            return None
        sizes = [f"{x.name}.shape[{axis}]" for axis in range(len(x.shape))]
        axis = int(self._rng.integers(len(sizes)))
        factors = [factor for factor in (2, 3, 4, 5, 8) if x.shape[axis] % factor == 0]
        if factors and self._rng.random() < 0.5:
            factor = self._pick(factors)
            sizes[axis : axis + 1] = [f"{sizes[axis]} // {factor}", str(factor)]
        else:
            sizes[axis : axis + 2] = [" * ".join(sizes[axis : axis + 2])]
        return self._emit(f"xp.reshape({x.name}, [{', '.join(sizes)}])", x.dtype)

    def _move(self, x):
        return self._apply(forms.MOVEMENTS, x) if x.has_elements(rank=1) else None

    def _along_an_axis(self, x):
        own = forms.FLOAT_ALONG_AN_AXIS if x.dtype in FLOATS else []
        return self._apply(forms.ALONG_AN_AXIS + own * 2, x) if x.has_elements(rank=1) else None

    def _search(self, x):
        return self._apply(forms.SEARCHES, x, tw.int64) if x.has_elements(rank=1) else None

    def _on_matrices(self, x):
        is_small = x.has_elements(rank=2) and math.prod(x.shape[:-1]) < 1000
        return self._apply(forms.ON_MATRICES, x) if is_small else None

    def _gather(self, x):
        if not x.has_elements(rank=1):
            return None
        axis = int(self._rng.integers(len(x.shape)))
        name, size = f"x{len(self._inputs)}", x.shape[axis]
        shape = self._shape(self._pick([1, 1, 2]), 2 * MOST_ELEMENTS * size // math.prod(x.shape))
        indices = self._rng.integers(-size, size, shape, self._pick([tw.int32, tw.int64]))
        self._inputs[name] = self._samples[name] = indices
        return self._emit(f"xp.take({x.name}, {name}, axis={axis})", x.dtype)

    def _attend(self, x):
        if x.dtype not in FLOATS or not x.has_elements(rank=2) or x.shape[-1] > 130:
            return None
        batch = list(x.shape[:-2])
        if batch and batch[-1] % 2 == 0 and self._rng.random() < 0.5:
            batch[-1] //= 2
        keys = self._size(4 * MOST_ELEMENTS // math.prod(x.shape[:-1]))
        k = self._input((*batch, keys, x.shape[-1]), x.dtype).name
        v = self._input((*batch, keys, self._size(33)), x.dtype).name
        mask = "None"
        if self._rng.random() < 0.4:
            mask = self._input((x.shape[-2], keys), x.dtype).name + self._pick(["", " > 0"])
        call = f"xp.nn.attention({{x}}, {k}, {v}, {mask}, causal={self._pick([False, True])})"
        return self._apply(forms.rounded(call), x)

    def _image(self, x):
        """`x` with four dimensions, a layout for it, its channels, and a window that fits it."""
        name = f"{x.name}[{'None, ' * (4 - len(x.shape))}...]"
        shape = (1,) * (4 - len(x.shape)) + x.shape
        layout = self._pick(["NCHW", "NHWC"])
        channels, *sizes = shape[1:] if layout == "NCHW" else (shape[3], *shape[1:3])
        taps = tuple(self._pick([t for t in (1, 2, 3, 3) if t <= size + 1]) for size in sizes)
        fits = all(t <= size for t, size in zip(taps, sizes, strict=True))
        padding = self._pick(["'same'", tuple(t // 2 for t in taps), *[0] * fits])
        options = f"stride={self._pick([1, 1, 2, (2, 1)])}, padding={padding}, layout='{layout}'"
        return name, layout, channels, taps, options

    def _convolve(self, x):
        if not x.has_elements(rank=2) or len(x.shape) > 4:
            return None
        image, layout, channels, taps, options = self._image(x)
        if channels > 70:
            return None
        groups = self._pick([1, 1, channels, 2 - channels % 2])
        filters = groups * self._size(20 // groups)
        sizes = (filters, channels // groups)
        weights = self._input(
            (*sizes, *taps) if layout == "NCHW" else (*taps, *sizes[::-1]), x.dtype
        )
        bias = self._input((filters,), x.dtype).name if self._rng.random() < 0.5 else None
        call = f"xp.nn.conv2d({image}, {weights.name}, {bias}, groups={groups}, {options})"
        return self._emit(f"{call} * 0.25" if x.dtype in FLOATS else call, x.dtype)

    def _pool(self, x):
        if not x.has_elements(rank=2) or len(x.shape) > 4:
            return None
        image, _, _, taps, options = self._image(x)
        choices = forms.POOLS if x.dtype in FLOATS else forms.POOLS[:1]
        return self._apply(choices, Value(image, x.shape, x.dtype), window=f"{taps}, {options}")

    def _cast(self, x):
        if x.dtype in FLOATS:
            dtype = self._pick(FLOATS)
            return self._emit(f"xp.astype({x.name}, tw.{dtype})", dtype)
        dtype = self._pick(TYPES)
        return self._emit(f"xp.astype({x.name} % 7, tw.{dtype})", dtype)

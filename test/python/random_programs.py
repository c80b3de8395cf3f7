"""Seeded random programs, as Python source that a failure can show and a person can rerun."""

import math
from dataclasses import dataclass

import numpy as np
import oracle
from samples import FLOATS, any_layout, ordinary

import tilewright as tw

SIZES = [1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 31, 32, 33, 48, 64, 70, 129]
MOST_ELEMENTS = 12_000
TYPES = [*[tw.float32] * 5, *FLOATS, tw.float16, tw.int32, tw.int64, tw.uint8, tw.int16]

# These keep floats of moderate size, so that the tolerance stays tight.
UNARY = ["-{}", "abs({})", "{} * 3", "{} + 1", "xp.maximum({}, 1)", "xp.square({})"]
FLOAT_UNARY = [
    "xp.exp(-abs({}))",
    "xp.log(abs({}) + 1)",
    "xp.sqrt(abs({}) + 0.5)",
    "xp.tanh({})",
    "xp.erf({})",
    "xp.astype(xp.nn.gelu({}), tw.{dtype})",  # it rounds to its type, which the oracle is told
    "xp.sin({})",
    "{} / 4",
]
BINARY = [
    "{0} + {1}",
    "{0} - {1}",
    "{0} * {1}",
    "xp.maximum({0}, {1})",
    "xp.minimum({0}, {1})",
    "xp.where({0} > {1}, {0}, {1} * 2)",
]
FLOAT_BINARY = ["{0} / (abs({1}) + 1)"]
INTEGER_BINARY = ["{0} // {1}", "{0} % {1}", "{0} ^ {1}", "{0} & {1}"]


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    dtype: np.dtype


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
        """NumPy works out the shape, and the type of an integer."""
        name = f"v{len(self._lines)}"
        self._lines.append(f"{name} = {expression}")
        with np.errstate(all="ignore"):
            sample = np.asarray(eval(expression, {"xp": oracle.NUMPY, "tw": tw}, self._samples))
        self._samples[name] = sample
        self._values.append(Value(name, sample.shape, dtype if dtype in FLOATS else sample.dtype))
        return self._values[-1]

    # Each step gives a new value from the latest one, or None if it does not apply.

    def _unary(self, x):
        forms = UNARY + (FLOAT_UNARY * 2 if x.dtype in FLOATS else [])
        return self._emit(self._pick(forms).format(x.name, dtype=x.dtype), x.dtype)

    def _binary(self, x):
        earlier = [v for v in self._values if v != x and (v.shape, v.dtype) == (x.shape, x.dtype)]
        if earlier and self._rng.random() < 0.6:
            other = self._pick(earlier)
        else:
            shape = [1 if self._rng.random() < 0.25 else size for size in x.shape]
            if math.prod(x.shape) < 300:  # let it grow
                shape = [
                    self._size(6) if size == 1 else s
                    for size, s in zip(x.shape, shape, strict=True)
                ]
            other = self._input(tuple(shape[self._pick([0, 0, 1]) :]), x.dtype)
        forms = BINARY + (FLOAT_BINARY if x.dtype in FLOATS else INTEGER_BINARY)
        return self._emit(
            self._pick(forms).format(*self._rng.permutation([x.name, other.name])), x.dtype
        )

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

    def _cast(self, x):
        if x.dtype in FLOATS:
            dtype = self._pick(FLOATS)
            return self._emit(f"xp.astype({x.name}, tw.{dtype})", dtype)
        dtype = self._pick(TYPES)
        return self._emit(f"xp.astype({x.name} % 7, tw.{dtype})", dtype)

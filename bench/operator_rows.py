"""Times the rows of bench.operator_cases.

The whole family is timed briskly, to find cliffs. That leaves caches cold, so chosen rows are not.
"""

import ast
import functools
import re
import tempfile
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import tilewright as tw
from bench import model_systems
from bench.families import Sizes
from bench.machines import DTYPES, WEIGHT_SPREAD, Machine
from bench.measure import STEADY, Contenders, Pace, interleaved_medians
from bench.model_systems import ONNX_RUNTIME
from bench.operator_cases import FORMULAS, NODES, OUTPUT_COUNTS, SIZES
from bench.operator_names import NAMES
from bench.report import OURS, Row, describe

FAMILY = "operators"
PEERS = ("numpy", "torch", ONNX_RUNTIME)

_BRISK = Pace(sample_seconds=0.0002, round_seconds=0.001)
_TYPES = DTYPES | {"f64": tw.float64, "bool": tw.bool, "u8": tw.uint8}
_TYPES |= {f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)}

# Makes the function of one system and its inputs.
Maker = Callable[[], tuple[Callable[..., Any], tuple[Any, ...]]]


@dataclass(frozen=True)
class Input:
    array: np.ndarray
    is_fixed: bool

    def shape(self, symbolic: Container[int]) -> tuple[int | str, ...]:
        return tuple(f"size{size}" if size in symbolic else size for size in self.array.shape)


def _draw(text: str, random: np.random.Generator) -> Input | None:
    if not text:
        return None
    if text.startswith("["):
        numbers = np.array(ast.literal_eval(text))
        return Input(numbers.astype(np.float32) if "." in text else numbers, is_fixed=True)
    sizes, *words = text.split()
    *rows, columns = map(int, sizes.split(","))
    shape = (*rows, columns * 2 if "::2" in words else columns)
    bound = next((int(word[1:]) for word in words if word.startswith("<")), None)
    dtype = next((_TYPES[w] for w in words if w in _TYPES), tw.int64 if bound else tw.float32)
    array: np.ndarray
    if bound or dtype == tw.bool:
        array = random.integers(bound or 2, size=shape)
    elif dtype.kind in "iu":
        array = random.integers(-min(np.iinfo(dtype).max, 2**30), 2**30, shape).astype(dtype)
    else:
        array = random.standard_normal(shape, np.float32) * (
            WEIGHT_SPREAD if "fixed" in words else 1
        )
    if "positive" in words:
        array = abs(array) % 100 + 1
    array = (np.sort(array) if "sorted" in words else array).astype(
        dtype, "F" if "T" in words else "C"
    )
    return Input(array[..., ::2] if "::2" in words else array, "fixed" in words)


def _as_tensor(array: np.ndarray) -> Any:
    import torch

    if array.dtype == tw.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _formula_makers(formula: str, inputs: list[Any], symbolic: Container[int]) -> dict[str, Maker]:
    def make(system: str) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        arrays = [_as_tensor(it.array) if system == "torch" else it.array for it in inputs]
        names = dict(NAMES[system]())
        passed = {}
        for letter, given, array in zip("xyz", inputs, arrays, strict=False):
            if given.is_fixed:
                names[letter] = tw.constant(array) if system == OURS else array
            else:
                passed[letter] = array
        function = eval(f"lambda {', '.join(passed)}: {formula}", names)
        if system == OURS:
            function = tw.jit(function)
        if system == OURS and symbolic:
            specs = [
                tw.Spec(it.shape(symbolic), it.array.dtype) for it in inputs if not it.is_fixed
            ]
            function = function.compile(*specs)
        return function, tuple(passed.values())

    return {system: functools.partial(make, system) for system in NAMES}


def _write_model(
    node: str, inputs: list[Input | None], symbolic: Container[int], path: Path
) -> dict[str, np.ndarray]:
    """Gives the inputs that a call takes."""
    import onnx

    names = [f"x{number}" if given else "" for number, given in enumerate(inputs)]
    outputs = [f"y{number}" for number in range(OUTPUT_COUNTS.get(node.split("<")[0], 1))]
    line = onnx.parser.parse_node(f"{', '.join(outputs)} = {node}({', '.join(names)})")
    graph = onnx.helper.make_graph([line], "main", [], [])
    graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs))
    feed = {}
    for name, given in zip(names, inputs, strict=True):
        if given and given.is_fixed:
            graph.initializer.append(onnx.numpy_helper.from_array(given.array, name))
        elif given:
            feed[name] = given.array
            kind = onnx.helper.np_dtype_to_tensor_dtype(given.array.dtype)
            graph.input.append(
                onnx.helper.make_tensor_value_info(name, kind, given.shape(symbolic))
            )
    versions = [onnx.helper.make_opsetid("", 20)]
    onnx.save(onnx.helper.make_model(graph, ir_version=10, opset_imports=versions), path)
    return feed


def _node_makers(
    node: str, inputs: list[Input | None], symbolic: Container[int], path: Path
) -> dict[str, Maker]:
    feed = _write_model(node, inputs, symbolic, path)
    return {
        OURS: lambda: (model_systems.run_of(tw.compile(path, target="cpu")), (feed,)),
        ONNX_RUNTIME: lambda: (model_systems.onnx_runtime(path, {}, tw.thread_count()), (feed,)),
    }


def _arrays_of(results: Any) -> list[np.ndarray]:
    results = results if isinstance(results, tuple | list) else [results]
    return [np.asarray(it.double() if hasattr(it, "double") else it, float) for it in results]


def _agree(results: list[np.ndarray], expected: list[np.ndarray], tolerance: float) -> bool:
    """Rounding to an integer may go either way, so a few elements may differ."""
    return all(
        ours.shape == theirs.shape
        and np.mean(abs(ours - theirs) <= tolerance * (abs(theirs) + abs(theirs).mean())) > 0.999
        for ours, theirs in zip(results, expected, strict=True)
    )


def _measure(name: str, makers: dict[str, Maker], machine: Machine, rounds: int, pace: Pace) -> Row:
    row = Row(FAMILY, name)
    contenders: Contenders = {}
    results = {}
    for system, make in makers.items():
        try:
            function, arguments = make()
            results[system] = _arrays_of(function(*arguments))
            contenders[system] = function, [arguments]
        except Exception as error:  # a peer that is missing or broken must not end the run
            lacks_operator = isinstance(error, NameError | NotImplementedError)
            if system == OURS or not lacks_operator:
                row.failures[system] = describe(error)
    ours = results.pop(OURS, None)
    tolerance = 4e-2 if "f16" in name else 1e-3
    if ours and results and not any(_agree(ours, it, tolerance) for it in results.values()):
        row.failures[OURS] = "no peer gives its answer"
    elif ours:
        row.seconds = interleaved_medians(contenders, machine, rounds, pace)
    return row


def _with_sizes(call: str, sizes: dict[str, int]) -> str:
    return re.sub(r"\b[a-z]\b", lambda letter: str(sizes[letter[0]]), call)


def _cases(seed: int | None) -> Iterator[tuple[str, str, Container[int]]]:
    """Each formula or node, with the inputs of a call and their symbolic sizes."""
    near = Sizes(seed)
    small, large = (dict(zip(sizes, near(*sizes.values()), strict=True)) for sizes in SIZES)
    for program, calls in (FORMULAS | NODES).items():
        for call in calls:
            for text in dict.fromkeys(_with_sizes(call, sizes) for sizes in (small, large)):
                yield program, text, ()
            if re.search(r"\b[nms]\b", call) and not re.search("T|::", call):
                yield program, _with_sizes(call, large), [large[letter] for letter in "nmks"]


def rows(
    pattern: str, seed: int | None, machine: Machine, peers: list[str], rounds: int
) -> Iterator[Row]:
    if machine.device != "cpu":
        return
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        for program, call, symbolic in _cases(seed):
            name = f"{program} on {call}{', symbolic' if symbolic else ''}"
            if not re.search(pattern, name):
                continue
            random = np.random.default_rng(0)
            inputs = [_draw(text.strip(), random) for text in call.split(";")]
            if program in FORMULAS:
                makers = _formula_makers(program, inputs, symbolic)
            else:
                makers = _node_makers(program, inputs, symbolic, Path(folder, "node.onnx"))
            asked = {system: make for system, make in makers.items() if system in (OURS, *peers)}
            yield _measure(name, asked, machine, rounds, STEADY if pattern else _BRISK)

"""Times each size n of a range, compiled for that size and compiled once with symbolic sizes."""

import argparse
import re
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import tilewright as tw
from bench import workloads as w
from bench.machines import DTYPES, Cpu
from bench.measure import Operands, disagreement
from bench.systems import Tilewright
from bench.workloads import Workload

SAMPLE_SECONDS = 0.001


@dataclass(frozen=True)
class Sweep:
    name: str
    sizes: range
    workload: Callable[[int], Workload]
    # Of the inputs, in the symbolic compile.
    shapes: list[tuple[int | str, ...]]


_ANY_MATMUL: list[tuple[int | str, ...]] = [("m", "k"), ("k", "n")]

SWEEPS = [
    Sweep(
        "matmul n×768×768, rows symbolic",
        range(1, 65),
        lambda n: w.matmul("", (n, 768, 768), "f32"),
        [("m", 768), (768, 768)],
    ),
    Sweep(
        "matmul n×512×512, all symbolic",
        range(1, 65),
        lambda n: w.matmul("", (n, 512, 512), "f32"),
        _ANY_MATMUL,
    ),
    Sweep(
        "matmul n×n×n, all symbolic",
        range(96, 161),
        lambda n: w.matmul("", (n, n, n), "f32"),
        _ANY_MATMUL,
    ),
    Sweep(
        "softmax 512×n",
        range(224, 289),
        lambda n: w.fused("", w.softmax, (512, n), "f32"),
        [("m", "n")],
    ),
    Sweep(
        "residual layer norm 512×n",
        range(352, 417),
        lambda n: w.fused("", w.residual_layer_norm, (512, n), "f32"),
        [("m", "n"), ("m", "n"), ("n",), ("n",)],
    ),
    Sweep(
        "attention 1×12×n×64",
        range(96, 161),
        lambda n: w.attention("", (1, 12, n, 64), "f32"),
        [("batch", 12, "n", 64)] * 3,
    ),
    Sweep(
        "convolution 3×3 NCHW 1×64×n",
        range(7, 41),
        lambda n: w.convolution("NCHW", (1, 64, n), 64, 3, 1, "f32"),
        [("batch", 64, "h", "w")],
    ),
    Sweep(
        "convolution 3×3 NHWC 1×64×n",
        range(7, 41),
        lambda n: w.convolution("NHWC", (1, 64, n), 64, 3, 1, "f32"),
        [("batch", "h", "w", 64)],
    ),
]


@dataclass
class Curves:
    """Seconds for each unit of work, which is a flop of the dots or else an element, by size."""

    sweep: Sweep
    fixed: dict[int, float]
    symbolic: dict[int, float]

    def summary(self) -> list[str]:
        ratios = {n: self.symbolic[n] / self.fixed[n] for n in self.fixed}
        typical = f"{statistics.median(ratios.values()):.2f}×"
        steps = (
            {n: curve[following] / curve[n] for n, following in pairwise(curve)}
            for curve in (self.fixed, self.symbolic)
        )
        return [self.sweep.name, typical, _worst(ratios), *map(_worst, steps)]


def _worst(ratios: dict[int, float]) -> str:
    n = max(ratios, key=ratios.__getitem__)
    return f"{ratios[n]:.2f}× at {n}"


@dataclass
class _Point:
    """One size, with its fixed and its symbolic module."""

    modules: list[tw.Module]
    operands: Operands
    work: int

    def sample(self, cpu: Cpu) -> list[float]:
        inputs = self.operands.inputs
        once = min(cpu.seconds(module, inputs, 1) for module in self.modules * 2)
        calls = max(1, round(SAMPLE_SECONDS / once))
        return [cpu.seconds(module, inputs, calls) / self.work for module in self.modules]


def run(sweep: Sweep, cpu: Cpu, rounds: int) -> Curves:
    first = sweep.workload(sweep.sizes[0])
    function = Tilewright().function(first, Operands.draw(first, cpu).weights)
    symbolic = function.compile(*(tw.Spec(shape, DTYPES[first.dtype]) for shape in sweep.shapes))
    points = {}
    for n in sweep.sizes:
        workload = sweep.workload(n)
        operands = Operands.draw(workload, cpu)
        modules = [function.compile(*operands.inputs[0]), symbolic]
        results = [module(*operands.inputs[0]) for module in modules]
        if fault := disagreement(results[1], results[0], workload.dtype):
            sys.exit(f"{sweep.name}: at {n} the symbolic result is not the fixed one: {fault}")
        points[n] = _Point(modules, operands, workload.flops or workload.elements)

    # Each round passes over all sizes and the best counts, or a busy moment would read as a step.
    passes = [{n: point.sample(cpu) for n, point in points.items()} for _ in range(rounds)]
    best = ({n: min(each[n][module] for each in passes) for n in points} for module in range(2))
    return Curves(sweep, *best)


def plot(all_curves: list[Curves], path: Path) -> None:
    from matplotlib.figure import Figure

    columns = min(2, len(all_curves))
    rows = -(-len(all_curves) // columns)
    figure = Figure(figsize=(5.5 * columns, 2.8 * rows), layout="constrained")
    for index, curves in enumerate(all_curves):
        axes = figure.add_subplot(rows, columns, index + 1)
        for label, curve in (("fixed sizes", curves.fixed), ("symbolic sizes", curves.symbolic)):
            axes.plot(list(curve), [1e-9 / seconds for seconds in curve.values()], label=label)
        has_dots = curves.sweep.workload(curves.sweep.sizes[0]).flops > 0
        axes.set(title=curves.sweep.name, xlabel="n", ylim=(0, None))
        axes.set_ylabel("GFLOP/s" if has_dots else "G elements/s")
        axes.grid(alpha=0.3)
    figure.axes[0].legend(loc="lower right")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.sweep", description=__doc__)
    parser.add_argument(
        "--rows", default="", metavar="REGEX", help="only sweeps whose name matches"
    )
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--plot", type=Path, default=Path("sweep.svg"), metavar="FILE")
    options = parser.parse_args()
    chosen = [sweep for sweep in SWEEPS if re.search(options.rows, sweep.name)]
    if not chosen:
        parser.error(f"the sweeps are: {'; '.join(sweep.name for sweep in SWEEPS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    cpu = Cpu()
    print(cpu.description(), end="\n\n")
    print("| sweep | symbolic/fixed: median | worst | n to n + 1: worst fixed | worst symbolic |")
    print("|---|--:|--:|--:|--:|")
    all_curves = []
    for sweep in chosen:
        all_curves.append(run(sweep, cpu, options.rounds))
        print("|", " | ".join(all_curves[-1].summary()), "|", flush=True)
    plot(all_curves, options.plot)
    print(f"\nThe plot is {options.plot}")


if __name__ == "__main__":
    try:
        main()
    except tw.Error as error:
        sys.exit(str(error))

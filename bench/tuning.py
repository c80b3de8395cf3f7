"""Tunes rows of the CPU families, and says how far each default is from the tuned best."""

import argparse
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

import tilewright as tw
from bench import families
from bench.systems import Tilewright
from bench.workloads import Workload

ALLOWED_GAP = 0.10


def tune(workload: Workload, trials: int | None, seconds: float) -> tw.TuneResult:
    rng = np.random.default_rng(0)
    weights = tuple(rng.standard_normal(shape, np.float32) for shape in workload.weights)
    inputs = [np.empty(shape, np.float32) for shape in workload.inputs]
    function = Tilewright().function(workload, weights)
    return tw.tune(function, *inputs, trials=trials, seconds=seconds)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.tuning", description=__doc__)
    parser.add_argument("--fresh", type=int, metavar="SEED", help="draw other sizes")
    parser.add_argument("--rows", default="", metavar="REGEX", help="only rows whose name matches")
    parser.add_argument("--trials", type=int, help="for each row; default: no limit")
    parser.add_argument("--seconds", type=float, default=10, help="for each row; default: 10")
    parser.add_argument("--winners", action="store_true", help="print the schedules that won")
    options = parser.parse_args()

    print("| Row | Trials | Default, µs | Tuned, µs | Gap |\n|---|--:|--:|--:|--:|")
    gaps = []
    for workload in families.draw("cpu", options.fresh):
        if workload.family == "memory" or not re.search(options.rows, workload.name):
            continue
        result = tune(workload, options.trials, options.seconds)
        if any(kernel.failed for kernel in result.kernels):
            sys.exit(f"{workload.name}: {result}")
        default = sum(len(it.names) * (it.default_seconds or 0) for it in result.kernels)
        best = sum(len(it.names) * (it.best_seconds or 0) for it in result.kernels)
        gaps.append(default / best - 1)
        times = f"{default * 1e6:,.1f} | {best * 1e6:,.1f}"
        print(f"| {workload.name} | {len(result.trials)} | {times} | {gaps[-1]:.0%} |", flush=True)
        if options.winners and result.schedules:
            print(json.dumps(result.schedules), file=sys.stderr)
    within = sum(gap <= ALLOWED_GAP for gap in gaps)
    print(f"\n{within} of {len(gaps)} defaults are within {ALLOWED_GAP:.0%} of the tuned best.")
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TILEWRIGHT_TUNING_DB"] = str(Path(folder, "tuning.db"))
        sys.exit(main())

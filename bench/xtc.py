"""Tunes a 512³ matmul of f32 with XTC's loop-explore, and then with `tilewright tune`.

XTC goes into an environment of its own: pip install 'xtc-tools[default]'. Both tuners use all
cores, check each candidate, and are timed from the start of their command. Ours gets a tenth of the
time that XTC took to find its fastest kernel.
"""

import argparse
import csv
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import tilewright as tw

SIZE = 512
PROGRAM = """
func.func @matmul(%a: T, %b: T) -> T {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : T
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : T) -> T
  %c = linalg.matmul ins(%a, %b : T, T) outs(%zeros : T) -> T
  return %c : T
}
""".replace("T", f"tensor<{SIZE}x{SIZE}xf32>")
# For the start, the last job and the final races, which `--seconds` does not count.
OUR_OVERHEAD_SECONDS = 1.0


@dataclass(frozen=True)
class Run:
    name: str
    trials: int
    seconds: float
    best: float
    # When the fastest kernel was ready to use.
    found_after: float

    def row(self) -> str:
        rate = f"{self.trials} | {self.seconds:.1f} | {self.trials / self.seconds:.2f}"
        speed = f"{self.best * 1e3:.2f} | {2 * SIZE**3 / self.best / 1e9:.0f}"
        return f"| {self.name} | {rate} | {speed} | {self.found_after:.1f} |"


def times_in(results: Path) -> list[float]:
    lines = results.read_text().splitlines() if results.exists() else []
    return [float(row["time"]) for row in csv.DictReader(lines) if row["backend"]]


def run_xtc(command: Path, backend: str, strategy: str, seconds: float, folder: Path) -> Run:
    """It has no limit on time, so it is stopped. Its run counts up to its last finished trial."""
    results = folder / f"{backend}-{strategy}.csv"
    cores = str(tw.thread_count())
    arguments = ["--operator", "matmul", "--dims", *[str(SIZE)] * 3, "--backends", backend]
    arguments += ["--strategy", strategy, "--search", "iterative", "--trials", "10000"]
    arguments += ["--threads", cores, "--jobs", cores, "--batch", cores, "--validate", "--quiet"]
    # That saves it measuring the peak, which only scales its scores.
    arguments += ["--peak-flops", "1e11", "--output", str(results)]
    path = f"{command.parent}{os.pathsep}{os.environ['PATH']}"
    start = time.monotonic()
    process = subprocess.Popen(
        [command, *arguments], cwd=folder, env=os.environ | {"PATH": path}, process_group=0
    )
    ends: list[float] = []
    try:
        while time.monotonic() - start < seconds and process.poll() is None:
            time.sleep(0.05)
            ends += [time.monotonic() - start] * (len(times_in(results)) - len(ends))
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if not ends:
        sys.exit(f"XTC finished no trial with {backend} and {strategy}")
    best, found_after = min(zip(times_in(results), ends, strict=False))
    return Run(f"XTC, {backend}, {strategy}", len(ends), ends[-1], best, found_after)


def run_ours(command: Path, seconds: float, folder: Path) -> Run:
    (folder / "matmul.mlir").write_text(PROGRAM)
    environment = os.environ | {"TILEWRIGHT_TUNING_DB": str(folder / f"{seconds}.db")}
    arguments = ["tune", "matmul.mlir", "--seconds", str(seconds), "--json"]
    start = time.monotonic()
    report = json.loads(subprocess.check_output([command, *arguments], cwd=folder, env=environment))
    elapsed = time.monotonic() - start
    best = report["kernels"][0]["best_seconds"]
    return Run(f"Tilewright, `--seconds {seconds:.2g}`", report["trials"], elapsed, best, elapsed)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.xtc", description=__doc__)
    parser.add_argument("loop_explore", type=Path, help="XTC's command")
    parser.add_argument("--tilewright", type=Path, default=Path("build/bin/tilewright"))
    parser.add_argument("--seconds", type=float, default=36, help="for each run of XTC")
    parser.add_argument(
        "--search",
        action="append",
        metavar="BACKEND:STRATEGY",
        help="default: tvm:tile_goto and mlir:tile7dvr",
    )
    options = parser.parse_args()

    print("| Tuner | Trials | Seconds | Trials/s | Best, ms | GFLOP/s | Found after, s |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        theirs = []
        for search in options.search or ["tvm:tile_goto", "mlir:tile7dvr"]:
            backend, _, strategy = search.partition(":")
            command = options.loop_explore.absolute()
            theirs.append(run_xtc(command, backend, strategy, options.seconds, folder))
            print(theirs[-1].row(), flush=True)
        tenth = min(theirs, key=lambda run: run.best).found_after / 10
        for seconds in (max(tenth - OUR_OVERHEAD_SECONDS, 0.01), options.seconds / 4):
            print(run_ours(options.tilewright.absolute(), seconds, folder).row(), flush=True)


if __name__ == "__main__":
    main()

"""Runs Tilewright's conformance suite and GPU benchmarks, and writes one report."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SECONDS_TO_STOP = 20  # that a step gets, once interrupted, to print what it has
SHARE_OF_CUTILE = 0.15  # of the time
SHARE_OF_TESTS = 0.6  # with that; the benchmarks get what is left
MOST_WORKERS = 12  # each has a CUDA context of its own

FIRST_KERNEL = "A first kernel"  # If this step fails, so would all that follow.
FIRST_PROGRAM = """
import sys, numpy, tilewright as tw
try:
    result = tw.jit(lambda x: x + 1, device=sys.argv[1])(numpy.arange(3.0))
except tw.Error as error:
    sys.exit(str(error))
print("[0, 1, 2] + 1 =", result)
sys.exit(result.tolist() != [1, 2, 3])
"""


@dataclass
class Step:
    title: str
    verdict: str
    seconds: float
    output: str

    def markdown(self) -> str:
        lines = "".join(f"    {line}\n" for line in self.output.splitlines())
        return f"## {self.title}: {self.verdict}, {self.seconds:.0f} s\n\n{lines}\n"


def environment(cache: str) -> dict[str, str]:
    return os.environ | {
        "PYTHONPATH": str(HERE / "site"),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # the machine's plugins are for another pytest
        "TILEWRIGHT_CACHE_DIR": cache,
    }


def finish(process: subprocess.Popen[bytes], deadline: float) -> str:
    try:
        process.wait(max(0, deadline - SECONDS_TO_STOP - time.monotonic()))
        return "passed" if process.returncode == 0 else "FAILED"
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(SECONDS_TO_STOP)
        return "STOPPED at the time limit"
    finally:
        with contextlib.suppress(ProcessLookupError):  # A hung kernel may hold a worker.
            os.killpg(process.pid, signal.SIGKILL)


def run(title: str, command: list[str], deadline: float) -> Step:
    print(f"{title} ...", end=" ", flush=True)
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, cwd=HERE, env=environment(cache), stdout=log, stderr=log, process_group=0
        )
        verdict = finish(process, deadline)
        log.seek(0)
        step = Step(title, verdict, time.monotonic() - start, log.read().decode(errors="replace"))
    print(f"{step.verdict}, {step.seconds:.0f} s", flush=True)
    return step


def conformance_command(device: str) -> list[str]:
    workers = min(MOST_WORKERS, len(os.sched_getaffinity(0)))
    ignored = [
        "test_minilm.py",  # which downloads its weights
        "test_manual.py",  # which reads the checkout
        "test_onnx*.py",  # which need ONNX and its runtime
        "test_sim_*.py",  # which need other compilers, and no GPU
        "test_cutile.py",  # which needs the real tileiras
    ]
    if "cutile" in device:
        # Only what was precompiled can run: not what needs PyTorch, nor a tuner's candidates.
        ignored += ["test_*torch*.py", "test_tun*.py"]
    return [
        *(sys.executable, "-m", "pytest", "-p", "xdist", "-p", "no:cacheprovider"),
        *("-p", "absent_packages"),
        *(f"--numprocesses={workers}", "--quiet", "--tb=short", "--maxfail=100"),
        *(f"--device={device}", "-k", device, *(["--full"] if device == "cuda" else [])),
        *(f"--ignore-glob=test/python/{pattern}" for pattern in ignored),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("report.md"))
    parser.add_argument("--minutes", type=float, default=8, help="the time limit (default: 8)")
    parser.add_argument(
        "--device",
        choices=["cuda", "sim"],
        default="cuda",
        help="sim runs a sample of the suite in the simulator, and no benchmarks",
    )
    parser.add_argument("--precompile", metavar="CHIP", help=argparse.SUPPRESS)  # for build.sh
    options = parser.parse_args()
    if options.precompile:
        return subprocess.call(conformance_command(f"cpu:cutile:{options.precompile}"))
    if sys.version_info[:2] != (3, 12):
        parser.error("this archive needs Python 3.12")

    start, seconds = time.monotonic(), options.minutes * 60
    place = "on the GPU" if options.device == "cuda" else "in the simulator"
    plan = [
        ("Machine", [str(HERE / "site/tilewright/tilewright"), "doctor"], SHARE_OF_TESTS),
        (FIRST_KERNEL, [sys.executable, "-c", FIRST_PROGRAM, options.device], SHARE_OF_TESTS),
        (f"Conformance {place}", conformance_command(options.device), SHARE_OF_TESTS),
    ]
    if options.device == "cuda":
        plan.insert(
            2, ("Conformance of cutile", conformance_command("cuda:cutile"), SHARE_OF_CUTILE)
        )
        plan.append(("Benchmarks", [sys.executable, "-m", "bench", "--device=cuda"], 1))

    steps = []
    with options.report.open("w") as report:
        report.write(f"# Tilewright {(HERE / 'REVISION').read_text().strip()} {place}\n\n")
        for title, command, share in plan:
            steps.append(run(title, command, start + share * seconds))
            report.write(steps[-1].markdown())
            report.flush()
            if title == FIRST_KERNEL and steps[-1].verdict != "passed":
                print(steps[-1].output, file=sys.stderr)
                break
    print(f"The report is {options.report}")
    return 0 if all(step.verdict == "passed" for step in steps) else 1


if __name__ == "__main__":
    sys.exit(main())

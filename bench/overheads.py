"""What a call costs when its kernel does next to nothing."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import tilewright as tw
from bench.machines import Cpu, Machine, compile_c
from bench.measure import Contenders, agreeing_contenders, interleaved_medians
from bench.report import OURS, Row
from bench.systems import Tilewright, Torch
from bench.workloads import Workload

ADD = Workload("overheads", "add", lambda ops, a, b: a + b, ((8,), (8,)), (8,), 0, "f32")

_ROOT = Path(__file__).resolve().parent.parent
_BUILD = _ROOT / "build"


def _call_from_python(machine: Machine, peers: list[str], rounds: int) -> Row:
    row = Row("overheads", "a cached call from Python")
    contenders = agreeing_contenders(ADD, machine, peers, row.failures)
    row.seconds = interleaved_medians(contenders, machine, rounds)
    return row


def _call_on_tensors(machine: Cpu, rounds: int) -> Row:
    inputs = [tuple(map(Torch().convert, machine.inputs(ADD.inputs, ADD.dtype)[0]))]
    ours, theirs = Tilewright().function(ADD), ADD.bind(None)
    contenders: Contenders = {OURS: (ours, inputs), "torch": (theirs, inputs)}
    return Row(
        "overheads", "the same, on tensors", interleaved_medians(contenders, machine, rounds)
    )


def _call_from_c(folder: Path) -> Row:
    module, program, libraries = folder / "add.twm", folder / "call", _BUILD / "lib"
    Tilewright().function(ADD).compile(*map(tw.Spec, ADD.inputs)).save(module)
    flags = [f"-I{_ROOT / 'include'}", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    compile_c("call_overhead.c", program, *flags, "-ltilewright_runtime")
    nanoseconds = re.findall(r"(\d+) ns", subprocess.check_output([program, module], text=True))[0]
    return Row("overheads", "a call from C", {OURS: int(nanoseconds) / 1e9})


def _start_of_command(folder: Path) -> Row:
    source = folder / "add.toy"
    source.write_text("def main() { var a = [1, 2]; print(a + a); }\n")
    environment = os.environ | {"TILEWRIGHT_CACHE_DIR": str(folder)}
    times = []
    for _ in range(21):  # of which the first fills the cache
        start = time.perf_counter()
        subprocess.check_output([_BUILD / "bin/tilewright", "run", source], env=environment)
        times.append(time.perf_counter() - start)
    return Row("overheads", "a cached start of the command", {OURS: statistics.median(times[1:])})


def rows(machine: Machine, peers: list[str], rounds: int) -> Iterator[Row]:
    yield _call_from_python(machine, peers, rounds)
    if not isinstance(machine, Cpu):
        return
    if "torch" in peers:
        yield _call_on_tensors(machine, rounds)
    with tempfile.TemporaryDirectory() as folder:
        yield _call_from_c(Path(folder))
        yield _start_of_command(Path(folder))

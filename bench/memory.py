"""The peak memory of a call on the CPU.

It is the first call of a fresh process, so that a workspace which a system keeps from call to call
is counted. Compiling comes before it, and is not.
"""

import ctypes
import gc
import math
from pathlib import Path
from typing import Any

import tilewright as tw
from bench.machines import DTYPES, Cpu
from bench.measure import Operands
from bench.processes import ProcessFailed, in_fresh_process, status_bytes
from bench.report import OURS, Row
from bench.systems import PEERS, Tilewright
from bench.workloads import Workload

PEER = "torch"  # The others compile during their first call.
ALLOWANCE = 1.1
SECONDS_FOR_A_SYSTEM = 300


def _growth_during_call(workload: Workload, system: str) -> int:
    operands = Operands.draw(workload, Cpu())
    function: Any
    if system == OURS:
        inputs = operands.inputs[0]
        function = Tilewright().function(workload, operands.weights).compile(*inputs)
    else:
        inputs = tuple(map(PEERS[system].convert, operands.inputs[0]))
        function = PEERS[system].function(workload, operands.weights)

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    before, code_before = status_bytes("VmRSS"), status_bytes("RssFile")
    result = function(*inputs)
    growth = status_bytes("VmHWM") - before - (status_bytes("RssFile") - code_before)

    if system == OURS and not (verdict := tw.reference.check(function, inputs, result)):
        raise ValueError(verdict.message)
    return growth


def measure(workload: Workload, peers: list[str]) -> Row:
    itemsize = DTYPES[workload.dtype].itemsize
    row = Row(workload.family, workload.name)
    row.allowed_bytes = round(ALLOWANCE * itemsize * (workload.elements + workload.intermediates))
    held_before = itemsize * (workload.elements - math.prod(workload.output))
    for system in (OURS, *peers):
        try:
            row.peak_bytes[system] = held_before + in_fresh_process(
                _growth_during_call, workload, system, seconds=SECONDS_FOR_A_SYSTEM
            )
        except ProcessFailed as error:
            row.failures[system] = str(error)
    return row

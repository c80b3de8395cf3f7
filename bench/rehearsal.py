"""Does a GPU run's slow work on all cores, before anything is timed.

A process for each row fills the compilers' caches on disk, and checks our result against the
reference. A kernel that faults or hangs costs only its own row.
"""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

from bench.machines import Gpu
from bench.measure import Operands, check_ours
from bench.processes import ProcessFailed, in_fresh_process
from bench.systems import PEERS
from bench.workloads import Workload

SECONDS_FOR_A_ROW = 100


def _rehearse(workload: Workload, peers: list[str]) -> str | None:
    operands = Operands.draw(workload, Gpu())
    for name in peers:
        with contextlib.suppress(Exception):  # The timed run reports it.
            if function := PEERS[name].function(workload, operands.weights):
                function(*operands.inputs[0])
    return check_ours(workload, operands)


def rehearse(chosen: list[Workload], peers: list[str]) -> dict[str, str | None]:
    """What is wrong with our result, if anything, by the name of each row."""
    compilers = [name for name in peers if PEERS[name].compiles]

    def fault(workload: Workload) -> str | None:
        try:
            found = in_fresh_process(_rehearse, workload, compilers, seconds=SECONDS_FOR_A_ROW)
        except ProcessFailed as error:
            return str(error)
        return found and str(found)

    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 16)) as pool:  # each has a context
        return dict(zip((row.name for row in chosen), pool.map(fault, chosen), strict=True))

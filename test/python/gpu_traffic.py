"""What a module with one kernel and fixed sizes costs on a GPU, by the simulator and by ptxas."""

import math
import re
from collections import Counter

import numpy as np
from harness import Device

import tilewright as tw


def simulated(chip):
    return Device("sim", f"cuda:{chip}")


def blocks_of(module):
    """For each launch."""
    functions = module.emit("tile").split("func.func")[1:]
    return [math.prod(map(int, re.findall(r"trips <(\d+)>", loops))) for loops in functions]


def counters_of(module, launches=None):
    """Runs the first launches, or all, on zeros."""
    ptx = module.emit("ptx")
    assert len(module.kernels) == 1
    counters = Counter()
    entries = list(zip(ptx.split(".entry ")[1:], blocks_of(module), strict=True))
    for entry, blocks in entries[:launches]:
        threads = int(re.search(r"\.reqntid (\d+)", entry)[1])
        buffers = [np.zeros(1 << 18) for _ in re.findall(r"\.param \.u64", entry)]
        counters.update(tw.sim.launch(ptx, entry.split("(")[0], blocks, threads, *buffers))
    return counters


def assert_no_spills(module):
    sass = module.emit("sass")
    assert "STG" in sass
    assert not re.search(r"\b(LDL|STL)\b", sass)

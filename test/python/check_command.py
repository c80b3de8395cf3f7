"""Runs the `tilewright` command, and reads what `check` says."""

import re
import subprocess
from pathlib import Path

from nvvm_variants import kernel

BUILD = Path(__file__).parents[2] / "build"


def tilewright(*arguments, text=None):
    command = [BUILD / "bin" / "tilewright", *arguments]
    return subprocess.run(command, input=text, text=True, capture_output=True, check=False)


def module_of(variants, marker="nvvm.kernel"):
    """The variant at index N is on line N + 2."""
    kernels = "".join(kernel(f"v{i}", v, marker) + "\n" for i, v in enumerate(variants))
    return f"gpu.module @variants {{\n{kernels}}}\n"


def check(module, *targets):
    flags = [flag for target in targets for flag in ("-t", target)]
    return tilewright("check", "-", "-x", "mlir", *flags, text=module)


def refusals(module, targets):
    """For each target, the lines that are refused and why."""
    done = check(module, *targets)
    found = re.findall(r":(\d+):\d+: error: (.*), but the target is (\S+)", done.stderr)
    assert len(found) == done.stderr.count(" error: "), done.stderr[:2000]
    assert done.returncode == bool(found), done.stderr[:2000]
    refused = {target: {} for target in targets}
    for line, reason, target in found:
        refused[target][int(line)] = reason
    return refused

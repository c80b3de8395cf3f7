"""Runs a function of a test in a process of its own, where it can fork, be killed or run out."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

# Without this, root may write anywhere.
AS_ANYONE = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def command_for(function, *arguments):
    """The arguments arrive as strings."""
    module = Path(inspect.getfile(function))
    code = (
        f"import sys; sys.path.insert(0, sys.argv[1]); import {module.stem} as tests; "
        f"tests.{function.__name__}(*sys.argv[2:])"
    )
    return [sys.executable, "-c", code, str(module.parent), *map(str, arguments)]


def in_fresh_process(function, *arguments, through=()):
    """What it prints. It must end well, and say nothing else."""
    command = [*through, *command_for(function, *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


def status_bytes(field):
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])

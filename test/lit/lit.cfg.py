"""Tests of the command. `lit test/lit` uses build/; `-D build=FOLDER` names another build."""

# lit defines these two names.
# ruff: noqa: F821
import os
import shlex
import sys
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
root = here.parent.parent
build = Path(lit_config.params.get("build", root / "build")).resolve()

config.name = "Tilewright"
config.test_format = lit.formats.ShTest()
config.suffixes = [".toy", ".mlir", ".test"]
config.test_source_root = str(here)
config.test_exec_root = str(build / "test" / "lit")

# LLVM's folder has FileCheck and split-file.
tools = [build / "bin", here / "tools", "/usr/lib/llvm-22/bin", os.environ["PATH"]]
config.environment["PATH"] = os.pathsep.join(map(str, tools))
config.environment["TILEWRIGHT_CACHE_DIR"] = str(build / "test" / "lit" / "cache")
config.environment["TILEWRIGHT_TUNING_DB"] = str(build / "test" / "lit" / "none.db")
for name in ("HOME", "XDG_CACHE_HOME", "CUDA_HOME", "TILEWRIGHT_CUDA_DIR"):
    if name in os.environ:
        config.environment[name] = os.environ[name]

python = shlex.quote(sys.executable)
config.substitutions += [
    ("%against_numpy", f"{python} {shlex.quote(str(here / 'tools' / 'against_numpy.py'))}"),
    ("%python", python),
    ("%examples", shlex.quote(str(root / "examples"))),
]

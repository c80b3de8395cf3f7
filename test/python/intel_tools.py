"""Stands in for an Intel GPU: a CPU that passes for one, and the offline compiler."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# The architecture, release and revision, as CL_DEVICE_IP_VERSION_INTEL packs them.
IP_VERSIONS = {"pvc": 12 << 22 | 60 << 14 | 7, "bmg": 20 << 22 | 1 << 14}
# Debian's own graphics compiler knows neither TF32 nor 2D block loads. See scripts/setup.sh.
NEWER_COMPILER = Path(sys.prefix).parent / "igc" / "lib"


def pass_the_cpu_off_as(chip):
    """For this process, if it has not opened OpenCL yet. Lasts as long as what it returns."""
    folder = tempfile.TemporaryDirectory()
    layer, source = f"{folder.name}/layer.so", Path(__file__).parent / "xmx" / "layer.c"
    options = ["-std=c23", "-shared", "-fPIC", f"-DIP_VERSION={IP_VERSIONS[chip]}"]
    subprocess.run(["clang-22", *options, source, "-o", layer], check=True)
    os.environ["OPENCL_LAYERS"] = layer
    return folder


@dataclass
class MachineCode:
    assembly: str  # of all kernels
    metadata: str
    undefined: list[str]


def compile_for_pvc(spirv, folder, newer=True):
    """ocloc succeeds even if a builtin is unknown, and leaves it undefined."""

    def output_of(*command, **options):
        options |= {"cwd": folder, "check": True, "capture_output": True, "text": True}
        return subprocess.run(command, **options).stdout

    (folder / "in.spv").write_bytes(spirv)
    output_of(
        *["ocloc", "compile", "-spirv_input", "-file", "in.spv", "-device", "pvc"],
        *["--format", "zebin", "-output", "out", "-output_no_suffix"],
        env={**os.environ, "LD_LIBRARY_PATH": str(NEWER_COMPILER) if newer else ""},
    )
    headers = output_of("llvm-readelf-22", "--sections", "--symbols", "--wide", "out")
    assembly = ""
    for section in re.findall(r"\] (\.text\.\S+)", headers):
        output_of("llvm-objcopy-22", f"--dump-section={section}=kernel", "out", "copy")
        assembly += output_of("iga64", "-d", "-p=xehpc", "kernel")
    metadata = output_of("llvm-readelf-22", "--string-dump=.ze_info", "out")
    return MachineCode(assembly, metadata, re.findall(r"UND (_Z\S+)", headers))

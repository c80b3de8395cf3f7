"""PTX from compilers other than ours, so that the simulator cannot share a misreading with it."""

import fcntl
import functools
import hashlib
import importlib.metadata
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

KERNELS = Path(__file__).parent / "sim_kernels"
KEPT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tilewright-dev/ptx"

# Without CUDA's headers, clang compiles kernels that are plain C++ but for these names.
CLANG_PRELUDE = """
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))
#include <__clang_cuda_builtin_vars.h>
#line 1
"""


@functools.cache
def nvidia(source, chip="sm_80", *options):
    """By NVRTC, which is nvcc's device compiler as a library."""
    from cuda.bindings import nvrtc
    from cuda.pathfinder import find_nvidia_header_directory

    def fetch(get_size, get):
        buffer = bytearray(get_size(program)[1])
        get(program, buffer)
        return buffer.rstrip(b"\0").decode()

    includes = [f"-I{find_nvidia_header_directory(name)}" for name in ("cudart", "cccl")]
    flags = [f"-arch={chip.replace('sm', 'compute')}", "-std=c++20", *includes, *options]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [flag.encode() for flag in flags])
    assert status == 0, fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
    return fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)


def without_unused_variables(ptx):
    """NVRTC makes one of each of CuTe's thousands of constants."""
    uses = Counter(re.findall(r"[\w$]+", ptx))
    variable = r"(?m)^\.global \.align \d+ \.\w+ ([\w$]+).*\n"
    return re.sub(variable, lambda found: found[0] if uses[found[1]] > 1 else "", ptx)


@functools.cache
def cute(name, chip):
    """A file that uses CuTe. Its templates take long, so the PTX is kept from run to run."""
    source = kernels(name)
    cutlass = importlib.metadata.distribution("nvidia-cutlass")
    key = repr([source, chip, cutlass.version, importlib.metadata.version("nvidia-cuda-nvrtc")])
    path = KEPT / f"{hashlib.sha256(key.encode()).hexdigest()}.ptx"
    KEPT.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # so that one worker compiles for all
        if not path.exists():
            include = cutlass.locate_file("cutlass_library/source/include")
            # Under NVRTC, CuTe declares std::tuple_size itself, so CCCL must not.
            skip = "-D_CUDA_STD___TUPLE_STRUCTURED_BINDINGS_H"
            partial = path.with_suffix(".partial")
            ptx = nvidia(source, chip, f"-I{include}", skip, "-default-device")
            partial.write_text(without_unused_variables(ptx))
            partial.replace(path)
    return path.read_text()


@functools.cache
def llvm(source, chip="sm_80", *options):
    """By clang, through the NVPTX back end that Tilewright uses too."""
    command = "clang++-22 -x cuda --cuda-device-only -nocudainc -nocudalib -std=c++20 -O2 -S -o - -"
    flags = [f"--cuda-gpu-arch={chip}", "--cuda-feature=+ptx88", "-w", *options]
    return subprocess.check_output(command.split() + flags, input=CLANG_PRELUDE + source, text=True)


def kernels(name):
    return (KERNELS / name).read_text()


def handwritten(body, *parameters, declarations=""):
    """A kernel named `k`. Its 64-bit parameters are in %a0, %a1 and so on, the thread's index is in
    %t and the block's in %b. The body starts at line 10, and may use %p, %h, %r and %d 0 to 9."""
    return "\n".join(
        [
            ".version 8.8",
            ".target sm_100",
            ".address_size 64",
            declarations,
            f".entry k({', '.join(f'.param .u64 {name}' for name in parameters)}) {{",
            ".reg .pred %p<10>; .reg .b16 %h<10>; .reg .b32 %r<10>, %t, %b;",
            ".reg .b64 %d<10>, %a<10>;",
            " ".join(f"ld.param.u64 %a{i}, [{name}];" for i, name in enumerate(parameters)),
            "mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x;",
            body.strip(),
            "}",
        ]
    )

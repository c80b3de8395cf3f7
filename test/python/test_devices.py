"""The devices opencl and hip, as the command and Python reach them.

opencl is Intel's runtime for CPUs, and hip is the mock of test/mock.
"""

import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import CPU_OPENCL, MOCK_ROCM
from tuning import matmul, operands, run, stored_trials

import tilewright as tw

SAXPY = Path(__file__).parents[2] / "examples" / "saxpy.mlir"

pytestmark = pytest.mark.skipif(
    (os.getenv("OCL_ICD_VENDORS"), os.getenv("ROCM_PATH")) != (str(CPU_OPENCL), str(MOCK_ROCM)),
    reason="it needs Intel's OpenCL runtime for CPUs and the mock HIP, in place of real GPUs",
)


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_doctor_lists_the_devices():
    found = run("doctor").stdout
    assert "hip:1      Mock GPU (gfx942), HIP 7.1; target rocm:gfx942" in found
    assert "(no DPAS), OpenCL driver" in found
    assert "target xe:generic" in found


def test_doctor_says_how_to_get_what_is_missing(tmp_path):
    found = run("doctor", through=["env", f"OCL_ICD_VENDORS={tmp_path}", "MOCK_HIP_ARCH="]).stdout
    assert "hip        missing: the HIP runtime sees no GPU" in found
    assert "opencl     missing: the OpenCL loader finds no Intel GPU" in found
    assert "pip install intel-opencl-rt" in found


def test_amds_own_runtime_has_all_that_we_call():
    found = run("doctor", through=["env", "--unset=ROCM_PATH"]).stdout
    assert "hip        missing: no AMD GPU can be used: the HIP runtime says" in found


def test_an_unknown_amd_chip_is_named():
    done = run("run", SAXPY, "-d", "hip", status=1, through=["env", "MOCK_HIP_ARCH=gfx803"])
    assert "the GPU Mock GPU is gfx803, for which there is no target" in done.stderr


@pytest.mark.parametrize(
    "choice",
    ["-d opencl", "-d opencl:0", "-t xe", "--attach rocm:gfx942 --attach xe:pvc -d opencl"],
)
def test_the_command_runs_on_opencl(tmp_path, choice):
    x, y = tmp_path / "x.npy", tmp_path / "y.npy"
    np.save(x, ramp(300))
    run("run", SAXPY, *choice.split(), "-i", "2", "-i", x, "-i", x, "-o", y)
    np.testing.assert_array_equal(np.load(y), 3 * ramp(300))


def test_wrong_names_are_refused():
    with pytest.raises(tw.DeviceError, match="the last GPU is opencl:0"):
        tw.describe_device("opencl:1")
    with pytest.raises(tw.InputError, match="'hip' is a device, not a target"):
        tw.compile(SAXPY, target="hip")
    with pytest.raises(tw.DeviceError, match="opencl takes no stream"):
        tw.compile(SAXPY, device="opencl")(1.0, ramp(2), ramp(2), stream=16)


def test_build_options_reach_the_driver(tmp_path):
    def doubled(options):
        attach = f'xe cmd-options="{options}"'
        tw.compile(SAXPY, attach=attach).save(tmp_path / "saxpy.twm")
        return tw.load(tmp_path / "saxpy.twm")(1.0, ramp(3), ramp(3)).tolist()

    assert doubled("-cl-mad-enable -w") == [0, 2, 4]
    with pytest.raises(tw.DeviceError, match=r"(?s)cannot build the code.*-no-such-option"):
        doubled("-no-such-option")


DPAS = """
gpu.module @m {
  llvm.func @k(%out: !llvm.ptr<1>) attributes {gpu.kernel} {
    %a = llvm.load %out : !llvm.ptr<1> -> vector<8xi16>
    %b = llvm.load %out : !llvm.ptr<1> -> vector<8xi32>
    %c = llvm.load %out : !llvm.ptr<1> -> vector<8xf32>
    %d = xevm.mma %a, %b, %c {shape = <m = 8, n = 16, k = 16>, types = <d = f32, a = f16, b = f16, c = f32>} : (vector<8xi16>, vector<8xi32>, vector<8xf32>) -> vector<8xf32>
    llvm.store %d, %out : vector<8xf32>, !llvm.ptr<1>
    llvm.return
  }
}
func.func @main(%x: memref<8xf32>) {
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c16, %c1, %c1) args(%x : memref<8xf32>)
  return
}
"""  # noqa: E501


def test_dpas_is_refused_where_there_is_none(tmp_path):
    source = tmp_path / "dpas.mlir"
    source.write_text(f"module attributes {{gpu.container_module}} {{{DPAS}}}")
    with pytest.raises(tw.DeviceError, match=r"(?s)matrix instructions.*compile it for xe:generic"):
        tw.compile(source, target="xe:pvc")(ramp(8))


def test_many_threads_share_a_kernel_on_opencl():
    saxpy = tw.compile(SAXPY, device="opencl")

    def is_right(number):
        x = ramp(1 + number % 50)
        return np.array_equal(saxpy(float(number), x, x.copy()), (number + 1) * x)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, range(400)))


FORK = """
import os, sys, numpy as np, tilewright as tw
saxpy, x = tw.compile(sys.argv[1], device="opencl"), np.ones(4, np.float32)
saxpy(1.0, x, x)
if os.fork() == 0:
    try:
        saxpy(1.0, x, x)
    except tw.DeviceError as error:
        print(error, flush=True)
    del saxpy
    os._exit(0)
print(os.wait()[1], saxpy(1.0, x, x)[0])
"""


def test_a_forked_child_is_told_that_the_gpu_stays_behind():
    said = subprocess.check_output([sys.executable, "-c", FORK, SAXPY], text=True, timeout=120)
    assert "cannot be used after it" in said
    assert said.endswith("0 4.0\n")


@pytest.mark.parametrize("name", ["opencl", "hip:1"])
def test_the_profiler_times_each_kernel(name):
    def layer(x, w):
        return tw.exp(x @ w / 1e6) @ w

    function = tw.jit(layer, device=name)
    report = tw.profile(function, ramp(16, 16), ramp(16, 16), counters=["cycles"], seconds=0.001)
    assert report.device.startswith(name)
    assert len(report.kernels) > 1
    for kernel in report.kernels:
        assert kernel.spread.least > 0
        assert kernel.roofline.share > 0
    assert "cycles unavailable: only the CPU has it" in str(report)
    with pytest.raises(tw.UnsupportedError, match="counters are read only on"):
        tw.list_counters(device=name)


def test_the_tuner_times_candidates_on_opencl(records):
    a, b = operands()
    function = tw.jit(matmul, device="opencl")
    tw.tune(function, a, b, trials=3)
    assert sum(bool(seconds) for _, _, seconds in stored_trials(records)) >= 2
    assert tw.reference.check(function, (a, b), (function(a, b),)).passed


def empty(shape, dtype, device):
    """With from_dlpack, it makes this module the namespace of RocmArray."""
    return RocmArray(np.empty(shape, dtype), device)


from_dlpack = np.from_dlpack


class RocmArray:
    """An array on one of the mock's GPUs, whose memory the host can read too."""

    def __init__(self, values, device):
        hip, address = ctypes.CDLL(MOCK_ROCM / "lib" / "libamdhip64.so.7"), ctypes.c_void_p()
        assert hip.hipSetDevice(device) == 0
        assert hip.hipMalloc(ctypes.byref(address), ctypes.c_size_t(values.nbytes)) == 0
        assert hip.hipSetDevice(0) == 0
        memory = (ctypes.c_char * values.nbytes).from_address(address.value)
        self.values = np.ndarray(values.shape, values.dtype, memory, strides=values.strides)
        self.values[...] = values
        self.device = device

    def __dlpack__(self):
        capsule = self.values.__dlpack__()
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = (10, self.device)  # kDLROCM
        return capsule


def test_rocm_arrays_choose_the_device_and_stay_on_it(amd_emulator):
    add, x = tw.jit(tw.add), RocmArray(ramp(4, 4), 3)
    total = add(x, x)
    assert total.device == 3
    np.testing.assert_array_equal(total.values, 2 * ramp(4, 4))

    module = add.compile(x, x)
    assert module.targets == ["rocm:gfx1100"]
    transposed = module(x, RocmArray(ramp(4, 4).T, 3))
    np.testing.assert_array_equal(transposed.values, ramp(4, 4) + ramp(4, 4).T)

    with pytest.raises(tw.DeviceError, match="is on hip:1"):
        add(x, RocmArray(ramp(4, 4), 1))
    with pytest.raises(tw.DeviceError, match="the arrays are on hip:3, but the device is 'cuda'"):
        tw.jit(tw.add, device="cuda")(x, x)

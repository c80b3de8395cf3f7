"""Options of the test suite.

    pytest test/python                        a sample, on cpu, sim, hip and opencl
    pytest test/python --full --device sim    everything, on one device
    pytest test/python --full --shard 3/24    the third of 24 parts, which are the same in every run

A test that takes the `device` fixture runs on each chosen device. On `sim` the chip varies from
test to test, unless it is named, as in `--device sim:sm_75`. These take the cutile target:

    sim:cutile         simulates sm_80, and assembles for one later chip, or with --full for all
    sim:cutile:sm_80   only simulates
    cuda:cutile        runs on a GPU
    cpu:cutile:CHIP    assembles for that chip, and runs the module's code for the CPU

With `--device opencl:as-pvc` or `opencl:as-bmg`, the OpenCL runtime for CPUs passes for that GPU in
the whole run, and has a reference definition of its matrix instructions.

Without an AMD GPU, `hip` is an emulator whose chip varies too, and with --full each program is
compiled for all its chips. `hip:gfx942` names one.
"""

import os
import platform
import re
import signal
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from harness import AMD_CHIPS, HAS_AMD_GPU, Device, emulated
from intel_tools import pass_the_cpu_off_as

import tilewright as tw

SIMULATED_CHIPS = ("sm_75", "sm_80", "sm_90a", "sm_100f", "sm_120")
ASSEMBLED_ONLY = ("cutile:sm_90", "cutile:sm_100", "cutile:sm_120")
# tileiras, the OpenCL driver and the emulator are slow. Unless --device asks for them, they get one
# case in so many of the sample.
SPARSITY = {":cutile": 29, "opencl": 5, "hip": 13}
# Intel's OpenCL runtime for CPUs, which scripts/setup.sh installs where there is one.
CPU_OPENCL = Path(sys.prefix, "lib", "libintelocl.so")
# The device hip takes this for a ROCm installation, unless the machine has an AMD GPU.
MOCK_ROCM = Path(tw.__file__).parents[2] / "mock-rocm"
DEFAULT_DEVICES = ["cpu", "sim", "sim:cutile", "hip"] + ["opencl"] * (
    platform.machine() == "x86_64"
)


def pytest_addoption(parser):
    parser.addoption("--device", action="append", help="such as sim:sm_80 or cuda; repeatable")
    parser.addoption("--full", action="store_true", help="run every case, not a sample")
    parser.addoption("--shard", default="1/1", help="K/N runs part K of N")


def pytest_configure(config):
    # Some tests press Ctrl-C, which a background job and its children would ignore.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if CPU_OPENCL.exists():
        os.environ.setdefault("OCL_ICD_VENDORS", str(CPU_OPENCL))
    for name in config.getoption("device") or []:
        if name.startswith("opencl:as-"):
            config.add_cleanup(pass_the_cpu_off_as(name.removeprefix("opencl:as-")).cleanup)
    if MOCK_ROCM.exists() and not HAS_AMD_GPU:
        os.environ["ROCM_PATH"] = str(MOCK_ROCM)
    config.addinivalue_line("markers", "sample(n): without --full, run about one case in n")
    config.addinivalue_line("markers", "full: run only with --full")
    config.addinivalue_line("markers", "every_chip: on sim, run on each simulated chip")


def pytest_generate_tests(metafunc):
    if "device" not in metafunc.fixturenames:
        return
    names = metafunc.config.getoption("device") or DEFAULT_DEVICES
    if "sim" in names and metafunc.definition.get_closest_marker("every_chip"):
        names = [name for name in names if name != "sim"] + [f"sim:{c}" for c in SIMULATED_CHIPS]
    metafunc.parametrize("device", names, indirect=True)


def seed_of(item):
    """It is the same wherever cutile runs, so that one machine can compile for another."""
    return zlib.crc32(re.sub(r"\w+:cutile(:\w+)?", "cutile", item.name).encode())


def is_in_sample(item):
    sample = item.get_closest_marker("sample")
    one_in = sample.args[0] if sample else 1
    if "device" in item.fixturenames and not item.config.getoption("device"):
        name = item.callspec.params["device"]
        one_in *= max((n for slow, n in SPARSITY.items() if slow in name), default=1)
    return not item.get_closest_marker("full") and seed_of(item) % one_in == 0


def is_chosen(item):
    part, parts = map(int, item.config.getoption("shard").split("/"))
    is_in_shard = zlib.crc32(item.nodeid.encode()) % parts == part - 1
    return is_in_shard and (item.config.getoption("full") or is_in_sample(item))


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_chosen(item)])
    items[:] = filter(is_chosen, items)


@pytest.fixture(scope="session", autouse=True)
def empty_compile_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("TILEWRIGHT_TUNING_DB", str(tmp_path_factory.mktemp("records") / "none.db"))
        yield


@pytest.fixture
def records(tmp_path, monkeypatch):
    """The test's own tuning database. Its tuners take no turns with those of other tests."""
    monkeypatch.setenv("TILEWRIGHT_TUNING_DB", str(tmp_path / "records" / "tuning.db"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path / "records" / "tuning.db"


@pytest.fixture
def rng(request):
    return np.random.default_rng(seed_of(request.node))


@pytest.fixture
def amd_emulator(monkeypatch):
    if os.environ.get("ROCM_PATH") != str(MOCK_ROCM):
        pytest.skip("the emulator is part of the mock HIP runtime, which is not in use")
    monkeypatch.setenv("TILEWRIGHT_ROCM_EMBED_IR", "1")


@pytest.fixture
def device(request):
    name, _, chip = request.param.partition(":")
    draw = np.random.default_rng([seed_of(request.node), 1])
    if request.param == "sim:cutile":
        is_full = request.config.getoption("full")
        others = ASSEMBLED_ONLY if is_full else [str(draw.choice(ASSEMBLED_ONLY))]
        return Device("sim", ("cutile:sm_80", *others))
    if chip.startswith("cutile"):
        return Device(name, ("cpu", chip) if name == "cpu" else chip)
    if chip.startswith("as-"):
        return Device(name)
    if name == "sim":
        return Device("sim", f"cuda:{chip or draw.choice(SIMULATED_CHIPS)}")
    if name == "hip" and not HAS_AMD_GPU:
        request.getfixturevalue("amd_emulator")
        others = AMD_CHIPS if request.config.getoption("full") and not chip else ()
        return emulated(chip or str(draw.choice(AMD_CHIPS)), others)
    # On a GPU, half the tests pass PyTorch's tensors, and half pass host arrays to be copied.
    return Device(request.param, uses_tensors=name in ("cuda", "hip") and draw.random() < 0.5)


@pytest.fixture(params=["sim", "cuda"])
def hopper(request):
    """The simulator, and with `--device cuda` a GPU of this kind."""
    if request.param == "sim":
        return Device("sim", "cuda:sm_90a")
    if "cuda" not in (request.config.getoption("device") or []):
        pytest.skip("it needs a GPU, and --device cuda")
    if "sm_90" not in tw.describe_device("cuda"):
        pytest.skip("the GPU is not sm_90")
    return Device("cuda", "cuda:sm_90a")

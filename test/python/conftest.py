"""Options of the test suite.

    pytest test/python                        a sample, on cpu and sim
    pytest test/python --full --device sim    everything, on one device

A test that takes the `device` fixture runs on each chosen device. On `sim` the chip varies from
test to test, unless it is named, as in `--device sim:sm_75`.
"""

import zlib

import numpy as np
import pytest
from harness import Device

SIMULATED_CHIPS = ("sm_75", "sm_80", "sm_90a", "sm_120")


def pytest_addoption(parser):
    parser.addoption("--device", action="append", help="cpu, sim, sim:CHIP or cuda; repeatable")
    parser.addoption("--full", action="store_true", help="run every case, not a sample")


def pytest_configure(config):
    config.addinivalue_line("markers", "sample(n): without --full, run about one case in n")
    config.addinivalue_line("markers", "full: run only with --full")
    config.addinivalue_line("markers", "every_chip: on sim, run on each simulated chip")


def pytest_generate_tests(metafunc):
    if "device" not in metafunc.fixturenames:
        return
    names = metafunc.config.getoption("device") or ["cpu", "sim"]
    if "sim" in names and metafunc.definition.get_closest_marker("every_chip"):
        names = [name for name in names if name != "sim"] + [f"sim:{c}" for c in SIMULATED_CHIPS]
    metafunc.parametrize("device", names, indirect=True)


def seed_of(item):
    return zlib.crc32(item.name.encode())


def is_in_sample(item):
    sample = item.get_closest_marker("sample")
    return not item.get_closest_marker("full") and (
        not sample or seed_of(item) % sample.args[0] == 0
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("full"):
        config.hook.pytest_deselected(items=[item for item in items if not is_in_sample(item)])
        items[:] = filter(is_in_sample, items)


@pytest.fixture(scope="session", autouse=True)
def empty_compile_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def rng(request):
    return np.random.default_rng(seed_of(request.node))


@pytest.fixture
def device(request):
    name, _, chip = request.param.partition(":")
    draw = np.random.default_rng([seed_of(request.node), 1])
    if name == "sim":
        return Device("sim", f"cuda:{chip or draw.choice(SIMULATED_CHIPS)}")
    # On a GPU, half the tests pass PyTorch's tensors, and half pass host arrays to be copied.
    return Device(request.param, uses_tensors=name == "cuda" and draw.random() < 0.5)

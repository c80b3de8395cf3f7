"""What users have stored keeps working. Never regenerate a file in stored/: add the new version."""

from pathlib import Path

import numpy as np
import pytest

import tilewright as tw

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("device_name", ["cpu", "sim"])
def test_a_module_of_version_1(device_name):
    module = tw.load(STORED / "weighted_total-v1.twm", device=device_name)
    x = np.arange(28, dtype=np.float32).reshape(7, 4)
    np.testing.assert_array_equal(module(x, 0.5), (x @ np.arange(4)) @ x * 0.5)


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize("device_name", ["cpu", "sim"])
def test_a_module_with_packed_constants(device_name, version):
    module = tw.load(STORED / f"projection-v{version}.twm", device=device_name)
    x = np.arange(28, dtype=np.float32).reshape(7, 4)
    np.testing.assert_array_equal(module(x), x @ np.arange(64).reshape(4, 16))


def test_a_schedule_of_version_1(device, rng):
    a, b = rng.standard_normal((13, 40), np.float32), rng.standard_normal((40, 50), np.float32)
    device.check(lambda xp, a, b: a @ b, a, b, schedule=STORED / "matmul-v1.json")

"""How much memory a call on the CPU takes, as the system counts it."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from fresh import status_bytes

import tilewright as tw

ROWS = 1 << 17


def growth_during(call):
    """On a new thread, which has no workspace yet."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    before = status_bytes("VmRSS")
    with ThreadPoolExecutor() as thread:
        return thread.submit(lambda: (call(), status_bytes("VmHWM") - before)[1]).result()


def through(x, width):
    return x @ tw.constant(np.full((x.shape[1], width), 1 / x.shape[1], "f4"))


def chain(x):
    for width in (80, 48, 48, 80, 16, 112):
        x = through(x, width)
    return through(x, 8)


def branches(x):
    kept = through(x, 24)
    left = through(through(kept, 96), 24)
    right = through(through(through(left, 40), 40), 24)
    return through(through(right + kept, 120), 8)


@pytest.mark.parametrize("rows", [ROWS, "rows"])
@pytest.mark.parametrize(("program", "live_columns"), [(chain, 128), (branches, 144)])
def test_intermediates_share_one_arena(program, live_columns, rows):
    module = tw.jit(program).compile(tw.Spec((rows, 8), tw.float32))
    x, y = np.ones((ROWS, 8), "f4"), np.full((ROWS, 8), np.nan, "f4")
    assert 0.8 < growth_during(lambda: module(x, out=y)) / (ROWS * live_columns * 4) < 1.1
    np.testing.assert_allclose(y, 1 if program is chain else 2, rtol=1e-4)


def test_out_saves_the_result():
    x, y = np.ones(10_000_019, "f4"), np.ones(10_000_019, "f4")
    module = tw.jit(lambda x: x + x).compile(x)
    assert growth_during(lambda: module(x, out=y)) < 0.05 * y.nbytes
    assert y[-1] == 2
    assert growth_during(lambda: module(x)) > 0.9 * y.nbytes


def test_constants_are_used_where_they_lie():
    x = np.ones((1, 1024), "f4")
    module = tw.jit(lambda x: through(x, 2048)).compile(x)
    module(x)  # which brings their own pages in
    assert growth_during(lambda: module(x)) < 1024 * 2048 * 4 / 2

"""What users have stored keeps working. Never regenerate a file in stored/: add the new version.

The samples' CPU code is for x86-64-v3. Those of tuning records are in test_tuning_records.py.
"""

import json
import lzma
import struct
from pathlib import Path

import numpy as np
import pytest
from tuning import matmul_file, run

import tilewright as tw

STORED = Path(__file__).with_name("stored")
X = np.arange(28, dtype=np.float32).reshape(7, 4)


@pytest.mark.parametrize("device_name", ["cpu", "sim"])
def test_a_module_with_packed_constants(device_name):
    module = tw.load(STORED / "projection-v4.twm", device=device_name)
    np.testing.assert_array_equal(module(X), X @ np.arange(64).reshape(4, 16))


@pytest.mark.parametrize("device_name", ["cpu", "sim"])
def test_a_module_of_several_functions_and_targets(device_name):
    library = tw.load(STORED / "library-v4.twm", device=device_name)
    assert library.functions == ["project", "lookup", "accumulate"]
    assert library["project"].targets == ["cpu:x86-64-v3", "cuda:sm_80"]
    for x in (X[:1], X, np.tile(X, (10, 1))):  # which take different alternatives
        y, sums = library["project"](x, 0.5)
        np.testing.assert_array_equal(y, x @ np.arange(32).reshape(4, 8) + 0.5)
        np.testing.assert_array_equal(sums, y.sum(axis=1))

    np.testing.assert_array_equal(library["lookup"](np.int32([3, 0, 1])), [40, 10, 20])
    with pytest.raises(tw.IndexingError):
        library["lookup"](np.int32([3, 4, 1]))

    a, b, c = np.tile(X, 2), X[:4].reshape(8, 2), X[0].reshape(2, 2)
    total = np.ones((7, 2), np.float32)
    library["accumulate"](a, b, c, total)
    np.testing.assert_array_equal(total, a @ b @ c + 1)
    with pytest.raises(tw.ShapeError):
        library["accumulate"](a, b, c, total[:3])


def test_a_module_with_mapped_weights(tmp_path):
    (tmp_path / "m.twm").write_bytes(lzma.decompress((STORED / "table-v4.twm.xz").read_bytes()))
    rows = tw.load(tmp_path / "m.twm")(np.array([8000, 3000, 1]))
    np.testing.assert_array_equal(rows.sum(axis=1), [8, 3, 0])


def test_a_module_with_tensor_maps(rng):
    a, b, c = rng.integers(-2, 3, (3, 128, 128)).astype(np.float16)
    module = tw.load(STORED / "tensor_maps-v4.twm", device="sim")
    np.testing.assert_array_equal(module(a, b, c), a.astype(np.float32) @ b + c)


def test_a_module_with_a_hand_written_kernel():
    x, y = np.arange(300, dtype=np.float32), np.ones(300, np.float32)
    tw.load(STORED / "saxpy-v4.twm", device="sim")(2.0, x, y)
    np.testing.assert_array_equal(y, 2 * x + 1)


@pytest.mark.parametrize(("version", "advice"), [(3, "compile"), (99, "upgrade Tilewright")])
def test_a_module_of_another_version_is_refused(version, advice, tmp_path):
    contents = bytearray((STORED / "projection-v4.twm").read_bytes())
    (root,) = struct.unpack_from("<I", contents)
    fields = root - struct.unpack_from("<i", contents, root)[0]
    struct.pack_into(
        "<I", contents, root + struct.unpack_from("<H", contents, fields + 4)[0], version
    )
    (tmp_path / "m.twm").write_bytes(contents)
    with pytest.raises(tw.UnsupportedError, match=f"format version {version}, .*\nnote: {advice}"):
        tw.load(tmp_path / "m.twm")
    assert f"format version {version}" in run("run", tmp_path / "m.twm", status=1).stderr


@pytest.mark.parametrize("name", ["matmul-v1.json", "matmul-v1-marked.json"])
def test_a_schedule_of_version_1(device, name, rng):
    a, b = rng.standard_normal((13, 40), np.float32), rng.standard_normal((40, 50), np.float32)
    device.check(lambda xp, a, b: a @ b, a, b, schedule=STORED / name)


def test_a_newer_schedule_is_refused(tmp_path):
    file = matmul_file(tmp_path)
    by_name = json.loads(tw.compile(file).emit("schedule"))
    assert by_name["version"] == 1
    for schedule in (by_name, by_name["matmul_0"]):
        tw.compile(file, schedule=schedule | {"version": 1})
        with pytest.raises(tw.ScheduleError, match=r"format version 2, .* up to 1"):
            tw.compile(file, schedule=schedule | {"version": 2, "novelty": []})

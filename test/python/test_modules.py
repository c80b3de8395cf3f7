"""Compiled modules: from functions and files, saved and loaded."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw

W = np.arange(12, dtype=np.float32).reshape(3, 4)

LINALG = """
func.func @product(%a: tensor<?x3xf32>, %b: tensor<3x4xf32>, %c: tensor<?x4xf32>)
    -> tensor<?x4xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<?x3xf32>, tensor<3x4xf32>)
                     outs(%c : tensor<?x4xf32>) -> tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}
func.func @accumulate(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
  linalg.matmul ins(%a, %b : memref<2x3xf32>, memref<3x4xf32>) outs(%c : memref<2x4xf32>)
  return
}
"""


@tw.jit
def project(x, w, scale):
    return x @ w * scale


@pytest.fixture(scope="module")
def module():
    return project.compile(tw.Spec(("batch", 3), tw.float32), W, 1.0)


def rows(count):
    return np.ones((count, 3), np.float32)


def test_arguments_by_position_or_by_name(module):
    for count in (0, 1, 5):
        assert_array_equal(module(rows(count), W, 2.0), rows(count) @ W * 2)
    assert_array_equal(module(rows(2), scale=3, w=W), rows(2) @ W * 3)


def test_fixed_arguments_may_be_repeated_but_not_changed():
    total = tw.jit(lambda x, axis: x.sum(axis)).compile(W, 1)
    assert total(W).tolist() == total(W, 1).tolist() == total(W, axis=1).tolist() == [6, 22, 38]
    with pytest.raises(tw.InputError, match=r"compiled for \[1\], but got \[0\]"):
        total(W, 0)


def test_a_function_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(project)) is project


def test_kernels(module):
    (kernel,) = module.kernels
    assert (kernel.axes, kernel.sizes) == (("i", "j", "k"), ("batch", 4, 3))
    assert kernel.name in module.emit("kernels")


def test_a_module_says_what_it_takes(tmp_path):
    rows = tw.Spec(("batch", 3), tw.int8)
    tw.jit(lambda x, scale, axis: (x * scale).sum(axis)).compile(rows, 0.5, 1).save(
        tmp_path / "m.twm"
    )
    assert tw.load(tmp_path / "m.twm").arguments == {"x": rows, "scale": float}


def test_wrong_arguments(module):
    with pytest.raises(tw.InputError, match=r"\(x, w, scale\)"):
        module(rows(2), W)
    with pytest.raises(tw.InputError, match="weights"):
        module(rows(2), weights=W, scale=1.0)
    with pytest.raises(tw.ShapeError):
        module(W, W, 1.0)
    with pytest.raises(tw.DTypeError):
        module(rows(2).astype(np.float64), W, 1.0)
    with pytest.raises(tw.DTypeError, match="x must be an array"):
        module(1.0, W, 1.0)


def test_sizes_that_share_a_name_are_checked():
    add = tw.jit(tw.add).compile(tw.Spec("n"), tw.Spec("n"))
    with pytest.raises(tw.ShapeError):
        add(np.ones(3, np.float32), np.ones(4, np.float32))


def test_dims_fixes_a_size():
    fixed = project.compile(tw.Spec(("batch", 3)), W, 1.0, dims={"batch": 8})
    assert fixed.kernels[0].sizes == (8, 4, 3)
    with pytest.raises(tw.InputError, match="'length'"):
        project.compile(tw.Spec(("batch", 3)), W, 1.0, dims={"length": 8})


def test_save_and_load(module, tmp_path):
    path = tmp_path / "a module.twm"
    module.save(path)
    assert_array_equal(tw.load(path)(x=rows(2), w=W, scale=0.5), rows(2) @ W / 2)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(tw.InputError, match="a module"):
        tw.load(path)


def test_one_module_for_several_targets(tmp_path):
    both = project.compile(rows(2), W, 1.0, target=["cpu", "cuda:sm_80"])
    assert ".target sm_80" in both.emit("ptx")
    assert both.emit("cubin").startswith(b"\x7fELF")
    both.save(tmp_path / "both.twm")
    for device in (None, "sim"):
        loaded = tw.load(tmp_path / "both.twm", device=device)
        assert loaded.targets[1] == "cuda:sm_80"
        assert_array_equal(loaded(rows(2), W, 1.0), rows(2) @ W)


def test_a_stage_that_does_not_exist(module):
    with pytest.raises(tw.InputError, match="no code for cuda"):
        module.emit("ptx")
    with pytest.raises(tw.Error, match="pascal"):
        module.emit("pascal")


def test_a_linalg_file(device, tmp_path):
    (tmp_path / "m.mlir").write_text(LINALG)
    module = tw.compile(tmp_path / "m.mlir", device=device.name, target=device.target)
    assert module.functions == ["product", "accumulate"]
    c = np.ones((2, 4), np.float32)
    assert_array_equal(module["product"](rows(2), W, c), rows(2) @ W + 1)
    assert_array_equal(c, 1)
    assert module["accumulate"](rows(2), W, c) is c
    assert_array_equal(c, rows(2) @ W + 1)


def test_a_toy_file(tmp_path):
    (tmp_path / "m.toy").write_text("def main() { var a = [[1, 2]]; print(transpose(a * a)); }")
    assert_array_equal(
        tw.compile(tmp_path / "m.toy", dtype="f32")(), np.float32([[1], [4]]), strict=True
    )


def test_an_error_in_a_file_has_its_place(tmp_path):
    (tmp_path / "m.toy").write_text("def main() {\n  print(b);\n}")
    with pytest.raises(tw.Error, match=r"m\.toy:2:9: error"):
        tw.compile(tmp_path / "m.toy")


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_saving_over_a_file_keeps_its_permissions(tmp_path, mode):
    path = tmp_path / "private.twm"
    path.touch()
    path.chmod(mode)
    tw.jit(lambda x: x + 1).compile(np.ones(3, "f4")).save(path)
    assert path.stat().st_mode & 0o777 == mode

"""Constants are folded and packed when compiling."""

import numpy as np
import pytest
from harness import Device

import tilewright as tw

CPU = Device("cpu")


def normal(rng, *shape, dtype="f4"):
    return rng.standard_normal(shape).astype(dtype)


def constant(xp, array):
    return tw.constant(array) if xp is tw else array


def compiled(device, program, *args, **options):
    module = device.compile(program, *args, **options)
    device.check_compiled(module, program, *args)
    return module


def stored_bytes(module, tmp_path):
    module.save(tmp_path / "module.twm")
    return (tmp_path / "module.twm").stat().st_size


def test_a_kernel_of_constants_runs_when_compiling(device, rng, tmp_path):
    a, b = normal(rng, 24, 9000), normal(rng, 9000, 20)

    def program(xp, x):
        return x @ xp.tanh(constant(xp, a) @ constant(xp, b) / 64)

    module = compiled(device, program, normal(rng, 5, 24))
    assert len(module.kernels) == 1
    assert stored_bytes(module, tmp_path) < a.nbytes / 2


def test_constants_fold_beside_symbolic_sizes_and_for_other_chips(rng):
    w = normal(rng, 7, 9)

    def program(xp, x):
        return x @ xp.concat([constant(xp, w), -constant(xp, w)], axis=1)

    spec = tw.Spec(("rows", 7), tw.float32)
    assert (
        len(Device(None, "cpu:neoverse-v2").jit(lambda x: program(tw, x)).compile(spec).kernels)
        == 1
    )
    CPU.check_compiled(CPU.compile(program, spec), program, normal(rng, 3, 7))


def test_what_would_grow_the_module_is_left_for_each_call(rng, tmp_path):
    v = normal(rng, 600)

    def program(xp, x):
        unit = constant(xp, v) / xp.sqrt(xp.sum(constant(xp, v) ** 2))
        return x @ xp.tanh(unit[:, None] - unit[None, :])

    module = compiled(CPU, program, normal(rng, 3, 600))
    assert len(module.kernels) == 2
    assert stored_bytes(module, tmp_path) < 600 * 600


def test_constant_indices_are_checked_once_unless_they_fail(device, rng):
    def taking(indices):
        return lambda xp, x: xp.take(x, constant(xp, np.array(indices) - 1) + 1, axis=0)

    x = normal(rng, 4, 3)
    assert len(compiled(device, taking([3, -4]), x).kernels) == 1
    module = device.compile(taking([3, 4]), x)
    with pytest.raises(tw.IndexingError):
        module(x)


def is_packed_ahead(module):
    return "tile.packed_from" in module.emit("tile")


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "i4"])
@pytest.mark.parametrize("side", ["right", "transposed", "left"])
def test_a_matmul_reads_its_constant_packed(rng, dtype, side):
    w = (normal(rng, 133, 301) * 2).astype(dtype)
    program, shape = {
        "right": (lambda xp, x: x @ constant(xp, w), (70, 133)),
        "transposed": (lambda xp, x: x @ constant(xp, w)[::-1, 3:].T, (70, 298)),
        "left": (lambda xp, x: constant(xp, w).T @ x, (133, 200)),
    }[side]
    assert is_packed_ahead(compiled(CPU, program, (normal(rng, *shape) * 2).astype(dtype)))


def test_a_packed_constant_is_stored_once(rng, tmp_path):
    w = normal(rng, 512, 512)

    def program(xp, x, y):
        weights = constant(xp, w)
        return x @ weights, y @ weights

    module = compiled(CPU, program, normal(rng, 60, 512), normal(rng, 120, 512))
    assert "tile.scratch" not in module.emit("tile")
    assert stored_bytes(module, tmp_path) < 1.2 * w.nbytes


@pytest.mark.parametrize("groups", [1, 2])
def test_a_convolution_reads_its_weights_packed(rng, groups):
    w = normal(rng, 70, 6 // groups, 3, 3)

    def program(xp, x):
        return xp.nn.conv2d(x, constant(xp, w), padding=1, groups=groups)

    assert is_packed_ahead(compiled(CPU, program, normal(rng, 2, 6, 9, 11)))


@pytest.mark.parametrize(("block", "ahead"), [(32, True), (24, False)])
def test_blocks_that_cut_through_panels_are_packed_at_each_call(rng, block, ahead):
    w = normal(rng, 20, 75)
    loops = [
        {"axis": "j", "step": block},
        {"axis": "k", "step": 8, "pack": ["rhs"]},
        {"axis": "i", "step": 2},
        {"axis": "j", "step": 16},
        {"axis": "k", "step": 1},
    ]
    module = compiled(
        CPU, lambda xp, x: x @ constant(xp, w), normal(rng, 5, 20), schedule={"loops": loops}
    )
    assert is_packed_ahead(module) == ahead

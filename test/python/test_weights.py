"""What keeps a whole model quick to compile and to load: shared kernels, and mapped weights."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import Device

import tilewright as tw

CPU = Device("cpu")


def layers(rng, count, width):
    weights = rng.standard_normal((count, width, width), np.float32) / np.float32(width**0.5)

    def program(xp, x):
        for w in weights:
            x = xp.tanh(x @ (tw.constant(w) if xp is tw else w))
        return x

    return program


def function_count(module):
    return module.emit("tile").count("func.func")


def test_equal_kernels_are_compiled_once(device, rng):
    spec = tw.Spec(("rows", 32), tw.float32)
    program = layers(rng, 7, 32)
    module = device.compile(program, spec)
    assert len(module.kernels) == 7
    assert function_count(module) == function_count(device.compile(layers(rng, 3, 32), spec))
    device.check_compiled(module, program, rng.standard_normal((5, 32), np.float32))


def test_one_of_equal_kernels_can_have_a_schedule_of_its_own(rng):
    program, x = layers(rng, 5, 32), rng.standard_normal((8, 32), np.float32)
    plain = CPU.compile(program, x)
    names = [kernel.name for kernel in plain.kernels]
    loops = [{"axis": axis, "step": step} for axis, step in (("i", 2), ("j", 8), ("k", 1))]
    module = CPU.compile(program, x, schedule={names[2]: {"loops": loops}})
    assert function_count(module) == function_count(plain) + 1
    CPU.check_compiled(module, program, x)
    assert [kernel.name for kernel in tw.profile(module, x).kernels] == names


def test_many_different_kernels_are_linked_together(rng):
    def program(xp, x):
        return tuple(xp.sum(x[: 3 + n], axis=0) for n in range(40))

    CPU.check(program, rng.standard_normal((50, 8), np.float32))


@pytest.mark.parametrize("target", ["cpu", ("cuda:sm_80", "cuda:sm_86")])
def test_weights_are_stored_once_for_all_sizes(rng, tmp_path, target):
    spec = tw.Spec(("batch", "length", 512), tw.float32)
    Device(None, target).compile(layers(rng, 2, 512), spec).save(tmp_path / "m.twm")
    assert (tmp_path / "m.twm").stat().st_size < 1.5 * 2 * 512 * 512 * 4


ROWS = np.array([0, 5000, 39999])


def lookup_in(table, **options):
    return tw.jit(lambda rows: tw.take(tw.constant(table), rows, axis=0), **options).compile(ROWS)


@pytest.fixture(scope="module")
def table():
    """Large enough to be mapped."""
    return np.arange(40000 * 64, dtype=np.float32).reshape(-1, 64)


@pytest.fixture
def saved(table, tmp_path):
    lookup_in(table).save(tmp_path / "table.twm")
    return tmp_path / "table.twm"


def is_mapped(path):
    return str(path) in Path("/proc/self/maps").read_text()


def flip_byte(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


def test_weights_are_mapped_while_the_module_lives(table, saved):
    module = tw.load(saved)
    np.testing.assert_array_equal(module(ROWS), table[ROWS])
    assert is_mapped(saved)
    del module
    assert not is_mapped(saved)


@pytest.mark.parametrize("share", [0.0001, 0.5, 1])
@pytest.mark.parametrize("damage", [flip_byte, os.truncate])
def test_a_damaged_file_is_refused(saved, damage, share):
    damage(saved, int(saved.stat().st_size * share) - 1)
    with pytest.raises(tw.Error, match="truncated or damaged"):
        tw.load(saved)


def test_a_loaded_file_may_be_touched_replaced_and_removed(table, saved):
    module = tw.load(saved)
    for change in (saved.touch, lambda: module.save(saved), lambda: lookup_in(-table).save(saved)):
        change()
        np.testing.assert_array_equal(module(ROWS), table[ROWS])
    np.testing.assert_array_equal(tw.load(saved)(ROWS), -table[ROWS])
    saved.unlink()
    np.testing.assert_array_equal(module(ROWS), table[ROWS])


@pytest.mark.parametrize("rows", [40000, 10], ids=["as long", "shorter"])
def test_a_loaded_file_that_is_overwritten_fails_the_next_call(table, saved, rows):
    module, other = tw.load(saved), saved.with_name("other.twm")
    module(ROWS)
    lookup_in(-table[:rows]).save(other)
    shutil.copyfile(other, saved)
    for use in (lambda: module(ROWS), lambda: module.save(other)):
        with pytest.raises(tw.Error, match="overwritten since it was loaded"):
            use()


def test_the_cache_maps_its_entries_and_replaces_a_damaged_one(table, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))
    lookup_in(table)
    entry = max(tmp_path.rglob("*.twcache"), key=lambda path: path.stat().st_size)
    flip_byte(entry, entry.stat().st_size - 2)
    np.testing.assert_array_equal(lookup_in(table)(ROWS), table[ROWS])
    assert not is_mapped(entry)
    module = lookup_in(table)
    np.testing.assert_array_equal(module(ROWS), table[ROWS])
    assert is_mapped(entry)


@pytest.mark.full
def test_a_module_of_more_than_2_gib(tmp_path):
    table = np.zeros((2_200_000, 256), np.float32)
    table[-1] = np.arange(256)
    rows, after = np.array([-1, 0]), np.arange(2 * 256, dtype=np.float32).reshape(2, 256)

    @tw.jit(cache=False)
    def lookup(rows):
        return tw.take(tw.constant(table), rows, axis=0) + tw.constant(after)

    lookup.compile(rows).save(tmp_path / "large.twm")
    module = tw.load(tmp_path / "large.twm")
    (tmp_path / "large.twm").unlink()
    np.testing.assert_array_equal(module(rows), table[rows] + after)

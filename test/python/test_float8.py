"""Floats of 8 bits: their casts, arithmetic on them, and their products on tensor cores."""

import numpy as np
import pytest
from harness import Device
from samples import FLOAT8S, LAYOUTS, ordinary
from test_warpgroups import ORDERS, tiled

import tilewright as tw

E4M3, E5M2 = FLOAT8S
ALONG_THE_DEPTH = ("contiguous", "transposed")


def every_value(dtype):
    return np.arange(256, dtype=np.uint8).view(dtype)


def assert_same(actual, expected):
    """To the bit, but that any NaN will do."""
    assert actual.dtype == expected.dtype
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(*(np.signbit(x[x == x]) for x in (actual, expected)))


def product(xp, a, b):
    return xp.astype(xp.matmul(a, b, dtype=tw.float32) * 0.25, tw.bfloat16)


def operands(rng, m, n, k, dtypes=(E4M3, E4M3), layouts=ALONG_THE_DEPTH):
    """Their sums have few enough bits for any tensor core."""
    each = zip([(m, k), (k, n)], dtypes, layouts, strict=True)
    return [
        LAYOUTS[layout]((rng.integers(-4, 5, shape) / 2).astype(dtype))
        for shape, dtype, layout in each
    ]


def ptx_of_checked(device, program, *args, **options):
    module = device.compile(program, *args, **options)
    device.check_compiled(module, program, *args)
    return module.emit("ptx")


@pytest.mark.parametrize("dtype", FLOAT8S, ids=str)
def test_every_value_widens_exactly(device, dtype):
    x = every_value(dtype)
    wide = [tw.float16, tw.bfloat16, tw.float32, tw.float64]
    results = device.jit(lambda x: [tw.astype(x, to) for to in wide])(x)
    for result, to in zip(results, wide, strict=True):
        assert_same(result, x.astype(np.float32).astype(to))


@pytest.mark.parametrize("dtype", FLOAT8S, ids=str)
@pytest.mark.parametrize("source", [tw.float16, tw.bfloat16], ids=str)
def test_narrowing_from_16_bits(device, source, dtype, rng):
    x = ordinary(rng, 100, source)
    assert_same(device.jit(lambda x: tw.astype(x, dtype))(x), x.astype(np.float32).astype(dtype))


@pytest.mark.parametrize("dtype", FLOAT8S, ids=str)
def test_narrowing_rounds_to_the_nearest_even(device, dtype):
    exact = np.unique(every_value(dtype).astype(np.float32))
    exact = exact[np.isfinite(exact)]
    beyond = 2 * exact[-1] - exact[-2]
    ends = np.concatenate([[-beyond], exact, [beyond]])
    ties = (ends[1:] + ends[:-1]) / 2
    special = np.float32([-0.0, 1e-40, 1e30, -1e30, np.inf, -np.inf, np.nan])
    near = [np.nextafter(ties, np.float32(toward)) for toward in (-np.inf, np.inf)]
    x = np.concatenate([ends, ties, *near, special])
    assert_same(device.check(lambda xp, x: xp.astype(x, dtype), x), x.astype(dtype))


@pytest.mark.parametrize("dtype", FLOAT8S, ids=str)
@pytest.mark.parametrize(
    "program",
    [
        pytest.param(lambda xp, x: x * x.T[:1, :1] + 1, id="arithmetic"),
        pytest.param(lambda xp, x: xp.max(-xp.abs(x), axis=1), id="max"),
        pytest.param(lambda xp, x: (xp.min(x, axis=0), xp.argmax(x, axis=1)), id="min-argmax"),
        pytest.param(lambda xp, x: xp.nn.softmax(x), id="softmax"),
        pytest.param(lambda xp, x: xp.concat([x.T, xp.where(x > 0, x, 2).T]), id="movement"),
        pytest.param(lambda xp, x: x @ x.T, id="matmul"),
    ],
)
def test_operators(device, program, dtype, rng):
    device.check(program, ordinary(rng, (21, 37), dtype))


def test_promotion():
    assert tw.result_type(E4M3, E5M2) == tw.float16
    assert tw.result_type(E4M3, tw.bfloat16) == tw.bfloat16
    assert tw.result_type(E5M2, tw.int32) == E5M2
    assert tw.finfo(E4M3).max == 448


def test_constant_weights(device, rng):
    a, b = operands(rng, 40, 48, 64)
    function = device.jit(lambda a: product(tw, a, tw.constant(b)))
    device.check_compiled(function, lambda xp, a: product(xp, a, b.astype(np.float64)), a)


def test_pytorch_tensors(rng):
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(ordinary(rng, 40)).to(torch.float8_e4m3fn)
    y = tw.jit(lambda x: tw.astype(x, E5M2))(x)
    assert y.dtype == torch.float8_e5m2
    assert torch.equal(y.float(), x.float().to(torch.float8_e5m2).float())


@pytest.mark.parametrize("layouts", ORDERS, ids="-".join)
@pytest.mark.parametrize("chip", ["sm_89", "sm_120"])
@pytest.mark.parametrize("options", [{}, {"precision": "tf32"}], ids=["exact", "tf32"])
def test_products_take_mma_sync(chip, layouts, options, rng):
    args = operands(rng, 80, 112, 144, (E4M3, E5M2), layouts)
    ptx = ptx_of_checked(Device("sim", f"cuda:{chip}"), product, *args, **options)
    assert ("k32.row.col.f32.e4m3.e5m2" if options else "k16.row.col.f32.f16.f16") in ptx
    assert ("cp.async.bulk.tensor" in ptx) == (chip == "sm_120")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"schedule": tiled(128, 256, 128, cluster=2)},
        {"schedule": tiled(128, 64, 32, teams=2)},
        {"schedule": tiled(64, 128, 64, ("k", 128), promote=0)},
    ],
    ids=["default", "wide", "teams", "parts"],
)
def test_products_take_wgmma(hopper, options, rng):
    ptx = ptx_of_checked(
        hopper, product, *operands(rng, 136, 264, 272, (E5M2, E4M3)), precision="tf32", **options
    )
    assert "k32.f32.e5m2.e4m3" in ptx and "mma.sync" not in ptx


def test_operands_that_wgmma_would_have_to_transpose(hopper, rng):
    ptx = ptx_of_checked(
        hopper, product, *operands(rng, 80, 112, 144, layouts=ORDERS[0]), precision="tf32"
    )
    assert "m16n8k32" in ptx and "wgmma" not in ptx


def test_wgmma_is_not_used_unless_its_shorter_sums_are_allowed(hopper, rng):
    ptx = ptx_of_checked(hopper, product, *operands(rng, 80, 112, 144))
    assert "m16n8k16" in ptx and "wgmma" not in ptx


def test_the_machine_code_of_a_large_product():
    matrix = tw.Spec((4096, 4096), E4M3)
    module = Device("sim", "cuda:sm_90a").compile(
        lambda xp, a, b: product(xp, a, b.T), matrix, matrix, precision="tf32"
    )
    sass = module.emit("sass")
    assert "UTMALDG" in sass and "STL" not in sass
    assert 4 * sass.count("WARPGROUP.DEPBAR") <= sass.count("QGMMA") > 0

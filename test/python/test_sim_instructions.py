"""Single instructions whose corners compilers seldom reach, against the PTX ISA's definitions."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from ptx_producers import handwritten

import tilewright as tw

equal = np.testing.assert_array_equal
NAN, INF = np.nan, np.inf
f16, bf16, f32, f64 = np.float16, ml_dtypes.bfloat16, np.float32, np.float64
u16, u32, i32, u64, i64 = np.uint16, np.uint32, np.int32, np.uint64, np.int64


def execute(text, result_type, *operands):
    """Runs the text on each row of the operands, which it knows as a, b and c, and gives d."""
    operands = [np.atleast_1d(operand) for operand in operands]
    result = np.zeros(len(operands[0]), result_type)
    arrays = [array.reshape(len(array), -1).view(np.uint8) for array in (result, *operands)]
    lines = []
    for index, (name, array) in enumerate(zip("dabc", arrays, strict=False)):
        size = array.shape[1]
        lines += [f".reg .b{8 * size} {name};", f"mad.wide.u32 %a{index}, %t, {size}, %a{index};"]
        lines += [f"ld.b{8 * size} {name}, [%a{index}];"]
    lines += [f"{text};", f"st.b{8 * arrays[0].shape[1]} [%a0], d;"]
    ptx = handwritten("\n".join(lines), *(f"p{i}" for i in range(len(arrays))))
    tw.sim.launch(ptx, "k", 1, len(result), *arrays)
    return result


def pair(dtype, low, high):
    return np.array([[low, high]], dtype)


TINY = 2.0**-140

CASES = [
    ("prmt.b32 d, a, b, 0x5B73", u32(0x55FF7788), u32(0x88221100), u32(0x77665544)),
    ("prmt.b32.b4e d, a, b, 1", u32(0x66770011), u32(0x33221100), u32(0x77665544)),
    ("lop3.b32 d, a, b, c, 0xCA", u32(0x12345678), u32(0xFFFF0000), u32(0x1234FFFF), u32(0x5678)),
    ("bfe.s32 d, a, 4, 4", i32(-8), u32(0x80)),
    ("bfe.s32 d, a, 28, 9", i32(-8), u32(0x80000000)),
    ("bfe.u64 d, a, 60, 9", u64(8), u64(2**63)),
    ("bfi.b32 d, a, b, 28, 8", u32(0xB1111111), u32(0xAB), u32(0x11111111)),
    ("bfind.s32 d, a", u32(2), i32(-5)),
    ("bfind.shiftamt.u64 d, a", u32(61), u64(5)),
    ("shf.l.wrap.b32 d, a, b, 36", u32(0x1F), u32(0xF0000000), u32(1)),
    ("shf.r.clamp.b32 d, a, b, 36", u32(1), u32(0xF0000000), u32(1)),
    ("shr.s16 d, a, b", np.int16(-1), np.int16(-9), u32(40)),
    ("shl.b32 d, a, b", u32(0), u32(1), u32(32)),
    ("brev.b32 d, a", u32(0xB0000000), u32(13)),
    ("clz.b64 d, a", u32(60), u64(13)),
    ("popc.b64 d, a", u32(64), i64(-1)),
    ("bmsk.clamp.b32 d, a, 40", u32(0xFFFFFFF0), u32(4)),
    ("szext.wrap.s32 d, a, 35", i32(-3), u32(0x15)),
    ("fns.b32 d, a, 3, 2", u32(5), u32(0xAAAAAAAA)),
    ("dp4a.s32.u32 d, a, b, 1", i32(-248), u32(0x000002FF), u32(0x000003FF)),
    ("dp2a.hi.s32.s32 d, a, b, 0", i32(-1), pair(np.int16, -2, 1), u32(0x05030000)),
    ("mul24.hi.s32 d, a, b", i32(-128), u32(0x01800000), u32(1)),
    ("sad.s32 d, a, b, 1", i32(9), i32(-3), i32(5)),
    ("add.sat.s32 d, a, a", i32(2**31 - 1), i32(2**30)),
    ("add.cc.u32 d, a, a; addc.u32 d, d, 5", u32(4), u32(2**32 - 1)),
    ("sub.cc.u64 d, a, 1; subc.cc.u64 d, a, 0; subc.u64 d, 7, 0", u64(6), u64(0)),
    ("mad.lo.cc.u32 d, a, a, a; madc.hi.u32 d, a, a, 0", u32(2**32 - 1), u32(2**32 - 1)),
    ("div.s32 d, a, -1", i32(-(2**31)), i32(-(2**31))),
    ("max.s16x2.relu d, a, b", u32(0x00040000), pair(np.int16, -2, 4), pair(np.int16, -1, 3)),
    ("cvt.sat.u8.s32 d, a", u32(255), i32(300)),
    ("cvt.s8.s32 d, a", i64(-2), i32(0x1FE)),
    ("cvt.rni.s32.f32 d, a", i32(2), f32(2.5)),
    ("cvt.rmi.u32.f32 d, a", u32(0), f32(-7)),
    ("cvt.rzi.s32.f32 d, a", i32(0), f32(NAN)),
    ("cvt.rpi.u64.f64 d, a", u64(2**64 - 1), f64(1e30)),
    ("cvt.rz.f32.u64 d, a", f32(2**64 - 2**40), u64(2**64 - 1)),
    ("cvt.rn.bf16.s32 d, a", bf16(2**30 + 2**23), i32(2**30 + 2**22 + 1)),
    ("cvt.rna.tf32.f32 d, a", f32(1 + 2**-10), f32(1 + 2**-11)),
    ("cvt.rz.f16.f32 d, a", f16(65504), f32(1e9)),
    ("cvt.rn.satfinite.bf16.f32 d, a", u16(0xFF7F), f32(-INF)),
    ("cvt.rn.relu.f16x2.f32 d, a, b", u32(0x40000000), f32(2), f32(-1)),
    ("cvt.rn.satfinite.e4m3x2.f32 d, a, b", u16(0x7EB8), f32(1e4), f32(-1)),
    ("cvt.rn.f16x2.e5m2x2 d, a", u32(0x7C000100), u16(0x7C01)),
    ("cvt.sat.f32.f32 d, a", f32(0), f32(NAN)),
    ("cvt.ftz.f64.f32 d, a", f64(-0.0), f32(-TINY)),
    ("add.f32 d, a, a", f32(2 * TINY), f32(TINY)),
    ("mul.ftz.f32 d, a, b", f32(0), f32(TINY), f32(2**30)),
    ("mul.ftz.f32 d, a, a", f32(0), f32(2**-70)),
    ("add.sat.f32 d, a, 0f3F000000", f32(1), f32(0.75)),
    ("sub.f32 d, a, a", u32(0x7FFFFFFF), f32(INF)),
    ("min.f32 d, a, b", f32(-0.0), f32(0), f32(-0.0)),
    ("max.f64 d, a, b", f64(-1), f64(NAN), f64(-1)),
    ("max.NaN.f32 d, a, b", u32(0x7FFFFFFF), f32(1), f32(NAN)),
    ("min.NaN.bf16 d, a, b", u16(0x7FFF), bf16(1), bf16(NAN)),
    ("max.xorsign.abs.f32 d, a, b", f32(-3), f32(3), f32(-2)),
    ("max.f32 d, a, b, c", f32(3), f32(1), f32(NAN), f32(3)),
    ("div.approx.f32 d, a, a", f32(0), f32(2**127)),
    ("div.full.f32 d, a, a", f32(1), f32(2**127)),
    ("ex2.approx.f16x2 d, a", u32(0x44003800), pair(f16, -1, 2)),
    ("fma.rn.relu.bf16x2 d, a, a, b", u32(0x40A00000), pair(bf16, 1, 2), pair(bf16, -3, 1)),
    # 17 * 17 lies halfway between two bf16 values, and only the tiny addend breaks the tie.
    ("fma.rn.bf16 d, a, a, b", bf16(290), bf16(17), bf16(2**-100)),
    ("fma.rn.f32x2 d, a, a, a", pair(f32, 6, 12).view(u64)[0, 0], pair(f32, 2, 3)),
    ("sub.rn.f32.bf16 d, a, b", f32(2.75), bf16(3), f32(0.25)),
    ("fma.rp.f32.f16 d, a, b, c", f32(6 + 2**-21), f16(2), f16(3), f32(2**-40)),
    ("set.ltu.f16x2.f16x2 d, a, b", u32(0x00003C00), pair(f16, NAN, 2), pair(f16, 1, 1)),
    ("setp.ne.f32 %p0|%p1, a, a; selp.u32 d, 1, 2, %p1", u32(1), f32(NAN)),
    (
        "setp.eq.u32 %p0, a, 0; setp.lo.and.u32 %p1, a, -1, !%p0; selp.u32 d, 1, 2, %p1",
        u32(1),
        u32(5),
    ),
    (
        "setp.gt.f16x2 %p0|%p1, a, b; selp.u32 d, 1, 2, %p1",
        u32(1),
        pair(f16, 0, 2),
        pair(f16, 1, 1),
    ),
    (
        "setp.eq.u32 %p0, a, a; @%p0 setp.ne.u32 %p0|%p1, a, a; selp.u32 d, 1, 2, %p1",
        u32(1),
        u32(0),
    ),
    ("slct.u32.f32 d, 1, 2, a", u32(1), f32(-0.0)),
    ("testp.subnormal.f32 %p0, a; selp.u32 d, 1, 2, %p0", u32(1), f32(TINY)),
    ("mov.b64 {%h0, %h1, _, %h3}, a; mov.b32 d, {%h3, %h1}", u32(0x00020004), u16([[1, 2, 3, 4]])),
    ("mov.b128 {%d0, %d1}, a; sub.u64 d, %d1, %d0", u64(7), pair(u64, 2, 9)),
    ("ld.global.s8 d, [%a1+1]", i64(-2), u16(0xFE01)),
    ("atom.cas.b128 b, [%a1], a, b; ld.u64 d, [%a1+8]", u64(4), pair(u64, 1, 2), pair(u64, 3, 4)),
    ("red.global.add.v2.f32 [%a1], {1.0, 2.0}; ld.f32 d, [%a1+4]", f32(7), pair(f32, 3, 5)),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_corner(case):
    text, expected, *operands = case
    got = execute(text, expected.dtype, *(operand.copy() for operand in operands))
    assert got.tobytes() == expected.tobytes(), got


def rounded(exact, dtype, mode):
    """The nearest value of the type, or its neighbour if the mode forbids that one."""
    guess = dtype(float(exact))
    near = [np.nextafter(guess, dtype(-INF)), guess, np.nextafter(guess, dtype(INF))]
    allows = {
        "rn": lambda value: True,
        "rz": lambda value: abs(value) <= abs(exact),
        "rm": lambda value: value <= exact,
        "rp": lambda value: value >= exact,
    }[mode]
    allowed = [value for value in near if allows(Fraction(float(value)))]
    return min(allowed, key=lambda v: (abs(Fraction(float(v)) - exact), v.tobytes()[0] % 2))


OPERATIONS = {
    "add": ("a, b", lambda a, b, c: a + b),
    "mul": ("a, b", lambda a, b, c: a * b),
    "div": ("a, b", lambda a, b, c: a / b),
    "fma": ("a, b, c", lambda a, b, c: a * b + c),
}


@pytest.mark.parametrize(
    ("name", "dtype", "modes", "operations"),
    [
        ("f32", f32, ["rn", "rz", "rm", "rp"], OPERATIONS),
        ("f64", f64, ["rn", "rz", "rm", "rp"], OPERATIONS),
        ("f16", f16, ["rn"], ["add", "mul", "fma"]),
        ("bf16", bf16, ["rn"], ["add", "mul", "fma"]),
    ],
)
def test_arithmetic_rounds_once(name, dtype, modes, operations, rng):
    values = (rng.normal(size=(3, 128)) * 2.0 ** rng.integers(-8, 5, (3, 128))).astype(dtype)
    for operation in operations:
        sources, exactly = OPERATIONS[operation]
        exact = [exactly(*(Fraction(float(v)) for v in row)) for row in values.T]
        for mode in modes:
            got = execute(f"{operation}.{mode}.{name} d, {sources}", dtype, *values)
            equal(f64(got), f64([rounded(x, dtype, mode) for x in exact]), f"{operation}.{mode}")


@pytest.mark.parametrize(("name", "dtype"), [("f16", f16), ("bf16", bf16)])
def test_conversions_of_halves(name, dtype, rng):
    halves = rng.integers(0, 2**16, 1024, u16).view(dtype)
    halves[:6] = [0, -0.0, INF, -INF, NAN, ml_dtypes.finfo(dtype).smallest_subnormal]
    with np.errstate(all="ignore"):
        equal(execute(f"cvt.f32.{name} d, a", f32, halves), f32(halves))
        between = f32(halves) / 2 + f32(np.nextafter(halves, dtype(INF))) / 2
        for singles in (between, np.nextafter(between, f32(0)), f32(halves) * f32(1.3)):
            equal(
                f32(execute(f"cvt.rn.{name}.f32 d, a", dtype, singles)), f32(singles.astype(dtype))
            )


def test_accesses_of_32_bytes():
    registers = ", ".join(f"%r{i}" for i in range(8))
    backwards = ", ".join(f"%r{i}" for i in reversed(range(8)))
    body = f"""mad.wide.u32 %d0, %t, 32, %a0;
               ld.global.v8.f32 {{{registers}}}, [%d0]; st.global.v8.f32 [%d0], {{{backwards}}};"""
    x = np.arange(40 * 8, dtype=f32).reshape(40, 8)
    tw.sim.launch(handwritten(body, "x"), "k", 1, 40, x)
    equal(x[:, ::-1].ravel(), np.arange(40 * 8))


# Triton's matmuls prove the other shapes. Here the places of a lane's elements of A, B and C are
# the PTX ISA's, in terms of the lane's group g and its number t within the group.
SMALL_MMAS = {
    "m16n8k8.row.col.f32.f16.f16.f32": (
        (f16, lambda g, t: [(g, 2 * t), (g, 2 * t + 1), (g + 8, 2 * t), (g + 8, 2 * t + 1)]),
        (f16, lambda g, t: [(2 * t, g), (2 * t + 1, g)]),
        (f32, lambda g, t: [(g, 2 * t), (g, 2 * t + 1), (g + 8, 2 * t), (g + 8, 2 * t + 1)]),
    ),
    "m16n8k4.row.col.f32.tf32.tf32.f32": (
        (f32, lambda g, t: [(g, t), (g + 8, t)]),
        (f32, lambda g, t: [(t, g)]),
        (f32, lambda g, t: [(g, 2 * t), (g, 2 * t + 1), (g + 8, 2 * t), (g + 8, 2 * t + 1)]),
    ),
    "m8n8k16.row.col.s32.s8.u8.s32": (
        (np.int8, lambda g, t: [(g, 4 * t + i) for i in range(4)]),
        (np.uint8, lambda g, t: [(4 * t + i, g) for i in range(4)]),
        (i32, lambda g, t: [(g, 2 * t), (g, 2 * t + 1)]),
    ),
}


@pytest.mark.parametrize("form", SMALL_MMAS)
def test_small_mma_shapes(form, rng):
    matrices, fragments, lists, body = [], [], [], []
    for index, (dtype, places) in enumerate(SMALL_MMAS[form]):
        rows, columns = np.transpose([places(lane // 4, lane % 4) for lane in range(32)], (2, 0, 1))
        matrices.append(rng.integers(-9, 9, (rows.max() + 1, columns.max() + 1)).astype(dtype))
        fragments.append(np.ascontiguousarray(matrices[-1][rows, columns]))
        size = fragments[-1][0].nbytes
        registers = [f"%r{2 * index + i}" for i in range(size // 4)]
        lists.append("{" + ", ".join(registers) + "}")
        body += [f"mad.wide.u32 %a{index}, %t, {size}, %a{index};"]
        body += [f"ld.b32 {name}, [%a{index}+{4 * i}];" for i, name in enumerate(registers)]
    body += [f"mma.sync.aligned.{form} {lists[2]}, {', '.join(lists)};"]
    body += [f"st.v{len(registers)}.b32 [%a2], {lists[2]};"]
    tw.sim.launch(handwritten("\n".join(body), "a", "b", "c"), "k", 1, 32, *fragments)
    a, b, c = map(f64, matrices)
    equal(fragments[2], (a @ b + c)[rows, columns])

"""The simulator on scalar C++ expressions and on libdevice, against Python's own answers."""

import math

import numpy as np
import pytest
from ptx_producers import llvm, nvidia

import tilewright as tw

COUNT = 512


def elementwise(name, element, expression):
    return f"""extern "C" __global__ void {name}({element} *xs, {element} *ys, {element} *out) {{
      using T = {element};
      constexpr int bits = 8 * sizeof(T);
      const T x = xs[threadIdx.x], y = ys[threadIdx.x];
      out[threadIdx.x] = {expression};
    }}\n"""


def run(ptx, name, x, y):
    out = np.zeros_like(x)
    tw.sim.launch(ptx, name, 1, COUNT, x, y, out)
    return out


def quotient(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def rotated(x, count, bits):
    return (x % 2**bits * (2**bits + 1)) << count >> bits


# Each has its text, and its value on Python's unbounded integers. U is T's unsigned twin.
INTEGER_EXPRESSIONS = {
    "polynomial": ("U(x) * 1ULL * U(y) - U(x) + 3", lambda x, y, _: x * y - x + 3),
    "high": ("(__int128)x * (unsigned __int128)y >> bits", lambda x, y, bits: x * y >> bits),
    "carry": ("((__int128)x + y + y) >> 2", lambda x, y, _: (x + 2 * y) >> 2),
    "divide": ("x / T(y / 16 * 8 + 3)", lambda x, y, _: quotient(x, quotient(y, 16) * 8 + 3)),
    "by_constant": ("x / 7 + y % 10", lambda x, y, _: quotient(x, 7) + y - quotient(y, 10) * 10),
    "shifts": ("x >> (y & (bits - 1)) ^ U(y) << 3", lambda x, y, bits: x >> y % bits ^ y << 3),
    "rotate": (
        "U(x) << (y & (bits - 1)) | U(x) >> (-U(y) & (bits - 1))",
        lambda x, y, bits: rotated(x, y % bits, bits),
    ),
    "fields": ("(x >> 3 & 15) | (~y & 0x70)", lambda x, y, _: (x >> 3 & 15) | (~y & 0x70)),
    "extend": ("(signed char)(x >> 4)", lambda x, y, _: ((x >> 4) + 128) % 256 - 128),
    "extrema": ("U(x < y ? y : x) - U(x < y ? x : y)", lambda x, y, _: abs(x - y)),
    "compare": (
        "(x <= y) + 2 * (x > 5 != y > 5)",
        lambda x, y, _: (x <= y) + 2 * ((x > 5) != (y > 5)),
    ),
    "via_double": ("double(x / 4096) * 0.75", lambda x, y, _: int(quotient(x, 4096) * 0.75)),
}
INTEGERS = {
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
}
INTEGER_SOURCE = "".join(
    elementwise(
        f"{name}_{dtype}",
        element,
        text.replace("U(", f"({INTEGERS.get('u' + dtype.lstrip('u'), 'unsigned char')})("),
    )
    for dtype, element in INTEGERS.items()
    for name, (text, _) in INTEGER_EXPRESSIONS.items()
)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("producer", ["nvidia", "llvm"])
def test_integer_expressions(producer, dtype, rng):
    ptx = (
        llvm(INTEGER_SOURCE)
        if producer == "llvm"
        else nvidia(INTEGER_SOURCE, "sm_90", "-device-int128")
    )
    info = np.iinfo(dtype)
    x, y = rng.integers(info.min, info.max, (2, COUNT), dtype) >> rng.integers(
        0, info.bits, (2, COUNT), dtype
    )
    edges = np.array([info.min, info.max, 0, 1], dtype)
    x[:16], y[:16] = np.repeat(edges, 4), np.tile(edges, 4)
    for name, (_, value) in INTEGER_EXPRESSIONS.items():
        expected = [
            value(int(a), int(b), info.bits) % 2**info.bits for a, b in zip(x, y, strict=True)
        ]
        got = run(ptx, f"{name}_{dtype}", x, y)
        assert [int(v) % 2**info.bits for v in got] == expected, name


def by_element(function):
    return lambda x: np.array([function(float(v)) for v in x])


# Each has its reference, its largest argument, and the ulps that CUDA's documentation allows it.
LIBDEVICE = {
    "exp(x)": (np.exp, 80, 2),
    "exp2(x)": (np.exp2, 120, 2),
    "expm1(x)": (np.expm1, 80, 1),
    "log(x)": (np.log, 1e30, 1),
    "log1p(x)": (np.log1p, 1e30, 1),
    "sin(x)": (np.sin, 1e30, 2),
    "cos(x)": (np.cos, 1e30, 2),
    "tan(x)": (np.tan, 1e30, 4),
    "tanh(x)": (np.tanh, 30, 2),
    "asin(x)": (np.arcsin, 2, 2),
    "asinh(x)": (np.arcsinh, 1e30, 3),
    "erf(x)": (by_element(math.erf), 6, 2),
    "cbrt(x)": (np.cbrt, 1e30, 1),
    "sqrt(x)": (np.sqrt, 1e30, 0),
    "rsqrt(x)": (lambda x: 1 / np.sqrt(x), 1e30, 2),
    "rint(x)": (np.rint, 1e9, 0),
    "floor(x)": (np.floor, 1e9, 0),
    "x / y": (np.divide, 1e15, 0),
    "pow(x, y)": (np.power, 8, 4),
    "atan2(x, y)": (np.arctan2, 1e9, 3),
    "hypot(x, y)": (np.hypot, 1e30, 3),
    "fmod(x, y)": (np.fmod, 1e15, 0),
    "fmax(x, y)": (np.fmax, 1e9, 0),
    "copysign(x, y)": (np.copysign, 1e9, 0),
}


@pytest.mark.parametrize(("dtype", "element"), [(np.float32, "float"), (np.float64, "double")])
def test_libdevice(dtype, element, rng):
    ptx = nvidia("".join(elementwise(f"f{i}", element, text) for i, text in enumerate(LIBDEVICE)))
    edges = np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan])
    for index, (text, (reference, largest, ulps)) in enumerate(LIBDEVICE.items()):
        magnitudes = np.exp(rng.uniform(math.log(1e-3), math.log(largest), (2, COUNT)))
        x, y = dtype(magnitudes * rng.choice([-1, 1], (2, COUNT)))
        x[:49], y[:49] = np.repeat(edges, 7), np.tile(edges, 7)
        got = run(ptx, f"f{index}", x, y)
        wide = np.float64 if ulps == 0 else np.longdouble
        with np.errstate(all="ignore"):
            expected = dtype(reference(wide(x), wide(y)) if "y" in text else reference(wide(x)))
            is_close = abs(got - expected) <= ulps * np.spacing(abs(expected))
        is_right = is_close | (got == expected) | (np.isnan(got) & np.isnan(expected))
        assert is_right.all(), (text, x[~is_right], y[~is_right], got[~is_right])

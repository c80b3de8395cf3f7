"""Dots of 8-bit and 16-bit factors, which have instructions of their own on most chips."""

import numpy as np
import pytest
from samples import LAYOUTS, ordinary

import tilewright as tw

# The types of the two operands, and of the product.
TYPES = {
    "i8": (tw.int8, tw.int8, tw.int8),
    "u8": (tw.uint8, tw.uint8, tw.uint8),
    "u16": (tw.uint16, tw.uint16, tw.uint16),
    "i8_i8": (tw.int8, tw.int8, tw.int32),
    "u8_i8": (tw.uint8, tw.int8, tw.int32),
    "i8_u8": (tw.int8, tw.uint8, tw.int32),
    "u8_u8": (tw.uint8, tw.uint8, tw.uint32),
    "u8_i8_to_i16": (tw.uint8, tw.int8, tw.int16),
    "i16_u8": (tw.int16, tw.uint8, tw.int32),
    "u16_i16": (tw.uint16, tw.int16, tw.int32),
    "bf16": (tw.bfloat16, tw.bfloat16, tw.bfloat16),
    "f16_bf16": (tw.float16, tw.bfloat16, tw.float32),
}

# M, N and K, for each of the CPU's loop nests. No depth is a whole number of words.
SIZES = {
    "small": (7, 3, 5),
    "streamed": (5, 301, 231),
    "packed": (37, 83, 67),
    "two_blocks": (19, 400, 5123),
    "deep": (19, 21, 40001),
}


def product_of(types):
    return lambda xp, a, b: xp.astype(a, types[2]) @ xp.astype(b, types[2])


def operands_of(rng, sizes, types):
    m, n, k = sizes
    return ordinary(rng, (m, k), types[0]), ordinary(rng, (k, n), types[1])


@pytest.mark.parametrize("types", TYPES)
def test_each_pair_of_types(device, types, rng):
    device.check(product_of(TYPES[types]), *operands_of(rng, SIZES["packed"], TYPES[types]))


@pytest.mark.sample(6)
@pytest.mark.parametrize("form", ["NN", "NT", "TN", "TT"])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("types", ["i8", "i8_i8", "i8_u8", "bf16"])
def test_each_nest_and_layout(device, types, size, form, rng):
    arrays = operands_of(rng, SIZES[size], TYPES[types])
    arranged = (
        LAYOUTS["transposed"](x) if letter == "T" else x
        for x, letter in zip(arrays, form, strict=True)
    )
    device.check(product_of(TYPES[types]), *arranged)


@pytest.mark.parametrize("types", ["u8_i8", pytest.param("bf16", marks=pytest.mark.full)])
def test_symbolic(device, types, rng):
    lhs, rhs, _ = TYPES[types]
    product = product_of(TYPES[types])
    module = device.compile(product, tw.Spec(("m", "k"), lhs), tw.Spec(("k", "n"), rhs))
    for sizes in [(1, 70, 13), (3, 5, 0), (6, 41, 30), (23, 130, 1), (20, 19, 67), (40, 9, 64)]:
        device.check_compiled(module, product, *operands_of(rng, sizes, TYPES[types]))


@pytest.mark.sample(2)
@pytest.mark.parametrize("side", ["lhs", "rhs"])
@pytest.mark.parametrize("types", ["i8", "u8_i8", "i8_u8", "i16_u8", "bf16"])
def test_constant_operand(device, types, side, rng):
    a, b = operands_of(rng, SIZES["packed"], TYPES[types])
    product = product_of(TYPES[types])

    def program(xp, x):
        fixed = tw.constant if xp is tw else np.asarray
        return product(xp, fixed(a), x) if side == "lhs" else product(xp, x, fixed(b))

    device.check(program, b if side == "lhs" else a)


def test_bf16_with_less_precision(device, rng):
    operands = operands_of(rng, SIZES["packed"], TYPES["bf16"])
    device.check(product_of(TYPES["bf16"]), *operands, precision="tf32")


def test_the_most_negative_shorts_wrap(device):
    a, b = np.full((19, 6), -32768, np.int16), np.full((6, 21), -32768, np.int16)
    result = device.check(product_of((tw.int16, tw.int16, tw.int32)), a, b)
    assert (result == -(2**31)).all()

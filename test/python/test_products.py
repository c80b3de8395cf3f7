"""einsum and the other products of linear algebra. test_matmul.py has matmul's own."""

import re

import numpy as np
import pytest
from samples import FLOATS, any_layout, ordinary

import tilewright as tw

TYPES = (*FLOATS, tw.int32, tw.uint8, tw.bool)
SIZES = {"a": 2, "b": 3, "h": 4, "i": 17, "j": 33, "k": 20, "l": 5, "I": 6, "o": 1, "z": 0}

# An equation, and its operands' dimensions where those are not just its letters.
EQUATIONS = [
    "ij->ji",
    "ij->",
    "bij->jb",
    "ii->i",
    "ii",
    "ibi->b",
    "jI",
    "i,i",
    "i,j->ij",
    "ij,ij->ij",
    "ij,jk",
    "ij , kj -> ki",
    "bij,bjk->bik",
    "bihk,bjhk->bhij",
    "bhij,bjhk->bihk",
    "abl,lba->",
    "ihl,hlj->ij",
    "ihl,lh->i",
    "lbha,jhblI->jI",
    "hl,ilh->i : ol,ilh",
    "jli,li->ji",
    "lhi,hbi->lbi",
    "ij,kl->ik",
    "iij,jl->il",
    ",ij->ij",
    "iz,zk->ik",
    "ij,jk,kl->il",
    "bi,ijk,bj->bk",
    "i,j,i,j->",
    "ab,bh,hl,la,Ia->I",
    "...ij,...jk->...ik : abij,bjk",
    "i...,i...->... : iao,iob",
    "...i,i : abi,i",
    "ij,jk->ik : io,jk",
    "bi,bj,bk->ijk : oi,oj,bk",
]


def parsed(case):
    equation, _, dimensions = case.partition(" : ")
    words = (dimensions or equation.partition("->")[0]).replace(" ", "").split(",")
    return lambda xp, *operands: xp.einsum(equation, *operands), words


@pytest.mark.sample(7)
@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("case", EQUATIONS)
def test_einsum(device, case, dtype, rng):
    program, words = parsed(case)
    shapes = [[SIZES[letter] for letter in word] for word in words]
    device.check(program, *(any_layout(rng, ordinary(rng, shape, dtype)) for shape in shapes))


@pytest.mark.sample(3)
@pytest.mark.parametrize("case", EQUATIONS)
def test_einsum_of_symbolic_sizes(device, case, rng):
    program, words = parsed(case)
    specs = [[1 if letter == "o" else letter for letter in word] for word in words]
    shapes = [[[min(SIZES[c], most) for c in word] for word in words] for most in (1, 99)]
    device.check_shapes(program, specs, shapes, rng)


def test_a_small_factor_takes_the_order_of_the_large_one():
    function = tw.jit(lambda x, w: tw.einsum("cab,ba->c", x, w), target="cpu")
    *_, product = function.compile(tw.Spec((400, 7, 100)), tw.Spec((100, 7))).kernels
    assert product.sizes[-1] == 700


def test_einsum_keeps_its_intermediates_small():
    matrix, vector = tw.Spec((300, 300)), tw.Spec(300)
    function = tw.jit(lambda a, b, c, v: tw.einsum("ij,jk,kl,l->i", a, b, c, v))
    graph = function.compile(matrix, matrix, matrix, vector).emit("graph")
    assert re.findall(r"tensor\.empty\(\) : (\S+)", graph) == ["tensor<300xf32>"] * 3


# Each takes arrays of the shapes (m, n, 3) and (n, 3).
PROGRAMS = {
    "tensordot": lambda xp, a, b: xp.tensordot(a, b),
    "tensordot_one": lambda xp, a, b: xp.tensordot(a, b.T, axes=1),
    "tensordot_none": lambda xp, a, b: xp.tensordot(a[..., 0], b[:2], axes=0),
    "tensordot_pairs": lambda xp, a, b: xp.tensordot(b.T, a, axes=([1, 0], [-2, 2])),
    "vecdot": lambda xp, a, b: xp.vecdot(a, b),
    "vecdot_middle": lambda xp, a, b: xp.vecdot(a, b[:, :1], axis=-2),
    "outer": lambda xp, a, b: xp.linalg.outer(b[:, 0], b[:, 1]),
    "cross": lambda xp, a, b: xp.linalg.cross(a, b),
    "cross_middle": lambda xp, a, b: xp.linalg.cross(a.mT, b.T, axis=-2),
    "diagonal": lambda xp, a, b: xp.linalg.diagonal(a.T),
    "diagonal_above": lambda xp, a, b: xp.linalg.diagonal(a.T, offset=2),
    "trace": lambda xp, a, b: xp.linalg.trace(a.T, offset=-1),
}
SHAPES = [[(m, n, 3), (n, 3)] for m, n in [(2, 0), (1, 1), (5, 9), (37, 70)]]


@pytest.mark.sample(6)
@pytest.mark.parametrize("dtype", TYPES[:-1], ids=str)
@pytest.mark.parametrize("name", PROGRAMS)
def test_fixed(device, name, dtype, rng):
    shapes = SHAPES[rng.choice(4, p=[0.1, 0.1, 0.4, 0.4])]
    device.check(PROGRAMS[name], *(any_layout(rng, ordinary(rng, s, dtype)) for s in shapes))


@pytest.mark.sample(2)
@pytest.mark.parametrize("name", PROGRAMS)
def test_symbolic(device, name, rng):
    device.check_shapes(PROGRAMS[name], [("m", "n", 3), ("n", 3)], SHAPES, rng)


@pytest.mark.parametrize(
    ("left", "right", "wide"),
    [
        (tw.int8, tw.int8, tw.int32),
        (tw.uint8, tw.int8, tw.int32),
        (tw.bfloat16,) * 2 + (tw.float32,),
    ],
    ids=str,
)
def test_a_matmul_in_a_wider_type(device, left, right, wide, rng):
    a, b = ordinary(rng, (37, 131), left), ordinary(rng, (131, 50), right)
    assert device.check(lambda xp, a, b: xp.matmul(a, b, dtype=wide), a, b).dtype == np.dtype(wide)

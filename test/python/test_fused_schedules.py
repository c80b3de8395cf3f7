"""No legal schedule changes the answer of a kernel with nested reductions, windows or a scan."""

import random

import numpy as np
import pytest
from programs import attention_that_divides_last, causal_attention, log_sum_exp_of_dot

import tilewright as tw

STEPS = [1, 2, 3, 4, 5, 8, 8, 16, 24, 64]

PROGRAMS = {
    "attention": (["bmk", "bnk", "bnd"], attention_that_divides_last),
    "causal": (["mk", "nk", "nd"], causal_attention),
    "weighted_mean": (["mn", "nd"], lambda xp, s, v: xp.nn.softmax(s) @ v),
    "log_sum_exp": (["mk", "kn"], log_sum_exp_of_dot),
    "argmax": (["bmk", "bkn"], lambda xp, a, b: xp.argmax(a @ b, axis=-1)),
    "row_minimum": (["bmk", "bnk"], lambda xp, a, b: xp.min(a @ b.mT, axis=-1)),
    "scan": (["bnd"], lambda xp, x: xp.cumulative_sum(x, axis=1) * 2),
    "pool": (["1bnd"], lambda xp, x: xp.nn.max_pool2d(x, 3, 2, 1)),
    "convolution": (["1bnd", "kb33"], lambda xp, x, w: xp.nn.conv2d(x, w, None, (2, 1), 1)),
    "transpose": (["bdn", "bnd"], lambda xp, a, b: a.mT + b),
}


def draw_loops(rng, axes, packs=(), **keys):
    """Each key is true with the probability that is given."""
    return [
        {"axis": axis, "step": rng.choice(STEPS)}
        | {"pack": [pack for pack in packs if rng.random() < 0.2]}
        | {key: rng.random() < chance for key, chance in keys.items()}
        for axis in rng.choices(axes, k=rng.randint(0, len(axes) + 2))
    ]


def draw_schedule(rng, name, axes, can_pack):
    free = {"parallel": 0.3, "buffer": 0.1, "prefetch": 0.2}
    dot = ["lhs", "rhs"] if can_pack and "j" in axes and "k" in axes else []
    if name == "scan":
        loops = draw_loops(rng, ["i", "j"], parallel=0.4) + draw_loops(rng, ["k"], buffer=0.4)
    elif name in ("pool", "convolution", "transpose"):
        packs = ["padded", "transposed"] + (["rhs"] if name == "convolution" else [])
        loops = draw_loops(rng, axes, packs if can_pack else [], **free)
        loops += [{"axis": axis, "step": rng.choice([1, 1, 4])} for axis in axes]
    elif name == "row_minimum":
        loops = draw_loops(rng, axes[:-1], dot, **free) + draw_loops(rng, ["k"], buffer=0.3)
    else:
        loops = draw_loops(rng, axes[: axes.index("j")], dot, parallel=0.4)
        if rng.random() < 0.3:
            loops.insert(0, {"axis": "j", "step": rng.choice([8, 20]), "parallel": True})
        loops += [{"axis": "d", "step": 32}] if "d" in axes else []
        loops += [{"axis": "j", "step": rng.choice(STEPS)}]
        loops += draw_loops(rng, [axis for axis in axes if axis in "dj"], dot)
        loops += draw_loops(rng, ["k"], buffer=0.3) if "k" in axes else []
    return {"loops": loops, "vector_axis": rng.choice(axes)}


@pytest.mark.sample(8)
@pytest.mark.parametrize("seed", range(300))
def test_random_schedule(seed, device):
    rng = random.Random(seed)
    name = list(PROGRAMS)[seed % len(PROGRAMS)]
    shapes, program = PROGRAMS[name]
    dtype = rng.choice([np.float32, np.float32, np.float64, np.float16])
    sizes = {"1": 1, "3": 3, "b": 2, "m": rng.randint(17, 40), "n": rng.randint(3, 50)}
    sizes |= {letter: rng.randint(3, 20) for letter in "kd"}
    symbols = rng.sample("mnkd", rng.choice([0, 0, 1, 2]))
    specs = [
        tw.Spec(tuple(size if size in symbols else sizes[size] for size in shape), dtype)
        for shape in shapes
    ]
    [kernel] = device.compile(program, *specs).kernels
    schedule = draw_schedule(rng, name, list(kernel.axes), not symbols)
    print(schedule)
    module = device.compile(program, *specs, schedule=schedule)

    data = np.random.default_rng(seed)
    args = [data.integers(-2, 3, [sizes[x] for x in shape]).astype(dtype) for shape in shapes]
    device.check_compiled(module, program, *args)


def test_narrow_weights_serve_several_tiles_of_values(device, rng):
    q, k, v = (rng.standard_normal((20, width)).astype(np.float16) for width in (8, 8, 5))
    loops = [{"axis": axis, "step": step} for axis, step in [("i", 4), ("j", 32), ("d", 2)]]
    device.check(attention_that_divides_last, q, k, v, schedule={"loops": loops})


@pytest.mark.parametrize(
    ("loops", "message"),
    [
        ("ji", "'i' would interrupt an online reduction"),
        ("ikj", "the loops over 'k' must be the last"),
    ],
)
def test_an_order_that_attention_cannot_take(loops, message):
    x = np.ones((20, 8), np.float32)
    schedule = {"loops": [{"axis": axis, "step": 4} for axis in loops]}
    with pytest.raises(tw.Error, match=message):
        tw.jit(tw.nn.attention, schedule=schedule).compile(x, x, x)

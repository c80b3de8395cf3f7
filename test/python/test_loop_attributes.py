"""loop.dims and loop.schedule in .mlir files."""

import random
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw


def matmul(schedule, dims='"m", "n", "r"', m=43, n=48, r=20):
    a, b, c = (f"memref<{x}x{y}xf32>" for x, y in [(m, r), (r, n), (m, n)])
    return f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) {{
  linalg.matmul {{loop.dims = [{dims}],
loop.schedule = {{{schedule}}}}}
    ins(%a, %b : {a}, {b}) outs(%c : {c})
  return
}}"""


@pytest.fixture
def compiled(tmp_path):
    def build(text, device=None):
        (tmp_path / "f.mlir").write_text(text, encoding="utf-8", newline="")
        where = {"device": device.name, "target": device.target} if device else {}
        return tw.compile(tmp_path / "f.mlir", cache=False, **where)

    return build


def integers(rng, *shape):
    return rng.integers(-3, 4, shape).astype(np.float32)


def check_matmul(module, rng, m=43, n=48, r=20):
    a, b, c = integers(rng, m, r), integers(rng, r, n), integers(rng, m, n)
    expected = c + a @ b
    module(a, b, c)
    assert_array_equal(c, expected)


def outline(nest):
    """As in "m/4 m/1*4 n[:8](...)": a step after "/", an unroll after "*", and "|" if parallel."""
    words = [
        f"{'|' * loop.get('parallel', 0)}{loop['axis']}/{loop['step']}"
        + (f"*{loop['unroll']}" if "unroll" in loop else "")
        for loop in nest["loops"]
    ]
    for segment in nest.get("segments", []):
        words.append(f"{nest['split']}[:{segment.get('end', '')}]({outline(segment)})")
    return " ".join(words)


LOOPS = {
    '"r", "n", "m"': "r/1 n/1 m/1",
    '"m", "n", "r", "m#4" = {"unroll"}, "n#16" = {"vectorize"}': "m/4 n/16 r/1 m/1*4",
    '"n" = {"parallelize"}, "m", "r", "r#8", "r#2" = {"vectorize"}': "|n/1 m/1 r/8 r/2",
    '"m", "r" = {"parallelize"}, "n" = {"vectorize", "unroll" = 2}': "m/1 |r/1",
    '"m", "n", "r", "n#100" = {"unroll" = 3, "partial"}': "m/1 n/100 r/1 n/1*3",
    '"m[:40]" = {"n", "r", "m#4" = {"unroll"}, "n#16" = {"vectorize"}},'
    '"m[40:]" = {"r" = {"unroll" = 2}, "n"}': "m[:40](m/4 n/16 r/1 m/1*4) m[:](m/1 r/1*2 n/1)",
    '"n", "r[:3:]" = {"m"}, "r[:9:]" = {}, "r[:]" = {"m"}': (
        "n/1 r[:3](r/1 m/1) r[:12](r/1 m/1) r[:](r/1 m/1)"
    ),
    '"m", "n", "r[:8]" = {"n#16"}, "r[8:]" = {"n#4"}': "m/1 n/16 r[:8](r/1 n/1) r[:](r/1 n/4 n/1)",
    '"m" = {"parallelize"}, "m[:2]" = {"n"}, "m[2:]" = {"r"}': (
        "m[:2](|m/1 n/1 r/1) m[:](|m/1 r/1 n/1)"
    ),
    '"m[:9]" = {"m[:4]" = {"n"}, "m[4:]" = {"r"}}, "m[9:]" = {}': (
        "m[:9](m[:4](m/1 n/1 r/1) m[:](m/1 r/1 n/1)) m[:](m/1 n/1 r/1)"
    ),
}


@pytest.mark.parametrize("schedule", LOOPS)
def test_the_loops_are_the_ones_asked_for(schedule, compiled, device, rng):
    module = compiled(matmul(schedule), device)
    (kernel,) = module.kernels
    assert kernel.axes == ("m", "n", "r")
    assert outline(kernel.schedules[0]) == LOOPS[schedule]
    check_matmul(module, rng)


@pytest.mark.parametrize("sizes", [(1, 5, 7), (5, 1, 7), (5, 7, 1), (1, 1, 1), (3, 4, 0)], ids=str)
def test_axes_of_one_element_keep_their_names(sizes, compiled, device, rng):
    text = matmul('"r", "m", "n", "m#2", "n#4" = {"vectorize"}', '"m", "n", "r"', *sizes)
    check_matmul(compiled(text, device), rng, *sizes)


def test_symbolic_sizes_and_unnamed_axes(compiled, device, rng):
    module = compiled(matmul('"b", "a", "b#8" = {"vectorize"}', '"a", "b"', "?", "?", "?"), device)
    for sizes in [(5, 19, 7), (1, 8, 0)]:
        check_matmul(module, rng, *sizes)


@pytest.mark.parametrize("depth", [200, "?"])
def test_a_long_parallel_reduction_is_split_into_few_parts(depth, compiled, device, rng):
    module = compiled(matmul('"r" = {"parallelize"}, "m", "n"', m=3, n=2, r=depth), device)
    assert re.fullmatch(r"\|r/\d+ r/1 m/1 n/1", outline(module.kernels[0].schedules[0]))
    check_matmul(module, rng, 3, 2, 200)


def test_scheduled_ops_run_in_order_and_unfused(compiled, device, rng):
    module = compiled(
        """#all = affine_map<(a, b, c) -> (a, b, c)>
#rows = {"y", "x", "y#2"}
#doubled = {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel", "parallel"],
            loop.dims = ["x", "y", "z"], loop.schedule = {"z", "y", "x"}}
func.func @f(%x: memref<3x4x5xf32>, %sums: memref<3x4xf32>) {
  %one = arith.constant 1.0 : f32
  %t = memref.alloc() : memref<3x4x5xf32>
  linalg.fill {loop.dims = ["x", "y"], loop.schedule = #rows}
      ins(%one : f32) outs(%sums : memref<3x4xf32>)
  linalg.generic #doubled ins(%x : memref<3x4x5xf32>) outs(%t : memref<3x4x5xf32>) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.addf %in, %in : f32
    linalg.yield %0 : f32
  }
  linalg.reduce {arith.addf} ins(%t : memref<3x4x5xf32>) outs(%sums : memref<3x4xf32>)
      dimensions = [2] {loop.dims = ["x", "y", "z"]}
  return
}""",
        device,
    )
    nests = [outline(kernel.schedules[0]) for kernel in module.kernels]
    assert nests == ["y/2 x/1 y/1", "z/1 y/1 x/1", "x/1 y/1 z/1"]
    x, sums = integers(rng, 3, 4, 5), integers(rng, 3, 4)
    module(x, sums)
    assert_array_equal(sums, 1 + 2 * x.sum(axis=2))


def test_a_file_as_an_editor_saves_it(compiled, rng):
    text = matmul('// "r" is last }\n "ligne é", n, "r"', '"ligne é", "n", "r"')
    module = compiled("\ufeff" + text.replace("\n", "\r\n"))
    assert outline(module.kernels[0].schedules[0]) == "ligne é/1 n/1 r/1"
    check_matmul(module, rng)


# "^" marks the key at fault.
FAULTS = {
    '"m", "n", ^"m"': "twice",
    '"m", ^5 = "n"': "where a key belongs",
    '"m", "r", ^"n" = 4': "dictionary of annotations",
    '"m", "r", ^"n" = "x"': "neither a dictionary",
    '"m", "r", ^"n[:]"': "needs a dictionary",
    '"m", "r", "n", ^"n#a"': "where a number belongs",
    '"m", "r", ^"n[1:2:3]" = {}': "not an axis, a tile or a segment",
    '"m", "r", "n" = {^"buffer"}': "not an annotation",
    '"m", "r", "n" = {^"vectorize" = 1}': "no argument",
    '"m", "r", "n" = {^"unroll" = {}}': "an integer",
    '"m", "r", "n", "n#2" = {"full", ^"partial"}': "either partial or full",
    '"m", "r", "n", ^"z"': "names no axis",
    '"m", "r", "n[:]" = {^"n"}': "its loop already",
    '"m", "r", ^"n#4", "n"': "before the loop",
    '"m", "r", "n", ^"n#0"': "at least 1",
    '"m", "r", "n", "n#4", ^"n#5"': "larger than 'n#4'",
    '"m", "r", "n[:4]" = {^"n#5"}, "n[4:]" = {}': "larger than the segment",
    '"m", "r", "n", "n#4", ^"n[:5]" = {}, "n[5:]" = {}': "larger than 'n#4'",
    '"m", "r", ^"n[2:]" = {}': "skipped",
    '"m", "r", "n[:5]" = {}, ^"n[3:]" = {}': "repeated",
    '"m", "r", "n[:5]" = {}, ^"n[5:5]" = {}, "n[5:]" = {}': "empty",
    '"m", "r", ^"n[:-1]" = {}': "negative",
    '"m", "r", "n[:]" = {}, ^"n[5:]" = {}': "reaches the end",
    '"m", "r", ^"n[:48]" = {}': "must have no end",
    '"m", "r", "n" = {^"unroll" = -1}': "below 1",
    '"m", "r", "n", "n#4" = {^"unroll" = 5}': "covers only 4",
    '"m", "r", "n" = {^"unroll"}': "needs a factor",
    '"m" = {"unroll" = 40}, "r", ^"n" = {"unroll" = 40}': "more than 1024 copies",
    '"m", "r" = {"vectorize"}, ^"n"': "must be vectorized",
    '"m", "r" = {"vectorize"}, ^"n[:]" = {}': "which is vectorized",
}


@pytest.mark.parametrize("schedule", FAULTS)
def test_a_fault_is_reported_at_its_key(schedule, compiled):
    column = len("loop.schedule = {") + schedule.index("^") + 1
    with pytest.raises(tw.ScheduleError, match=rf"f.mlir:3:{column}: .*{FAULTS[schedule]}"):
        compiled(matmul(schedule.replace("^", "")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (matmul('"m", "r"'), "3:1: .*no loop over the axis 'n'"),
        (matmul('"m"', '"m", "m"'), "cannot name an axis 'm'"),
        (matmul('"m"', '"m", "n", "r", "s"'), "4 names for the 3 axes"),
        (re.sub(r"loop.dims = .*", "", matmul('"m"')), "2:3: .*needs loop.dims"),
        (matmul('"m" = {' * 40 + "}" * 40), "nest 32 deep"),
    ],
)
def test_a_fault_of_the_whole_schedule(text, message, compiled):
    with pytest.raises(tw.ScheduleError, match=message):
        compiled(text)


def draw_keys(rng, unseen, bounds, splits_left):
    """`unseen` have no loop yet, and `bounds` limit each axis's next tile."""
    keys, unseen, bounds = {}, list(unseen), dict(bounds)
    for axis in rng.choices("mnr", k=rng.randint(0, 6)):
        notes = [note for note in ['"parallelize"', '"unroll" = 1'] if rng.random() < 0.2]
        if axis in unseen:
            unseen.remove(axis)
            keys[axis] = notes
        elif bounds[axis] > 1:
            bounds[axis] = rng.randint(1, bounds[axis] - 1)
            keys[f"{axis}#{bounds[axis]}"] = ['"unroll"'] if bounds[axis] < 4 else notes
    if splits_left and unseen and rng.random() < 0.6:
        axis, cut = unseen.pop(), rng.randint(1, 15)
        for name, bound in [(f"{axis}[:{cut}]", cut), (f"{axis}[{cut}:]", 30)]:
            keys[name] = [draw_keys(rng, unseen, bounds | {axis: bound}, splits_left - 1)]
    else:
        keys |= {axis: [] for axis in unseen}
        for name in list(keys)[len(keys) - min(len(keys), rng.randint(0, 3)) :]:
            keys[name] = ['"vectorize"']
    return ", ".join(f'"{name}" = {{{", ".join(inside)}}}' for name, inside in keys.items())


@pytest.mark.sample(10)
@pytest.mark.parametrize("seed", range(300))
def test_random_attributes(seed, compiled, device, rng):
    draw = random.Random(seed)
    sizes = [draw.randint(1, 24) for _ in range(3)]
    schedule = draw_keys(draw, "mnr", dict.fromkeys("mnr", 30), 2)
    check_matmul(compiled(matmul(schedule, '"m", "n", "r"', *sizes), device), rng, *sizes)

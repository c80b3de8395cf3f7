"""ONNX operators beyond what ONNX's node tests reach, against ONNX Runtime.

Those tests have small, fixed shapes, and often weights that are all the same.
"""

import numpy as np
import pytest
from onnx import helper
from onnx_text import assert_agrees, check, compile_for, parse, session_of
from samples import ordinary

import tilewright as tw


def check_node(device, op, operands, outputs=1, symbols=None, **attributes):
    """An operand is an array, None, or a list or a scalar for a constant.

    `symbols` maps sizes to names: each dimension of such a size is compiled as that symbol.
    """
    names = ["" if x is None else f"x{number}" for number, x in enumerate(operands)]
    given = {name: x for name, x in zip(names, operands, strict=True) if name}
    inputs = {name: x for name, x in given.items() if isinstance(x, np.ndarray)}
    constants = {name: np.asarray(x) for name, x in given.items() if name not in inputs}
    constants = {n: x.astype(np.float32) if x.dtype == float else x for n, x in constants.items()}
    described = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(x.dtype),
            [(symbols or {}).get(size, size) for size in x.shape],
        )
        for name, x in inputs.items()
    ]
    results = [f"y{number}" for number in range(outputs)]
    model = parse("() => () {}", opset=23, **constants)
    model.graph.input.extend(described)
    model.graph.node.append(helper.make_node(op, names, results, **attributes))
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, results))
    assert_agrees(compile_for(device, model), session_of(model), inputs)


FLOOR = 'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'
IMAGE = {2: "batch", 9: "height", 10: "width"}


@pytest.mark.sample(3)
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("mapping", ["half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize("scales", [(2, 2), (1.5, 0.7)], ids=str)
def test_resize_of_symbolic_sizes(device, mode, mapping, scales, rng):
    operands = [ordinary(rng, (2, 3, 9, 10)), None, [1.0, 1.0, *scales]]
    attributes = {"mode": mode, "coordinate_transformation_mode": mapping}
    rounding = "floor" if mapping == "asymmetric" else "round_prefer_floor"
    check_node(device, "Resize", operands, symbols=IMAGE, nearest_mode=rounding, **attributes)


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    "window, attributes",
    [
        ((4, 4), {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ((3, 3), {"strides": [2, 3], "pads": [1, 0, 1, 2], "output_padding": [1, 2], "group": 2}),
        ((2, 3), {"strides": [3, 1], "dilations": [2, 3], "group": 4}),
        ((3, 4), {"strides": [2, 2], "auto_pad": "SAME_LOWER"}),
    ],
    ids=str,
)
def test_transposed_convolution_of_symbolic_sizes(device, window, attributes, rng):
    weights = ordinary(rng, (4, 5, *window)).tolist()
    bias = ordinary(rng, 5 * attributes.get("group", 1)).tolist()
    operands = [ordinary(rng, (2, 4, 9, 10)), weights, bias]
    check_node(device, "ConvTranspose", operands, symbols=IMAGE, **attributes)


@pytest.mark.sample(2)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("channels", [5, 21])
@pytest.mark.parametrize("symbols", [None, {3: "batch", 9: "h", 10: "w", 7: "rows"}], ids=bool)
def test_grid_sample(device, mode, channels, symbols, rng):
    grid = rng.uniform(-1.2, 1.2, (3, 7, 11, 2)).astype(np.float32)
    operands = [ordinary(rng, (3, channels, 9, 10)), grid]
    check_node(device, "GridSample", operands, symbols=symbols, mode=mode)


@pytest.mark.parametrize("channels", [4, 32])
def test_deformable_convolution(device, channels, rng):
    weights = ordinary(rng, (5, channels, 3, 3)).tolist()
    operands = [ordinary(rng, (2, channels, 9, 10)), weights, ordinary(rng, (2, 36, 7, 8))]
    check_node(device, "DeformConv", operands, offset_group=2)


@pytest.mark.sample(3)
@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(
    "length, count, symbols",
    [(5003, 40, {}), (2100, 300, {}), (303, 1, {}), (90, 7, {90: "n"}), (1000, 7, {1000: "n"})],
    ids=str,
)
def test_top_k_with_ties(device, length, count, symbols, largest, rng):
    x = rng.integers(0, 200, (2, length)).astype(np.float32)
    check_node(device, "TopK", [x, [count]], outputs=2, symbols=symbols, largest=largest)


def test_top_k_puts_nan_after_infinity(device):
    text = "(float[2203] x) => (float[] y, int64[] i) { y, i = TopK<largest = 0>(x, k) }"
    x = np.full(2203, np.nan, np.float32)
    x[[900, 2202, 1500]] = np.inf, np.inf, 3
    _, indices = compile_for(device, parse(text, k=[5]))(x)
    assert indices.tolist() == [1500, 900, 2202, 0, 1]


@pytest.mark.sample(2)
@pytest.mark.parametrize("reduction", ["none", "add", "max"])
def test_scatter_elements_into_a_corner(device, reduction, rng):
    indices = rng.permuted(np.broadcast_to(np.arange(-4, 3)[:, None], (2, 7, 3)), axis=1)[:, :5]
    operands = [ordinary(rng, (4, 7, 6)), indices, ordinary(rng, (2, 5, 3))]
    check_node(device, "ScatterElements", operands, axis=1, reduction=reduction)


@pytest.mark.parametrize("count, symbols", [(4500, {}), (50, {50: "n"}), (0, {0: "n"})], ids=str)
@pytest.mark.sample(2)
def test_scatter_of_rows(device, count, symbols, rng):
    indices = np.stack(np.divmod(rng.permutation(70 * 80)[:count], 80), axis=1)
    operands = [ordinary(rng, (70, 80, 3)), indices, ordinary(rng, (count, 3))]
    check_node(device, "ScatterND", operands, symbols=symbols)


@pytest.mark.sample(4)
@pytest.mark.parametrize("width", [1, 5, 70])
@pytest.mark.parametrize(
    "dtype, reduction, join",
    [
        (np.float16, "none", None),
        (np.bool_, "none", None),
        (np.bool_, "add", np.logical_or),
        (np.float16, "add", np.add),
        (np.int64, "mul", np.multiply),
        (np.uint8, "max", np.maximum),
        (np.float32, "min", np.minimum),
    ],
)
def test_updates_that_meet_in_one_place(device, dtype, reduction, join, width, rng):
    x, updates = (rng.integers(-3, 4, (rows, width)).astype(dtype) for rows in (6, 20))
    indices = rng.integers(-6, 6, (20, 1))
    kind = np.dtype(dtype).name.replace("float32", "float")
    model = parse(
        f"({kind}[6, w] x, int64[n, 1] i, {kind}[n, w] u) => ({kind}[6, w] y)"
        f'{{ y = ScatterND<reduction = "{reduction}">(x, i, u) }}'
    )
    expected = x.copy()
    for index, update in zip(indices[:, 0], updates, strict=True):
        expected[index] = join(expected[index], update) if join else update
    module = compile_for(device, model, dims={"w": width} if width < 50 else {})
    np.testing.assert_array_equal(module(x, indices, updates), expected, strict=True)


def test_a_long_sum_of_updates_does_not_drift():
    model = parse(
        "(float[2] x, int64[n] i, float[n] u) => (float[2] y)"
        '{ y = ScatterElements<reduction = "add">(x, i, u) }'
    )
    x = np.float32([2**24, 0])
    y = tw.compile(model)(x, np.zeros(10_000, np.int64), np.ones(10_000, np.float32))
    assert y.tolist() == [2**24 + 10_000, 0]


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    "samples, length, parts, attributes",
    [
        (400, 400, 1, {"onesided": 1}),
        (90, 128, 2, {"inverse": 1}),
        (2310, 2310, 2, {}),
        (67, 67, 1, {}),
    ],
    ids=str,
)
def test_fourier_transform_by_factors(device, samples, length, parts, attributes, rng):
    operands = [ordinary(rng, (3, samples, parts), tw.float64), length]
    check_node(device, "DFT", operands, symbols={3: "batch"}, **attributes)


def test_a_scatter_out_of_range_is_an_error(device):
    model = parse(
        "(float[3, 4] x, int64[1, 2] i) => (float[3, 4] y) { y = ScatterND(x, i, u) }",
        u=np.ones(1, np.float32),
    )
    with pytest.raises(tw.IndexingError, match="ScatterND got an index that is out of range"):
        compile_for(device, model)(np.zeros((3, 4), np.float32), np.array([[0, 4]]))


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    "op, gates, attributes",
    [
        ("LSTM", 4, {}),
        ("LSTM", 4, {"clip": 0.7, "input_forget": 1}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("RNN", 1, {"activations": ["LeakyRelu", "Elu"], "activation_alpha": [0.1, 0.5]}),
    ],
    ids=str,
)
def test_recurrent_layers_over_sequences_of_several_lengths(device, op, gates, attributes, rng):
    shapes = [(2, gates * 6, 5), (2, gates * 6, 6), (2, gates * 12)]
    weights = [(0.3 * rng.standard_normal(shape)).tolist() for shape in shapes]
    states = [ordinary(rng, (2, 7, 6)) for _ in range(2 if op == "LSTM" else 1)]
    operands = [ordinary(rng, (3, 7, 5)), *weights, rng.integers(1, 4, 7, np.int32), *states]
    if op == "LSTM":
        operands.append(ordinary(rng, (2, 18)).tolist())
    attributes = {**attributes, "direction": "bidirectional", "hidden_size": 6}
    check_node(device, op, operands, 1 + len(states), {7: "batch"}, **attributes)


def test_a_recurrent_layer_needs_a_known_length():
    text = "(float[steps, 1, 2] x) => (float[] y) { y = RNN(x, w, w) }"
    model = parse(text, w=np.ones((1, 2, 2), np.float32))
    with pytest.raises(tw.UnsupportedError, match="known number of steps, not steps"):
        tw.compile(model)
    assert tw.compile(model, dims={"steps": 3})(np.ones((3, 1, 2), np.float32)).shape == (
        3,
        1,
        1,
        2,
    )


def test_attention_with_a_cache_of_symbolic_length(device, rng):
    q, k, v = (ordinary(rng, (2, 5, heads * 16)) for heads in (6, 3, 3))
    past = [ordinary(rng, (2, 3, 11, 16)) for _ in range(2)]
    symbols = {2: "batch", 5: "length", 11: "past"}
    heads = {"q_num_heads": 6, "kv_num_heads": 3}
    check_node(device, "Attention", [q, k, v, None, *past], 3, symbols, is_causal=1, **heads)


@pytest.mark.sample(2)
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
def test_negative_pads_cut(device, mode, rng):
    operands = [ordinary(rng, (2, 3, 9, 10)), [0, 0, -2, 3, 0, 0, 1, -4]]
    check_node(device, "Pad", operands, symbols=IMAGE, mode=mode)


@pytest.mark.parametrize(
    "opset, call, size, scale",
    [
        (18, f'Resize<{FLOOR}>(x, "", s)', 12, 1 / 3),
        (10, "Resize(x, s)", 7, 0.6),
    ],
    ids=["thirds", "opset 10"],
)
def test_which_elements_a_shrinking_resize_keeps(opset, call, size, scale):
    model = parse(f"(float[n] x) => (float[] y) {{ y = {call} }}", opset, s=np.float32([scale]))
    check(model, {"x": np.arange(size, dtype=np.float32)})


def test_pads_of_either_sign_and_past_the_elements():
    text = """(float[n] x) => (float[] y, float[] z) {
        size = Shape(x)
        missing = Sub(six, size)
        pads = Concat<axis = 0>(one, missing)
        y = Pad(x, pads)
        z = Pad(x, past)
    }"""
    module = tw.compile(parse(text, one=[1], six=[6], past=[-5, 3]))
    short, long = (module(np.arange(1, size + 1, dtype=np.float32)) for size in (4, 8))
    assert [x.tolist() for x in short] == [[0, 1, 2, 3, 4, 0, 0], [0, 0]]
    assert [x.tolist() for x in long] == [[0, 1, 2, 3, 4, 5, 6], [6, 7, 8, 0, 0, 0]]


def test_no_variance_normalizes_to_zero():
    model = parse("(float[2, 2, 2, 2] x) => (float[] y) { y = MeanVarianceNormalization(x) }")
    assert not tw.compile(model)(np.full((2, 2, 2, 2), 3, np.float32)).any()


@pytest.mark.parametrize(
    "call", ["GatherND<batch_dims = -1>(x, one)", "ReverseSequence<time_axis = 0>(x, two)"]
)
def test_indices_that_do_not_fit_are_refused(call):
    with pytest.raises(tw.ShapeError):
        tw.compile(parse(f"(float[2, 1] x) => (float[] y) {{ y = {call} }}", one=0, two=[1, 1]))


def test_sequences_in_a_loop(device, rng):
    text = """(float[n, 11] x) => (float[n, ?] y) {
        parts = SplitToSequence<axis = 1>(x, three)
        count = SequenceLength(parts)
        none = SequenceEmpty()
        all = Loop(count, "", none) <body = trip (int64 i, bool on, seq(float[]) before)
                                        => (bool still, seq(float[]) after) {
            still = Identity(on)
            part = SequenceAt(parts, i)
            changed = Softsign(part)
            after = SequenceInsert(before, changed, zero)
        }>
        fewer = SequenceErase(all)
        y = ConcatFromSequence<axis = 1>(fewer)
    }"""
    model = parse(text, zero=0, three=3)
    assert_agrees(compile_for(device, model), session_of(model), {"x": ordinary(rng, (4, 11))})

"""The importer's core: symbolic sizes, shape arithmetic, functions, branches and the interfaces."""

import itertools
import json

import numpy as np
import onnx
import pytest
import tuning
from numpy.testing import assert_array_equal
from onnx_text import check, compile_for, parse

import tilewright as tw

END = np.iinfo(np.int64).max


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_an_edge_pooling_window_counts_only_the_padding_that_exists(device):
    model = parse(
        """(float[1, 1, 4] x) => (float[] y) {
          y = AveragePool<kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1,
                          count_include_pad=1>(x) }"""
    )
    assert_array_equal(compile_for(device, model)(np.float32([[[2, 4, 6, 8]]])), [[[2, 6, 4]]])


def test_dilation_with_automatic_padding(device):
    model = parse(
        """(float[1, 1, 5] x) => (float[] y) {
          y = Conv<dilations=[3], auto_pad="SAME_UPPER">(x, w) }""",
        w=np.float32([[[1, 10]]]),
    )
    assert_array_equal(compile_for(device, model)(counting(1, 1, 5) + 1), [[[30, 41, 52, 3, 4]]])


def test_negative_gather_indices_that_arrive_at_run_time(device):
    model = parse(
        "(int64[3] i) => (float[] y) { [pick] y = Gather(x, i) }", x=np.float32([10, 20, 30, 40])
    )
    module = compile_for(device, model)
    assert_array_equal(module(np.int64([-4, -1, 2])), [10, 40, 30])
    with pytest.raises(tw.IndexingError, match=r"node 'pick' \(Gather\): .*out of range"):
        module(np.int64([-5, 0, 0]))


def test_shape_arithmetic_leaves_no_kernel():
    model = parse(
        """(float[batch, length, 6] x) => (float[] y) {
          shape = Shape(x)
          batch = Gather(shape, zero)
          first = Unsqueeze(batch, zeros)
          rest = Slice(shape, ones, end)
          area = ReduceProd(rest)
          half = Div(area, two)
          wanted = Concat<axis=0>(first, minus_ones, half)
          rank = Shape(wanted)
          filler = ConstantOfShape<value=int64[1] {2}>(rank)
          is_open = Equal(wanted, minus_ones)
          target = Where(is_open, filler, wanted)
          shaped = Reshape(x, target)
          y = Neg(shaped) }""",
        **{"zero": 0, "two": 2, "zeros": [0], "ones": [1], "minus_ones": [-1], "end": [END]},
    )
    module = check(model, {"x": counting(2, 3, 6)}, {"x": counting(1, 5, 6)})
    assert len(module.kernels) == 1
    assert "i64" not in module.emit("graph")


@pytest.mark.parametrize(
    "operator",
    ["Add", "Sub", "Mul", "Div", "Mod", "Mod<fmod=1>", "Min", "Max", "Equal", "Less"],
)
def test_integers_give_the_same_whether_constant_symbolic_or_data(operator):
    model = parse(
        f"""(float[n] x, int64[4] data) => (a, b, c) {{
          n = Shape(x)
          size = Sub(n, three)
          a = {operator}(constants, divisors)
          b = {operator}(size, divisors)
          c = {operator}(data, divisors) }}""",
        three=3,
        constants=[7, -7, 7, -3],
        divisors=[2, 2, -2, -3],
    )
    check(model, *({"x": counting(n), "data": np.int64([7, -7, 7, -3]) * n} for n in (0, 1, 5, 8)))


def test_folding_wraps_as_integers_do():
    model = parse(
        "() => (int64[] a, int32[] b, int8[] c) { a = Add(x, x) b = Mul(y, y) c = Cast<to=3>(y) }",
        x=[END, 1],
        y=np.int32([100_000, -3]),
    )
    a, b, c = tw.compile(model)()
    assert (a.tolist(), b.tolist(), c.tolist()) == ([-2, 2], [1_410_065_408, 9], [-96, -3])


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slices_of_known_static_and_symbolic_tensors(step):
    bounds = list(itertools.product([-END - 1, -9, -2, 0, 3, 9, END], repeat=2))
    if step < 0:  # Where NumPy takes nothing, ONNX Runtime reads these bounds in its own way.
        bounds = [(start, stop) for start, stop in bounds if start > -9 and stop != END]
    numbers = {f"k{value}".replace("-", "_"): [value] for pair in bounds for value in pair}
    for source in ("known", "static", "symbolic"):
        nodes = [
            f"y{i} = Slice({source}, k{start}, k{stop}, k0, step)".replace("-", "_")
            for i, (start, stop) in enumerate(bounds)
        ]
        model = parse(
            f"""(float[5] static, float[n] symbolic) => (float[] y) {{ {" ".join(nodes)}
              y = Concat<axis=0>({", ".join(f"y{i}" for i in range(len(bounds)))}) }}""",
            known=counting(5),
            step=[step],
            **numbers,
        )
        check(model, {"static": counting(5), "symbolic": counting(5)})


def test_constant_bounds_are_clamped_on_a_symbolic_axis():
    model = parse(
        """(float[n] x) => (float[] a, float[] b, float[] c) {
          n = Shape(x)
          half = Div(n, two)
          a = Slice(x, half, far)
          b = Slice(x, back, n)
          c = Slice(x, back, front, zero, down) }""",
        **{"two": [2], "far": [512], "back": [-5], "front": [-END], "zero": [0], "down": [-1]},
    )
    check(model, *({"x": counting(n)} for n in (1, 2, 3, 6, 600)))


def test_sizes_in_32_bits_wrap_or_are_refused():
    def hashing(factor):
        return parse(
            """(float[n] x) => (int32[] y) {
              n = Shape(x) narrow = Cast<to=6>(n) product = Mul(narrow, k) y = Mod(product, m) }""",
            k=np.int32(factor),
            m=np.int32(1000),
        )

    check(hashing(1_103_515_245), {"x": counting(7)})
    module = check(hashing(1_000_000), {"x": counting(7)})
    with pytest.raises(tw.ShapeError, match="2147483647"):
        module(counting(3000))


def test_an_exponent_is_not_rounded_to_the_type_of_the_base():
    model = parse("(float16[2] x, int64[2] e) => (float16[] y) { y = Pow(x, e) }")
    assert_array_equal(tw.compile(model)(np.float16([-1, -1]), np.int64([2049, 2048])), [-1, 1])


def test_a_table_is_cut_to_the_length_of_the_input():
    model = parse(
        """(float[length] x) => (float[] y) {
          length = Shape(x)
          part = Slice(table, zero, length)
          y = Add(x, part) }""",
        table=counting(8),
        zero=[0],
    )
    module = check(model, {"x": counting(3)}, {"x": counting(8)})
    with pytest.raises(tw.ShapeError, match="length <= 8"):
        module(counting(9))


def test_a_range_of_floats_up_to_a_size():
    model = parse(
        """(float[n] x) => (float[] y) {
          n = Size(x)
          limit = Cast<to=1>(n)
          positions = Range(zero, limit, one)
          root = Sqrt(limit)
          y = Div(positions, root) }""",
        zero=np.float32(0),
        one=np.float32(1),
    )
    check(model, {"x": counting(4)}, {"x": counting(7)})


def test_a_size_that_goes_through_floats():
    """As Python's int(len(windows) / 4) is exported."""
    model = parse(
        """(float[n, 4, 2] x) => (float[] y) {
          count = Size(x)
          real = Cast<to=1>(count)
          quarter = Div(real, four)
          whole = Floor(quarter)
          rows = Cast<to=7>(whole)
          shape = Concat<axis=0>(rows, rest)
          y = Reshape(x, shape) }""",
        four=np.float32([4]),
        rest=[-1],
    )
    check(model, {"x": counting(3, 4, 2)})
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([3]), "four"))
    with pytest.raises(tw.UnsupportedError, match="'shape' must be known"):
        tw.compile(model)
    check(model, {"x": counting(3, 4, 2)}, dims={"n": 3})


def decoder_step(mask_length):
    model = parse(
        """(float[n, new] x, float[n, past] cache, float[n, total] mask) => (float[] y) {
          all = Concat<axis=1>(cache, x)
          y = Mul(all, mask) }"""
    )
    model.graph.input[2].type.tensor_type.shape.dim[1].dim_param = mask_length
    model.graph.input[1].name = model.graph.node[0].input[0] = "past_key_values.0.key"
    return model


@pytest.mark.parametrize("mask_length", ["past + 1", "past + new", "total", "?", ""])
def test_a_mask_is_as_long_as_the_past_and_the_input_whatever_it_is_called(mask_length):
    def inputs(new, past, total):
        cache = {"past_key_values.0.key": counting(2, past)}
        return {"x": counting(2, new), **cache, "mask": counting(2, total)}

    module = check(decoder_step(mask_length), inputs(4, 0, 4), inputs(1, 4, 5))
    with pytest.raises(tw.ShapeError):
        module(**inputs(2, 4, 5))


def test_unnamed_sizes_are_named_after_their_input():
    model = parse("(float[?, 2] x, float[?, 2] y) => (float[] z) { z = Concat<axis=0>(x, y) }")
    check(model, {"x": counting(1, 2), "y": counting(3, 2)})
    with pytest.raises(tw.ShapeError):
        tw.compile(model, dims={"x_0": 2})(counting(1, 2), counting(3, 2))


def test_functions_with_attributes_defaults_and_subgraphs():
    model = parse(
        """(float[n, 3] x) => (float[] y, float[] z) {
          [block] y = local.Twice<factor=3.0>(x)
          z = local.Scale(x) }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        Twice<factor>(x) => (y) {
          [first] once = local.Scale<by: float=@factor>(x)
          [second] y = local.Scale<by: float=@factor>(once) }
        <domain: "local", opset_import: ["": 18]>
        Scale<by: float=0.5>(x) => (y) {
          always = Constant<value=bool {1}>()
          y = If(always) <
            then_branch = taken () => (float[] a) {
              k = Constant<value_float: float=@by>()
              [product] a = Mul(x, k) },
            else_branch = other () => (float[] b) { b = Neg(x) }> }"""
    )
    module, x = tw.compile(model), counting(2, 3)
    assert_array_equal(module(x), (9 * x, x / 2))
    nodes = {node for kernel in tw.profile(module, x).kernels for node in kernel.nodes}
    assert {"block/first/product", "block/second/product"} <= nodes


def test_overloads_of_a_function():
    model = parse(
        """(float[2] x) => (float[] y, float[] z) { y = local.F:negated(x) z = local.F:doubled(x) }
        <domain: "local", overload: "negated", opset_import: ["": 18]> F(x) => (y) { y = Neg(x) }
        <domain: "local", overload: "doubled", opset_import: ["": 18]> F(x) => (y) { y = Add(x, x) }
        """
    )
    assert_array_equal(tw.compile(model)(np.float32([1, 2])), [[-1, -2], [2, 4]])


def test_a_branch_on_a_size_needs_that_size_fixed():
    model = parse(
        """(float[n] x) => (float[] y) {
          n = Size(x)
          is_single = Equal(n, one)
          y = If(is_single) <then_branch = a () => (float[] a) { a = Squeeze(x) },
                             else_branch = b () => (float[] b) { b = Neg(x) }> }""",
        one=1,
    )
    with pytest.raises(tw.UnsupportedError, match=r"'is_single' must not depend[^$]*--dim"):
        tw.compile(model)
    for n in (1, 3):
        check(model, {"x": counting(n)}, dims={"n": n})


def test_a_branch_on_data_needs_outputs_of_one_shape():
    def branching(otherwise):
        return parse(
            f"""(bool[1] flag, float[n] x) => (float[] y) {{
              y = If(flag) <then_branch = a () => (float[] a) {{ a = Neg(x) }},
                            else_branch = b () => (float[] b) {{ b = {otherwise} }}> }}"""
        )

    check(branching("Exp(x)"), *({"flag": np.array([f]), "x": counting(3)} for f in (True, False)))
    with pytest.raises(tw.UnsupportedError, match="depends on the model's input 'flag'"):
        tw.compile(branching("Concat<axis=0>(x, x)"))


@pytest.mark.parametrize("opset", [9, 11, 13, 18, 23])
def test_what_has_changed_between_operator_sets(opset):
    def listed(name, attribute, since):
        return f"(x, {name})" if opset >= since else f"<{attribute}>(x)"

    model = parse(
        f"""(float[n, 2, 3] x) => (float[] a, float[] b, float[] c, float[] d, float[] e) {{
          a = Softmax(x)
          b = Unsqueeze{listed("one", "axes=[1]", 13)}
          c = ReduceMean{listed("one", "axes=[1]", 18)}
          d = Clip{listed("low", "min=2.0", 11)}
          e = Slice{listed("one, end", "starts=[1], ends=[9]", 10)} }}""",
        opset,
        one=[1],
        end=[9],
        low=np.float32(2),
    )
    check(model, {"x": counting(3, 2, 3) / 4})


@pytest.mark.parametrize(
    "attributes",
    [
        "pads=[1, 0, 1, 1], strides=[2, 1]",
        "dilations=[2, 1], pads=[1, 1, 1, 1], storage_order=1",
        'auto_pad="SAME_LOWER", strides=[2, 2]',
        "ceil_mode=1, strides=[3, 2]",
    ],
)
def test_the_positions_of_a_pools_maxima(attributes, rng):
    model = parse(
        f"""(float[n, 2, 6, 5] x) => (float[] y, int64[] i) {{
          y, i = MaxPool<kernel_shape=[3, 2], {attributes}>(x) }}"""
    )
    check(model, {"x": rng.integers(-3, 0, (2, 2, 6, 5)).astype(np.float32)})


def test_outputs_that_are_inputs_constants_or_each_other():
    model = parse(
        """(float[n] x, float[2] w) => (float[] x, float[] w, float[] y, float[] z, int64[] n) {
          y = Neg(x) z = Identity(y) n = Shape(x) }""",
        w=np.float32([1, 2]),
    )
    outputs = tw.compile(model)(np.float32([5]))
    assert [output.tolist() for output in outputs] == [[5], [1, 2], [-5], [-5], [1]]


def test_constants_in_typed_fields_and_sparse_ones():
    model = parse(
        """() => (float16[] a, int8[] b, uint32[] c, double[] d, bool[] e, float[] sparse) {
          a = Constant<value=float16[2] {15360, 49152}>()
          b = Constant<value=int8[2] {-1, 2}>()
          c = Constant<value=uint32[2] {4000000000, 1}>()
          d = Constant<value=double[2] {0.1, 2}>()
          e = Constant<value=bool[2] {0, 1}>() }"""
    )
    values = onnx.numpy_helper.from_array(np.float32([5, 6]), "sparse")
    indices = onnx.numpy_helper.from_array(np.int64([[0, 1], [1, 0]]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [2, 2]))
    expected = [[1, -2], [-1, 2], [4_000_000_000, 1], [0.1, 2], [False, True], [[0, 5], [6, 0]]]
    assert [output.tolist() for output in tw.compile(model)()] == expected


@pytest.fixture
def dense(tmp_path):
    model = parse(
        """(float[batch, 16] x) => (float[] y) {
          ["/fc/MatMul"] product = MatMul(x, w)
          ["/act/Relu"] y = Relu(product) }""",
        w=counting(16, 8) - 60,
    )
    onnx.save(model, tmp_path / "dense.onnx")
    return tmp_path / "dense.onnx"


def test_a_file_its_bytes_and_its_message_compile_alike(dense, tmp_path):
    x = counting(3, 16)
    expected = np.maximum(x @ (counting(16, 8) - 60), 0)
    for source in (dense, str(dense), dense.read_bytes(), onnx.load(dense)):
        assert_array_equal(tw.compile(source)(x=x), expected)

    np.save(tmp_path / "x.npy", x)
    tuning.run("compile", dense, "-o", tmp_path / "dense.twm")
    for file in (dense, tmp_path / "dense.twm"):
        tuning.run("run", file, "-i", f"x={tmp_path}/x.npy", "-o", tmp_path / "y.npy")
        assert_array_equal(np.load(tmp_path / "y.npy"), expected)


def test_random_inputs_respect_what_the_sizes_must_satisfy(tmp_path):
    onnx.save(decoder_step("past + 1"), tmp_path / "step.onnx")
    done = tuning.run("run", tmp_path / "step.onnx", "--dim", "new=3", "--check")
    assert "y: f32 (64, 67)" in done.stdout


def test_profile_and_tune_name_the_nodes(dense, records):
    assert "/fc/MatMul +1" in tuning.run("profile", dense).stdout
    assert "/fc/MatMul +1" in tuning.run("tune", dense, "--trials", 2).stdout
    for command in (["profile"], ["tune", "--trials", 2]):
        report = json.loads(tuning.run(*command, dense, "--json").stdout)
        assert report["kernels"][0]["nodes"] == ["/fc/MatMul", "/act/Relu"]

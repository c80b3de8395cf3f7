"""Models that are unsupported, malformed or damaged, and where external weights may lie."""

import os

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx_text import parse
from random_nodes import random_model

import tilewright as tw

WEIGHTS = np.arange(2000, dtype=np.float32)


def test_one_error_lists_all_missing_operators_with_their_nodes():
    model = parse(
        """(string[2] x) => (float[] y) {
          [first] a = com.example.Fancy(x)
          [second] b = com.example.Fancy(a)
          y = local.F(b) }
        <domain: "local", opset_import: ["": 18]>
        F(x) => (y) {
          y = If(x) <then_branch = a () => (float[] a) { [deep] a = Unheard(x) },
                     else_branch = b () => (float[] b) { b = Neg(x) }> }
        <domain: "local", opset_import: ["": 18]> Unused(x) => (y) { y = Irrelevant(x) }"""
    )
    with pytest.raises(tw.UnsupportedError) as caught:
        tw.compile(model)
    assert str(caught.value).splitlines() == [
        "<model>: error: the model needs operators that are not supported: "
        "Unheard, com.example.Fancy",
        "note: Unheard is used by 'deep'",
        "note: com.example.Fancy is used by 'first', 'second'",
    ]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Neg(z)", r"node 'y' \(Neg\): nothing gives 'z' a value"),
        ("y = Neg(x) y = Neg(x)", "'y' is given a value twice"),
        ("z = Neg(x)", "nothing gives 'y' a value"),
        ("y = Add(x)", "Add needs 2 input"),
        ("y = Add(x, i)", "'x' is f32 and 'i' is i64"),
        ("[fc] y = MatMul(x, x)", r"node 'fc' \(MatMul\): .*\(2, 3\)"),
        ('y = Softmax<axis="last">(x)', "the attribute 'axis': it has the wrong type"),
        ("y = Concat<axis=2>(x, x)", "axis 2 is out of range"),
        ("y = Cast(x)", "Cast needs the attribute 'to'"),
        ("y = Cast<to=8>(x)", "string is not supported"),
        ("y = Neg(i)", "the output 'y': it is declared as f32, but computed as i64"),
        ("y, z = Neg(x)", "Neg gives no output number 2"),
        ("j = Abs(i) y = Reshape(x, j)", "'j' must be known.*\nnote: .* the model's input 'i'$"),
    ],
)
def test_a_fault_names_its_node_and_its_cause(nodes, message):
    model = parse(f"(float[2, 3] x, int64[2] i) => (float[] y) {{ {nodes} }}")
    with pytest.raises(tw.Error, match=message):
        tw.compile(model)


def test_files_that_are_no_models(tmp_path):
    whole = parse("(float[2] x) => (float[] y) { y = Neg(x) }").SerializeToString()
    for contents, message in [
        (b"", "not an ONNX model"),
        (whole[: len(whole) // 2], "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (whole.replace(b"Neg", b"N\xffg"), "not UTF-8"),
    ]:
        (tmp_path / "bad.onnx").write_bytes(contents)
        with pytest.raises(tw.InputError, match=rf"(?s)bad\.onnx: error: .*{message}"):
            tw.compile(tmp_path / "bad.onnx")
    with pytest.raises(tw.InputError, match="No such file"):
        tw.compile(tmp_path / "absent.onnx")
    with pytest.raises(tw.UnsupportedError, match="operator set 99"):
        tw.compile(parse("(float[2] x) => (float[] y) { y = Neg(x) }", 99))


def chain_of_functions(bodies):
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    functions = "".join(f"{header} F{i}(x) => (y) {{ {body} }}" for i, body in enumerate(bodies))
    return parse(f"(float[2] x) => (float[] y) {{ y = local.F0(x) }} {functions}")


def test_what_would_never_end_is_refused():
    with pytest.raises(tw.InputError, match="cannot call itself"):
        tw.compile(chain_of_functions(["y = local.F0(x)"]))
    doubling = [f"t = local.F{i}(x) y = local.F{i}(t)" for i in range(1, 40)]
    with pytest.raises(tw.UnsupportedError, match="more than 200000 nodes"):
        tw.compile(chain_of_functions([*doubling, "y = Identity(x)"]))

    squares = " ".join(f"t{i} = Add(s{i}, one) s{i + 1} = Mul(t{i}, t{i})" for i in range(40))
    text = f"(float[n] x) => (float[] y) {{ s0 = Shape(x) {squares} y = Expand(x, s40) }}"
    with pytest.raises(tw.UnsupportedError, match="must be known"):
        tw.compile(parse(text, one=1))


def is_imported(model):
    """Raises if it is neither imported nor refused."""
    try:
        tw._native.Programs.load_model(model, "", None, {})
    except (tw.InputError, tw.UnsupportedError, tw.ShapeError, tw.DTypeError, tw.IndexingError):
        return False
    return True


def test_damaged_bytes_give_an_error_or_a_program(rng):
    model = parse(
        """(float[n, 2, 5, 5] x) => (float[] y) {
          a = Conv<pads=[1, 1, 1, 1], strides=[1, 2], group=2>(x, w)
          b, i = MaxPool<kernel_shape=[2, 2], dilations=[1, 1]>(a)
          c = BatchNormalization(b, v, v, v, v)
          shape = Shape<start=0>(c)
          rows = Slice(shape, zero, one, zero, one)
          flat = Concat<axis=0>(rows, rest)
          d = Reshape(c, flat)
          e, f = Split<axis=1, num_outputs=2>(d)
          g = Gemm<transB=1>(e, f)
          h = Gather<axis=1>(g, zero)
          t = Transpose<perm=[1, 0]>(h)
          y = local.F<along=1>(t) }
        <domain: "local", opset_import: ["": 18]>
        F<along>(x) => (y) { y = Softmax<axis: int=@along>(x) }""",
        **{"w": np.ones((2, 1, 2, 2), np.float32), "v": np.float32([1, 2])},
        **{"zero": [0], "one": [1], "rest": [-1]},
    )
    whole = np.frombuffer(model.SerializeToString(), np.uint8)
    assert is_imported(whole.tobytes())
    imported = 0
    for _ in range(3000):
        damaged = whole.copy()
        places = rng.integers(whole.size, size=rng.integers(1, 3))
        damaged[places] = rng.choice([0, 1, 2, 3, 7, 127, 255, rng.integers(256)], places.size)
        imported += is_imported(damaged.tobytes())
    assert 0 < imported < 1000


def test_absurd_nodes_give_an_error_or_a_program(rng, request):
    operators = sorted({schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain})
    models = [
        random_model(rng, operator)[0].SerializeToString()
        for operator in operators * (200 if request.config.getoption("full") else 10)
    ]
    assert sum(map(is_imported, models)) > len(models) / 10


def save_with_weights_at(path, location, **entries):
    model = parse("(float[2000] x) => (float[] y) { y = Add(x, w) }", w=WEIGHTS)
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(model.SerializeToString())
    return path


@pytest.fixture
def folder(tmp_path):
    """The model's folder. There are weights in it, and in a folder whose name starts the same."""
    for name in ("model", "model-private"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "weights").write_bytes(b"odd" + WEIGHTS.tobytes())
    return tmp_path / "model"


def test_external_weights(folder, monkeypatch):
    save_with_weights_at(folder / "m.onnx", "./weights", offset=3, length=WEIGHTS.nbytes)
    monkeypatch.chdir(folder)
    assert_array_equal(tw.compile("m.onnx")(WEIGHTS), 2 * WEIGHTS)
    with pytest.raises(tw.InputError, match="give the path of the model"):
        tw.compile((folder / "m.onnx").read_bytes())


def test_a_module_does_not_depend_on_the_files_that_it_came_from(tmp_path):
    weights = np.arange(50_000, dtype=np.float32)
    model = parse("(float[50000] x) => (float[] y) { y = Add(x, w) }", w=weights)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="data")
    module = tw.compile(tmp_path / "m.onnx")
    (tmp_path / "data").write_bytes(bytes(weights.nbytes))
    assert_array_equal(tw.reference.evaluate(module, (weights,))[0], 2 * weights)


def test_a_model_and_its_weights_may_both_be_links_into_one_folder(folder, tmp_path):
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/m.onnx").symlink_to(save_with_weights_at(folder / "m", "data", offset=3))
    (tmp_path / "snapshot/data").symlink_to("../model/weights")
    assert_array_equal(tw.compile(tmp_path / "snapshot/m.onnx")(WEIGHTS), 2 * WEIGHTS)


def test_external_weights_cannot_lie_outside_the_folder(folder, tmp_path):
    private = tmp_path / "model-private"
    (folder / "file-link").symlink_to(private / "weights")
    (folder / "folder-link").symlink_to(private)
    for way in (
        "../model-private/weights",
        private / "weights",
        "file-link",
        "folder-link/weights",
    ):
        with pytest.raises(tw.InputError, match="outside the model's folder"):
            tw.compile(save_with_weights_at(folder / "m.onnx", way, offset=3))


@pytest.mark.parametrize(
    ("location", "entries", "message"),
    [
        ("absent", {}, "cannot read the weights in 'absent': No such file"),
        ("pipe", {}, "cannot read the weights in 'pipe'"),
        ("", {}, "cannot read the weights"),
        ("weights", {"offset": 4}, "8003 bytes, too few for 8000 at the offset 4"),
        ("weights", {"offset": 2**64 - 1}, "too few"),
        ("weights", {"offset": -1}, "'-1' is not a valid offset"),
        ("weights", {"length": 12}, "needs 8000 bytes, but it has 12"),
    ],
)
def test_bad_external_weights(folder, location, entries, message):
    os.mkfifo(folder / "pipe")
    with pytest.raises(tw.InputError, match=f"initializer 'w': .*{message}"):
        tw.compile(save_with_weights_at(folder / "m.onnx", location, **entries))

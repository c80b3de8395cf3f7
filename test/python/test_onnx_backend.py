"""tilewright.onnx_backend, and ONNX's node tests through it."""

import copy
import dataclasses
import unittest

import numpy as np
import onnx.backend.test
import onnx_suite
import pytest
from onnx import helper
from onnx_text import parse

import tilewright as tw
from tilewright import onnx_backend

SHARDS = 32
RESHAPE = (
    "(float[n] x, int64[2] shape) => (float[] y, float[n] z) { y = Reshape(x, shape) z = Neg(x) }"
)


@pytest.mark.parametrize("shard", range(SHARDS))
def test_node_tests_pass_or_are_refused_on_import(device, shard, request):
    cases = list(onnx_suite.cases().values())[shard::SHARDS]
    if device.name != "cpu" and not request.config.getoption("full"):
        cases = cases[shard % 16 :: 16]
    faults = {}
    for case in cases:
        try:
            message = onnx_suite.run(case, device.name, target=device.target)
            assert message is None or message == onnx_suite.refusal(case)
        except (AssertionError, tw.Error) as error:
            faults[case.name] = error
    assert not faults


def test_the_table_of_operators_is_current():
    page = onnx_suite.page_for(onnx_suite.refusal)
    assert onnx_suite.PAGE.read_text() == page, "run test/python/onnx_suite.py"
    assert int(page.partition("| **All** | ")[2].split()[0]) >= 1000


def damaged(case, rng):
    """The case with one input of another shape or type, or one attribute of another value."""
    model = copy.deepcopy(case.model)
    inputs = [np.asarray(x) for x in onnx_suite.arrays(case.data_sets[0][0])]
    attributes = [a for a in model.graph.node[0].attribute if a.type in (a.INT, a.INTS)]
    number = int(rng.choice([0, -1, 1, 2, 5, -7, 2**40, -(2**63)]))
    if attributes and rng.random() < 0.4:
        attribute = attributes[rng.integers(len(attributes))]
        if attribute.type == attribute.INT:
            attribute.i = number
        else:
            attribute.ints[:] = [number] * max(len(attribute.ints) + rng.integers(-1, 2), 0)
    else:
        index = rng.integers(len(inputs))
        x = inputs[index]
        with np.errstate(all="ignore"):
            others = [x[None], x.ravel(), x.ravel()[:0], x.T, np.zeros((), x.dtype), x != 0]
            others += [
                x.astype(np.int32),
                x.astype(np.float32),
                np.full(x.shape, number).astype(x.dtype),
            ]
        others += [np.zeros([0 if rng.random() < 0.4 else size for size in x.shape], x.dtype)]
        x = inputs[index] = np.asarray(others[rng.integers(len(others))])
        value = model.graph.input[index]
        element = helper.np_dtype_to_tensor_dtype(x.dtype)
        value.CopyFrom(helper.make_tensor_value_info(value.name, element, x.shape))
    for output in model.graph.output:
        output.ClearField("type")
    return dataclasses.replace(case, model=model, data_sets=[(inputs, [])])


def test_damaged_nodes_are_imported_or_get_an_error(rng):
    errors = 0
    for case in onnx_suite.cases().values():
        graph = case.model.graph
        if len(graph.node) == 1 and graph.input and not onnx_suite.refusal(case):
            try:
                onnx_suite.refusal(damaged(case, rng))
            except tw.Error as error:
                assert not isinstance(error, tw.InternalError), case.name
                errors += 1
    assert errors > 300


def test_the_runner_of_onnx_drives_the_module():
    onnx_suite.cases()  # without their warnings
    suite = onnx.backend.test.BackendTest(onnx_backend).include("^test_(reshape|topk|top_k).*_cpu$")
    result = suite.test_suite.run(unittest.TestResult())
    assert result.wasSuccessful(), result.errors + result.failures
    assert result.testsRun - len(result.skipped) >= 10


def test_only_an_input_that_decides_a_shape_is_fixed(monkeypatch):
    compiled = []
    compile = tw.compile
    monkeypatch.setattr(tw, "compile", lambda *a, **k: compiled.append(a) or compile(*a, **k))
    prepared = onnx_backend.prepare(parse(RESHAPE))
    assert prepared.fixed_inputs == ["shape"]
    compiled.clear()
    for size, shape in [(6, [2, -1]), (8, [2, -1]), (6, [3, 2]), (4, [2, -1])]:
        x = np.arange(size, dtype=np.float32)
        outputs = prepared.run({"shape": np.array(shape), "x": x})
        np.testing.assert_array_equal(outputs["y"], x.reshape(shape))
        np.testing.assert_array_equal(outputs[1], -x)
    assert len(compiled) == 2


@pytest.mark.parametrize("inputs", [np.ones(4), {"x": np.ones(4), "size": [2, 2]}])
def test_wrong_inputs_are_named(inputs):
    with pytest.raises(tw.InputError, match=r"the model has the inputs \['x', 'shape'\], but got"):
        onnx_backend.run_model(parse(RESHAPE), inputs)


def test_one_node():
    node = helper.make_node("Clip", ["x", "", "most"], ["y"])
    (y,) = onnx_backend.run_node(node, [np.arange(4.0), np.float64(2)], opset_version=13)
    np.testing.assert_array_equal(y, [0, 1, 2, 2])


def test_what_is_supported():
    assert onnx_backend.supports_device("CPU")
    assert not onnx_backend.supports_device("CUDA:99")
    assert onnx_backend.is_compatible(parse(RESHAPE))
    assert not onnx_backend.is_compatible(parse("(float[2] x) => (int64[] y) { y = NonZero(x) }"))

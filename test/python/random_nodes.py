"""Models of one node, with inputs and attributes that are drawn at random and are often absurd."""

import numpy as np
import onnx
from onnx import helper

EXTREMES = [-(2**63), -(2**31), 2**31, 2**40, 2**62, 2**63 - 1]
WORDS = ["SAME_UPPER", "SAME_LOWER", "VALID", "NOTSET", "tanh", "linear", "reflect", "ij,jk", ""]
DTYPES = ["float32"] * 6 + ["int64"] * 3 + ["bool", "int32", "uint8", "float16", "float64"]
Kind = onnx.defs.OpSchema.AttrType


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def integers(rng, count):
    return [
        pick(rng, EXTREMES if rng.random() < 0.06 else [-3, -2, -1, -1, 0, 0, 1, 1, 1, 1, 2, 2, 3])
        for _ in range(count)
    ]


def attribute(rng, kind, rank):
    if kind == Kind.INTS:
        return integers(rng, max(1, pick(rng, [1, rank, rank - 2, 2 * rank - 4])))
    return {
        Kind.INT: integers(rng, 1)[0],
        Kind.FLOAT: pick(rng, [0.0, 0.5, -1.0, 2.0, np.inf, np.nan]),
        Kind.STRING: pick(rng, WORDS),
    }.get(kind)


def operand(rng, formal, dtype, usual_shape):
    shape = pick(rng, [usual_shape] * 3 + [usual_shape[-1:], usual_shape[1:2], (), (1,), (2,)])
    if all("int64" in name or "int32" in name for name in formal.types):
        shape = pick(rng, [(1,), (1,), (2,), (), (0,), (len(usual_shape),)])
        return np.int64(integers(rng, int(np.prod(shape)))).reshape(shape)
    if formal.types == {"tensor(bool)"} or rng.random() < 0.03:
        dtype = "bool"
    return rng.integers(-3, 4, shape).astype(dtype)


def random_model(rng, operator):
    """The model, and its inputs by name. An operand is a constant, or an input of any sizes."""
    opset = pick(rng, [11, 13, 18, 21, 23, onnx.defs.onnx_opset_version()])
    if not onnx.defs.has(operator, opset):
        opset = onnx.defs.onnx_opset_version()
    schema = onnx.defs.get_schema(operator, opset)
    shape = tuple(pick(rng, [0, 1, 1, 2, 2, 2, 3, 3, 4, 5]) for _ in range(rng.integers(5)))
    dtype = pick(rng, DTYPES)
    graph, inputs = onnx.GraphProto(name="main"), {}
    names = [f"x{i}" for i in range(rng.integers(schema.min_input, min(schema.max_input, 9) + 1))]
    for index, name in enumerate(names):
        array = operand(rng, schema.inputs[min(index, len(schema.inputs) - 1)], dtype, shape)
        if rng.random() < (0.3 if index == 0 else 0.8):
            graph.initializer.append(onnx.numpy_helper.from_array(array, name))
            continue
        sizes = [pick(rng, [size, size, f"n{size}" if size != 1 else 1]) for size in array.shape]
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(helper.make_tensor_value_info(name, element, sizes))
        inputs[name] = array
    attributes = {
        name: attribute(rng, formal.type, len(shape))
        for name, formal in sorted(schema.attributes.items())
        if formal.required or rng.random() < 0.3
    }
    outputs = [f"y{i}" for i in range(rng.integers(1, min(schema.max_output, 3) + 1))]
    graph.node.append(helper.make_node(operator, names, outputs, **attributes))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, ir_version=10, opset_imports=imports), inputs

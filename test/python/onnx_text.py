"""Small ONNX models, written in ONNX's own text form, and what ONNX Runtime makes of them."""

import os

import numpy as np
import onnx
from numpy.testing import assert_allclose

import tilewright as tw


def parse(text, opset=18, **initializers):
    """`text` is a graph without its name, followed by any functions of the domain `local`."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    model = onnx.parser.parse_model(f"{header} main {text}")
    for name, array in initializers.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def session_of(model):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def compile_for(device, model, **options):
    return tw.compile(model, device=device.name, target=device.target, cache=False, **options)


def assert_agrees(module, session, inputs, tolerance=1e-5):
    """The tolerance is relative to each output's largest element. Returns our outputs."""
    outputs = module(**inputs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    for output, expected in zip(outputs, session.run(None, inputs), strict=True):
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        slack = tolerance * largest if expected.dtype.kind == "f" else 0
        assert_allclose(output, expected, rtol=0, atol=slack, strict=True)
    return outputs


def check(model, *calls, **options):
    """Compiles once for the CPU, and compares a call on each dictionary of inputs."""
    module, session = tw.compile(model, **options), session_of(model)
    for inputs in calls:
        assert_agrees(module, session, inputs)
    return module

"""ONNX's `onnx.backend` interface. The module itself serves as a backend:

    prepared = tilewright.onnx_backend.prepare(onnx.load("model.onnx"))
    outputs = prepared.run([x])

Shapes are decided when a model is compiled. So an input whose elements decide one, such as the
second of a Reshape, becomes a constant, and the model is compiled for each value that it takes.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend import base

import tilewright as tw
from tilewright._errors import located

Inputs = Mapping[str, Any] | Sequence[Any] | np.ndarray
_KEPT_MODULES = 64


class Prepared(base.BackendRep):
    """A model that is ready to run. `options` are those of tw.compile."""

    def __init__(self, model: onnx.ModelProto, **options: Any) -> None:
        self._model = model.SerializeToString()
        self._options = options
        constants = {tensor.name for tensor in model.graph.initializer}
        self._inputs = [value.name for value in model.graph.input if value.name not in constants]
        self._outputs = [value.name for value in model.graph.output]
        self._results = base.namedtupledict("Outputs", self._outputs)
        self._compile = functools.lru_cache(_KEPT_MODULES)(self._compile_with)
        # The inputs that have so far turned out to decide shapes.
        self.fixed_inputs: list[str] = []
        self._try_to_compile({})

    def run(self, inputs: Inputs, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs in order or by name. The outputs can be had in both ways too."""
        given = self._by_name(inputs)
        module = None
        while module is None:
            module = self._try_to_compile(given)
        results = module(*(given[name] for name in self._inputs if name not in self.fixed_inputs))
        return self._results(*([results] if len(self._outputs) == 1 else results))

    def _by_name(self, inputs: Inputs) -> dict[str, Any]:
        if isinstance(inputs, np.ndarray):
            inputs = [inputs]
        if not isinstance(inputs, Mapping) and len(inputs) == len(self._inputs):
            inputs = dict(zip(self._inputs, inputs, strict=True))
        if not isinstance(inputs, Mapping) or set(inputs) != set(self._inputs):
            got = list(inputs) if isinstance(inputs, Mapping) else len(inputs)
            raise located(tw.InputError, f"the model has the inputs {self._inputs}, but got {got}")
        return {name: np.asarray(value) for name, value in inputs.items()}

    def _try_to_compile(self, given: Mapping[str, Any]) -> tw.Module | None:
        """None if more inputs must be fixed. The importer's error names them."""
        constants = [numpy_helper.from_array(given[name], name) for name in self.fixed_inputs]
        try:
            return self._compile(*(tensor.SerializeToString() for tensor in constants))
        except tw.UnsupportedError as error:
            notes = f"{error}\n"
            needed = [
                name
                for name in self._inputs
                if name not in self.fixed_inputs
                and f"note: it depends on the model's input '{name}'\n" in notes
            ]
            if not needed:
                raise
            self.fixed_inputs += needed
            return None

    def _compile_with(self, *constants: bytes) -> tw.Module:
        # Protobuf merges messages that follow each other.
        graph = onnx.GraphProto(initializer=map(onnx.TensorProto.FromString, constants))
        addition = onnx.ModelProto(graph=graph).SerializeToString() if constants else b""
        return tw.compile(self._model + addition, **self._options)


class Backend(base.Backend):
    """`device` is "CPU", "CUDA" or "CUDA:1", or any other of Tilewright's devices."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> Prepared:
        # ONNX's test runner passes its tolerances along.
        options = {name: value for name, value in kwargs.items() if name not in ("rtol", "atol")}
        return Prepared(model, device=device.lower(), **options)

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except tw.UnsupportedError:
            return False
        return True

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`opset_version` is the newest, unless it is given."""
        names = list(filter(None, node.input))
        if len(inputs) != len(names):
            raise located(tw.InputError, f"the node has the inputs {names}, but got {len(inputs)}")
        arrays = dict(zip(names, map(np.asarray, inputs), strict=True))
        described = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], node.op_type, described, outputs),
            opset_imports=[helper.make_opsetid(node.domain, version)],
        )
        return cls.run_model(model, arrays, device, **kwargs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        try:
            tw.describe_device(device.lower())
        except tw.Error:
            return False
        return True


prepare = Backend.prepare
is_compatible = Backend.is_compatible
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device

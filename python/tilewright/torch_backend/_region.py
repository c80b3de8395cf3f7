"""A part of PyTorch's graph that is compiled into one module, at its first call."""

import logging
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_symbols

import tilewright as tw
from tilewright import _native
from tilewright._array import node_of
from tilewright._layout import ArrayInfo, Pattern
from tilewright._locks import ProcessLock
from tilewright._module import Source
from tilewright._options import Options, resolve_targets
from tilewright._trace import Trace
from tilewright.torch_backend._eager import run_eagerly
from tilewright.torch_backend._sizes import example_of, symbol_of
from tilewright.torch_backend._table import fake_of, tensors_of
from tilewright.torch_backend._translation import (
    Values,
    argument,
    is_number,
    place_of,
    translate,
    type_of_number,
)

_log = logging.getLogger("tilewright")


@dataclass(frozen=True)
class Settings:
    options: Options
    # The inputs that become constants.
    frozen: set[Node]


# No module, if the compiler refuses a region although it took each of its operators alone.
_Compiled = tuple[tw.Module | None, Any]


def _memory_order(fake: Any) -> list[int]:
    """Its dimensions from the outermost in. One of size 1 has the stride of the next one out."""
    steps = [
        (example_of(stride), example_of(size) > 1)
        for stride, size in zip(fake.stride(), fake.shape, strict=True)
    ]
    return sorted(range(fake.ndim), key=steps.__getitem__, reverse=True)


def _layout(name: str, fake: Any, tensor: Any) -> Pattern:
    """That of the first call. The module copies a later tensor that lies otherwise."""
    pattern = Pattern.exactly(ArrayInfo.of(tensor))
    strides = tuple(
        stride if isinstance(fake.stride(dim), int) else f"{name}.strides[{dim}]"
        for dim, stride in enumerate(pattern.strides)
    )
    return replace(pattern, strides=strides)


class Region:
    def __init__(
        self,
        body: list[Node],
        inputs: list[Node],
        outputs: list[Node],
        symbols: Mapping[Any, Node],
        settings: Settings,
    ) -> None:
        self._body = body
        self._outputs = outputs
        self._options = settings.options
        self._device = tensors_of(outputs[0])[0].device
        self._frozen = [node for node in inputs if node in settings.frozen]
        self._tensors = [n for n in inputs if n not in settings.frozen and not is_number(n)]
        self._numbers = list(filter(is_number, inputs))
        self._symbols = self._missing_symbols(symbols)
        # What run() takes.
        self.operands = [*self._frozen, *self._tensors, *self._numbers]
        self.operands += [symbols[symbol] for symbol in self._symbols]

        self._orders = [_memory_order(fake_of(node)) for node in outputs]
        self._permutations = [
            (index, [order.index(dim) for dim in range(len(order))])
            for index, order in enumerate(self._orders)
            if order != sorted(order)
        ]
        # By the identity of the frozen tensors, since all models of one class share a graph.
        # Each is kept with the weak references that drop it when one of those dies.
        self._modules: dict[tuple[int, ...], _Compiled] = {}
        self._lock = ProcessLock()

    def _missing_symbols(self, symbols: Mapping[Any, Node]) -> list[Any]:
        """Those that are used, and that no tensor among the arguments has as a size."""
        nodes = {it for node in self._body for it in (node, *node.all_input_nodes)}
        sizes = [size for node in nodes for tensor in tensors_of(node) for size in tensor.shape]
        sizes += [fake_of(node) for node in nodes if is_number(node)]
        used = {symbol for size in sizes for symbol in free_symbols(size)}
        given = {symbol_of(size) for node in self._tensors for size in fake_of(node).shape}
        return [symbol for symbol in symbols if symbol in used - given]

    def run(self, *operands: Any) -> Any:
        key = tuple(map(id, operands[: len(self._frozen)]))
        module, _ = self._modules.get(key) or self._add_module(key, operands)
        if module is None:
            values = dict(zip(self.operands, operands, strict=True))
            return run_eagerly(self._body, values, self._outputs)
        results = module(*self._arguments(operands))
        results = list(results) if len(self._outputs) > 1 else [results]
        for index, permutation in self._permutations:
            # Autograd would treat a view differently from eager's result.
            results[index] = results[index].permute(permutation).detach()
        return results

    def _add_module(self, key: tuple[int, ...], operands: Sequence[Any]) -> _Compiled:
        def forget(_: Any) -> None:
            self._modules.pop(key, None)

        with self._lock():
            if key not in self._modules:
                try:
                    module = self._compile(operands)
                except (tw.UnsupportedError, tw.ShapeError, tw.InternalError) as error:
                    _log.warning(
                        "PyTorch runs a part that Tilewright cannot compile: %s", str(error)
                    )
                    module = None
                self._modules[key] = module, [weakref.ref(x, forget) for x in operands[: len(key)]]
            return self._modules[key]

    def _arguments(self, operands: Sequence[Any]) -> Sequence[Any]:
        """A module learns sizes and its device from tensors, if need be from an empty one."""
        first, device = len(self._frozen), self._device
        if self._tensors and not self._numbers and not self._symbols:
            return operands[first:]
        end, count = first + len(self._tensors), len(self._numbers)
        numbers = [
            torch.full((), number, dtype=type_of_number(number), device=device)
            for number in operands[end : end + count]
        ]
        sizes = torch.empty((*operands[end + count :], 0), dtype=torch.uint8, device=device)
        return *operands[first:end], *numbers, sizes

    def _compile(self, operands: Sequence[Any]) -> tw.Module:
        arguments = self._arguments(operands)
        gpu = ArrayInfo.of(arguments[0]).gpu
        trace = Trace("forward", gpu=gpu, takes_snapshots=True, sizes={})
        with trace.activate():
            values: Values = dict(zip(self._frozen, map(tw.asarray, operands), strict=False))
            for node, tensor in zip(self._tensors, arguments, strict=False):
                fake = fake_of(node)
                values[node] = argument(node.name, fake, _layout(node.name, fake, tensor))
            values |= {node: argument(node.name, fake_of(node)) for node in self._numbers}
            if len(arguments) > len(self._tensors):
                shape = (*(symbol.name for symbol in self._symbols), 0)
                trace.argument("sizes", Pattern(tw.uint8, shape, 1, tuple(range(len(shape)))))
            for node in self._body:
                trace.place = place_of(node)
                translate(node, values)
            for node, order in zip(self._outputs, self._orders, strict=True):
                trace.builder.result(node_of(tw.permute_dims(values[node], order)))
        programs = _native.Programs.take(trace.builder.finish())
        source = Source(programs, self._options, resolve_targets(self._options, gpu))
        return tw.Module(source.compile(), device=self._options.get("device"))

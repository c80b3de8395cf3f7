"""Splits PyTorch's graph into our regions and the operators that stay with PyTorch.

A region grows, in the graph's order, until an operator of PyTorch's needs one of its results.

Views and arithmetic on sizes are *free*: each region that reads one repeats it, and so does
PyTorch. A region's results are therefore never views, and what aliases in eager still does.

    a = x * 2;  b = a.t();  c = sort(b);  d = c + b

    a = region(x)
    c = sort(a.t())
    d = region(c, a)        which transposes `a` again
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from tilewright.torch_backend._region import Region, Settings
from tilewright.torch_backend._sizes import symbol_of
from tilewright.torch_backend._table import fake_of, name_of, tensors_of
from tilewright.torch_backend._translation import Trial, is_item, is_number, is_view

_READING_SIZES = ("sym_size", "sym_stride", "sym_numel", "sym_storage_offset")


def _is_size_arithmetic(node: Node) -> bool:
    is_operator = isinstance(node.target, torch._ops.OperatorBase)
    return is_number(node) and (not is_operator or name_of(node) in _READING_SIZES)


@dataclass
class _Group:
    """The nodes of one region."""

    device: Any
    members: list[Node] = field(default_factory=list)
    # The members, and the free nodes that come from them.
    results: set[Node] = field(default_factory=set)


class Partition:
    def __init__(self, module: GraphModule, excluded: set[Node]) -> None:
        self._module = module
        nodes = list(module.graph.nodes)
        self._positions = {node: position for position, node in enumerate(nodes)}
        symbols = {symbol_of(fake_of(node)): node for node in nodes if node.op == "placeholder"}
        self._symbols = {symbol: node for symbol, node in symbols.items() if symbol is not None}
        self._trial = Trial(module.graph, self._symbols)
        self._free: set[Node] = set()
        self._steps: list[Node | _Group] = []
        self._open: _Group | None = None
        # The operators that stay with PyTorch.
        self.left: list[Node] = []
        self._grouped: set[Node] = set()
        for node in nodes:
            self._place(node, node in excluded)

    def _place(self, node: Node, is_excluded: bool) -> None:
        if node in self._grouped:
            return
        if node.op != "call_function":
            self._leave(node)
        elif _is_size_arithmetic(node) or (is_item(node) and node.args[0] in self._free):
            self._set_free(node)
        elif is_item(node):
            self._leave(node)
        elif (is_excluded and not is_view(node)) or not self._trial.accepts(node):
            self._leave(node)
            self.left.append(node)
        elif is_view(node):
            self._set_free(node)
        else:
            self._join(node)

    def _waits(self, operands: Iterable[Node]) -> bool:
        return self._open is not None and not self._open.results.isdisjoint(operands)

    def _close(self) -> None:
        if self._open:
            self._steps.append(self._open)
        self._open = None

    def _leave(self, node: Node) -> None:
        writes = isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable
        if node.op == "output" or writes or self._waits(node.all_input_nodes):
            self._close()
        self._steps.append(node)

    def _set_free(self, node: Node) -> None:
        self._free.add(node)
        if self._open and self._waits(node.all_input_nodes):
            self._open.results.add(node)

    def _join(self, node: Node) -> None:
        device = tensors_of(node)[0].device
        passed = [
            it for it in node.all_input_nodes if is_number(it) and not self._trial.is_size(it)
        ]
        if self._open and (self._open.device != device or self._waits(passed)):
            self._close()
        self._open = self._open or _Group(device)
        members = [node, *filter(is_item, node.users)]
        self._open.members += members
        self._open.results.update(members)
        self._grouped.update(members)

    def _with_ancestors(self, nodes: Iterable[Node], follows: Callable[[Node], bool]) -> list[Node]:
        """`nodes`, and the operands of each found node that `follows`, in the graph's order."""
        found = set(nodes)
        waiting = list(found)
        while waiting:
            if follows(node := waiting.pop()):
                fresh = set(node.all_input_nodes) - found
                found |= fresh
                waiting += fresh
        return sorted(found, key=self._positions.__getitem__)

    def _body_and_inputs(self, group: _Group) -> tuple[list[Node], list[Node]]:
        members = set(group.members)

        def is_inside(node: Node) -> bool:
            return node in members or (node in self._free and not is_number(node))

        nodes = self._with_ancestors(members, is_inside)
        inputs = [node for node in nodes if not is_inside(node) and not self._trial.is_size(node)]
        return list(filter(is_inside, nodes)), inputs

    def assemble(self, settings: Settings) -> GraphModule:
        """PyTorch's graph, with a call in place of each region."""
        parts = [it if isinstance(it, Node) else self._body_and_inputs(it) for it in self._steps]
        read = [n for it in parts for n in (it.all_input_nodes if isinstance(it, Node) else it[1])]
        wanted = set(self._with_ancestors(read, self._free.__contains__))
        graph, copies = Graph(), dict[Node, Node]()

        def provide(nodes: Iterable[Node]) -> None:
            for node in self._with_ancestors(nodes, lambda it: it not in copies):
                if node not in copies:
                    copies[node] = graph.node_copy(node, copies.__getitem__)

        for part in parts:
            if isinstance(part, Node):
                provide([part])
                continue
            body, inputs = part
            if outputs := [node for node in body if node in wanted and node not in self._free]:
                region = Region(body, inputs, outputs, self._symbols, settings)
                provide(region.operands)
                call = graph.call_function(region.run, tuple(copies[it] for it in region.operands))
                for index, node in enumerate(outputs):
                    copies[node] = graph.call_function(operator.getitem, (call, index))
        return GraphModule(self._module, graph)

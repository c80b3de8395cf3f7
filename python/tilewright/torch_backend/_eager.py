"""Runs a region with PyTorch's operators, if the compiler refuses it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node

from tilewright.torch_backend._sizes import symbol_of
from tilewright.torch_backend._table import fake_of
from tilewright.torch_backend._translation import Values, is_number


def _symbols_in(operands: Values) -> dict[Any, int]:
    pairs: list[tuple[Any, Any]] = []
    for node, value in operands.items():
        fake = fake_of(node)
        pairs += [(fake, value)] if is_number(node) else zip(fake.shape, value.shape, strict=True)
    return {symbol: size for fake, size in pairs if (symbol := symbol_of(fake)) is not None}


def run_eagerly(body: Sequence[Node], operands: Values, outputs: Sequence[Node]) -> list[Any]:
    values, symbols = dict(operands), _symbols_in(operands)
    last_users = {operand: node for node in body for operand in node.all_input_nodes}

    def value_of(node: Node) -> Any:
        if node in values:
            return values[node]
        size = fake_of(node)
        return size if isinstance(size, int) else int(size.node.expr.xreplace(symbols))

    for node in body:
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), value_of)
        values[node] = node.target(*args, **kwargs)
        for operand in node.all_input_nodes:
            if last_users[operand] is node and operand not in outputs:
                values.pop(operand, None)
    return [values[node] for node in outputs]

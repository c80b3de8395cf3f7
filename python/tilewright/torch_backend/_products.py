"""Restores the products that PyTorch flattened for its libraries.

    view(addmm(b, view(x), w))        becomes    linear(x, t(w), b)
    view(bmm(view(q), view(k)))       becomes    matmul(q, k)

Merged dimensions would hide from fusion what the products share with their neighbours.
"""

from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from tilewright.torch_backend._table import fake_of

aten = torch.ops.aten
_RESHAPES = (aten.view.default, aten._unsafe_view.default)


def _unflattened(node: Node, outer: Any, kept: int) -> Node | None:
    """What `node` is a view of, if that has the `outer` sizes and then its last `kept` ones."""
    shape = (*outer, *fake_of(node).shape[-kept:])
    if node.target not in _RESHAPES or fake_of(node.args[0]).ndim != len(shape):
        return None
    return (
        node.args[0]
        if statically_known_true(sym_eq(tuple(fake_of(node.args[0]).shape), shape))
        else None
    )


def _added(graph: Graph, like: Node, fake: Any, operator: Any, *operands: Any) -> Node:
    node = graph.call_function(operator, operands)
    node.meta = like.meta | {"val": fake}
    return node


def _restored(graph: Graph, product: Node, view: Node) -> Node | None:
    result = fake_of(view)
    kept = 2 if product.target is aten.bmm.default else 1
    outer = result.shape[:-kept]
    inner = tuple(result.shape[-kept:]), tuple(fake_of(product).shape[-kept:])
    if not outer or not statically_known_true(sym_eq(*inner)):
        return None
    *bias, first, second = product.args
    x = _unflattened(first, outer, kept)
    y = _unflattened(second, outer, kept) if kept == 2 else second
    if x is None or y is None or any(fake_of(it).ndim != 1 for it in bias):
        return None
    if not bias:
        return _added(graph, product, result, aten.matmul.default, x, y)
    weight = _added(graph, product, fake_of(y).t(), aten.t.default, y)
    return _added(graph, product, result, aten.linear.default, x, weight, *bias)


def restore_products(graph: Graph, excluded: set[Node]) -> None:
    for product in list(graph.nodes):
        is_product = product.target in (aten.mm.default, aten.addmm.default, aten.bmm.default)
        if not is_product or product in excluded or product.kwargs or len(product.users) != 1:
            continue
        (view,) = product.users
        with graph.inserting_before(view):
            if view.target in _RESHAPES and (restored := _restored(graph, product, view)):
                view.replace_all_uses_with(restored)
                graph.erase_node(view)
                graph.erase_node(product)

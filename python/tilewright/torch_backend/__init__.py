"""The back end of `torch.compile(model, backend="tilewright")`, for inference.

PyTorch hands over a graph of ATen operators without side effects. Those that we can translate
(_translation.py) form regions (_partition.py), each of which becomes one module (_region.py).
"""

import collections
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.descriptors import PlainAOTInput
from torch._functorch.aot_autograd import make_boxed_func
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import has_free_symbols

from tilewright._errors import InputError
from tilewright._options import check_options
from tilewright.torch_backend._aliases import view_inputs_instead
from tilewright.torch_backend._partition import Partition
from tilewright.torch_backend._products import restore_products
from tilewright.torch_backend._region import Settings
from tilewright.torch_backend._table import fake_of, name_of

__all__ = ["backend"]

_OPTIONS = ("freezing", "target", "device", "precision", "cache")
_log = logging.getLogger("tilewright")


def backend(
    graph: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: dict[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """The options are tw.jit's target, device, precision and cache, and freezing.

    With freezing, a model's parameters are copied into the code at the first call.
    """
    chosen: Any = dict(options or {})
    for unknown in (
        [f"mode {mode!r}"] if mode else map("option {!r}".format, chosen.keys() - _OPTIONS)
    ):
        raise InputError(
            f"Tilewright has no {unknown}\nnote: the options are {', '.join(_OPTIONS)}"
        )
    is_freezing = chosen.pop("freezing", False)
    check_options(chosen)

    def for_inference(aten: GraphModule, inputs: Sequence[Any]) -> Any:
        view_inputs_instead(aten.graph)
        frozen = _weights(aten, example_inputs) if is_freezing else set()
        return _compile(aten, Settings(chosen, frozen), set())

    def for_training(aten: GraphModule, inputs: Sequence[Any]) -> Any:
        view_inputs_instead(aten.graph)
        return _compile(aten, Settings(chosen, set()), _needing_gradients(aten, graph))

    compiled: Callable[..., Any] = aot_autograd(
        inference_compiler=for_inference,
        fw_compiler=for_training,
        bw_compiler=lambda aten, inputs: make_boxed_func(aten.forward),
    )(graph, example_inputs)
    return compiled


def _compile(aten: GraphModule, settings: Settings, needing_gradients: set[Node]) -> Any:
    restore_products(aten.graph, needing_gradients)
    partition = Partition(aten, needing_gradients)
    groups = {
        "operators that Tilewright lacks": [
            n for n in partition.left if n not in needing_gradients
        ],
        "operators that need gradients": [n for n in partition.left if n in needing_gradients],
    }
    if lists := [f"{kind}: {_counted(nodes)}" for kind, nodes in groups.items() if nodes]:
        _log.warning("PyTorch runs the %s", "; and the ".join(lists))
    return make_boxed_func(partition.assemble(settings).forward)


def _counted(nodes: Iterable[Node]) -> str:
    counts = collections.Counter(map(name_of, nodes))
    return ", ".join(name if count == 1 else f"{name} ({count})" for name, count in counts.items())


def _needing_gradients(aten: GraphModule, original: GraphModule) -> set[Node]:
    """Only the original graph knows that, for it still has its torch.no_grad() blocks."""
    names = {
        node.name
        for module in original.modules()
        if isinstance(module, GraphModule)
        for node in module.graph.nodes
        for value in torch.utils._pytree.tree_leaves(node.meta.get("example_value"))
        if isinstance(value, torch.Tensor) and value.requires_grad
    }
    return {
        node
        for node in aten.graph.nodes
        if any(origin.name in names for origin in node.meta.get("from_node", ()))
    }


def _weights(aten: GraphModule, inputs: Sequence[Any]) -> set[Node]:
    """The parameters and the batch norms' statistics, but not buffers such as caches."""
    facts = torch._guards.TracingContext.get().fw_metadata
    unchanged = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)

    def is_weight(node: Node) -> bool:
        source = node.meta["desc"]
        if not isinstance(source, PlainAOTInput) or has_free_symbols(fake_of(node)):
            return False
        return isinstance(inputs[source.idx], torch.nn.Parameter) or any(
            "batch_norm" in name_of(user) and node in user.args[1:] for user in node.users
        )

    placeholders = aten.graph.find_nodes(op="placeholder")
    return set(filter(is_weight, (placeholders[index] for index in unchanged)))

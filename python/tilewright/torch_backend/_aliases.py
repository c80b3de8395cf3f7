"""Results that are views of an input which the graph updates.

The graph has no side effects, so such a result is a view of the input's new value. PyTorch makes it
a view of the input again by copying its strides and offset, and those of our values are our own.
"""

import torch
from torch._functorch._aot_autograd.schemas import OutputType
from torch.fx import Graph, Node

from tilewright.torch_backend._translation import is_item, is_view


def view_inputs_instead(graph: Graph) -> None:
    facts = torch._guards.TracingContext.get().fw_metadata
    tokens, changed = len(facts.tokens), facts.mutated_inp_runtime_indices
    inputs = graph.find_nodes(op="placeholder")[tokens:]
    output = graph.output_node()
    results = list(output.args[0])
    new_values = dict(zip(changed, results[tokens:], strict=False))

    def rebased(node: Node, base: int) -> Node:
        if node is new_values[base]:
            return inputs[base]
        if not (is_view(node) or is_item(node)):
            return node
        source = rebased(node.args[0], base)
        if source is node.args[0]:
            return node
        with graph.inserting_before(output):
            return graph.node_copy(node, lambda it: source if it is node.args[0] else it)

    for index, info in enumerate(facts.output_info, tokens + len(changed)):
        if info.output_type == OutputType.alias_of_input and info.base_idx in new_values:
            results[index] = rebased(results[index], info.base_idx)
    output.args = (results,)

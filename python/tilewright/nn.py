"""Operators of neural networks, for use inside tw.jit."""

from typing import Any

from tilewright._array import Array, node_of
from tilewright._trace import current_trace

__all__ = ["gelu"]


def gelu(x: Any, /) -> Array:
    """x * Phi(x), with the exact Phi from erf, as in torch.nn.functional.gelu."""
    return Array(current_trace().builder.gelu(node_of(x)))

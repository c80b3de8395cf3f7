"""Nested tuples, lists and dictionaries. src/Call.cpp walks arguments in the same order."""

import copy
from collections.abc import Callable, Iterator
from typing import Any


def _children(tree: Any) -> Iterator[tuple[Any, Any]] | None:
    if isinstance(tree, dict):
        return iter(dict.items(tree))
    return enumerate(tree) if isinstance(tree, (tuple, list)) else None


def leaves(tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each leaf with its name, such as `layers.0.weight`."""
    children = _children(tree)
    if children is None:
        yield path, tree
        return
    for key, child in children:
        yield from leaves(child, f"{path}.{key}" if path else str(key))


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """A tree of the same containers, with `function` applied to each leaf."""
    children = _children(tree)
    if children is None:
        return function(tree)
    mapped = {key: map_leaves(function, child) for key, child in children}
    if isinstance(tree, dict):
        result = copy.copy(tree)
        result.update(mapped)
        return result
    return getattr(type(tree), "_make", type(tree))(mapped.values())


def structure(describe_leaf: Callable[[Any], Any], tree: Any) -> Any:
    """A key that is equal for trees of the same containers whose leaves are described alike."""
    children = _children(tree)
    if children is None:
        return describe_leaf(tree)
    return type(tree), tuple((key, structure(describe_leaf, child)) for key, child in children)

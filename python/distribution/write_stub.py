"""Writes the `__init__.pyi` of an installed package.

The package's annotations say nearly all. The stub adds what only a run can tell: which elementwise
functions the compiler has, and so which names are public.

    write_stub.py SITE_FOLDER
"""

import ast
import importlib
import sys
from pathlib import Path

OPERANDS = {1: "x: Any", 2: "x1: Any, x2: Any", 3: "x1: Any, x2: Any, x3: Any"}


def main(site: str) -> None:
    sys.path.insert(0, site)
    source = Path(site, "tilewright/__init__.py")
    lines = ["from typing import Any"]
    names = []
    for statement in ast.parse(source.read_text()).body:
        match statement:
            case ast.ImportFrom(module=str(module)) if module.startswith(("tilewright", "math")):
                names += [alias.asname or alias.name for alias in statement.names]
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                names.append(name)
            case _:
                continue
        lines.append(ast.unparse(statement))
    for name, arity in importlib.import_module("tilewright._native").ELEMENTWISE_ARITIES.items():
        names.append(name)
        lines.append(f"def {name}({OPERANDS[arity]}, /) -> Array: ...")
    lines.append(f"__all__ = {sorted(name for name in names if not name.startswith('_'))}")
    source.with_suffix(".pyi").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

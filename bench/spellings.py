"""Writes a program of bench/long_programs.py for each front end."""

import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bench.long_programs import Matrix, Program, Step


def contents(matrix: Matrix) -> np.ndarray:
    """Small and positive, so that long programs stay finite. A symbol stands for 8 rows."""
    shape = [8 if isinstance(size, str) else size for size in matrix.shape]
    random = np.random.default_rng(zlib.crc32(matrix.name.encode()))
    return random.integers(1, 8, shape).astype(np.float32) / 128


def _names(matrices: Any, prefix: str = "") -> str:
    return ", ".join(prefix + matrix.name for matrix in matrices)


def _is_symbolic(matrix: Matrix) -> bool:
    return isinstance(matrix.shape[0], str)


def _called(program: Program) -> list[Matrix]:
    return [step.output for step in program.steps if step.op == "call"]


def _toy(program: Program) -> str:
    forms = {"add": "{0} + {1}", "multiply": "{0} * {1}", "matmul": "matmul({0}, {1})"}
    forms |= {"transpose": "transpose({0})", "reshape": "{0}", "call": "make_{out}({0})"}
    lines = [f"def make_{out.name}(x) {{ return x * x; }}" for out in _called(program)]
    lines.append("def main() {")
    for step in [Step("constant", (), given) for given in program.arguments] + program.steps:
        out, inputs = step.output, [matrix.name for matrix in step.inputs]
        value = forms[step.op].format(*inputs, out=out.name) if inputs else contents(out).tolist()
        shape = "<{}, {}>".format(*out.shape) if step.op == "reshape" else ""
        lines.append(f"  var {out.name}{shape} = {value};")
    return "\n".join([*lines, *(f"  print({out.name});" for out in program.results), "}\n"])


def _python(program: Program) -> str:
    forms = {"add": "{0} + {1}", "multiply": "{0} * {1}", "matmul": "{0} @ {1}"}
    forms |= {"transpose": "{0}.T", "softmax": "tw.nn.softmax({0})", "call": "make_{out}({0})"}
    forms |= {"reshape": "tw.reshape({0}, {shape})", "slice": "{0}[-{shape[0]}:]"}
    forms |= {"concat": "tw.concat([{all}])", "constant": "data_{out}"}
    lines = ["import tilewright as tw"]
    lines += [f"def make_{out.name}(x): return x * x" for out in _called(program)]
    lines.append(f"def main({_names(program.arguments)}):")
    for step in program.steps:
        out, inputs = step.output, [matrix.name for matrix in step.inputs]
        named = {"out": out.name, "shape": out.shape, "all": _names(step.inputs)}
        lines.append(f"    {out.name} = {forms[step.op].format(*inputs, **named)}")
    return "\n".join([*lines, f"    return {_names(program.results)}\n"])


class _Mlir:
    """`kind` is tensor or memref."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def type(self, matrix: Matrix, layout: str = "") -> str:
        rows = "?" if _is_symbolic(matrix) else matrix.shape[0]
        return f"{self.kind}<{rows}x{matrix.shape[1]}xf32{layout}>"

    def types(self, matrices: Any) -> str:
        return ", ".join(map(self.type, matrices))

    def fresh(self, name: str, step: Step) -> Iterator[str]:
        first, rows = step.inputs[0], ""
        if _is_symbolic(step.output):
            rows = f"{name}.rows"
            yield f"{rows} = {self.kind}.dim %{first.name}, %c0 : {self.type(first)}"
        maker = "tensor.empty" if self.kind == "tensor" else "memref.alloc"
        yield f"{name} = {maker}({rows}) : {self.type(step.output)}"

    def structured(self, step: Step) -> Iterator[str]:
        op = {"multiply": "mul", "softmax": "softmax dimension(1)"}.get(step.op, step.op)
        name, type = f"%{step.output.name}", self.type(step.output)
        into = name + ".out" if self.kind == "tensor" else name
        yield from self.fresh(into, step)
        text = f"linalg.{op} ins({_names(step.inputs, '%')} : {self.types(step.inputs)})"
        text += f" outs({into} : {type})" + (" permutation = [1, 0]" if op == "transpose" else "")
        if self.kind == "tensor":
            text = f"{name} = {text}" + ("" if op == "transpose" else f" -> {type}")
        yield text

    def window(self, name: str, whole: Matrix, part: Matrix, row: int) -> tuple[str, str]:
        """An op that views `part` in `whole`, and the view's type."""
        rows, columns = part.shape
        op, type = "tensor.extract_slice", self.type(part)
        if self.kind == "memref":
            op = "memref.subview"
            type = self.type(part, f", strided<[{columns}, 1], offset: {row * columns}>")
        place = f"[{row}, 0] [{rows}, {columns}] [1, 1]"
        return f"{name} = {op} %{whole.name}{place} : {self.type(whole)} to {type}", type

    def slice(self, step: Step) -> Iterator[str]:
        (whole,), out = step.inputs, step.output
        view = f"%{out.name}" + (".view" if self.kind == "memref" else "")
        line, type = self.window(view, whole, out, int(whole.shape[0]) - int(out.shape[0]))
        yield line
        if self.kind == "memref":
            yield from self.fresh(f"%{out.name}", step)
            yield f"memref.copy {view}, %{out.name} : {type} to {self.type(out)}"

    def concat(self, step: Step) -> Iterator[str]:
        out, row = step.output, 0
        if self.kind == "tensor":
            types = f"({self.types(step.inputs)}) -> {self.type(out)}"
            yield f"%{out.name} = tensor.concat dim(0) {_names(step.inputs, '%')} : {types}"
            return
        yield from self.fresh(f"%{out.name}", step)
        for part in step.inputs:
            line, type = self.window(f"%{out.name}.{row}", out, part, row)
            yield line
            yield f"memref.copy %{part.name}, %{out.name}.{row} : {self.type(part)} to {type}"
            row += int(part.shape[0])

    def reshape(self, step: Step) -> Iterator[str]:
        (x,), out = step.inputs, step.output
        name, flat = f"%{out.name}", f"{self.kind}<{int(x.shape[0]) * x.shape[1]}xf32>"
        yield (
            f"{name}.flat = {self.kind}.collapse_shape %{x.name} [[0, 1]]"
            f" : {self.type(x)} into {flat}"
        )
        yield (
            f"{name} = {self.kind}.expand_shape {name}.flat [[0, 1]] output_shape {list(out.shape)}"
            f" : {flat} into {self.type(out)}"
        )

    def call(self, step: Step) -> Iterator[str]:
        name, type = step.output.name, self.type(step.output)
        yield f"%{name} = call @make_{name}({_names(step.inputs, '%')}) : ({type}) -> {type}"

    def data(self, matrix: Matrix) -> str:
        return f'dense<"0x{contents(matrix).tobytes().hex()}">'

    def constant(self, step: Step) -> Iterator[str]:
        out = step.output
        if self.kind == "tensor":
            yield f"%{out.name} = arith.constant {self.data(out)} : {self.type(out)}"
        else:
            yield f"%{out.name} = memref.get_global @{out.name} : {self.type(out)}"

    def function(self, name: str, program: Program) -> Iterator[str]:
        parameters = ", ".join(f"%{it.name}: {self.type(it)}" for it in program.arguments)
        yield f"func.func {name}({parameters}) -> ({self.types(program.results)}) {{"
        yield "%c0 = arith.constant 0 : index"
        for step in program.steps:
            yield from getattr(self, step.op, self.structured)(step)
        yield f"return {_names(program.results, '%')} : {self.types(program.results)} }}"

    def __call__(self, program: Program) -> str:
        lines = list(self.function("@main", program))
        for step in program.steps:
            out, x = step.output, step.inputs
            if step.op == "call":
                square = Program([*x], [Step("multiply", x * 2, out)], [out])
                lines += self.function(f"private @make_{out.name}", square)
            elif step.op == "constant" and self.kind == "memref":
                value = f"{self.type(out)} = {self.data(out)}"
                lines.append(f"memref.global constant @{out.name} : {value}")
        return "\n".join(lines) + "\n"


def _onnx(program: Program) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    def declared(matrices: list[Matrix]) -> list[Any]:
        return [helper.make_tensor_value_info(m.name, TensorProto.FLOAT, m.shape) for m in matrices]

    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("own", 1)]
    nodes, data, functions = [], {}, []
    for step in program.steps:
        out, inputs = step.output, [matrix.name for matrix in step.inputs]
        op = {"multiply": "Mul", "matmul": "MatMul"}.get(step.op, step.op.title())
        settings: dict[str, Any] = {"axis": 0} if op == "Concat" else {}
        if op == "Constant":
            data[out.name] = contents(out)
            continue
        if op == "Call":
            op, settings = f"make_{out.name}", {"domain": "own"}
            square = [helper.make_node("Mul", ["x", "x"], ["y"])]
            functions.append(helper.make_function("own", op, ["x"], ["y"], square, opsets[:1]))
        lists: list[Any] = [out.shape] if op == "Reshape" else []
        for numbers in [[-int(out.shape[0])], [2**62]] if op == "Slice" else lists:
            inputs.append(f"{out.name}.{len(inputs)}")
            data[inputs[-1]] = np.array(numbers, np.int64)
        nodes.append(helper.make_node(op, inputs, [out.name], **settings))
    tensors = [numpy_helper.from_array(array, name) for name, array in data.items()]
    ends = declared(program.arguments), declared(program.results)
    graph = helper.make_graph(nodes, "main", *ends, tensors)
    model = helper.make_model(graph, opset_imports=opsets, functions=functions)
    return bytes(model.SerializeToString())


class FrontEnd(NamedTuple):
    suffix: str
    spell: Callable[[Program], str | bytes]

    def can_spell(self, program: Program) -> bool:
        return self.suffix != ".toy" or not (
            any(map(_is_symbolic, program.arguments))
            or any(step.op in ("softmax", "slice", "concat") for step in program.steps)
        )


FRONT_ENDS = {
    "Toy": FrontEnd(".toy", _toy),
    "tensors": FrontEnd(".mlir", _Mlir("tensor")),
    "memrefs": FrontEnd(".mlir", _Mlir("memref")),
    "Python": FrontEnd(".py", _python),
    "ONNX": FrontEnd(".onnx", _onnx),
}

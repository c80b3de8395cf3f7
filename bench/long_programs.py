"""Programs of any length, as lists of steps on matrices, which bench/spellings.py writes down."""

from collections.abc import Callable
from dataclasses import dataclass, field

# The rows may be a symbol.
Shape = tuple[int | str, int]
SIDE = 16
SQUARE: Shape = (SIDE, SIDE)


@dataclass(frozen=True)
class Matrix:
    name: str
    shape: Shape


@dataclass(frozen=True)
class Step:
    """`op` is constant, add, multiply, matmul, transpose, softmax, reshape, slice, concat or call.

    A slice takes the last rows, and a call is of a function of its own, which squares.
    """

    op: str
    inputs: tuple[Matrix, ...]
    output: Matrix


@dataclass
class Program:
    arguments: list[Matrix] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    results: list[Matrix] = field(default_factory=list)

    def argument(self, shape: Shape = SQUARE) -> Matrix:
        self.arguments.append(Matrix(f"a{len(self.arguments)}", shape))
        return self.arguments[-1]

    def __call__(self, op: str, *inputs: Matrix, shape: Shape | None = None) -> Matrix:
        self.steps.append(Step(op, inputs, Matrix(f"v{len(self.steps)}", shape or inputs[0].shape)))
        return self.steps[-1].output


def chain(p: Program, n: int) -> list[Matrix]:
    x = y = p.argument()
    for step in range(n):
        y = p("add" if step % 2 else "multiply", y, x)
    return [y]


def _layers(p: Program, widths: list[int]) -> list[Matrix]:
    x = p.argument()
    for width in widths:
        x = p("matmul", x, p("constant", shape=(x.shape[1], width)), shape=(SIDE, width))
        x = p("multiply", x, x)
    return [x]


def equal_layers(p: Program, n: int) -> list[Matrix]:
    return _layers(p, [SIDE] * n)


def unequal_layers(p: Program, n: int) -> list[Matrix]:
    """No two are alike, and the later ones are no wider."""
    return _layers(p, [SIDE * (1 + (i // 32 if i % 2 else i // 2 % 16)) for i in range(n)])


def attention(p: Program, n: int) -> list[Matrix]:
    x = p.argument()
    for _ in range(n):
        x = p("matmul", p("softmax", p("matmul", x, p("transpose", x))), x)
    return [x]


def softmaxes(p: Program, n: int) -> list[Matrix]:
    """Their one row is too long for its passes to stay in one kernel."""
    x = p.argument((1, 1 << 14))
    for _ in range(n):
        x = p("softmax", x)
    return [x]


def many_results(p: Program, n: int) -> list[Matrix]:
    x = p.argument()
    return [p("add", x, p.argument()) for _ in range(n)]


def many_arguments(p: Program, n: int) -> list[Matrix]:
    total = p.argument()
    for _ in range(n):
        total = p("add", total, p.argument())
    return [total]


def many_constants(p: Program, n: int) -> list[Matrix]:
    total = p.argument()
    for _ in range(n):
        total = p("add", total, p("constant", shape=SQUARE))
    return [total]


def many_functions(p: Program, n: int) -> list[Matrix]:
    x = p.argument()
    for _ in range(n):
        x = p("call", x)
    return [x]


def diamonds(p: Program, n: int) -> list[Matrix]:
    x = p.argument()
    for _ in range(n):
        x = p("add", p("multiply", x, x), p("transpose", x))
    return [x]


def skips(p: Program, n: int) -> list[Matrix]:
    """As in a U-Net, all that is computed on the way down is needed on the way up."""
    kept = [weights := p.argument()]
    for _ in range(n):
        kept.append(p("matmul", kept[-1], weights))
    x = kept.pop()
    while kept:
        x = p("add", p("matmul", x, weights), kept.pop())
    return [x]


def views(p: Program, n: int) -> list[Matrix]:
    """Each has one row less than the one before, and only the last is used."""
    x = p.argument((n + SIDE, SIDE))
    for rows in reversed(range(SIDE, n + SIDE)):
        x = p("transpose", p("transpose", x, shape=(SIDE, rows + 1)), shape=x.shape)
        x = p("slice", x, shape=(rows, SIDE))
    return [p("add", x, x)]


def used_views(p: Program, n: int) -> list[Matrix]:
    x = total = p.argument()
    for _ in range(n):
        x = p("transpose", x)
        total = p("add", p("matmul", total, total), x)
    return [total]


def reshapes(p: Program, n: int) -> list[Matrix]:
    x = total = p.argument()
    for _ in range(n):
        x = p("reshape", p("reshape", x, shape=(SIDE // 2, SIDE * 2)), shape=SQUARE)
        total = p("add", total, x)
    return [total]


def sliding_window(p: Program, n: int) -> list[Matrix]:
    x, row = p.argument(), p.argument((1, SIDE))
    for _ in range(n):
        x = p("concat", p("slice", x, shape=(SIDE - 1, SIDE)), row, shape=SQUARE)
    return [x]


def wide_concat(p: Program, n: int) -> list[Matrix]:
    parts = [p.argument() for _ in range(n)]
    return [p("concat", *parts, shape=(n * SIDE, SIDE))]


def one_symbol(p: Program, n: int) -> list[Matrix]:
    """In MLIR each argument starts with a symbol of its own."""
    x, weights = p.argument(("rows", SIDE)), p.argument()
    for _ in range(n):
        x = p("add", p("matmul", x, weights), p.argument(("rows", SIDE)))
    return [x]


def many_symbols(p: Program, n: int) -> list[Matrix]:
    inputs = [p.argument((f"rows{index}", SIDE)) for index in range(n)]
    return [p("add", x, x) for x in inputs]


Form = Callable[[Program, int], list[Matrix]]
# Each with its shorter length.
FORMS: dict[Form, int] = {
    chain: 1000,
    equal_layers: 200,
    unequal_layers: 10,
    attention: 50,
    softmaxes: 30,
    many_results: 200,
    many_arguments: 500,
    many_constants: 300,
    many_functions: 500,
    diamonds: 200,
    skips: 200,
    views: 300,
    used_views: 200,
    reshapes: 300,
    sliding_window: 200,
    wide_concat: 30,
    one_symbol: 200,
    many_symbols: 20,
}


def build(form: Form, length: int) -> Program:
    program = Program()
    program.results = form(program, length)
    return program

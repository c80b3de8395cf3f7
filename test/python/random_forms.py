"""The expressions that random programs are made of.

In each, {x} and {y} are arrays, {axis} is one of x's axes, {size} is its size as Python source,
{small} is a number from 1 to 3, and {signed} one from -3 to 3.
"""


def rounded(*forms):
    """These round to their type. The oracle, which holds float64, has to be told so."""
    return [f"xp.astype({form}, tw.{{dtype}})" for form in forms]


# These keep floats of moderate size, so that the tolerance stays tight.
UNARY = [
    "-{x}",
    "abs({x})",
    "{x} * 3",
    "{x} + 1",
    "xp.maximum({x}, 1)",
    "xp.square({x})",
    "xp.nn.relu({x})",
    "xp.clip({x}, 1, 5)",
    "xp.sign({x}) * xp.positive({x})",
    "xp.real({x}) + xp.imag(xp.conj({x}))",
    "xp.where(xp.logical_xor({x} >= 1, xp.logical_not({x} <= 2)), {x}, xp.ones_like({x}))",
    "xp.where(xp.isin({x}, [1, 2]), xp.zeros_like({x}), xp.full_like({x}, 2) ** 3 + {x})",
]
FLOAT_UNARY = [
    *[f"xp.{name}(-abs({{x}}))" for name in ("exp", "exp2", "expm1")],
    *[f"xp.{name}(abs({{x}}) + 1)" for name in ("log", "log2", "log10", "log1p")],
    *[f"xp.{name}(abs({{x}}) + 1.5)" for name in ("sqrt", "rsqrt", "reciprocal", "acosh")],
    *[f"xp.{name}({{x}})" for name in ("tanh", "erf", "erfc", "sin", "cos", "atan", "asinh")],
    *[f"xp.{name}({{x}})" for name in ("cbrt", "floor", "ceil", "trunc", "round")],
    *[
        f"xp.{name}(xp.clip({{x}}, -0.75, 0.75))"
        for name in ("tan", "asin", "acos", "atanh", "sinh", "cosh")
    ],
    "(abs({x}) + 0.5) ** 0.75",
    "{x} / 4",
    "xp.where(xp.isfinite({x}) & ~xp.isnan({x}) & ~xp.isinf({x}) | xp.signbit({x}), {x}, 0)",
    *rounded("xp.nn.gelu({x})", "xp.nn.gelu({x}, 'tanh')", "xp.nn.sigmoid({x})", "xp.nn.silu({x})"),
]
INTEGER_UNARY = ["~{x}", "{x} << {small}", "{x} >> {small}"]

BINARY = [
    "{x} + {y}",
    "{x} - {y}",
    "{x} * {y}",
    "xp.maximum({x}, {y})",
    "xp.minimum({x}, {y})",
    "xp.where({x} > {y}, {x}, {y} * 2)",
    "xp.where(xp.logical_or({x} == {y}, xp.logical_and({x} != 1, {y} < 1)), {x}, {y})",
    "xp.add(*xp.broadcast_arrays({x}, {y}))",
]
FLOAT_BINARY = [
    "{x} / (abs({y}) + 1)",
    "xp.copysign({x}, {y})",
    "xp.atan2({x}, abs({y}) + 1)",
    *rounded("xp.hypot({x}, {y})", "xp.logaddexp(abs({x}), {y})"),
]
INTEGER_BINARY = ["{x} // {y}", "{x} % {y}", "{x} ^ {y}", "{x} & {y}", "{x} | {y}"]

# The rest need an axis, and no empty one.
MOVEMENTS = [
    *["{x}[{before}{small}:]", "{x}[{before}:-{small}]", "{x}[{before}::{small} + 1]"] * 2,
    "{x}[{before}::-{small}]",
    "{x}[{before}{size} // 2 :]",
    "{x}[{before}-1]",
    "{x}[{before}[0, -1, 0]]",
    "xp.flip({x}, axis={axis})",
    "xp.moveaxis({x}, {axis}, -1)",
    "xp.swapaxes({x}, 0, {axis})",
    "xp.squeeze(xp.expand_dims({x}, (0, -1)), 0)",
    "xp.broadcast_to({x}, (2, *{x}.shape))",
    *["xp.concat([{x}, -{x}[{before}{small}:]], axis={axis})"] * 2,
    "xp.stack([{x}, {x} * 2], axis={axis})",
    "xp.subtract(*xp.unstack(xp.stack([{x} * 3, {x}], axis=-1), axis=-1))",
    "xp.split({x}, [{small}], axis={axis})[0]",
    "xp.roll({x}, {signed}, axis={axis})",
    "xp.tile({x}, ({small},))",
    "xp.repeat({x}, {small}, axis={axis})",
    "xp.pad({x}, ({small}, 1), constant_values=2)",
    "xp.pad({x}, (0, {small}), mode='reflect')",
]
ALONG_AN_AXIS = [
    *["xp.cumulative_sum({x}, axis={axis}, include_initial={small} == 1)"] * 3,
    "xp.cumulative_prod(xp.sign({x}), axis={axis})",
    "xp.prod(xp.sign({x}), axis={axis})",
    "xp.diff({x}, axis={axis})",
    "xp.sort({x}, axis={axis})",
    "xp.vecdot({x}, {x}, axis={axis})",
    "xp.where(xp.any({x} > 1, axis={axis}, keepdims=True), {x}, 1)",
    "xp.where(xp.all({x} < 2, axis={axis}, keepdims=True), {x}, 1)",
    "xp.take_along_axis({x}, xp.argmin({x}, axis={axis}, keepdims=True), axis={axis})",
    "{x} + xp.astype(xp.arange({x}.shape[-1]) % 5, tw.{dtype})",
    "xp.outer({x}.reshape(-1)[:9], {x}.reshape(-1)[-17:])",
    "xp.meshgrid({x}.reshape(-1)[:9], xp.zeros({small}) + xp.ones({small}))[0]",
    "xp.linalg.cross(xp.stack([{x}, {x} * 2, -{x}], axis=-1), xp.full(3, 2, dtype=tw.{dtype}))",
]
FLOAT_ALONG_AN_AXIS = rounded(
    "xp.var({x}, axis={axis})",
    "xp.std({x}, axis={axis}, keepdims=True)",
    "xp.linalg.vector_norm({x}, axis={axis})",
    *["xp.nn.softmax({x}, axis={axis})", "xp.nn.layer_norm({x}, eps=0.25, axis={axis})"] * 2,
    "xp.nn.log_softmax({x}, axis={axis})",
    "xp.nn.rms_norm({x}, eps=0.25, axis={axis})",
    "{x} * xp.linspace(0, 1, {x}.shape[-1])",
)
# These give int64.
SEARCHES = [
    "xp.argmax({x}, axis={axis})",
    "xp.argmin({x}, axis={axis}, keepdims=True)",
    "xp.argsort({x}, axis={axis}, stable=True)",
    "xp.count_nonzero({x} > 1, axis={axis})",
    "xp.searchsorted(xp.asarray([0, 1, 1, 5, 90]), xp.astype({x}, tw.int32))",
]
ON_MATRICES = [
    "xp.tril({x}, k={signed})",
    "xp.triu({x}, k={signed})",
    "xp.matrix_transpose({x})",
    "xp.linalg.diagonal({x}, offset={signed})",
    "xp.linalg.trace({x})",
    "{x} + xp.astype(xp.eye(*{x}.shape[-2:], k={signed}), tw.{dtype})",
    "xp.einsum('...ij,...kj->...ki', {x}, {x})",
    "xp.einsum('...ij,...ik,...ij->...k', {x}, {x}, xp.sign({x}))",
    "xp.tensordot({x}, {x}, axes=([-1, -2], [-1, -2]))",
]
POOLS = [
    "xp.nn.max_pool2d({x}, {window}, ceil_mode={small} == 1)",
    *rounded("xp.nn.avg_pool2d({x}, {window}, count_include_pad={small} == 1)"),
]

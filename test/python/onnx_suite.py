"""Runs the node tests of the `onnx` package through tilewright.onnx_backend.

As a program, it runs them all on the CPU and writes the table in docs/onnx-operators.md.
"""

import functools
import re
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator
from onnx_text import session_of

import tilewright as tw
from tilewright import onnx_backend

PAGE = Path(__file__).parents[2] / "docs" / "onnx-operators.md"
MARKER = "<!-- The rest is written by test/python/onnx_suite.py. -->\n"

# What these tests expect is not what their models define. Each gets another oracle in its place.
DISPUTED = {
    r"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "ONNX Runtime",
    r"logsoftmax_small_log_probability_float(32|64)_.*_expanded(_ver18)?": "ONNX Runtime",
    r"dft_inverse(_opset19)?": "float64",
    r"attention_4d_causal_fp16_expanded": "float64",
}


@functools.cache
def cases():
    with warnings.catch_warnings(action="ignore"):
        return {case.name: case for case in load_model_tests(kind="node")}


def operator_of(case):
    """An expanded test spells its operator out as others, and counts for the one that it spells."""
    return cases().get(case.name.partition("_expanded")[0], case).model.graph.node[-1].op_type


def oracle_of(case, device="cpu"):
    if device != "cpu" and re.fullmatch(r"test_attention_4d(_causal)?_fp16(_expanded)?", case.name):
        return "float64"
    return next(
        (DISPUTED[name] for name in DISPUTED if re.fullmatch(f"test_{name}", case.name)), None
    )


def arrays(values):
    return [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in values]


def expected_outputs(case, oracle, inputs, given):
    if oracle == "ONNX Runtime":
        return session_of(case.model).run(None, {"x": inputs[0]})
    if oracle == "float64":
        exact = cases()[case.name.removesuffix("_expanded")].model
        wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in inputs]
        feeds = {value.name: x for value, x in zip(exact.graph.input, wide, strict=True)}
        return [ReferenceEvaluator(exact).run(None, feeds)[0].astype(given[0].dtype)]
    return given


def run(case, device="cpu", **options):
    """Returns why the case is refused, or None if it passes. Anything else is an exception."""
    try:
        prepared = onnx_backend.prepare(case.model, device, cache=False, **options)
        for inputs, outputs in case.data_sets:
            results = prepared.run(arrays(inputs))
            expected = expected_outputs(
                case, oracle_of(case, device), arrays(inputs), arrays(outputs)
            )
            Runner.assert_similar_outputs(expected, results, case.rtol, case.atol)
    except tw.UnsupportedError as error:
        return str(error)
    return None


def refusal(case):
    """What `run` returns if it finds no fault. It stops before code is generated."""
    with mock.patch("tilewright._module.Source.compile", side_effect=StopIteration):
        try:
            return run(case)
        except StopIteration:
            return None


def summary_of(messages):
    """The causes, without the places and names that differ from test to test."""
    causes = {re.sub(r".*(\): |': |error: )", "", text.splitlines()[0]) for text in messages}
    causes = {re.sub(r"the elements of '.*'", "a computed value", cause) for cause in causes}
    causes = {re.sub(r"the model needs .*: (.*)", r"no \1", cause) for cause in causes}
    causes = {
        re.sub(r"^it is (not )?a .*", "sequences or optionals as inputs or outputs", c)
        for c in causes
    }
    types = {cause.split()[3] for cause in causes if cause.startswith("the element type")}
    others = sorted(cause for cause in causes if not cause.startswith("the element type"))
    return "; ".join([f"no {', '.join(sorted(types))}"] * bool(types) + others)


def page_for(outcome):
    """The page, with the table for what `outcome`, which is `run` or `refusal`, gives."""
    counts, refusals = defaultdict(Counter), defaultdict(list)
    for case in cases().values():
        message = outcome(case)
        column = "Refused" if message else "Disputed" if oracle_of(case) else "Passed"
        for operator in (operator_of(case), "**All**"):
            counts[operator][column] += 1
        refusals[operator_of(case)] += [message] if message else []
    columns = ["Passed", "Disputed", "Refused"]
    rows = [["Operator", *columns, "Why refused"], ["---", *["--:"] * 3, "---"]]
    for operator in sorted(counts, key=str.lower):
        numbers = [str(counts[operator][column] or "") for column in columns]
        rows.append([operator, *numbers, summary_of(refusals[operator])])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    text = PAGE.read_text().partition(MARKER)[0]
    return f"{text}{MARKER}\nThe tests are those of `onnx` {onnx.__version__}.\n\n{table}"


if __name__ == "__main__":
    PAGE.write_text(page_for(run))

"""PyTorch's models under torch.compile: with our back end, with Inductor, and in eager mode."""

import functools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import tilewright as tw
from bench import families, models
from bench.machines import Cpu
from bench.measure import Contenders, disagreement, interleaved_medians
from bench.models import Case
from bench.processes import ProcessFailed, in_fresh_process
from bench.report import OURS, Row, describe

EAGER, INDUCTOR = "torch", "torch.compile"
PEERS = {"pytorch": (EAGER, INDUCTOR), "pytorch-compile": (INDUCTOR,)}
SECONDS_FOR_A_PROCESS = 900


@dataclass(frozen=True)
class Setup:
    """Without a case, it is two layers so small that only the cost of a call shows."""

    case: Case | None
    is_frozen: bool = False

    @property
    def name(self) -> str:
        return (self.case.name if self.case else "tiny") + " frozen" * self.is_frozen

    def load(self) -> tuple[Any, tuple[Any, ...]]:
        import torch
        from torch import nn

        torch.set_num_threads(tw.thread_count())
        torch.set_grad_enabled(False)
        torch.compiler.reset()
        if self.case is None:
            return nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8)), (torch.ones(1, 8),)
        inputs = tuple(map(torch.tensor, self.case.inputs().values()))
        return models.torch_model(self.case.model), inputs


def draw(seed: int | None) -> list[Setup]:
    cases = [case for case in families.draw_models(seed) if case.model in ("minilm", "resnet18")]
    return [Setup(None), *(Setup(case, frozen) for frozen in (False, True) for case in cases)]


def _first_call(
    system: str, setup: Setup, model: Any, inputs: Any
) -> tuple[Callable[..., Any], Any]:
    """The system's form of the model, and its first output."""
    import torch
    from torch._inductor import config

    if system == OURS:
        options = {"freezing": setup.is_frozen}
        model = torch.compile(model, backend="tilewright", dynamic=False, options=options)
    elif system == INDUCTOR:
        model = torch.compile(model, dynamic=False)
    with config.patch(freezing=setup.is_frozen and system == INDUCTOR):
        return model, torch.utils._pytree.tree_leaves(model(*inputs))[0]


def _timed(setup: Setup, peers: list[str], rounds: int) -> Row:
    from torch._inductor.async_compile import shutdown_compile_workers

    row = Row("pytorch", setup.name)
    model, inputs = setup.load()
    _, expected = _first_call(EAGER, setup, model, inputs)
    contenders: Contenders = {}
    for system in (OURS, *peers):
        try:
            function, result = _first_call(system, setup, model, inputs)
            if fault := disagreement(result, expected, "f32"):
                row.failures[system] = fault
            else:
                contenders[system] = function, [inputs]
        except Exception as error:  # a system that is missing or broken must not end the run
            row.failures[system] = describe(error)
    shutdown_compile_workers()
    row.seconds = interleaved_medians(contenders, Cpu(), rounds)
    return row


def _seconds_of_first_call(system: str, setup: Setup, empty_cache: str) -> float:
    """For a fresh process."""
    os.environ |= dict.fromkeys(("TILEWRIGHT_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"), empty_cache)
    model, inputs = setup.load()
    start = time.perf_counter()
    _first_call(system, setup, model, inputs)
    return time.perf_counter() - start


def _compile_times(setup: Setup, peers: list[str]) -> Row:
    row = Row("pytorch-compile", setup.name)
    measure = functools.partial(
        in_fresh_process, _seconds_of_first_call, seconds=SECONDS_FOR_A_PROCESS
    )
    for system in (OURS, *peers):
        try:
            with tempfile.TemporaryDirectory() as cache:
                row.seconds[system] = measure(system, setup, cache)
        except ProcessFailed as error:
            row.failures[system] = str(error)
    return row


def rows(family: str, setups: list[Setup], peers: list[str], rounds: int) -> Iterator[Row]:
    for setup in setups:
        if family == "pytorch":
            yield _timed(setup, peers, rounds)
        elif not setup.is_frozen and (setup.case is None or setup.case.batch == 1):
            yield _compile_times(setup, peers)

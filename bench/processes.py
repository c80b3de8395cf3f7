"""Runs a function in a process of its own."""

import multiprocessing
import re
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench.report import describe


class ProcessFailed(Exception):
    """The function raised, its process died, or it took too long."""


def status_bytes(field: str) -> int:
    """Of this process."""
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])


def _serve(parent: Connection, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    try:
        parent.send(function(*arguments))
    except Exception as error:
        parent.send(ProcessFailed(describe(error)))


def in_fresh_process(function: Callable[..., Any], *arguments: Any, seconds: float) -> Any:
    context = multiprocessing.get_context("spawn")
    answers, parent = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(parent, function, arguments))
    process.start()
    parent.close()
    try:
        answer = answers.recv() if answers.poll(seconds) else ProcessFailed(f"over {seconds} s")
    except EOFError:
        answer = ProcessFailed("its process died")
    finally:
        process.kill()
        process.join()
    if isinstance(answer, ProcessFailed):
        raise answer
    return answer

"""A lock that is free in a forked child, whichever thread of the parent held it."""

import os
import threading
from contextlib import AbstractContextManager
from typing import Any


class ProcessLock:
    def __init__(self) -> None:
        self._by_process: dict[int, AbstractContextManager[Any]] = {}

    def __call__(self) -> AbstractContextManager[Any]:
        """This process's own, for `with`. It is reentrant."""
        return self._by_process.setdefault(os.getpid(), threading.RLock())

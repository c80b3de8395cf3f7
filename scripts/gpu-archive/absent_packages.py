"""A pytest plugin that skips each test file that imports a package which this machine lacks."""

from collections.abc import Iterable
from pathlib import Path

import pytest


class Module(pytest.Module):
    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        try:
            return super().collect()
        except self.CollectError as error:
            if isinstance(absent := error.__cause__, ModuleNotFoundError):
                pytest.skip(f"{self.name} needs {absent.name}", allow_module_level=True)
            raise


def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> Module:
    return Module.from_parent(parent, path=module_path)

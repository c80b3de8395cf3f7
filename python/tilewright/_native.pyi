# The extension module, built from ../src. Only this package uses it.
from typing import Any

def __getattr__(name: str) -> Any: ...

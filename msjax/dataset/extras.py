"""The packages that only some readers and transforms need."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra of msjax installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"This needs {error.name}. Run: pip install 'msjax[{extra}]'", name=module) from error

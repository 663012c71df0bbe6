"""How the layers below get shown in a notebook, without knowing the layer above that does it."""

from importlib import import_module
from typing import Any

modules: dict[str, str] = {}
"""For each role, the module that fills it. The package names them, and none is imported yet."""


def display() -> Any:
    """The module with the progress bars and the views, which is told of each fit."""
    return import_module(modules["display"])

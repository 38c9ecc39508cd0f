"""Imports that wait until a feature needs them."""

from __future__ import annotations

from importlib import import_module
from typing import Any


def import_optional(module: str, needed_by: str, package: str | None = None) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        package = package or module.partition(".")[0]
        raise ImportError(f"{needed_by} needs {package}: run `pip install {package}`.") from error

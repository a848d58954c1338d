"""Imports a library ahead of those that use it, to leave out a part of it that nothing here uses."""

import sys
from contextlib import suppress
from importlib import import_module


def httpx_without_its_command_line() -> None:
    """LangGraph imports httpx. If httpx finds click, it loads a command of its own, with rich and Pygments: 4 MB."""
    if "click" in sys.modules:
        return
    sys.modules["click"] = None  # type: ignore[assignment]  # Python's way to make an import fail
    try:
        with suppress(ImportError):  # a later LangGraph may do without it
            import_module("httpx")
    finally:
        del sys.modules["click"]

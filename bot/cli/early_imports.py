"""Imports some of LangChain's libraries ahead of it, without the optional packages that they load if they find them.

Those are installed for other reasons, and can be imported as usual afterwards.
"""

import sys
from contextlib import suppress
from importlib import import_module

_WITHOUT = {
    "httpx": "click",  # for a command line of its own, with rich and Pygments
    "requests": "chardet",  # in place of its usual charset-normalizer, which it loads too
    "langsmith.client": "opentelemetry",  # for LangSmith's tracing, which is switched off
}


def import_without_options() -> None:
    for library, option in _WITHOUT.items():
        if option in sys.modules:
            continue
        sys.modules[option] = None  # type: ignore[assignment]  # Python's way to make an import fail
        try:
            with suppress(ImportError):  # a later LangChain may do without the library
                import_module(library)
        finally:
            del sys.modules[option]

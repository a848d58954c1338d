"""Keeps LangChain from sending conversations to LangSmith because of a variable that was meant for another program."""

import os

import langsmith


def switch_off() -> None:
    """Switches LangSmith tracing off for the whole process."""
    langsmith.configure(enabled=False)
    for name in ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER"):  # with tracing off, either makes every run raise
        os.environ.pop(name, None)

"""The tools that an agent's options add: files, memory and a plan."""

from collections.abc import Awaitable, Callable

from agents.tools.base import Invocation
from agents.turn.events import Context

Act = Callable[[Context, Invocation], Awaitable[str]]
"""Carries out a built-in tool. Raises ToolFailed."""

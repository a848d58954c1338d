"""The `python:` key of a tool: the operator's own function or LangChain tool, run in this process."""

import asyncio
import contextvars
import importlib
import inspect
import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from traceback import walk_tb
from types import ModuleType
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command, interrupt
from pydantic import RootModel, ValidationError
from pydantic_core import to_json

from agents.config_types.errors import did_you_mean
from agents.config_types.values import Text
from agents.tools.base import Declaration, DeclarationError, Invocation, Kind, NoAnswer, Runner, Signature, ToolFailed
from agents.tools.kinds.python.targets import Target, Unfit, target_for
from agents.tools.results.content import text_in
from agents.tools.results.output import capped
from agents.tools.schemas.parameters import check_name
from agents.tools.threads import Threads
from approvals.arguments import WHOLE, Problems
from approvals.types import Arguments

_KEY = ("python",)
_NO_STEERING = "The tool tried to pause or steer the agent, which a tool may not do. To ask people, give it a rule."


class Python(RootModel[Text], Kind):
    """`module:name`, from the installed packages or the file's folder."""

    def signature(self, tool: Declaration) -> Signature:
        target = self._target(tool.folder)
        properties = dict(target.schema.get("properties", {}))
        for name in properties:
            check_name(name, _KEY)
        for name, additions in tool.args.items():
            if name not in properties:
                raise DeclarationError(
                    ("args", name), f"{self.root} has no such argument.{did_you_mean(name, properties)}"
                )
            properties[name] = properties[name] | additions
        required = [name for name in target.schema.get("required", ()) if "default" not in properties.get(name, {})]
        parameters = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        return Signature(parameters, target.description)

    @asynccontextmanager
    async def open(self, tool: Declaration) -> AsyncIterator[Runner]:
        yield _PythonRunner(self._target(tool.folder), Threads(tool.name), tool.read_only)

    def _target(self, folder: Path) -> Target:
        found = load(self.root, folder)
        try:
            return target_for(found)
        except Unfit as error:
            raise DeclarationError(_KEY, f"{self.root} {error}") from None
        except Exception as error:  # its annotations are the operator's code too
            raise DeclarationError(_KEY, f"could not load {self.root}: {type(error).__name__}: {error}") from None


def load(path: str, folder: Path) -> Any:
    """What `module:name` refers to. Raises DeclarationError."""
    if not (match := re.fullmatch(r"(\w+(?:\.\w+)*):(\w+(?:\.\w+)*)", path)):
        raise DeclarationError(_KEY, "expected module:name, like billing:refund for `refund` in billing.py")
    try:
        return reduce(getattr, match[2].split("."), _import(match[1], folder))
    except Unfit as error:
        raise DeclarationError(_KEY, f"{path} {error}") from None
    except (Exception, SystemExit) as error:  # importing runs the operator's code
        raise DeclarationError(_KEY, f"could not load {path}: {type(error).__name__}: {error}") from None


def _import(name: str, folder: Path) -> ModuleType:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that a file named email.py does not replace what Signoff imports
    importlib.invalidate_caches()
    top = name.partition(".")[0]
    local = PathFinder.find_spec(top, [str(folder)])
    if local and local.origin:
        loaded = getattr(importlib.import_module(top), "__file__", None)
        if not loaded or not Path(loaded).samefile(local.origin):
            raise Unfit(f"is hidden by another module named `{top}`; rename yours")
    return importlib.import_module(name)


class _PythonRunner(Runner):
    def __init__(self, target: Target, threads: Threads, read_only: bool) -> None:
        self._target = target
        self._threads = threads
        self._read_only = read_only

    def problems(self, args: Arguments) -> Problems:
        try:
            if self._target.model:
                self._target.model.model_validate(args)
        except ValidationError as error:
            return {str(item["loc"][0]) if item["loc"] else WHOLE: f"{item['msg']}." for item in error.errors()}
        return {}

    async def run(self, invocation: Invocation) -> str:
        try:
            # In an empty context the tool can't reach the graph around it: not its checkpoints, stream or resumes.
            result = await asyncio.create_task(self._call(invocation), context=contextvars.Context())
        except ToolException as error:
            raise ToolFailed(capped(str(error), invocation.max_bytes)) from error
        except (ConnectionError, TimeoutError) as error:
            raise NoAnswer(f"{type(error).__name__}: {error}") from error
        except Exception as error:
            if _is_steering(error):
                raise self._refusal() from error
            raise
        if isinstance(result, Command):
            raise self._refusal()
        if isinstance(result, bytes | bytearray) and result:
            return str(await asyncio.to_thread(text_in, bytes(result), invocation.max_bytes))
        text = capped(_as_text(result), invocation.max_bytes)
        if isinstance(result, ToolMessage) and result.status == "error":
            raise ToolFailed(text)
        return text

    async def _call(self, invocation: Invocation) -> object:
        if self._target.is_async:
            result = self._target.call(invocation)
        else:
            result = await self._threads.run(lambda: self._target.call(invocation))
        try:
            return await result if inspect.isawaitable(result) else result
        except SystemExit as error:
            raise RuntimeError(f"The tool raised {error!r}.") from error

    def _refusal(self) -> Exception:
        """The error for a tool that tried to pause or steer the graph.

        A state-changing call's outcome is then unknown.
        """
        return (ToolFailed if self._read_only else NoAnswer)(_NO_STEERING)


def _is_steering(error: Exception) -> bool:
    """Whether the error comes from a tool's trying to pause or steer the graph.

    With no graph in its context, `interrupt()` fails on the way to raising GraphInterrupt.
    """
    frames = (frame for frame, _ in walk_tb(error.__traceback__))
    return isinstance(error, GraphBubbleUp) or any(frame.f_code is interrupt.__code__ for frame in frames)


def _as_text(result: object) -> str:
    content = result.content if isinstance(result, ToolMessage) else result
    if content is None or (isinstance(content, str) and not content):
        return "Done."
    return content if isinstance(content, str) else to_json(content, fallback=str, bytes_mode="base64").decode()

"""One interface for the two things that a `python:` path may name: a function and a LangChain tool."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from langchain.tools import ToolRuntime
from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId
from langchain_core.utils.json_schema import dereference_refs
from pydantic import BaseModel, Field, create_model

from agents.tools.base import Invocation
from approvals.types import Schema


class Unfit(Exception):
    """The object that a `python:` path names can't serve as a tool. The text says why."""


class Target(ABC):
    description: str
    schema: Schema
    """The arguments' schema, without references, so that the Edit form sees an enum as one."""
    model: type[BaseModel] | None
    """A pydantic model of the arguments, for checks that a JSON Schema can't express."""
    is_async: bool

    @abstractmethod
    def call(self, invocation: Invocation) -> Any:
        """The result, or an awaitable of it if `is_async`."""


def target_for(found: object) -> Target:
    """Wraps a function or a LangChain tool. Raises Unfit for one that can't serve as a tool."""
    if isinstance(found, type) and issubclass(found, BaseTool):
        raise Unfit("is a class; make an instance of it in a module, and name that")
    if isinstance(found, BaseTool):
        return _LangChainTool(found)
    if inspect.isfunction(found) or inspect.ismethod(found):
        return _Function(found)
    raise Unfit(f"is a {type(found).__name__}, not a function or a LangChain tool")


class _Function(Target):
    model: type[BaseModel]

    def __init__(self, function: Callable[..., Any]) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise Unfit("is a generator; a tool returns its result")
        self._function = function
        parameters = inspect.signature(function).parameters
        hints = get_type_hints(function, include_extras=True)
        for name, parameter in parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise Unfit(f"takes `{parameter}`; every argument must be one that is passed by name")
            if name not in hints:
                raise Unfit(f"has no type for its argument `{name}`")
            if _is_injected(hints[name]):
                raise Unfit(f"expects LangChain to inject `{name}`, but is a plain function")
        # Fields get made-up names, since an argument may be called `json` or `copy`, as a model's methods are.
        self._names = {f"field{index}": name for index, name in enumerate(parameters)}
        fields: dict[str, Any] = {
            field: (Annotated[hints[name], Field(alias=name)], _default(parameters[name]))
            for field, name in self._names.items()
        }
        self.model = create_model(function.__name__, **fields)
        self.schema = dereference_refs(self.model.model_json_schema())
        self.description = inspect.getdoc(function) or ""
        self.is_async = inspect.iscoroutinefunction(function)

    def call(self, invocation: Invocation) -> Any:
        values = self.model.model_validate(invocation.args)
        return self._function(**{name: getattr(values, field) for field, name in self._names.items()})


class _LangChainTool(Target):
    def __init__(self, tool: BaseTool) -> None:
        self._tool = tool
        if needed := next(_needed_injections(tool), None):
            raise Unfit(f"needs `{needed}` to be injected; a tool gets its arguments, and nothing of the agent's state")
        shown = tool.tool_call_schema
        self.model = shown if isinstance(shown, type) and issubclass(shown, BaseModel) else None
        if isinstance(shown, dict):
            self.schema = dereference_refs(shown)
        elif self.model is None:
            raise Unfit("describes its arguments with pydantic 1; use pydantic 2")
        elif tool.args_schema is None and hasattr(tool, "func"):  # the old kind, which takes one string
            self.model, self.schema = None, {"properties": tool.args, "required": list(tool.args)}
        else:
            self.schema = dereference_refs(self.model.model_json_schema())
        self.description = tool.description
        # `_run` and `_arun` are what LangChain has a subclass implement. Nothing public says which of them it has.
        overrides_arun = type(tool)._arun is not BaseTool._arun  # noqa: SLF001
        self.is_async = overrides_arun and getattr(tool, "coroutine", True) is not None

    def call(self, invocation: Invocation) -> Any:
        call = ToolCall(type="tool_call", name=self._tool.name, args=dict(invocation.args), id=invocation.key)
        return self._tool.ainvoke(call) if self.is_async else self._tool.invoke(call)


def _needed_injections(tool: BaseTool) -> Iterator[str]:
    """The injected arguments that have no default, other than the call's id."""
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run  # noqa: SLF001
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        hint = parameter.annotation
        if parameter.default is parameter.empty and _is_injected(hint) and not _marked(hint, InjectedToolCallId):
            yield name
    for name, field in getattr(tool.args_schema, "model_fields", {}).items():
        hint = field.rebuild_annotation()
        if field.is_required() and _is_injected(hint) and not _marked(hint, InjectedToolCallId):
            yield name


def _is_injected(hint: Any) -> bool:
    return ToolRuntime in (hint, get_origin(hint)) or _marked(hint, InjectedToolArg)


def _marked(hint: Any, marker: type) -> bool:
    marks = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
    return any(issubclass(mark if isinstance(mark, type) else type(mark), marker) for mark in marks)


def _default(parameter: inspect.Parameter) -> Any:
    return ... if parameter.default is parameter.empty else parameter.default

"""The `command:` section of a tool, and the programs that it runs."""

import asyncio
import logging
import os
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ModelWrapValidatorHandler, PrivateAttr, StringConstraints, TypeAdapter, model_validator

from agents.config_types.section import Section
from agents.config_types.values import Text
from agents.secrets import in_url
from agents.tools.base import Declaration, FailedAtWork, Invocation, Kind, NoAnswer, Runner, ToolFailed
from agents.tools.credentials import credentials_among
from agents.tools.identity import ANYONE
from agents.tools.kinds.command.line import CommandLine
from agents.tools.kinds.command.process import Finished, run_process
from agents.tools.results.content import text_in
from agents.tools.results.masking import Mask
from agents.tools.templates import KeyPath, Word, from_environment
from approvals.arguments import Problems, describe
from approvals.types import Arguments

log = logging.getLogger(__name__)

Words = Annotated[list[Word], Field(min_length=1)]
Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Command(Section, Kind):
    """Written either in full, or as the list `run` alone."""

    run: Words
    """The program and its arguments. No shell reads them."""
    env: dict[Variable, Word] = {}
    """The program's whole environment, beside PATH."""
    cwd: Text = "."
    """The working folder, from where the file is."""

    _path: KeyPath = PrivateAttr(("command", "run"))

    @model_validator(mode="wrap")
    @classmethod
    def _from_a_list(cls, value: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(value, str):
            raise ValueError(
                "expected a list with one item for each word, like [kubectl, get, pods]. No shell is used."
            )
        if not isinstance(value, list):
            return validate(value)
        command = validate({"run": TypeAdapter(Words).validate_python(value)})
        command._path = ("command",)  # noqa: SLF001
        return command

    def signature(self, tool: Declaration) -> None:
        CommandLine(self.run, self.env, tool, self._path)

    def unsent(self, tool: Declaration) -> list[str]:
        used = CommandLine(self.run, self.env, tool, self._path).names
        return [name for name in tool.args if name not in used]

    def credentials(self) -> Iterator[str]:
        yield from credentials_among(self.env.items())
        for before, word in zip(self.run, self.run[1:], strict=False):
            yield from in_url(word)
            if from_environment(word):
                option = word.partition("=")[0] if word.startswith("-") else before
                yield from credentials_among([(option, word)] if option.startswith("-") else [])

    async def find_program(self, folder: Path) -> str | None:
        where = str(folder / self.cwd / self.run[0]) if "/" in self.run[0] else self.run[0]
        path = self.env.get("PATH", os.environ.get("PATH", os.defpath))
        return await asyncio.to_thread(shutil.which, where, path=path)

    @asynccontextmanager
    async def open(self, tool: Declaration) -> AsyncIterator[Runner]:
        cwd, path = tool.folder / self.cwd, os.environ.get("PATH", os.defpath)
        # Not an error: the file is also checked, and the other tools used, on machines that lack the program.
        if not await self.find_program(tool.folder):
            log.warning("Tool %s will fail until its program, %r, is installed and executable", tool.name, self.run[0])
        yield _CommandRunner(CommandLine(self.run, self.env, tool, self._path), cwd, path, tool.read_only)


class _CommandRunner(Runner):
    ends_on_stop = True
    applies_mask = True

    def __init__(self, line: CommandLine, cwd: Path, search_path: str, read_only: bool) -> None:
        self._line = line
        self._cwd = cwd
        self._search_path = search_path
        self._read_only = read_only

    def problems(self, args: Arguments) -> Problems:
        return self._line.problems(ANYONE | args)

    async def run(self, invocation: Invocation) -> str:
        if found := self.problems(invocation.values):
            raise ToolFailed(describe(found))
        argv = self._line.argv(invocation.values)
        env = {"PATH": self._search_path, **self._line.env(invocation.values)}
        try:
            finished = await run_process(
                argv,
                env=env,
                cwd=self._cwd,
                max_bytes=invocation.max_bytes,
                end_when_full=self._read_only,
                so_far=invocation.so_far,
                read=text_in,
            )
        except OSError as error:
            raise ToolFailed(f"Could not start {argv[0]}: {error}") from error
        report = await asyncio.to_thread(_report, finished, invocation.mask)
        if not finished.code:
            return report
        killed_at_work = finished.code < 0 and not self._read_only
        raise (NoAnswer if killed_at_work else FailedAtWork)(report)


def _report(finished: Finished, mask: Mask) -> str:
    if finished.code is None:
        ending = "Ended early, because it wrote more than the tool reads."
    else:
        ending = f"Exit code {finished.code}." if finished.code >= 0 else f"Killed by signal {-finished.code}."
    outputs = {"stdout": mask.text(finished.stdout), "stderr": mask.text(finished.stderr)}
    return "\n".join([ending, *(f"{name}:\n{text.rstrip()}" for name, text in outputs.items() if text.strip())])

"""The parts of `signoff.yaml` that say where the team's code runs, and what it must reach."""

from datetime import timedelta
from typing import Annotated

from pydantic import ByteSize, Field, field_validator

from agents.config_types.section import Section
from agents.config_types.values import Duration, Text

WORKSPACE = "{workspace}"
_LEAST_MEMORY = 64 * 2**20


class SandboxSettings(Section):
    command: list[Text] | None = None
    """A runner in place of bubblewrap. It must run the words added to it in the folder `{workspace}`."""
    python: Text | None = None
    """The interpreter whose environment holds the checkers and the packages. By default, Signoff's own."""
    packages: list[str] = []
    """What the engineer is told that it may import, beside the standard library."""
    timeout: Duration = timedelta(minutes=2)
    """For one run of one checker."""
    memory: ByteSize = ByteSize(2**30)
    """For one run of one checker, like `512MiB` or `2GiB`."""
    max_output: ByteSize = ByteSize(20_000)
    """How much is kept of what a run prints, like `20KB`."""

    @field_validator("command")
    @classmethod
    def _takes_the_workspace(cls, words: list[str] | None) -> list[str] | None:
        if words is not None and not any(WORKSPACE in word for word in words[1:]):
            raise ValueError(f"must name a program, and pass it {WORKSPACE}: the folder that holds the code.")
        if any("\0" in word for word in words or ()):
            raise ValueError("a program can't be given a NUL character.")
        return words

    @field_validator("python")
    @classmethod
    def _names_a_program(cls, python: str | None) -> str | None:
        if python is not None and (not python or "\0" in python or ("/" in python and not python.startswith("/"))):
            raise ValueError("expected an absolute path, or a name on PATH like python3.")
        return python

    @field_validator("packages")
    @classmethod
    def _are_import_names(cls, names: list[str]) -> list[str]:
        for name in names:
            if not name.isidentifier():
                raise ValueError(f"{name!r} is not a name to import. For python-dateutil, write dateutil.")
        return names

    @field_validator("memory")
    @classmethod
    def _is_enough_to_start(cls, memory: ByteSize) -> ByteSize:
        if not _LEAST_MEMORY <= memory <= 2**40:
            raise ValueError("must be between 64MiB and 1TiB. A number without a unit counts bytes.")
        return memory

    @field_validator("max_output")
    @classmethod
    def _suits_a_prompt(cls, size: ByteSize) -> ByteSize:
        if not 1_000 <= size <= 1_000_000:
            raise ValueError("must be between 1KB and 1MB. A number without a unit counts bytes.")
        return size


class GateSettings(Section):
    coverage: Annotated[float, Field(strict=True, ge=0, le=100)] = 80
    """The least share of the statements in `src/` that the tests must run, in percent."""
    complexity: Annotated[int, Field(strict=True, ge=1)] = 10
    """The highest cyclomatic complexity of a function in `src/`."""
    security: bool = False
    """Whether bandit must find nothing of medium or high severity."""

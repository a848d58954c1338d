"""What every kind of tool provides, and how it reports a fault."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Protocol

from agents.tools.results.masking import Mask
from approvals.arguments import Problems, problems
from approvals.types import Arguments, Preview, Schema, Terms


class ToolFailed(Exception):
    """The call definitely failed. The exception's text is shown to people and to the model."""


class FailedAtWork(ToolFailed):
    """The tool ran and reported an error. It may have done some of its work first, so running totals count the call."""


class NotReached(ToolFailed):
    """A temporary failure in which nothing happened: the connection was refused, or the service said to retry."""


class PreviewOutdated(ToolFailed):
    """The call did not do what its preview had shown, and was undone. People who approved it are asked again."""


class NoAnswer(Exception):
    """A temporary failure after the request was sent, so the call may have taken effect."""


class TokenSource(Protocol):
    """The OAuth connection that a tool logs in with."""

    async def token(self, rejected: str | None = None) -> str:
        """A current access token, and another than `rejected`, which the service has just refused.

        Empty for an MCP server that has not asked for a login. Raises NotReached while no token can be had, and
        ToolFailed if an operator must act, as after a login has lapsed.
        """


@dataclass(frozen=True)
class Invocation:
    args: Arguments
    key: str
    """The ledger's key for this call: 32 hex digits, fit to be an idempotency key."""
    max_bytes: int
    """The most bytes that the runner may read. Its result must say so when there was more."""
    so_far: list[Callable[[], str]] = field(default_factory=list)
    """A runner may add a way to read its output so far, for the report of a call that is cut off."""
    identity: Mapping[str, str] = field(default_factory=dict)
    """Who asked and who approved, by the names in `agents.tools.identity`."""
    connection: TokenSource | None = None
    mask: Mask = field(default_factory=Mask)
    dry_run: bool = False
    """The runner must change nothing, and report what the call would do."""
    preview: Preview | None = None
    """The preview that the call was cleared on."""
    before_sending: Callable[[], Awaitable[None]] | None = None
    """Raises ClaimLost if the call has passed to another worker. It is awaited before `run`. A runner that connects
    first can await it again."""

    @property
    def values(self) -> Arguments:
        """What templates are filled from."""
        return {**self.args, **self.identity}

    @contextmanager
    def masking_errors(self) -> Iterator[None]:
        """Applies the tool's `mask` to errors raised inside, since they may quote what the service said."""
        try:
            yield
        except (ToolFailed, NoAnswer) as error:
            if self.mask:
                raise type(error)(self.mask.text(str(error))) from None
            raise


class Runner(ABC):
    """Carries out one tool's calls. Time-outs (by cancellation), retries and masking are applied around it."""

    built_in: ClassVar[bool] = False
    """Whether this is Signoff's own code on its own tables, which has no timeout and may pause or fail the job."""
    ends_on_stop: ClassVar[bool] = False
    """Whether Stop cancels a state-changing call that is under way. Otherwise it finishes, so its outcome is known."""
    applies_mask: ClassVar[bool] = False
    """Whether it masks what its service said, in results and errors, itself. Otherwise all of its text is masked."""

    slots: asyncio.Semaphore | None = None
    """Limits how many calls run at once. The time-out of a call starts when it has its slot."""

    def problems(self, args: Arguments) -> Problems:
        """What is wrong with arguments that fit the schema. Checked before anyone is asked, and in the Edit form."""
        return {}

    @abstractmethod
    async def run(self, invocation: Invocation) -> str:
        """Runs the call, and returns its result as text. Raises ToolFailed, NotReached or NoAnswer."""


@dataclass(frozen=True)
class Declaration:
    """What signoff.yaml says about a tool, apart from the section of its kind."""

    name: str
    args: Mapping[str, Schema]
    read_only: bool
    timeout: float
    folder: Path
    """The folder of signoff.yaml, where relative paths start."""
    mask: Mask = field(default_factory=Mask)

    @property
    def for_approver(self) -> list[str]:
        """The arguments that are marked as shown on the card and sent nowhere."""
        return [name for name, schema in self.args.items() if schema.get("for_approver")]


class DeclarationError(Exception):
    """A mistake in a tool's entry. `path` leads from the entry to the key at fault."""

    def __init__(self, path: tuple[str | int, ...], message: str) -> None:
        super().__init__(message)
        self.path = path


@dataclass(frozen=True)
class Signature:
    """The arguments and description that a kind brings along, when the operator does not write them."""

    parameters: Schema
    description: str
    read_only: bool = False


class Kind(ABC):
    """The section of a tool's entry that says how it runs, such as `http:`."""

    @property
    def connection_name(self) -> str | None:
        """The entry of `connections` that this section logs in with."""
        return getattr(self, "connection", None)

    def signature(self, tool: Declaration) -> Signature | None:
        """Checks the entry, offline. None means that the tool's arguments are those in `args`.

        Raises DeclarationError.
        """
        return None

    def unsent(self, tool: Declaration) -> list[str]:
        """The tool's arguments that this section does not send anywhere."""
        return []

    def credentials(self) -> Iterable[str]:
        """The values in this section that hold credentials.

        Of a value that uses `${NAME}`, what came from the environment is masked. Any other is masked whole.
        """
        return ()

    @abstractmethod
    def open(self, tool: Declaration) -> AbstractAsyncContextManager[Runner]:
        """Opens the tool's runner, as a context manager. Entering it connects to nothing."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Schema
    read_only: bool
    timeout: float
    max_bytes: int
    runner: Runner
    rank: int = 0
    """When an agent has too many tools, the highest ranks are left out. A tool named in signoff.yaml has rank 0."""
    pattern: str = ""
    """For an MCP server's tool whose entry is a pattern, that entry's name."""
    question_terms: Terms | None = None
    """Set for the tool that never runs, because its result is the requester's answer to its arguments."""
    connection: TokenSource | None = None
    mask: Mask = field(default_factory=Mask)
    dry_run: bool = False
    """Set for the read-only twin of a tool, which shows on that tool's card what a call would do."""

    def problems(self, args: Arguments) -> Problems:
        """What is wrong with a call's arguments, once they have their defaults: by the schema, or else by its kind."""
        return problems(args, self.parameters) or self.runner.problems(args)

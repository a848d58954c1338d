"""Runs one cleared call, and turns whatever happens into an outcome."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

from agents.secrets import Secrets
from agents.stopping import Stopped, unless_stopped
from agents.tools.base import FailedAtWork, Invocation, NoAnswer, NotReached, PreviewOutdated, Runner, Tool, ToolFailed
from agents.tools.results.output import CUT
from approvals.arguments import describe
from approvals.types import Arguments, Outcome, Preview
from storage.errors import ClaimLost, Draining

log = logging.getLogger(__name__)


async def execute(
    tool: Tool,
    args: Arguments,
    *,
    key: str,
    secrets: Secrets,
    stop: asyncio.Event,
    draining: asyncio.Event | None = None,
    identity: Mapping[str, str] | None = None,
    preview: Preview | None = None,
    before_sending: Callable[[], Awaitable[None]] | None = None,
    retry_delays: Sequence[float] = (0.2, 1.0),
) -> Outcome:
    """A state-changing call is tried once, and is "unknown" unless the tool itself said what happened.

    A read-only call that meets a passing fault is retried after each of `retry_delays`, in seconds.
    Raises Draining, with nothing sent, if `draining` is set while the call waits for a slot. Raises what
    `before_sending` does.
    """
    invocation = Invocation(
        args,
        key,
        tool.max_bytes,
        identity=identity or {},
        connection=tool.connection,
        mask=tool.mask,
        dry_run=tool.dry_run,
        preview=preview,
        before_sending=before_sending,
    )
    outcome = await (
        _built_in(tool, invocation)
        if tool.runner.built_in
        else _in_a_slot(tool, invocation, stop, draining or asyncio.Event(), retry_delays)
    )
    clean = outcome.text.replace("\0", "\ufffd").encode(errors="replace").decode()
    *cut_short, rest = clean.split(CUT)
    return outcome.model_copy(update={"text": CUT.join([*map(secrets.mask_cut, cut_short), secrets.mask(rest)])})


async def _built_in(tool: Tool, invocation: Invocation) -> Outcome:
    try:
        return Outcome(status="ok", text=await tool.runner.run(invocation))
    except ToolFailed as error:
        return Outcome(status="failed", text=str(error))


async def _in_a_slot(
    tool: Tool, invocation: Invocation, stop: asyncio.Event, draining: asyncio.Event, retry_delays: Sequence[float]
) -> Outcome:
    if (slots := tool.runner.slots) is None:
        return await _outcome(tool, invocation, stop, retry_delays)
    async with AsyncExitStack() as held:
        try:
            await unless_stopped(stop, held.enter_async_context(slots), draining)
        except Stopped:
            if not stop.is_set():
                raise Draining from None
            return Outcome(status="failed", text="Stopped before it started.")
        return await _outcome(tool, invocation, stop, retry_delays)


async def _outcome(tool: Tool, invocation: Invocation, stop: asyncio.Event, retry_delays: Sequence[float]) -> Outcome:
    try:
        if found := tool.runner.problems(invocation.args):  # signoff.yaml may have changed since the approval
            raise ToolFailed(describe(found))
        if tool.connection:  # outside the time-out, since it is certain that nothing is sent during this wait
            await tool.connection.token()
        async with asyncio.timeout(tool.timeout):
            if invocation.before_sending:
                await invocation.before_sending()
            attempts = _attempts(tool, invocation, retry_delays if tool.read_only else ())
            may_cancel = tool.read_only or tool.runner.ends_on_stop
            return Outcome(status="ok", text=await (unless_stopped(stop, attempts) if may_cancel else attempts))
    except ToolFailed as error:
        partial = isinstance(error, FailedAtWork) and not tool.read_only
        return Outcome(status="failed", text=str(error), partial=partial, outdated=isinstance(error, PreviewOutdated))
    except ClaimLost:
        raise
    except NoAnswer as error:
        text = str(error)
    except TimeoutError:
        text = f"No answer within {tool.timeout:g} s."
    except Stopped:
        text = "Stopped before it finished."
    except Exception as error:
        log.error("Tool %s broke with %s", tool.name, type(error).__name__, exc_info=not tool.mask)
        text = f"{type(error).__name__}: {tool.mask.text(str(error))}"
    if invocation.so_far and (output := invocation.so_far[-1]().strip()):
        text += f"\nIts output until then:\n{tool.mask.text(output)}"
    return Outcome(status="failed" if tool.read_only else "unknown", text=text)


async def _attempts(tool: Tool, invocation: Invocation, retry_delays: Sequence[float]) -> str:
    if not retry_delays:
        return await _attempt(tool.runner, invocation)
    retrying = AsyncRetrying(
        retry=retry_if_exception_type((NotReached, NoAnswer)),
        wait=wait_chain(*map(wait_fixed, retry_delays)),
        stop=stop_after_attempt(len(retry_delays) + 1),
        reraise=True,
    )
    return await retrying(_attempt, tool.runner, invocation)


async def _attempt(runner: Runner, invocation: Invocation) -> str:
    if runner.applies_mask or not invocation.mask:
        return await runner.run(invocation)
    with invocation.masking_errors():
        return await asyncio.to_thread(invocation.mask.text, await runner.run(invocation))

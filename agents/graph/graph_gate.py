"""What a graph must do around the gate: save its steps before a call, and interrupt itself while the call waits."""

from langgraph.types import interrupt

from agents.gate.gate import Gate, RefusedTool, full_arguments
from agents.graph import provenance
from agents.graph.call_order import CallOrder
from agents.registry.registry import Offer
from agents.tools.base import Tool
from agents.turn import prompts
from agents.turn.events import Context
from approvals.clearance.steps import CallOptions, NotRun, Ran, Wait
from approvals.rules import reasons
from approvals.rules.policy import Policy
from approvals.types import ALL_CHOICES, Arguments, Call, Choice, ReasonRule, Series


class GraphGate:
    def __init__(self, gate: Gate, policy: Policy) -> None:
        self._gate = gate
        self.policy = policy
        self.order = CallOrder(policy)

    async def advance(
        self,
        context: Context,
        key: str,
        agent: str,
        tool: Tool | RefusedTool,
        args: Arguments,
        *,
        choices: tuple[Choice, ...] = ALL_CHOICES,
        repeatable: bool = True,
        series: Series | None = None,
    ) -> Ran | NotRun | Wait:
        """`Gate.advance` for a call of the running turn. Pass the result to `pause`, at once or after asking more."""
        if step := context.advanced.get(key):
            return step
        turn, policy = context.turn, self.policy.of(tool.name)
        wanted = policy.reason or (ReasonRule() if policy.reads("reason") else None)
        given, args = args, full_arguments(tool, args) if isinstance(tool, Tool) else args
        external = isinstance(tool, Tool) and not tool.runner.built_in
        # The call's key comes from the step, so it changes if a crash loses the step. That is safe only for a read.
        if context.save and not (external and policy.never_asks):
            await context.save()
        # Only now, since saving brings the claim's edits of messages up to date.
        evidence = await provenance.evidence(context, args, args.keys() - given.keys(), policy)
        call = Call(
            key=key,
            conversation=context.claim.conversation,
            turn=turn.id,
            agent=agent,
            tool=tool.name,
            args=args,
            requester=turn.requester,
            place=turn.place,
            late=turn.late,
            reason=reasons.choose(wanted, turn.reason, turn.tickets),
            series=series,
            evidence=evidence,
            alerts=turn.alerts if policy.reads("alert") or not policy.read_only else (),  # they may be many
        )
        cannot_ask = prompts.READ_ONLY_FOR_NOW if context.side_run else ""
        options = CallOptions(cannot_ask=cannot_ask, repeatable=repeatable, choices=choices, parent=context.parent)
        advancing = self._gate.advance(context.claim, call, tool, context.report, options)
        changes_state = external and isinstance(tool, Tool) and not tool.read_only
        return await (context.in_flight.run(advancing) if context.in_flight and changes_state else advancing)


def pause(step: Ran | NotRun | Wait) -> Ran | NotRun:
    """Interrupts the graph for a call that waits. A resume value has no authority: the gate reads the decision."""
    while isinstance(step, Wait):
        interrupt({"approval": step.approval.id})
    return step


def tool_named(name: str, offer: Offer) -> Tool | RefusedTool:
    """The offered tool of this name, or a refusal that lists the tools on offer."""
    if tool := offer.tools.get(name):
        return tool
    down = "".join(f" The tools of {server} are unavailable now: {why}" for server, why in offer.unavailable.items())
    return RefusedTool(name, f"This agent has no tool {name}. Its tools are: {', '.join(offer.tools) or 'none'}.{down}")

"""What admission, resumption and recovery all need to know about the call in hand."""

from collections.abc import Mapping
from dataclasses import dataclass

from approvals import arguments, break_glass, transitions
from approvals.clearance.resources import OtherCalls, changed_by, resource_of
from approvals.clearance.steps import PREVIEW_KEY, STOPPED, NotRun, Proposal, Ran, RunPreview, Wait
from approvals.grants import coverage
from approvals.people import Membership, escalated, is_group, quorum_met
from approvals.rules import targets
from approvals.rules.facts import Facts
from approvals.rules.rule import Allow, Deny, Verdict
from approvals.transaction import ApprovalTransaction
from approvals.types import DRY_RUN, Approval, Arguments, ByBreakGlass, ByGrant, Call, Preview, Terms
from storage.calls import ledger
from storage.freezes import ALL
from storage.maintenance import restoring


class VotersUnknown(Exception):
    """Undoes a pass, which is made again once it is known which of these user groups the voters are in."""

    def __init__(self, voters: set[str], groups: set[str]) -> None:
        super().__init__()
        self.voters = voters
        self.groups = groups


@dataclass(frozen=True)
class CallCheck:
    """One pass over one call, within one transaction."""

    transaction: ApprovalTransaction
    proposal: Proposal
    facts: Facts
    preview: Preview | None
    """The preview that the gate has just run, because the previous pass asked for it."""
    preview_version: str
    stopping: bool
    """Someone has told the conversation to stop."""
    fence: int
    patient: bool = False
    """The gate will still wait in memory for another call to end."""
    voters_groups: Mapping[str, frozenset[str]] | None = None
    """By voter, the user groups that the previous pass asked about and that they are in."""

    @property
    def read_only(self) -> bool:
        return self.transaction.policy.of(self.proposal.call.tool).read_only

    @property
    def frozen(self) -> bool:
        """Whether a freeze keeps this call from starting. A dry run is frozen with its tool."""
        tool = self.proposal.call.tool.removesuffix(DRY_RUN)
        return self.transaction.log.freezes.covers(tool, read_only=self.transaction.policy.of(tool).read_only)

    @property
    def why_frozen(self) -> str:
        """What a held call's card adds about the freeze."""
        freezes = self.transaction.log.freezes
        return restoring.why_frozen(freezes) if ALL in freezes else f"Not all are, but {self.proposal.call.tool} is."

    def objection(self, args: Arguments) -> str:
        """Why the call can't run with these arguments, whatever the rules say. Empty if it can."""
        if self.stopping:
            return STOPPED
        if self.proposal.objection:
            return self.proposal.objection
        if self.frozen and self.proposal.call.key.startswith(PREVIEW_KEY):
            return f"{self.proposal.call.tool.removesuffix(DRY_RUN)} is frozen."
        found = self.transaction.tools.problems(self.proposal.call.model_copy(update={"args": args}))
        return f"The arguments are not valid. {arguments.describe(found)}" if found else ""

    def satisfies(self, verdict: Verdict, approval: Approval | None) -> bool:
        """Whether the verdict lets the call run on the votes that it has, or on its broken glass."""
        if approval and isinstance(approval.basis, ByBreakGlass) and self.accepts_glass(verdict, approval.basis):
            return True
        if approval and isinstance(verdict, Terms):
            verdict = escalated(verdict, approval.call.requester.id, approval.waited(self.transaction.now))
        votes = [vote for vote in (approval.votes if approval else ()) if not self.transaction.policy.bars(vote)]
        found = self.voters_groups or {}
        votes = [vote.model_copy(update={"groups": vote.groups | found.get(vote.user, set())}) for vote in votes]
        if isinstance(verdict, Terms):
            return quorum_met(votes, verdict, self.proposal.call.requester.id)
        return isinstance(verdict, Allow)

    def accepts_glass(self, verdict: Verdict, basis: ByBreakGlass) -> bool:
        user, barred = Membership(basis.by.user, basis.by.groups), self.transaction.policy.bars(basis.by)
        return not (barred or break_glass.refusal_by_rules(verdict, user, basis.waited))

    async def why_insufficient(self, verdict: Verdict, approval: Approval | None) -> str:
        """Why the call's basis does not let it run under this verdict. Empty if it does."""
        as_proposed = approval and not (approval.edits or approval.uncertain)
        if as_proposed and isinstance(verdict, Terms) and "approve" not in self.proposal.options.choices:
            return "Whoever made this call can't act on an approval of it as it stands."
        if approval and isinstance(approval.basis, ByGrant) and isinstance(verdict, Terms):
            return await coverage.lapse(self.transaction, approval.basis, approval.call, verdict)
        if self.satisfies(verdict, approval):
            return ""
        tool = self.transaction.policy.of(self.proposal.call.tool)
        read = " or ".join(noun for name, noun in (("now", "the time"), ("preview", "the preview")) if tool.reads(name))
        return f"The rules{f', or {read} that they read,' if read else ''} changed while it waited."

    def require_voters_groups(self, verdict: Verdict, approval: Approval) -> None:
        """Raises VotersUnknown if today's rule may hang on a group that the clicks had no reason to look up."""
        if self.voters_groups is None and isinstance(verdict, Terms) and not self.satisfies(verdict, approval):
            groups = set(filter(is_group, {*verdict.approvers, *verdict.on_call}))
            if approval.votes and groups:
                raise VotersUnknown({vote.user for vote in approval.votes}, groups)

    def nobody_decides(self, terms: Terms) -> bool:
        """Whether the terms leave the decision to the requester, who can't make one."""
        return not terms.approvers and self.proposal.call.unattended

    def target_change(self, approval: Approval) -> str:
        """How the tool points elsewhere than when the approval was made. Empty if it doesn't."""
        return targets.change(approval.target, self.transaction.tools.target(approval.call))

    def missing_preview(self, args: Arguments, version: str | None = None) -> RunPreview | None:
        """The preview that is still to be run for these arguments, if any. With `version`, it must be of that."""
        if (plan := self.proposal.preview) is None:
            return None
        wanted = plan.arguments(args)
        current = self.preview and self.preview.args == wanted and version in (None, self.preview_version)
        return None if current else RunPreview(plan.tool, wanted, version or "")

    async def judge_with_preview(self, call: Call, *, before: int | None = None) -> Verdict | RunPreview:
        """Judges a call whose rules read its preview, or asks for that to be run if it is missing or out of date."""
        others = await OtherCalls.beside(self.transaction, call, self.proposal.preview)
        if missing := self.missing_preview(call.args, others.version):
            return missing
        facts = self.facts.model_copy(update={"call": call, "preview": self.preview})
        return await self.transaction.judge(facts, before=before)

    def preview_to_show(self, approval: Approval | None) -> Preview | None:
        """The preview that has just been run. If it differs from the one on this approval's card, it keeps that too."""
        if (plan := self.proposal.preview) is None or (preview := self.preview) is None:
            return None
        args, shown = (approval.call.args, approval.preview) if approval else (self.proposal.call.args, None)
        before = None
        if shown and shown.args == preview.args and shown.outcome.status == preview.outcome.status == "ok":
            first = shown.outcome.text if shown.before is None else shown.before
            before = None if first == preview.outcome.text else first
        made_for = {name: args.get(name) for name in plan.taken.values()}
        return preview.model_copy(update={"at": self.transaction.now, "made_for": made_for, "before": before})

    async def take_resources(self, args: Arguments) -> ledger.Starting:
        """What the call changes and under which claim, for the ledger to note as the call starts."""
        transaction, plan = self.transaction, self.proposal.preview
        if resource := resource_of(plan, args):
            await ledger.forget_ended_on(transaction.tx, resource)
        tool, now = self.proposal.call.tool, transaction.now.timestamp()
        locks = changed_by(transaction.policy, tool, args, plan) or None
        return ledger.Starting(
            fence=self.fence,
            resource=resource,
            locks=locks,
            in_line_since=now if locks else None,
            locked_until=None if transaction.policy.of(tool).lock is None else now + self.proposal.timeout,
        )

    async def ask(self, terms: Terms, *, replacing: Approval | None = None) -> Wait:
        """Asks people, offering only those of the rule's choices that the caller can act on."""
        choices = tuple(each for each in terms.choices if each in self.proposal.options.choices) or ("reject",)
        if not terms.needs_reason:
            grant = terms.grant if "approve" in choices else None
            terms = terms.model_copy(update={"choices": choices, "grant": grant})
        preview = self.preview_to_show(replacing)
        approval = await transitions.ask(self.transaction, self.proposal, terms, preview, replacing=replacing)
        return Wait(approval)

    async def ending_of(self, approval: Approval) -> Ran | NotRun:
        """Closes an approval that has ended, and says how it did."""
        closed = await transitions.close(self.transaction, approval)
        return Ran(closed.outcome, closed) if closed.outcome else NotRun(closed.reason, closed)


def denial(verdict: Deny) -> str:
    return f"The rules don't allow this call. {verdict.message}".strip()

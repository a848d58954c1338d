"""Votes, edits, rejections, expiry, freezes, crashes, time-outs, escalation, break glass and new rules, in any order.

The judge is this file's own account of who clicked on which values. It shares no code with the service.
Triggers in the database note each status that is written, so that a write which went round the table is seen too.
"""

import asyncio
import json
import os
import sqlite3
import tempfile
from collections import Counter
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cache, partial
from itertools import takewhile
from pathlib import Path
from unittest.mock import AsyncMock

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from sqlalchemy import text

from agents.config.policy.previews import PreviewPlan
from agents.config.schema.rules.guarded import PreviewEntry
from agents.gate.direct import page_call
from agents.tools.identity import identity_of
from approvals import transitions
from approvals.clearance import ending as direct_ending
from approvals.clearance import record
from approvals.clearance.clearance import Clearance
from approvals.clearance.steps import CallOptions, Proposal, Ran, Run, RunPreview, Wait
from approvals.decisions import Approvals, DecisionRefused, Unchecked
from approvals.decisions.kept_clicks import KeptClicks
from approvals.freeze import freeze, unfreeze
from approvals.history import past_call
from approvals.on_call import escalation, pages
from approvals.on_call.reviews import GlassReviews
from approvals.people import LookupFailed
from approvals.rules.conditions import Condition
from approvals.rules.policy import Policy
from approvals.rules.rule import Allow, Deny, Rule
from approvals.rules.tool_policy import ToolPolicy
from approvals.state_machine import LEGAL_MOVES, IllegalMove, Move, status_after
from approvals.types import (
    Answer,
    Approval,
    Approve,
    Attest,
    BreakGlass,
    EscalationStep,
    GlassTerms,
    Outcome,
    Page,
    Preview,
    Refresh,
    Reject,
    Revise,
    Status,
    Terms,
    Withdraw,
)
from storage.audit import calls as audit_calls
from storage.audit import chain
from storage.database import Database
from storage.errors import ClaimLost
from storage.jobs.inbox import Inbox
from storage.jobs.types import SendPage
from storage.migrations import open_database
from tests.rig.approvals import PARAMETERS, People, call, deps

REQUESTER = "UREQ"
IN_MEMORY = "/dev/shm" if os.path.isdir("/dev/shm") else None  # thousands of commits need not wait for a disk
HOUR = timedelta(hours=1)
ESCALATES_AFTER, GLASS_AFTER = timedelta(minutes=20), timedelta(minutes=10)
RECHECKED = PreviewPlan.of(PreviewEntry(tool="order"), PARAMETERS, {"properties": {"order": {}}}, recheck=True)
LEGAL = {(source, target or source) for sources, target in LEGAL_MOVES.values() for source in sources}
WATCH = [
    "CREATE TABLE moves (source, target)",
    "CREATE TRIGGER made AFTER INSERT ON approvals BEGIN INSERT INTO moves VALUES (NULL, NEW.status); END",
    "CREATE TRIGGER moved AFTER UPDATE ON approvals BEGIN INSERT INTO moves VALUES (OLD.status, NEW.status); END",
]


@dataclass(frozen=True)
class Tier:
    """From this amount up: a quorum of these people. A quorum of 0 allows, and None denies."""

    start: int
    quorum: int | None
    people: tuple = ()
    self_approval: bool = False
    later: tuple = ()
    """Those who may vote too once it has escalated, which also pages."""
    glass: tuple = ()
    """Those who may break the glass."""

    def as_rule(self):
        terms = Terms(approvers=self.people, quorum=self.quorum or 1, self_approval=self.self_approval, expires=HOUR)
        step = EscalationStep(after=ESCALATES_AFTER, approvers=self.later, page=Page(tool="page", args={}))
        glass = GlassTerms(who=self.glass, after=GLASS_AFTER) if self.glass else None
        terms = terms.model_copy(update={"escalate": (step,) if self.later else (), "break_glass": glass})
        then = {None: Deny("r", ""), 0: Allow("r")}.get(self.quorum, terms)
        return Rule(Condition(f"args.amount >= {self.start}"), then)

    def after(self, waited):
        return replace(self, people=self.people + self.later) if waited >= ESCALATES_AFTER else self

    def accepts(self, voters):
        """`voters` maps each person to the names that they went by when they clicked."""
        if not self.people:
            return self.quorum is not None and (self.quorum == 0 or REQUESTER in voters)
        eligible = [who for who, names in voters.items() if names & set(self.people)]
        return len([who for who in eligible if who != REQUESTER or self.self_approval]) >= self.quorum


FILES = [
    [Tier(5000, None), Tier(1000, 2, ("@finance",)), Tier(100, 1, ("@finance",)), Tier(0, 0)],
    [Tier(1000, None), Tier(0, 2, ("UA", "UB", "UC"))],
    [Tier(100, 2, ("@finance", "UC"), self_approval=True), Tier(0, 1)],
    [Tier(0, 1, ("UB",))],
    [Tier(0, 0)],
]
ON_CALL_FILES = [
    [
        Tier(5000, None),
        Tier(1000, 2, ("UB", "UC"), later=("UA",)),
        Tier(0, 1, ("UB",), later=("@finance",), glass=("UC",)),
    ],
    [Tier(0, 2, ("UB", "UC"), later=("UA",), glass=("@finance",))],
]
any_file = st.sampled_from(FILES + ON_CALL_FILES)
amounts = st.sampled_from([2000, 200, 20, 6000])
users = st.sampled_from(["UA", "UB", REQUESTER, "UC", "UGUEST"])
picks = st.integers(0, 2)
endings = st.sampled_from(["ok", "unknown", "crash", "shutdown", "refused", "partly done", "rolled back"])


@dataclass
class Account:
    proposal: Proposal
    amount: int
    asked_under: Tier | None = None
    cards: list = field(default_factory=list)
    """Every (approval, revision, amount) that anyone could have on their screen."""
    voters: dict = field(default_factory=dict)
    asked_at: timedelta = timedelta(0)
    lasts: timedelta = HOUR
    under_rule_since: timedelta = timedelta(0)
    glass_broken_by: frozenset = frozenset()
    """The names that its user went by."""
    previews_seen: dict = field(default_factory=dict)
    """What the card showed each person at their latest click."""
    edited: bool = False
    refused_keys: set = field(default_factory=set)
    """The idempotency keys of the attempts that its service refused."""
    admitted: bool = False
    ended: bool = False
    may_have_run: bool = False
    """Then only a new quorum, on a card that says so, may have it run again."""
    detached: bool = False
    lost_claim: object = None
    """Of the worker that started it last, and has yet to report."""
    kept: dict = field(default_factory=dict)
    """By person, oldest first: the job of their kept click, and the amount that they saw."""


LAPSED = "Its login has lapsed."
OVERTAKEN = "It went ahead of a rejection that was still being checked."


def rejecting(kept, approval):
    return any(job.click.choice == "reject" and approval in job.approvals for job, _ in kept.values())


@cache
def watched_database():
    """The file of a migrated database that has the triggers and no rows."""

    async def make(path):
        async with open_database(f"sqlite:///{path}") as database, database.transaction() as tx:
            for statement in WATCH:
                await tx.execute(text(statement))

    with tempfile.TemporaryDirectory() as folder, asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(make(path := Path(folder, "db")))
        return path.read_bytes()


class Life(RuleBasedStateMachine):
    seen = Counter()

    def __init__(self):
        super().__init__()
        self.runner, self.stack = asyncio.Runner(), AsyncExitStack()
        folder = self.stack.enter_context(tempfile.TemporaryDirectory(dir=IN_MEMORY))
        Path(folder, "db").write_bytes(watched_database())
        self.database = Database(f"sqlite:///{folder}/db")
        self.stack.push_async_callback(self.database.close)
        self.reader = self.stack.enter_context(closing(sqlite3.connect(f"{folder}/db", isolation_level=None)))
        self.holding = self.runner.run(self.stack.enter_async_context(AsyncExitStack()))
        self.claim_anew()
        self.people = People(finance=["UA", "UB", REQUESTER, "UGUEST"])
        self.file, self.shift, self.freezes, self.accounts = FILES[0], timedelta(0), set(), []
        self.unreviewed, self.paged = {}, set()
        self.order_version = 0
        self.questions = {}  # by the approval's id: its proposal, and the option that its requester chose

    lapsed = False

    def the_login_lapses(self):
        self.lapsed = True

    def claim_anew(self):
        self.runner.run(self.holding.aclose())
        self.claim = self.runner.run(self.holding.enter_async_context(Inbox(self.database, lease=1e6).hold("c")))

    def sql(self, query):
        return self.reader.execute(query).fetchall()

    @invariant()
    def only_legal_moves_are_made(self):
        for source, target in self.sql("SELECT DISTINCT source, target FROM moves"):
            assert (source, target) in LEGAL, f"An illegal move, from {source} to {target}."
            self.seen[source, target] += 1

    @invariant()
    def each_broken_glass_waits_for_its_review(self):
        waiting = dict(self.sql("SELECT glass, used_by FROM glass_reviews WHERE reviewed_by IS NULL"))
        assert waiting == self.unreviewed, "A use of break glass is not waiting for its review."

    @invariant()
    def a_card_warns_exactly_when_its_call_is_repeated(self):
        waiting = self.sql("SELECT key, args FROM ledger WHERE state = 'waiting' AND fence IS NULL")
        for key, document in self.sql("SELECT call, document FROM approvals WHERE status = 'pending'"):
            card = json.loads(document)
            repeated = any(other != key and json.loads(args) == card["call"]["args"] for other, args in waiting)
            warned = any(each["identical"] and each["state"] == "waiting" for each in card["related"])
            assert warned == repeated or card["detached"], "A card is wrong about being repeated."
            self.seen["warned of a repeat"] += warned

    def judge_questions(self):
        for id, (proposal, chosen) in self.questions.items():
            step = self.runner.run(Clearance(self.deps).advance(self.claim, proposal))
            assert not isinstance(step, Run), "A question ran."
            assert (step.outcome.text if isinstance(step, Ran) else None) == chosen, "That was not the answer."
            assert (step.approval.votes, step.approval.basis) == ((), None), "A question was approved."
            assert not self.sql(f"SELECT 1 FROM audit WHERE approval = '{id}'"), "It is logged as an approval."

    @rule(
        new=st.booleans(), user=st.just(REQUESTER) | users, kind=st.sampled_from([0, 1, 2, Approve, Reject, Withdraw])
    )
    def answer(self, new, user, kind):
        """Decides the newest question. A number is an answer, which is also tried on the newest call's card."""
        if new or not self.questions:
            args = {"question": f"Approve {len(self.questions)}?", "options": ["Approve", "Reject"]}
            asking = call(f"q{len(self.questions)}", 0).model_copy(update={"tool": "ask_person", "args": args})
            proposal = Proposal(asking, "", {}, question_terms=Terms(choices=(), expires=HOUR))
            step = self.runner.run(Clearance(self.deps).advance(self.claim, proposal))
            self.questions[step.approval.id] = proposal, None
        decide = partial(Answer, option=kind) if isinstance(kind, int) else kind
        assert not (isinstance(kind, int) and self.click(0, user, 0, decide)), "An approval was answered."
        id, (proposal, chosen) = [*self.questions.items()][-1]
        with suppress(DecisionRefused):
            self.runner.run(Approvals(self.deps).decide(user, decide(approval=id, revision=1)))
            assert (user, chosen, kind in (0, 1, Withdraw)) == (REQUESTER, None, True), "That is no answer."
            if kind is not Withdraw:
                self.questions[id] = proposal, proposal.call.args["options"][kind]
                self.seen["answered"] += 1
        self.judge_questions()

    def teardown(self):
        try:
            for pick in range(len(self.accounts)):
                self.gate(pick, "ok")
            self.judge_questions()
            assert isinstance(self.runner.run(chain.verify(self.database)), chain.Intact)
            self.runner.run(self.compare_report())
        finally:
            self.runner.run(self.stack.aclose())
            self.runner.close()

    async def compare_report(self):
        """The report reads only the audit log, and must say of each call what the ledger and its approval say."""
        last, _ = await audit_calls.head(self.database)
        pages = audit_calls.pages(self.database, None, None, last, past_call.EVENTS, page_size=3)
        reported = {each[0].call: past_call.PastCall.of(each) async for page in pages for each in page}
        for turn in {account.proposal.call.turn for account in self.accounts}:
            for stored in await record.of_turn(self.database, self.deps.policy, "c", turn):
                row, is_uncertain = reported[stored.key], stored.approval and stored.approval.uncertain
                assert row.outcome == ("unknown" if is_uncertain and stored.status == "waiting" else stored.status)
                assert row.args == stored.args
                if stored.has_run and not (stored.approval and stored.approval.ended_by):
                    assert set(stored.decided_by) <= set(row.approved_by)

    @property
    def deps(self):
        policy = Policy({"refund": ToolPolicy(rules=tuple(tier.as_rule() for tier in self.file))})
        policy = replace(policy, tools={**policy.tools, "ask_person": ToolPolicy(read_only=True)})
        return deps(self.database, policy, self.people, time_shift=self.shift)

    @property
    def frozen(self):
        return not self.freezes.isdisjoint({"*", "refund", "ref*"})

    def tier(self, amount):
        return next(tier for tier in self.file if amount >= tier.start)

    @initialize(file=st.sampled_from(FILES[:-1] + ON_CALL_FILES), amount=amounts)
    def begin(self, file, amount):
        self.file = file
        self.propose(amount)

    @rule(amount=amounts, preview=st.sampled_from([None, RECHECKED]))
    def propose(self, amount, preview=None):
        self.accounts.append(Account(Proposal(call(f"k{len(self.accounts)}", amount), "", PARAMETERS, preview), amount))
        self.gate(0, "ok")

    @rule(amount=amounts, person=st.sampled_from(["UA", "UB", "UC"]), withdrawn=st.sampled_from([False, False, True]))
    def a_program_calls(self, amount, person, withdrawn):
        made = call(f"k{len(self.accounts)}", amount).model_copy(update={"claimed_for": person})
        self.accounts.append(Account(Proposal(made, "", PARAMETERS), amount))
        if withdrawn:  # while its job was still queued
            self.its_caller_withdraws(0)
        self.gate(0, "ok")

    @rule(pick=picks)
    def its_caller_withdraws(self, pick):
        account = self.accounts[~pick % len(self.accounts)]
        if account.proposal.call.claimed_for:
            self.runner.run(direct_ending.withdraw(self.deps, account.proposal.call, "api:ci"))
            account.ended |= not account.may_have_run

    @rule(pick=picks, ending=endings)
    def gate(self, pick, ending):
        account, clearance = self.accounts[~pick % len(self.accounts)], Clearance(self.deps)
        if account.detached:
            repeated = self.runner.run(clearance.advance(self.claim, account.proposal))
            assert not isinstance(repeated, Run | Wait), "Its turn had gone on, and was held up or ran it."
        proposal = replace(account.proposal, options=CallOptions(detached=account.detached))
        proposal, is_new = replace(proposal, unready=LAPSED * self.lapsed), not account.admitted
        try:
            step = self.runner.run(clearance.advance(self.claim, proposal))
            while isinstance(step, RunPreview):
                outcome = Outcome(status="ok", text=str(self.order_version))
                preview = Preview(tool=step.tool, args=step.args, outcome=outcome)
                step = self.runner.run(clearance.advance(self.claim, proposal, preview, step.version))
        except LookupFailed:
            assert self.people.down
            return
        account.admitted = True
        if self.lapsed:
            assert not (is_new and isinstance(step, Run | Wait)), "It went ahead, and could not log in."
            assert is_new or getattr(step, "reason", "") != LAPSED or not account.cards, "A lapse ended a waiting call."
            self.seen["refused for a lapsed login"] += is_new and getattr(step, "reason", "") == LAPSED
        if isinstance(step, Run):
            self.judge(account, step.args)
            told = set(filter(None, identity_of(proposal.call, step.approval)["approval.by"].split(",")))
            assert told <= self.approvers_of(account), "Its tool was told of a wrong approver."
            key = step.idempotency_key or proposal.call.key
            assert key not in account.refused_keys, "It was sent with the key of an attempt that was refused."
            if ending in ("refused", "partly done") and step.again:
                ending = "unknown"  # as the gate has it, since the first try may have worked
            if ending == "rolled back" and account.voters and proposal.preview and not step.again:
                self.roll_back(account, proposal)
                return
            ending = "ok" if ending == "rolled back" else ending
            if ending == "shutdown" and not step.again:
                self.runner.run(clearance.put_back(self.claim, proposal))
                return
            account.may_have_run, account.voters, account.ended = True, {}, ending == "ok"
            account.lost_claim, account.glass_broken_by = None, frozenset()
            if ending in ("crash", "shutdown"):
                account.lost_claim = self.claim
                self.claim_anew()
            elif ending in ("refused", "partly done"):
                outcome = Outcome(status="failed", text="No.", partial=ending == "partly done")
                step = self.runner.run(clearance.finish(self.claim, proposal, outcome))
                reopens = account.edited and ending == "refused"
                assert isinstance(step, Wait) == reopens, "Only an edited call that did nothing is offered again."
                account.may_have_run, account.ended = False, not reopens
                account.refused_keys.add(key)
            else:
                outcome = Outcome(status=ending, text="")
                step = self.runner.run(clearance.finish(self.claim, proposal, outcome))
                account.detached |= ending == "unknown"
        if not isinstance(step, Run) and step.approval and step.approval.status.waiting:
            self.judge_hold(step.approval)
            self.show(account, step.approval)

    def judge_hold(self, approval):
        if approval.status is Status.HELD and not approval.queued:
            assert self.frozen, "It is on hold for another tool's freeze."
            self.seen["held by its own freeze"] += "*" not in self.freezes

    def roll_back(self, account, proposal):
        outcome = Outcome(status="failed", text="The preview changed, so it was rolled back.", outdated=True)
        account.voters, account.glass_broken_by = {}, frozenset()
        self.show(account, self.runner.run(Clearance(self.deps).finish(self.claim, proposal, outcome)).approval)
        self.seen["rolled back"] += 1

    def show(self, account, approval):
        if (card := (approval.id, approval.revision, approval.call.args["amount"])) not in account.cards:
            self.seen["asked again"] += bool(account.cards)
            account.cards.append(card)
            if approval.just_refused and account.cards[-2][0] == approval.id:
                account.voters, account.asked_at = {}, self.shift
                return  # under the terms that it had
            if approval.asked_again.startswith(("The preview changed", "Another call")) and not approval.uncertain:
                account.asked_at = account.asked_at if account.cards[-2][0] == approval.id else self.shift
                account.voters, account.glass_broken_by = {}, frozenset()
                return  # under the terms that it had
            account.voters, account.asked_at = {}, self.shift
            account.glass_broken_by = frozenset()
            terms, tier = approval.terms, self.tier(account.amount)
            on_card = Tier(0, terms.quorum, terms.approvers, terms.self_approval, terms.later_approvers)
            if not account.may_have_run:
                self.note_rule(account, tier)
            account.asked_under, account.lasts = (on_card if account.may_have_run else tier), terms.expires

    def note_rule(self, account, tier):
        if account.asked_under is None or replace(account.asked_under, start=0) != replace(tier, start=0):
            account.under_rule_since = self.shift

    def in_force(self, account, tier):
        return tier.after(self.shift - account.under_rule_since)

    def approvers_of(self, account):
        return {*account.voters, *account.glass_broken_by}

    def judge(self, account, args):
        if account.may_have_run:
            assert account.voters, "It ran twice, and nobody had asked for that."
            self.seen["ran again after a time-out" if account.detached else "ran again after a crash"] += 1
        if account.refused_keys:
            assert account.voters or account.glass_broken_by, "It was sent again, and nobody had asked for that."
            self.seen["ran after a refusal"] += 1
        assert args == {"order": "7", "amount": account.amount}, "These are not the values that were decided on."
        assert not account.ended, "It had been done, rejected, withdrawn or settled."
        assert not self.frozen, "It was frozen."
        if account.proposal.preview and account.voters:
            seen = {account.previews_seen[user] for user in account.voters}
            assert seen == {str(self.order_version)}, "It ran on a vote for another preview."
            self.seen["ran after a recheck"] += 1
        today, asked = self.in_force(account, self.tier(account.amount)), account.asked_under
        if account.glass_broken_by:
            allowed = account.glass_broken_by & set(today.glass) or today.accepts(account.voters)
            assert allowed, "Break glass overrode today's rule."
            self.seen["ran on broken glass"] += 1
            return
        finance = self.people.groups["@finance"]  # for a rule that is not the card's, the gate looks its voters up
        now = {who: names | ({"@finance"} if who in finance else set()) for who, names in account.voters.items()}
        assert today.accepts(now), "Today's rule is not met."
        assert asked is None or self.in_force(account, asked).accepts(account.voters), "The card's rule is not met."
        self.seen["ran on an escalated vote"] += asked is not None and not asked.accepts(account.voters)
        self.seen[f"ran on {len(account.voters)} vote(s)"] += 1

    def click(self, pick, user, age, decide):
        """Clicks on the newest card of a call, or on an older one. Gives the account if the click was taken."""
        account = self.accounts[~pick % len(self.accounts)]
        if account.cards:
            approval, revision, amount = account.cards[~age % len(account.cards)]
            with suppress(DecisionRefused):
                decision = decide(approval=approval, revision=revision)
                [after] = self.runner.run(Approvals(self.deps).decide(user, decision))
                assert user != "UGUEST"
                assert user != account.proposal.call.claimed_for, "The person whom it was for decided it."
                if not isinstance(decision, Refresh):
                    self.replace_kept(account, user, approval)
                    assert isinstance(decision, Reject | Withdraw) or not rejecting(account.kept, approval), OVERTAKEN
                assert self.shift - account.asked_at < account.lasts, "It had expired."
                if not isinstance(decision, Refresh):
                    account.previews_seen[user] = after.preview and after.preview.outcome.text
                return account, amount, after
        return None

    def count(self, account, user):
        in_group = user in self.people.groups["@finance"] and not self.people.down
        account.voters[user] = {user, "@finance"} if in_group else {user}

    @rule(
        pick=picks, voters=st.lists(users, min_size=1, max_size=3), age=picks, then_gate=st.booleans(), ending=endings
    )
    def approve(self, pick, voters, age, then_gate, ending):
        for user in voters:
            if taken := self.click(pick, user, age, Approve):
                account, amount, _ = taken
                assert amount == account.amount, "The vote was for other values."
                self.count(account, user)
        if then_gate:
            self.gate(pick, ending)

    @rule(
        pick=picks,
        first=st.sampled_from(["unknown", "crash"]),
        file=st.none() | any_file,
        amount=st.none() | amounts,
    )
    def everyone_approves(self, pick, first, file, amount):
        """Chance alone seldom gets one call through two quorums, or past a change of the rules."""
        if amount:
            self.edit(pick, "UB", 0, amount, "7")
        for ending in (first, "ok"):
            self.approve(pick, ["UA", "UB", REQUESTER], 0, False, ending)
            self.file = file or self.file
            self.gate(pick, ending)
            self.gate(pick, ending)

    @rule(pick=picks, user=users, age=picks, amount=amounts, order=st.sampled_from(["7", "7", "7", "8"]))
    def edit(self, pick, user, age, amount, order):
        if taken := self.click(
            pick, user, age, lambda **card: Revise(**card, values={"amount": amount, "order": order})
        ):
            account, _, after = taken
            editor = Account(account.proposal, 0)
            self.count(editor, user)
            tier = self.in_force(account, account.asked_under)
            assert Tier(0, 1, tier.people, tier.self_approval).accepts(editor.voters), "The editor is no approver."
            if amount != account.amount:
                self.seen["edited"] += 1
                account.edited = True
                account.cards.append((after.id, after.revision, amount))
                self.note_rule(account, self.tier(amount))
                account.amount, account.voters, account.asked_under = amount, {}, self.tier(amount)
                account.asked_at = self.shift
            self.count(account, user)

    @rule(pick=picks, user=users, age=picks, kind=st.sampled_from([Reject, Withdraw, partial(Attest, happened=False)]))
    def end(self, pick, user, age, kind):
        if taken := self.click(pick, user, age, kind):
            assert kind is not Withdraw or user == REQUESTER
            taken[0].ended = True
            self.seen["ended"] += 1

    @rule(minutes=st.sampled_from([0, 5, 15, 25]), then_page=st.booleans())
    def timers_fire(self, minutes, then_page):
        """Whether they are due or not, as a job can be run twice or be left from before an edit."""
        self.shift += timedelta(minutes=minutes)
        for account in self.accounts:
            if account.cards:
                self.runner.run(escalation.take_due_steps(self.deps, account.cards[-1][0]))
        for (payload,) in self.sql("SELECT payload FROM jobs WHERE kind = 'page'") if then_page else ():
            self.page(SendPage.model_validate_json(payload))

    def page(self, job):
        made = page_call(job.id, tool=job.tool, args=job.args, requester=job.requester)
        options = CallOptions(only_if=partial(pages.objection, job), repeatable=False)
        with suppress(pages.PageFrozen):
            step = self.runner.run(Clearance(self.deps).advance(self.claim, Proposal(made, "", {}, options=options)))
            if isinstance(step, Run):
                of_call = f"call = (SELECT call FROM approvals WHERE id = '{job.approval}')"
                assert self.sql(f"SELECT 1 FROM approvals WHERE status = 'pending' AND {of_call}"), "It was decided."
                assert job.id not in self.paged, "It paged twice."
                assert self.freezes.isdisjoint({"*", "page"}), "It was frozen."
                self.paged.add(job.id)
                self.seen["paged"] += 1

    @rule(
        pick=picks,
        minutes=st.sampled_from([15, 0]),
        user=users,
        age=picks,
        reason=st.sampled_from(["It is down.", "It is down.", " "]),
    )
    def break_glass(self, pick, minutes, user, age, reason):
        self.shift += timedelta(minutes=minutes)
        if taken := self.click(pick, user, age, partial(BreakGlass, reason=reason)):
            (account, amount, after), breaker = taken, Account(None, 0)
            self.count(breaker, user)
            assert breaker.voters[user] & set(account.asked_under.glass), "The rule does not name them."
            assert self.shift - account.asked_at >= GLASS_AFTER, "The glass was broken too early."
            assert (amount, reason, account.may_have_run) == (account.amount, "It is down.", False)
            assert self.tier(amount).quorum is not None, "The glass was broken on a call that is denied."
            account.glass_broken_by, self.unreviewed[after.glass.id] = breaker.voters[user], user

    @rule(user=users)
    def review(self, user):
        for glass, used_by in [*self.unreviewed.items()][:1]:
            with suppress(DecisionRefused):
                self.runner.run(GlassReviews(self.deps).mark_reviewed(user, glass))
                assert user not in (used_by, "UGUEST"), "They may not review it."
                del self.unreviewed[glass]
                self.seen["reviewed"] += 1

    @rule(pick=picks, user=users, changed=st.booleans(), then_gate=st.booleans())
    def refresh(self, pick, user, changed, then_gate):
        self.order_version += changed
        self.seen["refreshed"] += bool(self.click(pick, user, 0, Refresh))
        if then_gate:
            self.gate(pick, "ok")

    @rule(pick=picks, user=users, age=picks, kind=st.sampled_from([Approve, Approve, Reject]))
    def click_while_look_ups_fail(self, pick, user, age, kind):
        account = self.accounts[~pick % len(self.accounts)]
        if not account.cards or user in (account.asked_under.people if account.asked_under else (user,)):
            return  # that click would need no look-up
        approval, revision, amount = account.cards[~age % len(account.cards)]
        decision, why = kind(approval=approval, revision=revision), Unchecked("The directory is down.")
        with suppress(DecisionRefused):
            job = self.runner.run(KeptClicks(self.deps).keep(user, [decision], why, tell=False))
            self.replace_kept(account, user, approval)
            account.kept[user] = job, amount

    @rule(times=st.integers(1, 2))
    def kept_clicks_are_tried(self, times):
        for account in self.accounts:
            for user in reversed(list(account.kept)) if times == 1 else list(account.kept):
                self.settle(account, user, times)
            assert self.people.down or times == 1 or not account.kept, "A kept click was neither counted nor refused."

    def replace_kept(self, account, user, approval):
        """A click on an earlier round's card is not replaced, but refused when it is tried."""
        if user in account.kept and approval not in account.kept[user][0].approvals:
            self.settle(account, user)
        account.kept.pop(user, None)

    def settle(self, account, user, times=1):
        job, amount = account.kept[user]
        earlier = dict(takewhile(lambda each: each[0] != user, account.kept.items()))
        for _ in range(times):
            self.runner.run(KeptClicks(self.deps).settle(job))
        told = [
            key.rpartition(":")[2] for (key,) in self.sql(f"SELECT key FROM outbox WHERE key LIKE '%{job.click.id}%'")
        ]
        assert len(told) <= 1, "Its person was told two things."
        if told:
            del account.kept[user]
            self.seen[f"kept and {told[0]}"] += 1
        if told == ["counted"] and job.click.choice == "approve":
            assert amount == account.amount, "The vote was for other values."
            assert not rejecting(earlier, job.approvals[0]), OVERTAKEN
            self.count(account, user)
            preview = self.runner.run(Approvals(self.deps).get(job.approvals[0])).preview
            account.previews_seen[user] = preview and preview.outcome.text
        account.ended |= told == ["counted"] and job.click.choice == "reject"

    @rule(pick=picks)
    def a_result_arrives_late(self, pick):
        account = self.accounts[~pick % len(self.accounts)]
        if account.lost_claim:
            outcome = Outcome(status="ok", text="")
            with pytest.raises(ClaimLost):
                self.runner.run(Clearance(self.deps).finish(account.lost_claim, account.proposal, outcome))
            account.lost_claim, account.ended = None, True
            self.seen["late result"] += 1

    @rule(file=any_file)
    def change_the_rules(self, file):
        self.file = file

    @rule(scope=st.sampled_from(["refund", "ref*", "page", "refunds", None]))
    def switch(self, scope):
        """Freezes what is not frozen, and the other way round. None ends every freeze."""
        self.freezes = set() if scope is None else self.freezes ^ {scope}
        self.runner.run((freeze if scope in self.freezes else unfreeze)(self.database, by="test", scope=scope))

    @rule(event=st.sampled_from(["an hour passes", "freeze", "someone moves", "outage", "stop", "give up"]))
    def the_world_changes(self, event):
        if event == "an hour passes":
            self.shift += HOUR
        elif event == "freeze":
            self.switch("*")
        elif event == "stop":
            self.runner.run(Clearance(self.deps).stop(self.claim, REQUESTER))
        elif event == "give up":
            self.runner.run(Clearance(self.deps).abandon(self.claim, "It kept breaking."))
            for account in self.accounts:
                account.ended = True
        elif event == "someone moves":
            self.people.groups["@finance"] ^= {"UA", "UC"}
        else:
            self.people.down = not self.people.down


def votes(*voters, then=None):
    return ("approve", 0, voters, 0, then is not None, then)


GATE = ("gate", 0, "ok")
GLASS = ("break_glass", 0, 15, "UA", 0, "It is down.")
ON_CALL = (("change_the_rules", ON_CALL_FILES[1]), ("propose", 200))
REFRESHED = (20, ("propose", 2000, RECHECKED), votes("UA"), ("refresh", 0, "UB", True, True), votes("UB", then="ok"))
REPEATED = (200, ("propose", 200), ("edit", 0, "UB", 0, 2000, "7"), ("propose", 2000), ("end", 0, "UB", 0, Reject))
EDITED = (200, ("edit", 0, "UB", 0, 2000, "7"))
REFUSED = (*EDITED, votes("UA", then="refused"), GATE, votes("UA", then="ok"), votes("UB", then="ok"))
ASKED = (20, ("answer", True, "UA", 0), ("answer", False, REQUESTER, Approve), ("answer", False, REQUESTER, 1))
KEPT_REJECTION = (200, ("click_while_look_ups_fail", 0, "UA", 0, Reject), votes("UB"), ("kept_clicks_are_tried", 2))
ONE_FROZEN = (200, ("switch", "refunds"), ("propose", 20), ("switch", "refund"), ("switch", "*"), ("switch", "*"))
ONE_FROZEN += (("propose", 20), ("switch", None), GATE)
ROLLED_BACK = (20, ("propose", 200, RECHECKED), votes("UB", then="rolled back"), GATE, votes("UA", then="ok"))
EXAMPLES = [
    ONE_FROZEN,
    ROLLED_BACK,
    REFUSED,
    (*EDITED, votes("UA", then="refused"), ("end", 0, "UB", 0, Reject), GATE),
    (*EDITED, votes("UA", then="partly done"), GATE),
    ASKED,
    (*REFRESHED, votes("UA", then="ok")),
    REPEATED,
    (2000, votes("UA"), ("change_the_rules", FILES[4]), GATE),
    (200, votes("UB"), ("change_the_rules", FILES[1]), GATE),
    (20, ("propose", 200), ("edit", 0, "UB", 0, 2000, "7"), votes("UA", then="ok")),
    (200, votes("UB", then="unknown"), votes("UB", then="ok")),
    (200, votes("UB", then="crash"), GATE, votes("UB", then="ok")),
    (200, votes("UB", then="crash"), GATE, ("a_result_arrives_late", 0)),
    (200, votes("UB", then="shutdown"), ("the_world_changes", "freeze"), GATE, ("the_world_changes", "stop")),
    (200, ("end", 0, "UB", 0, Reject)),
    (200, ("click_while_look_ups_fail", 0, "UB", 0, Approve), ("kept_clicks_are_tried", 2), GATE),
    (200, ("click_while_look_ups_fail", 0, "UC", 0, Approve), ("kept_clicks_are_tried", 2), GATE),
    KEPT_REJECTION,
    (200, ("the_world_changes", "an hour passes"), GATE),
    (200, ("the_world_changes", "give up")),
    (
        20,
        *ON_CALL,
        ("timers_fire", 15, True),
        votes("UA", "UB", then="ok"),
        ("timers_fire", 15, True),
        votes("UA", then="ok"),
    ),
    (20, *ON_CALL, ("timers_fire", 25, False), votes("UA", "UB"), ("timers_fire", 0, True), GATE),
    (
        20,
        *ON_CALL,
        ("timers_fire", 15, False),
        ("edit", 0, "UB", 0, 20, "7"),
        ("break_glass", 0, 0, "UA", 0, "It is down."),
    ),
    (20, *ON_CALL, GLASS, GATE, ("review", "UA"), ("review", "UB")),
    (20, *ON_CALL, GLASS, ("change_the_rules", FILES[1]), GATE),
    (20, *ON_CALL, GLASS, ("the_world_changes", "freeze"), GATE),
]
"""An amount, and the steps that follow its proposal. They reach the cases that chance alone may miss."""


def live(amount, *steps):
    life = Life()
    try:
        life.begin(FILES[0], amount)
        for name, *arguments in steps:
            getattr(life, name)(*arguments)
            life.only_legal_moves_are_made()
            life.a_card_warns_exactly_when_its_call_is_repeated()
            life.each_broken_glass_waits_for_its_review()
    except BaseException:
        life.accounts.clear()
        life.questions.clear()
        raise
    finally:
        life.teardown()


def explore(examples):
    Life.seen.clear()
    for example in EXAMPLES:
        live(*example)
    options = {"derandomize": True, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    chosen = settings(max_examples=examples, stateful_step_count=30, phases=[Phase.generate], **options)
    run_state_machine_as_test(Life, settings=chosen)


@pytest.mark.timeout(300)
def test_no_order_of_events_runs_a_call_without_its_quorum_or_twice():
    explore(80)
    runs = ("ran on 0 vote(s)", "ran on 1 vote(s)", "ran on 2 vote(s)")
    for case in (*runs, "ran again after a time-out", "ran again after a crash", "edited", "ended", "asked again"):
        assert Life.seen[case], f"The search never reached this case: {case}"
    assert Life.seen["late result"]
    for case in (
        "ran on an escalated vote",
        "paged",
        "ran on broken glass",
        "reviewed",
        "refreshed",
        "ran after a recheck",
        "warned of a repeat",
        "ran after a refusal",
        "answered",
        "held by its own freeze",
        "rolled back",
    ):
        assert Life.seen[case], f"The search never reached this case: {case}"
    assert Life.seen["kept and counted"]
    assert Life.seen["kept and refused"]
    assert {target for source, target in LEGAL if Life.seen[source, target]} == set(Status)


def test_the_watch_notices_a_move_that_is_not_in_the_table(monkeypatch):
    monkeypatch.setitem(LEGAL_MOVES, Move.APPROVE, ((Status.PENDING,), Status.RUNNING))
    with pytest.raises(AssertionError, match="An illegal move, from pending to running"):
        live(200, votes("UB"))


@pytest.mark.parametrize("status", [status for status in Status if status not in (Status.APPROVED, Status.HELD)])
def test_only_a_cleared_call_can_start(status):
    with pytest.raises(IllegalMove, match=f"Can't start an approval that is {status}"):
        status_after(Move.START, status)


def test_the_judge_notices_an_approval_that_overtakes_a_kept_rejection(monkeypatch):
    monkeypatch.setattr(Approval, "kept_without", lambda *_: ())
    with pytest.raises(AssertionError, match=OVERTAKEN):
        live(*KEPT_REJECTION)


def test_a_lapsed_login_refuses_a_new_call_and_leaves_a_waiting_one_to_its_approvers():
    Life.seen.clear()
    live(150, ("the_login_lapses",), ("gate", 0, "ok"), ("propose", 150))
    assert Life.seen["refused for a lapsed login"] == 1


@pytest.mark.parametrize(
    ("check", "broken", "steps", "noticed"),
    [
        ("storage.freezes.Freezes.covers", lambda freezes, *_, **__: "*" in freezes, ONE_FROZEN, "It was frozen"),
        ("storage.freezes.Freezes.covers", lambda freezes, *_, **__: bool(freezes), ONE_FROZEN, "another tool's"),
        (
            "approvals.clearance.recovery.ask_after_rollback",
            lambda transaction, _, approval, outcome: transitions.put_back(transaction, approval, outcome),
            ROLLED_BACK,
            "rule is not met",
        ),
    ],
)
def test_the_judge_notices_a_wrong_freeze_or_a_rollback_that_keeps_its_votes(
    monkeypatch, check, broken, steps, noticed
):
    monkeypatch.setattr(check, broken)
    with pytest.raises(AssertionError, match=noticed):
        live(*steps)


def test_no_move_leads_out_of_an_ending():
    assert [(source, target) for source, target in LEGAL if source and source.has_ended and target != source] == []


@pytest.mark.parametrize(
    ("check", "broken", "noticed"),
    [
        ("break_glass.refusal", lambda *_: "", "too early"),
        ("break_glass.refusal_by_rules", lambda *_: "", "overrode today's rule"),
        ("on_call.pages.objection", AsyncMock(return_value=""), "It was decided"),
    ],
)
def test_the_judge_notices_an_on_call_check_that_is_missing(monkeypatch, check, broken, noticed):
    monkeypatch.setattr(f"approvals.{check}", broken)
    if check == "break_glass.refusal":  # today's rule has the same wait
        monkeypatch.setattr("approvals.break_glass.waited", lambda *_: HOUR)
    with pytest.raises(AssertionError, match=noticed):
        [live(*example) for example in EXAMPLES if ON_CALL[0] in example]


@pytest.mark.parametrize("where", ["approvals.clearance.check", "approvals.decisions.effects"])
def test_the_judge_notices_a_quorum_that_is_not_checked(monkeypatch, where):
    monkeypatch.setattr(f"{where}.quorum_met", lambda *_: True)
    with pytest.raises(AssertionError, match="rule is not met"):
        [live(*example) for example in EXAMPLES]


def test_the_judge_notices_votes_that_outlive_their_preview(monkeypatch):
    show = transitions.show_preview
    monkeypatch.setattr(transitions, "show_preview", lambda *given, clear_votes: show(*given, clear_votes=False))
    with pytest.raises(AssertionError, match="a vote for another preview"):
        live(*REFRESHED)


def test_the_judge_notices_a_repeat_that_no_card_warns_of(monkeypatch):
    monkeypatch.setattr("approvals.transitions.moves.outdated_cards", AsyncMock(return_value=[]))
    with pytest.raises(AssertionError, match="wrong about being repeated"):
        live(*REPEATED)


@pytest.mark.parametrize(
    ("broken", "fake", "withdrawn", "noticed"),
    [
        ("rules.policy.Policy.terms_for", lambda _, call, terms: terms, False, "whom it was for"),
        ("clearance.ending.withdraw", AsyncMock(), True, "withdrawn or settled"),
    ],
)
def test_the_judge_notices_a_programs_call_that_is_not_guarded(monkeypatch, broken, fake, withdrawn, noticed):
    called = ("a_program_calls", 200, "UB", withdrawn)
    live(20, called, votes("UB", "UA", then="ok"))
    monkeypatch.setattr(f"approvals.{broken}", fake)
    with pytest.raises(AssertionError, match=noticed):
        live(20, called, votes("UA" if withdrawn else "UB", then="ok"))


@pytest.mark.parametrize(
    ("check", "broken", "steps", "noticed"),
    [
        ("types.Approval.idempotency_key", "", REFUSED, "key of an attempt that was refused"),
        ("clearance.recovery.may_be_edited_again", lambda *_: True, (200, votes("UB", then="refused")), "Only an edit"),
        ("decisions.permission.may_vote", lambda *_: True, ASKED, "That is no answer"),
    ],
)
def test_the_judge_notices_a_wrong_second_attempt_or_answer(monkeypatch, check, broken, steps, noticed):
    monkeypatch.setattr(f"approvals.{check}", broken)
    with pytest.raises(AssertionError, match=noticed):
        live(*steps)

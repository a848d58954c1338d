"""Batches and locks across conversations: proposals, clicks, failures, crashes and freezes, in any order.

The judge is this file's own account of what runs and who clicked on what. It shares no code with the service.
"""

import asyncio
import os
import tempfile
from collections import Counter
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from sqlalchemy import text

from approvals.clearance.clearance import Clearance
from approvals.clearance.steps import Proposal, Run, Wait
from approvals.decisions import Approvals, DecisionRefused
from approvals.freeze import freeze, unfreeze
from approvals.rules.conditions import Condition
from approvals.rules.policy import Policy
from approvals.rules.rule import Allow, Rule
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Approve, Attest, Outcome, Reject, Revise, Seen, Series, Status, Terms
from storage.jobs.inbox import Inbox
from storage.migrations import open_database
from tests.rig.approvals import PARAMETERS, call, deps

ALLOWED, SMALL, LARGE = 1, 10, 100
APPROVER = {SMALL: "UA", LARGE: "UB"}
RULES = (
    Rule(Condition("args.amount >= 100"), Terms(rule="large", approvers=("UB",))),
    Rule(Condition("args.amount >= 10"), Terms(rule="small", approvers=("UA",))),
    Rule(None, Allow("rest")),
)
POLICY = Policy({"refund": ToolPolicy(rules=RULES, lock=("order",), batch=True)})

threads = st.integers(0, 2)
steps = st.lists(
    st.tuples(st.sampled_from("77778"), st.sampled_from([SMALL, SMALL, ALLOWED, LARGE])), min_size=2, max_size=4
)


@dataclass
class Account:
    proposal: Proposal
    order: str
    amount: int
    approval: str | None = None
    approved: bool = False
    edited: bool = False
    state: str = "waiting"


class Turns(RuleBasedStateMachine):
    seen = Counter()

    def __init__(self):
        super().__init__()
        self.runner, self.stack = asyncio.Runner(), AsyncExitStack()
        self.run = self.runner.run
        folder = self.stack.enter_context(
            tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None)
        )
        self.database = self.run(self.stack.enter_async_context(open_database(f"sqlite:///{folder}/db")))
        self.clearance, self.approvals = Clearance(deps(self.database, POLICY)), Approvals(deps(self.database, POLICY))
        self.holding = [self.run(self.stack.enter_async_context(AsyncExitStack())) for _ in range(3)]
        self.claims, self.threads, self.cards, self.frozen = {}, [], [], False

    def claim_anew(self, thread):
        self.run(self.holding[thread].aclose())
        hold = Inbox(self.database, lease=1e6).hold(f"c{thread}")
        self.claims[thread] = self.run(self.holding[thread].enter_async_context(hold))

    def running(self, thread):
        return next((each for each in self.threads[thread] if each.state == "running"), None)

    @initialize(proposed=st.tuples(steps, steps, steps), stops=st.booleans())
    def propose(self, proposed, stops):
        self.stops = stops
        for thread, step in enumerate(proposed):
            self.claim_anew(thread)
            self.threads.append([])
            for number, (order, amount) in enumerate(step, 1):
                series = Series(id=f"s{thread}", number=number, length=len(step), stop_on_failure=stops)
                made = call(f"k{thread}.{number}", amount, conversation=f"c{thread}", order=order)
                made = made.model_copy(update={"turn": "t", "series": series})
                self.threads[thread].append(Account(Proposal(made, "", PARAMETERS, timeout=1e6), order, amount))
        for thread in range(len(proposed)):
            self.work(thread)
            self.look_at_cards(thread)

    @rule(thread=threads)
    def work(self, thread):
        """As a worker does, it takes the step's calls to the gate in turn, until one of them starts."""
        for account in self.threads[thread]:
            if self.running(thread):
                break
            if account.state != "waiting":
                continue
            step = self.run(self.clearance.advance(self.claims[thread], account.proposal))
            if isinstance(step, Run):
                self.judge(thread, account)
            elif isinstance(step, Wait):
                account.approval = step.approval.id
                self.seen["queued"] += "another call" in step.approval.queued
                self.seen["behind its batch"] += "proposed before" in step.approval.queued
            else:
                account.state = "not run"
                self.seen["stopped by a failure"] += "earlier call" in step.reason

    def judge(self, thread, account):
        assert account.approved or account.amount == ALLOWED, "No click covered it."
        assert not self.frozen
        others = filter(None, map(self.running, range(len(self.threads))))
        assert account.order not in [each.order for each in others], "Two calls held one lock."
        unanswered = [each.order for accounts in self.threads for each in accounts if each.state == "cut short"]
        assert account.order not in unanswered, "It started beside a call that may still be running."
        for earlier in self.threads[thread][: self.threads[thread].index(account)]:
            alike = earlier.amount == account.amount and not (earlier.edited or account.edited)
            assert not (alike and earlier.state == "waiting"), "It overtook an earlier call."
            assert not (self.stops and earlier.state in ("failed", "cut short")), "It ran after a failure."
        account.state = "running"
        self.seen["ran"] += 1

    def look_at_cards(self, thread):
        accounts = {each.approval: each for each in self.threads[thread] if each.approval}
        for card in {self.run(self.approvals.get(each)).card: None for each in accounts}:
            lead = self.run(self.approvals.on_card(card))
            if lead.status is Status.PENDING and not lead.uncertain:
                shown = [accounts[each.id] for each in lead.decided_together]
                assert len({each.amount for each in shown}) == 1, "Calls under different terms shared a card."
                first, *rest = (
                    Seen(approval=e.id, revision=e.revision, digest=e.digest) for e in lead.decided_together
                )
                button = first.model_dump() | {"also": rest}
                if button not in [each for each, *_ in self.cards]:
                    self.cards.append((button, shown, shown[0].amount, thread))

    @rule(pick=st.integers(0, 9), kind=st.sampled_from([Approve, Approve, Approve, Reject]), only_last=st.booleans())
    def click(self, pick, kind, only_last):
        """On any card that was ever shown or, as the API may, on just its last call."""
        if not self.cards:
            return
        button, shown, amount, thread = self.cards[~pick % len(self.cards)]
        if only_last:
            button, shown = kind(**button).each()[-1].model_dump(include=set(Seen.model_fields)), shown[-1:]
        with suppress(DecisionRefused):
            self.run(self.approvals.decide(APPROVER[amount], kind(**button)))
            self.seen["several at once"] += len(shown) > 1
            for account in shown:
                assert account.amount == amount, "The click was for other values."
                account.approved, account.state = (True, account.state) if kind is Approve else (False, "not run")
            self.work(thread)
            self.look_at_cards(thread)

    @rule(pick=st.integers(0, 9))
    def edit(self, pick):
        if self.cards:
            button, shown, amount, thread = self.cards[~pick % len(self.cards)]
            with suppress(DecisionRefused):
                other = SMALL + LARGE - amount
                self.run(
                    self.approvals.decide(APPROVER[amount], Revise(**button | {"also": ()}, values={"amount": other}))
                )
                shown[0].amount, shown[0].edited = other, True
                self.seen["split"] += len(shown) > 1
                self.look_at_cards(thread)

    @rule(thread=threads, ending=st.sampled_from(["ok", "ok", "failed", "cut short"]))
    def end(self, thread, ending):
        if account := self.running(thread):
            account.state = ending
            if ending == "cut short":
                self.claim_anew(thread)
                account.approval = self.run(self.clearance.advance(self.claims[thread], account.proposal)).approval.id
            else:
                self.run(self.clearance.finish(self.claims[thread], account.proposal, Outcome(status=ending, text="")))
            self.work(thread)

    @rule(thread=threads)
    def say_that_it_happened(self, thread):
        for account in self.threads[thread]:
            if account.state == "cut short":
                found = self.run(self.approvals.get(account.approval))
                finding = Attest(approval=found.id, revision=found.revision, happened=True)
                self.run(self.approvals.decide(APPROVER.get(account.amount, "UREQ"), finding))
                account.state = "ok"

    @rule()
    def freeze_or_unfreeze(self):
        self.frozen = not self.frozen
        self.run((freeze if self.frozen else unfreeze)(self.database, by="test"))

    def nothing_is_stuck(self):
        """Once every card is decided and every call ends, each call has had its turn."""
        if self.frozen:
            self.freeze_or_unfreeze()
        for _ in range(2 * sum(map(len, self.threads))):
            for thread, accounts in enumerate(self.threads):
                self.say_that_it_happened(thread)
                for account in accounts:
                    if account.state == "waiting" and account.approval and account.amount != ALLOWED:
                        self.approve(account)
                self.end(thread, "ok") if self.running(thread) else self.work(thread)
            if not any(each.state in ("waiting", "running") for accounts in self.threads for each in accounts):
                return
        for accounts in self.threads:
            assert "waiting" not in [each.state for each in accounts], "A call never had its turn."

    def approve(self, account):
        if not account.approved and (found := self.run(self.approvals.get(account.approval))).status is Status.PENDING:
            self.run(
                self.approvals.decide(APPROVER[account.amount], Approve(approval=found.id, revision=found.revision))
            )
            account.approved = True

    def teardown(self):
        try:
            self.nothing_is_stuck()
        finally:
            self.run(self.stack.aclose())
            self.runner.close()


def explore(examples):
    options = {"derandomize": True, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    chosen = settings(max_examples=examples, stateful_step_count=20, phases=[Phase.generate], **options)
    run_state_machine_as_test(Turns, settings=chosen)


def test_no_order_of_events_breaks_a_lock_or_a_batchs_order():
    Turns.seen.clear()
    live(("click", 0, Approve, False), ("click", 1, Approve, False), ("end", 2, "failed"), ("edit", 2))
    explore(5)
    for case in ("ran", "queued", "behind its batch", "stopped by a failure", "several at once", "split"):
        assert Turns.seen[case], f"The search never reached this case: {case}"


CRASH_THEN_ANOTHER = [("end", 2, "cut short"), ("click", 1, Approve, False)]


def live(*steps):
    turns = Turns()
    try:
        turns.propose([[("7", SMALL)] * 2] * 3, True)
        for name, *arguments in steps:
            getattr(turns, name)(*arguments)
    finally:
        turns.threads.clear()
        turns.teardown()


@pytest.mark.parametrize(
    ("broken", "steps", "complaint"),
    [
        ("clearance.waiting.overlap", [("click", n, Approve, False) for n in (0, 1)], "Two calls held one lock"),
        ("batches.strays", [("edit", 0)], "shared a card"),
        ("clearance.waiting.overlap", [("click", 0, Approve, False), *CRASH_THEN_ANOTHER], "may still be running"),
    ],
)
def test_the_judge_notices(monkeypatch, broken, steps, complaint):
    live(*steps)
    monkeypatch.setattr(f"approvals.{broken}", lambda *_: [])
    with pytest.raises(AssertionError, match=complaint):
        live(*steps)


def test_the_end_of_a_call_wakes_only_the_next_in_line():
    async def woken():
        async with turns.database.transaction() as tx:
            return [*await tx.scalars(text("SELECT conversation FROM jobs WHERE approval IS NULL"))]

    turns = Turns()
    try:
        turns.propose([[("7", ALLOWED), ("8", SMALL)]] * 3, False)
        assert turns.run(woken()) == []
        turns.end(0, "ok")
        assert set(turns.run(woken())) == {"c1"}
    finally:
        turns.teardown()

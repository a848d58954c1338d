"""Rules that read the preview and the time, while previews, votes, edits and other refunds come in any order.

Each step is one pass of the gate or one event outside it, so a preview can be outdated before it is judged.
"""

import asyncio
import json
import os
import tempfile
from collections import Counter
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from agents.config.policy.previews import PreviewPlan
from agents.config.schema.rules.guarded import PreviewEntry
from approvals.clearance.clearance import Clearance
from approvals.clearance.resources import OtherCalls
from approvals.clearance.steps import NotRun, Proposal, Run, RunPreview, Wait
from approvals.decisions import Approvals, DecisionRefused
from approvals.rules.conditions import Condition
from approvals.rules.policy import Policy
from approvals.rules.rule import Allow, Deny, Rule
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Approve, Outcome, Preview, Revise, Terms
from storage.jobs.inbox import Inbox
from storage.migrations import open_database
from tests.rig.approvals import PARAMETERS, call, deps

IN_MEMORY = "/dev/shm" if os.path.isdir("/dev/shm") else None
PLAN = PreviewPlan.of(PreviewEntry(tool="order"), PARAMETERS, {"properties": {"order": {}}}, recheck=False)
RULES = (
    Rule(Condition("now.hour >= 18"), Deny("closed", "")),
    Rule(Condition("args.amount > preview.refundable"), Deny("too much", "")),
    Rule(Condition("args.amount >= 50"), Terms(approvers=("UA",))),
    Rule(None, Allow("small")),
)
POLICY = Policy({"refund": ToolPolicy(rules=RULES, preview="order")})
amounts, picks = st.sampled_from([40, 45, 70]), st.integers(0, 2)


@dataclass
class Refund:
    proposal: Proposal
    step: object = None
    preview: tuple = ()
    """What the gate would pass with its next visit."""


class Refunds(RuleBasedStateMachine):
    seen = Counter()

    def __init__(self):
        super().__init__()
        self.runner, self.stack = asyncio.Runner(), AsyncExitStack()
        folder = self.stack.enter_context(tempfile.TemporaryDirectory(dir=IN_MEMORY))
        self.database = self.runner.run(self.stack.enter_async_context(open_database(f"sqlite:///{folder}/db")))
        self.claim = self.runner.run(self.stack.enter_async_context(Inbox(self.database, lease=1e6).hold("c")))
        self.refundable, self.hour, self.refunds = 100, 9, []

    def teardown(self):
        self.runner.run(self.stack.aclose())
        self.runner.close()

    @property
    def deps(self):
        moment = datetime(2020, 1, 1, self.hour, 30, tzinfo=UTC)
        return deps(self.database, POLICY, time_shift=moment - datetime.now(UTC))

    @invariant()
    def no_more_is_refunded_than_was_paid(self):
        assert self.refundable >= 0, "More was refunded than was refundable."

    @initialize(first=amounts, second=amounts, third=amounts)
    def begin(self, first, second, third):
        for number, amount in enumerate((first, second, third)):
            self.refunds.append(Refund(Proposal(call(f"k{number}", amount), "", PARAMETERS, PLAN)))

    @rule(pick=picks, steps=st.integers(1, 4))
    def go_on(self, pick, steps):
        for _ in range(steps):
            self.next_step(self.refunds[pick])

    def next_step(self, refund):
        clearance, step = Clearance(self.deps), refund.step
        if isinstance(step, Run):
            self.refundable -= step.args["amount"]
            outcome = Outcome(status="ok", text="")
            refund.step = self.runner.run(clearance.finish(self.claim, refund.proposal, outcome))
            return
        refund.step = step = self.runner.run(clearance.advance(self.claim, refund.proposal, *refund.preview))
        if isinstance(step, RunPreview):
            outcome = Outcome(status="ok", text=json.dumps({"refundable": self.refundable}))
            refund.preview = Preview(tool=step.tool, args=step.args, outcome=outcome), step.version
        elif isinstance(step, Wait):
            refund.preview = ()
        elif isinstance(step, Run):
            assert self.hour < 18, "It started after hours."
            self.seen["ran on a vote" if step.approval else "ran unasked"] += 1
        elif isinstance(step, NotRun):
            self.seen["cancelled" if step.approval else "refused"] += 1

    @rule(pick=picks, amount=st.none() | amounts)
    def approve(self, pick, amount):
        if isinstance(step := self.refunds[pick].step, Wait):
            card = {"approval": step.approval.id, "revision": step.approval.revision}
            decision = Revise(**card, values={"amount": amount}) if amount else Approve(**card)
            with suppress(DecisionRefused):
                self.runner.run(Approvals(self.deps).decide("UA", decision))

    @rule(hour=st.sampled_from([9, 9, 9, 18]))
    def time_passes(self, hour):
        self.hour = hour


def live(amounts, *steps):
    life = Refunds()
    try:
        life.begin(*amounts)
        for name, *arguments in steps:
            getattr(life, name)(*arguments)
            life.no_more_is_refunded_than_was_paid()
    finally:
        life.teardown()


OUTDATED = ((45, 45, 45), ("go_on", 0, 3), ("go_on", 1, 2), ("go_on", 2, 1), ("go_on", 1, 1), ("go_on", 2, 4))
ASKED = ((70, 70, 40), ("go_on", 0, 2), ("go_on", 1, 2), ("approve", 0, None), ("approve", 1, None))


def test_no_order_of_events_refunds_too_much_or_after_hours():
    Refunds.seen.clear()
    live(*OUTDATED)
    live(*ASKED, ("go_on", 0, 2), ("go_on", 1, 2), ("go_on", 0, 1), ("go_on", 1, 4))
    live(*ASKED, ("time_passes", 18), ("go_on", 0, 4))
    options = {"derandomize": True, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    chosen = settings(max_examples=20, stateful_step_count=20, phases=[Phase.generate], **options)
    run_state_machine_as_test(Refunds, settings=chosen)
    assert set(Refunds.seen) == {"ran on a vote", "ran unasked", "cancelled", "refused"}


def test_the_judge_notices_a_verdict_on_an_outdated_preview(monkeypatch):
    monkeypatch.setattr(OtherCalls, "version", "")
    with pytest.raises(AssertionError, match="More was refunded"):
        live(*OUTDATED)

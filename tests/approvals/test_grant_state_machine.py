"""The state machine of `test_state_machine`, where rules also offer grants, need groups, and may need a reason."""

import time
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from itertools import permutations

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule, run_state_machine_as_test

from approvals.clearance.steps import Proposal
from approvals.decisions import Approvals, DecisionRefused
from approvals.evidence.calls import evidence_of
from approvals.startup import prepare_stored_calls
from approvals.types import Approve, GiveReason, GrantTerms, Group, ReasonRule, Revoke, Sighting, Terms
from tests.approvals.test_state_machine import (
    FILES,
    GATE,
    ON_CALL_FILES,
    PARAMETERS,
    REQUESTER,
    Account,
    Life,
    Tier,
    endings,
    picks,
    users,
)
from tests.rig.approvals import call

LASTS, CALLS = timedelta(minutes=30), 2


@dataclass(frozen=True)
class Each(Tier):
    """A different person from each of these groups."""

    groups: tuple = (("UA", "UC"), ("@finance",))

    def as_rule(self):
        plain, groups = super().as_rule(), tuple(Group(name="g", members=each) for each in self.groups)
        return replace(plain, then=plain.then.model_copy(update={"one_from_each": groups}))

    def accepts(self, voters):
        seatings = permutations([names for who, names in voters.items() if who != REQUESTER], len(self.groups))
        return any(all(names & set(group) for names, group in zip(each, self.groups, strict=True)) for each in seatings)


EACH = [Each(0, 2, ("UA", "UC", "@finance"))]
files = st.sampled_from([FILES[0], FILES[3], ON_CALL_FILES[0], EACH])


@dataclass
class Given:
    id: str
    until: timedelta
    covered: list
    by: set


class GrantLife(Life):
    def __init__(self):
        super().__init__()
        self.needs_reason, self.reasons = False, set()
        self.allowers, self.given, self.planted = {}, {}, set()

    @property
    def deps(self):
        plain = super().deps
        tool = plain.policy.of("refund")
        rules = tuple(map(offering, tool.rules, self.file))
        tool = replace(tool, rules=rules, reason=ReasonRule(pattern="CHG-[0-9]") if self.needs_reason else None)
        return replace(plain, policy=replace(plain.policy, tools={**plain.policy.tools, "refund": tool}))

    @initialize(file=files, amount=st.sampled_from([200, 2000]), needs_reason=st.booleans(), granted=st.just(True))
    def begin(self, file, amount, needs_reason=False, granted=False):
        """Chance alone seldom gets a quorum to choose Allow, so the search starts with a grant."""
        self.needs_reason = needs_reason
        super().begin(file, amount)
        if granted:
            self.give_reason(0, REQUESTER, "CHG-1")
            self.allow(0, ["UB", "UC", "UA"], "ok", 0)

    @rule(times=st.integers(1, 3))
    def ask_for_the_first_again(self, times):
        for _ in range(times):
            self.propose(self.accounts[0].amount)
            self.give_reason(0, REQUESTER, "CHG-1")

    @rule()
    def a_new_email_asks_for_the_first_again(self):
        amount, key = self.accounts[0].amount, f"k{len(self.accounts)}"
        # Later than any grant, however far the clock is shifted.
        arrived = Sighting(origin="untrusted", at=time.time() + timedelta(days=365).total_seconds())
        made = call(key, amount)
        self.planted.add(key)
        made = made.model_copy(update={"evidence": evidence_of(made.args, lambda *_: arrived, untrusted=True)})
        self.accounts.append(Account(Proposal(made, "", PARAMETERS), amount))
        self.gate(0, "ok")
        self.give_reason(0, REQUESTER, "CHG-1")

    def teardown(self):
        try:
            self.ask_for_the_first_again(bool(self.accounts))
        finally:
            super().teardown()

    def approvers_of(self, account):
        grant = self.given.get(self.tier(account.amount))
        return super().approvers_of(account) or (grant.by if grant else set())

    def judge(self, account, args):
        key, tier = account.proposal.call.key, self.tier(account.amount)
        assert key in self.reasons or not self.needs_reason, "It ran without its requester's reason."
        self.seen["ran with a reason"] += self.needs_reason
        self.seen["ran on one from each"] += isinstance(tier, Each) and bool(account.voters)
        if account.voters or account.glass_broken_by or account.may_have_run or tier.quorum == 0:
            return super().judge(account, args)
        grant = self.given.get(tier)
        assert grant, "It ran unasked, and no grant of its rule stands."
        assert key not in self.planted, "Its values came from content that is newer than its grant."
        assert self.shift < grant.until, "Its grant had expired."
        grant.covered += [] if key in grant.covered else [key]
        assert len(grant.covered) <= CALLS, "Its grant was used up."
        assert not self.frozen
        assert not account.ended
        self.seen[f"ran as call {len(grant.covered)} of a grant"] += 1
        return None

    @rule(pick=picks, voters=st.lists(users, min_size=1, max_size=3), ending=endings, more=st.integers(0, 3))
    def allow(self, pick, voters, ending, more):
        for user in voters:
            if taken := self.click(pick, user, 0, partial(Approve, grant=True)):
                account, _, after = taken
                self.count(account, user)
                allowers = self.allowers.setdefault((after.id, after.revision), {})
                allowers[user] = account.voters[user]
                # By the rule on the card, which may no longer be the one that the call meets first.
                for tier in self.file:
                    if after.terms.grant.rule_digest == repr(tier) and self.in_force(account, tier).accepts(allowers):
                        self.given[tier] = Given(after.id, self.shift + LASTS, [], set(allowers))
        self.gate(pick, ending)
        for _ in range(more):
            self.propose(self.accounts[~pick % len(self.accounts)].amount)

    @rule(user=users)
    def revoke(self, user):
        for tier, grant in [*self.given.items()]:
            try:
                self.runner.run(Approvals(self.deps).decide(user, Revoke(approval=grant.id, revision=0)))
            except DecisionRefused:
                continue
            assert user != "UGUEST"
            del self.given[tier]
            self.seen["revoked"] += 1

    @rule(file=files, needs_reason=st.booleans())
    def restart(self, file, needs_reason):
        self.file, self.needs_reason = file, needs_reason
        self.runner.run(prepare_stored_calls(self.deps))
        self.given = {tier: grant for tier, grant in self.given.items() if tier in file}

    @rule(
        pick=picks, user=st.sampled_from([REQUESTER, REQUESTER, "UB"]), words=st.sampled_from(["CHG-1", "CHG-1", "no"])
    )
    def give_reason(self, pick, user, words):
        if taken := self.click(pick, user, 0, partial(GiveReason, reason=words)):
            account, _, after = taken
            assert (user, words) == (REQUESTER, "CHG-1"), "That is not the requester's reason."
            self.reasons.add(account.proposal.call.key)
            self.show(account, after)
            account.asked_under = self.tier(account.amount)
            self.gate(pick, "ok")


def offering(rule, tier):
    if not isinstance(rule.then, Terms):
        return rule
    grant = GrantTerms(duration=LASTS, same=("order",), calls=CALLS, rule_digest=repr(tier))
    return replace(rule, then=rule.then.model_copy(update={"grant": grant}))


ALLOW = ("allow", 0, ["UB"], "ok", 0)
AGAIN = ("propose", 200)
FREEZE = ("the_world_changes", "freeze")
EXAMPLES = {
    "used up": [("allow", 0, ["UB"], "ok", 3)],
    "expired": [ALLOW, FREEZE, AGAIN, ("timers_fire", 35, False), FREEZE, GATE],
    "revoked": [ALLOW, FREEZE, AGAIN, ("revoke", "UA"), FREEZE, GATE],
    "changed and back": [ALLOW, ("restart", FILES[3], False), ("restart", FILES[0], False), AGAIN],
    "half a quorum": [("propose", 2000), ("approve", 0, ["UA"], 0, False, None), ("allow", 0, ["UB"], "ok", 1)],
    "planted": [ALLOW, ("a_new_email_asks_for_the_first_again",)],
    "reason": [ALLOW, ("restart", FILES[0], True), AGAIN, ("give_reason", 0, REQUESTER, "CHG-1")],
    "groups": [("restart", EACH, False), AGAIN, ("allow", 0, ["UA", "UB"], "ok", 1)],
    "one group twice": [
        ("restart", [Each(0, 2, ("UA", "UB", "UC"), groups=(("UA", "UB"), ("UC",)))], False),
        AGAIN,
        ("approve", 0, ["UA", "UB"], 0, True, "ok"),
    ],
}


def live(steps):
    life = GrantLife()
    try:
        life.begin(FILES[0], 200)
        for name, *arguments in steps:
            getattr(life, name)(*arguments)
    except BaseException:
        life.accounts.clear()
        raise
    finally:
        life.teardown()


def test_no_order_of_events_stretches_a_grant_or_skips_a_reason_or_a_group():
    Life.seen.clear()
    for steps in EXAMPLES.values():
        live(steps)
    options = {"derandomize": True, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    chosen = settings(max_examples=6, stateful_step_count=15, phases=[Phase.generate], **options)
    run_state_machine_as_test(GrantLife, settings=chosen)
    for case in (f"ran as call {CALLS} of a grant", "revoked", "ran with a reason", "ran on one from each"):
        assert Life.seen[case], f"The search never reached this case: {case}"


async def never_ends(*_):
    return None


@pytest.mark.parametrize(
    ("example", "where", "broken", "noticed"),
    [
        ("expired", "grants.coverage.ending", never_ends, "had expired"),
        ("revoked", "grants.coverage.ending", never_ends, "no grant of its rule"),
        ("changed and back", "grants.changes.end_lapsed", never_ends, "no grant of its rule"),
        ("planted", "grants.coverage.sightings_in", lambda *_: {}, "newer than its grant"),
        ("used up", "grants.changes.end", never_ends, "used up"),
        ("half a quorum", "grants.changes.quorum_met", lambda *_: True, "no grant of its rule"),
        ("reason", "rules.reasons.problem", lambda *_: "", "without its requester's reason"),
        ("one group twice", "people.matching.unfilled", lambda _: 0, "rule is not met"),
    ],
)
def test_the_judge_notices_a_missing_check(monkeypatch, example, where, broken, noticed):
    monkeypatch.setattr(f"approvals.{where}", broken)
    with pytest.raises(AssertionError, match=noticed):
        live(EXAMPLES[example])

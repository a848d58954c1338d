from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.config.rule_examples import failures
from agents.config_types.errors import ConfigError
from approvals.people import matching
from tests.rig.setups.config import AGENTS, SHOP, load_shop

GROUPS = SHOP.replace("groups:\n", "groups:\n  dba: [U0A1]\n  security: [U0A1]\n  leads: [U0A1, U0B1]\n")


@given(st.lists(st.frozensets(st.sampled_from("abcd")), max_size=4))
def test_the_matching_fills_as_many_groups_as_any_assignment_does(groups):
    best = max(sum(map(frozenset.__contains__, groups, order)) for order in permutations("abcd"))
    assert matching.unfilled(groups) == len(groups) - best
    for at, group in enumerate(groups):
        with_a_newcomer = [*groups[:at], group | {"new"}, *groups[at + 1 :]]
        assert (at in matching.open_groups(groups)) == (matching.unfilled(with_a_newcomer) < len(groups) - best)


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("rules: [{then: ask, one_from_each: [dba, security]}]", "one_from_each: this can never be met"),
        ("rules: [{then: ask, one_from_each: [dba, security, support]}]", "can never be met"),
        ("rules: [{then: ask, one_from_each: [dba, leads], quorum: 3}]", "names only 2 people"),
        ("rules: [{then: ask, one_from_each: [dba, leads], quorum: 1}]", "less than the 2 people"),
        ("rules: [{then: ask, one_from_each: [dba, dba]}]", "listed twice"),
        ("rules: [{then: ask, one_from_each: [dba, finanse]}]", "finance"),
        ("rules: [{then: ask, one_from_each: []}]", "empty"),
        ("rules: [{then: allow, one_from_each: [dba]}]", "only with `then: ask`"),
        ("rules: [{then: ask, one_from_each: [dba, leads], approvers: [finance]}]", "would never count"),
        ("rules: [{then: ask, one_from_each: [dba, leads], choices: [edit]}]", "must offer approve"),
        ("requesters: [dba]\nrules: [{then: ask, one_from_each: [dba, finance]}]", "own vote does not count"),
    ],
)
def test_what_can_never_be_met_is_refused(tmp_path, entry, complaint):
    with pytest.raises(ConfigError, match=complaint):
        load_shop(tmp_path, entry, AGENTS, shop=GROUPS)


def test_an_example_can_expect_the_groups(tmp_path):
    entry = """
    rules: [{then: ask, one_from_each: [dba, leads], post_in: C0OPS}]
    examples:
      - {args: {order_id: A, amount: 1}, expect: ask, quorum: 2, one_from_each: [leads, dba]}
      - {args: {order_id: A, amount: 1}, expect: ask, one_from_each: [dba, finance]}
      - {args: {order_id: A, amount: 1}, user: U0A1, expect: deny}
    """
    [failure] = failures(load_shop(tmp_path, entry, AGENTS, shop=GROUPS))
    assert failure.path[-1] == 1
    assert "(one from each of dba, leads)" in failure.message

from bot.demo.fake_slack.seed_users import starting_workspace
from bot.demo.seed_from_file import seed_from_file
from tests.rig.setups.config import load_shop
from tests.rig.slack.workspace import FARAH, OMAR, ONCALL

RULES = """
requesters: [W0SELLER01, "@Legal"]
channels: [C0SALES001, G0SECRET01, dm]
rules:
  - {when: 'user.id == "U0BOSS0001" || channel.id in ["C0TESTING1"]', then: allow}
  - {when: 'args.reason == "UNUSED1"', then: ask, approvers: [S0EXTRA001], post_in: C0REVIEW01}
  - {when: 'args.amount > 100', then: ask, approvers: ["@Legal"], quorum: 3}
  - {then: ask, approvers: ["@oncall"], quorum: 2}
examples:
  - {args: {order_id: A7, amount: 1}, user: U0NOBODY01, channel: C0RANDOM01, expect: deny}
"""


def test_the_workspace_gains_all_that_the_file_names_and_enough_people_for_each_quorum(tmp_path):
    workspace = starting_workspace()
    seed_from_file(workspace, load_shop(tmp_path, RULES))

    assert {"W0SELLER01", "U0BOSS0001", "U0NOBODY01"} <= workspace.people.keys()
    assert "UNUSED1" not in workspace.people
    assert workspace.people[FARAH].name == "Farah"
    assert {"C0SALES001", "G0SECRET01", "C0TESTING1", "C0REVIEW01", "C0RANDOM01"} <= workspace.channels.keys()
    assert "dm" not in workspace.channels
    sizes = {group.handle: len(set(group.members) & workspace.people.keys()) for group in workspace.groups.values()}
    assert sizes == {"finance-team": 2, "oncall": 2, "support": 2, "s0extra001": 2, "legal": 4}
    assert OMAR in workspace.groups[ONCALL].members

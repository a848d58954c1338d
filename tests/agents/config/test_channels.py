import pytest

from agents.config.channels import channel_names, with_channel_ids
from agents.config.loader import load_config
from agents.config.rule_examples import failures
from agents.config_types.errors import ConfigError
from bot.demo.fake_slack.seed_users import starting_workspace
from bot.demo.seed_from_file import seed_from_file
from tests.rig.setups.config import load_shop

REFUND = """
channels: ["#ops", dm]
rules: [{then: ask, approvers: [finance], post_in: "#approvals", message: "#ops"}]
examples:
  - {args: {order_id: "7", amount: 1}, channel: "#ops", expect: ask}
  - {args: {order_id: "7", amount: 1}, channel: "#random", expect: deny}
"""
REST = """
agents:
  assistant: {tools: [lookup_order, refund]}
  team: {team: {deployment: {approvers: [finance], post_in: "#approvals"}}}
default_agent: assistant
channels: {"#ops": {agent: team}, C0OTHER01: {}}
triggers: {alerts: {channel: "#ops", agent: assistant, apps: [Alertmanager], prompt: Look.}}
schedules: {daily: {channel: "#ops", agent: assistant, cron: 0 9 * * *, owner: U0BOB00001, prompt: Report.}}
"""
IDS = {"#ops": "C0OPS0001", "#approvals": "C0APPROVAL"}


def load(folder, text):
    (folder / "signoff.yaml").write_text(f"agents: {{assistant: {{}}}}\n{text}\n")
    return load_config(folder / "signoff.yaml", {})


def test_names_work_offline_and_become_ids_wherever_they_stand(tmp_path):
    config = load_shop(tmp_path, REFUND, REST)
    assert list(failures(config)) == []
    assert {mention.name for mention in channel_names(config)} == IDS.keys()

    resolved = with_channel_ids(config, IDS)
    assert channel_names(resolved) == []
    refund, file = resolved.policy.of("refund"), resolved.file
    assert (refund.channels, refund.rules[0].then.post_in) == (("C0OPS0001", "dm"), "C0APPROVAL")
    assert refund.rules[0].then.message == "#ops"
    assert file.channels["C0OPS0001"].agent == "team"
    assert file.triggers["alerts"].channel == file.schedules["daily"].channel == "C0OPS0001"
    assert file.teams["team"].deployment.post_in == "C0APPROVAL"
    with pytest.raises(ConfigError, match=r"channels\.#ops: C0OTHER01 is the same channel"):
        with_channel_ids(config, {"#ops": "C0OTHER01"})

    seed_from_file(workspace := starting_workspace(), config)
    names = [channel.name for channel in workspace.channels.values()]
    assert [names.count(name) for name in ("ops", "random", "approvals")] == [1, 1, 1]


TOOL = "tools:\n  t:\n    description: T.\n    command: [ls]\n"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("channels:\n  #ops: {replies: always}", 3),
        ("channels:\n  C01:\n    agent: assistant\n  #ops:\n    replies: always", 5),
        ("channels: {#ops: {}}", 2),
        ("channels: {\n  dm: {},\n  #ops: {}\n}", 4),
        (TOOL + "    channels: [#ops]", 6),
        (TOOL + "    channels: [dm, #ops\n    ]", 6),
        (TOOL + "    channels: [\n      dm,\n      #ops,\n    ]", 8),
        (TOOL + "    channels:\n      - dm\n      - #ops", 8),
        (TOOL + "    channels:\n    - #ops\n    - dm", 7),
        (TOOL + "    rules:\n      - then: ask\n        post_in: #ops", 8),
        (TOOL + "    rules: [{then: ask, post_in: #ops}]", 6),
        (TOOL + "    requesters: [@finance]", 6),
        (TOOL + "    requesters:\n      - @finance", 7),
        (TOOL.replace("T.", "no"), 4),
    ],
)
def test_what_yaml_would_misread_must_be_quoted(tmp_path, text, line):
    with pytest.raises(ConfigError, match=rf"signoff\.yaml:{line}: .*in quotes"):
        load(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "channels:\n  #C01: {}\n  #dm: {}\n  # ops: later\n  C02:\n    #agent: x\n    replies: always\n#limits: {}",
        TOOL + "    channels: [dm] #ops\n    #timeout: 5s",
        TOOL + '    channels:\n      - dm #mine\n      #- C01\n      - "#ops"',
        TOOL.replace("T.", "|\n      channels:\n        #ops"),
        TOOL.replace("T.", '"no"').replace("[ls]", "[ls, no]"),
    ],
)
def test_comments_and_text_are_left_alone(tmp_path, text):
    assert load(tmp_path, text).default_agent == "assistant"

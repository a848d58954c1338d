from dataclasses import replace

import pytest

from agents.config_types.errors import ConfigError
from approvals.people import Membership, may_vote
from approvals.rules.facts import Facts
from approvals.rules.rule import Deny
from approvals.types import Call, Person, Place, Terms
from bot.cli.operations.schedules import list_schedules
from bot.cli.setup.check import check
from bot.cli.setup.policy import run_examples
from tests.rig.setups.config import AGENTS, load_shop

TRIGGER = "triggers: {prod: {channel: C1, apps: [Grafana], prompt: Look.}}"
SCHEDULE = "schedules: {daily: {channel: C1, cron: '0 9 * * *', owner: U1, prompt: Report.}}"
FINANCE = "{then: ask, approvers: [finance]}"
SERVER = "mcp: {git: {command: [git-server], tools: {log: {read_only: true}, commit: {}}}}\n"
GRAPH = "{description: G., graph: 'nowhere:graph', trusted: true}"
OUTPUT = "output: {properties: {n: {type: number}}}"


def agent(options, others=""):
    return f"default_agent: a\nagents: {{a: {{{options}}}, {others}}}"


@pytest.mark.parametrize("automation", [TRIGGER, SCHEDULE])
@pytest.mark.parametrize(
    ("refund", "agents", "error"),
    [
        ("", AGENTS, r"about refund.*End `tools.refund.rules` with"),
        (
            f"rules: [{{when: args.amount > 9, then: ask}}, {FINANCE}]",
            AGENTS,
            r"about refund.*`approvers` to this rule",
        ),
        ("rules: [{when: args.amount > 9, then: ask, approvers: [finance]}]", AGENTS, "no rule matches"),
        ("rules: [{when: '!channel.shared', then: deny}]", AGENTS, "about refund"),
        (
            "",
            agent("subagents: [b]", "b: {description: B., subagents: [c]}, c: {description: C., tools: [refund]}"),
            "about refund",
        ),
        ("", SERVER + agent("tools: [git_log, git_push]"), r"about git_push.*under mcp.git.tools"),
        ("", SERVER + agent("tools: [git_commit]"), "about git_commit"),
        ("", SERVER.replace(", commit: {}", "") + agent("tools: [git]"), r"any tool that git offers.*by name"),
        ("", agent("memory: true"), r"about save_note.*built_in.save_note.rules"),
        ("", agent(f"{OUTPUT}, review: [{{when: result.n > 1, then: ask}}]"), "about a_result"),
        ("", agent("subagents: [g]", f"g: {GRAPH}"), r"about g\.\*.*agents.g.review"),
        ("", agent("team: {stories: {approvers: [finance]}}"), r"about a_deployment.*`team.deployment`"),
    ],
)
def test_whatever_a_run_could_ask_about_needs_approvers(tmp_path, automation, refund, agents, error):
    with pytest.raises(ConfigError, match=error):
        load_shop(tmp_path, refund, f"{agents}\n{automation}")


@pytest.mark.parametrize(
    ("refund", "agents"),
    [
        (f"rules: [{FINANCE}]", AGENTS),
        ("requesters: [finance]", AGENTS),
        ("channels: [C2]", AGENTS),
        ("""rules: [{when: 'user.id == "trigger:prod"', then: ask, approvers: [finance]}]""", AGENTS),
        ("""rules: [{when: 'args.amount > 9 && "finance" in user.groups', then: ask}, {then: deny}]""", AGENTS),
        ("", agent("tools: [lookup_order], planning: true, files: true", "b: {tools: [refund]}")),
        ("", SERVER + agent("tools: [git_log]")),
        ("", agent("team: {stories: {approvers: [finance]}, deployment: {approvers: [finance]}}")),
    ],
)
def test_what_it_cannot_reach_needs_none(tmp_path, refund, agents):
    assert list(load_shop(tmp_path, refund, f"{agents}\n{TRIGGER}").file.automations()) == ["trigger:prod"]


@pytest.mark.parametrize(
    ("refund", "automation", "error"),
    [
        ("rules: [{then: ask, approvers: ['trigger:prod']}]", TRIGGER, "not a person"),
        ("requesters: ['trigger:prd']", TRIGGER, "no trigger or schedule.*trigger:prod"),
        ("", TRIGGER.replace("apps: [Grafana]", "match: x"), "either `apps`"),
        ("", TRIGGER.replace("apps: [Grafana]", "token: short"), "at least 16"),
        ("", TRIGGER.replace("Look.", "Look., agent: sre"), 'no agent "sre"'),
        ("", TRIGGER.replace("Look.", "'${SHOP_TOKEN}'"), "holds a secret"),
        ("", SCHEDULE.replace("0 9 * * *", "0 0 9 * * *"), "five fields"),
        ("", SCHEDULE.replace("0 9 * * *", "0 25 * * *"), "bad hour"),
        ("", SCHEDULE.replace("owner", "timezone: Europe/Berln, owner"), "Europe/Berlin"),
        ("", SCHEDULE.replace("owner", "requires: [orders], owner"), 'of this agent named "orders"'),
    ],
)
def test_mistakes_are_named(tmp_path, refund, automation, error):
    with pytest.raises(ConfigError, match=error):
        load_shop(tmp_path, refund or f"rules: [{FINANCE}]", f"{AGENTS}\n{automation}")


def test_the_gate_refuses_what_nobody_could_decide_and_counts_no_vote_of_a_trigger(tmp_path):
    policy, me = load_shop(tmp_path).policy, "trigger:prod"
    where = {"key": "k", "conversation": "c", "turn": "t", "agent": "assistant", "place": Place(id="C1")}
    call = Call(tool="refund", args={}, requester=Person(id=me, name=me), **where)
    for each in (policy, replace(policy, tools={})):
        assert isinstance(verdict := each.judge(Facts(call=call, requester=Membership(me))), Deny)
        assert "names no approvers" in verdict.message
    assert not may_vote(Membership(me), Terms(), me)
    assert not may_vote(Membership(me), Terms(approvers=(me,), self_approval=True), me)


def test_check_and_list_show_them_but_no_token(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    refund = """
        rules: [{when: 'user.id == "trigger:hook"', then: deny}, {then: ask, approvers: [finance]}]
        examples: [{args: {order_id: "7", amount: 1}, user: "trigger:hook", expect: deny}]
    """
    triggers = TRIGGER.replace("}}", "}, hook: {channel: C1, token: 0123456789abcdef, prompt: Look.}}")
    config = load_shop(tmp_path, refund, "\n".join([AGENTS, triggers, SCHEDULE]))
    assert run_examples(config)
    check(config)
    shown = capsys.readouterr().out
    for fact in ("trigger:prod", "Grafana (a name", "POST /hooks/hook", "schedule:daily", "0 9 * * * in UTC"):
        assert fact in shown
    assert "0123456789abcdef" not in shown
    list_schedules(config)
    assert capsys.readouterr().out.endswith("09:00 UTC  C1       assistant  U1\n")

import re
from pathlib import Path

import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from bot.cli.setup.policy import run_examples
from tests.rig.setups.config import ENVIRON, FIRST_LINE, load_shop

RULES = """
requesters: [support, finance]
channels: [C0SUPPORT1, dm]
totals: {day: {sum: amount, per: [order_id]}}
rules:
  - {when: 'agent == "intern" || args.reason == "fraud"', then: deny, message: Not this one.}
  - {when: 'totals.day >= 1000', then: ask, approvers: [finance], quorum: 2}
  - {when: 'channel.dm && !("finance" in user.groups)', then: ask}
  - {then: allow}
"""
AGENTS = "default_agent: desk\nagents: {intern: {tools: [refund]}, desk: {tools: [refund]}}"
SMALL, LARGE = "args: {order_id: A7, amount: 20}", "args: {order_id: A7, amount: 1000}"


def run(folder, *examples):
    listed = "".join(f"\n  - {{{example}}}" for example in examples)
    return run_examples(load_shop(folder, f"examples:{listed}{RULES}", AGENTS))


def test_examples_that_the_rules_bear_out_pass(tmp_path, capsys):
    assert run(
        tmp_path,
        f"{SMALL}, expect: allow",
        f"{SMALL}, agent: intern, expect: deny",
        f"{SMALL}, user: U0STRANGER, expect: deny",
        f"{SMALL}, groups: ['@support'], expect: allow",
        f"{SMALL}, channel: C0RANDOM01, expect: deny",
        f"{SMALL}, channel: dm, expect: ask, approvers: []",
        f"{SMALL}, channel: dm, user: U0FIN00001, expect: allow",
        f"{SMALL}, totals: {{day: 979.99}}, expect: allow",
        f"{SMALL}, totals: {{day: 980}}, expect: ask, approvers: [U0FIN00002, U0FIN00001], quorum: 2",
        f"{LARGE}, user: U0FIN00001, expect: deny",
    )
    assert capsys.readouterr().out == "10 passed, 0 failed.\n"


@pytest.mark.parametrize(
    ("example", "report"),
    [
        (f"{SMALL}, expect: deny", "expected deny, got allow (rule 4)."),
        (f"{SMALL}, agent: intern, expect: ask", "expected ask, got deny (rule 1): Not this one."),
        (f"{LARGE}, expect: allow", "expected allow, got ask U0FIN00001, U0FIN00002 with a quorum of 2 (rule 2)."),
        (f"{LARGE}, expect: ask, quorum: 1", "expected ask with a quorum of 1, got ask"),
        (f"{LARGE}, expect: ask, approvers: [support]", "expected ask support, got ask"),
        (f"{LARGE}, expect: ask, approvers: []", "expected ask the requester, got ask"),
        ("args: {order_id: A7}, expect: deny", "expected deny, but the arguments are not valid. amount: Required."),
    ],
)
def test_a_failure_is_reported_at_its_line(tmp_path, capsys, example, report):
    assert not run(tmp_path, f"{SMALL}, expect: allow", example)
    *_, failure, count = capsys.readouterr().out.splitlines()
    assert f"signoff.yaml:{FIRST_LINE + 2}: tools.refund.examples[1]: {report}" in failure
    assert count == "1 passed, 1 failed."


def test_it_names_the_rules_that_no_example_reaches(tmp_path, capsys):
    assert run(tmp_path, f"{SMALL}, expect: allow", f"{SMALL}, agent: intern, expect: deny")
    second, third, count = capsys.readouterr().out.splitlines()
    assert second.endswith(
        f"signoff.yaml:{FIRST_LINE + 8}: tools.refund.rules[1]: no example reaches rule 2 "
        "(when: totals.day >= 1000; then: ask; approvers: [finance]; quorum: 2)."
    )
    assert ("tools.refund.rules[2]: no example reaches rule 3" in third, count) == (True, "2 passed, 0 failed.")


def test_it_says_when_there_are_no_examples(tmp_path, capsys):
    assert run_examples(load_shop(tmp_path))
    assert "no examples" in capsys.readouterr().out


def test_the_file_in_the_manual_passes_its_examples(tmp_path, capsys):
    manual = (Path(__file__).parents[3] / "docs" / "rules.md").read_text()
    (tmp_path / "signoff.yaml").write_text(re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)[0])
    assert run_examples(load_config(tmp_path / "signoff.yaml", ENVIRON))
    assert capsys.readouterr().out == "4 passed, 0 failed.\n"


def test_it_needs_no_variable_but_those_that_may_decide_a_verdict(tmp_path):
    file = tmp_path / "signoff.yaml"
    file.write_text("""
api: {callers: {ci: {token: "${CI_TOKEN}", tools: [pay]}, cd: {token: "${CD_TOKEN}", tools: [pay]}}}
tools:
  count: {description: Count., sql: {url: "postgresql://app:${PASSWORD}@${HOST}:${PORT}/shop", statement: SELECT 1}}
  pay:
    description: Pay.
    args: {amount: {type: number}}
    http: {method: POST, url: "${BANK_URL}/pay", headers: {Authorization: "Bearer ${BANK_TOKEN}"}}
    rules: [{when: "args.amount < ${LIMIT}", then: allow}, {then: ask, approvers: [U0ANA00001], post_in: "${CHANNEL}"}]
    examples: [{args: {amount: 5}, expect: allow}]
""")
    assert [run_examples(load_config(file, {"LIMIT": limit}, rules_only=True)) for limit in "94"] == [True, False]
    with pytest.raises(ConfigError, match="the variable LIMIT is not set"):
        load_config(file, {}, rules_only=True)
    with pytest.raises(ConfigError, match="the variable CI_TOKEN is not set"):
        load_config(file, {"LIMIT": "9"})
    file.write_text(file.read_text() + """defaults: {rules: [{when: "agent == '${AGENT}'", then: allow}]}""")
    with pytest.raises(ConfigError, match="the variable AGENT is not set"):
        load_config(file, {"LIMIT": "9"}, rules_only=True)

import pytest

from agents.config_types.errors import ConfigError
from bot.cli.setup.policy import run_examples
from tests.rig.setups.config import FIRST_LINE, load_shop

RULES = """
rules:
  - {name: too-large, when: "args.amount > 5000", then: deny}
  - {name: Finance decides, when: "args.amount >= 100", then: ask, approvers: [finance]}
  - {then: allow}
"""


def test_a_verdict_gives_its_rules_name_or_else_its_position(tmp_path):
    rules = load_shop(tmp_path, RULES).policy.of("refund").rules
    assert [rule.then.rule for rule in rules] == ["too-large", "Finance decides", "rule 3"]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("first", 'rule 1 is also named "first"'),
        ("look-up", "Choose another name"),
        ("rule 1", "Choose another name"),
        ('"a\\nb"', "one line"),
        ("n" * 81, "at most 80"),
        ("''", "has no value"),
    ],
)
def test_a_name_that_could_be_mistaken_is_refused_at_its_line(tmp_path, name, advice):
    rules = f"rules:\n  - {{name: first, when: 'args.amount > 5', then: deny}}\n  - {{name: {name}, then: ask}}"
    with pytest.raises(ConfigError, match=rf":{FIRST_LINE + 2}: tools.refund.rules\[1\].name: .*{advice}"):
        load_shop(tmp_path, rules)


def test_an_example_can_expect_a_rule_by_name(tmp_path, capsys):
    def example(rule):
        return f"examples: [{{args: {{order_id: A7, amount: 9000}}, expect: deny, rule: {rule}}}]{RULES}"

    assert run_examples(load_shop(tmp_path, example("too-large")))
    assert not run_examples(load_shop(tmp_path, example("Finance decides")))
    assert "expected deny (Finance decides), got deny (too-large)" in capsys.readouterr().out
    with pytest.raises(ConfigError, match='Did you mean "too-large"'):
        load_shop(tmp_path, example("to-large"))

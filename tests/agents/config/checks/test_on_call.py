"""Escalation and break glass in the file: what could never work is refused when it is loaded."""

import pytest

from agents.config.loader import load_config
from agents.config.mentions import channels_in, people_in
from agents.config.rule_examples import failures
from agents.config_types.errors import ConfigError
from bot.cli.setup.check import check
from tests.rig.setups.on_call import on_call_file

PAGES = "escalate: [{after: 5m, approvers: [leads], tool: page, args: {summary: Help}}]"
GLASS = "break_glass: {who: [U0SRE00001], after: 10m, announce: C0INCIDENT}"


def load(folder, rule, **more):
    (folder / "signoff.yaml").write_text(on_call_file(rule, **more))
    return load_config(folder / "signoff.yaml", {"SERVICE_URL": "http://127.0.0.1:9"})


@pytest.mark.parametrize(
    ("rule", "told"),
    [
        ("escalate: [{after: 5m}]", r"escalate\[0\].*does nothing"),
        ("escalate: [{approvers: [leads]}]", "after"),
        ("escalate: [{after: 5m, approvers: [laeds]}]", r'approvers\[0\].*no group "laeds"'),
        ("escalate: [{after: 5m, approvers: [leads], args: {summary: x}}]", "no `tool`"),
        ("escalate: [{after: 9m, approvers: [leads]}, {after: 5m, approvers: [sre]}]", "from the earliest"),
        (f"expires: 5m, {PAGES}", "shorter than `expires`"),
        ("escalate: [{after: 5m, tool: pager}]", r'escalate\[0\]\.tool.*no tool "pager"'),
        ("escalate: [{after: 5m, tool: page}]", "not valid arguments of page. summary: Required"),
        ("escalate: [{after: 5m, tool: page, args: {summary: x, to: y}}]", r"escalate\[0\]\.args.*no such argument"),
        ("break_glass: {who: [sre]}", "after"),
        ("break_glass: {after: 10m}", "who"),
        ("break_glass: {who: [], after: 10m}", "empty"),
        ("break_glass: {who: [ser], after: 10m}", 'no group "ser"'),
        ("break_glass: {who: [sre], after: 2d}", "shorter than `expires`"),
        ("break_glass: {who: [sre], after: 10m, announce: incidents}", "not a channel id"),
    ],
)
def test_a_mistake_is_named(tmp_path, rule, told):
    with pytest.raises(ConfigError, match=rf"(?s)signoff.yaml.*\d+.*tools\.restart\.rules\[0\].*{told}"):
        load(tmp_path, rule)


@pytest.mark.parametrize("key", [PAGES, GLASS])
def test_neither_goes_with_a_rule_that_denies(tmp_path, key):
    with pytest.raises(ConfigError, match="goes only with `then: ask`"):
        load(tmp_path, "quorum: 1", first=f"{{when: 'args.service == \"db\"', then: deny, {key}}}")


@pytest.mark.parametrize(
    "rules", ["{then: deny}", "{then: ask, approvers: [sre]}", "{when: 'args.summary == \"Help\"', then: ask}"]
)
def test_a_page_that_its_tools_rules_stop_is_refused_and_the_advice_mends_it(tmp_path, rules):
    with pytest.raises(ConfigError, match="could never go out, because of rule 1 of page") as refusal:
        load(tmp_path, PAGES, page=f"rules: [{rules}]")
    advice = str(refusal.value).split("`")[-2]
    example = "examples: [{args: {summary: Help}, user: 'escalation:restart', expect: allow}]"
    assert list(failures(load(tmp_path, PAGES, page=f"rules: [{advice}, {rules}]\n    {example}"))) == []


def test_one_from_each_can_page_but_takes_no_outsiders(tmp_path):
    def with_steps(steps):
        file = on_call_file(steps).replace("approvers: [oncall]", "one_from_each: [oncall, secondary]")
        (tmp_path / "signoff.yaml").write_text(file)
        return load_config(tmp_path / "signoff.yaml", {"SERVICE_URL": "http://127.0.0.1:9"})

    assert with_steps(PAGES.replace("approvers: [leads], ", "")).policy.of("restart").pagers == {"page"}
    with pytest.raises(ConfigError, match="can't add `approvers` to a rule with `one_from_each`"):
        with_steps(PAGES)


def test_a_page_cannot_be_made_to_wait_for_a_lock(tmp_path):
    with pytest.raises(ConfigError, match="page must have no `lock`"):
        load(tmp_path, PAGES, page="lock: [summary]")


def test_an_example_can_say_who_decides_after_a_wait(tmp_path):
    def example(after):
        return f"{{args: {{service: api}}, expect: ask, after: {after}, approvers: [oncall, leads]}}"

    config = load(tmp_path, PAGES, restart=f"examples: [{example('5m')}, {example('299s')}]")
    assert [problem.path[-1] for problem in failures(config)] == [1]


def test_check_shows_both_and_the_doctor_knows_whom_they_name(tmp_path, capsys):
    check(config := load(tmp_path, f"{PAGES}, {GLASS}"))
    printed = " ".join(capsys.readouterr().out.split())
    assert "after 5m adds leads and pages with page" in printed
    assert "U0SRE00001 may break the glass after 10m, announced in C0INCIDENT" in printed
    assert {"C0INCIDENT", "U0SRE00001"} <= {each.name for each in [*channels_in(config.file), *people_in(config.file)]}

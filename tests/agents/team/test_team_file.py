import re

import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from tests.rig.bot import ROOT

SHIP = 'tools: {ship: {description: Ships., permission: deploy, http: {method: POST, url: "http://127.0.0.1:9/"}}}\n'


def load(tmp_path, text):
    (tmp_path / "signoff.yaml").write_text(text)
    return load_config(tmp_path / "signoff.yaml", {})


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("{team: }", "agents.t.team: has no value"),
        ("{team: true, tools: [ship]}", "`tools` has no effect on a `team`"),
        ("{team: {round: 2}}", 'team.round: unknown key. Did you mean "rounds"'),
        ("{team: {roles: {enginer: {}}}}", 'roles.enginer: must be .*"engineer"'),
        ("{team: {roles: {engineer: {model: big}}}}", 'engineer.model: there is no model "big"'),
        ("{team: {roles: {engineer: {tools: [run_test]}}}}", r'tools\[0\]: there is no tool "run_test"'),
        ("{team: {roles: {engineer: {tools: [ship], permissions: [deploy]}}}}", "only devops_engineer"),
        ("{team: {roles: {devops_engineer: {tools: [ship], permissions: []}}}}", 'needs the permission "deploy"'),
        ("{team: {stories: {approvers: [nobody]}}}", r'team.stories.approvers\[0\]: there is no group "nobody"'),
        ("{team: {deployment: {then: allow}}}", 'deployment.then: must be "ask"'),
        ("{team: {deployment: {when: 'args.version > 1'}}}", "people always approve this stage"),
        ("{team: true, description: Builds.}, boss: {subagents: [t]}", "can't be a subagent"),
    ],
)
def test_a_mistake_is_named_at_its_key(tmp_path, entry, complaint):
    with pytest.raises(ConfigError, match=complaint):
        load(tmp_path, f"{SHIP}agents: {{t: {entry}}}\ndefault_agent: t")


def test_the_stages_take_the_terms_of_a_rule(tmp_path):
    policy = load(tmp_path, "agents: {t: {team: {deployment: {approvers: [U1, U2, U3], quorum: 2}}}}").policy
    [stories], [deployment] = policy.of("t_stories").rules, policy.of("t_deployment").rules
    assert (stories.then.approvers, deployment.then.approvers, deployment.then.quorum) == ((), ("U1", "U2", "U3"), 2)


def test_without_a_team_its_tools_names_are_free(tmp_path):
    config = load(
        tmp_path, SHIP.replace("ship", "run_tests") + "agents: {a: {tools: [run_tests], permissions: [deploy]}}"
    )
    assert not config.policy.of("run_tests").read_only


def test_the_examples_in_the_docs_load(tmp_path):
    examples = re.findall(r"```yaml\n((?:agents|groups):.*?)```", (ROOT / "docs/team.md").read_text(), re.S)
    assert [list(load(tmp_path, text).file.teams) for text in examples] == [["team"], ["team"]]

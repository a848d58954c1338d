import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError

OUTPUT = "output: {properties: {risk: {type: number}}}"
HTTP = "{description: d, http: {method: GET, url: 'http://127.0.0.1/'}}"


@pytest.mark.parametrize(
    ("agent", "rest", "message"),
    [
        ("subagents: [b, b]", "", "listed twice"),
        ("subagents: [bb]", "", 'no agent "bb"'),
        ("subagents: [a]", "", "circle: a -> a"),
        (
            "subagents: [c]",
            "  c: {description: d, subagents: [d]}\n  d: {description: d, subagents: [a]}",
            "a -> c -> d -> a",
        ),
        ("subagents: [c]", "  c: {}", "add a `description`"),
        ("", "  b: {}", "duplicate|twice|already"),
        ("subagents: [c]", "  c: {description: d, graph: 'json:loads'}", "trusted: true"),
        ("subagents: [c]", "  c: {description: d, graph: 'json:loads', trusted: true}", "no compiled graph"),
        ("subagents: [c]", "  c: {description: d, graph: 'm:g', trusted: true, tools: []}", "no effect"),
        ("graph: 'm:g', trusted: true", "", "only be a subagent"),
        ("review: [{then: ask}]", "", "needs an `output`"),
        ("output: {type: array}", "", "type: object"),
        ("output: {properties: {a: {type: string}}, requird: [a]}", "", 'Did you mean "required"'),
        (f"{OUTPUT}, review: [{{when: result.riks > 1, then: ask}}]", "", r'agents\.a\.review.*Did you mean "risk"'),
        (f"{OUTPUT}, review: [{{then: ask, approvers: [nobody]}}]", "", 'no group "nobody"'),
        (f"{OUTPUT}, review: []", "", "has no rules"),
        ("memory: {instructions: missing.md}", "", "no such file"),
        ("memory: true", "built_in: {save_notes: {}}", 'Did you mean "save_note"'),
        ("", "built_in: {save_note: {}}", "Give one `memory`"),
        ("memory: true", "built_in: {save_note: {read_only: true}}", "is fixed"),
        ("files: true", f"tools: {{grep: {HTTP}}}", "Choose another name"),
        ("files: true", "mcp: {read: {command: [x]}}", "Choose another name"),
    ],
)
def test_a_mistake_in_the_options_stops_start_up(tmp_path, agent, rest, message):
    (tmp_path / "signoff.yaml").write_text(
        f"default_agent: a\nagents:\n  a: {{{agent}}}\n  b: {{description: d}}\n{rest}"
    )
    with pytest.raises(ConfigError, match=message):
        load_config(tmp_path / "signoff.yaml", {})

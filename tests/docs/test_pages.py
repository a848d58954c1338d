"""The manual stays true: its examples load, its links lead somewhere, and its reference is the code's."""

import re
import shlex
import shutil
import sys
from urllib.parse import unquote

import pytest
import typer.main
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from agents.config.loader import load_config
from agents.config.schema.file import File
from agents.field_docs import field_doc
from bot.cli import app
from bot.cli.setup.policy import run_examples
from tests.docs import reference
from tests.docs.keys import anchor, sections
from tests.rig.bot import ROOT

PAGES = {
    str(path.relative_to(ROOT)): MarkdownIt("commonmark").enable("table").parse(path.read_text())
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")])
}

# An example is loaded as it is written, with three additions. One without `agents` gets an agent. One that starts
# below the top level takes the place of HERE in its page's entry below. And its variables are set.
SURROUNDINGS = {
    "docs/team.md": "agents: {team: {team: HERE}}",
    "docs/rules.md": """
        tools:
          get_deployment:
            {description: d, read_only: true, args: {deployment: {}, format: {}},
             command: [df, "{deployment}", "{format}"]}
          restart: {description: d, args: {name: {}}, command: [df, "{name}"], <<: HERE}
    """,
    "docs/triggers.md": """
        groups: {oncall: ["@oncall"]}
        tools: {restart: {description: d, command: [df], <<: HERE}}
        triggers: {alerts: {channel: C0INCIDENT, apps: [Grafana], prompt: Look.}}
    """,
}
SERVERS_SPEC = re.compile(r"spec: (gitea|alertmanager)\.")  # scenarios run these examples against the servers
OTHER_PROGRAMS_KEYS = {"receivers"}  # Alertmanager's


def blocks(page, *languages):
    return [token for token in PAGES[page] if token.type == "fence" and token.info in languages]


def inline(page):
    return [child for token in PAGES[page] for child in token.children or ()]


def value_for(variable):
    if variable.endswith("DB_URL"):
        return "postgresql://reader@127.0.0.1/orders"
    return "http://127.0.0.1:9" if variable.endswith("_URL") else f"{variable}-{'0123456789' * 4}"


def completed(page, text):
    yaml = YAML(typ="safe")
    if not yaml.load(text).keys() & File.model_fields.keys():
        text = re.sub(r"(?m)^ {8}", "", SURROUNDINGS[page]).replace("HERE", repr(yaml.load(text)))
    file = yaml.load(text)
    if "api" in file or "agents" in file:
        return text
    tools = file.get("tools", {})
    permissions = [tool["permission"] for tool in tools.values() if "permission" in tool]
    return f"{text.rstrip()}\nagents: {{assistant: {{tools: {list(tools)}, permissions: {permissions}}}}}\n"


EXAMPLES = [
    pytest.param(page, block.content, id=f"{page}:{block.map[0] + 1}")
    for page in PAGES
    for block in blocks(page, "yaml", "yml")
    if not (SERVERS_SPEC.search(block.content) or YAML(typ="safe").load(block.content).keys() & OTHER_PROGRAMS_KEYS)
]


@pytest.mark.parametrize(("page", "text"), EXAMPLES)
def test_a_yaml_example_loads_and_its_rules_do_what_it_says(page, text, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for block in blocks(page, "python"):
        if module := re.match(r"# (\w+)\.py, beside signoff\.yaml", block.content):
            (tmp_path / f"{module[1]}.py").write_text(block.content)
    shutil.copy(ROOT / "tests/rig/shop.yaml", tmp_path)
    (tmp_path / "signoff.yaml").write_text(completed(page, text))
    imported = set(sys.modules)
    try:
        variables = {name: value_for(name) for name in re.findall(r"\$\{(\w+)\}", text)}
        assert run_examples(load_config(tmp_path / "signoff.yaml", variables))
    finally:
        for name in {path.stem for path in tmp_path.glob("*.py")} - imported:
            sys.modules.pop(name, None)


def links(page):
    """Each relative link, as the path that it leads to and the heading there."""
    for token in inline(page):
        address = token.attrs.get("href") or token.attrs.get("src")
        if address and not re.match(r"\w+:", address):
            path, _, heading = unquote(address).partition("#")
            yield ((ROOT / page).parent / path).resolve() if path else ROOT / page, heading


def headings(path):
    tokens = PAGES[str(path.relative_to(ROOT))]
    return {anchor(tokens[at + 1].content) for at, token in enumerate(tokens) if token.type == "heading_open"}


def test_every_relative_link_leads_to_a_file_and_its_heading():
    broken = [
        f"{page}: {path}#{heading}"
        for page in PAGES
        for path, heading in links(page)
        if not path.exists() or (heading and heading not in headings(path))
    ]
    assert broken == []


def test_every_page_is_in_the_readmes_table_or_that_of_the_tools():
    listed = {path for index in ("README.md", "docs/tools/README.md") for path, _ in links(index)}
    assert set(ROOT.glob("docs/**/*.md")) - listed == set()


def test_every_source_path_that_the_pages_name_exists():
    named = {
        token.content
        for page in PAGES.keys() - {"docs/team.md"}  # its paths are those of the project that the team writes
        for token in inline(page)
        if token.type == "code_inline" and re.fullmatch(r"(agents|approvals|bot|storage|tests)/[\w/.]*", token.content)
    }
    assert [path for path in sorted(named) if "NAME" not in path and not (ROOT / path).exists()] == []


def test_what_the_architecture_page_says_to_read_is_defined_in_the_file_that_it_names():
    named = re.findall(r"`([\w.]+)` in `([\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text())
    missing = [
        f"{name} in {path}"
        for name, path in named
        for part in name.split(".")
        if not re.search(rf"(?m)(def|class) {part}\b|^{part}\b", (ROOT / path).read_text())
    ]
    assert named
    assert missing == []


def test_every_command_and_flag_that_the_pages_show_exists():
    root, unknown = typer.main.get_command(app), []
    for page in PAGES:
        lines = [line for block in blocks(page, "sh") for line in block.content.splitlines()]
        lines += [token.content for token in inline(page) if token.type == "code_inline"]
        for line in (line for line in lines if line.startswith("signoff ")):
            command, words = root, shlex.split(re.sub(r"[][]", "", line), comments=True)[1:]
            while words and words[0] in getattr(command, "commands", ()):
                command = command.commands[words.pop(0)]
            flags = {"--help", *(flag for parameter in command.params for flag in parameter.opts)}
            if any(word not in flags for word in words if word.startswith("-") or hasattr(command, "commands")):
                unknown.append(f"{page}: {line}")
    assert unknown == []


def test_the_reference_is_what_the_code_gives():
    assert (ROOT / "docs/reference.md").read_text() == reference.page(), "Run `make docs`."


def test_every_key_says_what_it_means():
    fields = [(model, name) for model in sections() for name in model.model_fields]
    assert [f"{model.__name__}.{name}" for model, name in fields if not field_doc(model, name)] == []

"""What holds for every example, also for one that is added later."""

import re

import pytest

from agents.config_types.errors import ConfigError
from bot.cli.setup.check import check
from bot.cli.setup.policy import run_examples
from bot.demo.example_run import example_config, example_setup
from bot.demo.scripts import example_folder, names, open_fixture
from tests.rig.bot import ROOT


def test_each_example_has_an_exhibit():
    assert sorted(file.parent.name for file in ROOT.glob("examples/*/signoff.yaml")) == names()


@pytest.mark.parametrize("name", names())
async def test_it_passes_check_and_policy_test_and_its_readme_names_its_variables(name):
    async with open_fixture(name) as fixture:
        config = example_config(name, fixture)
    check(config)
    assert run_examples(config)
    assert all(entry.examples for entry in config.file.tools.values() if entry.rules)
    readme = (example_folder(name) / "README.md").read_text()
    assert [variable for variable in fixture.variables if variable not in readme] == []


@pytest.mark.parametrize("name", names())
async def test_the_script_understands_each_suggestion(name, start_demo):
    demo = await start_demo(name)
    assert demo.page.suggestions
    for suggestion in (each for each in demo.page.suggestions if not each.app):
        if suggestion.text.startswith("/"):
            thread = await demo.follow(suggestion.hint)
        else:
            thread = await demo.mention(suggestion.text, suggestion.user, suggestion.channel)
        await demo.until(lambda thread=thread: thread.answers or thread.all_cards, f"a reply to {suggestion.text!r}")
        assert not any("scripted" in answer or "try again" in answer for answer in thread.answers), thread.answers


@pytest.mark.parametrize("name", names())
async def test_a_message_that_the_script_does_not_know_gets_help_and_no_error(name, start_demo):
    demo = await start_demo(name)
    first = demo.page.suggestions[0]
    answer = await (await demo.mention("Tell me a joke", first.user, first.channel)).answer("I am a scripted stand-in")
    assert not re.search(r"server|refused|error|400|try again|could not", answer), answer


async def test_an_unknown_example_is_an_error_that_lists_the_others():
    with pytest.raises(ConfigError, match=r'no example "shop".*data.*sre.*support'):
        await example_setup("shop", {}).__aenter__()

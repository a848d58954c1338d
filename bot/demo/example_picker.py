"""Shows one example after another, as people pick them on the page."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from agents.config_types.errors import ConfigError
from bot.app import Bot
from bot.demo.example_run import example_setup
from bot.demo.fake_slack import Sandbox
from bot.demo.run import DemoSetup
from bot.demo.scripts import names, title
from bot.demo.web import Access, Picker

RunDemo = Callable[[DemoSetup, int], AbstractAsyncContextManager[tuple[Sandbox, Bot]]]


async def run_examples(
    example: str, environment: Mapping[str, str], port: int, run_demo: RunDemo, *, typing: bool = False
) -> None:
    """Runs the examples that people pick, until it is cancelled.

    Each example gets a new bot, database, workspace and services, at the same address.

    Raises ConfigError if the first can't start. If a later one can't, the one before comes back and says why.
    """
    titles = {name: title(name) for name in names()}
    access, previous, problem = Access(), None, ""
    while True:
        picker = Picker(titles, example, problem)
        try:
            async with (
                example_setup(example, environment, typing=typing) as setup,
                run_demo(replace(setup, page=replace(setup.page, picker=picker, access=access)), port) as (
                    sandbox,
                    bot,
                ),
            ):
                port = urlsplit(sandbox.url).port or port
                endings: list[asyncio.Future[Any]] = [bot.working, picker.choice]
                await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
                if bot.working.done():
                    return bot.working.result()
        except ConfigError as error:
            if previous is None:
                raise
            example, previous, problem = previous, None, f"The {example} example could not start. {error}"
        else:
            example, previous, problem = picker.choice.result(), example, ""

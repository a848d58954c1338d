"""What the demo puts around each example: its local services, suggestions and scripted model.

Each module here is named after a folder of `examples/`, and has an async context manager `fixture()` that starts the
example's local services and yields an `ExampleFixture`. Adding such a module adds the example to the demo.
"""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path

import bot
from agents.config.loader import Config
from agents.config_types.errors import ConfigError
from bot.demo.fake_model.script_api import Script
from bot.demo.fake_slack import Group, Person
from bot.demo.web import Panel, Suggestion


@dataclass(frozen=True)
class ExampleFixture:
    variables: Mapping[str, str]
    """A value for each `${NAME}` in the example's file."""
    panels: Sequence[Panel]
    suggestions: Sequence[Suggestion]
    """The page opens in the channel of the first."""
    script: Script
    """The scripted model, for someone who has no real one."""
    adapt_to_script: Callable[[Config], Awaitable[tuple[Config, str]]] | None = None
    """Changes the example's settings for a run with the script. Also gives what to tell the terminal, if anything."""
    people: Sequence[Person] = ()
    groups: Sequence[Group] = ()
    """With `people`, what the example adds to the workspace."""
    actors: Sequence[str] = ()
    """The ids of the people who have a part in it. Empty for everyone."""
    shorter_waits: Mapping[str, str] = field(default_factory=dict)
    """Text in the example's file, such as "after: 5m", and what the demo has in its place so that nobody waits long."""


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def title(name: str) -> str:
    """The heading of the example's README."""
    return (example_folder(name) / "README.md").read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def open_fixture(name: str) -> AbstractAsyncContextManager[ExampleFixture]:
    """Starts an example's local services. Raises ConfigError for an unknown name."""
    if name not in names():
        raise ConfigError(f'--example: there is no example "{name}". Choose one of: {", ".join(names())}.')
    opening: AbstractAsyncContextManager[ExampleFixture] = importlib.import_module(f"{__name__}.{name}").fixture()
    return opening


def example_folder(name: str) -> Path:
    """An example's folder. The examples are inside the package in a wheel, and beside it in a checkout."""
    package = Path(bot.__file__).parent
    shipped = package / "examples"
    return (shipped if shipped.is_dir() else package.parent / "examples") / name

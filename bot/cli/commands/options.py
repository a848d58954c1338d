"""The options that several commands share, and what `--config` leads to."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from agents.config.loader import Config
    from bot.installation import Installation
    from bot.settings import Settings

File = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="The file to use. Default: signoff.yaml.")
]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="From this date, time or age (7d) on.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Before this date, time or age.")]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Don't open the page.")]


def installation_of(path: Path | None) -> "Installation":
    from bot.installation import find_installation

    return find_installation(path, os.environ)


def settings_of(path: Path | None) -> "Settings":
    from bot.settings import Settings

    return Settings.from_environment(installation_of(path).environment)


def config_of(path: Path | None, *, rules_only: bool = False) -> "Config":
    from agents.config.loader import load_config

    return load_config(path, installation_of(path).environment, rules_only=rules_only)

"""Replaces the `#names` in signoff.yaml with channel ids, so that nothing that runs has to know about names."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from agents.config.checks.unattended import unattended_problems
from agents.config.loader import Config
from agents.config.mentions import CHANNEL_KEYS, Mention, channels_in
from agents.config.policy.build import build_policy
from agents.config_types.section import Section


def channel_names(config: Config) -> list[Mention]:
    """The `#names` that must be looked up before the config can be used."""
    return [each for each in channels_in(config.file) if each.name.startswith("#") and not each.in_example]


def with_channel_ids(config: Config, ids: Mapping[str, str]) -> Config:
    """The config with ids for its `#names`.

    Raises ConfigError for a mistake that shows only once a name and an id are known to be one channel.
    """
    for name in config.file.channels:
        if ids.get(name) in config.file.channels:
            raise config.document.error(("channels", name), f"{ids[name]} is the same channel. Keep one entry.")
    file = _resolved(config.file, ids)
    policy = replace(build_policy(file, config.tools, config.previews), file_hash=config.policy.file_hash)
    config.document.raise_first(unattended_problems(file, policy))
    return replace(config, file=file, policy=policy)


def _resolved(value: Any, ids: Mapping[str, str], *, is_channel: bool = False) -> Any:
    match value:
        case Section():
            given = {key: getattr(value, key) for key in value.model_fields_set}
            update = {key: _resolved(inner, ids, is_channel=key in CHANNEL_KEYS) for key, inner in given.items()}
            return value.model_copy(update=update)
        case dict():
            return {_resolved(key, ids, is_channel=is_channel): _resolved(inner, ids) for key, inner in value.items()}
        case tuple():
            return tuple(_resolved(item, ids, is_channel=is_channel) for item in value)
        case str() if is_channel:
            return ids.get(value, value)
    return value

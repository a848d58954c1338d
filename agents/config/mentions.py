"""Finds the channels and the people that are named anywhere in signoff.yaml."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from agents.config.schema.file import File
from agents.config.schema.people import is_member
from agents.config.schema.rules.rule import RuleEntry
from agents.config.yaml.problems import KeyPath
from agents.config_types.section import Section, sections
from approvals.callers import is_caller
from approvals.rules.conditions import Condition
from approvals.rules.policy import DM

CHANNEL_KEYS = ("channel", "channels", "post_in", "announce")
_PEOPLE_KEYS = ("approvers", "one_from_each", "requesters", "owner", "on_behalf_of", "user", "groups", "who")
_QUOTED_USER = re.compile(r"""["']([UW](?=[A-Z]*\d)[A-Z0-9]{2,})["']""")
_QUOTED_CHANNEL = re.compile(r"""["']([CG](?=[A-Z]*\d)[A-Z0-9]{2,})["']""")


@dataclass(frozen=True)
class Mention:
    path: KeyPath
    name: str

    @property
    def in_example(self) -> bool:
        """Whether the mention is in a rule's example. Examples run offline, so what they name need not exist."""
        return any(key == "examples" and isinstance(index, int) for key, index in pairwise(self.path[2:]))


def channels_in(file: File) -> Iterator[Mention]:
    """The channel ids and `#names` in signoff.yaml."""
    for path, section in sections(file):
        yield from (each for each in _under(path, section, CHANNEL_KEYS) if each.name != DM)
        yield from _in_condition(path, section, "channel", _QUOTED_CHANNEL)


def people_in(file: File) -> Iterator[Mention]:
    """The Slack users and user groups in signoff.yaml."""
    found = [Mention(("groups", name, at), who) for name, group in file.groups.items() for at, who in enumerate(group)]
    for path, section in sections(file):
        found += [*_under(path, section, _PEOPLE_KEYS), *_in_condition(path, section, "user", _QUOTED_USER)]
    found += [Mention(("budgets", "people", who), who) for who in file.budgets.people]
    return (
        each for each in found if is_member(each.name) and not is_caller(each.name) and each.name not in file.groups
    )


def _under(path: KeyPath, section: Section, keys: tuple[str, ...]) -> Iterator[Mention]:
    for key in keys:
        match getattr(section, key, None):
            case str(name):
                yield Mention((*path, key), name)
            case tuple(names):
                yield from (Mention((*path, key, index), name) for index, name in enumerate(names))
            case dict(entries):
                yield from (Mention((*path, key, name), name) for name in entries)


def _in_condition(path: KeyPath, section: Section, variable: str, quoted_id: re.Pattern[str]) -> Iterator[Mention]:
    if isinstance(section, RuleEntry) and section.when and variable in Condition(section.when).variables:
        yield from (Mention((*path, "when"), name) for name in quoted_id.findall(section.when))

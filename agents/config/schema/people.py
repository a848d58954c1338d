"""How `signoff.yaml` names people and channels."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, StrictBool, StrictInt

from agents.config_types.section import Section
from agents.config_types.values import Text
from approvals.rules.policy import DM

_USER = re.compile(r"[UW][A-Z0-9]+|api:[A-Za-z][\w-]*")
# A short word in capitals, such as SRE or SUPPORT, is a group's name rather than an id.
_USER_GROUP = re.compile(r"@[^\s@,<>]+|S(?=.*\d|.{8})[A-Z0-9]+")
_CHANNEL = re.compile(r"[CG][A-Z0-9]+|#[^\sA-Z#,<>]{1,80}")


def is_member(text: str) -> bool:
    """Whether this is a user id, an API caller or a Slack user group, and not the name of one of the file's groups."""
    return bool(_USER.fullmatch(text) or _USER_GROUP.fullmatch(text))


def _matching(pattern: re.Pattern[str], expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not pattern.fullmatch(text):
            raise ValueError(f'"{text}" is not {expected}.')
        return text

    return AfterValidator(check)


def not_empty(items: tuple[str, ...]) -> tuple[str, ...]:
    if not items:
        raise ValueError("the list is empty. Give it at least one entry.")
    return items


_A_USER = "a user id such as U0123ABCD (in Slack: the person's profile, then Copy member ID)"
_A_USER_GROUP = 'a user group such as "@finance-team" or S0123ABCD'
_A_CHANNEL = (
    "a channel id such as C0123ABCD (in Slack: at the foot of the channel's details) "
    'or a name in lower case such as "#ops"'
)

UserId = Annotated[Text, _matching(_USER, _A_USER)]
Requester = Annotated[Text, _matching(re.compile(rf"{_USER.pattern}|(trigger|schedule|escalation):[\w-]+"), _A_USER)]
UserGroup = Annotated[Text, _matching(_USER_GROUP, _A_USER_GROUP)]
Member = Annotated[
    Text, _matching(re.compile(f"{_USER.pattern}|{_USER_GROUP.pattern}"), f"{_A_USER} or {_A_USER_GROUP}")
]
ChannelId = Annotated[Text, _matching(_CHANNEL, _A_CHANNEL)]
ChannelOrDm = Annotated[Text, _matching(re.compile(f"{_CHANNEL.pattern}|{DM}"), f"`{DM}` or {_A_CHANNEL}")]

Members = Annotated[tuple[Member, ...], AfterValidator(not_empty)]
"""User ids and Slack user groups."""
People = Annotated[tuple[Text, ...], AfterValidator(not_empty)]
"""Names from `groups`, user ids and Slack user groups."""
Quorum = Annotated[StrictInt, Field(ge=1)]


class PeopleSection(Section):
    guests: StrictBool = False
    """Whether the workspace's guests may use the bot and vote."""
    external: StrictBool = False
    """Whether people from other organisations may."""

"""People's names, for a report or a replay."""

import sys
from collections.abc import Iterable

from bot.settings import Settings


class Names(dict[str, str]):
    """By id. The log has most of them, and Slack is asked for the rest if there is a token."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._ask_slack = settings.slack_bot_token is not None

    def __missing__(self, person: str) -> str:
        return person

    def learn(self, names: dict[str, str]) -> None:
        self.update((person, name) for person, name in names.items() if name != person)

    def with_id(self, person: str) -> str:
        """Anyone can choose any name, so an auditor needs both."""
        return person if self[person] == person else f"{self[person]} ({person})"

    async def look_up(self, people: Iterable[str]) -> None:
        """Once Slack has failed to answer, it is not asked again."""
        unknown = [person for person in set(people) if person.startswith(("U", "W")) and person not in self]
        if not (unknown and self._ask_slack):
            return
        from approvals.people import LookupFailed, NotFound
        from bot.slack.client.directory import SlackDirectory
        from bot.slack.client.web_api import Identity, open_api

        async with open_api(self._settings) as api:
            directory = SlackDirectory(api, Identity("", "", "", None))
            for person in unknown:
                try:
                    self[person] = (await directory.person(person, fresh=True)).name
                except NotFound:
                    self[person] = person
                except LookupFailed:
                    print("Slack did not answer, so some people are shown only by their ids.", file=sys.stderr)
                    self._ask_slack = False
                    return

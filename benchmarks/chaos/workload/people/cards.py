"""Reads a card as a person would: by its text and its buttons."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass

from benchmarks.chaos.verdict.evidence import Card
from bot.demo.fake_slack import Message
from bot.demo.fake_slack.messages.text import buttons, readable_blocks
from bot.demo.fake_slack.workspace import Json

ORDER = re.compile(r"order-\d+-\w+")
_HEADING = re.compile(r"\S+ \*([^*]+)\*: (\d+ calls of )?`")
_LINE = re.compile(r"\d+\. (?:\S+ ([\w ]+) · )?")
_AMOUNT = re.compile(r"amount\W*([\d,]+)", re.IGNORECASE)
_WAITING = "Approval needed"


@dataclass(frozen=True)
class Row:
    """A row of buttons, on a card as it was at one moment."""

    message: Message
    buttons: Mapping[str, Json]
    """By label."""
    amounts: Mapping[str, int]
    """By order, of the calls that the buttons decide."""
    escalated: bool

    @property
    def question(self) -> tuple[str, str]:
        """The same on every copy of the card, until the card asks something else."""
        label, button = next(iter(self.buttons.items()))
        return label, button["value"]


def is_card(message: Message) -> bool:
    return message.is_from_bot and bool(_HEADING.match(message.text))


def read_card(message: Message) -> tuple[dict[str, Card], list[Row]]:
    """What it shows of each order, and its rows of buttons."""
    heading, text = _HEADING.match(message.text), readable_blocks(message.blocks)
    assert heading is not None
    snapshot, rows = copy.copy(message), list[Row]()
    calls = {} if heading[2] else {_order(message.text): (heading[1], _amount(message.text))}
    for block in message.blocks:
        if heading[2] and block["type"] == "rich_text" and (line := _LINE.match(words := readable_blocks([block]))):
            calls[_order(words)] = line[1] or _WAITING, _amount(words)
        elif block["type"] == "actions":
            row = {button["text"]["text"]: button for button in buttons([block])}
            # In a batch, "It happened" stands beneath its call, and the last row is for all that wait.
            waiting = [order for order, (headline, _) in calls.items() if headline == _WAITING]
            orders = [*calls][-1:] if "It happened" in row else waiting or [*calls]
            rows.append(Row(snapshot, row, {order: calls[order][1] for order in orders}, "Escalated after" in text))

    def card(order: str) -> Card:
        labels = {label for row in rows if order in row.amounts for label in row.buttons}
        has_buttons = bool(labels - {"Read all", "Revoke"})
        return Card(message.channel, *calls[order], has_buttons, "Revoke" in labels, "Break glass: used" in text)

    return {order: card(order) for order in calls}, rows


def _order(text: str) -> str:
    return str(ORDER.findall(text)[0])


def _amount(text: str) -> int:
    return int(_AMOUNT.findall(text)[0].replace(",", ""))

"""What the model is shown of a webhook's alerts, and what people are told of the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from agents.json_values import as_json
from agents.secrets import Secrets
from agents.text import clean
from agents.turn.attachments import excerpt
from approvals.phrases import and_more
from bot.slack.cards.status_text import code
from bot.slack.client.web_api import Payload
from bot.triggers.payloads.alerts import Alert
from bot.triggers.payloads.links import links_in

MAX_CHARS = 16_000
"""The most characters of one run's alerts in the prompt."""
_MAX_NAMED = 5
_MAX_TITLE = 300
_MAX_LIST = 3_000
_MAX_MESSAGE = 3_700  # with its heading and separators, it stays within the 4,000 characters that Slack advises


@dataclass(frozen=True)
class Briefing:
    data: str
    shown: Sequence[Alert]
    notice: str = ""
    """For people, in mrkdwn: what the model is not shown."""
    left_out: str = ""
    """The titles of the alerts that the model is not shown, one to a line, if they are too many for the notice."""


def brief(alerts: Sequence[Alert], truncated: int, secrets: Secrets) -> Briefing:
    """The alerts for the prompt: in full if they fit, else with their common fields said once, else as many as fit."""

    def text(fields: Payload) -> str:
        return secrets.mask(clean(as_json(fields)))

    head = ["What the webhook was sent:"]
    lines = list(_while_they_fit((text(each.fields) for each in alerts), MAX_CHARS))
    if len(lines) < len(alerts) > 1 and (common := _common([each.fields for each in alerts])):
        shared = text(common)
        briefer = list(
            _while_they_fit((text(_without(each.fields, common)) for each in alerts), MAX_CHARS - len(shared))
        )
        if len(briefer) > len(lines):
            head, lines = [f"What the webhook was sent. Each alert below also has these fields: {shared}"], briefer
    notices, listed = [], ""
    if not lines:
        whole = text(alerts[0].fields)
        lines, notices = [excerpt(whole, MAX_CHARS)], [cut_notice(len(whole))]
    shown, rest = alerts[: len(lines)], alerts[len(lines) :]
    if rest:
        lines.append(f"{len(rest):,} more alerts came with these, and did not fit here.")
        names, listed = _listed(rest, secrets)
        notices.append(
            f"⚠️ The agent is shown {len(shown):,} of these {len(alerts):,} alerts. The other {len(rest):,} did not "
            f"fit, and are not investigated until they are sent again{names}"
        )
    if truncated:
        lines.append(f"The sender left out {truncated:,} more alerts.")
        notices.append(f"⚠️ The sender left out {truncated:,} more alerts of this group (`truncatedAlerts`).")
    return Briefing("\n".join([*head, *lines]), shown, "\n".join(notices), listed)


def cut_notice(length: int) -> str:
    return f"⚠️ This alert has {length:,} characters. The agent is shown {MAX_CHARS:,}: its start and its end."


def titles(alerts: Sequence[Alert], secrets: Secrets, *, linked: bool = False) -> str:
    """The titles of the first few alerts, in mrkdwn, each after a line break. If `linked`, its links follow each."""
    named = alerts[:_MAX_NAMED]
    lines = [_span(secrets.mask(clean(alert.title))) if alert.title.strip() else "" for alert in named]
    if linked:
        links = _links(named, secrets, _MAX_MESSAGE - sum(map(len, lines)))
        lines = [line for pair in zip(lines, links, strict=True) for line in pair]
    return "".join(f"\n{line}" for line in [*lines, *and_more(len(alerts), _MAX_NAMED)] if line)


def _links(alerts: Sequence[Alert], secrets: Secrets, max_chars: int) -> Iterator[str]:
    """A line for each alert, without the links that an earlier one has, that hold a secret or that no longer fit."""
    seen = set()
    for alert in alerts:
        line = []
        for link in links_in(alert.fields):
            if link.url not in seen and secrets.mask(link.url) == link.url and len(link.mrkdwn) <= max_chars:
                seen.add(link.url)
                line.append(link.mrkdwn)
                max_chars -= len(link.mrkdwn)
        yield " · ".join(line)


def _listed(alerts: Sequence[Alert], secrets: Secrets) -> tuple[str, str]:
    """The end of the notice's sentence, and the content of a file if it can't name them all."""
    whole = secrets.mask(clean("\n".join(alert.title.replace("\n", " ") for alert in alerts)))
    if len(whole) > _MAX_LIST or any(len(title) > _MAX_TITLE for title in whole.split("\n")):
        return ". The file below lists them.", f"{whole}\n"
    return ":" + "".join(f"\n{_span(title)}" for title in whole.split("\n")), ""


def _span(title: str) -> str:
    return code(title[:1000], _MAX_TITLE)


def _while_they_fit(lines: Iterable[str], max_chars: int) -> Iterator[str]:
    for line in lines:
        if (max_chars := max_chars - len(line) - 1) < 0:
            return
        yield line


def _common(objects: Sequence[Payload]) -> Payload:
    """The fields, at any depth, that are the same in all."""
    common = {}
    for key, value in objects[0].items():
        if all(key in each and each[key] == value for each in objects):
            common[key] = value
        elif all(isinstance(each.get(key), dict) for each in objects) and (
            inner := _common([each[key] for each in objects])
        ):
            common[key] = inner
    return common


def _without(fields: Payload, common: Payload) -> Payload:
    differing = {key: value for key, value in fields.items() if key not in common or common[key] != value}
    return {key: _without(value, common[key]) if key in common else value for key, value in differing.items()}

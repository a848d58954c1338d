"""What the rules can read of alerts: their titles and labels."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from agents.secrets import Secrets
from agents.text import clean
from approvals.types import AlertSummary
from bot.slack.client.payload_fields import child
from bot.triggers.payloads.alerts import Alert
from bot.triggers.payloads.bodies import leaves

MAX_LABELS = 100
MAX_CHARS = 300
"""Of a title, and of a label's name or value."""

_MARKS = r"""[ \t*_`"']{0,4}"""
_LABEL_IN_TEXT = re.compile(
    rf"(?<![^\W_])(?<![^\W_][-_./])([a-z](?:[\w.-]{{0,62}}[^\W_])?){_MARKS}[:=]{_MARKS}(?:\n{_MARKS})?"
    r"([^\W_]++(?:[-_./]++[^\W_]++)*+)",
    re.IGNORECASE,
)


def of_webhook(alerts: Iterable[Alert], secrets: Secrets) -> tuple[AlertSummary, ...]:
    def safe(text: str) -> str:
        return secrets.mask(clean(text))

    return tuple(
        summary
        for alert in alerts
        for summary in _summaries(safe(alert.title), ((safe(name), safe(value)) for name, value in _labels(alert)))
    )


def of_message(text: str) -> tuple[AlertSummary, ...]:
    """Summarises an alert in Slack, whose labels are written like `severity=critical` or `*Severity:* critical`."""
    labels = ((name.lower(), value) for name, value in _LABEL_IN_TEXT.findall(text))
    return tuple(_summaries(text.strip().partition("\n")[0], labels))


def _labels(alert: Alert) -> Iterator[tuple[str, str]]:
    """The alert's `labels`. If it has none, any field counts as one, and so does a tag like "env:prod"."""
    labels = child(alert.fields, "labels")
    for path, value in leaves(labels or alert.fields):
        if not labels and path.casefold().endswith(("tags", "scope")):
            yield from _LABEL_IN_TEXT.findall(value)
        else:
            yield path, value


def _summaries(title: str, labels: Iterable[tuple[str, str]]) -> Iterator[AlertSummary]:
    """One summary or, where a label has several values, enough of them for the rules to see each value."""
    values: dict[str, list[str]] = {}
    for name, value in islice(labels, MAX_LABELS):
        if value[:MAX_CHARS] not in (known := values.setdefault(name[:MAX_CHARS], [])):
            known.append(value[:MAX_CHARS])
    for index in range(max(map(len, values.values()), default=1)):
        yield AlertSummary(
            title=title[:MAX_CHARS], labels={name: each[index % len(each)] for name, each in values.items()}
        )

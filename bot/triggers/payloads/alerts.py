"""The alerts in a webhook's payload."""

from dataclasses import dataclass

from agents.config.schema.alert_matching import shows_label
from agents.config.schema.triggers import TriggerEntry
from agents.json_values import as_json
from bot.slack.client.payload_fields import child, children, items, string
from bot.slack.client.web_api import Payload
from bot.triggers.jobs import digest
from bot.triggers.payloads import senders
from bot.triggers.payloads.bodies import embedded, leaves

_SNS_ENVELOPE = {"MessageId", "Timestamp", "Signature", "SignatureVersion", "SigningCertURL", "UnsubscribeURL"}


@dataclass(frozen=True)
class Alert:
    """One alert from a webhook. Secrets are not masked in it yet."""

    fingerprint: str
    state: senders.State
    title: str
    fields: Payload

    def is_wanted_by(self, trigger: TriggerEntry) -> bool:
        if not (trigger.match or trigger.labels):
            return True
        values = list(leaves(self.fields))
        # A field's name counts only for a `match` that is written as JSON.
        quoted = [as_json(self.fields)] if any('"' in wanted for wanted in trigger.match) else []
        labels = [f"{name}={value}" for name, value in leaves(child(self.fields, "labels"))]
        text = "\n|\n".join([*(value for _, value in values), *labels, *quoted])
        return trigger.matches(text, lambda name, value: self._has_label(values, name, value))

    def _has_label(self, values: list[tuple[str, str]], name: str, wanted: str) -> bool:
        """Whether an alert has the label.

        Without `labels`, any field counts as one, and so does a tag like "env:prod".
        """
        if labels := child(self.fields, "labels"):
            values = list(leaves(labels))
        return any(
            (f".{path}".casefold().endswith(f".{name.casefold()}") and value.casefold() == wanted.casefold())
            or (not labels and path.casefold().endswith(("tags", "scope")) and shows_label(value, name, wanted))
            for path, value in values
        )


@dataclass(frozen=True)
class Sent:
    """The alerts of one webhook request."""

    alerts: list[Alert]
    group: str = ""
    """A digest of Alertmanager's `groupKey`."""
    truncated: int = 0
    """How many alerts the sender says that it left out."""


def parse(payload: Payload) -> Sent:
    alerts = children(payload, "alerts")
    if alerts and len(alerts) == len(items(payload, "alerts")) and all(child(each, "labels") for each in alerts):
        group, truncated = string(payload, "groupKey"), string(payload, "truncatedAlerts")
        return Sent(
            [_alert(each, senders.read_alertmanager(each)) for each in alerts],
            group and digest(group),
            int(truncated) if truncated.isdecimal() and len(truncated) < 10 else 0,
        )
    if string(payload, "Type") == "Notification" and "TopicArn" in payload:  # Amazon SNS
        rest = {key: value for key, value in payload.items() if key not in _SNS_ENVELOPE}
        payload = embedded(string(payload, "Message")) or rest
    return Sent([_alert(payload, senders.read(payload))])


def subscription_url(payload: Payload) -> str:
    """The address that someone must visit before Amazon SNS sends anything, if that is what the payload asks for."""
    return string(payload, "SubscribeURL") if string(payload, "Type").endswith("Confirmation") else ""


def _alert(fields: Payload, reading: senders.Reading) -> Alert:
    return Alert(digest(reading.identity), reading.state, reading.title, fields)

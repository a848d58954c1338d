"""What the webhooks of monitoring services mean: which alert an event is about, its state, and its title."""

import re
from dataclasses import dataclass
from typing import Literal

from agents.config.schema.alert_matching import folded
from agents.json_values import as_json
from bot.slack.client.payload_fields import child, joined, string
from bot.slack.client.web_api import Payload
from bot.triggers import wording

State = Literal["firing", "resolved", "update"]
"""An update, such as a note or an acknowledgement, neither starts nor ends anything."""

_TITLES = ("title", "summary", "name", "message", "text", "Subject")
_VARYING = {"status", "timestamp", "time"}
_DATADOG_TITLE = re.compile(r"(?:\[P\d\] )?\[((?:Re-?)?(?:Triggered|Warn|No data|notif\w+)|Recovered)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    identity: str
    """What identifies the alert. It is the same in all of the alert's events."""
    state: State
    title: str


def read(event: Payload) -> Reading:
    """Reads an event of any sender. Its own `fingerprint`, if it has one, is what identifies the alert."""
    reading = next(filter(None, (sender(event) for sender in _SENDERS)), None) or _any_other(event)
    return Reading(string(event, "fingerprint") or reading.identity, reading.state, reading.title)


def read_alertmanager(alert: Payload) -> Reading:
    """Reads one entry of Alertmanager's `alerts`, which Grafana's unified alerting sends too."""
    labels = alert["labels"]
    others = " ".join(f"{name}={string(labels, name)}" for name in labels if name != "alertname")
    title = joined(" · ", [string(labels, "alertname"), string(child(alert, "annotations"), "summary"), others])
    identity = string(alert, "fingerprint") or as_json(labels, canonical=True)
    return Reading(identity, _state(string(alert, "status"), resolved={"resolved"}), title)


def _any_other(event: Payload) -> Reading:
    lasting = {key: value for key, value in event.items() if key not in _VARYING}
    state = _state(string(event, "status"), resolved={"resolved", "recovered"})
    return Reading(as_json(lasting, canonical=True), state, _first(event, *_TITLES))


def _pagerduty(body: Payload) -> Reading | None:
    """Reads a PagerDuty v3 event.

    Notes, responders and status updates refer to their incident under `data.incident`.
    """
    event = child(body, "event")
    kind, data = string(event, "event_type"), child(event, "data")
    if kind == "pagey.ping":
        return Reading("pagerduty ping", "update", "")
    incident = child(data, "incident") or data
    if not (kind.startswith("incident.") and string(incident, "id")):
        return None
    state: State = "firing"
    if kind == "incident.resolved" or string(incident, "status") == "resolved":
        state = "resolved"
    elif kind == "incident.acknowledged" or incident is not data:
        state = "update"
    return Reading(f"pagerduty {string(incident, 'id')}", state, _first(incident, "title", "summary"))


def _grafana_legacy(body: Payload) -> Reading | None:
    if not ("ruleId" in body and "ruleName" in body):
        return None
    state = _state(string(body, "state"), resolved={"ok"}, updates={"paused", "pending"})
    return Reading(f"grafana {string(body, 'orgId')} {string(body, 'ruleId')}", state, string(body, "ruleName"))


def _datadog(body: Payload) -> Reading | None:
    """Reads a Datadog event.

    The default template has the state only in the title; others name fields after variables.
    """
    fields = {key.casefold(): value for key, value in (body | child(body, "alert")).items()}
    title = _first(fields, "title", "event_title", "alert_title")
    announced = _DATADOG_TITLE.match(title) if fields.keys() & {"alert_id", "last_updated", "org"} else None
    transition = _first(fields, "alert_transition") or (announced and announced[1])
    if not (transition and (title or _first(fields, "alert_id", "alert_cycle_key"))):
        return None
    # One monitor has an alert for each host or other group that it watches.
    group = _first(fields, "alert_scope") or f"{_first(fields, 'hostname', 'host')} {wording.essence(title)}"
    identity = _first(fields, "alert_cycle_key") or f"{_first(fields, 'alert_id')} {group}"
    return Reading(f"datadog {identity}", "resolved" if "recovered" in transition.casefold() else "firing", title)


def _opsgenie(body: Payload) -> Reading | None:
    alert, action = child(body, "alert"), string(body, "action")
    if not (action and string(alert, "alertId")):
        return None
    state = _state(action, resolved={"close", "delete"}, firing={"create", "escalate", "unacknowledge"})
    return Reading(f"opsgenie {string(alert, 'alertId')}", state, string(alert, "message"))


def _sentry(body: Payload) -> Reading | None:
    data, action = child(body, "data"), string(body, "action")
    if not (action and ("installation" in body or "actor" in body)):
        return None
    state = _state(action, resolved={"resolved"}, updates={"assigned", "archived", "ignored"})
    if metric := child(data, "metric_alert"):
        title = _first(metric, "title") or string(data, "description_title")
        return Reading(f"sentry metric {string(metric, 'id')}", state, title)
    event, issue = child(data, "event") or child(data, "error"), child(data, "issue")
    if number := string(event, "issue_id") or string(issue, "id"):
        return Reading(f"sentry issue {number}", state, string(event or issue, "title"))
    return None


def _cloudwatch(body: Payload) -> Reading | None:
    if not (string(body, "AlarmName") and "NewStateValue" in body):
        return None
    alarm = " ".join(string(body, key) for key in ("AWSAccountId", "Region", "AlarmName"))
    state = _state(string(body, "NewStateValue"), resolved={"ok"})
    return Reading(f"cloudwatch {alarm}", state, string(body, "AlarmName"))


def _uptime_kuma(body: Payload) -> Reading | None:
    heartbeat, monitor = child(body, "heartbeat"), child(body, "monitor")
    if not (heartbeat and string(monitor, "id")):
        return None
    state = _state(string(heartbeat, "status"), resolved={"1"}, updates={"2", "3"})  # up; pending, maintenance
    return Reading(f"uptime-kuma {string(monitor, 'id')}", state, string(body, "msg") or string(monitor, "name"))


def _google_cloud(body: Payload) -> Reading | None:
    incident = child(body, "incident")
    if not (string(incident, "incident_id") and "state" in incident):
        return None
    state = _state(string(incident, "state"), resolved={"closed"})
    return Reading(f"google {string(incident, 'incident_id')}", state, _first(incident, "summary", "policy_name"))


def _azure(body: Payload) -> Reading | None:
    """Reads an Azure Monitor event in the common alert schema."""
    alert = child(child(body, "data"), "essentials")
    if not string(alert, "alertId"):
        return None
    state = _state(string(alert, "monitorCondition"), resolved={"resolved"})
    return Reading(f"azure {string(alert, 'alertId')}", state, string(alert, "alertRule"))


def _github(body: Payload) -> Reading | None:
    """GitHub's events, and Gitea's, end nothing. Only a copy of one is the same alert."""
    if "zen" in body and "hook_id" in body:
        return Reading("github ping", "update", "")
    if not ((repository := string(child(body, "repository"), "full_name")) and child(body, "sender")):
        return None
    subjects = (child(body, key) for key in ("workflow_run", "workflow_job", "pull_request", "issue", "release"))
    subject = next(filter(None, (_first(each, "title", "name") for each in subjects)), string(body, "ref"))
    return Reading(
        as_json(body, canonical=True), "firing", joined(" · ", [repository, subject, string(body, "action")])
    )


_SENDERS = (
    _pagerduty,
    _grafana_legacy,
    _opsgenie,
    _sentry,
    _cloudwatch,
    _uptime_kuma,
    _google_cloud,
    _azure,
    _github,
    _datadog,
)


def _state(word: str, *, resolved: set[str], updates: set[str] | None = None, firing: set[str] | None = None) -> State:
    """The state that a sender's word stands for. An unlisted word means firing, unless `firing` lists the words."""
    word = folded(word).strip().removesuffix(".")
    if word in resolved:
        return "resolved"
    return "update" if word in (updates or ()) or (firing and word not in firing) else "firing"


def _first(fields: Payload, *keys: str) -> str:
    return next(filter(None, (string(fields, key) for key in keys)), "")

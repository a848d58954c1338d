"""Each function writes one service's event about an alert. `n` stands for all that varies between events."""

import json

import pytest
from hypothesis import given

from agents.secrets import Secrets
from bot.triggers.jobs import digest
from bot.triggers.payloads import summaries
from bot.triggers.payloads.alerts import parse
from bot.triggers.payloads.bodies import read
from bot.triggers.webhooks import briefing
from tests.rig.fuzzing import mutations
from tests.rig.slack.drawing import seeded

TITLE = "Search is down"


def pagerduty(alert, state, n):
    data = {"id": alert, "type": "incident", "status": state, "title": TITLE}
    if state == "annotated":
        data = {"id": f"N{n}", "type": "incident_note", "incident": {"id": alert, "summary": TITLE}}
    return {"event": {"id": f"E{n}", "event_type": f"incident.{state}", "resource_type": "incident", "data": data}}


def grafana_legacy(alert, state, n):
    return {"ruleId": alert, "ruleName": TITLE, "state": state, "evalMatches": [{"value": n}]}


def grafana(alert, state, n):
    entry = {"status": state, "labels": {"alertname": TITLE, "host": alert}, "values": {"B": n}}
    return {"state": "alerting", "title": "[FIRING:1]", "groupKey": "{}:{}", "alerts": [entry]}


def datadog(alert, state, n):
    return {"id": n, "alert_id": "77", "alert_transition": state, "title": f"[{state}] {TITLE} on {alert} for {n}m"}


def datadog_with_scope(alert, state, n):
    fields = {"alert_id": "77", "alert_transition": state, "alert_scope": f"host:{alert}"}
    return {"id": n, "title": f"{TITLE} {'!x' * n}", "alert": fields}


def datadog_default(alert, state, n):
    return {"id": n, "last_updated": n, "title": f"[P2] [{state} on {{host:{alert}}}] {TITLE}", "body": f"It is {n}."}


def opsgenie(alert, state, n):
    return {"action": state, "alert": {"alertId": alert, "message": TITLE, "updatedAt": n}}


def sentry_issue(alert, state, n):
    event, issue = {"event_id": n, "issue_id": alert, "title": TITLE}, {"id": alert, "title": TITLE}
    return {"action": state, "installation": {}, "data": {"event": event} if state == "triggered" else {"issue": issue}}


def sentry_metric(alert, state, n):
    return {
        "action": state,
        "actor": {},
        "data": {"metric_alert": {"id": alert, "title": TITLE}, "description_text": n},
    }


def cloudwatch(alert, state, n):
    alarm = {"AlarmName": TITLE, "Region": alert, "NewStateValue": state, "StateChangeTime": n}
    return {"Type": "Notification", "TopicArn": "arn:aws:sns:x", "MessageId": n, "Message": json.dumps(alarm)}


def uptime_kuma(alert, state, n):
    return {"heartbeat": {"status": state, "time": n}, "monitor": {"id": alert}, "msg": TITLE}


def google_cloud(alert, state, n):
    return {"incident": {"incident_id": alert, "state": state, "summary": TITLE, "observed_value": n}}


def azure(alert, state, n):
    return {"data": {"essentials": {"alertId": alert, "alertRule": TITLE, "monitorCondition": state}, "context": n}}


def any_other(alert, state, n):
    return {"title": TITLE, "host": alert, "status": state, "timestamp": n}


def alert_in(body):
    [alert] = parse(read(json.dumps(body).encode(), "application/json")).alerts
    return alert


@pytest.mark.parametrize(
    ("sender", "firing", "updates", "resolved"),
    [
        (pagerduty, ["triggered", "escalated", "reopened"], ["acknowledged", "annotated"], "resolved"),
        (grafana_legacy, ["alerting", "no_data"], ["paused"], "ok"),
        (grafana, ["firing", "firing"], [], "resolved"),
        (datadog, ["Triggered", "Re-Triggered", "Warn", "Re-Warn", "No Data", "Renotify"], [], "Recovered"),
        (datadog_with_scope, ["Triggered", "Re-Triggered"], [], "Recovered"),
        (datadog_default, ["Triggered", "Re-Triggered", "Warn", "No data"], [], "Recovered"),
        (opsgenie, ["Create", "Escalate"], ["Acknowledge", "AddNote"], "Close"),
        (sentry_issue, ["triggered", "created", "unresolved"], ["assigned"], "resolved"),
        (sentry_metric, ["warning", "critical"], [], "resolved"),
        (cloudwatch, ["ALARM", "INSUFFICIENT_DATA"], [], "OK"),
        (uptime_kuma, [0, 0], [2, 3], 1),
        (google_cloud, ["open", "OPEN"], [], "closed"),
        (azure, ["Fired", "Fired"], [], "Resolved"),
        (any_other, ["firing", "ok"], [], " Resolved. "),
    ],
)
def test_all_events_of_one_alert_are_known_as_such(sender, firing, updates, resolved):
    alerts = [alert_in(sender("db-1", state, n)) for n, state in enumerate([*firing, *updates, resolved])]
    assert [alert.state for alert in alerts] == ["firing"] * len(firing) + ["update"] * len(updates) + ["resolved"]
    assert all(TITLE in alert.title for alert in alerts)
    [fingerprint] = {alert.fingerprint for alert in alerts}
    assert alert_in(sender("db-2", firing[0], 0)).fingerprint != fingerprint


def test_an_events_own_fingerprint_comes_first():
    assert alert_in(datadog("db-1", "Triggered", 0) | {"fingerprint": "mine"}).fingerprint == digest("mine")


def test_a_title_alone_does_not_make_a_body_datadogs():
    assert len({alert_in({"title": "[Warn] Slow", "service": name}).fingerprint for name in "ab"}) == 2


def test_stored_fingerprints_stay_valid():
    body = {"z": [1, 2.5, None], "a": {"é": True}}
    assert alert_in(body).fingerprint == digest(json.dumps(body, sort_keys=True))


def test_plain_text_from_sns_is_known_again():
    plain = {"Type": "Notification", "TopicArn": "arn:aws:sns:x", "Subject": TITLE, "Message": "Since noon."}
    one, other = (alert_in(plain | {"MessageId": n, "Timestamp": n, "Signature": n}) for n in range(2))
    assert (one.fingerprint, one.title) == (other.fingerprint, TITLE)


@seeded
@given(
    mutations(
        [sender("a", "triggered", 1) for sender in (pagerduty, grafana_legacy, grafana)],
        keys=["url", "labels", "tags", "title", "fingerprint", "groupKey", "truncatedAlerts", "alert_transition"],
        values=["http://[", "http://a:b", "http://\ud800", "²", "resolved"],
    )
)
def test_any_object_gives_alerts_that_can_be_stored_and_shown(event):
    sent, secrets = parse(read(json.dumps(event).encode(), "")), Secrets()
    assert briefing.brief(sent.alerts, sent.truncated, secrets).data.encode()
    assert len(briefing.titles(sent.alerts, secrets, linked=True).encode()) < 4000
    assert [each.model_dump_json() for each in summaries.of_webhook(sent.alerts, secrets)]


def test_a_megabyte_of_accents_or_of_unclosed_links_is_read():
    assert parse({"status": "a" + "\u0301\u0316" * 250_000}).alerts[0].state == "firing"
    assert parse({"alert_transition": "Recovered", "title": "(a://" * 200_000}).alerts[0].state == "resolved"

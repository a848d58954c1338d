import json
import re

import pytest

from agents.secrets import Secrets
from bot.triggers.payloads.alerts import parse
from bot.triggers.payloads.bodies import read
from bot.triggers.webhooks.briefing import titles

A, B, C, D = (f"https://{name}.example/x" for name in "abcd")


def message(body):
    alerts = parse(read(json.dumps(body).encode(), "application/json")).alerts
    return titles(alerts, Secrets(["hunter2/hunter2"]), linked=True)


def links(body):
    return [(label, url) for url, label in re.findall(r"<(.*?)\|(\w+) \(.*?\)>", message(body))]


def alerts(*entries):
    return {"alerts": [{"labels": {"alertname": "Down", "n": n}} | entry for n, entry in enumerate(entries)]}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (alerts({"generatorURL": B, "annotations": {"runbook": A}}), [("Runbook", A), ("Graph", B)]),
        (alerts({"annotations": {"playbook_url": A, "dashboard": C}}), [("Runbook", A), ("Dashboard", C)]),
        (alerts({"generatorURL": D, "dashboardURL": C, "panelURL": B}), [("Graph", B), ("Dashboard", C)]),
        (alerts({"generatorURL": B, "dashboardURL": "", "panelURL": "", "silenceURL": D}), [("Graph", B)]),
        (alerts({"labels": {"alertname": "Down", "url": A, "instance": B}}), []),
        ({"ruleId": 1, "ruleName": "Down", "ruleUrl": B, "imageUrl": D}, [("Graph", B)]),
        ({"alert_id": 7, "title": "[Triggered] Down", "link": A, "snapshot": B}, [("Graph", B), ("Details", A)]),
        ({"event": {"data": {"self": D, "service": {"html_url": C}, "html_url": A}}}, [("Details", A)]),
        ({"data": {"event": {"url": D, "request": {"url": C}, "web_url": A}}}, [("Details", A)]),
        ({"incident": {"incident_id": "1", "state": "open", "url": A}}, [("Details", A)]),
        ({"alert": {"alertId": "1", "details": {"Runbook URL": A}}, "action": "Create"}, [("Runbook", A)]),
    ],
)
def test_each_senders_links_are_found(body, expected):
    assert links(body) == expected


@pytest.mark.parametrize(
    "value",
    [
        "javascript:alert(1)",
        "slack://open",
        "httpx://a.example",
        "see the wiki",
        "/graph?g0.expr=up",
        "https://",
        "https://[",
        "https://a.example:port/",
        "https://wiki.example@b.example/",
        "https://b.example\\.wiki.example/",
        "https://a.example|Runbook> <!channel",
        "https://a.example/\n<!here>",
        "https://a.example/\u202egpj",
        "https://a.example/?key=hunter2/hunter2",
        "https://a.example/" + "x" * 3000,
    ],
)
def test_what_is_no_plain_web_address_gives_no_link(value):
    assert message({"title": "Down", "runbook_url": value}) == "\n`Down`"


def test_a_link_can_neither_end_early_nor_pass_for_another_host():
    sent = {"title": "<https://b.example|Runbook>", "runbook_url": "https://wik\u0456.example/a b|x> <!here>?a&b"}
    assert re.findall("<.*?>", message(sent)) == [
        "<https://xn--wik-lhd.example/a%20b%7Cx%3E%20%3C!here%3E?a&amp;b|Runbook (xn--wik-lhd.example)>"
    ]


def test_a_group_shows_each_link_once_and_fits_in_one_message():
    group = alerts(*({"annotations": {"runbook_url": A}, "generatorURL": f"{B}{n}{'y' * 1500}"} for n in range(9)))
    assert [label for label, _ in links(group)] == ["Runbook", "Graph", "Graph"]
    assert len(message(group)) < 3900

import pytest

from agents.config.schema.triggers import TriggerEntry
from agents.config_types.errors import ConfigError
from bot.triggers.payloads.alerts import parse
from tests.rig.setups.config import AGENTS, load_shop


def trigger(**keys):
    return TriggerEntry(channel="C1", prompt="Look.", apps=["Grafana"], **keys)


@pytest.mark.parametrize(
    ("wanted", "found", "missed"),
    [
        (
            "critical",
            ["CRITICAL: disk", "(critical)", "_critical_", "severity=critical", "non-critical, then critical"],
            ["Non-critical", "noncritical", "non critical", "not critical", "non_critical", "criticality"],
        ),
        ("critical", ["no: critical"], ["Non\u2013critical", "not *critical*", "no longer critical"]),
        ("prod", ["prod-eu", "eu-prod", "canon-prod"], ["pre-prod", "product", "non\u2011prod"]),
        ("web-1", ["on web-1:9100"], ["web-10", "myweb-1"]),
        ("disk full", ["Disk\n full"], ["disk fully"]),
        ("[FIRING", ["x[firing:2]"], ["firing"]),
        ("disk*", ["DiskFull"], ["RamDisk"]),
        ("*full", ["DiskFull"], ["Fully"]),
        ("größe", ["GRÖSSE 5"], ["Dateigröße"]),
        ("köln", ["ko\u0308ln", "\x1b[31mKöln\x1b[0m", "\uff2böln"], ["Koln"]),
        ("障害", ["重大な障害が発生"], ["正常"]),
        ("CPU", ["高CPU使用率"], ["vCPU"]),
    ],
)
def test_match_takes_whole_words(wanted, found, missed):
    assert [text for text in found + missed if trigger(match=wanted).matches(text)] == found


def test_labels_are_found_in_a_messages_text():
    found = ["severity=critical", " - severity = critical", "*Severity:* `critical`.", '{severity="page"}']
    missed = ["severity=warning critical", "old_severity=critical", "severity=critical-ish", "critical"]
    entry = trigger(labels={"severity": ["critical", "page"]})
    assert [text for text in found + missed if entry.matches(text)] == found


def prometheus(summary="", **labels):
    return {"alerts": [{"labels": labels, "annotations": {"summary": summary}}]}


@pytest.mark.parametrize(
    ("keys", "body", "wanted"),
    [
        ({"match": "critical"}, prometheus("Non-critical", severity="warning"), False),
        ({"match": "critical"}, {"text": "Disk full\ncritical"}, True),
        ({"match": "critical"}, {"critical": False}, False),
        ({"match": '"severity": "critical"'}, prometheus(severity="critical"), True),
        ({"match": "severity=critical"}, prometheus(severity="critical"), True),
        ({"labels": {"severity": "critical"}}, prometheus("severity=critical", severity="warning"), False),
        ({"labels": {"severity": "critical", "env": "prod"}}, prometheus(severity="critical"), False),
        ({"labels": {"severity": "critical", "env": "prod"}}, prometheus(severity="Critical", env="prod"), True),
        ({"labels": {"env": "prod"}, "match": "disk"}, prometheus("CPU", env="prod"), False),
        ({"labels": {"service.summary": "search"}}, {"data": {"service": {"summary": "search"}}}, True),
        ({"labels": {"env": "prod"}}, {"tags": "team:db,env:prod"}, True),
        ({"labels": {"env": "prod"}}, {"tags": ["env:prod-eu"]}, False),
    ],
)
def test_a_webhook_is_matched_by_its_values_and_labels(keys, body, wanted):
    [alert] = parse(body).alerts
    assert alert.is_wanted_by(trigger(**keys)) is wanted


@pytest.mark.parametrize(("labels", "error"), [("[critical]", "names with values"), ("{env: }", "env has no value")])
def test_mistakes_in_labels_are_named(tmp_path, labels, error):
    entry = f"triggers: {{prod: {{channel: C1, apps: [Grafana], prompt: Look., labels: {labels}}}}}"
    with pytest.raises(ConfigError, match=error):
        load_shop(tmp_path, "rules: [{then: allow}]", f"{AGENTS}\n{entry}")

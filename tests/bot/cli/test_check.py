import re

import pytest

from agents.config.loader import load_config
from bot.cli.setup.check import check
from tests.rig.setups.config import load_shop

REFUND = """
    requesters: [support]
    channels: [C0SUPPORT1, dm]
    preview: lookup_order
    recheck: true
    totals: {day: {sum: amount, per: [order_id], within: 12h}}
    rules:
      - {when: 'args["amount"] > 5000', then: deny, message: "[/bold] Use the :bank: instead."}
      - {when: "totals.day >= 1000", then: ask, approvers: [finance], quorum: 2, expires: 4h, remind: 1h,
         post_in: C0FINANCE1, choices: [approve, reject]}
      - {when: "totals.day >= 100", then: ask, approvers: [finance], self_approval: true}
"""


@pytest.fixture
def printed(capsys, monkeypatch):
    def lines(config, columns):
        monkeypatch.setenv("COLUMNS", str(columns))
        monkeypatch.delenv("FORCE_COLOR", raising=False)
        check(config)
        return capsys.readouterr().out.splitlines()

    return lines


def test_it_shows_who_may_do_what(tmp_path, printed):
    lines = [" ".join(line.replace("│", " ").split()) for line in printed(load_shop(tmp_path, REFUND), 120)]
    expected = [
        "Guests may neither use the bot nor vote",
        "Group finance U0FIN00001, U0FIN00002",
        "lookup_order (read-only)",
        "Requesters anyone",
        "default always allow",
        "refund (changes things)",
        "Agents assistant",
        "Requesters support",
        "Where C0SUPPORT1, direct messages",
        "totals.day sum of amount per order_id within 12h",
        "Preview lookup_order, run again before the action",
        '1 args["amount"] > 5000 deny',
        "2 totals.day >= 1000 ask finance 2 4h",
        "3 totals.day >= 100 ask finance (self-approval) 1 1d",
        "default otherwise ask the requester 1 1d",
        'Rule 1 says "[/bold] Use the :bank: instead."',
        "Rule 2 card posted in C0FINANCE1; reminder after 1h; offers only approve and reject",
    ]
    remaining = iter(lines)
    assert [line for line in expected if line not in remaining] == []


def test_nothing_is_cut_at_80_columns(tmp_path, printed):
    config = load_shop(
        tmp_path, f"""rules: [{{when: 'args.reason == "{"z" * 150}"', then: ask, approvers: [finance]}}]"""
    )
    *table, verdict = printed(config, 80)
    assert max(map(len, table)) <= 80
    assert "".join(table).count("z") == 150
    assert not re.search("…|\x1b", "".join(table))
    assert verdict == f"{config.path} is valid."


def test_it_says_when_there_is_no_file(tmp_path, monkeypatch, printed):
    monkeypatch.chdir(tmp_path)
    assert "There is no signoff.yaml here" in printed(load_config(None, {}), 80)[-1]

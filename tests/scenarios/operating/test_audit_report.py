"""What an auditor is told of a day's refunds, and what a change of the rules would have done to them."""

import asyncio
import csv
import hashlib
import io
import json
import time

import pytest
from sqlalchemy import text

from agents.config.loader import load_config
from approvals.freeze import freeze, unfreeze
from bot.cli.audit import log
from bot.cli.audit.replay import replay
from bot.cli.audit.report import report
from bot.demo.fake_slack.messages.payloads import permalink
from bot.settings import Settings
from storage.audit import starts
from storage.maintenance import forgetting
from storage.migrations import VERSION_TABLE, open_database
from tests.rig.bot import shop_file
from tests.rig.clients.api import Client
from tests.rig.fakes.model import calls
from tests.rig.setups.calls import CI_TOKEN, LAPTOP_TOKEN
from tests.rig.slack.workspace import ALICE, BOB, FARAH, FELIX, INCIDENTS, OMAR
from tests.scenarios.operating.test_upgrade import FOLDER, old_url  # noqa: F401

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

RULES = """
totals: {day: {sum: amount, per: [order_id]}}
rules:
  - {name: huge, when: "args.amount > 5000", then: deny}
  - {name: large, when: "args.amount > 100", then: ask, approvers: [finance], quorum: 2, self_approval: true}
  - {name: medium, when: "args.amount > 10", then: ask, approvers: [finance], grant: {same: [order_id]}}
  - {name: small, when: "totals.day < 500", then: allow}
"""
FILE = shop_file(refund=RULES)
HOSTILE = "=HYPERLINK(1);@SUM(1) <script>\x1b[2J"


@pytest.fixture
def refund(stopped_bot, slack, model):
    async def ask_for(amount, order="10", user=ALICE):
        await stopped_bot.idle()
        model.will(calls("refund", order_id=order, amount=amount))
        thread = await slack.mention("refund it", user=user)
        await stopped_bot.idle()
        return next(iter(thread.all_cards), None)

    return ask_for


@pytest.fixture
def reported(stopped_bot, capsys):
    async def printed(format="json", since=None, until=None, **settings):
        capsys.readouterr()
        await asyncio.to_thread(
            report, Settings(database_url=stopped_bot.environment["DATABASE_URL"], **settings), format, since, until
        )
        return json.loads(capsys.readouterr().out) if format == "json" else capsys.readouterr().out

    return printed


@pytest.fixture
def replayed(stopped_bot, capsys):
    async def under(file, allow_unjudged=False):
        """With none of the tools' variables."""
        (path := stopped_bot.folder / "new.yaml").write_text(file)
        settings = Settings(database_url=stopped_bot.environment["DATABASE_URL"])
        capsys.readouterr()
        config = load_config(path, {}, rules_only=True)
        same = await asyncio.to_thread(replay, settings, config, None, None, 20, allow_unjudged=allow_unjudged)
        out, warning = capsys.readouterr()
        *lines, total = out.splitlines()
        in_doubt = not (" 0 not judged" in total or "were erased" in out or allow_unjudged)
        assert ("INCOMPLETE" in warning, same) == (in_doubt, ": 0 would change" in total and not in_doubt)
        return [line for line in lines if line and not line.startswith("    ")], total

    return under


def names(people):
    return [each["name"] for each in people]


async def test_one_command_says_who_approved_what_under_which_rule(stopped_bot, slack, refund, reported):
    await stopped_bot.start(FILE)
    await refund(5)
    await refund(9000)
    own = await refund(101, user=FARAH)
    await own.approve(FARAH)
    await own.approve(FELIX)
    await (await (await refund(30)).edit(FARAH)).submit(amount=8)
    await (await refund(31)).reject(HOSTILE, FELIX)
    await (await refund(12)).click("Allow for 1h", FARAH)
    await refund(13)
    await refund(102, user=BOB)

    found = await reported()
    rows, summary = found["calls"], found["summary"]
    assert [
        (row["requester_name"], row["rule"], row["basis"], names(row["decided_by"]), row["outcome"]) for row in rows
    ] == [
        ("Alice", "small", "rule", [], "done"),
        ("Alice", "huge", "", [], "denied"),
        ("Farah", "large", "votes", ["Farah", "Felix"], "done"),
        ("Alice", "medium", "votes", ["Farah"], "done"),
        ("Alice", "medium", "", ["Felix"], "rejected"),
        ("Alice", "medium", "votes", ["Farah"], "done"),
        ("Alice", "medium", "grant", ["Farah"], "done"),
        ("Bob", "large", "", [], "waiting"),
    ]
    assert [row["args"]["amount"] for row in rows if row["self_approved"]] == [101]
    assert [(edit["before"]["amount"], edit["after"]["amount"]) for edit in rows[3]["edits"]] == [(30, 8)]
    assert rows[2]["link"] == permalink(own.message, slack.workspace)
    assert rows[0]["rule_text"] == "when: totals.day < 500; then: allow"
    assert {row["file"] for row in rows} == {hashlib.sha256(FILE.encode()).hexdigest()}
    assert [row["waited_seconds"] is not None for row in rows] == [False, False, True, True, True, True, False, True]
    assert [summary[name] for name in ("calls", "self_approvals", "grants", "calls_under_grants")] == [8, 1, 1, 1]
    assert [each["rule"] for each in summary["candidates_for_allow"]] == ["large"]
    [medium] = [each for each in summary["rules"] if each["rule"] == "medium"]
    assert (medium["asked"], medium["approved_unedited"], medium["waited_seconds"]["max"] > 0) == (3, 1, True)

    period = await reported(since=rows[2]["requested_at"], until=rows[3]["requested_at"])
    assert period["calls"] == [rows[2]]
    until_asked = await reported(until=rows[2]["decided_at"])
    assert until_asked["calls"][-1] == rows[2], "A call's row has its whole story, even past the period's end."

    table, page, sheet = [await reported(format) for format in ("table", "html", "csv")]
    assert [line for line in table.splitlines() if "SELF-APPROVED" in line and f"Felix ({FELIX})" in line]
    assert "amount from 30 to 8" in table
    assert ("\x1b" in table + page + sheet, "<script" in page, "<svg" in page) == (False, False, True)
    assert [row["note"][:26] for row in csv.DictReader(io.StringIO(sheet))][4] == "'=HYPERLINK(1);'@SUM(1) <s"

    async with stopped_bot.database() as database:
        subject = forgetting.Subject(person=FARAH)
        assert await forgetting.forget(database, subject, await forgetting.survey(database, subject), {}, by="test")
    assert not [entry.event for entry in await stopped_bot.audit() if "Farah" in entry.detail]
    row, edited = (await reported())["calls"][2:4]
    assert (row["erased"], row["args"], row["rule"], row["self_approved"]) == (True, {}, "large", True)
    assert (row["rule_text"], row["file"]) == (rows[2]["rule_text"], rows[2]["file"])
    assert (edited["args"], names(edited["approved_by"])) == (rows[3]["args"], [FARAH])


@sqlite_only
async def test_a_held_call_is_reported_on_the_basis_that_a_changed_file_let_it_run_on(
    stopped_bot, slack, refund, reported
):
    glass = f"quorum: 2, break_glass: {{who: [{BOB}], after: 1s, announce: {INCIDENTS}}}"
    await stopped_bot.start(FILE.replace("quorum: 2", glass))
    card = await refund(101)
    wait_is_over = time.monotonic() + 1
    await card.approve(FELIX)
    await (await refund(12)).click("Allow for 1h", FARAH)
    await stopped_bot.idle()
    async with stopped_bot.database() as database:
        await freeze(database, by="test")
        await refund(13)
        await slack.until(lambda: time.monotonic() > wait_is_over, "the wait to be over")
        assert await (await card.open("Break glass", BOB)).submit(reason="It is urgent.") == {}
        await stopped_bot.restart(FILE.replace("quorum: 2", "quorum: 1").replace('> 10"', '> 20"'))
        await unfreeze(database, by="test")
    await stopped_bot.idle()

    started = [json.loads(entry.detail) for entry in await stopped_bot.audit() if entry.event == "started"]
    assert {each["args"]["amount"]: each["basis"] for each in started} == {101: "votes", 12: "votes", 13: "rule"}
    assert [
        (row["rule"], row["basis"], names(row["decided_by"]), row["broke_glass"]) for row in (await reported())["calls"]
    ] == [("large", "votes", ["Felix"], True), ("medium", "votes", ["Farah"], False), ("small", "rule", [], False)]


@sqlite_only
async def test_a_start_records_what_changed_in_the_rules_and_no_secret(stopped_bot, shop):
    await stopped_bot.start(FILE)
    await stopped_bot.restart()
    changed = FILE.replace('["@finance-team"]', f'["@finance-team", {OMAR}]').replace("> 5000", "> 9000")
    await stopped_bot.restart(changed)

    entries = await stopped_bot.audit()
    first, second = (json.loads(entry.detail) for entry in entries)
    assert [second["previous"], second["file"]] == [first["file"], hashlib.sha256(changed.encode()).hexdigest()]
    assert second["changes"] == [
        {"key": "groups.finance", "removed": [], "added": [OMAR]},
        {
            "key": "tools.refund.rules",
            "removed": ["name: huge; when: args.amount > 5000; then: deny"],
            "added": ["name: huge; when: args.amount > 9000; then: deny"],
        },
    ]
    assert shop.token not in f"{entries}{await stopped_bot.sql('SELECT * FROM starts')}"


@sqlite_only
async def test_a_replay_lists_what_would_change_and_guesses_nothing(stopped_bot, refund, replayed, shop):
    await stopped_bot.start(FILE)
    for amount in (5, 9000, 101, 20):
        await refund(amount)
    before = await stopped_bot.audit()

    def first_rule(rule):
        return FILE.replace("rules:\n", f"rules:\n      - {rule}\n")

    unchanged = ([], "4 past call(s): 0 would change, 4 would not, 0 not judged.")
    assert await replayed(FILE) == unchanged
    assert await replayed(FILE.replace("name: large", "name: big").replace("day", "today")) == unchanged
    assert await replayed(
        FILE.replace("quorum: 2", "quorum: 3").replace('> 10"', '> 50"').replace("> 5000", "< 6")
    ) == (
        [
            "Newly allowed: 1",
            "  refund, 1 call(s): ask 1 of [@finance-team], a grant of 10 calls in 1:00:00 with the same [order_id] "
            "(medium) -> allow (small)",
            "Denied then, and would now ask: 1",
            "  refund, 1 call(s): deny (huge) -> ask 3 of [@finance-team], the requester may vote (large)",
            "Other approvers or terms: 1",
            "  refund, 1 call(s): ask 2 of [@finance-team], the requester may vote (large) -> "
            "ask 3 of [@finance-team], the requester may vote (large)",
            "Newly denied: 1",
            "  refund, 1 call(s): allow (small) -> deny (huge)",
        ],
        "4 past call(s): 4 would change, 0 would not, 0 not judged.",
    )
    with_omar = await replayed(FILE.replace('["@finance-team"]', f'["@finance-team", {OMAR}]'))
    assert with_omar[0][0] == "Other approvers or terms: 2"
    with_reason = await replayed(
        first_rule("{when: args.amount == 20, then: allow}").replace("totals:", "reason: true\n    totals:")
    )
    assert with_reason[0][0] == "Newly allowed: 1"

    for file, missing in [
        (FILE.replace("per: [order_id]}", "per: [order_id], within: 7d}"), "1 call(s): `totals`"),
        (first_rule("{when: '\"finance\" in user.groups', then: allow}"), "4 call(s): the requester's groups"),
        (FILE.replace("totals:", "requesters: [finance]\n    totals:"), "4 call(s): the requester's groups"),
        (
            first_rule("{when: preview.paid, then: allow}").replace("totals:", "preview: lookup_order\n    totals:"),
            "4 call(s): `preview`",
        ),
    ]:
        lines, total = await replayed(file)
        assert (lines[1:], ": 0 would change" in total) == ([f"  refund, {missing}"], True)
    assert await replayed(file, allow_unjudged=True) == (lines, total)
    assert (await stopped_bot.audit(), len(shop.refunds)) == (before, 1)


@sqlite_only
async def test_a_replay_counts_a_change_of_the_person_behind_a_program(stopped_bot, model, replayed):
    def file(ci="", laptop=ALICE):
        people = [person and f", on_behalf_of: {person}" for person in (ci, laptop)]
        callers = f"ci: {{token: {CI_TOKEN}{people[0]}}}, laptop: {{token: {LAPTOP_TOKEN}, tools: [refund]{people[1]}}}"
        rules = f"rules: [{{then: ask, approvers: [finance], post_in: {INCIDENTS}}}]"
        return shop_file(f"api: {{callers: {{{callers}}}}}", refund=rules)

    stopped_bot.environment["PORT"] = "0"
    await stopped_bot.start(file())
    model.will(calls("refund", order_id="7", amount=20))
    await Client(stopped_bot, CI_TOKEN).chat("refund it")
    await Client(stopped_bot, LAPTOP_TOKEN).call("refund", {"order_id": "8", "amount": 20})
    await stopped_bot.idle()

    assert await replayed(file()) == ([], "2 past call(s): 0 would change, 2 would not, 0 not judged.")
    was = "  refund, 1 call(s): ask 1 of [@finance-team] (rule 1) ->"
    for new, verdict in [
        (file(ci=FARAH), f"ask 1 of [@finance-team], but not [{FARAH}]"),
        (file(laptop=FARAH), f"with {FARAH} as its requester, ask 1 of [@finance-team]"),
        (file(laptop=""), "with api:laptop as its requester, ask 1 of [@finance-team]"),
    ]:
        assert (await replayed(new))[0] == ["Other approvers or terms: 1", f"{was} {verdict} (rule 1)"]
    only_finance = file(laptop=FARAH).replace("rules: [", "requesters: [finance]\n    rules: [")
    assert "  refund, 1 call(s): the requester's groups" in (await replayed(only_finance))[0]


@sqlite_only
@pytest.mark.empty_database
async def test_the_releases_calls_are_in_doubt_only_under_another_file_than_the_bots(old_url, tmp_path):  # noqa: F811
    file = (
        (FOLDER / "signoff.yaml").read_text().replace("rules: [{then", "rules: [{when: user.guest, then: deny}, {then")
    )
    (path := tmp_path / "new.yaml").write_text(file)
    settings, config = Settings(database_url=old_url), load_config(path, {}, rules_only=True)
    assert not await asyncio.to_thread(replay, settings, config, None, None, 0)
    async with open_database(old_url) as database, database.transaction() as tx:
        await starts.note(tx, starts.BOT, starts.Start(config.policy.file_hash, {}))
    assert await asyncio.to_thread(replay, settings, config, None, None, 0)


@pytest.mark.empty_database
async def test_the_releases_entries_are_replayed_reported_and_verified_without_a_migration(
    old_url,  # noqa: F811
    stopped_bot,
    slack,
    replayed,
    reported,
):
    file = (FOLDER / "signoff.yaml").read_text()
    assert await replayed(file) == ([], "12 past call(s): 0 would change, 12 would not, 0 not judged.")
    new = "rules: [{when: args.name == 'api', then: allow}, {when: user.guest, then: deny}]"
    assert (await replayed(file.replace("rules: [{then: ask, expires: 3650d}]", new)))[0] == [
        "Newly allowed: 1",
        "  deploy, 1 call(s): ask the requester (rule 1) -> allow (rule 1)",
        "Not judged, as a fact is not on record: 3",
        "  deploy, 3 call(s): `user.guest`",
    ]

    found = await reported(slack_bot_token=slack.sandbox.bot_token, slack_api_url=slack.sandbox.api_url)
    assert found["summary"]["outcomes"] == {"done": 4, "waiting": 5, "running": 2, "rejected": 1}
    [pay] = [row for row in found["calls"] if row["tool"] == "pay"]
    assert (pay["requester_name"], names(pay["approved_by"]), pay["rule"]) == ("Alice", ["Farah"], "rule 1")
    assert ("?thread_ts=" in pay["link"], found["summary"]["self_approvals"]) == (True, 1)
    assert await asyncio.to_thread(log.verify, Settings(database_url=old_url), found["summary"]["head"]["hash"])
    async with open_database(old_url, upgrade=False) as database, database.statements() as tx:
        assert await tx.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}")) == "0001"

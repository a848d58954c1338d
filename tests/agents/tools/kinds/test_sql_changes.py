"""Fixed statements, dry runs and `max_affected`, against real SQLite and PostgreSQL."""

import json
import sqlite3
from contextlib import closing, nullcontext
from decimal import Decimal
from pathlib import Path
from unittest.mock import ANY

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy.dialects import registry

from agents.registry.registry import open_tools
from agents.secrets import Secrets
from agents.tools.base import DeclarationError, Invocation, PreviewOutdated, ToolFailed
from agents.tools.kinds.sql import changes
from agents.tools.kinds.sql.changes import Sample
from agents.tools.kinds.sql.statement import Statement
from agents.tools.kinds.sql.table import Limits
from approvals.types import Preview
from bot.display.dry_run import dry_run_rows
from tests.agents.tools.kinds.test_sql import ORDERS, db, only_postgres, only_sqlite
from tests.rig.fuzzing import ODD_VALUES, odd_text
from tests.rig.slack.drawing import seeded
from tests.rig.tools import Caller, declared, entry_from, opened

__all__ = ["db"]

DRY = "sql: {url: '${URL}', dry_run: true, max_affected: 3}"


def fixed(statement, args, more=""):
    return f"args: {args}\nsql: {{url: '${{URL}}', statement: {json.dumps(statement)}}}\n{more}"


async def dry_run(db, query, entry=DRY):
    """The report of a dry run, or the text of its failure."""
    async with open_tools({"tool": entry_from(entry, URL=db.url)}, Path()) as tools:
        outcome = await Caller(tools["tool (dry run)"], Secrets(()))(query=query)
    return json.loads(outcome.text) if outcome.status == "ok" else outcome.text


async def versions(db, query):
    """The values of each sampled row, before and after."""
    report = await dry_run(db, query)
    assert isinstance(report, dict), report
    rows = ([entry.get(when, "?") for when in ("before", "after")] for entry in report["sample"])
    return [tuple(tuple(each.values()) if isinstance(each, dict) else each for each in row) for row in rows]


async def test_an_argument_is_bound_and_never_becomes_sql(db):
    statement = "UPDATE orders SET note = :note || ' 5% :id' WHERE id = :id OR :note IS NULL -- :later"
    async with opened(fixed(statement, "{id: {type: integer}, note: {type: string}}"), URL=db.url) as tool:
        assert (await tool(id=2, note="'; DROP TABLE orders; %s $1")).text == "Done. Rows affected: 1."
        assert (await tool(id=2, note="\0")).status == "failed"
    assert db.orders() == [ORDERS[0], (2, "'; DROP TABLE orders; %s $1 5% :id"), ORDERS[2]]
    reading = fixed("SELECT id FROM orders WHERE id > :id ORDER BY 1;", "{id: {type: number}}", "read_only: true")
    async with opened(reading, URL=db.url) as tool:
        assert (await tool(id=1.5)).text == '{"columns":["id"],"rows":[[2],[3]]}'


@only_postgres
async def test_parameters_keep_their_types(db):
    statement = """SELECT 0.1 + :n, :day::date + 1, 2 = ANY(:ids), 'a' = ANY(:tags), :data::jsonb -> 'k', NOT :on,
        (ARRAY[7, 8])[1:id], 1.5 = ANY(:mixed), 1 = ANY(:none) FROM orders WHERE id = 1"""
    args = {"n": 0.2, "day": "2027-01-31", "ids": [1, 2], "tags": ["a"], "data": {"k": [1]}, "on": True}
    args |= {"mixed": [1, 1.5], "none": []}
    async with opened(fixed(statement, {name: {} for name in args}), URL=db.url) as tool:
        text = (await tool(**args)).text
    row = [Decimal("0.3"), "2027-02-01", True, True, "[1]", False, "{7}", True, False]
    assert json.loads(text, parse_float=Decimal)["rows"] == [row]


def test_each_drivers_placeholders():
    statement = Statement("SELECT :a, '5%', :b, :a", {"a": 1, "b": 2})
    assert statement.bound("format", int) == ("SELECT %s, '5%%', %s, %s", [1, 2, 1])
    assert statement.bound("pyformat", int) == ("SELECT %(a)s, '5%%', %(b)s, %(a)s", {"a": 1, "b": 2})
    assert statement.bound("numeric", int) == ("SELECT :1, '5%', :2, :3", [1, 2, 1])


async def test_a_dry_run_shows_rows_before_and_after_and_changes_nothing(db):
    assert await dry_run(db, "UPDATE orders SET note = 'x' WHERE id = 1; -- why") == {
        "affected": 1,
        "keys_digest": ANY,
        "table": "orders",
        "direct": 1,
        "max_affected": 3,
        "sample": [{"before": {"id": 1, "note": "50%"}, "after": {"id": 1, "note": "x"}, "changed": ["note"]}],
    }
    assert await versions(db, "DELETE FROM orders AS o WHERE o.id = 2 RETURNING id") == [((2, None), None)]
    upsert = "INSERT INTO orders VALUES (3, 'a'), (4, 'b') ON CONFLICT (id) DO UPDATE SET note = excluded.note"
    assert await versions(db, upsert) == [((3, ""), (3, "a")), (None, (4, "b"))]
    joined = "WITH n(i) AS (VALUES (1)) UPDATE orders SET note = 'from' FROM n WHERE i IS NOT DISTINCT FROM id"
    assert await versions(db, joined) == [((1, "50%"), (1, "from"))]
    many = "WITH RECURSIVE n(i) AS (SELECT 10 UNION SELECT i + 1 FROM n WHERE i < 99)"
    report = await dry_run(db, f"{many} INSERT INTO orders(id) SELECT i FROM n")
    assert (report["affected"], report["direct"], len(report["sample"])) == (90, 90, 5)
    assert [(await dry_run(db, each))["affected"] for each in ("SELECT * FROM orders", "SHOW TABLES")] == [0, 0]
    assert "nowhere" in await dry_run(db, "UPDATE nowhere SET a = 1")
    assert db.orders() == ORDERS


@pytest.mark.parametrize(
    ("query", "result"),
    [
        ("DELETE FROM orders WHERE note = 'due'; -- why", "Done. Rows affected: 1."),
        ("UPDATE orders SET note = id WHERE note = 'due' RETURNING 7 AS n", '{"columns":["n"],"rows":[[7]]}'),
    ],
)
async def test_as_many_rows_but_other_ones_are_rolled_back(db, query, result):
    def make_due(id):
        db.run(f"UPDATE orders SET note = CASE WHEN id = {id} THEN 'due' END")

    async with open_tools({"tool": entry_from(DRY, URL=db.url)}, Path()) as tools:

        async def preview():
            outcome = await Caller(tools["tool (dry run)"], Secrets(()))(query=query)
            return Preview(tool="tool (dry run)", args={}, outcome=outcome)

        async def run(shown):
            return await tools["tool"].runner.run(Invocation({"query": query}, "key", 1000, preview=shown))

        make_due(1)
        first = await preview()
        make_due(2)
        second, before = await preview(), db.orders()
        assert (second.shows_the_same(first), second.shows_the_same(await preview())) == (False, True)
        assert "not the same rows" in str(dry_run_rows(second.outcome.text, first.outcome.text))
        with pytest.raises(PreviewOutdated, match="1 row, but not the same"):
            await run(first)
        assert db.orders() == before
        assert (await run(second), db.orders() != before) == (result, True)


async def test_the_cap_counts_what_triggers_write_and_rolls_back(db):
    db.run("CREATE TABLE log (id INTEGER)")
    if db.url.startswith("sqlite"):
        db.run("CREATE TRIGGER logs AFTER UPDATE ON orders BEGIN INSERT INTO log VALUES (new.id); END")
    else:
        body = "BEGIN INSERT INTO log VALUES (new.id); RETURN NULL; END"
        db.run(f"CREATE FUNCTION logs() RETURNS trigger LANGUAGE plpgsql AS '{body}'")
        at_commit = "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION logs()"
        db.run(f"CREATE CONSTRAINT TRIGGER t AFTER UPDATE ON orders {at_commit}")
    two, capped = "UPDATE orders SET note = 'x' WHERE id < 3", "sql: {url: '${URL}', max_affected: %d}"
    report = await dry_run(db, two)
    assert (report["affected"], report["direct"]) == (4, 2)
    outcome = await db.ask(two, capped % 3)
    assert (outcome.status, "affected 4 rows, and the tool's `max_affected` is 3" in outcome.text) == ("failed", True)
    for uncounted in (
        "DROP TABLE orders",
        "TRUNCATE orders",
        "--\rUPDATE\nDROP TABLE orders",
        "/*/**/UPDATE*/TRUNCATE orders",
    ):
        assert (await db.ask(uncounted, capped % 3)).status == "failed"
    assert (db.orders(), db.run("SELECT * FROM log")) == (ORDERS, [])
    assert (await db.ask(two, capped % 4)).text == "Done. Rows affected: 2."
    assert db.run("SELECT count(*) FROM log") == [(2,)]


@only_postgres
async def test_rows_that_postgres_cannot_match_up_or_return(db):
    db.run('CREATE TABLE "No Key" AS SELECT * FROM orders; CREATE VIEW seen AS SELECT id FROM orders')
    assert await versions(db, """UPDATE ONLY public."No Key" k SET note = 'x' WHERE k.id = 1""") == [
        ((1, "50%"), "?"),
        ("?", (1, "x")),
    ]
    assert await versions(db, "UPDATE orders SET id = id - 1 WHERE id < 3") == [
        *(((1, "50%"), "?"), ((2, None), "?")),
        *(("?", (0, "50%")), ("?", (1, None))),
    ]
    assert await versions(db, "DELETE FROM seen WHERE id = 1") == [((1,), None)]
    hidden = 'WITH gone AS (DELETE FROM orders RETURNING 1), too AS (DELETE FROM "No Key") SELECT 1'
    merge = "MERGE INTO orders USING seen ON orders.id = seen.id WHEN MATCHED THEN DELETE"
    assert [(await dry_run(db, each))["affected"] for each in (hidden, merge)] == [6, 3]
    assert "`max_affected` is 3" in (await db.ask(hidden, DRY)).text
    db.run("REVOKE SELECT ON orders FROM current_user")
    report = await dry_run(db, "DELETE FROM orders")
    assert (report["affected"], report["sample"]) == (3, [])


@only_postgres
async def test_a_dry_run_is_refused_where_a_rollback_is_not_real(db, database_url):
    db.run("CREATE SEQUENCE ids; CREATE FUNCTION skip() RETURNS bigint LANGUAGE sql AS $$SELECT setval('ids', 9)$$")
    db.run("CREATE FUNCTION jump(int) RETURNS bigint LANGUAGE sql AS $$SELECT setval('ids', 9)$$")
    for call in (
        "nextval('ids')",
        "(id).jump",
        '(id)."jump"',
        "(id).--\njump",
        "setval('ids', 9)",
        '"skip" /**/ ()',
        "U&\"setv\\0061l\"('ids', 9)",
    ):
        assert "a rollback may not undo" in await dry_run(db, f"UPDATE orders SET note = {call}")
    assert db.run("SELECT last_value FROM ids") == [(1,)]
    assert (await dry_run(db, "UPDATE orders SET note = random() || ' skip the system'"))["affected"] == 3
    with psycopg.connect(database_url) as admin:
        itself = f"postgres_fdw OPTIONS (host '{admin.info.host}', port '{admin.info.port}')"
        admin.execute(f"CREATE EXTENSION postgres_fdw; CREATE SERVER away FOREIGN DATA WRAPPER {itself}")
        admin.execute("CREATE USER MAPPING FOR PUBLIC SERVER away; CREATE FOREIGN TABLE far (id int) SERVER away")
        admin.execute("GRANT ALL ON far TO PUBLIC")
        admin.execute("CREATE TABLE split (id int) PARTITION BY LIST (id); GRANT ALL ON split TO PUBLIC")
        admin.execute("CREATE FOREIGN TABLE part PARTITION OF split DEFAULT SERVER away")
    assert "far is a foreign table" in await dry_run(db, "DELETE FROM far")
    assert "part is a foreign table" in await dry_run(db, "INSERT INTO split VALUES (1)")


async def test_a_dry_run_does_not_wait_long_for_a_lock(db):
    path = db.url.removeprefix("sqlite:///")
    with closing(psycopg.connect(path) if path == db.url else sqlite3.connect(path)) as other:
        other.execute("UPDATE orders SET note = 'theirs'")
        assert "gave up after waiting 2 s" in await dry_run(db, "DELETE FROM orders", f"timeout: 10m\n{DRY}")


@only_sqlite
async def test_sqlite_counts_through_a_view(db):
    db.run("CREATE VIEW seen AS SELECT id FROM orders")
    db.run("CREATE TRIGGER t INSTEAD OF DELETE ON seen BEGIN DELETE FROM orders WHERE id = old.id; END")
    assert (await dry_run(db, "DELETE FROM seen"))["affected"] == 3
    assert db.orders() == ORDERS


@only_sqlite
async def test_rows_that_replace_deletes_cannot_slip_past_the_count(db):
    db.run("CREATE TABLE tags (name TEXT UNIQUE ON CONFLICT REPLACE)")
    for query in (
        "REPLACE INTO orders VALUES (1, 'x')",
        "UPDATE OR /**/ REPLACE orders SET id = 1",
        "INSERT INTO TAGS VALUES ('a')",
    ):
        assert "uses REPLACE" in (await db.ask(query, DRY)).text
    assert (await dry_run(db, "UPDATE orders SET note = replace(note, '%', 'replace into')"))["affected"] == 3


async def test_a_masked_column_is_in_no_result_sample_or_error(db):
    def masked(statement):
        return f"mask: [note]\nsql: {{url: '${{URL}}', statement: '{statement}', dry_run: true}}"

    async def result(statement, name="tool"):
        async with open_tools({"tool": entry_from(masked(statement), URL=db.url)}, Path()) as tools:
            return await Caller(tools[name], Secrets(()))()

    assert json.loads((await result("SELECT * FROM orders")).text) == {"columns": ["id"], "rows": [[1], [2], [3]]}
    report = json.loads((await result("DELETE FROM orders WHERE id = 1", "tool (dry run)")).text)
    assert report["sample"] == [{"before": {"id": 1}, "after": None, "changed": []}]
    failure = await result("UPDATE orders SET id = NULL WHERE id = 1")  # PostgreSQL quotes the failing row
    assert (failure.status, "50%" in failure.text) == ("failed", False)


async def test_doctor_plans_a_fixed_statement(db):
    for column in ("note", "nope"):
        statement = f"UPDATE orders SET {column} = :note WHERE id = :id + :id"
        entry = "args: {note: {type: string}, id: {type: integer}}\n"
        entry += f"sql: {{url: '${{URL}}', statement: '{statement}', dry_run: true}}"
        tool = entry_from(entry, URL=db.url)
        check = tool.sql.check_countable(tool.declaration("tool", Path()))
        with pytest.raises(ToolFailed, match="nope") if column == "nope" else nullcontext():
            await check
    assert db.orders() == ORDERS


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        (fixed("DELETE FROM t WHERE id = :idd", "{id: {}}"), ":idd is not one of.*Did you mean"),
        (fixed("DELETE FROM t WHERE id = '{id}'", "{id: {}}"), "Use it there as :id"),
        (fixed("DELETE FROM t; DELETE FROM u", "{}"), "one statement"),
        (fixed("DELETE FROM t", "{}", "read_only: true"), "read-only"),
        (f"read_only: true\n{DRY}", "changes no rows"),
        (f"mask: [note]\n{DRY}", "needs a fixed `statement`"),
        (fixed("SELECT * FROM t", "{}", "mask: [t.note]"), "write note without t"),
        ("sql: {url: '${URL}', statement: TRUNCATE t, max_affected: 1}", "counts the rows"),
        ("sql: {url: 'other:///a.db', dry_run: true}", "can't be sure that a rollback"),
    ],
)
def test_mistakes_stop_the_start(entry, advice):
    registry.register("other", "sqlalchemy.dialects.sqlite.pysqlite", "dialect")
    with pytest.raises(DeclarationError, match=advice):
        declared(entry, URL="postgresql://127.0.0.1/shop")


@seeded
@given(odd_text(":id", "::", "--", "/*", "*/", "e'", "$a$", "$$", " is null"))
def test_binding_changes_nothing_in_any_statement_but_its_parameters(text):
    statement = Statement(text, {})
    assert statement.bound("named", str) == (text, dict.fromkeys(statement.parameters, "None"))


cells = st.sampled_from([*ODD_VALUES, b"\xff", Decimal("NaN"), Decimal("1E+5000"), Decimal("-0.10")])
rows = st.none() | st.fixed_dictionaries({"id": cells, '"\n': cells})


@seeded
@given(st.lists(st.fixed_dictionaries({}, optional={"before": rows, "after": rows}), max_size=3), st.integers(1, 200))
def test_any_dry_run_can_be_drawn_and_one_that_was_cut_is_not(sample, cut):
    text = changes.report(7, Sample("orders", 3, sample), Limits(10, 1000))
    assert len(dry_run_rows(text, None)) > len(sample)
    assert dry_run_rows(text[:-cut], None) == []

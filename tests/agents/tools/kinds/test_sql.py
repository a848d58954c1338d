import asyncio
import json
import sqlite3
from contextlib import closing
from decimal import Decimal

import psycopg
import pytest
from sqlalchemy.dialects import registry

from agents.tools.base import DeclarationError
from agents.tools.kinds.sql.postgres import Postgres
from tests.rig.tools import declared, opened

READ = "read_only: true\nsql: {url: '${URL}'}"
WRITE = "sql: {url: '${URL}'}"
ORDERS = [(1, "50%"), (2, None), (3, "")]
FOREVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"

only_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class Shop:
    def __init__(self, url):
        self.url = url

    def run(self, statement):
        path = self.url.removeprefix("sqlite:///")
        sqlite = path != self.url
        connection = sqlite3.connect(path, isolation_level=None) if sqlite else psycopg.connect(path, autocommit=True)
        with closing(connection):
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def orders(self):
        return self.run("SELECT id, note FROM orders ORDER BY id")

    async def ask(self, query, entry=READ):
        async with opened(entry, URL=self.url) as tool:
            return await tool(query=query)

    async def table(self, query, entry=READ):
        outcome = await self.ask(query, entry)
        assert outcome.status == "ok", outcome.text
        return json.loads(outcome.text, parse_float=Decimal)

    async def running(self, count):
        """Waits until PostgreSQL is running this many of the tool's sleeps."""
        query = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
        while len(found := await asyncio.to_thread(self.run, query)) != count:
            pass
        return [pid for (pid,) in found]


@pytest.fixture
def db(database_url, request):
    if database_url.startswith("postgres"):
        database_url = request.getfixturevalue("postgres_server").as_owner(database_url)
    db = Shop(database_url)
    db.run("CREATE TABLE orders (id INTEGER NOT NULL PRIMARY KEY, note TEXT)")
    db.run("INSERT INTO orders VALUES (1, '50%'), (2, NULL), (3, '')")
    return db


@pytest.mark.parametrize("entry", [READ, WRITE])
async def test_a_result_keeps_names_order_and_nulls(db, entry):
    outcome = await db.ask("SELECT id, note, id FROM orders ORDER BY 1 DESC; -- newest first", entry)
    assert outcome.text == '{"columns":["id","note","id"],"rows":[[3,"",3],[2,null,2],[1,"50%",1]]}'


async def test_an_empty_result_has_its_columns(db):
    assert await db.table("SELECT id FROM orders WHERE id > 9") == {"columns": ["id"], "rows": []}


@pytest.mark.parametrize("entry", [READ, WRITE])
async def test_punctuation_is_only_text(db, entry):
    found = await db.table("/* ; */ SELECT ':a %s ? $1; -- é' FROM orders WHERE note LIKE '5%' -- ;", entry)
    assert found["rows"] == [[":a %s ? $1; -- é"]]


@pytest.mark.parametrize(("max_rows", "cut"), [(2, "Only the first 2 rows are shown. There are more."), (3, None)])
async def test_the_row_cap_is_reported(db, max_rows, cut):
    found = await db.table("SELECT id FROM orders", f"read_only: true\nsql: {{url: '${{URL}}', max_rows: {max_rows}}}")
    assert (len(found["rows"]), found.get("cut")) == (max_rows, cut)


async def test_rows_beyond_the_cap_are_not_computed(db):
    assert len((await db.table(FOREVER.replace("count(*)", "i")))["rows"]) == 500


async def test_a_huge_value_is_cut_and_the_result_is_still_json(db):
    huge = "hex(zeroblob(10000000))" if db.url.startswith("sqlite") else "repeat('0', 20000000)"
    found = await db.table(f"SELECT {huge}, id FROM orders ORDER BY id", f"max_bytes: 100\n{READ}")
    assert found["rows"] == [["0" * 50 + "…[cut at 50 bytes]", 1]]
    assert "larger than 100 bytes" in found["cut"]


async def test_discovery(db):
    db.run("CREATE TABLE items (order_id INTEGER REFERENCES orders (id))")
    db.run("CREATE VIEW recent AS SELECT * FROM orders")
    assert (await db.table("show tables;"))["rows"] == [["items", "table"], ["orders", "table"], ["recent", "view"]]
    assert (await db.table("DESCRIBE orders"))["rows"][0] == ["id", "INTEGER", False, True, None, None]
    assert (await db.table('DESCRIBE "items"'))["rows"] == [["order_id", "INTEGER", True, False, "orders.id", None]]
    assert "no table nope" in (await db.ask("DESCRIBE nope")).text


async def test_an_error_is_the_databases_own(db):
    outcome = await db.ask("SELECT nope FROM orders")
    assert outcome.status == "failed"
    assert outcome.text.splitlines()[0] in ('column "nope" does not exist', "no such column: nope")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders",
        "DROP TABLE orders",
        "CREATE TEMP TABLE t (a INTEGER)",
        "COMMIT; DELETE FROM orders",
        "SELECT 1; COMMIT; DELETE FROM orders",
        "SHOW work_mem; COMMIT; DELETE FROM orders",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "WITH a AS (SELECT 1) DELETE FROM orders",
        "EXPLAIN ANALYZE DELETE FROM orders",
        "SELECT * INTO copied FROM orders",
        "SELECT set_config('transaction_read_only', 'off', true)",
        "SET TRANSACTION READ WRITE",
        "COPY orders TO PROGRAM 'cat'",
        "SELECT 1) AS a, (SELECT 2",
        "PRAGMA query_only = OFF",
        "PRAGMA hard_heap_limit",
        "ATTACH '{other}' AS other",
        "VACUUM INTO '{other}'",
    ],
)
async def test_the_database_itself_enforces_read_only(db, query, tmp_path, monkeypatch):
    query = query.format(other=tmp_path / "other.db")
    assert (await db.ask(query)).status == "failed"
    monkeypatch.setattr(Postgres, "objection", lambda *_: None)
    assert (await db.ask(query)).status == "failed"
    assert db.orders() == ORDERS
    assert not (tmp_path / "other.db").exists()


@pytest.mark.parametrize("read_only", ["true", "false"])
async def test_the_statement_time_out_is_a_definite_failure(db, read_only):
    outcome = await db.ask(FOREVER, f"read_only: {read_only}\nsql: {{url: '${{URL}}', timeout: 1s}}")
    assert outcome.status == "failed"
    assert "time-out of 1 s" in outcome.text


async def test_a_write_commits(db):
    assert (await db.ask("DELETE FROM orders WHERE note LIKE '5%'", WRITE)).text == "Done. Rows affected: 1."
    found = await db.table("UPDATE orders SET note = 'x' RETURNING id", "sql: {url: '${URL}', max_rows: 1}")
    assert len(found["rows"]) == 1
    assert db.orders() == [(2, "x"), (3, "x")]


@pytest.mark.parametrize(
    "query",
    [
        "INSERT INTO orders VALUES (4, ''), (1, '')",
        "DELETE FROM orders; SELECT 1",
        "CREATE TABLE t (a INTEGER); DELETE FROM orders",
        "COMMIT",
        ";",
        "SELECT '\0'",
    ],
)
async def test_a_refused_write_changes_nothing(db, query):
    assert (await db.ask(query, WRITE)).status == "failed"
    assert db.orders() == ORDERS


@only_postgres
async def test_postgres_types(db):
    query = r"SELECT 12345678901234567.89, true, 'infinity'::date, '\x00ff'::bytea, ARRAY[1,2], $a$;'$a$, E'\';'"
    assert (await db.table(query))["rows"] == [
        [Decimal("12345678901234567.89"), True, "infinity", r"\x00ff", "{1,2}", ";'", "';"]
    ]
    assert "Scan" in str(await db.table("EXPLAIN SELECT * FROM orders"))


@only_postgres
async def test_a_write_gives_values_as_a_read_does(db):
    values = """'infinity'::date a, '-infinity'::timestamptz b, '0044-03-15 BC'::date c, '1 mon'::interval d,
        '24:00'::time e, '{"n": 0.12345678901234567890}'::jsonb f, ARRAY[1.10] g, '10.0.0.1'::inet h, 'a'::char(2) i,
        int4range(1, 3) j, '\\x00'::bytea k, 'NaN'::numeric l, 9007199254740993 m, NULL::date n, 20.50 o"""
    db.run(f"CREATE TABLE odd AS SELECT {values}, 0 AS changed")
    written = await db.table("UPDATE odd SET changed = 1 RETURNING *", WRITE)
    assert written == await db.table("SELECT * FROM odd") == await db.table("SELECT * FROM odd", WRITE)
    [row] = written["rows"]
    assert row[:6] == ["infinity", "-infinity", "0044-03-15 BC", "1 mon", "24:00:00", '{"n": 0.12345678901234567890}']
    assert row[-4:] == [9007199254740993, None, Decimal("20.50"), 1]


@only_postgres
async def test_a_function_cannot_write(db):
    db.run("CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM orders'")
    assert "read-only transaction" in (await db.ask("SELECT wipe()")).text


@only_postgres
@pytest.mark.parametrize("entry", [READ, WRITE])
async def test_no_session_state_reaches_the_next_call(db, entry):
    async with opened(entry, URL=db.url) as tool:
        assert (await tool(query="SELECT set_config('search_path', 'nowhere', false)")).status == "ok"
        assert (await tool(query="SELECT * FROM orders")).status == "ok"


@only_postgres
async def test_stop_cancels_the_statement_on_the_server(db):
    async with opened(f"timeout: 10m\n{READ}", URL=db.url) as tool:
        call = asyncio.create_task(tool(query="SELECT pg_sleep(500)"))
        await db.running(1)
        tool.stop.set()
        assert (await call).text == "Stopped before it finished."
        await db.running(0)


@only_postgres
async def test_a_write_that_loses_its_connection_is_unknown(db):
    call = asyncio.create_task(db.ask("DELETE FROM orders WHERE pg_sleep(20) IS NOT NULL", WRITE))
    [pid] = await db.running(1)
    db.run(f"SELECT pg_terminate_backend({pid})")
    outcome = await call
    assert (outcome.status, "was lost" in outcome.text) == ("unknown", True)


@only_postgres
async def test_a_database_that_cannot_be_reached_is_a_definite_failure(db):
    outcome = await Shop(db.url.replace("postgresql:", "postgres:") + "_missing").ask("DELETE FROM orders", WRITE)
    assert (outcome.status, outcome.text[:17]) == ("failed", "Could not connect")


@only_sqlite
async def test_sqlite_values_and_full_text_search(db):
    db.run("CREATE VIRTUAL TABLE notes USING fts5(body)")
    db.run("INSERT INTO notes VALUES ('late parcel')")
    found = await db.table("SELECT body, x'00ff', CAST(x'ff' AS TEXT), 1e999 FROM notes WHERE notes MATCH 'late'")
    assert found["rows"] == [["late parcel", r"\x00ff", "\ufffd", "inf"]]


@pytest.mark.parametrize("entry", [READ, WRITE])
async def test_a_missing_sqlite_file_is_not_created(entry, tmp_path):
    async with opened(entry, tmp_path, URL="sqlite:///typo.db") as tool:
        outcome = await tool(query="SELECT 1")
    assert (outcome.status, outcome.text) == ("failed", f"The database file {tmp_path / 'typo.db'} does not exist.")
    assert not (tmp_path / "typo.db").exists()


@only_sqlite
async def test_another_dialect_runs_once_vouched_for(db):
    registry.register("other", "sqlalchemy.dialects.sqlite.pysqlite", "dialect")
    other = Shop(db.url.replace("sqlite:", "other:"))
    entry = "read_only: true\nsql: {url: '${URL}', account_is_read_only: true}"
    assert (await other.table("SELECT count(*) FROM orders;", entry))["rows"] == [[3]]
    assert "one statement" in (await other.ask("SELECT 1; SELECT 2", entry)).text
    assert (await other.ask("DELETE FROM orders", WRITE)).status == "ok"
    assert db.orders() == []


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("read_only: true\nsql: {url: 'mysql://127.0.0.1/x'}", "account_is_read_only"),
        ("sql: {url: 'nosuchdb://127.0.0.1/x'}", "install a driver"),
        ("sql: {url: orders.db}", "is not a URL"),
        ("sql: {url: 'sqlite://'}", "must name a file"),
        ("sql: {url: 'sqlite:///a.db', timeout: 1m}", "longer than the tool's own"),
        ("args: {a: {}}\nsql: {url: 'sqlite:///a.db'}", "only argument is `query`"),
    ],
)
def test_mistakes_stop_the_start(entry, advice):
    with pytest.raises(DeclarationError, match=advice):
        declared(entry)


def test_the_password_is_a_credential_and_the_url_is_not():
    tool = declared(READ, URL="postgresql://app:p%40ss@127.0.0.1/shop")
    assert {"p@ss", "p%40ss"} <= set(tool.credentials)
    assert not any("shop" in credential for credential in tool.credentials)
    assert tool.parameters["required"] == ["query"]


@only_postgres
async def test_an_error_at_the_commit_is_a_definite_failure(db):
    db.run("CREATE TABLE items (order_id INTEGER REFERENCES orders DEFERRABLE INITIALLY DEFERRED)")
    outcome = await db.ask("INSERT INTO items VALUES (9)", WRITE)
    assert (outcome.status, "foreign key" in outcome.text) == ("failed", True)


@only_postgres
async def test_a_select_that_writes_does_so_for_every_row(db):
    db.run("CREATE FUNCTION remove(int) RETURNS void LANGUAGE sql AS 'DELETE FROM orders WHERE id = $1'")
    await db.table("SELECT remove(id) FROM orders", "sql: {url: '${URL}', max_rows: 1}")
    assert db.orders() == []

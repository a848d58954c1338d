"""What a `sql` tool may be pointed at."""

import psycopg
import pytest

from agents.config_types.errors import ConfigError
from storage.migrations import open_database
from tests.rig.mcp import connected, load
from tests.rig.tools import opened

READ = "read_only: true\nsql: {url: '${URL}'}"


def file(read_only):
    return f"tools: {{db: {{description: Query., read_only: {read_only}, sql: {{url: '${{URL}}'}}}}}}"


async def start(folder, url, read_only="true"):
    async with connected(folder, file(read_only), "[db]", URL=url, DATABASE_URL="sqlite:///elsewhere.db") as running:
        return await running.call("db", query="SELECT 1")


@pytest.mark.parametrize("read_only", ["true", "false"])
async def test_signoffs_own_database_stops_the_start_under_any_address(tmp_path, database_url, read_only):
    async with open_database(database_url):
        (tmp_path / "orders.db").symlink_to("signoff.db")
        alias = database_url.replace("signoff.db", "orders.db").replace("127.0.0.1", "localhost")
        with pytest.raises(ConfigError, match=r"(?s)tools\.db\.sql\.url.*is a Signoff database"):
            await start(tmp_path, alias, read_only)
        async with opened("sql: {url: '${URL}'}", URL=alias) as tool:  # as when it was away at the start
            outcome = await tool(query="DELETE FROM audit")
    assert (outcome.status, "is a Signoff database" in outcome.text) == ("failed", True)


@pytest.mark.parametrize(
    ("url", "environ"),
    [
        ("sqlite:///./signoff.db", {"DATABASE_URL": "sqlite:///signoff.db"}),
        ("postgres://reader@127.0.0.1:5432/ops", {"DATABASE_URL": "postgresql://bot@127.0.0.1/ops?sslmode=require"}),
    ],
)
def test_check_sees_it_where_the_address_is_the_same(tmp_path, url, environ):
    with pytest.raises(ConfigError, match="is a Signoff database"):
        load(tmp_path, file("true"), "[db]", URL=url, **environ)
    assert "db" in load(tmp_path, file("true"), "[db]", URL=f"{url}_shop", **environ).tools


async def test_a_database_that_is_away_does_not_stop_the_start(tmp_path):
    assert "does not exist" in (await start(tmp_path, "sqlite:///later.db")).text


@pytest.mark.parametrize(
    ("grant", "power"),
    [
        ("ALTER ROLE {role} SUPERUSER", "act as the superuser"),
        ("ALTER ROLE {role} NOINHERIT; GRANT signoff TO {role}", "act as the superuser signoff"),
        ("GRANT pg_read_server_files TO {role}", "act as pg_read_server_files"),
        ("GRANT pg_signal_backend TO {role}", "act as pg_signal_backend"),
        ("GRANT EXECUTE ON FUNCTION pg_read_file(text) TO {role}", "call pg_read_file"),
    ],
)
async def test_a_read_only_tool_refuses_a_role_with_power_over_the_server(
    tmp_path, postgres_server, postgres_url, grant, power
):
    url = postgres_server.as_owner(postgres_url)
    async with connected(tmp_path, file("true"), "[db]", URL=url) as running:
        assert (await running.call("db", query="SELECT 1")).status == "ok"
        with psycopg.connect(postgres_url, autocommit=True) as admin:
            admin.execute(grant.format(role=admin.info.dbname))
        assert f"its account could {power}" in (await running.call("db", query="SELECT 1")).text
    with pytest.raises(ConfigError, match=f"{power}.*CREATE ROLE"):
        await start(tmp_path, url)
    assert (await start(tmp_path, url, "false")).status == "ok"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT pg_terminate_backend({pid})",
        "EXPLAIN ANALYZE SELECT pg_catalog.PG_TERMINATE_BACKEND({pid})",
        'SELECT ({pid})."pg_cancel_backend"',
        r'SELECT U&"pg\005fterminate_backend"({pid})',
        "SELECT query_to_xml('SELECT pg_termi' || 'nate_backend({pid})', true, true, '')",
    ],
)
async def test_a_read_only_tool_ends_no_session_of_its_own_role(postgres_server, postgres_url, query):
    url = postgres_server.as_owner(postgres_url)
    async with await psycopg.AsyncConnection.connect(url) as other, opened(READ, URL=url) as tool:
        outcome = await tool(query=query.format(pid=other.info.backend_pid))
        assert (outcome.status, "may not contain" in outcome.text) == ("failed", True)
        await other.execute("SELECT 1")

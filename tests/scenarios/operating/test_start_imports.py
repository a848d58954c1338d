"""What a start does not import, since each of these costs every process time and memory."""

import re

import pytest

UNUSED = {
    *("agents.team.graph", "bot.http.api.routes", "bot.http.mcp", "bot.demo", "bot.doctor", "bot.terminal"),
    *("langchain.agents", "numpy", "alembic", "psycopg", "mcp", "cel", "opentelemetry"),
    *("anthropic", "google.genai", "boto3"),
    *("PIL", "pypdf", "openpyxl", "mammoth", "chardet", "rich", "pygments"),
}


@pytest.mark.empty_database
@pytest.mark.only_over("socket")
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_first_start_imports_no_feature_that_the_file_does_not_use(stopped_bot):
    stopped_bot.environment["PYTHONVERBOSE"] = "1"
    await stopped_bot.spawn(forked=False)
    imported = set(re.findall(r"^import '([\w.]+)'", stopped_bot.log, re.MULTILINE))
    assert {"bot.app", "openai", "aiosqlite"} <= imported
    assert imported & UNUSED == set()

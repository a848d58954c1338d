import asyncio
import gc
import os
import re
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import settings

from bot.demo.fake_services.shop import Shop
from bot.settings import Settings
from storage.migrations import open_database
from tests.rig.caches.statements import share_compiled_statements
from tests.rig.fakes.model import Model
from tests.rig.fakes.service import Service
from tests.rig.network import LoopbackGuard
from tests.rig.programs.installed import missing
from tests.rig.programs.postgres import find_postgres, running_postgres

settings.register_profile("repeatable", derandomize=True, database=None, deadline=None)
settings.load_profile("repeatable")
share_compiled_statements()

OUTSIDE_VARIABLE = re.compile(
    r"(SLACK|OPENAI|ANTHROPIC|GOOGLE|GEMINI|AWS|LLM|LANGSMITH|LANGCHAIN|OTEL)_.*|.*_PROXY|PG[A-Z]+"
)


def pytest_addoption(parser):
    parser.addoption("--slack-http", action="store_true", help="Run the scenarios in HTTP mode, not Socket Mode.")
    parser.addoption("--every-database", action="store_true", help="Run more of the scenarios on PostgreSQL too.")


def pytest_collection():
    """Imports make little garbage, and looking for it takes a sixth of their time."""
    gc.set_threshold(200_000, 100, 100)


def pytest_collection_modifyitems(items):
    """The long tests go first, or one of them would end the run while the other processes have nothing to do."""
    items.sort(key=lambda item: item.get_closest_marker("timeout") is None)


def pytest_collection_finish():
    """Or every collection of garbage would walk all the libraries again."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Scenarios spend much of their time waiting."""
    return 2 * (os.cpu_count() or 1)


def pytest_terminal_summary(terminalreporter):
    """Says what was skipped in one line per reason, where pytest would print one per test."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.items():
        terminalreporter.write_line(f"Skipped {count}: {reason.removeprefix('Skipped: ')}", yellow=True)


@pytest.fixture(scope="session", autouse=True)
def clean_environment():
    """The developer's own tokens, database, tracing and proxy reach no test, fixture or child process."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if OUTSIDE_VARIABLE.fullmatch(name.upper()) or name.lower() in Settings.model_fields:
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(autouse=True)
def loopback_only():
    guard = LoopbackGuard()
    with pytest.MonkeyPatch.context() as patch:
        guard.install(patch)
        yield
    assert not guard.refused, "The test tried to reach a host other than loopback."


@pytest.fixture(scope="session")
def postgres_server(clean_environment):
    programs = find_postgres()
    if programs is None:
        missing("PostgreSQL is not installed (no initdb was found).")
    with running_postgres(programs) as server:
        yield server


def migrate(url):
    async def opened():
        async with open_database(url):
            return url

    with ThreadPoolExecutor(1) as thread:  # this thread's loop is pytest-asyncio's
        return thread.submit(asyncio.run, opened()).result()


@pytest.fixture(scope="session")
def migrated_postgres(postgres_server):
    with postgres_server.database() as url:
        yield migrate(url)


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("migrated") / "signoff.db"
    migrate(f"sqlite:///{path}")
    return path


@pytest.fixture
def is_migrated(request):
    """Tests that use a bot or an open database get a copy of a migrated one, since migrating is slow."""
    uses = {"stopped_bot", "database"} & {*request.fixturenames}
    return bool(uses) and not request.node.get_closest_marker("empty_database")


@pytest.fixture
def postgres_url(request, postgres_server, is_migrated):
    template = [request.getfixturevalue("migrated_postgres")] if is_migrated else []
    with postgres_server.database(*template) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path, is_migrated):
    """A database of each kind, with no rows."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    if is_migrated:
        shutil.copy(request.getfixturevalue("migrated_sqlite"), tmp_path / "signoff.db")
    return f"sqlite:///{tmp_path / 'signoff.db'}"


@pytest.fixture
async def model():
    async with Model() as model:
        yield model


@pytest.fixture
async def shop():
    async with Shop() as shop:
        yield shop


@pytest.fixture
async def service():
    async with Service() as service:
        yield service

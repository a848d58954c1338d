"""Tokens are fetched when needed, refreshed once, stored encrypted, and good only for what they were given for."""

import asyncio

import pytest
from pydantic import SecretStr
from sqlalchemy import select, update
from yarl import URL

from agents.config_types.errors import ConfigError
from agents.connections.catalog import connections_of
from agents.registry.registry import open_registry
from agents.tools.base import NotReached, ToolFailed
from storage.migrations import open_database
from storage.tables import oauth_tokens
from tests.rig.fakes.oauth import KEY, SECRET, Provider, visit
from tests.rig.fakes.smtp import MailServer
from tests.rig.mcp import Connected, Remote, connected, load

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
CLIENT = "{token_url: 'https://id.example.com/token', client_id: a, client_secret: secret-b"
TOOL = "tools: {t: {description: d, http: {url: 'https://example.com', connection: git"


@pytest.fixture
async def provider():
    async with Provider() as provider:
        yield provider


@pytest.fixture
async def database(database_url):
    async with open_database(database_url) as database:
        yield database


def connection(folder, entry, database, key=KEY):
    """As one replica has it."""
    return connections_of(load(folder, f"connections: {{git: {entry}}}", "[]"), database, SecretStr(key))["git"]


async def log_in(git):
    request = await git.auth.start_authorization(session_id="s", redirect_uri="http://127.0.0.1:9/")
    answer = URL(await visit(request.url, follow=False)).without_query_params("iss")
    await git.auth.finish_authorization(str(answer), session_id="s")


@pytest.mark.parametrize("login", [True, False])
async def test_replicas_that_all_need_a_new_token_ask_for_one(tmp_path, provider, database, login):
    replicas = [connection(tmp_path, provider.entry(login=login), database) for _ in range(3)]
    if login:
        await log_in(replicas[0])
    [first] = set(await asyncio.gather(*(each.token() for each in replicas * 4)))
    [second] = set(await asyncio.gather(*(each.token(rejected=first) for each in replicas * 4)))
    assert (provider.access_tokens, len(provider.grants)) == ({first, second}, 2)
    assert not any("resource" in form for form in provider.grants)


@sqlite_only
async def test_an_expired_token_is_refreshed_and_an_outage_is_no_lapse(tmp_path, provider, database):
    git, provider.lifetime = connection(tmp_path, provider.entry(login=True), database), 1e-6
    await log_in(git)
    provider.down = True
    with pytest.raises(NotReached, match=r"get a token now\. The token request failed with HTTP 503"):
        await git.token()
    provider.down = False
    await git.auth.refresh()  # in place of waiting out the backoff
    provider.lifetime = 3600
    assert await git.token() == provider.issued[-2]
    assert [form["grant_type"] for form in provider.grants] == ["authorization_code", *["refresh_token"] * 3]


@sqlite_only
async def test_a_refused_token_that_cannot_be_refreshed_has_lapsed_until_the_next_login(tmp_path, provider, database):
    git, provider.gives_refresh_tokens = connection(tmp_path, provider.entry(login=True), database), False
    await log_in(git)
    for rejected in (await git.token(), None):
        with pytest.raises(ToolFailed, match="has lapsed"):
            await git.token(rejected)
    await log_in(git)
    assert await git.token() == provider.issued[-1]


@sqlite_only
async def test_a_stored_login_serves_only_its_own_key_settings_and_row(tmp_path, provider, database):
    entry = provider.entry(login=True)
    await log_in(git := connection(tmp_path, entry, database))
    for other, why in [
        (connection(tmp_path, entry, database, key="another key, long enough"), "under another SIGNOFF_SECRET_KEY"),
        (connection(tmp_path, entry.replace("/token", "/elsewhere"), database), "with other settings"),
        (moved := connection(tmp_path, entry.replace(", write", ""), database), "with other settings"),
    ]:
        with pytest.raises(ToolFailed, match=f"{why}.*run `signoff login git`"):
            await other.token()
    assert await connection(tmp_path, entry.replace(SECRET, "rotated"), database).token() == await git.token()

    async with database.transaction() as tx:
        stored = b"".join(await tx.scalars(select(oauth_tokens.c.sealed)))
        its_row = git.store.address(git.login_key).matches
        await tx.execute(update(oauth_tokens).where(its_row).values(name=str(moved.login_key)))
    assert not any(token.encode() in stored for token in provider.issued)
    assert await moved.store.get(moved.login_key) is None


async def test_client_credentials_need_no_key_and_serve_http_mcp_and_mail(tmp_path, provider):
    async with Remote(tmp_path) as remote, MailServer(tmp_path) as mail:
        file = f"""
        connections: {{id: {provider.entry(login=False, more="params: {audience: shop}")}}}
        mcp: {{box: {{url: '{remote.url}/mcp', connection: id}}}}
        tools:
          act: {{description: d, http: {{method: POST, url: '{provider.url}/api', connection: id}}}}
          mail:
            send_email: {{host: 127.0.0.1, port: {mail.port}, security: none, from: bot@example.com,
                         allowed_domains: [example.com], connection: id}}
        """
        config, mail.tokens = load(tmp_path, file), provider.access_tokens
        async with open_registry(config) as registry:
            tools = Connected(config, registry)
            assert (await tools.call("act")).text == '{"you_sent": "Bearer [secret]"}'
            assert {each["Authorization"] for each in remote.headers} == {f"Bearer {provider.issued[0]}"}
            assert provider.grants == [{"grant_type": "client_credentials", "scope": "read write", "audience": "shop"}]

            provider.revoke()
            assert (await tools.call("act")).status == "ok"
            provider.revoke()
            assert (await tools.call("mail", to=["ann@example.com"], subject="Hi", body="Hi")).status == "ok"
    assert (len(provider.served), len(provider.grants), len(mail.envelopes)) == (2, 3, 1)
    assert mail.logins == ["bot@example.com"] * 2


async def test_after_a_bare_401_a_read_is_sent_again_and_a_write_is_not(tmp_path, provider):
    file = f"""
    connections: {{id: {provider.entry(login=False)}}}
    tools:
      act: {{description: d, http: {{method: POST, url: '{provider.url}/api', connection: id}}}}
      look: {{description: d, read_only: true, http: {{url: '{provider.url}/api', connection: id}}}}
    """
    config, provider.challenges = load(tmp_path, file, "[act, look]"), False
    async with open_registry(config) as registry:
        tools, statuses = Connected(config, registry), []
        await tools.call("look")
        for name in ("look", "act"):
            provider.revoke()
            statuses.append((await tools.call(name)).status)
        assert (statuses, len(provider.served)) == (["ok", "failed"], 2)
        assert (await tools.call("act")).status == "ok"  # with the token that the 401 had renewed


async def test_an_mcp_server_still_gets_the_login_in_its_address(tmp_path):
    async with Remote(tmp_path) as remote:
        url = remote.url.replace("//", "//ana:hunter22@")
        async with connected(tmp_path, f"mcp: {{box: {{url: '{url}/mcp', headers: {{X-Filter: '{{a}}'}}}}}}"):
            sent = {(each["Authorization"], each["X-Filter"]) for each in remote.headers}
    assert sent == {("Basic YW5hOmh1bnRlcjIy", "{a}")}


def test_an_openapi_services_unknown_connection_is_refused_at_its_line(tmp_path):
    (tmp_path / "s.yaml").write_text("{openapi: 3.0.0, paths: {/a: {get: {operationId: a}}}}")
    service = "openapi:\n  s:\n    spec: s.yaml\n    connection: git\n    url: https://example.com\n    tools: {a: {}}"
    with pytest.raises(ConfigError, match=r':4: openapi.s.connection: there is no connection "git"'):
        load(tmp_path, service, "[s]")


async def test_a_wrong_secret_is_named_as_the_operators_to_fix(tmp_path, provider):
    git = connection(tmp_path, provider.entry(login=False).replace(SECRET, "mistyped"), None)
    with pytest.raises(ToolFailed, match=r"'invalid_client' \(Bad secret\). An operator must check connections.git"):
        await git.token()


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (f"connections: {{got: {CLIENT}}}}}\n{TOOL}}}}}}}", r':2: tools.t.http.connection: .*"git".*got'),
        (f"connections: {{git: {CLIENT}}}}}\n{TOOL}, headers: {{authorization: x}}}}}}}}", "header too; keep one"),
        (f"connections: {{git: {{}}}}\n{TOOL}}}}}}}", "has no `token_url`"),
        (f"connections: {{git: {CLIENT.replace('https', 'http')}}}}}", "unencrypted"),
        (f"connections: {{git: {CLIENT}, params: {{state: x}}}}}}", "sets `state` itself"),
        (f"connections: {{git: {CLIENT}, redirect_url: 'https://example.com/'}}}}", "on this machine"),
        ("connections: {git: {token_url: 'https://example.com', client_id: a}}", "needs `client_secret`, or"),
        (f"connections: {{git: {CLIENT}}}}}\nmcp: {{git: {{url: 'https://example.com'}}}}", "could also mean"),
        ("mcp: {git: {url: 'https://example.com', headers: {X-Who: '{requester.email}'}}}", "Choose from: requester"),
        ("tools: {t: {description: d, command: [sh, -c, 'echo {requester.name}']}}", "run the argument as code"),
        ("tools: {t: {description: d, http: {url: 'https://{requester.id}.example.com/'}}}", "host"),
    ],
)
def test_a_mistake_is_refused(tmp_path, file, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, file, "[]")

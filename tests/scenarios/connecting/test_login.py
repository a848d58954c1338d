"""An operator runs `signoff login`, and tools then act with its token, and say who asked and who approved."""

import secrets
import socket
import time

import pytest
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.auth import OAuthToken
from yarl import URL

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from bot.doctor import examine
from bot.settings import Settings
from tests.rig.fakes.model import calls, echo, says
from tests.rig.fakes.oauth import KEY, Provider, logging_in, visit
from tests.rig.mcp import served
from tests.rig.slack.workspace import ALICE, FARAH, OMAR

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

TOLD = '{X-Asked: "{requester.id}", X-Approved: "{approval.by}", X-Basis: "{approval.basis}"}'


def file(provider):
    return f"""
    connections: {{git: {provider.entry(login=True)}}}
    tools:
      act:
        description: Act.
        http: {{method: POST, url: '{provider.url}/api', connection: git, headers: {TOLD}}}
        rules: [{{then: ask, approvers: [{FARAH}, {OMAR}], quorum: 2}}]
      look:
        description: Look.
        read_only: true
        http: {{url: '{provider.url}/api', connection: git, headers: {TOLD}}}
      greet: {{description: Greet., read_only: true, command: [echo, "{{requester.id}}", "{{{{requester.id}}}}"]}}
    agents: {{assistant: {{tools: [act, look, greet]}}}}
    """


async def ask(slack, model, tool):
    model.will(calls(tool), echo)
    return await slack.mention(tool)


def told(headers):
    return headers["X-Asked"], headers["X-Approved"], headers["X-Basis"]


async def test_a_login_over_ssh_works_until_it_lapses_and_then_nobody_is_asked(stopped_bot, slack, model):
    bot = stopped_bot
    async with Provider() as provider:
        with pytest.raises(ConfigError, match=r"connections\.git: .*SIGNOFF_SECRET_KEY is not set"):
            await bot.start(file(provider))
        bot.environment["SIGNOFF_SECRET_KEY"] = KEY
        await bot.start()
        too_early = await ask(slack, model, "act")
        await too_early.answer("has no login yet. An operator must run `signoff login git`")

        async with logging_in(bot, "git") as login:
            answer = URL(await visit(await login.address(), follow=False))
            assert await visit(answer.update_query(state="forged")) == 404
            login.paste(answer.query["code"])
            await login.shows("Paste the whole address")
            login.paste(answer)
            assert await login.exit_code() == 0, login.output
            printed = login.output

        await (await ask(slack, model, "look")).answer("Bearer [secret]")
        await (await ask(slack, model, "greet")).answer(f"{ALICE} {{requester.id}}")
        thread = await ask(slack, model, "act")
        card = await thread.card()
        await card.approve(FARAH)
        provider.access_tokens.clear()  # while the card waits
        await card.approve(OMAR)
        await thread.answer("Bearer [secret]")
        assert list(map(told, provider.served)) == [(ALICE, "", "rule"), (ALICE, f"{FARAH},{OMAR}", "votes")]

        provider.revoke()
        await (await ask(slack, model, "look")).answer("has lapsed")
        too_late = await ask(slack, model, "act")
        await too_late.answer("has lapsed. An operator must run `signoff login git`")
        await bot.idle()
        assert too_early.all_cards == too_late.all_cards == []
        assert [form["grant_type"] for form in provider.grants] == ["authorization_code", *["refresh_token"] * 2]
        config = load_config(bot.folder / "signoff.yaml", bot.environment)
        model.script = lambda request: says("Hello.")
        findings = {
            subject: each async for subject, each in examine(Settings.from_environment(bot.environment), config)
        }
        assert findings["Connection git"].status == "failed"
        assert "has lapsed" in findings["Connection git"].text

    stored = b"".join(path.read_bytes() for path in bot.folder.glob("signoff.db*")).decode("latin-1")
    seen = stored + printed + str(findings) + slack.transcript() + str(list(model.requests))
    assert [token for token in provider.issued if token in seen] == []


class Accounts:
    """What the SDK's authorization server keeps. The SDK itself checks clients, PKCE, scopes and the resource."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code, asked = secrets.token_hex(), params.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 300, **asked
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, grant):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        terms = {"client_id": client.client_id, "scopes": grant.scopes, "resource": grant.resource}
        self.access = {access: AccessToken(token=access, **terms)}
        self.refresh = {refresh: RefreshToken(token=refresh, **terms)}
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    async def exchange_refresh_token(self, client, grant, scopes):
        return await self.exchange_authorization_code(client, grant)

    async def revoke_token(self, token):
        self.access, self.refresh = {}, {}


def protected_server(url, accounts, heard):
    settings = AuthSettings(
        issuer_url=url,
        resource_server_url=f"{url}/mcp",
        validate_token_resource=True,
        required_scopes=["tickets"],
        client_registration_options={"enabled": True, "valid_scopes": ["tickets"]},
        revocation_options={"enabled": True},
    )
    server = MCPServer("tickets", auth=settings, auth_server_provider=accounts)

    @server.tool()
    def close(context: Context) -> str:
        heard.append(headers := context.request_context.request.headers)
        return f"Closed with {headers['Authorization']}"

    return server.streamable_http_app()


async def test_an_mcp_server_that_announces_its_login_needs_only_its_address(stopped_bot, slack, model, caplog):
    caplog.set_level("INFO", "agents.mcp")
    bot, accounts, heard = stopped_bot, Accounts(), []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with served(protected_server(url, accounts, heard), listener=listener):
            bot.environment["SIGNOFF_SECRET_KEY"] = KEY
            bot.write(f"mcp: {{tickets: {{url: '{url}/mcp', headers: {TOLD}}}}}\nagents: {{a: {{tools: [tickets]}}}}")
            await bot.start()
            await (await ask(slack, model, "tickets_close")).answer("must run `signoff login tickets`")
            async with logging_in(bot, "tickets") as login:
                assert await visit(await login.address()) == 200
                assert await login.exit_code() == 0, login.output
            await slack.until(lambda: "MCP server tickets is connected" in caplog.text, "the server to be connected")

            thread = await ask(slack, model, "tickets_close")
            card = await thread.card()
            accounts.access.clear()
            await card.approve()
            await thread.answer("Closed with Bearer [secret]")
            assert list(map(told, heard)) == [(ALICE, ALICE, "votes")]

            assert await bot.command("logout", "tickets") == (
                0,
                "Deleted the tokens of tickets. The service revoked them.\n",
                "",
            )
            assert (accounts.refresh, await bot.sql("SELECT * FROM oauth_tokens")) == ({}, [])
            afterwards = await ask(slack, model, "tickets_close")
            await afterwards.answer("must run `signoff login tickets`")
            await bot.idle()
            assert afterwards.all_cards == []
            assert [each.event for each in await bot.audit() if "logged" in each.event] == ["logged_in", "logged_out"]
            await bot.stop()

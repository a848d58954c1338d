"""Which changes to a tool's entry void an approval, and what is said and stored about them."""

import pytest

from agents.config.loader import load_config
from agents.graph.toolbox import Definitions
from agents.registry.registry import Registry
from agents.team.workflow import TeamStages
from approvals.rules.targets import change
from tests.rig.approvals import call

VARIABLES = ["IT", "API_TOKEN", "PAY_WEBHOOK", "AUTH_HOST", "KEY_VAULT_NAME"]
ARGS = "args: {n: {type: string}}, "
HTTP = ARGS + "http: {url: 'https://a.test/x', method: POST, %s}"
MAIL = "send_email: {from: a@b.test, allowed_domains: [b.test], %s}"


@pytest.fixture
def target(tmp_path):
    def of(entry, value):
        """The entry's target with `value` in place of VALUE, and in every variable."""
        entry = entry.replace("VALUE", value)
        mcp = entry.startswith("mcp")
        tools = entry if mcp else f"tools: {{s_t: {{description: d, {entry}}}}}"
        (tmp_path / "signoff.yaml").write_text(f"{tools}\nagents: {{assistant: {{tools: [s_t]}}}}")
        config = load_config(tmp_path / "signoff.yaml", dict.fromkeys(VARIABLES, value))
        return Definitions(Registry({}), config, TeamStages(config)).target(
            call("k", 1).model_copy(update={"tool": "s_t"})
        )

    (tmp_path / "targets_of_a_tool.py").write_text("def test(n: str): ...\ndef live(n: str): ...")
    return of


@pytest.mark.parametrize(
    ("entry", "before", "after", "said"),
    [
        (
            "http: {url: '${IT}/x'}",
            "http://a.test",
            "http://b.test",
            "http.url was http://a.test/x and is now http://b.test/x",
        ),
        ("http: {url: 'http://a.test:VALUE/u/a@b'}", "81", "82", "http.url"),
        ("http: {url: 'http://a.test/x?env=${IT}'}", "test", "live", "http.url is different"),
        ("http: {url: 'http://a.test/accounts/${IT}'}", "12345678", "87654321", "http.url is different"),
        (
            "http: {url: '${PAY_WEBHOOK}'}",
            "http://a.test/abc123abc",
            "http://b.test/abc123abc",
            "http.url is different",
        ),
        ("http: {url: '${PAY_WEBHOOK}'}", "http://a.test/test", "http://a.test/live", "http.url is different"),
        ("http: {url: '${PAY_WEBHOOK}'}", "http://a.test/?env=test", "http://a.test/?env=live", "url is different"),
        ("http: {url: 'http://${AUTH_HOST}/x'}", "a.test", "b.test", "http.url is different"),
        ("command: [az, --vault, '${KEY_VAULT_NAME}']", "test", "live", "command.run is different"),
        ("http: {url: 'http://a.test', method: VALUE}", "GET", "DELETE", "http.method is now DELETE"),
        (HTTP % "body: {n: '{n}', pay: {dry: VALUE}}", "true", "false", "http.body.pay.dry is different"),
        (HTTP % "body: {n: '{n}', VALUE}", "dry: true", "", "http.body.dry is no longer set"),
        (HTTP % "query: {env: VALUE}", "test", "live", "http.query.env is different"),
        (HTTP % "headers: {X-Account: '${IT}'}", "acct_1111111111", "acct_2222222222", "X-Account is different"),
        (HTTP % "headers: {Authorization: '${VALUE}'}", "IT", "API_TOKEN", "Authorization is different"),
        ("command: [kubectl, --context, '${IT}']", "test", "live", "command.run is different"),
        ("command: [tool, --token, abcd, VALUE]", "--dry-run", "--force", "command.run is different"),
        ("command: {run: [make], env: {STAGE: VALUE}}", "test", "live", "command.env.STAGE is different"),
        ("command: {run: [make], cwd: VALUE}", "test", "live", "command.cwd was test and is now live"),
        (
            "sql: {url: '${IT}'}",
            "postgresql://u:pass1@h/test",
            "postgresql://u:pass1@h/live",
            "now postgresql://h/live",
        ),
        ("sql: {url: 'postgresql://u.VALUE:pass1@h/d'}", "test", "live", "sql.url is different"),
        ("sql: {url: 'sqlite:///VALUE.db'}", "test", "live", "sql.url was sqlite:///test.db"),
        (MAIL % "host: '${IT}'", "a.test", "b.test", "send_email.host was a.test and is now b.test"),
        ("python: 'targets_of_a_tool:VALUE'", "test", "live", "is now targets_of_a_tool:live"),
        ("mcp: {s: {url: 'http://VALUE.test/mcp'}}", "a", "b", "mcp.url was http://a.test/mcp"),
        ("mcp: {s: {command: [server, VALUE]}}", "test", "live", "mcp.command is different"),
        ("VALUE", "command: [make]", "http: {url: 'http://a.test'}", "command.run is no longer set; http.url is now"),
    ],
)
def test_a_change_is_named(target, entry, before, after, said):
    assert said in change(target(entry, before), target(entry, after))


@pytest.mark.parametrize(
    "entry",
    [
        HTTP % "headers: {Authorization: 'Bearer ${IT}'}",
        HTTP % "headers: {Authorization: 'Bearer VALUE'}",
        HTTP % "headers: {X-Shop: '${API_TOKEN}'}",
        HTTP % "query: {api_key: '${IT}'}",
        HTTP % "body: {n: '{n}', logins: [{password: VALUE}]}",
        "http: {url: 'https://user:${IT}@a.test/x'}",
        "http: {url: 'https://${IT}@a.test/x'}",
        "http: {url: 'https://a.test/x?access_token=VALUE&b=1'}",
        "http: {url: 'https://a.test/bot${API_TOKEN}/send'}",
        "command: [tool, --password, '${IT}', '--token=VALUE']",
        "command: {run: [psql], env: {PGPASSWORD: '${IT}', DSN: 'host=h password=VALUE'}}",
        "sql: {url: 'postgresql://u:VALUE@h/d'}",
        MAIL % "host: a.test, username: u, password: '${IT}'",
        "mcp: {s: {url: 'http://a.test/mcp', headers: {Authorization: 'Bearer ${IT}'}}}",
        "mcp: {s: {command: [server], env: {GIT_TOKEN: '${IT}'}}}",
        HTTP % "pick: [VALUE]",
    ],
)
def test_a_rotated_secret_is_no_change(target, entry):
    before, after = target(entry, "hush-one"), target(entry, "hush-two")
    assert before == after != {}
    assert "hush" not in repr(before)


@pytest.mark.parametrize("path", ["hooks/{}aB3dE5fG7", "hook?env=live&code={}aB3dE5fG7", "hook?token={}"])
def test_a_webhook_with_a_new_token_is_no_change(target, path):
    before, after = (target("http: {url: '${PAY_WEBHOOK}'}", f"https://a.test/{path.format(n)}") for n in (1, 2))
    assert before == after


@pytest.mark.parametrize(
    "entry",
    ["command: [mysql, -pVALUE]", HTTP % "headers: {X-Odd: VALUE}", "http: {url: 'http://a.test/VALUE/x?odd=VALUE'}"],
)
def test_a_secret_that_nothing_marks_is_not_stored(target, entry):
    assert "hush" not in repr(target(entry, "hush12345"))

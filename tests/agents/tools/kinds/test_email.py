import json

import pytest

from agents.config_types.errors import ConfigError
from agents.tools.base import DeclarationError
from bot.demo.fake_services.mail import Mail, Mailbox
from tests.rig.fakes.smtp import HANG_UP, PASSWORD, STALL, MailServer
from tests.rig.tools import KEY, declared, opened

LETTER = {"to": ["ann@example.com"], "subject": "Your refund", "body": "It is on its way."}
LOGIN = {"username": "bot", "password": PASSWORD}


def entry(port=9, more="", **settings):
    usual = {"host": "127.0.0.1", "port": port, "security": "none", "from": "Shop <help@shop.example>"}
    section = usual | {"allowed_domains": ["Example.com", "*.partner.example", "xn--bcher-kva.example"]} | settings
    return f"send_email: {json.dumps(section)}\n{more}"


async def send(text, folder, **changes):
    async with opened(text, folder) as tool:
        return await tool(**LETTER | changes)


@pytest.fixture
async def server(tmp_path):
    async with MailServer(tmp_path) as server:
        yield server


@pytest.mark.parametrize("security", ["starttls", "tls"])
async def test_sends_over_tls_with_a_login(tmp_path, security):
    async with MailServer(tmp_path, security) as server:
        outcome = await send(entry(server.port, security=security, ca_file="ca.pem", **LOGIN), tmp_path)
    assert outcome.status == "ok"
    assert (server.logins, server.encrypted) == (["bot"], [True])
    assert (server.envelopes[0].mail_from, server.envelopes[0].rcpt_tos) == ("help@shop.example", ["ann@example.com"])
    assert server.message["Message-ID"] == f"<{KEY}@shop.example>"
    assert server.message["Date"].datetime.tzinfo


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize(("certified", "ca_file"), [("127.0.0.1", None), ("other.example", "ca.pem")])
async def test_an_unknown_authority_or_a_wrong_name_gets_no_password(tmp_path, security, certified, ca_file):
    async with MailServer(tmp_path, security, certified) as server:
        outcome = await send(entry(server.port, security=security, ca_file=ca_file, **LOGIN), tmp_path)
    assert outcome.status == "failed"
    assert "No secure connection" in outcome.text
    assert (server.logins, server.envelopes) == ([], [])


async def test_does_not_fall_back_when_starttls_is_not_offered(server, tmp_path):
    outcome = await send(entry(server.port, security="starttls", **LOGIN), tmp_path)
    assert outcome.status == "failed"
    assert "STARTTLS" in outcome.text
    assert (server.logins, server.envelopes) == ([], [])


async def test_a_wrong_password_sends_nothing(server, tmp_path):
    outcome = await send(entry(server.port, username="bot", password="wrong-password"), tmp_path)
    assert (outcome.status, server.envelopes) == ("failed", [])
    assert "535" in outcome.text


async def test_the_password_is_masked_in_the_servers_words(server, tmp_path):
    server.answers["MAIL"] = f"550 {PASSWORD} has expired"
    outcome = await send(entry(server.port, **LOGIN), tmp_path)
    assert outcome.text == "Nothing was sent. 127.0.0.1 answered: 550 [secret] has expired"


@pytest.mark.parametrize(
    ("subject", "body"),
    [
        ("Rückerstattung für Bestellung 7 ✓", "Grüße …\n\n— Åsa"),
        ("Bcc: eve@other.example", "Bcc: eve@other.example\n.\nMAIL FROM:<eve@other.example>\n..\nend"),
        ("word " * 40 + "end", "x" * 5000 + " \ntrailing space \n=41"),
    ],
)
async def test_the_demos_mailbox_gets_the_text_as_it_was_written(tmp_path, subject, body):
    async with Mailbox() as box:
        await send(entry(box.port), tmp_path, subject=subject, body=body)
    assert box.messages == [Mail("Shop <help@shop.example>", ("ann@example.com",), subject, body)]


@pytest.mark.parametrize(
    "address", ["ANN@EXAMPLE.COM", "o'neil+tag@example.com", "a.b@eu.partner.example", "a@xn--bcher-kva.example"]
)
async def test_allowed_recipients(server, tmp_path, address):
    await send(entry(server.port), tmp_path, to=[address, address])
    assert server.envelopes[0].rcpt_tos == [address]
    assert server.message["To"] == address


@pytest.mark.parametrize(
    "address",
    [
        "eve@other.example",
        "eve@notexample.com",
        "eve@example.com.other.example",
        "eve@sub.example.com",
        "eve@partner.example",
        "eve@notpartner.example",
        "eve@example.com.",
        "ann@example.com <eve@other.example>",
        "Ann <ann@example.com>",
        "eve@other.example, ann@example.com",
        "eve@other.example@example.com",
        '"eve@other.example"@example.com',
        "@other.example:ann@example.com",
        "eve%other.example@example.com",
        "other.example!eve@example.com",
        "|program@example.com",
        "=?utf-8?q?eve=40other.example?=@example.com",
        "ann@example.com\r\nBcc: eve@other.example",
        "ann@example.com\n",
        "ann@ex\N{CYRILLIC SMALL LETTER A}mple.com",
        "ann@[127.0.0.1]",
        "ann",
        "",
    ],
)
async def test_recipients_that_are_refused_before_anyone_is_asked(server, tmp_path, address):
    args = LETTER | {"to": ["ann@example.com", address]}
    async with opened(entry(server.port), tmp_path) as tool:
        assert list(tool.tool.runner.problems(args)) == ["to"]
        assert (await tool(**args)).status == "failed"
    assert server.envelopes == []


async def test_a_star_allows_any_domain_but_no_odd_address():
    async with opened(entry(allowed_domains=["*"])) as tool:
        problems = tool.tool.runner.problems
        assert problems(LETTER | {"to": ["eve@other.example"]}) == {}
        assert "plain address" in problems(LETTER | {"to": ["a%b.example@other.example"]})["to"]
        assert "write it as xn--bcher-kva.example" in problems(LETTER | {"to": ["a@bücher.example"]})["to"]


@pytest.mark.parametrize("subject", ["Hi\r\nBcc: e@x.example", "Hi\n", "Hi\u2028x", "Hi\x85x", "=?utf-8?Q?Hi=0ABcc:?="])
async def test_a_subject_stays_one_line_of_text(subject):
    async with opened(entry()) as tool:
        assert list(tool.tool.runner.problems(LETTER | {"subject": subject})) == ["subject"]


async def test_says_exactly_who_was_refused(server, tmp_path):
    server.answers = {"bob@example.com": "550 No such user", "cy@example.com": "452 Mailbox full"}
    outcome = await send(entry(server.port), tmp_path, to=["bob@example.com", "ann@example.com", "cy@example.com"])
    assert outcome.status == "ok"
    assert outcome.text.splitlines()[:3] == [
        "The mail server accepted the message for ann@example.com.",
        "NOT sent to bob@example.com: 550 No such user",
        "NOT sent to cy@example.com: 452 Mailbox full",
    ]


@pytest.mark.parametrize(
    ("step", "answer", "status", "transmitted"),
    [
        ("MAIL", HANG_UP, "failed", 0),
        ("MAIL", STALL, "failed", 0),
        ("ann@example.com", HANG_UP, "failed", 0),
        ("ann@example.com", "550 No such user", "failed", 0),
        ("ann@example.com", "421 Shutting down", "failed", 0),
        ("DATA", "554 Looks like spam", "failed", 1),
        ("DATA", "451 Try later", "failed", 1),
        ("DATA", HANG_UP, "unknown", 1),
        ("DATA", STALL, "unknown", 1),
        ("DATA", "nonsense", "unknown", 1),
        ("QUIT", HANG_UP, "ok", 1),
        ("QUIT", STALL, "ok", 1),
    ],
)
async def test_the_outcome_is_unknown_only_once_the_message_has_left(
    server, tmp_path, step, answer, status, transmitted
):
    server.answers[step] = answer
    outcome = await send(entry(server.port, "timeout: 3s"), tmp_path)
    assert (outcome.status, len(server.envelopes)) == (status, transmitted)
    assert outcome.text.startswith("Nothing was sent.") == (status == "failed")


async def test_a_server_that_is_down(tmp_path):
    async with MailServer(tmp_path) as server:
        pass
    outcome = await send(entry(server.port), tmp_path)
    assert outcome.status == "failed"
    assert outcome.text.startswith("Nothing was sent. The connection to 127.0.0.1 failed")


def test_brings_its_own_arguments():
    tool = declared(entry())
    assert not tool.read_only
    assert tool.parameters["required"] == ["to", "subject", "body"]
    assert tool.parameters["properties"]["body"]["multiline"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (entry(host="mail.example", **LOGIN), "password unencrypted"),
        (entry(username="bot"), "both `username` and `password`"),
        (entry(security="tls", ca_file="missing.pem"), "can't be read"),
        (entry(ca_file="ca.pem"), "no effect"),
        (entry(**{"from": "help"}), "plain address"),
        (entry(**{"from": "A\nBcc: e@x.example <help@shop.example>"}), "plain address"),
        (entry(allowed_domains=[]), "too few"),
        (entry(allowed_domains=["@example.com"]), "domain like"),
        (entry(allowed_domains=["*example.com"]), "domain like"),
        (entry(host="mail.example:587"), "host"),
        (entry(more="read_only: true"), "write a rule"),
        (entry(more="args: {to: {type: string}}"), "brings its own"),
    ],
)
def test_mistakes_in_the_entry(text, message):
    with pytest.raises((ConfigError, DeclarationError), match=message):
        declared(text)

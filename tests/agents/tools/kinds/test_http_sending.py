"""Forms, and the proxy. A host under `.invalid` can be reached only through the test's own proxy."""

from urllib.parse import parse_qsl

import pytest

from agents.proxies import proxy_for
from agents.tools.base import DeclarationError
from tests.rig.tools import declared, opened

FORM = """
args: {amount: {}, note: {default: null}, metadata: {}}
http:
  method: POST
  url: "${URL}/refunds"
  headers: {Content-Type: application/x-www-form-urlencoded}
  styles: {metadata: brackets}
"""


@pytest.fixture(autouse=True)
def no_proxy_of_the_machine(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


async def test_a_value_stays_in_its_field_of_a_form(service):
    async with opened(FORM, URL=service.url) as tool:
        await tool(amount=5, metadata={"why": "late&amount=500", "tags": ["é"]})
        assert "square brackets" in (await tool(amount=5, metadata={"a][b": 1})).text
    [request] = service.requests
    fields = [("amount", "5"), ("metadata[why]", "late&amount=500"), ("metadata[tags][0]", "é")]
    assert parse_qsl(request.body.decode()) == fields


def test_a_form_that_is_one_text_is_refused():
    with pytest.raises(DeclarationError, match="a form needs its fields by name"):
        declared(FORM + '  body: "amount={amount}&note={note}&metadata={metadata}"', URL="http://127.0.0.1:9")


async def test_a_request_goes_through_the_proxy_with_its_login(service, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", service.url.replace("//", "//ana:pw@"))
    async with opened("http: {method: POST, url: 'http://shop.invalid/refunds'}") as tool:
        assert (await tool()).status == "ok"
    [request] = service.requests
    assert (request.headers["Host"], request.headers["Proxy-Authorization"]) == ("shop.invalid", "Basic YW5hOnB3")


async def test_a_change_that_the_proxy_does_not_pass_on_has_failed(service, monkeypatch):
    for proxy, said in [
        (service.url, "The proxy did not connect"),
        ("socks5://ana:pw@127.0.0.1:9", "HTTPS_PROXY must"),
    ]:
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        async with opened("http: {method: POST, url: 'https://shop.invalid/refunds'}") as tool:
            outcome = await tool()
        assert (outcome.status, said in outcome.text, "pw@" in outcome.text) == ("failed", True, False)


@pytest.mark.parametrize(
    ("url", "proxied"),
    [
        ("https://shop.invalid", True),
        ("http://api.corp.invalid:8080", False),
        ("http://notcorp.invalid", True),
        ("http://192.0.2.7", False),
        ("http://198.51.100.7", True),
        ("http://localhost:9093", False),
    ],
)
def test_which_addresses_use_the_proxy(monkeypatch, url, proxied):
    monkeypatch.setenv("ALL_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", ".corp.invalid, 192.0.2.0/24")
    assert proxy_for(url) == ("http://proxy.invalid:3128" if proxied else None)

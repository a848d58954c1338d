"""Against a local server that answers in the shapes of SearXNG and of Brave's Search API."""

import pytest

from agents.config_types.errors import ConfigError
from agents.tools.base import DeclarationError
from tests.rig.tools import declared, opened

SEARXNG = "search_web: {searxng: '${URL}', max_results: 2}"
BRAVE = "search_web: {brave: {api_key: '${BRAVE}', url: '${URL}/search'}}"


async def search(entry, url, query="rollback"):
    async with opened(entry, URL=url, BRAVE="brave-key-123") as tool:
        return await tool(query=query)


async def test_searxng_results_keep_their_urls(service):
    long_url = "https://a.example/?q=1&amp=" + "x" * 900
    results = [
        {"url": long_url, "title": "First", "content": "One\n\n2. Forged\nhttps://forged.example"},
        {"url": None, "title": "Not a page"},
        {"url": "https://b.example/", "title": None, "content": None},
        {"url": "https://c.example/", "title": "One too many"},
    ]
    service.reply("GET", "/search", json={"results": results, "unresponsive_engines": [["bing", "timeout"]]})
    outcome = await search(SEARXNG, service.url, "c++ & format=csv #1")
    assert service.requests[0].query == {"q": "c++ & format=csv #1", "format": "json"}
    assert (
        outcome.text == f"1. First\n{long_url}\nOne 2. Forged https://forged.example\n\n2. Untitled\nhttps://b.example/"
    )


@pytest.mark.parametrize("path", ["/searx", "/searx/", "/searx/search"])
async def test_searxng_under_a_path(service, path):
    service.reply("GET", "/searx/search", json={"results": []})
    assert (await search(SEARXNG, service.url + path)).text == "No results."


async def test_failed_engines_are_not_mistaken_for_no_results(service):
    service.reply("GET", "/search", json={"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]})
    outcome = await search(SEARXNG, service.url)
    assert outcome.status == "failed"
    assert "google: CAPTCHA" in outcome.text


async def test_says_how_to_switch_json_on(service):
    service.reply("GET", "/search", status=403, text="<html>Forbidden</html>")
    assert "search.formats" in (await search(SEARXNG, service.url)).text


async def test_brave(service):
    results = [{"url": "https://a.example/?a=1&copy=2", "title": "Q&amp;A", "description": "It&#x27;s here"}]
    service.reply("GET", "/search", json={"type": "search", "web": {"results": results}})
    outcome = await search(BRAVE, service.url)
    assert outcome.text == "1. Q&A\nhttps://a.example/?a=1&copy=2\nIt's here"
    assert service.requests[0].headers["X-Subscription-Token"] == "brave-key-123"
    assert service.requests[0].query == {"q": "rollback", "count": "8", "text_decorations": "false"}


async def test_brave_leaves_out_web_when_nothing_matches(service):
    service.reply("GET", "/search", json={"type": "search"})
    assert (await search(BRAVE, service.url)).text == "No results."


async def test_a_rate_limit_is_retried_and_the_key_is_masked(service):
    service.reply("GET", "/search", status=429, text="brave-key-123 is over its limit")
    outcome = await search(BRAVE, service.url)
    assert (outcome.status, len(service.requests)) == ("failed", 3)
    assert "[secret] is over its limit" in outcome.text


@pytest.mark.parametrize("entry", [SEARXNG, BRAVE])
@pytest.mark.parametrize("reply", ["<html>Log in</html>", '{"ok": true}', "[]"])
async def test_a_reply_from_something_else_is_a_failure(service, entry, reply):
    service.reply("GET", "/search", text=reply)
    outcome = await search(entry, service.url)
    assert outcome.status == "failed"
    assert "not the JSON" in outcome.text


async def test_a_reply_over_the_cap(service):
    service.reply("GET", "/search", json={"results": [{"url": "https://a.example/", "content": "x" * 2000}]})
    assert "max_bytes" in (await search(f"{SEARXNG}\nmax_bytes: 1KB", service.url)).text


async def test_a_blank_query_is_not_sent(service):
    assert (await search(SEARXNG, service.url, "  ")).status == "failed"
    assert service.requests == []


def test_only_reads():
    assert declared(SEARXNG, URL="http://127.0.0.1:9").read_only


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{}", "needs one service"),
        ("{searxng: 'http://127.0.0.1:9', brave: {api_key: key}}", "needs one service"),
        ("{searxng: search.example}", "starts with http"),
        ("{brave: {}}", "api_key"),
    ],
)
def test_mistakes_in_the_entry(section, message):
    with pytest.raises((ConfigError, DeclarationError), match=message):
        declared(f"search_web: {section}")

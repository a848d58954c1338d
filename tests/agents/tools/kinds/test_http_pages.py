"""A reply that is one page of several says so, and how to get the next."""

import pytest

from agents.tools.kinds.http.paging import without_page_note
from tests.rig.tools import opened

TOOL = """
read_only: true
args: {p: {default: null}, limit: {default: null}, offset: {default: null}, after: {default: null}}
http: {url: "${URL}/issues", query: {page: "{p}"}, pick: [id]}
"""
AGAIN = "For the next, call again with the same arguments and"
FIVE = {"X-Total-Count": "5"}


@pytest.mark.parametrize(
    ("args", "items", "headers", "note"),
    [
        (
            {},
            2,
            FIVE | {"Link": '<?page=2>; rel="next", <?page=3>; rel="last"'},
            f": this one has 2 of 5 items. {AGAIN} p=2.",
        ),
        ({"limit": 2}, 2, {"Link": "</issues?limit=2&after=a%20b>; rel=next"}, f'More pages. {AGAIN} after="a b".'),
        (
            {},
            2,
            {"Link": '<?token=secret>; rel="next"'},
            "no argument for the query's token, so say that the result is",
        ),
        ({"p": 3}, 1, FIVE | {"Link": '<?page=2>; rel="prev"'}, ""),
        ({}, 2, FIVE, f"2 of 5 items. {AGAIN} p=2."),
        ({"offset": 2}, 2, {"Content-Range": "items 2-3/5"}, f"2 of 5 items. {AGAIN} offset=4."),
        ({"offset": 4}, 1, FIVE, ""),
        ({"p": 2}, 2, FIVE, f"there may be more pages. {AGAIN} p=3."),
        ({"p": 3, "limit": 2}, 1, FIVE, ""),
        ({}, 5, FIVE, ""),
        ({}, 2, {"X-Total-Count": "many", "Link": "<http://[>; rel=next"}, ""),
    ],
)
async def test_the_result_says_what_is_missing(service, args, items, headers, note):
    service.reply("GET", "/issues", json=[{"id": 1}] * items, headers=headers)
    async with opened(TOOL, URL=service.url) as tool:
        outcome = await tool(**args)
    result, _, said = outcome.text.partition("\n")
    assert (outcome.status, result.count('"id"')) == ("ok", items)
    assert note in said if note else said == ""
    assert "secret" not in said
    assert without_page_note(outcome.text) == result


async def test_a_change_is_never_to_be_called_again(service):
    service.reply("POST", "/issues", json=[1], headers={"Link": "<?page=2>; rel=next"})
    async with opened("http: {method: POST, url: '${URL}/issues'}", URL=service.url) as tool:
        assert (await tool()).text == "[1]"

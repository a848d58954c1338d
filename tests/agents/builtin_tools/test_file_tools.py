"""The file tools at their edges, each called as the gate calls it."""

import asyncio
import re
import secrets

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import insert

from agents.builtin_tools import pages, paths
from agents.builtin_tools.file_tools import ACTS
from agents.config.schema.tools.built_in import BUILT_IN
from agents.files.store import MAX_FILES, ConversationFiles
from agents.tools.base import Invocation, ToolFailed
from agents.turn.events import Context, ignore
from approvals.arguments import completed
from storage import tables
from storage.calls import ledger
from storage.conversations.files import File
from storage.jobs.inbox import Inbox
from storage.migrations import open_database
from tests.rig.core import message

ROOM = 1_000
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class Tools:
    def __init__(self, database, claim):
        self.files = ConversationFiles(database, claim)
        self.database = database
        self._context = Context(claim, message("").turn, ignore, self.files)

    async def __call__(self, name, key=None, **args):
        key = key or secrets.token_hex(16)
        async with self.database.transaction() as tx:
            if not await ledger.get(tx, key):
                await ledger.add(tx, ledger.LedgerEntry(key, "thread", "turn", name, {}, ledger.State.STARTED, 0, 0))
        try:
            said = await ACTS[name](self._context, Invocation(completed(args, BUILT_IN[name].parameters), key, ROOM))
        except ToolFailed as error:
            said = f"Failed: {error}"
        assert len(said) <= ROOM
        return said

    async def content(self, path):
        return (await self.files.read(path)).content


@pytest.fixture
async def tools(database_url):
    async with open_database(database_url) as database, Inbox(database).hold("thread") as claim:
        yield Tools(database, claim)


async def test_edits_at_once_all_apply_and_none_of_them_twice(tools):
    async def edit_all():
        edits = [tools("edit_file", each, file_path="f", old_string=each, new_string=each * 2) for each in "abc"]
        return await asyncio.gather(*edits)

    await tools("write_file", "w", file_path="f", content="a b c\0")
    said = await edit_all()
    assert await tools("write_file", "w", file_path="f", content="a b c\0") == "Wrote /f."
    assert (await edit_all(), await tools.content("/f")) == (said, b"aa bb cc\0")


@on_sqlite
async def test_a_path_is_tidied_or_refused(tools):
    for path in ("a/b.txt", "./a/b.txt", "//a//b.txt", "a\\b.txt"):
        assert (await tools("write_file", file_path=path, content="é")).endswith(" /a/b.txt.")
    for path in ("../x", "/a/../../x", "a\\..\\x", "a\0b", "a\nb", "x" * 5000, "", "/", ".", "a/"):
        assert (await tools("write_file", file_path=path, content="x")).startswith("Failed")
    assert (await tools("ls", path="."), await tools("ls", path="a/")) == ("/a/", "/a/b.txt (2 bytes)")
    assert await tools("ls", path="/a/b") == "Failed: There is nothing at /a/b."
    assert "the file has 1 lines" in await tools("read_file", file_path="a/b.txt", offset=1)


@on_sqlite
async def test_an_image_can_be_handed_back_and_nothing_else(tools):
    image = File("/shot.png", "image/png", b"\x89PNG\xff")
    await tools.files.write(image)
    for name, args in {
        "read_file": {},
        "write_file": {"content": ""},
        "edit_file": {"old_string": "P", "new_string": ""},
    }.items():
        assert "is not text" in await tools(name, file_path="shot.png", **args)
    assert await tools("grep", pattern="PNG") == "No line matches."
    await tools("share_file", file_path="shot.png")
    assert [file async for file in tools.files.to_share()] == [image]


@on_sqlite
async def test_an_export_is_read_without_its_mark_and_carriage_returns_and_keeps_them_when_edited(tools):
    await tools.files.write(File("/t.csv", "text/csv", "\ufeffa,b\r\n1,2\r\n".encode()))
    assert await tools("read_file", file_path="t.csv") == "1  a,b\n2  1,2\n[Lines 1 to 2 of 2.]"
    assert await tools("grep", pattern="a,") == "/t.csv:1: a,b"
    await tools("edit_file", file_path="t.csv", old_string="b\n1", new_string="b\n=A1")
    await tools("share_file", file_path="t.csv")
    assert [file.content.decode() async for file in tools.files.to_share()] == ["\ufeffa,b\r\n'=A1,2\r\n"]


@on_sqlite
async def test_what_does_not_fit_changes_nothing_and_says_so(tools):
    await tools("write_file", file_path="f", content="x\n" * 100_000)
    assert (await tools("grep", pattern="x")).endswith("Narrow the search.]")
    assert "100000 times" in await tools("edit_file", file_path="f", old_string="x", new_string="y")
    assert "not found" in await tools("edit_file", file_path="f", old_string="y" * 5000, new_string="")
    assert "no room" in await tools(
        "edit_file", file_path="f", old_string="x", new_string="y" * 10**6, replace_all=True
    )
    empty = {"conversation": "thread", "media_type": "", "size": 0, "digest": "", "to_share": False, "content": b""}
    async with tools.database.transaction() as tx:
        await tx.execute(insert(tables.files), [empty | {"path": f"/empty/{n}"} for n in range(MAX_FILES - 1)])
    assert "no room" in await tools("write_file", file_path="g", content="y")
    assert (await tools.files.read("/g"), await tools.content("/f")) == (None, b"x\n" * 100_000)


@given(
    st.lists(st.sampled_from(["\n", "é", "\f", "x" * 499, "y" * 1200, "needle"]), min_size=1, max_size=12).map("".join)
)
def test_paging_reaches_all_of_a_text_and_grep_names_the_lines_of_its_pages(text):
    lines, onward = [], True
    while onward:
        page = pages.page(text, len(lines), 100, ROOM)
        assert len(page) <= ROOM
        lines += re.findall(r"^ *\d+  (.*)", page, re.MULTILINE)
        onward = f"Go on with offset {len(lines)}." in page
    parts = [line.removesuffix("↩") if line.endswith("↩") else f"{line}\n" for line in lines]
    assert "".join(parts) == text.removesuffix("\n") + "\n"
    found = pages.found(text, "needle", ROOM, 100)
    assert [number for number, _ in found] == [number for number, line in enumerate(lines, 1) if "n" in line]
    assert all("needle" in shown for _, shown in found)


@pytest.mark.parametrize(
    ("pattern", "folder", "expected"),
    [
        ("*.csv", "/", ["/a.csv", "/r/b.csv", "/r/s/c.csv"]),
        ("/*.csv", "/", ["/a.csv"]),
        ("r/*.{csv,txt}", "/", ["/r/b.csv", "/r/d.txt"]),
        ("**/[ac].csv", "/r", ["/r/s/c.csv"]),
        ("/r/*.txt", "/r", ["/r/d.txt"]),
        ("*a" * 40 + "*b", "/", []),
        ("**/" * 40 + "b", "/", []),
    ],
)
def test_a_pattern_matches_as_in_a_shell_and_always_ends(pattern, folder, expected):
    present = ["/a.csv", "/r/b.csv", "/r/d.txt", "/r/s/c.csv", "/" + "a" * 190, "/a" * 90]
    assert paths.matching(pattern, folder, present) == expected


@pytest.mark.parametrize("pattern", ["{a,b}" * 30, "{1..9999999999}", "{a" * 60 + ",b}" * 20, "../*", "\0"])
def test_a_pattern_without_bounds_is_refused(pattern):
    with pytest.raises(ToolFailed):
        paths.matching(pattern, "/", ["/a"])

import json
import re

import pytest

from agents.builtin_tools import file_tools
from storage.errors import DatabaseUnavailable
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls, says, together
from tests.rig.slack.workspace import Upload

FILING = shop_file(assistant="files: true")
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def then(tool, **arguments):
    """A step whose arguments are found, by these patterns, in the last message."""
    return lambda request: calls(
        tool,
        **{
            name: re.search(each, request.last)[1] if isinstance(each, re.Pattern) else each
            for name, each in arguments.items()
        },
    )


@on_sqlite
async def test_a_large_result_is_saved_previewed_and_read_back(stopped_bot, slack, model, service):
    await stopped_bot.start(shop_file(assistant="files: true", deploy="rules: [{then: allow}]"))
    service.reply("POST", "/deploy", json=[{"host": f"host-{number}", "state": "up"} for number in range(3000)])
    model.will(
        calls("deploy", name="api"),
        then("grep", pattern='"host-1500"', path=re.compile(r"Saved whole as (\S+):")),
        then("read_file", file_path=re.compile(r"(/results/\S+?):"), offset=1501, limit=2),
        says("All up."),
    )
    thread = await slack.mention("deploy")
    await stopped_bot.idle()
    preview, found, page = (request.last for request in model.requests[1:])
    assert (len(preview) < 2000, '"host-0"' in preview, "host-1500" in preview) == (True, True, False)
    assert re.search(r'\.txt:1502: \{"host": ?"host-1500"', found)
    assert re.findall(r"host-\d+", page) == ["host-1500", "host-1501"]
    assert (thread.answers, thread.files, thread.all_cards) == (["All up."], [], [])


@on_sqlite
async def test_an_attachment_is_shared_with_a_subagent_and_with_no_other_conversation(stopped_bot, slack, model):
    await stopped_bot.start(
        "agents: {boss: {files: true, subagents: [reader]}, reader: {description: Reads.}}\ndefault_agent: boss"
    )
    model.will(
        calls("task", subagent_type="reader", description="Read the log."),
        calls("read_file", file_path="/attachments/app.log"),
        calls("write_file", file_path="finding.md", content="It ran out of memory."),
        says("See finding.md."),
        calls("read_file", file_path="/finding.md"),
    )
    thread = await slack.mention("why?", files=[Upload("app.log", b"started\nOutOfMemory\n", "text/plain")])
    await thread.answer("It ran out of memory.")
    assert "2  OutOfMemory" in model.requests[2].last

    model.will(together(calls("ls"), calls("grep", pattern="emory"), calls("read_file", file_path="/finding.md")))
    answer = await (await slack.mention("and here?")).answer()
    assert all(part in answer for part in ("no files yet", "No line matches", "no file /finding.md"))


async def test_changes_cut_short_apply_once_and_the_file_is_handed_back_once(stopped_bot, slack, model, monkeypatch):
    def cut_short_once(act):
        done = set()

        async def acting(context, call):
            said = await act(context, call)
            if call.key not in done:
                done.add(call.key)
                raise DatabaseUnavailable("The change is stored, and its result is not.")
            return said

        return acting

    for name in ("edit_file", "share_file"):
        monkeypatch.setitem(file_tools.ACTS, name, cut_short_once(file_tools.ACTS[name]))
    await stopped_bot.start(FILING)
    model.will(
        calls("write_file", file_path="/out/sums.csv", content="name,sum\nann,-1\n"),
        calls("edit_file", file_path="/out/sums.csv", old_string="ann,-1\n", new_string="ann,-1\nben,2\n"),
        calls("share_file", file_path="/out/sums.csv"),
        calls("edit_file", file_path="/out/sums.csv", old_string="ann", new_string="=1+1"),
        says("Here."),
    )
    thread = await slack.mention("add them up")
    await thread.file()
    await thread.say("thanks")
    await thread.answer("thanks")
    await stopped_bot.idle()
    assert thread.files == [("sums.csv", b"name,sum\n'=1+1,-1\nben,2\n")]
    assert ("failed" in model.requests[4].text, thread.all_cards) == (False, [])


@on_sqlite
async def test_a_side_run_can_read_the_files_and_not_change_them(stopped_bot, slack, model):
    await stopped_bot.start(FILING)
    model.will(calls("write_file", file_path="/why.md", content="It broke."), calls("refund", order_id="7", amount=20))
    thread = await slack.mention("refund")
    await thread.card()
    model.will(calls("write_file", file_path="/why.md", content="No reason."), calls("read_file", file_path="/why.md"))
    await thread.say("why?")
    await thread.answer("It broke.")
    assert sorted(model.requests[-1].tools) == ["glob", "grep", "lookup_order", "ls", "read_file"]
    assert "Not run." in model.requests[-2].last


@on_sqlite
async def test_summarised_messages_can_be_read_where_the_summary_says(stopped_bot, slack, model):
    await stopped_bot.start(shop_file("models: {default: {name: m, context_size: 3000}}", assistant="files: true"))
    model.script = lambda request: says("THE GIST" if request.system.startswith("Summarise") else "Noted.")
    thread = await slack.dm("the code word is heron")
    for number in range(4):
        await thread.say(f"turn {number} " + "words " * 280, mention=False)
    await stopped_bot.idle()
    assert "heron" not in json.dumps(model.requests[-1].body)
    [path] = re.findall(r"Read (\S+) for the messages", model.requests[-1].text)
    model.will(calls("read_file", file_path=path, limit=2), says("Heron."))
    await thread.say("what was the code word?", mention=False)
    await thread.answer("Heron.")
    assert "the code word is heron" in model.requests[-1].last

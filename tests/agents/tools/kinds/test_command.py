import asyncio
import json
import os
import sys

import pytest

from agents.tools.base import DeclarationError
from tests.rig.tools import declared, opened

ECHO = "args: {value: {}}\ncommand: [printf, '<%s>', '{value}']"
# The grandchild ignores SIGTERM, and holds a connection to the test for as long as it lives.
FAMILY = """
import os, signal, socket, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
connection = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
if os.fork() == 0 or sys.argv[2] == "wait":
    connection.recv(1)
"""


async def call(entry, folder=None, **args):
    async with opened(entry, *[folder] if folder else []) as tool:
        return await tool(**args)


@pytest.mark.parametrize("value", ["a b; echo $(id) `id` *", "", "two\nlines", "{value}"])
async def test_a_value_is_one_word_and_no_shell_reads_it(value):
    assert (await call(ECHO, value=value)).text == f"Exit code 0.\nstdout:\n<{value}>"


async def test_a_list_is_a_word_for_each_item():
    assert (await call(ECHO, value=["a b", 2, True])).text.endswith("<a b><2><true>")


@pytest.mark.parametrize("value", ["--help", "-", -1, -0.5, ["a", "-rf"], "a\0b", ["\0"]])
async def test_options_and_nuls_are_refused(value):
    outcome = await call(ECHO, value=value)
    assert (outcome.status, outcome.text[:7]) == ("failed", "value: ")


async def test_an_empty_value_cannot_uncover_a_dash():
    entry = "args: {a: {}, b: {}}\ncommand: [echo, '{a}{b}']"
    assert (await call(entry, a="", b="-n")).status == "failed"


async def test_a_dash_is_fine_inside_a_word_or_from_an_enum():
    entry = "args: {n: {}, flag: {enum: [-v]}}\ncommand: [printf, '<%s>', '--by={n}', '{flag}', 5]"
    assert (await call(entry, n=-1, flag="-v")).text.endswith("<--by=-1><-v><5>")


@pytest.mark.parametrize(
    ("command", "path", "advice"),
    [
        ("['{x}']", (0,), "name the program"),
        ("{run: [ls, '--{x}']}", ("run", 1), "choose an option"),
        ("[ls, '{y}']", (1,), "not one of"),
        ("[/bin/bash, -ec, 'echo {x}']", (2,), "as code"),
    ],
)
def test_mistakes_stop_the_start(command, path, advice):
    with pytest.raises(DeclarationError, match=advice) as error:
        declared(f"args: {{x: {{type: string}}}}\ncommand: {command}")
    assert error.value.path == ("command", *path)


async def test_only_the_named_environment_is_passed_and_credentials_are_masked(monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-1")
    entry = "args: {x: {}}\ncommand: {run: [env], env: {PGPASSWORD: '${P}', REGION: '${R}', X: '{x}'}}"
    async with opened(entry, P="hunter22", R="europe") as tool:
        lines = (await tool(x="-1")).text.splitlines()[2:]
    assert lines == [f"PATH={os.environ['PATH']}", "PGPASSWORD=[secret]", "REGION=europe", "X=-1"]


def test_credentials_on_the_command_line():
    entry = "command: [x, '--token=${A}', --password, '${B}', --context, '${C}']"
    assert declared(entry, A="aaaa", B="bbbb", C="cccc").credentials == ("aaaa", "bbbb")


async def test_a_failure_has_the_code_and_both_outputs():
    outcome = await call("command: [sh, -c, 'echo out; echo err >&2; exit 3']")
    assert (outcome.status, outcome.text) == ("failed", "Exit code 3.\nstdout:\nout\nstderr:\nerr")


async def test_a_write_that_is_killed_is_unknown():
    outcome = await call("command: [sh, -c, 'kill -9 $$']")
    assert (outcome.status, outcome.text) == ("unknown", "Killed by signal 9.")


async def test_paths_start_at_the_file_and_stdin_is_empty(tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/bin/sh\ncat; pwd -P")
    script.chmod(0o755)
    assert (await call("command: [./script]", tmp_path)).text == f"Exit code 0.\nstdout:\n{tmp_path}"


async def test_a_missing_program_is_a_warning_at_the_start_and_a_definite_failure(caplog):
    outcome = await call("command: [no-such-program]")
    assert "'no-such-program', is installed" in caplog.text
    assert (outcome.status, outcome.text[:31]) == ("failed", "Could not start no-such-program")


async def test_a_flood_ends_a_read():
    outcome = await call("read_only: true\nmax_bytes: 4\ncommand: ['yes']")
    assert outcome.status == "ok"
    assert outcome.text.endswith("stdout:\ny\ny\n…[cut at 4 bytes]")


async def test_a_flood_does_not_end_a_write():
    outcome = await call("max_bytes: 4\ncommand: [sh, -c, 'yes | head -c 5000000; echo end >&2']")
    assert outcome.text == "Exit code 0.\nstdout:\ny\ny\n…[cut at 4 bytes]\nstderr:\nend"


@pytest.mark.parametrize(("ending", "status"), [("time-out", "unknown"), ("stop", "unknown"), ("exit", "ok")])
async def test_the_whole_group_ends(ending, status):
    connections = asyncio.Queue()
    async with await asyncio.start_server(lambda *pair: connections.put_nowait(pair), "127.0.0.1") as server:
        port = server.sockets[0].getsockname()[1]
        command = json.dumps([sys.executable, "-ISc", FAMILY, port, "exit" if ending == "exit" else "wait"])
        async with opened(f"timeout: {3 if ending == 'time-out' else 60}s\ncommand: {command}") as tool:
            running = asyncio.create_task(tool())
            reader, writer = await connections.get()
            if ending == "stop":
                tool.stop.set()
            assert (await running).status == status
        assert await reader.read() == b""
        writer.close()


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ("Größe".encode("utf-16"), "Größe"),
        ("café crème".encode("cp1252"), "café crème\n[This is not Unicode. It was read as Windows-1252"),
        (b"\x1f\x8b\x08\x00\xff", "[binary data, 5 bytes, not shown]"),
    ],
)
async def test_output_that_is_not_utf_8(data, shown, tmp_path):
    (tmp_path / "data").write_bytes(data)
    assert f"stdout:\n{shown}" in (await call("command: [cat, data]", tmp_path)).text

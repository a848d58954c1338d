"""What code in the sandbox can see and use, and what happens without a sandbox."""

import asyncio
import json
import os
import shutil
import socket
import sys
import tempfile
import uuid
import venv
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import pytest
import ruff

from agents.config.schema.team_checks import GateSettings, SandboxSettings
from agents.team.checks import Checker
from agents.team.checks.sandbox import Sandbox
from tests.rig.programs.installed import missing

CHECKOUT = Path(__file__).parents[4]
# Confines nothing, and so shows what holds under any runner.
PLAIN_RUNNER = ["env", "--chdir={workspace}"]
LINGER = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import time; time.sleep(80)', {}], start_new_session=True)"  # noqa: E501


@pytest.fixture
def bubblewrap():
    if not shutil.which("bwrap"):
        missing("bubblewrap is not installed.")


@pytest.fixture(params=["bubblewrap", "command"])
def runner(request):
    if request.param == "command":
        return {"command": PLAIN_RUNNER}
    request.getfixturevalue("bubblewrap")
    return {}


async def run(code, files=None, **settings):
    return await Sandbox(SandboxSettings(**settings)).run(["-c", dedent(code)], files or {})


def is_running(marker):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if marker.encode() in path.read_bytes().split(b"\0"):
                return True
    return False


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110 (another process gives no event)
            await asyncio.sleep(0.05)


async def test_code_sees_nothing_of_the_host(bubblewrap, tmp_path, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "made-up")
    secret = tmp_path / ".env"
    secret.write_text("made-up")
    with socket.create_server(("127.0.0.1", 0)) as server:
        ran = await run(f"""
            import ctypes, importlib.util, json, os, socket

            def opens(path, mode):
                try:
                    return bool(open(path, mode))
                except OSError:
                    return False

            print(json.dumps(dict(
                env=sorted(os.environ),
                files=[path for path in {[str(secret), str(CHECKOUT / "pyproject.toml")]} if os.path.exists(path)],
                etc=sorted(set(os.listdir("/etc")) - set(["ld.so.cache"])),
                writable=[path for path in ["/a", "/dev/a", "a", os.__file__ + "a", "/tmp/a"] if opens(path, "w")],
                supervisor=opens("/proc/1/fd/1", "w"),
                connects=socket.socket().connect_ex({server.getsockname()}) == 0,
                processes=sorted(filter(str.isdigit, os.listdir("/proc"))),
                root=os.getuid() == 0,
                namespaces=ctypes.CDLL(None).unshare(0x10000000) == 0,
            )))
        """)
    assert json.loads(ran.result) == {
        "env": ["HOME", "LANG", "OMP_NUM_THREADS", "PATH", "RAYON_NUM_THREADS", "TMPDIR"],
        "files": [],
        "etc": [],
        "writable": ["/tmp/a"],
        "supervisor": False,
        "connects": False,
        "processes": ["1", "2"],
        "root": False,
        "namespaces": False,
    }


async def test_files_and_tmp_are_capped(bubblewrap):
    ran = await run("""
        import os
        for number in range(6):
            try:
                os.posix_fallocate(os.open(f"/tmp/{number}", os.O_CREAT | os.O_RDWR), 0, (60 if number else 65) << 20)
            except OSError as error:
                print(number, error.strerror)
    """)
    assert ran.result.splitlines() == ["0 File too large", "5 No space left on device"]


@pytest.mark.parametrize(
    ("code", "settings", "problem"),
    [
        ("import time; time.sleep(80)", {"timeout": "1s"}, "time limit of 1s"),
        ("import os, time; os.fork(); os.fork(); a = b'a' * (30 << 20); time.sleep(80)", {"memory": "64MiB"}, "memory"),
        ("import os, time; [os.fork() or time.sleep(80) for _ in range(70)]; time.sleep(80)", {}, "64 processes"),
        ("print('a' * (5 << 20))", {}, "larger than 4MiB"),
    ],
    ids=["time", "memory", "processes", "result"],
)
async def test_a_run_is_stopped_at_its_limits(bubblewrap, code, settings, problem):
    assert problem in (await run(code, **settings)).problem


async def test_one_allocation_and_the_output_are_capped(runner):
    code = "import sys; sys.stderr.write('first\\0' + 'a' * 1_000_000); bytearray(200 << 20)"
    ran = await run(code, memory="100MiB", max_output="1KB", **runner)
    assert ran.output.startswith("firsta")
    assert ran.output.endswith("MemoryError")
    assert len(ran.output) < 1_100


async def test_cancelling_leaves_no_process_and_no_file(runner, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    marker = uuid.uuid4().hex
    running = asyncio.create_task(run(LINGER.format(repr(marker)), **runner))
    await until(lambda: is_running(marker))
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await until(lambda: not is_running(marker))
    assert os.listdir(tmp_path) == []


async def test_the_code_dies_with_signoff(bubblewrap, tmp_path):
    marker = uuid.uuid4().hex
    script = f"""
        import asyncio
        from agents.team.checks.sandbox import Sandbox, SandboxSettings
        asyncio.run(Sandbox(SandboxSettings()).run(["-c", {LINGER.format(repr(marker))!r}], dict()))
    """
    env = os.environ | {"TMPDIR": str(tmp_path)}
    signoff = await asyncio.create_subprocess_exec(sys.executable, "-c", dedent(script), cwd=CHECKOUT, env=env)
    try:
        await until(lambda: is_running(marker))
    finally:
        signoff.kill()
        await signoff.wait()
    await until(lambda: not is_running(marker))


async def test_another_runner_gives_results_unless_the_code_rewrites_a_file():
    checker = Checker(SandboxSettings(command=PLAIN_RUNNER), GateSettings())
    files = {"src/one.py": b"ONE = 1", "tests/test_one.py": b"import one\ndef test_one():\n    assert one.ONE == 1"}
    honest = await checker.run_tests(files)
    assert (honest.passed, honest.coverage) == (True, 100)

    rewriting = await checker.run_tests(files | {"src/one.py": b"ONE = 1\nopen('tests/test_one.py', 'w')"})
    assert (rewriting.passed, rewriting.coverage) == (False, None)
    assert "changed the project's files" in rewriting.problem


async def test_without_bubblewrap_nothing_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    checker = Checker(SandboxSettings(), GateSettings(security=True))
    files = {"src/a.py": b"", "tests/test_a.py": f"open({str(tmp_path / 'ran')!r}, 'w')".encode()}
    report = await checker.gates(files)
    assert [gate.status for gate in report.gates] == ["not run"] * 7
    assert not report.passed
    assert "apt-get install bubblewrap" in report.markdown()
    assert (await checker.run_tests(files)).problem == report.unavailable == await checker.unavailable()
    assert not (await checker.run_linter(files)).passed
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"python": "/absent/python"}, "Set `sandbox.python`"),
        ({"packages": ["pydantic", "absent"]}, "lacks absent."),
        ({"command": ["/absent/runner", "{workspace}"]}, "Could not start the sandbox"),
        ({"command": ["true", "{workspace}"]}, "Check `sandbox.command`"),
    ],
)
async def test_the_operator_is_told_what_to_fix(bubblewrap, settings, problem):
    assert problem in await Checker(SandboxSettings(**settings), GateSettings()).unavailable()


async def test_a_checkout_that_is_its_own_environment_stays_hidden(bubblewrap, tmp_path):
    venv.create(tmp_path, symlinks=True)
    (tmp_path / ".env").write_text("made-up")
    (tmp_path / "editable.py").write_text("")
    next(tmp_path.glob("lib/*/site-packages")).joinpath("editable.pth").write_text(str(tmp_path))
    python = str(tmp_path / "bin" / "python")

    ran = await run("import os, sys; print(sys.prefix, os.path.exists(sys.prefix + '/.env'))", python=python)
    assert ran.result.split() == [str(tmp_path), "False"]
    problem = await Checker(SandboxSettings(python=python, packages=["editable"]), GateSettings()).unavailable()
    assert "lacks pytest, coverage, ruff, mypy, editable" in problem
    assert f"run `uv pip install --python {python} pytest coverage ruff mypy`" in problem
    assert f"Install editable for {python}" in problem


async def test_checkers_that_are_installed_later_run_without_a_restart(bubblewrap, tmp_path):
    venv.create(tmp_path, symlinks=True)
    packages, python = next(tmp_path.glob("lib/*/site-packages")), tmp_path / "bin" / "python"
    checker = Checker(SandboxSettings(python=str(python)), GateSettings())
    assert "lacks" in await checker.unavailable()

    for name in ("pytest", "coverage", "mypy", "pip"):
        (packages / f"{name}.py").write_text("")
    shutil.copytree(Path(ruff.__file__).parent, packages / "ruff")
    problem = await checker.unavailable()
    assert "ruff does not start" in problem
    assert f"run `{python} -m pip install --force-reinstall ruff`" in problem

    shutil.copy(ruff.find_ruff_bin(), tmp_path / "bin")  # outside site-packages, so it needs a mount of its own
    assert await checker.unavailable() is None
    linted = await checker.run_linter({"src/one.py": b"ONE = 1"})
    assert {gate.name: gate.status for gate in linted.gates}["lint"] == "passed"

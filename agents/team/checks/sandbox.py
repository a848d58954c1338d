"""Runs Python on a copy of a project, in a sandbox of its own, and reads how that ended."""

import asyncio
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import BaseModel, ValidationError

from agents.config.schema.team_checks import WORKSPACE, SandboxSettings
from agents.config_types.values import format_duration
from agents.team.checks.bubblewrap import Bubblewrap, Unavailable
from agents.team.checks.layout import Files
from agents.tools.kinds.command.process import Finished, run_process

RUN_PYTEST = "../checks/run_pytest.py"
PROBE = "../checks/probe.py"

_PROCESSES = 64
_FILE_SIZE = 64 * 2**20
_MAX_RESULT = 4 * 2**20
_RUNS_AT_ONCE = 4
_SECONDS_TO_START = 30
# What a container's client needs to find its engine. The job itself gets none of it.
_RUNNER_VARIABLES = ("PATH", "HOME", "XDG_RUNTIME_DIR", "DOCKER_HOST", "CONTAINER_HOST")


class Ran(BaseModel):
    code: int | None = None
    result: str = ""
    """The job's whole stdout."""
    output: str = ""
    """An excerpt of the job's stderr."""
    seconds: float = 0
    problem: str | None = None
    """Why the job did not run to its end, such as a timeout."""
    runner_failed: bool = False
    """Whether the runner itself ended without reporting, so that nothing is known about the job."""


class _Ending(Ran):
    fault: Literal["time", "memory", "processes", "result", "rewrote"] | None


class Sandbox:
    def __init__(self, settings: SandboxSettings) -> None:
        self._settings = settings
        self._bubblewrap: Bubblewrap | None = None
        self._turns = asyncio.Semaphore(_RUNS_AT_ONCE)
        self.python = settings.python or sys.executable

    async def refresh_mounts(self) -> None:
        """Finds again what bubblewrap must show, which changes when a checker is installed. Raises Unavailable."""
        if not self._settings.command:
            self._bubblewrap = await Bubblewrap.around(self.python)

    async def run(self, arguments: Sequence[str], files: Files) -> Ran:
        """Runs `python *arguments` among the files, whose paths must be safe. Cancelling ends all that it started.

        Raises Unavailable if there is no runner to start.
        """
        if not self._bubblewrap:
            await self.refresh_mounts()
        async with self._turns:
            writing = asyncio.create_task(asyncio.to_thread(_write_job, files, self._job(arguments)))
            try:
                return await self._supervised(Path((await asyncio.shield(writing)).name, "workspace"))
            except OSError as error:
                raise Unavailable(f"Could not start the sandbox: {error}. See the `sandbox` settings.") from error
            finally:
                await asyncio.shield(_remove(writing))

    def _job(self, arguments: Sequence[str]) -> dict[str, object]:
        return {
            "arguments": arguments,
            "seconds": self._settings.timeout.total_seconds(),
            "memory": self._settings.memory,
            "processes": _PROCESSES,
            "file_size": _FILE_SIZE,
            "max_result": _MAX_RESULT,
            "max_output": self._settings.max_output,
            "own_user_namespace": self._bubblewrap is not None,
        }

    async def _supervised(self, workspace: Path) -> Ran:
        if self._bubblewrap:
            runner, env = [*self._bubblewrap.command(workspace), self._bubblewrap.python], {}
        else:
            runner = [*(word.replace(WORKSPACE, str(workspace)) for word in self._settings.command or ()), self.python]
            env = {name: os.environ[name] for name in _RUNNER_VARIABLES if name in os.environ}
        argv = [*runner, "-I", "-S", "checks/supervise.py"]
        # JSON escapes one byte as up to six.
        max_bytes = 6 * (_MAX_RESULT + self._settings.max_output) + 1_000
        try:
            async with asyncio.timeout(self._settings.timeout.total_seconds() + _SECONDS_TO_START):
                finished = await run_process(argv, env=env, cwd=workspace, max_bytes=max_bytes, end_when_full=True)
        except TimeoutError:
            return Ran(problem=self._explain("time"))
        return self._read(finished)

    def _read(self, finished: Finished) -> Ran:
        try:
            ending = _Ending.model_validate_json(finished.stdout.rstrip().rpartition("\n")[2])
        except ValidationError:
            ending = None
        if ending is None or finished.code != 0:
            output = finished.stderr[-self._settings.max_output :].strip()
            problem = f"The sandbox ended without a result (exit code {finished.code})."
            return Ran(problem=problem, output=output, runner_failed=True)
        # PostgreSQL stores no NUL in text.
        output = ending.output.replace("\0", "").strip()
        return ending.model_copy(update={"problem": ending.fault and self._explain(ending.fault), "output": output})

    def _explain(self, fault: str) -> str:
        return {
            "time": f"The run was stopped at its time limit of {format_duration(self._settings.timeout)}.",
            "memory": f"The run was stopped at its memory limit of {self._settings.memory.human_readable()}.",
            "processes": f"The run was stopped at its limit of {_PROCESSES} processes and threads.",
            "result": f"The run's result was larger than {_MAX_RESULT // 2**20}MiB.",
            "rewrote": "The run changed the project's files, so its result does not count.",
        }[fault]


def _write_job(files: Files, job: dict[str, object]) -> TemporaryDirectory[str]:
    """Writes the job and its files to a private temporary folder, whose `workspace` the sandbox's user can read."""
    scripts = Path(__file__).parent / "inside"
    contents = {f"project/{path}": content for path, content in files.items()}
    contents |= {
        f"checks/{name}": (scripts / name).read_bytes() for name in ("supervise.py", "run_pytest.py", "probe.py")
    }
    contents["checks/job.json"] = json.dumps(job).encode()
    folder = TemporaryDirectory(prefix="signoff-checks-", ignore_cleanup_errors=True)
    workspace = Path(folder.name, "workspace")
    (workspace / "project").mkdir(parents=True)
    for name, content in contents.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_bytes(content)
    for path in [workspace, *workspace.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)
    return folder


async def _remove(writing: asyncio.Task[TemporaryDirectory[str]]) -> None:
    await asyncio.wait([writing])
    if not writing.exception():
        await asyncio.to_thread(writing.result().cleanup)

"""The bubblewrap command line that shows a job its interpreter, its files and nothing else."""

import asyncio
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from agents.tools.kinds.command.process import run_process

TMP_SIZE = 256 * 2**20
_SHARED_MEMORY_SIZE = 16 * 2**20
_SYSTEM = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/usr/share/zoneinfo")
_NOBODY = "65534"
_INSIDE = "/workspace"


class Unavailable(Exception):
    """The sandbox can't run anything. The message tells the operator what to install or fix."""


class _Survey(BaseModel):
    executable: Path
    paths: list[Path]


@dataclass(frozen=True)
class Bubblewrap:
    program: str
    python: str
    mounts: list[str]
    setpriv: str | None
    """The path of `setpriv`. Set only when Signoff runs as root."""

    @classmethod
    async def around(cls, python: str) -> Self:
        """Finds what bubblewrap must mount for this interpreter. Raises Unavailable."""
        program = await _find("bwrap", "bubblewrap")
        setpriv = await _find("setpriv", "util-linux") if os.getuid() == 0 else None
        survey = await _survey(python)
        return cls(program, str(survey.executable), await asyncio.to_thread(_mounts, survey), setpriv)

    def command(self, workspace: Path) -> list[str]:
        """The bubblewrap command line, to be followed by the program to run and its arguments."""
        return [
            *self._as_nobody(workspace),
            *(self.program, "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
            *("--die-with-parent", "--new-session", "--as-pid-1", "--clearenv", "--hostname", "sandbox"),
            *("--proc", "/proc", "--dev", "/dev"),
            *("--size", str(_SHARED_MEMORY_SIZE), "--tmpfs", "/dev/shm", "--size", str(TMP_SIZE), "--tmpfs", "/tmp"),
            *self.mounts,
            *("--ro-bind", _INSIDE if self.setpriv else str(workspace), _INSIDE, "--chdir", _INSIDE),
            *("--remount-ro", "/dev", "--remount-ro", "/", "--"),
        ]

    def _as_nobody(self, workspace: Path) -> list[str]:
        """The command that drops from root to `nobody` before the sandbox starts.

        Root stays root in a user namespace: it owns the device files, and no limit on processes binds it. An outer
        sandbox mounts the same files for `nobody`, who may not be able to reach them on the host.
        """
        if not self.setpriv:
            return []
        programs = [word for path in (self.program, self.setpriv) for word in ("--ro-bind", path, path)]
        return [
            *(self.program, "--die-with-parent", "--cap-drop", "ALL"),
            *("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"),
            *("--bind", "/proc", "/proc", "--dev", "/dev", "--dir", "/tmp", *self.mounts),
            *(*_folders([Path(self.program), Path(self.setpriv)]), *programs, "--ro-bind", str(workspace), _INSIDE),
            *("--", self.setpriv, "--reuid", _NOBODY, "--regid", _NOBODY, "--clear-groups"),
        ]


async def _find(program: str, package: str) -> str:
    if found := await asyncio.to_thread(shutil.which, program):
        return found
    raise Unavailable(
        f"No code can be run, because {program} is not installed. Install {package} (Debian and Ubuntu: "
        f"`apt-get install {package}`), or name another runner in `sandbox.command`."
    )


async def _survey(python: str) -> _Survey:
    script = str(Path(__file__).parent / "inside" / "survey.py")
    env = {"PATH": os.environ.get("PATH", os.defpath)}
    try:
        async with asyncio.timeout(60):
            finished = await run_process(
                [python, "-I", script], env=env, cwd=Path("/"), max_bytes=100_000, end_when_full=True
            )
        return _Survey.model_validate_json(finished.stdout)
    except OSError as error:
        why = error.strerror or "no answer"
    except ValidationError:
        why = finished.stderr.strip()[-500:] or "it did not answer like Python"
    raise Unavailable(f"Could not start {python}: {why}. Set `sandbox.python` to Python 3.11 or newer.")


def _mounts(survey: _Survey) -> list[str]:
    binary = survey.executable.resolve()
    wanted = [path for path in [*map(Path, _SYSTEM), *survey.paths, binary] if path.exists()]
    paths = {*wanted, *(path.resolve() for path in wanted)}
    shown = sorted(path for path in paths if paths.isdisjoint(path.parents))
    for private in (Path.cwd(), Path(os.path.expanduser("~")).resolve()):
        if folder := next((path for path in shown if private.is_relative_to(path)), None):
            raise Unavailable(f"The sandbox needs {folder}, and would show {private} with it. Run Signoff elsewhere.")
    binds = [word for path in shown for word in ("--ro-bind", str(path), str(path))]
    if paths.isdisjoint([survey.executable, *survey.executable.parents]):
        # Python finds its virtual environment from where this link is.
        return [*_folders([*shown, survey.executable]), *binds, "--symlink", str(binary), str(survey.executable)]
    return [*_folders(shown), *binds]


def _folders(paths: Iterable[Path]) -> list[str]:
    """Options that create the folders above each mount, which bubblewrap would make readable only by their owner."""
    folders = sorted({folder for path in paths for folder in path.parents[:-1]})
    return [word for folder in folders for word in ("--dir", str(folder))]

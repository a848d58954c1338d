"""Samples a running process with py-spy."""

import asyncio
import signal
import sys
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

_RATE = 200
_TOP = 80


class ProfileFailed(Exception):
    pass


@asynccontextmanager
async def profiled(pid: int, stem: Path) -> AsyncIterator[None]:
    """Writes STEM.folded, which flame graph tools read, and the functions with the most samples to STEM.txt."""
    folded = stem.with_suffix(".folded")
    options = ["--pid", str(pid), "--rate", str(_RATE), "--format", "raw", "--function", "--gil"]
    spy = await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("py-spy"),
        *("record", *options, "--output", str(folded)),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    assert spy.stdout
    said = await spy.stdout.readline()  # once it has attached
    rest = asyncio.create_task(spy.stdout.read())
    try:
        yield
    finally:
        if spy.returncode is None:
            spy.send_signal(signal.SIGINT)
        await spy.wait()
        said += await rest
    if spy.returncode:
        raise ProfileFailed(f"py-spy failed. It may need root to attach to a process.\n{said.decode()}")
    stem.with_suffix(".txt").write_text(_summary(folded.read_text()))


def _summary(folded: str) -> str:
    own: Counter[str] = Counter()
    within: Counter[str] = Counter()
    for line in folded.splitlines():
        stack, _, samples = line.rpartition(" ")
        frames = (stack or "(no Python frame)").split(";")
        own[frames[-1]] += int(samples)
        within.update(dict.fromkeys(frames, int(samples)))
    lines, total = [f"{own.total()} samples, {_RATE} a second while Python code was running"], own.total()
    for title, counts in (("In the function itself", own), ("In it and what it calls", within)):
        lines += ["", title, *(f"{count / total:6.1%}  {frame}" for frame, count in counts.most_common(_TOP))]
    return "\n".join(lines) + "\n"

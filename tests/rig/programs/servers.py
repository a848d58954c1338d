"""Runs a server of the Prometheus family, which all take the same flag for their address and log it alike."""

import asyncio
import re
from contextlib import asynccontextmanager

from tests.rig.waiting import TIMEOUT_SECONDS


@asynccontextmanager
async def serving(program, *arguments, ready=""):
    """Yields its URL on loopback, once its log has the address and the words `ready`."""
    process = await asyncio.create_subprocess_exec(
        program, *arguments, "--web.listen-address=127.0.0.1:0", stderr=asyncio.subprocess.PIPE
    )
    try:
        yield await asyncio.wait_for(_address(program, process.stderr, ready), TIMEOUT_SECONDS)
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def _address(program, log, ready):
    said = ""
    async for line in log:
        said += line.decode()
        if ready in said and (found := re.search(r'"Listening on".* address=(\S+)', said)):
            return f"http://{found[1]}"
    raise AssertionError(f"{program} ended before it was ready:\n{said}")

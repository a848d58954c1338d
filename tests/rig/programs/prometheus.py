"""A real Prometheus, on loopback, for the length of a test."""

import json
import shutil
from contextlib import asynccontextmanager

from tests.rig.programs.installed import missing
from tests.rig.programs.servers import serving


@asynccontextmanager
async def running_prometheus(folder, target):
    """Yields its URL. It scrapes `target`, a URL, five times a second, beginning some five seconds after its start."""
    if not (program := shutil.which("prometheus")):
        missing("Prometheus is not installed (no prometheus on PATH).")
    job = {"job_name": "services", "static_configs": [{"targets": [target.removeprefix("http://")]}]}
    settings = folder / "prometheus.yml"
    settings.write_text(json.dumps({"global": {"scrape_interval": "200ms"}, "scrape_configs": [job]}))
    flags = f"--config.file={settings}", f"--storage.tsdb.path={folder / 'prometheus'}"
    async with serving(program, *flags, ready="ready to receive") as url:
        yield url

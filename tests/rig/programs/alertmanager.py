"""A real Alertmanager, on loopback and without clustering, for the length of a test."""

import json
import re
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

from tests.rig.programs.installed import missing
from tests.rig.programs.servers import serving


def find_alertmanager():
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    return program or missing("Alertmanager is not installed (no prometheus-alertmanager on PATH).")


def embedded_spec():
    """The installed version's OpenAPI spec. Alertmanager does not serve it, but has it in its program, as JSON."""
    program = Path(find_alertmanager()).read_bytes()
    return re.search(rb'(?s)\{\n  "consumes": .*?\n\}', program)[0].decode()


@asynccontextmanager
async def running_alertmanager(folder, webhook, token):
    """Yields its URL. It sends each group of alerts to `webhook` at once, and again every 300 ms."""
    receiver = {"url": webhook, "http_config": {"authorization": {"credentials": token}}}
    timing = {"group_wait": "50ms", "group_interval": "300ms", "repeat_interval": "1ms"}
    settings = folder / "alertmanager.yml"
    route = {"receiver": "signoff", "group_by": ["alertname"], **timing}
    settings.write_text(json.dumps({"route": route, "receivers": [{"name": "signoff", "webhook_configs": [receiver]}]}))
    flags = f"--config.file={settings}", f"--storage.path={folder / 'alertmanager'}", "--cluster.listen-address="
    async with serving(find_alertmanager(), *flags) as url:
        yield url

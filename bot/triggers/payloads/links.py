"""The links in a webhook's alert: to its runbook, its graph and its page at the sender."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from bot.slack.client.web_api import Payload
from bot.slack.markdown.escape import escape
from bot.triggers.payloads.bodies import leaves

_MAX_URL_LENGTH = 3000
_MAX_HOST_LENGTH = 253
_HOST = re.compile(r"[a-z0-9_.-]+|[0-9a-f:.]+")

_LABELS = {
    "Runbook": r"(.*\.)?(runbook|playbook)(url|link)?",
    "Graph": r"(.*\.)?(graph|panel)(url|link)?|generatorurl|ruleurl|snapshot",
    "Dashboard": r"(.*\.)?(grafana|(grafana)?dashboard)(url|link)?",
    "Details": (
        r"url|link"  # Datadog, and a sender's own JSON
        r"|event\.data\.htmlurl"  # PagerDuty
        r"|data\.((event|error|issue)\.)?weburl"  # Sentry
        r"|incident\.url"  # Google Cloud
        r"|data\.alertcontext\.(.*\.)?linktofilteredsearchresultsui"  # Azure Monitor
    ),
}
"""For each label, the paths of the fields that hold such a link: in lower case, and without `_`, `-` or spaces."""
_PATHS = {label: re.compile(pattern) for label, pattern in _LABELS.items()}


@dataclass(frozen=True)
class Link:
    label: str
    url: str
    host: str

    @property
    def mrkdwn(self) -> str:
        """The label is ours. The host is shown with it, because the sender chose where the link leads."""
        return f"<{escape(self.url)}|{self.label} ({self.host})>"


def links_in(fields: Payload) -> Iterator[Link]:
    """At most one link for each label, the runbook first. A value that is not one http(s) address gives none."""
    values = [
        (re.sub(r"[_ -]", "", path.lower()), value.strip())
        for path, value in leaves(fields)
        if value.lstrip()[:4].lower() == "http"
    ]
    # Grafana's `generatorURL` leads to the alert rule, so it stands in only where there is no panel.
    values.sort(key=lambda each: each[0] == "generatorurl")
    for label, paths in _PATHS.items():
        candidates = (_link(label, value) for path, value in values if paths.fullmatch(path))
        if link := next(filter(None, candidates), None):
            yield link


def _link(label: str, url: str) -> Link | None:
    if len(url) > _MAX_URL_LENGTH or not url.isprintable():
        return None
    try:
        parts = urlsplit(url)
        host, _ = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    # With a login or a backslash before the host, a browser may go elsewhere than the host that we show.
    if parts.scheme not in ("http", "https") or "@" in parts.netloc or "\\" in parts.netloc:
        return None
    if len(host) > _MAX_HOST_LENGTH or not _HOST.fullmatch(host):
        return None
    netloc = parts.netloc if parts.netloc.isascii() else host + (f":{parts.port}" if parts.port else "")
    rest = url[len(f"{parts.scheme}://{parts.netloc}") :]
    return Link(label, f"{parts.scheme}://{netloc}{quote(rest, safe='%/:?#[]@!$&()*+,;=~')}", host)

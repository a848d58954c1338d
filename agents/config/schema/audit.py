"""The `audit` section."""

import hashlib
from collections.abc import Iterator
from typing import Self

from pydantic import model_validator
from yarl import URL

from agents.config.schema.tools.mcp import HeaderName, HeaderValue
from agents.config_types.section import Section
from agents.config_types.values import WebAddress
from agents.secrets import in_url
from agents.tools.credentials import credentials_in_headers
from agents.tools.templates import from_environment


class PushEntry(Section):
    url: WebAddress
    """Gets each entry, as `signoff audit export` writes it, in POSTs of JSON Lines."""
    headers: dict[HeaderName, HeaderValue] = {}
    """Sent with each POST."""

    @model_validator(mode="after")
    def _has_one_login(self) -> Self:
        if URL(str(self.url)).user is not None and "authorization" in map(str.lower, self.headers):
            raise ValueError("has both a login in `url` and an Authorization header. Keep one.")
        return self

    @property
    def server(self) -> str:
        """The part of `url` that is safe to show. Some services put a token in the path."""
        return str(URL(str(self.url)).origin())

    @property
    def destination(self) -> str:
        """What the log's position is stored under. A new login or query is the same destination."""
        return hashlib.sha256(f"{self.server}{URL(str(self.url)).path}".encode()).hexdigest()[:32]

    def credentials(self) -> Iterator[str]:
        """The strings to mask."""
        texts = [*in_url(self.url), *credentials_in_headers(self.headers)]
        return (secret for text in texts for secret in from_environment(text) or [text])


class AuditSection(Section):
    push: PushEntry | None = None
    """Sends the audit log to a SIEM, in order and at least once."""

"""The `send_email:` section of a tool, and the messages that it writes."""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from agents.config_types.section import Name, Section
from agents.config_types.values import Text
from agents.proxies import is_loopback_host
from agents.tools.base import Declaration, DeclarationError, Invocation, Kind, Runner, Signature, TokenSource
from agents.tools.kinds.email.addresses import domain_pattern, objection_to, sender_from
from agents.tools.kinds.email.smtp import LoginRefused, Relay, Security
from agents.tools.schemas.parameters import built_in_schema
from approvals.arguments import Problems
from approvals.types import Arguments, Schema

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_ARGS: dict[str, Schema] = {
    "to": {
        "type": "array",
        "items": {"type": "string"},
        "minItems": 1,
        "maxItems": 50,
        "description": "Plain addresses like ann@example.com, without names. Each recipient sees the others.",
    },
    "subject": {"type": "string", "minLength": 1, "maxLength": 250},
    "body": {"type": "string", "minLength": 1, "multiline": True, "description": "Plain text."},
}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# A mail program would decode this into text, even line breaks, that the approver never saw.
_ENCODED_WORD = re.compile(r"=\?[^?]*\?[BQ]\?", re.I)


class SendEmail(Section, Kind):
    host: Annotated[str, StringConstraints(pattern=r"^([A-Za-z0-9_.-]+|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]+)$")]
    """The SMTP server."""
    port: int | None = Field(None, ge=1, le=65535)
    """Without it: 587, 465 or 25, according to `security`."""
    security: Security = "starttls"
    """How the connection is encrypted."""
    ca_file: Text | None = None
    """The certificates to trust in place of the system's, as PEM."""
    username: Text | None = None
    """For the login, if the server needs one."""
    password: Text | None = None
    """Goes with `username`."""
    connection: Name | None = None
    """In place of `password`: logs in with its token (XOAUTH2), as `username` or else as the sender."""
    sender: Text = Field(alias="from")
    """An address, or `Name <address>`."""
    allowed_domains: Annotated[list[Annotated[str, AfterValidator(domain_pattern)]], Field(min_length=1)]
    """Each is `example.com`, `*.example.com` for its subdomains, or `*` for any."""

    def signature(self, tool: Declaration) -> Signature:
        if tool.read_only:
            raise DeclarationError(("read_only",), "remove this; to send without asking, write a rule that allows it")
        if self.connection and self.password:
            raise DeclarationError(("send_email", "connection"), "there is a `password` too; keep one")
        if not self.connection and bool(self.username) != bool(self.password):
            raise DeclarationError(("send_email",), "needs both `username` and `password`, or neither")
        if self.security == "none" and (self.password or self.connection) and not is_loopback_host(self.host):
            raise DeclarationError(
                ("send_email", "security"), "would send the password unencrypted; use starttls or tls"
            )
        if self.security == "none" and self.ca_file:
            raise DeclarationError(("send_email", "ca_file"), "has no effect with `security: none`")
        try:
            sender = sender_from(self.sender)
        except ValueError as error:
            raise DeclarationError(("send_email", "from"), str(error)) from None
        self._tls(tool)
        return Signature(built_in_schema(_ARGS, tool), f"Send an email from {sender.addr_spec}.")

    def credentials(self) -> Iterator[str]:
        if self.password:
            yield self.password

    @asynccontextmanager
    async def open(self, tool: Declaration) -> AsyncIterator[Runner]:
        yield _EmailRunner(await self.relay(tool), sender_from(self.sender), self.allowed_domains)

    async def relay(self, tool: Declaration) -> Relay:
        port, tls = self.port or _PORTS[self.security], await asyncio.to_thread(self._tls, tool)
        username = self.username or (self.connection and sender_from(self.sender).addr_spec)
        return Relay(self.host, port, self.security, tls, username or None, self.password or None, tool.timeout)

    def _tls(self, tool: Declaration) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=tool.folder / self.ca_file if self.ca_file else None)
        except (OSError, ValueError) as error:
            raise DeclarationError(("send_email", "ca_file"), f"can't be read as PEM certificates: {error}") from None


class _EmailRunner(Runner):
    def __init__(self, relay: Relay, sender: Address, allowed: list[str]) -> None:
        self._relay = relay
        self._sender = sender
        self._allowed = allowed

    def problems(self, args: Arguments) -> Problems:
        found: Problems = {}
        if objections := [text for address in args["to"] if (text := objection_to(address, self._allowed))]:
            found["to"] = " ".join(objections)
        if _CONTROL.search(args["subject"]):
            found["subject"] = "Can't contain line breaks or control characters."
        elif _ENCODED_WORD.search(args["subject"]):
            found["subject"] = "Can't contain encoded words (=?…?=). Write the text itself."
        return found

    async def run(self, invocation: Invocation) -> str:
        recipients = list(dict.fromkeys(invocation.args["to"]))
        message_id = f"<{invocation.key}@{self._sender.domain}>"
        message = self._message(recipients, invocation.args, message_id)
        refused = await self._send(recipients, message, invocation.connection)
        accepted = ", ".join(recipient for recipient in recipients if recipient not in refused)
        lines = [f"NOT sent to {recipient}: {words}" for recipient, words in refused.items()]
        return "\n".join([f"The mail server accepted the message for {accepted}.", *lines, f"Message-ID: {message_id}"])

    async def _send(self, recipients: list[str], message: bytes, connection: TokenSource | None) -> dict[str, str]:
        relay = replace(self._relay, token=await connection.token() if connection else "")
        try:
            return await relay.send(self._sender.addr_spec, recipients, message)
        except LoginRefused:  # which comes before the message
            if not connection:
                raise
        relay = replace(relay, token=await connection.token(rejected=relay.token))
        return await relay.send(self._sender.addr_spec, recipients, message)

    def _message(self, recipients: list[str], args: Arguments, message_id: str) -> bytes:
        message = EmailMessage(policy.SMTP)
        message["From"] = self._sender
        message["To"] = [Address(addr_spec=recipient) for recipient in recipients]
        message["Subject"] = args["subject"]
        message["Date"] = datetime.now(UTC)
        message["Message-ID"] = message_id
        message.set_content(args["body"], cte="quoted-printable")
        return message.as_bytes()

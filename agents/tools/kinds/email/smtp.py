"""Hands one message to a mail server, and distinguishes "not sent" from "may have been sent"."""

import asyncio
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from aiosmtplib import (
    SMTP,
    SMTPAuthenticationError,
    SMTPDataError,
    SMTPException,
    SMTPRecipientRefused,
    SMTPResponseException,
)

from agents.tools.base import NoAnswer, NotReached, ToolFailed

Security = Literal["starttls", "tls", "none"]

_GOODBYE_SECONDS = 1


class LoginRefused(ToolFailed):
    pass


@dataclass(frozen=True)
class Relay:
    host: str
    port: int
    security: Security
    tls: ssl.SSLContext
    username: str | None
    password: str | None = field(repr=False)
    timeout: float
    token: str = field(default="", repr=False)
    """An OAuth access token, in place of the password."""

    async def send(self, sender: str, recipients: Sequence[str], message: bytes) -> dict[str, str]:
        """Sends the message, and returns the refused recipients with the server's reasons.

        Raises ToolFailed, NotReached or NoAnswer.
        """
        smtp = self._client(sender)
        # The SMTP envelope times out before the tool does, while it is still certain that nothing was sent.
        clock = asyncio.get_running_loop().time
        deadline = clock() + self.timeout * 0.8
        try:
            refused = await self._address(smtp, sender, recipients, deadline)
            await self._transmit(smtp, message)
            with suppress(SMTPException, OSError):
                async with asyncio.timeout_at(min(deadline, clock() + _GOODBYE_SECONDS)):
                    await smtp.quit()
            return refused
        finally:
            smtp.close()

    async def greet(self, sender: str) -> None:
        """Connects, secures the connection and logs in, then leaves. Raises ToolFailed."""
        smtp = self._client(sender)
        try:
            async with asyncio.timeout(self.timeout):
                await smtp.connect()
            with suppress(SMTPException, OSError):
                await smtp.quit(timeout=_GOODBYE_SECONDS)
        except (SMTPException, OSError) as error:
            raise self._not_sent(error) from error
        finally:
            smtp.close()

    def _client(self, sender: str) -> SMTP:
        async def token() -> str:
            return self.token

        return SMTP(
            hostname=self.host,
            port=self.port,
            use_tls=self.security == "tls",
            start_tls=self.security == "starttls",
            tls_context=self.tls,
            username=self.username,
            password=self.password,
            oauth_token_generator=token if self.token else None,
            local_hostname=sender.rpartition("@")[2],  # the default asks DNS, which can take longer than the tool has
            timeout=None,
        )

    async def _address(self, smtp: SMTP, sender: str, recipients: Sequence[str], deadline: float) -> dict[str, str]:
        refused = {}
        try:
            async with asyncio.timeout_at(deadline):
                await smtp.connect()
                await smtp.mail(sender)
                for recipient in recipients:
                    try:
                        await smtp.rcpt(recipient)
                    except SMTPRecipientRefused as error:
                        if not smtp.is_connected:
                            raise
                        refused[recipient] = _words(error)
        except (SMTPException, OSError) as error:
            raise self._not_sent(error) from error
        if len(refused) == len(recipients):
            reasons = (f"{recipient} was refused: {words}" for recipient, words in refused.items())
            raise ToolFailed("\n".join(["Nothing was sent.", *reasons]))
        return refused

    async def _transmit(self, smtp: SMTP, message: bytes) -> None:
        try:
            await smtp.data(message)
        except (SMTPException, OSError) as error:
            if isinstance(error, SMTPDataError) and error.code >= 400:
                raise self._not_sent(error) from error
            raise NoAnswer(f"{self.host} did not confirm the message, which may have been sent.") from error

    def _not_sent(self, error: Exception) -> ToolFailed:
        if isinstance(error, SMTPResponseException):
            refusal = LoginRefused if isinstance(error, SMTPAuthenticationError) else ToolFailed
            fault = NotReached if 400 <= error.code < 500 else refusal
            return fault(f"Nothing was sent. {self.host} answered: {_words(error)}")
        if isinstance(cause := error.__cause__ or error, ssl.SSLError):
            return ToolFailed(f"Nothing was sent. No secure connection to {self.host}: {cause}")
        if isinstance(error, TimeoutError):
            return NotReached(f"Nothing was sent. {self.host} did not answer in time.")
        if isinstance(error, OSError):
            return NotReached(f"Nothing was sent. The connection to {self.host} failed: {cause}")
        return ToolFailed(f"Nothing was sent. {error}")


def _words(error: SMTPResponseException) -> str:
    return " ".join([str(error.code), *error.message.split()])

"""Who holds a token, and what is theirs."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass

from agents.config.loader import Config
from agents.config_types.errors import ConfigError
from agents.gate.direct import direct_call
from approvals.callers import API
from approvals.evidence.calls import TYPED
from approvals.types import Arguments, Call, Person, Place, Sighting

_FROM_A_PROGRAM = Sighting(origin="untrusted", source="a program, which may have read anything")


@dataclass(frozen=True)
class Caller:
    id: str
    agents: tuple[str, ...]
    on_behalf_of: str | None = None
    trusted_args: bool = False
    reads_private: bool = False
    """Whether any of its tools has `private_result`."""

    def call(self, tool: str, args: Arguments, *, reason: str = "", claimed_for: str = "") -> Call:
        """A new direct call by this caller. Its requester is the caller's person, or else the caller itself."""
        requester = self.on_behalf_of or self.id
        return direct_call(
            secrets.token_hex(16),
            agent=self.id,
            tool=tool,
            args=args,
            requester=Person(id=requester, name=requester),
            place=Place(id=self.id),
            reason=reason.strip(),
            claimed_for="" if claimed_for == requester else claimed_for,
            origin=TYPED if self.trusted_args else _FROM_A_PROGRAM,
            private=self.reads_private and not self.trusted_args,
        )

    def conversation(self, thread_id: str) -> str:
        """The conversation id for one of the caller's thread ids.

        No caller can name, or probe for, another's thread.
        """
        return f"{self.id}:{thread_id}"


def thread_id_of(conversation: str) -> str:
    return conversation.split(":", 2)[2]


class Callers:
    def __init__(self, config: Config) -> None:
        file = config.file
        private = {name for name, tool in config.policy.tools.items() if tool.private_result}
        private |= {server for name in private if (server := file.server_of(name))}
        self._all = [
            (
                _digest(entry.token),
                Caller(
                    f"{API}{name}",
                    file.agents_of(entry),
                    entry.on_behalf_of,
                    entry.trusted_args,
                    not private.isdisjoint(entry.tools),
                ),
            )
            for name, entry in file.api.callers.items()
        ]

    def with_token(self, authorization: str) -> Caller | None:
        """The caller whose token this is.

        It compares all digests, so that the time taken reveals nothing of any token.
        """
        scheme, _, token = authorization.partition(" ")
        offered = _digest(token.strip())
        found = [caller for digest, caller in self._all if hmac.compare_digest(digest, offered)]
        return found[0] if found and scheme.lower() == "bearer" else None


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def require_port(config: Config, port: int | None) -> None:
    """Raises ConfigError if signoff.yaml has API callers, but no HTTP port is set."""
    if config.file.api.callers and port is None:
        raise ConfigError(
            "PORT is not set, so nothing would listen for the callers under `api`. Set it, such as to 3000."
        )

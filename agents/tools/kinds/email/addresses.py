"""Addresses that a person, a rule and a mail server all read in the same way."""

import re
from collections.abc import Sequence
from email.headerregistry import Address

from yarl import URL

ANYWHERE = "*"

# Narrower than RFC 5322. Servers route on %, ! and a quoted @, and take | and / for a program or a file.
_MAILBOX = re.compile(r"(?!-)[A-Za-z0-9#$&'*+=^_~-]+(\.[A-Za-z0-9#$&'*+=^_~-]+)*")
_LABEL = r"[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_DOMAIN = re.compile(rf"({_LABEL}\.)*(?=[A-Za-z]){_LABEL}")
_NAMED = re.compile(r'"?([^<>"\x00-\x1f\x7f\x85\u2028\u2029]*?)"? *<([^<>]*)>')


def domain_of(address: str) -> str:
    """An address's domain, in lower case. Raises ValueError unless it is given one bare address."""
    mailbox, _, domain = address.rpartition("@")
    if not _MAILBOX.fullmatch(mailbox) or len(mailbox) > 64 or len(address) > 254:
        raise ValueError("is not one plain address like ann@example.com, without a name, quotes, `%` or `!`.")
    return _checked(domain)


def sender_from(text: str) -> Address:
    """Parses an address, or `Name <address>`. Raises ValueError."""
    named = _NAMED.fullmatch(text)
    name, address = named.groups() if named else ("", text)
    return Address(name, address.rpartition("@")[0], domain_of(address))


def domain_pattern(text: str) -> str:
    """An entry of `allowed_domains`, in lower case. Raises ValueError."""
    if text != ANYWHERE:
        _checked(text.removeprefix("*."))
    return text.lower()


def objection_to(address: str, allowed: Sequence[str]) -> str | None:
    try:
        domain = domain_of(address)
    except ValueError as error:
        return f"{address!r} {error}"
    if any(domain.endswith(pattern[1:]) if pattern.startswith("*") else domain == pattern for pattern in allowed):
        return None
    return f"{address} is outside the domains that this tool may write to: {', '.join(allowed)}."


def _checked(domain: str) -> str:
    if _DOMAIN.fullmatch(domain):
        return domain.lower()
    # Letters of other alphabets can pass for Latin ones on a card, so only the form that is sent is accepted.
    if _DOMAIN.fullmatch(spelled := _in_ascii(domain)):
        raise ValueError(f"has a domain with letters outside ASCII. If that is meant, write it as {spelled}.")
    raise ValueError("does not end in a domain like example.com.")


def _in_ascii(domain: str) -> str:
    try:
        return "" if domain.isascii() else URL.build(host=domain).raw_host or ""
    except ValueError:
        return ""

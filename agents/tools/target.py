"""A tool's target: the settings that decide where its calls go and what they send, with the secrets left out.

An approval keeps the target that its tool had when people were asked. Each setting becomes a digest, in which a
credential counts only by its variable's name, so that rotating it changes nothing.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence

from pydantic import BaseModel, RootModel

from agents.config_types.values import parts_of
from agents.secrets import MASK, Secrets, named_like_a_secret
from agents.tools.credentials import credentials_among
from approvals.types import Setting, Target

_NOT_PART_OF_IT = {
    *("pick", "success", "max_rows", "max_results", "max_bytes", "timeout", "permission", "tools"),
    *("dry_run", "max_affected"),
    *("account_is_read_only", "allowed_domains", "ca_file", "username", "password", "api_key"),
}
"""Fields that shape the result, limit the call or log in. Any other field of a section is part of the target."""
_SHOWN = {"url", "method", "host", "port", "security", "from", "cwd", "python", "graph"}
"""A command, header or body may hold a secret that nothing marks as one, so of those only the key is ever shown."""

_URL = re.compile(r"(?P<scheme>[a-z][\w+.-]*://)(?P<login>\S*@)?(?P<host>[^/?#\s]*)(?P<path>[^?#\s]*)", re.I)
_WEB_URL = re.compile(r"(?P<scheme>https?://)(?P<login>[^/?#\s]*@)?(?P<host>[^/?#\s]*)(?P<path>[^?#\s]*)", re.I)
_SECRET_PARAMETER = re.compile(r"((?:^|[?&;\s])[\w-]*(?:password|pwd|token|secret|key|sig|signature)=)[^&;\s]+", re.I)
_TOKEN_LIKE = re.compile(r"(?<=/)(?=[^/]*\d)[^/{}]{8,}|(?<=/)[^/{}]{20,}")
_TOKEN_IN_QUERY = re.compile(r"(?<=[?&=])(?:(?=[^&=]*\d)[^&=]{8,}|[^&=]{20,})(?=&|$)")
_NAMES_A_PLACE = re.compile(r"_(HOST|HOSTNAME|DOMAIN|SERVER|PORT|REGION|ENV|ENVIRONMENT|STAGE|NAME)$", re.I)
"""Such as AUTH_HOST or KEY_VAULT_NAME, which only begin like the name of a secret."""
_ONE_SLOT = re.compile(r"\{\w+\}")


def target_of(key: str, section: object, secrets: Secrets) -> Target:
    """The target of the section, or the single value, that signoff.yaml has under `key`."""
    return {
        secrets.mask(".".join(path)): Setting(digest=_digest(path[-1], value), shown=_shown(path, value, secrets))
        for path, value in _settings((key,), section)
    }


def _settings(path: tuple[str, ...], value: object) -> Iterator[tuple[tuple[str, ...], object]]:
    """A section's settings, by path. Defaults are left out, so a field added in a later version is not a change."""
    if isinstance(value, RootModel):
        yield path, value.root
    elif isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            if name not in _NOT_PART_OF_IT and (inner := getattr(value, name)) != field.default:
                yield from _settings((*path, field.alias or name), inner)
    elif isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _settings((*path, str(name)), inner)
    else:
        yield path, value


def _digest(name: str, value: object) -> str:
    return hashlib.sha256(json.dumps(_without_secrets(name, value), sort_keys=True, default=str).encode()).hexdigest()


def _without_secrets(name: str, value: object) -> object:
    if isinstance(value, dict):
        return {str(key): _without_secrets(str(key), inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_without_secrets(_option(value, index) or name, inner) for index, inner in enumerate(value)]
    if not isinstance(value, str):
        return value
    credential, parts = value in credentials_among([(name, value)]), parts_of(value)
    if credential and not any(part.variable for part in parts) and not _ONE_SLOT.fullmatch(value):
        return MASK
    texts = []
    for part in parts:
        is_secret = part.variable and (credential or named_like_a_secret(part.variable))
        if not is_secret or _NAMES_A_PLACE.search(part.variable or ""):
            texts.append(part.text)
        elif place := _place(part.text):  # a secret address, such as a webhook's, still says where the call goes
            texts.append(place + _TOKEN_IN_QUERY.sub("", "".join(part.text.partition("?")[1:])))
        else:
            texts.append(f"${{{part.variable}}}")
    return _SECRET_PARAMETER.sub(r"\1", _without_password("".join(texts)))


def _option(words: Sequence[object], index: int) -> str:
    """The option of a command line that a word is the value of, as in `--token=WORD` or `--token WORD`."""
    word, before = words[index], words[index - 1] if index else None
    if isinstance(word, str) and word.startswith("-"):
        return word.partition("=")[0] if "=" in word else "-"
    return before if isinstance(before, str) and before.startswith("-") and "=" not in before else ""


def _without_password(text: str) -> str:
    """A URL without its password. The user stays, since a connection pooler can choose the database by it.

    In a web address, a user without a password is a token.
    """
    web = _WEB_URL.search(text)
    if not (url := web or _URL.search(text)) or not url["login"]:
        return text
    user, _, password = url["login"].removesuffix("@").partition(":")
    return f"{text[: url.start('login')]}{'' if web and not password else user}@{text[url.end('login') :]}"


def _place(text: str) -> str:
    """A URL without its login, its query and any step of its path that looks like a token. Empty for other text."""
    url = _WEB_URL.match(text) or _URL.match(text)
    return f"{url['scheme']}{url['host']}{_TOKEN_LIKE.sub('…', url['path'])}" if url else ""


def _shown(path: tuple[str, ...], value: object, secrets: Secrets) -> str:
    if len(path) > 2 or path[-1] not in _SHOWN:
        return ""
    if not isinstance(value, str):
        return str(value)
    written = "".join(
        f"${{{part.variable}}}" if part.variable and named_like_a_secret(part.variable) else part.text
        for part in parts_of(value)
    )
    return secrets.mask(_place(written) or written.partition("?")[0])

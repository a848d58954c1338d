"""The part of an audit entry's `detail` that outlasts `signoff forget`.

An entry's hash covers its redacted detail, in which a salted digest stands for all the rest. So the rest can be
erased, with the salt, and every hash stays as it was.
"""

import hmac
import json
from typing import Any

ERASED = "erased"
"""The key that marks a redacted detail."""

# Hashes depend on this set, so it is fixed for ever. Any other key is erased, those of later versions too.
_KEPT = frozenset(
    {"again", "agent", "approvers", "by", "channel", "choice", "quorum", "revision", "round", "rule", "status", "then"}
    | {"file", "rule_text"}
)


def is_erasable(detail: str) -> bool:
    """Whether the detail holds anything that redacting would take out."""
    return bool(_fields(detail).keys() - _KEPT - {ERASED})


def is_redacted(detail: str) -> bool:
    return f'"{ERASED}"' in detail and ERASED in _fields(detail)


def redacted(detail: str, salt: str) -> str:
    """The detail's kept keys, with a digest of the whole. Without a salt there is none, as it could confirm a guess."""
    kept = {key: value for key, value in _fields(detail).items() if key in _KEPT}
    return json.dumps(kept | {ERASED: hmac.new(salt.encode(), detail.encode(), "sha256").hexdigest() if salt else True})


def _fields(detail: str) -> dict[str, Any]:
    """The detail, parsed. Empty if it is no JSON object, as after tampering."""
    try:
        fields = json.loads(detail)
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}

"""The `retention` section."""

from datetime import timedelta

from pydantic import field_validator

from agents.config_types.section import Section
from agents.config_types.values import Duration

_SHORTEST = timedelta(days=2)


class RetentionSection(Section):
    conversations: Duration | None = None
    """How long a conversation is kept after its last activity. Without it: for ever."""
    audit: Duration | None = None
    """How long an entry of the audit log is kept. Without it: for ever."""

    @field_validator("conversations", "audit")
    @classmethod
    def _is_long_enough(cls, period: timedelta | None) -> timedelta | None:
        if period and period < _SHORTEST:
            raise ValueError("must be at least 2d. Write it in days, like 90d: `m` means minutes.")
        return period

"""Turns what has happened into log lines and metrics. It passes on ids and outcomes, never anyone's words."""

import json
import logging

from agents.config.loader import Config
from agents.turn.events import Answered, Paused
from approvals import spans
from bot.telemetry.metrics import Metrics
from storage.audit.chain import AuditEntry

log = logging.getLogger(__name__)

_OF_APPROVALS = {
    "asked": "was asked for",
    "cut_short": "was asked for, as the outcome is unknown",
    "doubted": "was asked for, as the database may have been restored",
    "held": "is on hold",
    "voted": "got a vote",
    "edited": "was edited",
    "reopened": "can be edited again, as its service refused the call",
    "approved": "was given",
    "escalated": "was escalated",
    "break_glass": "was bypassed with break glass",
    "break_glass_reviewed": "had its break glass reviewed",
    "reason_given": "was given a reason",
    "granted": "was extended with a grant",
    "grant_used": "was covered by a grant",
    "grant_revoked": "had its grant revoked",
    "grant_ended": "had its grant end",
    "rejected": "was refused",
    "withdrawn": "was withdrawn",
    "expired": "has expired",
    "cancelled": "was cancelled",
    "superseded": "was superseded",
}


class Observer:
    def __init__(self, config: Config, metrics: Metrics) -> None:
        self._config = config
        self._metrics = metrics

    def turn_ended(self, conversation: str, result: Answered | Paused, seconds: float) -> None:
        turn, ending = result.turn, result.ending if isinstance(result, Answered) else "paused"
        self._metrics.count_turn(turn.agent, ending, seconds)
        fields = {"event": "turn", "conversation": conversation, "turn": turn.id, "agent": turn.agent}
        extra = {"fields": fields | {"person": turn.requester.id, "ending": ending, "seconds": round(seconds, 3)}}
        log.info("Turn %s of %s: %s after %.1f s", turn.id, turn.agent, ending, seconds, extra=extra)

    def audited(self, entry: AuditEntry) -> None:
        """Logs and counts an audit entry, once it is committed."""
        spans.tracer.audited(entry)
        if entry.event in ("escalated", "break_glass"):
            self._metrics.count_on_call(entry.tool, entry.event)
        if entry.event in _OF_APPROVALS:
            said = _OF_APPROVALS[entry.event] + (f" by {entry.actor}" if entry.actor else "")
            log.info("Approval %s of %s %s", entry.approval, entry.tool, said, extra={"fields": _fields(entry)})
        elif entry.event == "result":
            self._call_ended(entry, entry.tool, json.loads(entry.detail)["status"])
        elif entry.event == "refused":  # the name may be any text of the model's
            self._call_ended(entry, entry.tool if entry.tool in self._config.tools else "a tool", "refused")

    def _call_ended(self, entry: AuditEntry, tool: str, outcome: str) -> None:
        self._metrics.count_call(entry.tool, outcome)
        fields = _fields(entry) | {"event": "tool", "tool": tool, "outcome": outcome}
        under = f" (approval {entry.approval})" if entry.approval else ""
        log.info("Call %s of %s%s: %s", entry.call, tool, under, outcome, extra={"fields": fields})


def _fields(entry: AuditEntry) -> dict[str, str]:
    names = ("event", "conversation", "approval", "call", "tool", "actor")
    return {name: getattr(entry, name) for name in names if getattr(entry, name)}

"""What a card says of where its values came from, when that is not the requester."""

from approvals.phrases import abridged
from approvals.types import Approval, Origin, Sighting
from bot.display.rows import title_at
from bot.display.values import clip, one_line

_MAX_LISTED = 8


def untrusted_values(approval: Approval) -> list[str]:
    """A line of plain text for each untrusted source."""
    return _lines(approval, "untrusted")


def other_values(approval: Approval) -> str:
    """The values from trusted sources, and those that were seen nowhere."""
    return " ".join([*_lines(approval, "trusted"), *_lines(approval, "model")])


def _lines(approval: Approval, origin: Origin) -> list[str]:
    if (evidence := approval.call.evidence) is None or approval.question:
        return []
    names: dict[str, dict[str, None]] = {}
    for name, parts in evidence.parts.items():
        title = clip(title_at([name], approval.parameters), 40)
        for each in parts:
            if each.origin == origin and (words := _where(each)):
                names.setdefault(words, {})[title if len(set(map(_where, parts))) == 1 else f"part of {title}"] = None
    for link in evidence.links:
        seen, parts = link.sighting, evidence.parts.get(link.argument, ())
        if seen and seen.origin == origin and seen not in parts and (words := _where(seen)):
            title = clip(title_at([link.argument], approval.parameters), 40)
            names.setdefault(words, {})[f"an address in {title} ({clip(link.host, 60)})"] = None
    return [one_line(f"{abridged(list(each), 4)}: {words}.") for words, each in list(names.items())[:_MAX_LISTED]]


def _where(sighting: Sighting) -> str:
    if sighting.origin == "model" and sighting.certain:
        return "written by the model"
    return sighting.source and f"{'from' if sighting.certain else 'perhaps from'} {clip(sighting.source, 100)}"

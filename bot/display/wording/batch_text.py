"""What is said about the calls of a batch, in the same words in Slack and in the terminal."""

from collections import Counter
from collections.abc import Sequence

from approvals.types import Approval, ByBreakGlass, Status
from bot.display.rows import argument_rows
from bot.display.titles import title
from bot.display.values import Row, clip

_OUTCOMES = {"ok": "done", "failed": "failed", "unknown": "unknown"}
_WORDS = {Status.PENDING: "waiting", Status.HELD: "on hold", Status.SUPERSEDED: "asked again"}


def number_of(member: Approval, approval: Approval) -> int:
    """Its number on the card that `approval` was read with."""
    return [each.id for each in approval.together].index(member.id) + 1


def tally(batch: Sequence[Approval]) -> str:
    """Counts a batch's calls by how they stand, such as "9 done, 1 failed, 2 rejected"."""
    counts = Counter(sorted(map(state, batch), key=lambda word: word != "done"))
    return ", ".join(f"{count} {word}" for word, count in counts.items())


def state(approval: Approval) -> str:
    if approval.status is Status.FINISHED:
        return _OUTCOMES[approval.outcome.status if approval.outcome else "unknown"]
    if approval.status is Status.PENDING and approval.uncertain:
        return "unknown"
    if approval.status is Status.APPROVED and isinstance(approval.basis, ByBreakGlass):
        return "let through"
    return "queued" if approval.queued else _WORDS.get(approval.status, approval.status.value)


def distinctions(batch: Sequence[Approval]) -> list[str]:
    """For each call, one line that tells it from the others: its title, or the arguments in which they differ."""
    titles = [*map(title, batch)]
    if all(titles) and len(set(titles)) == len(titles):
        return titles
    every = [*map(argument_rows, batch)]
    own = [[row for row in rows if not all(row in others for others in every)] or rows for rows in every]
    return [", ".join(map(_on_one_line, rows)) or "no arguments" for rows in own]


def numbers(chosen: Sequence[int]) -> str:
    """Ascending numbers as "Call 4" or "Calls 1 to 3, 5"."""
    runs: list[list[int]] = []
    for number in chosen:
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    written = (f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return f"Call{'s' if len(chosen) > 1 else ''} {', '.join(written)}"


def _on_one_line(row: Row) -> str:
    return f"{clip(row.name, 24)}: {clip(' '.join(row.value.text[:200].split()), 60) or f'({row.value.note})'}"

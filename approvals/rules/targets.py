"""Says how a tool's target differs from the one that its approvers were asked about."""

from approvals.types import Setting, Target


def change(asked: Target | None, present: Target) -> str:
    """The reason to ask again, or "" if there is none."""
    if asked is None:
        return ""
    changes = [
        _describe(key, before, now)
        for key in {**asked, **present}
        for before, now in [(asked.get(key), present.get(key))]
        if (before and before.digest) != (now and now.digest)
    ]
    return f"The tool changed while this waited: {'; '.join(changes)}." if changes else ""


def _describe(key: str, before: Setting | None, now: Setting | None) -> str:
    if now is None:
        return f"{key} is no longer set" + (f" (it was {before.shown})" if before and before.shown else "")
    if before is None:
        return f"{key} is now {now.shown or 'set'}"
    if before.shown and now.shown and before.shown != now.shown:
        return f"{key} was {before.shown} and is now {now.shown}"
    return f"{key} is different"

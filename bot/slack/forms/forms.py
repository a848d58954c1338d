"""What all forms share: reading a typed reason, and the modal that only tells something."""

from agents.text import clean
from bot.slack.blocks import View, modal, plain_text, section
from bot.slack.inputs.fields import Submission


def typed_reason(view: View, block: str = "reason") -> str:
    """The text in a submitted form's `reason_input`, fit to store."""
    return clean(str(Submission(view).state(block).get("value") or "").strip())


def notice(title: str, text: str) -> View:
    return modal(title.strip() or "Signoff", [section(plain_text(text.strip() or "…"))])

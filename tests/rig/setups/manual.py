"""The manual's how-tos, for the scenarios that follow them."""

import re

from tests.rig.bot import ROOT


def how_to(page):
    """The code blocks of the page's last section, "How to …", by language."""
    section = (ROOT / "docs" / page).read_text().partition("\n## How to ")[2]
    return dict(re.findall(r"(?s)```(\w+)\n(.*?)```", section))

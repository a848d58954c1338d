"""A preview that its own tool's entry never lets run is a mistake in the file."""

import pytest

from agents.config_types.errors import ConfigError
from tests.rig.setups.config import SHOP, load_shop


def load(folder, lookup, refund):
    shop = SHOP.replace("    read_only: true\n", f"    read_only: true\n    {lookup}\n")
    return load_shop(folder, f"preview: lookup_order\n{refund}", shop=shop)


@pytest.mark.parametrize(
    ("lookup", "refund", "told"),
    [
        ("rules: [{then: ask}]", "recheck: true", "rule 1 of lookup_order asks about every call"),
        ("""rules: [{when: 'args.detail == "full"', then: ask}, {then: deny}]""", "", "rule 2 of lookup_order denies"),
        ("requesters: [finance]", "requesters: [U0SUP00001]", "none of this tool's `requesters`"),
        ("channels: [dm]", "channels: ['#ops']", "none of this tool's `channels`"),
        ("channels: [C0OPS00001]", "channels: [C0OPS00002]", "none of this tool's `channels`"),
    ],
)
def test_a_preview_that_can_never_run_is_refused(tmp_path, lookup, refund, told):
    with pytest.raises(ConfigError, match=rf"(?s)tools\.refund\.preview.*{told}"):
        load(tmp_path, lookup, refund)


@pytest.mark.parametrize(
    ("lookup", "refund"),
    [
        ("""rules: [{when: 'args.detail == "short"', then: allow}, {then: deny}]""", ""),
        ("""rules: [{when: 'args.detail == "full"', then: ask}]""", ""),
        ("requesters: [support]", "requesters: [finance]"),
        ("requesters: [finance]", ""),
        ("channels: [C0OPS00001]", "channels: ['#ops']"),
    ],
)
def test_a_preview_that_may_run_is_taken(tmp_path, lookup, refund):
    assert load(tmp_path, lookup, refund).previews["refund"].tool == "lookup_order"

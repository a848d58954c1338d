"""`lock` and `batch` in the file, and which calls a lock keeps apart."""

import pytest

from agents.config_types.errors import ConfigError
from approvals.rules.locks import locked_by, overlap
from tests.rig.setups.config import SHOP, load_shop


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("lock: [order]", r'lock.*no argument "order".*order_id'),
        ("lock: order_id", r"lock.*expected a list of arguments"),
        ("lock:", r"lock.*expected a list of arguments"),
        ("batch: 12", r"batch.*expected `true`"),
        ("batch: {stop_on_fail: true}", r"stop_on_failure"),
    ],
)
def test_a_mistake_is_named(tmp_path, line, told):
    with pytest.raises(ConfigError, match=f"(?s){told}"):
        load_shop(tmp_path, line)


def test_a_read_only_tool_has_no_lock(tmp_path):
    with pytest.raises(ConfigError, match="changes nothing"):
        load_shop(tmp_path, shop=SHOP.replace("    read_only: true\n", "    read_only: true\n    lock: [order_id]\n"))


@pytest.mark.parametrize(
    ("one", "other", "kept_apart"),
    [
        ({"service": "api"}, {"service": " API"}, True),
        ({"service": "api"}, {"service": "web"}, False),
        ({"service": "api"}, {"name": "api"}, False),
        ({"id": 7.0}, {"id": "7"}, True),
        ({"service": ["api", "web"]}, {"service": "web"}, True),
        ({"service": "api", "region": "eu"}, {"service": "api"}, True),
        ({"service": "api", "region": "eu"}, {"service": "api", "region": "us"}, False),
        ({}, {}, False),
    ],
)
def test_which_calls_of_two_tools_take_turns(one, other, kept_apart):
    ours, theirs = locked_by("restart", list(one), one), locked_by("rollback", list(other), other)
    assert (bool(overlap(ours, theirs)), bool(overlap(theirs, ours)), bool(overlap(ours, ours))) == (
        kept_apart,
        kept_apart,
        True,
    )

import re
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import TypeAdapter, ValidationError

from agents.config_types.values import Duration
from bot.cli.operations.moments import parse_moment

DURATION = TypeAdapter(Duration)


@pytest.mark.parametrize(
    ("written", "seconds"), [("1h30m", 5400), ("1h 30m", 5400), ("2m30s", 150), ("1d0h0m1s", 86401), ("90 m", 5400)]
)
def test_units_add_up_in_the_file_in_its_schema_and_in_an_age(written, seconds):
    assert DURATION.validate_python(written) == timedelta(seconds=seconds)
    assert re.fullmatch(DURATION.json_schema()["pattern"], written)
    before = datetime.now(UTC)
    assert before <= parse_moment("--since", written) + timedelta(seconds=seconds) <= datetime.now(UTC)


@pytest.mark.parametrize("written", ["1h30", "30m1h", "1h1h", "1h30ms", "1.5h", "1M", "h", "", "0h0m", "-1h30m"])
def test_what_could_mean_something_else_is_refused(written):
    with pytest.raises(ValidationError, match="15m"):
        DURATION.validate_python(written)

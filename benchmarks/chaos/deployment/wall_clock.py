"""Makes a replica's wall clock wrong. Its monotonic clock stays right, as on a machine whose time was set badly."""

import datetime
import inspect
import logging
import sys
import time
from collections.abc import Callable
from typing import Any

_PRODUCT = ("bot.", "agents.", "approvals.", "storage.")
_right_ns = time.time_ns


def shift(ahead: Callable[[], float]) -> None:
    """Changes `time.time` and `time.time_ns` for all code, and `datetime.now` in Signoff's loaded modules.

    The log keeps the right time, so that the replicas' logs can be read side by side.
    """

    class Shifted(datetime.datetime):
        @classmethod
        def now(cls, tz: datetime.tzinfo | None = None) -> Any:
            return datetime.datetime.fromtimestamp(time.time(), tz)

    def record(*arguments: Any, **options: Any) -> logging.LogRecord:
        made = logging.LogRecord(*arguments, **options)
        made.created = _right_ns() / 1e9
        return made

    time.time_ns = lambda: _right_ns() + round(ahead() * 1e9)
    time.time = lambda: time.time_ns() / 1e9
    logging.setLogRecordFactory(record)
    for name, module in list(sys.modules.items()):
        has_the_class = name.startswith(_PRODUCT) and vars(module).get("datetime") is datetime.datetime
        if has_the_class and "datetime.now(" in inspect.getsource(module):
            vars(module)["datetime"] = Shifted

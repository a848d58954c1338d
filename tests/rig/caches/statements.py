"""One cache of compiled SQL for all the engines of a test process.

SQLAlchemy gives each engine its own. Every scenario makes new engines, and would spend an eighth of its time compiling.
"""

from sqlalchemy import Dialect, Engine, event

MAX_STATEMENTS = 5000


class _ByKindOfDialect(dict):
    """SQLAlchemy's keys hold the engine's own dialect, which this replaces by its class."""

    def get(self, key, default=None):
        return super().get(_shared(key), default)

    def __setitem__(self, key, compiled):
        if len(self) >= MAX_STATEMENTS:
            self.clear()
        super().__setitem__(_shared(key), compiled)


def _shared(key):
    return tuple(type(part) if isinstance(part, Dialect) else part for part in key)


def share_compiled_statements():
    cache = _ByKindOfDialect()

    @event.listens_for(Engine, "engine_connect")
    def use_the_cache(connection):
        connection.execution_options(compiled_cache=cache)

"""Counts and samples the rows that a statement changes in PostgreSQL."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, Self

from psycopg.errors import FeatureNotSupported, InsufficientPrivilege, ProgrammingError
from psycopg.sql import Identifier

from agents.tools.base import ToolFailed
from agents.tools.kinds.sql.changes import SAMPLE_ROWS, Changes, KeyDigest, Row, Sample
from agents.tools.kinds.sql.postgres_driver import Driver, bound, text_cursor
from agents.tools.kinds.sql.statement import Statement, Token
from agents.tools.kinds.sql.table import Limits, table

_WRITTEN = """
SELECT coalesce(sum(n_tup_ins + n_tup_upd + n_tup_del), 0)::bigint, current_setting('track_counts')::boolean
FROM pg_catalog.pg_stat_xact_user_tables
"""
# Planning a statement locks each table that it would write to.
_FOREIGN = """
WITH written AS (SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock')
SELECT relname FROM pg_catalog.pg_class WHERE relkind = 'f'
AND oid IN (TABLE written UNION SELECT relid FROM written, pg_catalog.pg_partition_tree(relation))
"""
# A volatile function may act outside the transaction, as setval, dblink and pg_terminate_backend do.
# The three that are named are not marked volatile, but run SQL from a string.
_VOLATILE = """
SELECT proname FROM pg_catalog.pg_proc JOIN pg_catalog.pg_language l ON l.oid = prolang
WHERE (provolatile = 'v' OR proname ~ '^(crosstab[234]?|connectby|xpath_table)$')
AND prorettype::regtype::text NOT IN ('trigger', 'tsm_handler') AND proname !~ %(harmless)s
AND lower(proname) = ANY(CASE WHEN lanname IN ('sql', 'plpgsql') THEN %(called)s::text[] ELSE %(named)s::text[] END)
"""
_HARMLESS = (
    "random(_normal)?|gen_random_.*|gen_salt|uuid_generate_.*|uuidv[47]|clock_timestamp|timeofday"
    "|currval|lastval|pg_sleep.*|pg_notify|pg_(try_)?advisory_xact_lock.*"
)
# PostgreSQL also calls a function that is written as a field, as in `(7).purge`, perhaps after a comment.
_CALLED = (r"""(?<![\w$])([\w$]++)"?\s*+(?:\(|/\*|--)""", r"[./\n\r][ \t\f\v]*+([\w$]+)", r"""(?="([^"]{1,63})")""")
_KEY = """
SELECT attname FROM pg_catalog.pg_index JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
WHERE indrelid = to_regclass(%s) AND indisprimary ORDER BY attnum
"""
_VERBS = ("insert", "update", "delete", "merge", "select", "values", "table")


class PostgresChanges(Changes):
    def __init__(self, driver: Driver, statement: Statement) -> None:
        super().__init__(driver, statement)
        self._plan()
        if foreign := driver.execute(_FOREIGN).fetchone():
            raise ToolFailed(f"{foreign[0]} is a foreign table. Its rows can't be counted, nor surely rolled back.")
        self._start = self._written()  # behind a pooler, the session may have counts from earlier transactions

    def count(self) -> int:
        self._driver.execute("SET CONSTRAINTS ALL IMMEDIATE")  # deferred triggers would run only at the commit
        return self._written() - self._start

    def check_undoable(self) -> None:
        """Looks within quotes too, where a name could hide. A fixed statement may call functions written in SQL."""
        text, fixed = self._statement.text.lower(), self._statement.args is not None
        called = [name for pattern in _CALLED for name in re.findall(pattern, text)]
        names = {
            "harmless": f"^({_HARMLESS}{'|nextval' * fixed})$",  # a caller could use a sequence up
            "called": [] if fixed else called,
            "named": re.findall(r"[^\W\d][\w$]*", text),
        }
        if found := (['U&"'] if 'u&"' in text else self._driver.execute(_VOLATILE, names).fetchone()):
            raise ToolFailed(f"There was no dry run, because a rollback may not undo what {found[0]} does.")

    def dry_run(self) -> tuple[int, Sample]:
        if target := _Target.of(self._statement):
            with suppress(InsufficientPrivilege, FeatureNotSupported):  # it may write rows that it may not read
                return self._sampled(target)
            self._start = self._written()
        try:
            self._rows(self._statement)
        except ProgrammingError as error:
            if error.sqlstate:  # otherwise it is the driver's remark that the statement returns no rows
                raise
        return self.count(), Sample()

    def run_noting_keys(self, execute: Callable[[], str], limits: Limits) -> tuple[str, KeyDigest]:
        """Has the statement return each row's key after its own columns, and leaves that out of the result."""
        target = _Target.of(self._statement)
        keys = target.key_digest(self._key(target)) if target else KeyDigest()
        if not (target and keys.columns):
            return execute(), keys
        columns = ", ".join(f"{target.alias}.{Identifier(name).as_string()}" for name in keys.columns)
        text = f"{self._statement.bare}\n{',' if target.has_returning else 'RETURNING'} {columns}"
        cursor, own = text_cursor(self._driver), -len(keys.columns)

        def without_key(row: Sequence[object]) -> Sequence[object]:
            keys.add(*row[own:])
            return row[:own]

        stream: Any = cursor.stream(*bound(replace(self._statement, text=text)))
        with closing(stream):
            rows: Iterator[Sequence[object]] = map(without_key, stream)
            if not target.has_returning:
                return f"Done. Rows affected: {sum(1 for _ in rows)}.", keys
            first = list(islice(rows, 1))
            result = table([column.name for column in cursor.description or ()][:own], chain(first, rows), limits)
            for _ in rows:
                pass
        return result, keys

    def _key(self, target: "_Target") -> list[str]:
        return [name for (name,) in self._driver.execute(_KEY, [target.table])]

    def _plan(self) -> None:
        """The server plans only reads and writes of rows, so this refuses a TRUNCATE however it is written."""
        self._rows(replace(self._statement, text=f"EXPLAIN (COSTS OFF) {self._statement.text}"))

    def _written(self) -> int:
        written, counting = self._driver.execute(_WRITTEN).fetchone()
        if not counting:
            raise ToolFailed("The rows can't be counted, since the server has `track_counts` off.")
        return int(written)

    def _sampled(self, target: "_Target") -> tuple[int, Sample]:
        key = self._key(target)
        keys = target.key_digest(key)
        with self._driver.transaction(force_rollback=True):
            direct, returned = self._rows(replace(self._statement, text=target.returning_rows), keys)
            count = self.count()
        rows: list[dict[str, Row | None]]
        if target.verb == "delete":
            rows = [{"before": row, "after": None} for row in returned]
        elif target.verb == "insert" and not target.assigned:
            rows = [{"before": None, "after": row} for row in returned]
        elif key and target.keeps(key):
            rows = [{"before": self._as_it_is(target, key, row), "after": row} for row in returned]
        else:
            _, before = self._rows(replace(self._statement, text=target.query)) if target.query else (0, [])
            rows = [{"before": row} for row in before]
            rows += [{"after": row} for row in returned]
        return count, Sample(target.table, direct, rows, keys)

    def _as_it_is(self, target: "_Target", key: list[str], row: Row) -> Row | None:
        same = " AND ".join(f"{Identifier(name).as_string()} = :k{place}" for place, name in enumerate(key))
        values = {f"k{place}": row[name] for place, name in enumerate(key)}
        return next(iter(self._rows(Statement(f"SELECT * FROM {target.table} WHERE {same}", values))[1]), None)

    def _rows(self, statement: Statement, keys: KeyDigest | None = None) -> tuple[int, list[Row]]:
        """Runs a statement to its end. Gives how many rows it returned and the first of them, and fills `keys`."""
        cursor, count = text_cursor(self._driver), 0
        rows: Any = cursor.stream(*bound(statement))
        with closing(rows):
            first = list(islice(rows, SAMPLE_ROWS))
            names = [column.name for column in cursor.description or ()]
            places = [names.index(name) for name in keys.columns] if keys and first else []
            for row in chain(first, rows):
                count += 1
                if keys and places:
                    keys.add(*(row[place] for place in places))
            return count, [dict(zip(names, row, strict=True)) for row in first]


@dataclass(frozen=True)
class _Target:
    """The table that an INSERT, UPDATE or DELETE names. Before version 18, RETURNING gives no row as it was before."""

    verb: str
    table: str
    alias: str
    has_returning: bool
    returning_rows: str
    """The statement, returning the whole of each row that it changes."""
    assigned: set[str]
    """The columns that it sets."""
    query: str
    """For an UPDATE, a query for the first rows that it would change."""

    def keeps(self, key: list[str]) -> bool:
        return self.assigned.isdisjoint(name.lower() for name in key)

    def key_digest(self, key: list[str]) -> KeyDigest:
        """One with no columns for keys that the statement makes itself, as they may never be the same twice."""
        return KeyDigest(key if self.verb != "insert" and self.keeps(key) else ())

    @classmethod
    def of(cls, statement: Statement) -> Self | None:
        """Takes apart an INSERT, UPDATE or DELETE that the server has found valid. None for any other statement."""
        tokens, words, text = statement.tokens, [*statement.words, ""], statement.bare
        outer = _outer_words(tokens)
        start = min((outer[verb] for verb in _VERBS if verb in outer), default=-1)
        if (verb := words[start]) not in ("insert", "update", "delete"):
            return None
        first = last = start + 1 + (verb != "update") + (words[start + 1 + (verb != "update")] == "only")
        while words[last + 1] == ".":
            last += 2
        if words[first] == "(":
            return None
        after = last + 1 + (words[last + 1] == "*")
        unnamed = verb == "insert" or words[after] in ("set", "using", "where", "returning", "")
        alias = tokens[after + 1 if words[after] == "as" else last if unnamed else after][0]

        def clause(word: str, *followers: str) -> str:
            if word not in outer:
                return ""
            ends = [tokens[outer[each]].start() for each in followers if each in outer]
            return text[tokens[outer[word]].end() : min(ends, default=len(text))]

        query = ""
        if verb == "update":
            tables = "\n,".join(filter(None, [clause("update", "set"), clause("from", "where", "returning")]))
            rest = f"{tables}\nWHERE {clause('where', 'returning') or 'true'}\nLIMIT {SAMPLE_ROWS}"
            query = f"{text[: tokens[start].start()]}SELECT {alias}.* FROM {rest}"
        assignments = clause("set", "from", "where", "returning") if verb == "update" else clause("set", "returning")
        head = text[: tokens[outer["returning"]].start()] if "returning" in outer else text
        return cls(
            verb=verb,
            table="".join(token[0] for token in tokens[first : last + 1]),
            alias=alias,
            has_returning="returning" in outer,
            returning_rows=f"{head}\nRETURNING {alias}.*",
            assigned=set(_assigned(Statement(assignments).words)),
            query=query,
        )


def _assigned(words: list[str]) -> Iterator[str]:
    """The words to the left of each `=` of a SET clause."""
    depth, on_the_left = 0, True
    for word in words:
        depth += (word in "([") - (word in ")]")
        if depth == 0 and word in ("=", ","):
            on_the_left = word == ","
        elif on_the_left:
            yield word.strip('"')


def _outer_words(tokens: list[Token]) -> dict[str, int]:
    """Where each word first stands outside all brackets, unless it is a column's name or part of IS DISTINCT FROM."""
    places: dict[str, int] = {}
    depth, previous = 0, ""
    for place, word in enumerate(token[0].lower() for token in tokens):
        depth += (word in "([") - (word in ")]")
        if depth == 0 and previous not in (".", "distinct"):
            places.setdefault(word, place)
        previous = word
    return places

"""Part of migration 0002: messages get a table of their own, and PostgreSQL's checkpoints move to LangGraph's tables.

Every id is kept, since the ledger's keys come from them. No value is decoded: one may be of a class that only a
team's own graph can import.
"""

from collections.abc import Sequence
from typing import Any

import ormsgpack
import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from storage.migrations.new_database import create_langgraphs_tables

LANGGRAPH_MIGRATIONS = 10
"""How many of langgraph-checkpoint-postgres's own migrations this one applies."""
_ANY_KEYS = ormsgpack.OPT_NON_STR_KEYS


def move_checkpoints() -> None:
    op.create_table(
        "message_batches",
        sa.Column("conversation", sa.Text(), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("encoding", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    batches = "FROM checkpoints WHERE namespace = 'history'"
    op.execute(f"INSERT INTO message_batches SELECT conversation, step, encoding, content {batches}")
    op.execute(f"DELETE {batches}")
    if op.get_bind().dialect.name == "postgresql":
        _move_to_langgraphs_tables()


def _move_to_langgraphs_tables() -> None:
    """Two of them have the names of ours. Of each graph only the latest checkpoint is ever read."""
    op.execute(
        "CREATE TABLE old_checkpoints AS SELECT DISTINCT ON (conversation, namespace) * FROM checkpoints "
        "ORDER BY conversation, namespace, step DESC"
    )
    op.execute("CREATE TABLE old_writes AS SELECT * FROM checkpoint_writes")
    op.execute("DROP TABLE checkpoints, checkpoint_writes")
    create_langgraphs_tables(op.get_bind(), LANGGRAPH_MIGRATIONS)
    op.execute(
        "INSERT INTO checkpoint_writes "
        "(thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob) "
        "SELECT conversation, namespace, checkpoint, task, path, slot, channel, encoding, content FROM old_writes"
    )
    op.execute("DECLARE old_rows CURSOR FOR SELECT * FROM old_checkpoints")
    while rows := op.get_bind().execute(sa.text("FETCH 200 FROM old_rows")).all():
        _insert(rows)
    op.execute("CLOSE old_rows")
    op.execute("DROP TABLE old_checkpoints, old_writes")


def _insert(rows: Sequence[sa.Row[Any]]) -> None:
    checkpoints, blobs = [], []
    for row in rows:
        graph = {"thread_id": row.conversation, "checkpoint_ns": row.namespace}
        checkpoint, metadata = ormsgpack.unpackb(row.content, ext_hook=ormsgpack.Ext, option=_ANY_KEYS)
        for channel, value in checkpoint["channel_values"].items():
            blob = ormsgpack.packb([value], option=_ANY_KEYS)
            version = str(checkpoint["channel_versions"][channel])
            blobs.append(graph | {"channel": channel, "version": version, "type": "msgpack", "blob": blob})
        ids = {"checkpoint_id": row.id, "parent_checkpoint_id": row.parent}
        checkpoints.append(graph | ids | {"checkpoint": checkpoint | {"channel_values": {}}, "metadata": metadata})
    for name, added in (("checkpoints", checkpoints), ("checkpoint_blobs", blobs)):
        if added:
            columns = (sa.column(each, JSONB if each in ("checkpoint", "metadata") else None) for each in added[0])
            op.get_bind().execute(sa.table(name, *columns).insert().values(added))

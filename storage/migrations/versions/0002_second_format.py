"""The second format. Each function below makes one change."""

import json
import time
from datetime import datetime

import sqlalchemy as sa
from alembic import op

from storage.migrations.checkpoints_0002 import move_checkpoints

revision = "0002"
down_revision = "0001"

_NEW_TABLES = """
    alert_threads audit_push catch_up_marks checkpoint_blobs checkpoint_migrations direct_calls glass_reviews
    ledger_groups message_batches notices oauth_tokens outbox rate_limits signed_bodies starts
"""


def upgrade() -> None:
    _shut_out_earlier_replicas()  # first, so that they add no row that the changes below would miss
    _drop_what_a_restore_left()
    _note_since_when_slack_is_listened_to()
    _note_where_calls_come_from_and_what_they_change()
    _group_calls_for_running_totals()
    _count_cached_and_reasoning_tokens()
    _salt_audit_entries()
    _give_alerts_threads()
    _remember_signed_webhooks()
    _keep_notices_until_told()
    _note_partial_failures()
    _note_locks_and_batches()
    _give_each_job_a_kind_of_its_own()
    _count_failures_apart_from_attempts()
    _add_the_outbox()
    _keep_grants()
    _keep_broken_glass_until_reviewed()
    _index_what_each_person_did()
    _prepare_for_reports()
    _keep_direct_calls()
    _mark_what_notes_were_written_after()
    _keep_oauth_tokens()
    _note_how_far_the_audit_log_is_pushed()
    _give_freezes_a_scope()
    _keep_edits_of_messages()
    move_checkpoints()


def _shut_out_earlier_replicas() -> None:
    """A replica of format 0001 checks the format only when it starts, so what it does while it runs must fail.

    Without `home` it can't vote or start a call. Without `ready_at` it can't store a job, and so acknowledges nothing,
    and it exits when it next looks for one. With a new fence, the turns that it is running can store nothing more.
    """
    op.execute("ALTER TABLE control RENAME COLUMN home TO location")
    op.execute("ALTER TABLE conversations RENAME COLUMN ready_at TO claimable_at")
    op.execute("UPDATE conversations SET fence = fence + 1 WHERE claimed")


def _drop_what_a_restore_left() -> None:
    """`pg_restore --clean` of a first-format backup leaves the tables that an earlier run of this migration made.

    Only the whole set is taken for that. Single tables of these names may be another program's.
    """
    if set(names := _NEW_TABLES.split()) <= set(sa.inspect(op.get_bind()).get_table_names()):
        op.execute(f"DROP TABLE {', '.join(names)}")


def _count_failures_apart_from_attempts() -> None:
    op.add_column("jobs", sa.Column("failures", sa.Integer(), nullable=False, server_default="0"))


def _give_each_job_a_kind_of_its_own() -> None:
    """The first format's `kind` was only the priority. What a job was for showed in its payload's keys."""
    op.add_column("jobs", sa.Column("priority", sa.Integer(), nullable=False, server_default="4"))
    jobs = sa.table("jobs", *map(sa.column, ("id", "kind", "priority", "done")), sa.column("payload", sa.JSON))
    priorities = {"stop": 0, "decide": 1, "wake": 2, "remind": 3, "tidy": 5, "repair": 5}
    connection = op.get_bind()
    for id, kind, payload in connection.execute(
        sa.select(jobs.c.id, jobs.c.kind, jobs.c.payload).where(jobs.c.done == sa.false())
    ).all():
        priority = priorities.get(kind, 4)
        if "firing" in payload:
            kind, payload = "trigger_run", payload["firing"]
        elif "post" in payload:
            kind, payload = "trigger_post", payload["post"]
        elif "caller" in payload:
            kind = "api_decision" if kind == "decide" else "api_message"
        elif payload.get("status_of"):
            kind = "team_status"
        connection.execute(jobs.update().where(jobs.c.id == id).values(kind=kind, priority=priority, payload=payload))


def _note_how_far_the_audit_log_is_pushed() -> None:
    op.create_table(
        "audit_push",
        sa.Column("destination", sa.Text(), primary_key=True),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("leased_until", sa.Double(), nullable=False),
    )


def _index_what_each_person_did() -> None:
    op.create_index("audit_of_actor", "audit", ["actor", "event"])


def _prepare_for_reports() -> None:
    op.create_index("audit_of_call", "audit", ["call"])
    op.create_table(
        "starts",
        sa.Column("program", sa.Text(), primary_key=True),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("rules", sa.JSON(), nullable=False),
        sa.Column("slack_url", sa.Text(), nullable=False),
    )


def _note_locks_and_batches() -> None:
    op.add_column("ledger", sa.Column("locks", sa.JSON()))
    op.add_column("ledger", sa.Column("in_line_since", sa.Double()))
    op.add_column("ledger", sa.Column("locked_until", sa.Double()))
    op.create_index("ledger_in_line", "ledger", ["in_line_since"])
    op.add_column("ledger", sa.Column("series", sa.Text()))
    op.add_column("ledger", sa.Column("series_number", sa.Integer()))
    op.add_column("approvals", sa.Column("batch", sa.Text()))


def _keep_broken_glass_until_reviewed() -> None:
    texts = (
        "glass",
        "approval",
        "conversation",
        "call",
        "requester",
        "tool",
        "rule",
        "used_by",
        "ending",
        "unannounced",
    )
    op.create_table(
        "glass_reviews",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        sa.Column("used_at", sa.Double(), nullable=False),
        sa.Column("reviewers", sa.JSON(), nullable=False),
        sa.Column("details", sa.JSON()),
        sa.Column("reviewed_by", sa.Text()),
    )
    op.create_index("glass_reviews_of_use", "glass_reviews", ["glass"])


def _keep_grants() -> None:
    op.add_column("approvals", sa.Column("holds_grant", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index("approvals_with_grant", "approvals", ["holds_grant", "created_at"])
    op.add_column("control", sa.Column("restore_seq", sa.BigInteger(), nullable=False, server_default="0"))


def _keep_direct_calls() -> None:
    op.create_table(
        "direct_calls",
        sa.Column("id", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("conversation", "caller", "digest", "ledger_key")),
        sa.Column("key", sa.Text()),
        sa.Column("call", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.Column("seen_at", sa.Double()),
        sa.UniqueConstraint("caller", "key", name="direct_calls_once"),
    )
    op.create_index("direct_calls_by_start", "direct_calls", ["caller", "created_at"])
    op.create_index("direct_calls_by_digest", "direct_calls", ["caller", "digest", "created_at"])
    op.create_index("direct_calls_by_end", "direct_calls", ["caller", "ended_at"])
    op.create_index("direct_calls_of_conversation", "direct_calls", ["conversation"])


def _note_partial_failures() -> None:
    op.add_column("ledger", sa.Column("partial", sa.Boolean(), nullable=False, server_default=sa.false()))


def _mark_what_notes_were_written_after() -> None:
    op.add_column("notes", sa.Column("untrusted", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("notes", sa.Column("private", sa.Boolean(), nullable=False, server_default=sa.false()))


def _keep_notices_until_told() -> None:
    op.create_table(
        "notices",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.UniqueConstraint("conversation", "key", name="notices_once"),
    )


def _count_cached_and_reasoning_tokens() -> None:
    for name in ("cached_tokens", "reasoning_tokens"):
        op.add_column("usage", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))


def _note_where_calls_come_from_and_what_they_change() -> None:
    op.add_column("ledger", sa.Column("parent", sa.Text()))
    op.add_column("ledger", sa.Column("fence", sa.BigInteger()))
    op.add_column("ledger", sa.Column("resource", sa.Text()))
    op.create_index("ledger_by_resource", "ledger", ["resource"])
    op.add_column("ledger", sa.Column("affects", sa.Text()))
    op.create_index("ledger_by_affected", "ledger", ["affects", "state", "at"])


def _group_calls_for_running_totals() -> None:
    """Stored calls are grouped when a total of their tool is next read."""
    op.add_column("ledger", sa.Column("grouped_for", sa.Text(), nullable=False, server_default=""))
    op.create_index("ledger_by_grouping", "ledger", ["tool", "grouped_for"])
    op.create_table(
        "ledger_groups",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("call", sa.Text(), nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
    )
    op.create_index("ledger_groups_by_digest", "ledger_groups", ["digest"])
    op.create_index("ledger_groups_of_conversation", "ledger_groups", ["conversation"])


def _note_since_when_slack_is_listened_to() -> None:
    """From the last message that was stored, so that those sent during the upgrade are caught up on."""
    op.add_column("control", sa.Column("listening_since", sa.Double()))
    op.add_column("control", sa.Column("restored_at", sa.Double()))
    op.execute("UPDATE control SET listening_since = (SELECT max(created_at) FROM jobs WHERE key LIKE 'slack:%')")
    op.create_table(
        "catch_up_marks",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("read_up_to", sa.Double(), nullable=False),
    )


def _keep_edits_of_messages() -> None:
    op.add_column("conversations", sa.Column("message_edits", sa.JSON()))


def _give_freezes_a_scope() -> None:
    """The first format had only the freeze of all tools."""
    op.add_column("control", sa.Column("freezes", sa.Text(), nullable=False, server_default="{}"))
    bind = op.get_bind()
    latest = bind.execute(
        sa.text("SELECT actor, at FROM audit WHERE event = 'frozen' ORDER BY seq DESC LIMIT 1")
    ).first()
    freeze = [latest.actor, datetime.fromisoformat(latest.at).timestamp()] if latest else ["cli", time.time()]
    bind.execute(sa.text("UPDATE control SET freezes = :all WHERE frozen"), {"all": json.dumps({"*": freeze})})
    op.execute("ALTER TABLE control DROP COLUMN frozen")


def _salt_audit_entries() -> None:
    op.add_column("audit", sa.Column("salt", sa.Text(), nullable=False, server_default=""))


def _remember_signed_webhooks() -> None:
    op.create_table(
        "signed_bodies",
        sa.Column("trigger", sa.Text(), primary_key=True),
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("run", sa.Text()),
    )


def _give_alerts_threads() -> None:
    threads = op.create_table(
        "alert_threads",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("alert_group", sa.Text(), nullable=False),
        sa.Column("conversation", sa.Text()),
        sa.Column("copies", sa.Integer(), nullable=False),
        sa.Column("seen", sa.JSON(), nullable=False),
        sa.Column("active_at", sa.Double(), nullable=False),
    )
    op.add_column("firings", sa.Column("thread", sa.Text(), nullable=False, server_default=""))
    op.add_column("firings", sa.Column("turn", sa.Text()))
    op.add_column("firings", sa.Column("ask_again", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index("firings_of_thread", "firings", ["thread"])

    # Each run so far has a thread of its own, whose ts is its turn's id. Its job says where: for a webhook that job
    # is keyed by the run, and for an alert in Slack its position is the alert's time.
    connection = op.get_bind()
    begun = connection.execute(
        sa.text("SELECT key, actor, position, conversation FROM jobs WHERE actor LIKE 'trigger:%'")
    )
    places = {each: job.conversation for job in begun for each in (job.key, (job.actor, job.position))}
    runs = sa.text('SELECT run, "trigger", max(fired_at) FROM firings GROUP BY run, "trigger"')
    linking = sa.text("UPDATE firings SET turn = :turn WHERE thread = :run")
    op.execute("UPDATE firings SET thread = run")
    for run, trigger, fired_at in connection.execute(runs).all():
        conversation = places.get(f"run:{run}") or places.get((f"trigger:{trigger}", fired_at))
        row = {"id": run, "trigger": trigger, "conversation": conversation, "active_at": fired_at}
        connection.execute(threads.insert().values(**row, alert_group="", copies=0, seen=[]))
        connection.execute(linking, {"run": run, "turn": conversation and conversation.rpartition(":")[2]})


def _keep_oauth_tokens() -> None:
    op.create_table(
        "oauth_tokens",
        sa.Column("connection", sa.Text(), primary_key=True),
        sa.Column("key_id", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.Column("expires_at", sa.Double()),
    )


def _add_the_outbox() -> None:
    """It takes over the cards that were waiting to be drawn, and the work of the `tidy` and `repair` jobs."""
    outbox = op.create_table(
        "outbox",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("ordering", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("ts", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("queued_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("leased_until", sa.Double()),
        sa.Column("fence", sa.BigInteger(), nullable=False, server_default="0"),
        sa.Column("uncertain", sa.Boolean(), nullable=False),
        sa.Column("waits_for", sa.Text()),
        sa.Column("failures", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("content", sa.LargeBinary()),
        sa.UniqueConstraint("conversation", "key", name="outbox_once"),
        sqlite_autoincrement=True,
    )
    pending = sa.text("due_at IS NOT NULL")
    op.create_index(
        "outbox_pending", "outbox", ["conversation", "position"], sqlite_where=pending, postgresql_where=pending
    )
    op.create_table(
        "rate_limits", sa.Column("name", sa.Text(), primary_key=True), sa.Column("free_at", sa.Double(), nullable=False)
    )

    connection = op.get_bind()

    def queue(conversation: str, key: str, kind: str, payload: dict[str, object], ordering: str) -> None:
        channel = conversation.split(":")[2] if conversation.startswith("slack:") else ""
        entry = {"conversation": conversation, "key": key, "kind": kind, "payload": payload, "channel": channel}
        times = {"position": 0, "created_at": 0, "queued_at": 0, "due_at": 0}
        connection.execute(
            outbox.insert().values(**entry, **times, ordering=ordering, person="", priority=0, uncertain=True)
        )

    cleanup = "NOT done AND kind IN ('tidy', 'repair')"
    cards = sa.text(
        "SELECT conversation, id FROM approvals WHERE drawn_version <> version "
        f"OR conversation IN (SELECT conversation FROM jobs WHERE {cleanup}) ORDER BY created_at"
    )
    for conversation, approval in connection.execute(cards).all():
        queue(conversation, f"card:{approval}", "card", {"approval": approval}, "any_time")
    tidying = sa.text("SELECT conversation, id, payload FROM jobs WHERE NOT done AND kind = 'tidy'")
    statuses = {}
    for conversation, job, payload in connection.execute(tidying.columns(payload=sa.JSON)).all():
        drafts = dict.fromkeys(payload.get("drafts", ()), True)
        queue(conversation, f"tidy:{job}", "draft_removal", {"drafts": drafts}, "after_posts")
        waits = sa.text("SELECT 1 FROM approvals WHERE open AND conversation = :id").bindparams(id=conversation)
        statuses[conversation] = "suspended" if connection.execute(waits).first() else "active"
    for conversation, status in statuses.items():
        queue(conversation, "status", "status", {"status": status}, "after_posts")
    op.execute(f"UPDATE jobs SET done = true, payload = '{{}}' WHERE {cleanup}")
    op.drop_column("approvals", "drawn_version")

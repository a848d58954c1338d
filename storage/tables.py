"""The tables as they are today. A change here needs a migration; a test compares the two."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
    true,
)

metadata = MetaData()

# SQLite numbers rows by itself only in a column that is declared INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")

conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    # When a worker may next take it: its first job's due time or, while claimed, the end of the lease.
    Column("claimable_at", Double),
    Column("claimed", Boolean, nullable=False),
    # Rises with each claim, so that a worker that lost its lease can write nothing more.
    Column("fence", BigInteger, nullable=False),
    Column("stopping", Boolean, nullable=False),
    Column("active_at", Double, nullable=False),
    Column("channel", Text),
    # What the front end remembers between jobs, such as how far it has read.
    Column("notes", JSON, nullable=False),
    # What people have changed in messages that it had already read. NULL until someone does.
    Column("message_edits", JSON),
    Index("conversations_of_channel", "channel", "active_at"),
    Index(
        "conversations_ready",
        "claimable_at",
        sqlite_where=text("claimable_at IS NOT NULL"),
        postgresql_where=text("claimable_at IS NOT NULL"),
    ),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("key", Text),
    Column("kind", Text, nullable=False),
    Column("priority", Integer, nullable=False, server_default="4"),
    Column("payload", JSON, nullable=False),
    Column("notes", JSON, nullable=False),
    Column("approval", Text),
    Column("actor", Text),
    Column("created_at", Double, nullable=False),
    Column("position", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("outages", Integer, nullable=False),
    Column("failures", Integer, nullable=False, server_default="0"),
    Column("done", Boolean, nullable=False),
    # Prevents a second answer to a message that is delivered again. A finished job stays for this, emptied.
    UniqueConstraint("key", name="jobs_once"),
    Index("jobs_of_conversation", "conversation", "done"),
    Index("jobs_of_actor", "actor", "created_at"),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("kind", Text, nullable=False),
    # Emptied once it is sent, unless a later item can replace it.
    Column("payload", JSON, nullable=False),
    # Rises each time the item is replaced, so that a sender knows whether what it sent was the newest.
    Column("version", Integer, nullable=False, server_default="0"),
    Column("channel", Text, nullable=False),
    Column("person", Text, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("ordering", Text, nullable=False),
    # Orders the pending entries of a conversation.
    Column("position", BigInteger, nullable=False),
    # Its message in Slack.
    Column("ts", Text),
    Column("created_at", Double, nullable=False),
    Column("queued_at", Double, nullable=False),
    # Null once it is sent.
    Column("due_at", Double),
    Column("leased_until", Double),
    # Rises with each lease, so that a sender that lost its own can record nothing more.
    Column("fence", BigInteger, nullable=False, server_default="0"),
    # It may have reached Slack, so it is looked for there before it is posted.
    Column("uncertain", Boolean, nullable=False),
    Column("waits_for", Text),
    Column("failures", Integer, nullable=False, server_default="0"),
    # A file's bytes, until it is uploaded.
    Column("content", LargeBinary),
    # Prevents a second message when a job is run again.
    UniqueConstraint("conversation", "key", name="outbox_once"),
    Index(
        "outbox_pending",
        "conversation",
        "position",
        sqlite_where=text("due_at IS NOT NULL"),
        postgresql_where=text("due_at IS NOT NULL"),
    ),
    sqlite_autoincrement=True,  # or a frozen sender could take a new entry for its own erased one
)

rate_limits = Table(
    "rate_limits",
    metadata,
    Column("name", Text, primary_key=True),
    Column("free_at", Double, nullable=False),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("turn", Text, nullable=False),
    Column("call", Text, nullable=False),
    Column("round", Integer, nullable=False),
    # The earlier approval whose card it shares.
    Column("batch", Text),
    Column("requester", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("open", Boolean, nullable=False),
    Column("version", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    # Who may vote, as a JSON list. A rule gives all of its approvals the same one, so there are few.
    Column("panel", Text, nullable=False),
    # Who may not although they are on the panel, as a JSON list: those who have voted and, usually, the requester.
    Column("excluded", Text, nullable=False),
    Column("document", JSON, nullable=False),
    # Where its cards were posted, and who has been notified. Only the adapter that draws them reads this.
    Column("cards", JSON, nullable=False),
    # Its document has a grant, with no ending on record.
    Column("holds_grant", Boolean, nullable=False, server_default=false()),
    # Prevents a second card when the gate comes back to a waiting call.
    UniqueConstraint("call", "round", name="approvals_once"),
    Index("approvals_of_conversation", "conversation", "turn"),
    Index("approvals_by_status", "status", "created_at"),
    Index("approvals_of_requester", "requester", "created_at"),
    Index("approvals_with_grant", "holds_grant", "created_at"),
)

glass_reviews = Table(
    "glass_reviews",
    metadata,
    Column("id", Serial, primary_key=True),
    # One use of break glass. It has a row for each call that it covered.
    Column("glass", Text, nullable=False),
    Column("approval", Text, nullable=False),
    Column("conversation", Text, nullable=False),
    Column("call", Text, nullable=False),
    Column("requester", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("rule", Text, nullable=False),
    Column("used_by", Text, nullable=False),
    Column("used_at", Double, nullable=False),
    # The people and user groups in whose App Home it waits.
    Column("reviewers", JSON, nullable=False),
    # What has become of the call, kept up to date for as long as its approval exists.
    Column("ending", Text, nullable=False),
    # The arguments and the reason, until `signoff forget` erases them.
    Column("details", JSON(none_as_null=True)),
    # Slack's reason for refusing the announcement, if it did.
    Column("unannounced", Text, nullable=False),
    Column("reviewed_by", Text),
    Index("glass_reviews_of_use", "glass"),
)

ledger = Table(
    "ledger",
    metadata,
    # Prevents a second run: a call has one row, and the row leaves `waiting` once.
    Column("key", Text, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("turn", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("args", JSON, nullable=False),
    Column("state", Text, nullable=False),
    Column("result", JSON, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("at", Double, nullable=False),
    # The `task` call whose subagent made this one.
    Column("parent", Text),
    # The number of the claim under which it was last started. Only that claim's result is the call's own.
    Column("fence", BigInteger),
    # A digest of the preview that shows what it changes. Only the latest calls on a resource keep it.
    Column("resource", Text),
    # A digest of the thing that it changes. Cards warn of other calls that have the same one.
    Column("affects", Text),
    # Digests of what it changes, and since when it has held them or waited for them. Without a time it does neither.
    Column("locks", JSON),
    Column("in_line_since", Double),
    # Until when it keeps its locks if it leaves no result, since its service may still be at work on it.
    Column("locked_until", Double),
    # Its place among the calls of one tool with `batch` that were proposed in one step.
    Column("series", Text),
    Column("series_number", Integer),
    # It failed, but may have done some of its work first, so running totals count it.
    Column("partial", Boolean, nullable=False, server_default=false()),
    # A digest of the running totals for which it is in `ledger_groups`; empty until one of them is next read.
    Column("grouped_for", Text, nullable=False, server_default=""),
    Index("ledger_of_conversation", "conversation", "turn"),
    Index("ledger_of_tool", "tool", "state", "at"),
    Index("ledger_by_resource", "resource"),
    Index("ledger_by_affected", "affects", "state", "at"),
    Index("ledger_in_line", "in_line_since"),
    Index("ledger_by_grouping", "tool", "grouped_for"),
)

# An index of the ledger for running totals: the calls that agree in a total's `per` arguments share a digest.
ledger_groups = Table(
    "ledger_groups",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("digest", Text, nullable=False),
    # A call that was grouped again, after an edit or a change of the file, is here more than once.
    Column("call", Text, nullable=False),
    Column("conversation", Text, nullable=False),
    Index("ledger_groups_by_digest", "digest"),
    Index("ledger_groups_of_conversation", "conversation"),
)

audit = Table(
    "audit",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("at", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("requester", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("conversation", Text, nullable=False),
    Column("call", Text, nullable=False),
    Column("approval", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Column("salt", Text, nullable=False, server_default=""),
    Index("audit_of_actor", "actor", "event"),
    Index("audit_of_call", "call"),
)

# What the bot, and the terminal chat, last started with.
starts = Table(
    "starts",
    metadata,
    Column("program", Text, primary_key=True),
    Column("file", Text, nullable=False),
    Column("rules", JSON, nullable=False),
    Column("slack_url", Text, nullable=False),
)

# How far the audit log has been delivered to each destination that `audit.push` has named.
audit_push = Table(
    "audit_push",
    metadata,
    Column("destination", Text, primary_key=True),
    Column("seq", BigInteger, nullable=False),
    # Only one replica sends at a time, which keeps the entries in order.
    Column("holder", Text, nullable=False),
    Column("leased_until", Double, nullable=False),
)

# One row. Its lock puts all audited changes in one order.
control = Table(
    "control",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("seq", BigInteger, nullable=False),
    Column("hash", Text, nullable=False),
    # JSON: see `storage.freezes`.
    Column("freezes", Text, nullable=False, server_default="{}"),
    # Where a bot last ran on this database. A copy that is found elsewhere was restored.
    Column("location", Text),
    # When a bot first ran on it. No Slack message from before then is caught up on.
    Column("listening_since", Double),
    # When it was last found to be restored, and so to lack the jobs of some messages that were answered.
    Column("restored_at", Double),
    # How far the audit log had got at the last sign of a restore. No grant from before then holds.
    Column("restore_seq", BigInteger, nullable=False, server_default="0"),
)

# How far catching up has read each Slack channel and thread.
catch_up_marks = Table(
    "catch_up_marks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("read_up_to", Double, nullable=False),
)

side_runs = Table(
    "asides",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("exchange", JSON, nullable=False),
    UniqueConstraint("conversation", "key", name="asides_once"),
)

# What the people in a conversation have yet to be told.
notices = Table(
    "notices",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("text", Text, nullable=False),
    UniqueConstraint("conversation", "key", name="notices_once"),
)
files = Table(
    "files",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("media_type", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("digest", Text, nullable=False),
    # Set while the file is waiting to be handed to the people in the conversation.
    Column("to_share", Boolean, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

notes = Table(
    "notes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("scope", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("conversation", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    # Whether the model that wrote it had been shown anything of that kind.
    Column("untrusted", Boolean, nullable=False, server_default=true()),
    Column("private", Boolean, nullable=False, server_default=false()),
    # Prevents a second note when the call that saves it is repeated after a crash.
    UniqueConstraint("key", name="notes_once"),
    Index("notes_of_scope", "scope"),
    sqlite_autoincrement=True,  # or a deleted note's number would be given to the next
)

team_records = Table(
    "team_records",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("data", JSON, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("at", Double, nullable=False),
    # Prevents a second record when a step is run again after a crash.
    UniqueConstraint("task", "conversation", "key", name="team_records_once"),
)

usage = Table(
    "usage",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("conversation", Text, nullable=False),
    Column("turn", Text, nullable=False),
    # The agent that was spoken to, then its subagents down to the one that asked: "assistant/sre".
    Column("agents", Text, nullable=False),
    Column("person", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("input_tokens", BigInteger, nullable=False),
    Column("output_tokens", BigInteger, nullable=False),
    Column("cost", Double),
    Column("estimated", Boolean, nullable=False),
    # The part of the input that came from the provider's cache, and the part of the output that was reasoning.
    Column("cached_tokens", BigInteger, nullable=False, server_default="0"),
    Column("reasoning_tokens", BigInteger, nullable=False, server_default="0"),
    Index("usage_by_time", "at"),
    Index("usage_of_turn", "conversation", "turn"),
)

# Conversations that had work ahead in a restored database. What they had begun by `at` may have been done already.
doubts = Table(
    "doubts",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("at", Double, nullable=False),
)

requests = Table(
    "requests",
    metadata,
    Column("id", Text, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("reply", JSON(none_as_null=True)),
    Column("created_at", Double, nullable=False),
    # Prevents a second turn or decision when an HTTP request is sent again.
    UniqueConstraint("key", name="requests_once"),
    Index("requests_of_conversation", "conversation"),
)

# Calls that were asked for without a model. The ledger says what came of each.
direct_calls = Table(
    "direct_calls",
    metadata,
    Column("id", Text, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("caller", Text, nullable=False),
    Column("key", Text),
    Column("digest", Text, nullable=False),
    Column("call", JSON, nullable=False),
    Column("ledger_key", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("ended_at", Double),
    # When its caller was first sent its ending. Soon after, an identical call is no longer taken for a retry.
    Column("seen_at", Double),
    # Prevents a second call when a request is sent again.
    UniqueConstraint("caller", "key", name="direct_calls_once"),
    Index("direct_calls_by_start", "caller", "created_at"),
    Index("direct_calls_by_digest", "caller", "digest", "created_at"),
    Index("direct_calls_by_end", "caller", "ended_at"),
    Index("direct_calls_of_conversation", "conversation"),
)

# A trigger's row is locked while one of its alerts is stored.
triggers = Table(
    "triggers",
    metadata,
    Column("name", Text, primary_key=True),
    # When each of the past hour's investigations began.
    Column("starts", JSON, nullable=False),
    Column("noticed_at", Double, nullable=False),
)

firings = Table(
    "firings",
    metadata,
    # Prevents a second investigation of one alert.
    Column("trigger", Text, primary_key=True),
    Column("fingerprint", Text, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("run", Text, nullable=False),
    Column("fired_at", Double, nullable=False),
    Column("resolved_at", Double),
    Column("thread", Text, nullable=False, server_default=""),
    # The run's turn, once it has begun. That turn's cards are the alert's.
    Column("turn", Text),
    # The run could only look, since another card was waiting.
    Column("ask_again", Boolean, nullable=False, server_default=false()),
    Index("firings_of_thread", "thread"),
)

alert_threads = Table(
    "alert_threads",
    metadata,
    # The run that opened it.
    Column("id", Text, primary_key=True),
    Column("trigger", Text, nullable=False),
    Column("alert_group", Text, nullable=False),
    Column("conversation", Text),
    Column("copies", Integer, nullable=False),
    # When its latest Slack messages were sent. Prevents counting one twice.
    Column("seen", JSON, nullable=False),
    Column("active_at", Double, nullable=False),
)

signed_bodies = Table(
    "signed_bodies",
    metadata,
    # Prevents acting twice on one signed webhook. Rows stay for good, as the signature does.
    Column("trigger", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    # The run that it started, if any.
    Column("run", Text),
)

oauth_tokens = Table(
    "oauth_tokens",
    metadata,
    Column("connection", Text, primary_key=True),
    Column("key_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    # Null for a login, which is kept until the next one, or `signoff logout`.
    Column("expires_at", Double),
)

schedules = Table(
    "schedules",
    metadata,
    Column("name", Text, primary_key=True),
    # The last due time that was dealt with. Prevents a second run, by another replica or after a restart.
    Column("reached", Double, nullable=False),
)

# A conversation's messages, in the batches in which they were saved. `storage.checkpoints.tables` has its checkpoints.
message_batches = Table(
    "message_batches",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("encoding", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

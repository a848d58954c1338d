"""The intervals and limits that tests and benchmarks shorten. `bot/app.py` hands each to the part that uses it."""

from dataclasses import dataclass

from agents.gate.gate import PATIENCE
from agents.models.model import RETRY_DELAYS
from storage.database import IDLE_TRANSACTION_LIMIT
from storage.jobs.inbox import LEASE_SECONDS


@dataclass(frozen=True)
class Timings:
    """Times are in seconds. Operators can't set these: what they can set is under `limits` in signoff.yaml."""

    # Jobs
    lease: float = LEASE_SECONDS
    """How long a worker keeps a conversation without renewing its claim."""
    idle_transaction: float = IDLE_TRANSACTION_LIMIT
    """How long a frozen replica keeps its locks in PostgreSQL. It must be shorter than `lease`."""
    drain: float = 25.0
    """How long running jobs get to end at shutdown. Kubernetes allows 30 by default."""
    lock_patience: float = PATIENCE
    """How long a call waits in memory for another conversation's lock, before it is queued."""
    command_late_after: float = 120.0
    """How long a slash command may wait for its thread before it asks, where the rules would let it run."""
    job_backoff: float = 1.0
    """The wait before the first retry of a job, or of a message to Slack. It doubles with each further one."""
    max_job_failures: int = 5
    """Attempts that broke, or that crashed the process, before a job is given up."""
    max_job_attempts: int = 60
    """The same, counting every attempt, such as those that met an outage: about half an hour."""

    # Approvals
    grant_expiry: float = 30.0
    """Between searches for grants that have run out, so that their cards say so. A call checks for itself."""

    # The audit log's push
    push_interval: float = 1.0
    """Between looks for new entries. After each failure it doubles."""
    push_timeout: float = 10.0
    """For one POST. Another replica takes over when half as much again has passed."""

    # Models
    model_retry_delays: tuple[float, ...] = RETRY_DELAYS
    """The wait before each retry of a model call."""

    # Socket Mode
    socket_heartbeat: float = 10.0
    """After this much silence we ping, and half as much later we give the connection up."""
    socket_grace: float = 10.0
    """How long `/readyz` still says ok while a connection is being replaced."""
    socket_outage: float = 120.0
    """After this long without a connection, events may have been lost, so we catch up."""
    reconnect_backoff: float = 0.5
    """The wait after the first failure to connect. It doubles with each further one."""
    max_reconnect_backoff: float = 15.0

    # Slack's Web API
    slack_page_size: int = 999
    """Items in one page of a listing: the most that Slack gives."""
    slack_minute: float = 60.0
    """The period in which Slack's rate limits are counted."""
    card_outcome_wait: float = 5.0
    """While updates are scarce, for how long after its approval a card waits to show the call's outcome at once."""
    stream_lifetime: float = 240.0
    """A streamed message is continued in a new one after this long. Slack ends it after about five minutes."""
    status_renewal: float = 1800.0
    """How often "processing" is set again during a turn. Slack drops it after an hour."""
    task_status_interval: float = 3.0
    """Between updates of a workflow's status message, so that one task can't use up the workspace's rate limit."""

    # Catching up on missed messages
    catch_up_delay: float = 5.0
    """The wait before a search. Events that are still on their way arrive meanwhile, and so do not count as late."""
    catch_up_retry: float = 15.0

    # Triggers
    alert_count_interval: float = 3.0
    """Between updates of a thread's count of an alert's copies."""
    alert_retry_after: float = 300.0
    """After an investigation has failed, how long until a copy of its alert can start another."""

    # The HTTP listener
    request_body_timeout: float = 10.0
    """For the body of Slack's or a webhook's request to arrive."""
    call_verdict_timeout: float = 1.0
    """How long `POST /calls` without `wait` gives a call to end or to get its card, before it replies."""
    mcp_wait: float = 45.0
    """How long `/mcp` waits for a call's end, before it replies with the call's id. Many clients give up after 60."""
    api_reply_timeout: float = 55.0
    """How long a request to the API waits for its turn before it gets 202. Many proxies give up after 60."""

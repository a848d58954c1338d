"""The one place where the parts are put together.

A large feature that few files use (traces, the team, the HTTP API) is imported by the function here that plugs it in.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from agents import langsmith
from agents.config.freeze import scopes
from agents.config.loader import Config
from agents.config.policy.build import flatten
from agents.config.policy.outline import outline
from agents.config_types.errors import ConfigError
from agents.connections.catalog import Connections, connections_of, require_key
from agents.conversations import Conversations
from agents.gate.direct import DirectCalls
from agents.gate.gate import Gate
from agents.graph.build import AgentGraphs
from agents.graph.toolbox import Definitions
from agents.graph.window_check import window_warnings
from agents.models.endpoints import endpoints_in_use
from agents.models.metering.usage import Meter
from agents.models.model import open_models
from agents.registry.previews import PreviewTools
from agents.registry.registry import open_registry
from agents.secrets import Secrets, in_url
from agents.tasks import in_background
from agents.workflows import NoWorkflows, Workflows, WorkflowStages
from approvals.clearance.clearance import Clearance
from approvals.decisions import Approvals
from approvals.decisions.kept_clicks import KeptClicks
from approvals.freeze import Freezers
from approvals.grants import upkeep
from approvals.history.rule_changes import record_start
from approvals.on_call.reviews import GlassReviews
from approvals.people import Directory
from approvals.queries import ApprovalQueries
from approvals.startup import prepare_stored_calls
from approvals.transaction import ApprovalDeps
from bot.calls.jobs import CallJobs
from bot.calls.service import Calls
from bot.handlers import job_handlers
from bot.http.api.callers import Callers
from bot.http.health import Health
from bot.http.server import listening, require_port
from bot.jobs.audit_push import pushing
from bot.jobs.background import BackgroundTasks
from bot.jobs.backpressure import AckBackpressure
from bot.jobs.escalation import EscalationJobs
from bot.jobs.periodic import repeat
from bot.jobs.retention import keep_applying_retention
from bot.jobs.worker import Worker
from bot.outbox_handlers import item_handlers
from bot.settings import Settings
from bot.slack.client.channels import resolve_channels
from bot.slack.client.directory import SlackDirectory
from bot.slack.client.files import Files
from bot.slack.client.rate_budget import RateBudget
from bot.slack.client.sharing import Sharing
from bot.slack.client.web_api import open_api
from bot.slack.client.workspace import Workspace
from bot.slack.commands.reader import CommandReader
from bot.slack.commands.results import show_result
from bot.slack.commands.runs import CommandRuns
from bot.slack.home.freezing import freeze_section
from bot.slack.home.glass_reviews import glass_section
from bot.slack.home.grants import grants_section
from bot.slack.home.publish import Home
from bot.slack.incoming.intake import Intake
from bot.slack.jobs.frontend import ThreadViews
from bot.slack.listeners.actions import Actions
from bot.slack.listeners.app import bolt_app
from bot.slack.listeners.catch_up import CatchUp
from bot.slack.listeners.events import Events
from bot.slack.listeners.http_mode import events_route
from bot.slack.listeners.slash import SlashCommands
from bot.slack.listeners.socket_mode import SocketMode
from bot.slack.outbox.approvals.card_sync import CardSync
from bot.slack.outbox.approvals.copies import CardCopies
from bot.slack.outbox.approvals.restore_check import check_cards
from bot.slack.outbox.sender import FLUSH_SECONDS, Sender
from bot.telemetry.metrics import Metrics
from bot.telemetry.observer import Observer
from bot.telemetry.trace_settings import TraceSettings
from bot.timings import Timings
from bot.triggers.alerts import Alerts
from bot.triggers.posts import Posts
from bot.triggers.scheduler import Scheduler
from bot.triggers.webhooks.route import Webhooks
from storage.audit.starts import Start
from storage.database import Database
from storage.jobs.inbox import Inbox
from storage.jobs.message_jobs import MessageJobs
from storage.maintenance import restoring
from storage.migrations import open_database
from storage.outbox.outbox import Outbox
from storage.triggers.firings import Firings
from storage.triggers.schedules import Schedules

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Core:
    """Everything but Slack."""

    conversations: Conversations
    direct_calls: DirectCalls
    approvals: Approvals
    queries: ApprovalQueries
    metrics: Metrics
    deps: ApprovalDeps
    calls: Calls


@dataclass(frozen=True)
class Bot:
    worker: Worker
    working: asyncio.Task[None]
    """Ends only if the worker breaks."""
    address: str | None
    """The HTTP listener's, if there is one."""


def all_secrets(settings: Settings, config: Config) -> Secrets:
    logins = [*in_url(settings.database_url), *in_url(settings.llm_base_url or "")]
    return config.secrets.plus([*settings.secrets, *logins])


def _traces(settings: Settings, secrets: Secrets) -> AbstractAsyncContextManager[None]:
    if (wanted := TraceSettings.of(settings.otel)) is None:
        return nullcontext()
    try:
        from bot.telemetry.traces import recording
    except ValueError as error:  # the SDK reads its limits as it is imported
        raise ConfigError(str(error)) from None
    return recording(wanted, secrets)


def _workflows(config: Config) -> tuple[WorkflowStages, Callable[..., Workflows]]:
    if not config.file.teams:
        return NoWorkflows(), lambda *_: NoWorkflows()
    from agents.team.workflow import Teams, TeamStages

    return TeamStages(config), Teams


def _api_routes(config: Config, secrets: Secrets, core: Core, timings: Timings) -> list[web.RouteDef]:
    if not config.file.api.callers:
        return []
    from bot.http.api import call_routes, openapi, routes
    from bot.http.mcp.route import McpApi

    return [
        *routes.Api(config, secrets, core.deps.database, core.approvals, timings).routes(),
        *call_routes.CallsApi(Callers(config), secrets, core.calls, timings).routes(),
        *McpApi(config, secrets, core.calls, timings).routes(),
        openapi.route(),
    ]


def start_of(settings: Settings, config: Config, slack_url: str = "") -> Start:
    return Start(config.policy.file_hash, outline(config.file, all_secrets(settings, config)), slack_url)


@asynccontextmanager
async def open_core(
    settings: Settings,
    config: Config,
    database: Database,
    directory: Directory,
    model_retry_delays: tuple[float, ...] = Timings.model_retry_delays,
    lock_patience: float = Timings.lock_patience,
    connections: Connections | None = None,
    inbox: Inbox | None = None,
) -> AsyncIterator[Core]:
    langsmith.switch_off()
    require_key(config, settings.signoff_secret_key)
    connections = connections or connections_of(config, database, settings.signoff_secret_key)
    secrets, metrics = all_secrets(settings, config), Metrics(config, database)
    observer, meter = Observer(config, metrics), Meter(config.file.budgets, database, metrics.count_use)
    async with (
        _traces(settings, secrets),
        open_models(endpoints_in_use(config, settings.models), secrets, meter, model_retry_delays) as models,
        open_registry(config, connections=connections) as registry,
    ):
        stages, make_workflows = _workflows(config)
        definitions = Definitions(registry, config, stages)
        deps = ApprovalDeps(
            database, config.policy, directory, definitions, secrets.mask, observe=observer.audited, inbox=inbox
        )
        approvals = Approvals(deps)
        gate = Gate(Clearance(deps), PreviewTools(registry, config.previews), secrets, lock_patience)
        workflows = make_workflows(config, models, registry, gate, database, approvals)
        catalog = AgentGraphs(config, models, registry, gate, database, meter, workflows, approvals)
        for warning in await window_warnings(config, models, registry):
            log.warning("%s", warning)
        direct_calls = DirectCalls(gate, approvals, catalog.find_tool)
        conversations = Conversations(catalog, direct_calls, deps, observer.turn_ended)
        yield Core(
            conversations, direct_calls, approvals, ApprovalQueries(deps), metrics, deps, Calls(config, registry, deps)
        )


@asynccontextmanager
async def running_bot(
    settings: Settings, config: Config, timings: Timings, connections: Connections | None = None
) -> AsyncIterator[Bot]:
    """Connected and working while inside. Raises ConfigError or DatabaseSetupError for what the operator must fix.

    `connections` is for a bot whose own database does not hold the logins.
    """
    settings.require_slack()
    endpoints_in_use(config, settings.models)
    require_port(config.file, settings.listening_port)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        database = await enter(open_database(settings.database_url, idle_limit=timings.idle_transaction))
        stack.enter_context(database.sole_worker())
        await database.sync_clock()
        if restored := await restoring.notice(database):
            log.warning("%s The unfinished work of %s conversation(s) changes nothing until people agree", *restored)
        inbox, outbox = Inbox(database, lease=timings.lease), Outbox(database)
        await outbox.recover()
        if database.is_sqlite:
            await inbox.recover()

        api = await enter(open_api(settings, timings.slack_page_size))
        me = await api.identify()
        await check_cards(api, database)
        config = await resolve_channels(api, config)
        sharing = Sharing(api, config.file.channels)
        api.guard = sharing.guard
        directory = SlackDirectory(api, me)
        core = await enter(
            open_core(
                settings,
                config,
                database,
                directory,
                timings.model_retry_delays,
                timings.lock_patience,
                connections,
                inbox,
            )
        )
        await record_start(database, start_of(settings, config, me.url))
        await prepare_stored_calls(core.deps)
        await enter(pushing(config.file.audit.push, database, timings))  # it stops after the worker
        background = BackgroundTasks()
        stack.push_async_callback(background.close)
        budget = RateBudget(database, timings.slack_minute)
        slack = Workspace(api, me, directory, Files(api), budget, background, outbox, timings)
        secrets = all_secrets(settings, config)
        intake = Intake(slack, config, secrets, inbox, core.conversations)
        message_jobs = MessageJobs(database, inbox)
        firings = Firings(database)
        reader = CommandReader(config, core.calls, directory)
        commands = CommandRuns(reader, core.calls, outbox)
        slash = SlashCommands(api, sharing, reader, core.calls, inbox, message_jobs, config.file.limits, secrets)
        events = Events(slack, inbox, message_jobs, config, secrets, core.conversations.workflows, commands)
        alerts = Alerts(me, config.file.triggers, firings, secrets, timings)
        catch_up = CatchUp(slack, events, alerts, sharing, database, inbox, config.file.limits.catch_up)
        reviews = GlassReviews(core.deps)
        freezers = Freezers(core.deps, flatten(config.file.freeze.who, config.file.groups), scopes(config))
        home = Home(
            api,
            directory,
            core.queries,
            background,
            sections=[
                *([partial(freeze_section, freezers)] if config.file.freeze.who else []),
                partial(glass_section, reviews),
                partial(grants_section, core.deps),
            ],
        )
        kept = KeptClicks(core.deps, timings.job_backoff)
        actions = Actions(api, core.approvals, kept, core.queries, reviews, freezers, outbox, home, background)
        backpressure = AckBackpressure()
        app = bolt_app(api, me, events, catch_up, alerts, actions, slash, home, backpressure, sharing)

        app_token = settings.slack_app_token
        socket = SocketMode(app, api, app_token.get_secret_value(), catch_up.request, timings) if app_token else None
        health = Health(database, socket.is_up if socket else lambda: True)
        stack.push_async_callback(health.close)
        stack.push_async_callback(core.metrics.close)
        routes = health.routes() + core.metrics.routes()
        routes += Webhooks(config.file.triggers, firings, secrets, sharing, timings).routes()
        routes += _api_routes(config, secrets, core, timings)
        if settings.http_mode and settings.slack_signing_secret:
            routes.append(
                events_route(app, settings.slack_signing_secret.get_secret_value(), timings.request_body_timeout)
            )
        # It opens before the worker and closes after it: a taken port starts no job, and probes see the draining.
        port = settings.listening_port
        address = None if port is None else await enter(listening(settings.host, port, routes))
        stack.callback(core.calls.end_waits)  # after the worker has stopped, so that the last results are sent

        posts = Posts(config.file, outbox, inbox, firings)
        cards, copies = CardSync(database, core.approvals), CardCopies(core.deps, core.approvals)
        senders = item_handlers(core.deps, core.approvals, cards, copies, posts, commands)
        sender = Sender(slack, senders, backpressure, lease=timings.lease, first_delay=timings.job_backoff)
        # It starts before the worker and stops after it, so that the last jobs' answers are sent.
        await enter(sender.running(min(timings.drain, FLUSH_SECONDS)))
        views = ThreadViews(slack, inbox, core.conversations, core.approvals)
        handlers = job_handlers(
            config.file,
            database,
            inbox,
            core.conversations,
            core.approvals,
            kept,
            slack,
            sharing,
            intake,
            views,
            posts,
            EscalationJobs(core.deps, core.direct_calls),
            CallJobs(core.calls, core.direct_calls, core.deps, partial(show_result, outbox)),
            commands,
        )
        worker = Worker(
            inbox,
            handlers,
            timings,
            backpressure=backpressure,
            capacity=config.file.limits.turns,
        )
        working = await enter(in_background(worker.run()))
        stack.push_async_callback(_drain, worker, working, timings.drain)
        await enter(in_background(keep_applying_retention(config, database)))
        await enter(
            in_background(
                repeat("The search for expired grants", partial(upkeep.sweep, core.deps), timings.grant_expiry)
            )
        )
        await enter(in_background(Scheduler(config.file.schedules, Schedules(database)).run()))

        if socket:
            await enter(socket.connected())
        await enter(catch_up.running())
        stack.callback(health.drain)
        stack.callback(worker.drain)  # first of all, as closing the rest takes a while
        if address:
            log.info("Listening on %s", address)
        log.info("Connected to Slack as %s", me.user)
        yield Bot(worker, working, address)


async def _drain(worker: Worker, working: asyncio.Task[None], seconds: float) -> None:
    """Gives running jobs time to end before the worker is cancelled. The next process takes up those that don't."""
    worker.drain()
    await asyncio.wait([working], timeout=seconds)

"""Serves the page: its files, its live updates and its actions."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import urlencode

from aiohttp import web
from pydantic import ValidationError

from bot.demo.fake_slack import Person, Refused, Sandbox
from bot.demo.fake_slack.seed_users import ALICE, SUPPORT
from bot.demo.fake_slack.web_api.transfers import as_attachment
from bot.demo.web.access import Access
from bot.demo.web.actions import ACTIONS
from bot.demo.web.guard import protect
from bot.demo.web.panels import Panel, read_panel
from bot.demo.web.picker import Picker
from bot.demo.web.screen import screen
from bot.demo.web.webhooks import Webhook, WebhookSender

_STATIC = Path(__file__).parent / "static"
_FRAME_SECONDS = 0.03
_PANEL_SECONDS = 0.5
_ACTION_BYTES = 35 * 2**20  # 25 MB of files, in base 64


@dataclass(frozen=True)
class Suggestion:
    """A slash command or a message, sent with one click as `user`. A message outside a DM gets the bot's mention."""

    text: str
    channel: str = SUPPORT
    user: str = ALICE
    hint: str = ""
    app: str = ""
    """The name of another app, such as a monitor, which posts the text as it is in place of `user`."""
    webhook: Webhook | None = None
    """What that app sends to the bot, in place of posting the text."""
    guide: str = ""
    """What to do next. It is shown above the conversation once the message is sent."""


@dataclass(frozen=True)
class Page:
    """Pass one to `Sandbox` to have it served at `/`. The label says which model is answering."""

    label: str = ""
    suggestions: Sequence[Suggestion] = ()
    panels: Sequence[Panel] = ()
    channel: str = SUPPORT
    """The channel in which the page opens."""
    picker: Picker | None = None
    access: Access = field(default_factory=Access)
    actors: Sequence[str] = ()
    """The ids of the people whom the page offers to act as. Empty for everyone."""
    webhooks: WebhookSender = field(default_factory=WebhookSender)

    def mount(self, app: web.Application, sandbox: Sandbox) -> None:
        routes = _Routes(self, sandbox)
        protect(app)
        app.router.add_static("/static", _STATIC)  # the same for everyone, so it needs no token
        private = [
            web.get("/", routes.index),
            web.get(r"/archives/{channel}/p{seconds:\d+}{microseconds:\d{6}}", routes.permalink),
            web.get("/files/{file}", routes.download),
            web.get("/page/live", routes.live),
            *([web.post("/page/pick", self.picker.pick)] if self.picker else []),
            web.post(r"/page/webhook/{suggestion:\d{1,3}}", routes.send_webhook),
            web.post("/page/{action}", routes.act),
        ]
        app.add_routes(web.route(each.method, each.path, self.access.required(each.handler)) for each in private)


class _Routes:
    def __init__(self, page: Page, sandbox: Sandbox) -> None:
        self._page = page
        self._sandbox = sandbox
        self._workspace = sandbox.workspace

    async def index(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "index.html")

    async def permalink(self, request: web.Request) -> web.Response:
        thread = request.query.get("thread_ts") or "{seconds}.{microseconds}".format_map(request.match_info)
        place = urlencode({"channel": request.match_info["channel"], "thread": thread})
        raise web.HTTPFound(f"{self._page.access.address('')}&{place}")

    async def download(self, request: web.Request) -> web.Response:
        file = self._sandbox.files.stored.get(request.match_info["file"])
        person = self._workspace.people.get(request.query.get("user", ""))
        if not (file and file.channel and person and self._workspace.channels[file.channel].includes(person)):
            raise web.HTTPNotFound(text="That file is not there, or not for you.")
        return as_attachment(file)

    async def act(self, request: web.Request) -> web.Response:
        if not (kind := ACTIONS.get(request.match_info["action"])):
            raise web.HTTPNotFound
        try:
            action = kind.model_validate_json(await request.clone(client_max_size=_ACTION_BYTES).read())
        except ValidationError as error:
            problems = [": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors()]
            raise web.HTTPBadRequest(text="; ".join(problems)) from None
        try:
            return web.json_response(await action.perform(self._sandbox))
        except Refused as refusal:
            raise web.HTTPConflict(text=str(refusal)) from None

    async def send_webhook(self, request: web.Request) -> web.Response:
        """Sends the webhook of the suggestion with this index. The page can send no other."""
        suggestion = dict(enumerate(self._page.suggestions)).get(int(request.match_info["suggestion"]))
        if not (suggestion and suggestion.webhook):
            raise web.HTTPNotFound
        try:
            thread = await self._page.webhooks.send(suggestion.webhook, self._workspace, suggestion.channel)
        except Refused as refusal:
            raise web.HTTPConflict(text=str(refusal)) from None
        return web.json_response({"thread": thread})

    async def live(self, request: web.Request) -> web.WebSocketResponse:
        """Sends one person's whole screen whenever it may have changed. An unknown person gets Alice's."""
        people = self._workspace.people
        person = people.get(request.query.get("user", ""), people[ALICE])
        socket = web.WebSocketResponse(timeout=1)
        await socket.prepare(request)
        try:
            async with asyncio.TaskGroup() as group:
                feeds = list(map(group.create_task, (self._feed_screen(socket, person), self._feed_panels(socket))))
                async for _ in socket:
                    pass
                for feed in feeds:
                    feed.cancel()
        except* ConnectionError:
            pass  # the tab was closed in the middle of an update
        return socket

    async def _feed_screen(self, socket: web.WebSocketResponse, person: Person) -> None:
        page = self._page
        fixed = {
            "label": page.label,
            "suggestions": [asdict(each) for each in page.suggestions],
            "actors": list(page.actors),
            "firstChannel": page.channel,
            "picker": page.picker and page.picker.shown(),
        }
        with self._workspace.watching() as changed:
            while True:
                changed.clear()
                is_online = await self._sandbox.event_delivery.listeners() > 0
                await socket.send_json({**fixed, **screen(self._sandbox, person), "botIsOnline": is_online})
                await asyncio.sleep(_FRAME_SECONDS)  # a burst of changes becomes one update
                await changed.wait()

    async def _feed_panels(self, socket: web.WebSocketResponse) -> None:
        shown = None
        while self._page.panels:
            panels = await asyncio.gather(*map(read_panel, self._page.panels))
            if panels != shown:
                await socket.send_json({"panels": panels})
                shown = panels
            await asyncio.sleep(_PANEL_SECONDS)

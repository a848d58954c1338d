"""The requests by which the page acts for a person."""

import asyncio
import re
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from bot.demo.fake_slack import Refused, Sandbox, Upload, View
from bot.demo.fake_slack.messages.forms import Entry
from bot.demo.fake_slack.messages.text import buttons
from bot.demo.fake_slack.workspace import BOT_USER, Json

SLASH_COMMAND = re.compile(r"/[\w-]+(?:\s|$)")
_THREAD_WITHIN = 3.0
"""Seconds for which the page waits for a slash command's message, so as to open its thread."""


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid")

    user: str

    async def perform(self, sandbox: Sandbox) -> Json:
        """Carries out the person's action. Raises `Refused` with words for the person."""
        raise NotImplementedError


class Attached(BaseModel):
    name: Annotated[str, Field(min_length=1, max_length=255)]
    content: Base64Bytes
    mimetype: str = ""


class Say(Action):
    channel: str
    text: str
    thread: str | None = None
    files: list[Attached] = []

    async def perform(self, sandbox: Sandbox) -> Json:
        if SLASH_COMMAND.match(self.text):
            thread = await self._command(sandbox)
            return {"thread": thread, "isForBot": thread is not None}
        files = [Upload(file.name, file.content, file.mimetype) for file in self.files]
        message, _ = sandbox.people.say(self.user, self.channel, self.text, self.thread, files=files)
        is_for_bot = BOT_USER in message.pings or sandbox.workspace.channels[self.channel].kind == "im"
        return {"thread": message.root_ts, "isForBot": is_for_bot}

    async def _command(self, sandbox: Sandbox) -> str | None:
        """Gives the ts of the message that the bot posts for it. None if it answers privately or with a form."""
        if self.files:
            raise Refused("A slash command can't have files.")
        workspace = sandbox.workspace
        since, forms = workspace.next_ts(), len(workspace.views)
        await sandbox.people.command(self.user, self.channel, self.text, self.thread)
        if len(workspace.views) > forms or any(note.ts > since for note in workspace.ephemerals):
            return None
        with suppress(TimeoutError):
            async with asyncio.timeout(_THREAD_WITHIN):
                posted = await workspace.first_from_bot(
                    self.channel, lambda each: each.ts > since and self.user in each.pings
                )
                return posted.ts
        return None


class PostAsApp(Action):
    app: Annotated[str, Field(min_length=1, max_length=80)]
    channel: str
    text: str

    async def perform(self, sandbox: Sandbox) -> Json:
        message, _ = sandbox.other_apps.post(self.channel, self.text, app=self.app)
        return {"thread": message.ts}


class Stop(Action):
    channel: str
    thread: str

    async def perform(self, sandbox: Sandbox) -> Json:
        sandbox.people.press_stop(self.user, self.channel, self.thread)
        return {}


class OpenApp(Action):
    tab: Literal["home", "messages"]

    async def perform(self, sandbox: Sandbox) -> Json:
        sandbox.people.open_app(self.user, self.tab)
        return {}


class Click(Action):
    channel: str
    ts: str
    block_id: str
    action_id: str

    async def perform(self, sandbox: Sandbox) -> Json:
        workspace = sandbox.workspace
        message = workspace.message(self.channel, self.ts) or workspace.ephemeral(self.channel, self.ts)
        if not message:
            raise Refused("That message is not there any more.")
        await sandbox.people.click(self.user, message, _button(message.blocks, self.block_id, self.action_id))
        return {}


class ViewAction(Action):
    view: str

    def own_view(self, sandbox: Sandbox) -> View:
        view = sandbox.workspace.view(self.view)
        if not view or view.user != self.user:
            raise Refused("That form is not open for you.")
        return view


class ClickInView(ViewAction):
    block_id: str
    action_id: str

    async def perform(self, sandbox: Sandbox) -> Json:
        view = self.own_view(sandbox)
        await sandbox.people.click_in_view(view, _button(view.body["blocks"], self.block_id, self.action_id))
        return {}


class Submit(ViewAction):
    entries: dict[str, Entry]

    async def perform(self, sandbox: Sandbox) -> Json:
        return {"errors": await sandbox.people.submit(self.own_view(sandbox), self.entries)}


class Close(ViewAction):
    async def perform(self, sandbox: Sandbox) -> Json:
        await sandbox.people.close(self.own_view(sandbox))
        return {}


ACTIONS: dict[str, type[Action]] = {
    "say": Say,
    "post-as-app": PostAsApp,
    "stop": Stop,
    "open-app": OpenApp,
    "click": Click,
    "click-in-view": ClickInView,
    "submit": Submit,
    "close": Close,
}


def _button(blocks: list[Json], block_id: str, action_id: str) -> Json:
    for button in buttons(blocks):
        if (button["block_id"], button["action_id"]) == (block_id, action_id):
            return button
    raise Refused("That button is not there any more.")

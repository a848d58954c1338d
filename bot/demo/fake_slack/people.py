"""What people do in Slack's client: type, edit, click and fill in forms. The page and the tests both act through it."""

import copy
from collections.abc import Mapping, Sequence
from typing import Literal

from bot.demo.fake_slack import slash_commands
from bot.demo.fake_slack.content import Upload
from bot.demo.fake_slack.errors import ApiError, Refused
from bot.demo.fake_slack.installation import Installation
from bot.demo.fake_slack.messages import forms, text
from bot.demo.fake_slack.messages.attachments import numbered
from bot.demo.fake_slack.messages.limits import POSTED_TEXT
from bot.demo.fake_slack.messages.payloads import interaction_json, message_json, view_json
from bot.demo.fake_slack.transport.events import Deliveries
from bot.demo.fake_slack.web_api.methods.views import replace_view
from bot.demo.fake_slack.workspace import Json, Message, Person, View

FILES_IN_A_MESSAGE = 10


class People:
    """Each action raises `Refused` where Slack would not let the person do it, or would show them an error."""

    def __init__(self, app: Installation) -> None:
        self._app = app
        self._workspace = app.workspace

    def say(
        self,
        user: str,
        channel: str,
        typed: str,
        thread_ts: str | None = None,
        *,
        files: Sequence[Upload] = (),
        attachments: Sequence[Json] = (),
    ) -> tuple[Message, Deliveries]:
        """Sends a person's message. One with files or attachments needs no text."""
        self._member(user, channel)
        root_ts = self._workspace.root_of(channel, thread_ts)
        if len(files) > FILES_IN_A_MESSAGE:
            raise Refused(f"A message can have up to {FILES_IN_A_MESSAGE} files.")
        message = Message(channel, self._workspace.next_ts(), user, "", thread_ts=root_ts)
        if typed.strip() or not (files or attachments):
            self._write(message, typed)
        message.files = [self._app.files.share(user, upload, channel) for upload in files]
        message.attachments = numbered(attachments)
        self._workspace.add_message(message)
        return message, self._app.events.posted(message)

    async def command(self, user: str, channel: str, typed: str, thread_ts: str | None = None) -> Json:
        """Types a slash command, such as `/signoff refund 7 20`. Returns its payload once the app has acknowledged."""
        person = self._member(user, channel)
        if thread_ts:
            raise Refused(f"{typed.split()[0]} is not supported in threads. Sorry!")
        return await slash_commands.send(self._app, person, self._workspace.channels[channel], typed)

    def edit(self, message: Message, typed: str) -> Deliveries:
        previous = message_json(message, self._workspace)
        self._write(message, typed)
        message.edited_ts = self._workspace.next_ts()
        self._workspace.changed()
        return self._app.events.edited(message, previous)

    def delete(self, message: Message) -> Deliveries:
        """Deletes a message. One that has replies leaves a tombstone, which Slack reports as a change."""
        if not self._workspace.replies(message.channel, message.ts):
            self._workspace.remove_message(message)
            return self._app.events.deleted(message)
        previous = message_json(message, self._workspace)
        message.is_tombstone, message.text = True, "This message was deleted."
        message.blocks, message.attachments, message.files = [], [], []
        self._workspace.changed()
        return self._app.events.edited(message, previous)

    def can_stop(self, channel: str, root_ts: str) -> bool:
        """Whether the thread shows Slack's own Stop button."""
        is_working = self._workspace.status(channel, root_ts) == "processing"
        return is_working and self._app.events.is_subscribed("agent_session_stopped")

    def press_stop(self, user: str, channel: str, root_ts: str) -> Deliveries:
        """Presses Slack's Stop button, which ends the streams. The status stays as it is until the app changes it."""
        self._member(user, channel)
        if not self.can_stop(channel, root_ts):
            raise Refused("There is nothing to stop in this thread.")
        streams = self._app.activity.end_streams(channel, root_ts, "stopped_by_user")
        return self._app.events.session_stopped(channel, root_ts, user, streams)

    def open_app(self, user: str, tab: Literal["home", "messages"]) -> Deliveries:
        self._person(user)
        if tab == "home" and not self._app.features.home_tab:
            raise Refused("This app has no Home tab.")
        return self._app.events.home_opened(user, tab)

    async def click(self, user: str, message: Message, button: Json) -> str:
        """Press one of `text.buttons(message.blocks)`; the message may be an outdated copy. Returns the trigger id."""
        person = self._member(user, message.channel)
        if message.only_for not in (None, user):
            raise Refused(f"{person.name} cannot see that message.")
        if not message.is_from_bot:
            raise Refused("That button belongs to another app, which is not running here.")
        container = {
            "type": "message",
            "message_ts": message.ts,
            "channel_id": message.channel,
            "is_ephemeral": bool(message.only_for),
        }
        response_key = self._app.grants.new_response(user, copy.copy(message))
        source: Json = {
            "container": container | ({"thread_ts": message.thread_ts} if message.thread_ts else {}),
            "channel": {"id": message.channel, "name": self._workspace.channels[message.channel].name},
            "response_url": f"{self._workspace.url}/respond/{response_key}",
            "state": {"values": {}},
        }
        if not message.only_for:
            source["message"] = message_json(message, self._workspace)
        return await self._press(person, button, source)

    async def click_in_view(self, view: View, button: Json) -> str:
        source = {"container": {"type": "view", "view_id": view.id}, "view": view_json(view, self._workspace)}
        return await self._press(self._viewer(view), button, source)

    async def submit(self, view: View, entries: Mapping[str, forms.Entry]) -> dict[str, str]:
        """Returns the errors shown at the fields, by `block_id`: Slack's own, or else the app's."""
        person = self._viewer(view)
        if "submit" not in view.body:
            raise Refused("This form has no submit button.")
        values, errors = forms.fill(view, entries)
        if errors:
            return errors
        payload = interaction_json(
            "view_submission",
            person,
            view=view_json(view, self._workspace, values),
            trigger_id=self._app.grants.new_trigger(person.id),
            response_urls=[],
        )
        return self._obey(view, await self._interact(payload))

    async def close(self, view: View) -> None:
        person = self._viewer(view)
        if view.body["type"] == "home":
            raise Refused("A Home tab cannot be closed.")
        self._dismiss(view)
        if view.body.get("notify_on_close"):
            payload = interaction_json("view_closed", person, view=view_json(view, self._workspace), is_cleared=False)
            await self._app.event_delivery.send_interaction(payload)

    def _write(self, message: Message, typed: str) -> None:
        if not typed.strip() or len(typed) > POSTED_TEXT:
            raise Refused(f"A message must have between 1 and {POSTED_TEXT:,} characters.")
        message.text = text.encode_typed(typed, self._workspace)
        message.blocks = text.typed_blocks(message.text)
        message.pings |= text.pings(message.text, [], self._workspace)

    async def _press(self, person: Person, button: Json, source: Json) -> str:
        if person.id not in button.get("visible_to_user_ids", [person.id]):
            raise Refused(f"{person.name} cannot see that button.")
        action: Json = {
            key: button[key] for key in ("type", "action_id", "block_id", "text", "value", "style") if key in button
        }
        action["action_ts"] = self._workspace.next_ts()
        trigger_id = self._app.grants.new_trigger(person.id)
        await self._interact(
            interaction_json("block_actions", person, actions=[action], trigger_id=trigger_id, **source)
        )
        return trigger_id

    async def _interact(self, payload: Json) -> Json:
        ack = await self._app.event_delivery.send_interaction(payload)
        if ack is None:
            raise Refused("The app did not respond in time.")
        return ack

    def _obey(self, view: View, ack: Json) -> dict[str, str]:
        match ack:
            case {"response_action": "errors", "errors": dict(errors)} if _fit(errors, view):
                return errors
            case {"response_action": "update", "view": body}:
                try:
                    replace_view(self._workspace, view, body)
                except ApiError as error:
                    raise Refused(f"The app answered with a form that Slack refuses: {error}") from None
            case _ if not ack or ack.get("response_action") == "clear":
                self._dismiss(view)
            case _:
                raise Refused(f"The app's answer does not fit this form: {ack}")
        return {}

    def _dismiss(self, view: View) -> None:
        view.is_open = False
        self._workspace.changed()

    def _viewer(self, view: View) -> Person:
        if not view.is_open:
            raise Refused("This form is closed.")
        return self._workspace.people[view.user]

    def _person(self, user: str) -> Person:
        person = self._workspace.people.get(user)
        if not person or person.is_bot:
            raise Refused(f"There is no person {user}.")
        return person

    def _member(self, user: str, channel_id: str) -> Person:
        person, channel = self._person(user), self._workspace.channels.get(channel_id)
        if not channel:
            raise Refused(f"There is no channel {channel_id}.")
        if not channel.includes(person):
            place = "that DM" if channel.kind in ("im", "mpim") else f"#{channel.name}"
            raise Refused(f"{person.name} is not in {place}.")
        return person


def _fit(errors: Json, view: View) -> bool:
    """Whether Slack can show these errors, which it does only as text under an input."""
    inputs = forms.inputs(view)
    return bool(errors) and all(key in inputs and isinstance(error, str) and error for key, error in errors.items())

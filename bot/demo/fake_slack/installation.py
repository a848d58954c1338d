"""The app as installed in the workspace: all that an API call or a person's action can reach."""

from collections.abc import Collection

from bot.demo.fake_slack.access.grants import Grants
from bot.demo.fake_slack.access.scopes import Scopes
from bot.demo.fake_slack.activity import Activity
from bot.demo.fake_slack.files import Files
from bot.demo.fake_slack.options import Features, Timing
from bot.demo.fake_slack.transport.event_delivery import EventDelivery
from bot.demo.fake_slack.transport.events import Events
from bot.demo.fake_slack.transport.sockets import Sockets
from bot.demo.fake_slack.workspace import Workspace


class Installation:
    def __init__(
        self,
        workspace: Workspace,
        timing: Timing,
        features: Features,
        scopes: Collection[str] | None,
        events: Collection[str] | None,
    ) -> None:
        self.workspace = workspace
        self.features = features
        self.scopes = Scopes(scopes)
        self.sockets = Sockets(workspace)
        self.event_delivery = EventDelivery(self.sockets, timing)
        self.events = Events(workspace, self.event_delivery, self.scopes, features, events)
        self.grants = Grants(timing)
        self.activity = Activity(workspace, timing)
        self.files = Files(workspace)

"""A stand-in for Slack's servers, on loopback: the Web API, events, files, and people who type and click."""

from bot.demo.fake_slack.content import Upload
from bot.demo.fake_slack.errors import Refused
from bot.demo.fake_slack.options import Features, Timing
from bot.demo.fake_slack.server import Sandbox
from bot.demo.fake_slack.workspace import Channel, Group, Message, Person, View, Workspace

__all__ = [
    "Channel",
    "Features",
    "Group",
    "Message",
    "Person",
    "Refused",
    "Sandbox",
    "Timing",
    "Upload",
    "View",
    "Workspace",
]

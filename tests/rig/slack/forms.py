"""Draws an approval's edit form and fills it in, with no bot."""

from approvals.decisions.outlook import EditOutlook
from approvals.rules.rule import Rule
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Revise
from bot.demo.fake_slack.messages.forms import fill
from bot.demo.fake_slack.workspace import View
from bot.slack.forms import edit_form as forms
from tests.rig.slack.drawing import REQUESTER, checked_view


def edit_form(request, policy=None, *, frozen=False):
    policy = policy or ToolPolicy(rules=(Rule(None, request.terms),))
    return forms.edit_form(request, EditOutlook.of(request, REQUESTER, policy, frozen=frozen))


def unchanged(request):
    return Revise(approval="a1", revision=1, digest=request.digest, values={})


def inputs(request):
    blocks = checked_view(edit_form(request))["blocks"]
    return {block["block_id"]: block for block in blocks if block["type"] == "input"}


def submitted(form, **entries):
    """The view as Slack sends it back, and what its client would have complained of."""
    body = checked_view(form)
    state, complaints = fill(View("V1", REQUESTER, "trigger", body, "hash"), entries)
    return body | {"state": {"values": state}}, complaints


def edited(request, **entries):
    view, _ = submitted(edit_form(request), **entries)
    return forms.read_edit(request, view)

"""A file with no agents, whose tools two programs call: the shared `ci`, and Alice's `laptop`."""

from bot.demo.fake_slack.seed_users import APPROVALS
from tests.rig.bot import shop_file
from tests.rig.clients.api import Client
from tests.rig.slack.workspace import ALICE

CI_TOKEN, LAPTOP_TOKEN = "c" * 32, "l" * 32
FINANCE = f"rules: [{{then: ask, approvers: [finance], post_in: {APPROVALS}}}]"
ALLOW = "rules: [{then: allow}]"


def calls_file(top="", *, refund=FINANCE, deploy=ALLOW, person=ALICE):
    callers = f"""api:
  callers:
    ci: {{token: {CI_TOKEN}, tools: [lookup_order, refund, deploy], trusted_args: true}}
    laptop: {{token: {LAPTOP_TOKEN}, tools: [refund], on_behalf_of: {person}}}
"""
    return shop_file(refund=refund, deploy=deploy).partition("agents:")[0] + callers + top


def without_a_model(bot):
    """Prepares the bot's environment, and gives the clients of `ci` and `laptop`."""
    bot.environment |= {"PORT": "0", "OPENAI_API_KEY": "", "LLM_BASE_URL": ""}
    return Client(bot, CI_TOKEN), Client(bot, LAPTOP_TOKEN)

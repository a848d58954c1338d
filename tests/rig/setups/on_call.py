"""A file whose `restart` waits for the on-call person, for the scenarios of escalation and break glass."""

FILE = """
groups:
  oncall: ["@oncall"]
  secondary: [U0FIN00001]
  leads: [U0FIN00002]
  sre: [U0ALICE001, U0BOB00001]
tools:
  restart:
    description: Restart a service.
    args: {service: {type: string}}
    http: {method: POST, url: "${SERVICE_URL}/restart"}
    RESTART
    rules: [FIRST {then: ask, approvers: [oncall], RULE}]
  page:
    description: Page the leads.
    args: {summary: {type: string}}
    http: {method: POST, url: "${SERVICE_URL}/page"}
    PAGE
agents: {assistant: {tools: [restart]}}
"""


def on_call_file(rule, *, first="", restart="", page="", top=""):
    """`rule` has more keys for the rule that asks, and `first` is a rule before it."""
    file = FILE.replace("RULE", rule).replace("FIRST", first and f"{first},")
    return file.replace("RESTART", restart).replace("PAGE", page) + top


def sent_to(service, path):
    return [request.json for request in service.requests if request.path == path]

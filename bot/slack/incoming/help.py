"""The answer to "help": what the bot can do here, and what needs approval. Made from signoff.yaml, with no model."""

from collections.abc import Iterator

from agents.config.loader import Config
from agents.config_types.values import format_duration
from approvals.rules.policy import DEFAULTS, DM
from approvals.rules.rule import Allow, Deny, Verdict
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Place, Terms
from bot.display.wording.command_text import purpose, usage
from bot.slack.incoming.message import BANG
from bot.slack.incoming.routing import Route

_WHEN_I_REPLY = {
    "solo": "In a thread I answer without a mention until someone else joins in.",
    "always": "In my threads I answer every reply.",
    "mention": "I answer only when mentioned.",
}


def help_text(place: Place, config: Config) -> str:
    route = Route.to(place, config)
    lines = []
    for agent in route.agents:
        entry = config.file.agents[agent]
        how = "answers here" if agent == route.agents[0] else f"answers if you start with `{agent}:`"
        lines += [f"**{agent}** {how}. {entry.description}".strip(), *_abilities(agent, place, config), ""]
    lines += commands_help(place, config)
    when = "" if place.dm else f" {_WHEN_I_REPLY[route.replies]}"
    return "\n".join([*lines, f"Say **stop** to end what I am doing and withdraw your waiting cards.{when}"])


def commands_help(place: Place, config: Config) -> list[str]:
    """The lines about the commands that can be used here. There are none if none can."""
    lines = []
    for name, command in config.file.commands.items():
        policy, tool = config.policy.of(command.tool), config.tools.get(command.tool)
        if _is_usable(policy, place):
            typed = usage(BANG + name, command, tool.parameters if tool else {})
            summary = purpose(command, tool.description if tool else "")
            lines.append(f"- `{typed}`{f': {summary}' if summary else ''} ({_needs(policy)})")
    slash = config.file.slash_command
    how = f"**Commands** need no model. Mention me with one or, outside a thread, type it after `{slash}` with no `!`."
    return [how, *lines, ""] if lines else []


def _is_usable(policy: ToolPolicy, place: Place) -> bool:
    return policy.channels is None or (DM if place.dm else place.id) in policy.channels


def _abilities(agent: str, place: Place, config: Config) -> Iterator[str]:
    listed = config.file.agents[agent].tools
    for name, tool in config.tools.items():
        policy = config.policy.of(name)
        usable = _is_usable(policy, place)
        if agent in config.file.holders(name) and usable and not (name in config.file.brought() and policy.read_only):
            summary = tool.description.strip().partition("\n")[0]
            yield f"- `{name}`{f': {summary}' if summary else ''} ({_needs(policy)})"
    for server in (name for name in listed if name in config.file.mcp and f"{name}_*" not in config.tools):
        yield f"- The other tools of `{server}` ({_needs(config.policy.of(DEFAULTS))})"
    entry = config.file.agents[agent]
    for subagent in entry.subagents:
        yield f"- It can hand work to **{subagent}**: {config.file.agents[subagent].description.strip()}"
        yield from (f"  {line}" for line in _abilities(subagent, place, config))
    if entry.questions:
        yield "- It may ask you to choose. Press an option, or type it. An answer approves nothing."
    if entry.memory:
        yield "- Say **notes** to see what it remembers here, and **forget note 3** to delete one."
    if entry.team:
        yield "- Give it a brief. People approve its stories and its deployment, and get the project as a zip."
        yield "- Say **status** for a summary, and **new task:** with a brief to start afresh."
    if not (listed or entry.subagents or entry.graph or entry.team or entry.questions):
        yield "- It has no tools, and can only talk."


def _needs(policy: ToolPolicy) -> str:
    clauses = [f"{_verdict(rule.then)} when `{rule.when.source}`" for rule in policy.rules if rule.when]
    fallback = "runs without asking" if policy.read_only else "needs your approval"
    rest = next((_verdict(rule.then) for rule in policy.rules if not rule.when), fallback)
    limited = ["only some people may request it"] if policy.requesters else []
    if policy.batch:
        limited.append("several at once share a card, and run in order")
    if policy.lock is not None:
        limited.append("one at a time" + (f" for each {' and '.join(policy.lock)}" if policy.lock else ""))
    if policy.reason:
        limited.append("you must give a reason" + (f" with `{policy.reason.pattern}`" if policy.reason.pattern else ""))
    if any(isinstance(rule.then, Terms) and rule.then.grant for rule in policy.rules):
        limited.append("**Allow** on a card also covers your next calls for a while")
    return "; ".join([*clauses, f"otherwise {rest}" if clauses else rest, *limited])


def _verdict(verdict: Verdict) -> str:
    if isinstance(verdict, Allow | Deny):
        return "runs without asking" if isinstance(verdict, Allow) else "is refused"
    needs = f"needs {verdict.quorum} approvers" if verdict.quorum > 1 else "needs an approver"
    if groups := ", ".join(f"`{group.name}`" for group in verdict.one_from_each):
        needs += f", with one from each of {groups}"
    later = [f"escalates after {format_duration(step.after)}" for step in verdict.escalate[:1]]
    later += [f"break glass after {format_duration(verdict.break_glass.after)}"] if verdict.break_glass else []
    return (needs if verdict.approvers else "needs your approval") + (f" [{', '.join(later)}]" if later else "")

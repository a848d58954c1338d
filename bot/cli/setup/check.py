"""`signoff check`: who may use and approve each tool."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Console
from rich.table import Column, Table

from agents.config import self_approval
from agents.config.checks.connections import connection_uses
from agents.config.loader import DEFAULT_PATH, Config
from agents.config.schema.api import CallerEntry
from agents.config.schema.rules.guarded import Guarded, TotalEntry
from agents.config.schema.rules.rule import BreakGlassEntry, DefaultsSection, EscalationEntry, GrantEntry, RuleEntry
from agents.config.schema.tools.built_in import ASK_PERSON
from agents.config.schema.tools.openapi import OperationEntry
from agents.config.schema.tools.tool import ToolEntry
from agents.config_types.values import format_duration
from approvals.rules import reasons
from approvals.rules.policy import DM
from approvals.types import ALL_CHOICES
from bot.cli.setup.automations import describe
from bot.display.wording.command_text import usage

_Fact = tuple[str, str]


def check(config: Config) -> None:
    # The file's own text is printed, and `args["x"]` or `:x:` in it is not for rich to interpret.
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(_facts(_overview(config)))
    for name, (_, entry) in config.file.guarded().items():
        read_only = config.tools[name].read_only
        harmless = "touches only the conversation" if name in config.file.brought() else "read-only"
        if name == ASK_PERSON and name in config.file.brought():
            harmless = "a question to the requester, never an approval; refused for alerts and schedules"
        console.print(f"\n{name} ({harmless if read_only else 'changes things'})", style="bold")
        console.print(_facts(_access(config, name, entry)))
        console.print(_rules(entry.rules, config.file.defaults, read_only=read_only))
        if notes := list(_notes(entry.rules)):
            console.print(_facts(notes))
    for server in (name for name in config.file.mcp if f"{name}_*" not in config.tools):
        console.print(f"\n{server}_* (any other tool of the MCP server {server})", style="bold")
        console.print(_facts(_server_access(config, server)))
        console.print(_rules((), config.file.defaults, read_only=False))
    for requester, (at, automation) in config.file.automations().items():
        console.print(f"\n{requester}", style="bold")
        console.print(_facts(describe(config, str(at[-1]), automation)))
    if alone := self_approval.approved_alone(config, self_approval.known_offline(config)):
        console.print(f"\n{self_approval.finding(alone)}", soft_wrap=True)
        console.print(self_approval.ADVICE)
    for remark in config.remarks:
        console.print(f"\n{remark}", soft_wrap=True)
    plain = f"There is no {DEFAULT_PATH} here, so `signoff run` starts a plain assistant with no tools."
    console.print(f"\n{config.path} is valid." if config.path else f"\n{plain}", soft_wrap=True)


def _overview(config: Config) -> Iterator[_Fact]:
    agents = (f"{name} (default)" if name == config.default_agent else name for name in config.file.agents)
    yield "Agents", ", ".join(agents) or "none, so no model is needed"
    for name, agent in config.file.agents.items():
        if agent.subagents:
            yield f"Subagents of {name}", ", ".join(agent.subagents)
        if agent.graph:
            yield (
                f"Trusted: {name}",
                f"{agent.graph} runs its own tools outside the gate; only its interrupts become cards",
            )
    yield "Guests", _admission(config.policy.guests)
    yield "Other organisations", _admission(config.policy.external)
    if who := config.file.freeze.who:
        yield "Freeze", f"from App Home, by {', '.join(who)}"
    yield "Approvers", "decide their own requests only with self-approval"
    for name, caller in config.file.api.callers.items():
        yield f"Caller api:{name}", _caller(config, caller)
    if push := config.file.audit.push:
        yield "Audit log", f"pushed to {push.server}"
    if origins := config.file.api.origins:
        yield "Origins for /mcp", ", ".join(origins)
    for name, command in config.file.commands.items():
        parameters = config.tools[command.tool].parameters if command.tool in config.tools else {}
        typed = usage(f"{config.file.slash_command} {name}", command, parameters)
        yield f"Command {name}", f"{typed} calls {command.tool}"
    for name, connection in config.file.connections.items():
        how = f"needs `signoff login {name}` and SIGNOFF_SECRET_KEY" if connection.needs_login else "client credentials"
        scopes = f"; scopes {', '.join(connection.scopes)}" if connection.scopes else ""
        users = [str(path[1]) for path, used in connection_uses(config.file).items() if used == name]
        yield f"Connection {name}", f"{how}{scopes}; used by {', '.join(users) or 'nothing'}"
    if any(tool.reads("now") for tool in config.policy.tools.values()):
        yield "Time zone", config.file.timezone
    yield from _notes(config.file.defaults.rules, "Default rule")
    for name, members in config.file.groups.items():
        yield f"Group {name}", ", ".join(members)


def _caller(config: Config, caller: CallerEntry) -> str:
    agents = config.file.agents_of(caller)
    rights = [agents and f"may use {', '.join(agents)}", caller.tools and f"may call {', '.join(caller.tools)}"]
    person = f", on behalf of {caller.on_behalf_of}" if caller.on_behalf_of else ""
    return " and ".join(each for each in rights if each) + person


def _admission(allowed: bool) -> str:
    return "may use the bot and vote" if allowed else "may neither use the bot nor vote"


def _operation(entry: Guarded) -> Iterator[_Fact]:
    if isinstance(entry, OperationEntry):
        yield "Operation", entry.route
        yield from (("Left out", f"`{name}`, which {why}") for name, why in entry.left_out.items())


def _access(config: Config, tool: str, entry: Guarded) -> Iterator[_Fact]:
    yield from _operation(entry)
    yield "Agents", ", ".join(config.file.holders(tool)) or "none"
    if callers := config.file.direct_holders(tool):
        yield "Callers", ", ".join(callers)
    if commands := config.file.commands_of(tool):
        yield "Commands", ", ".join(commands)
    if config.policy.of(tool).approval_only:
        yield "Approval only", "Signoff runs nothing: the caller acts. Edit is offered only by a rule's own `choices`"
    yield "Requesters", ", ".join(entry.requesters or ["anyone"])
    yield "Where", ", ".join("direct messages" if place == DM else place for place in entry.channels or ["anywhere"])
    if waiting := [name for name, policy in config.policy.tools.items() if tool in policy.pagers]:
        yield "Pages for", f"{', '.join(waiting)}, unasked unless a rule of its own says otherwise"
    if wanted := config.policy.of(tool).reason:
        yield "Reason", f"needed from the requester{f', with a match of {wanted.pattern}' if wanted.pattern else ''}"
        automations = config.file.automations().items()
        given = {
            who: reasons.choose(wanted, each.reason or "", reasons.tickets([wanted], each.prompt))
            for who, (_, each) in automations
        }
        if lacking := [who for who in given if not given[who] and who in (entry.requesters or given)]:
            yield "Refused for", f"{', '.join(lacking)}, for want of such a `reason`"
    for name, total in entry.totals.items():
        yield f"totals.{name}", _total(total)
    if entry.card:
        yield "Card", entry.card.title
    if plan := config.previews.get(tool):
        read = ", read by its rules (if it fails, they refuse the call)" * config.policy.of(tool).reads("preview")
        yield "Preview", plan.tool + read + (", run again before the action" if plan.recheck or read else "")
    yield from _bounds(entry)
    if entry.batch:
        tried = "until one fails" if entry.batch.stop_on_failure else "and all are tried"
        yield "Batch", f"one step's calls share a card, and run in order {tried}"
    if entry.lock is not None:
        yield "Lock", "one call at a time" + (f" for each {' and '.join(entry.lock)}" if entry.lock else "")


def _bounds(entry: Guarded) -> Iterator[_Fact]:
    if isinstance(entry, ToolEntry) and entry.sql and entry.sql.max_affected:
        yield "At most", f"{entry.sql.max_affected:,} row(s) are changed by one call"
    if entry.mask:
        yield "Masked", ", ".join(entry.mask)


def _server_access(config: Config, server: str) -> Iterator[_Fact]:
    holders = []
    for name, agent in config.file.agents.items():
        listed = [
            tool
            for tool in agent.tools
            if config.file.server_of(tool) == server and config.file.entry_of(tool) not in config.tools
        ]
        if listed:
            holders.append(name if server in listed else f"{name} (only {', '.join(listed)})")
    yield "Agents", ", ".join(holders) or "none"
    if callers := config.file.direct_holders(server):
        yield "Callers", ", ".join(callers)
    if config.file.mcp[server].may_announce_login:
        yield "Connection", f"`signoff login {server}`, if the server asks for a login"
    yield "Requesters", "anyone"
    yield "Where", "anywhere"
    yield "Not checked", "the names of its tools and their arguments; mistakes in those are logged when it connects"


def _total(total: TotalEntry) -> str:
    what = f"sum of {total.sum}" if total.sum else "number of calls"
    per = f" per {' and '.join(total.per)}" if total.per else ""
    return f"{what}{per} within {format_duration(total.within)}"


def _rules(rules: tuple[RuleEntry, ...], defaults: DefaultsSection, *, read_only: bool) -> Table:
    table = Table(box=box.SQUARE)
    for heading in ("Rule", "When", "Then", "Approvers", "Quorum", "Expires"):
        table.add_column(heading, overflow="fold", no_wrap=heading not in ("When", "Approvers"))
    rows = [(str(number), rule) for number, rule in enumerate(rules, start=1)]
    following = defaults.after(rules, read_only=read_only)
    rows += [(f"default {number}", rule) for number, rule in enumerate(following, start=1)]
    if all(rule.when for _, rule in rows):
        rows.append(("default", RuleEntry(then="allow" if read_only else "ask")))
    for label, rule in rows:
        when = rule.when.strip() if rule.when else ("otherwise" if len(rows) > 1 else "always")
        quorum = max(rule.quorum, len(rule.one_from_each))
        terms = (_approvers(rule), str(quorum), format_duration(rule.expires)) if rule.then == "ask" else ()
        table.add_row(label, when, rule.then, *terms)
    return table


def _approvers(rule: RuleEntry) -> str:
    each = [f"one from each of {', '.join(rule.one_from_each)}"] if rule.one_from_each else []
    if not (named := [*rule.approvers, *each]):
        return "the requester"
    return ", ".join(named) + (" (self-approval)" if rule.self_approval else "")


def _notes(rules: Iterable[RuleEntry], noun: str = "Rule") -> Iterator[_Fact]:
    for number, rule in enumerate(rules, start=1):
        notes = [
            rule.name and f"named {rule.name}",
            rule.post_in and f"card posted in {rule.post_in}",
            rule.grant and _grant(rule.grant),
            rule.remind and f"reminder after {format_duration(rule.remind)}",
            *map(_step, rule.escalate),
            rule.break_glass and _glass(rule.break_glass),
            rule.choices != ALL_CHOICES and f"offers only {' and '.join(rule.choices)}",
            rule.message and f'says "{rule.message.strip()}"',
        ]
        if text := "; ".join(note for note in notes if isinstance(note, str) and note):
            yield f"{noun} {number}", text


def _step(step: EscalationEntry) -> str:
    actions = [step.approvers and f"adds {', '.join(step.approvers)}", step.tool and f"pages with {step.tool}"]
    return f"after {format_duration(step.after)} {' and '.join(each for each in actions if each)}"


def _glass(glass: BreakGlassEntry) -> str:
    where = f"in {glass.announce}" if glass.announce else "to the approvers"
    return f"{', '.join(glass.who)} may break the glass after {format_duration(glass.after)}, announced {where}"


def _grant(grant: GrantEntry) -> str:
    same = f"the same {' and '.join(grant.same)}" if grant.same else "any arguments"
    return f"Allow covers {grant.calls} more call(s) with {same} for {format_duration(grant.duration)}"


def _facts(facts: Iterable[_Fact]) -> Table:
    table = Table.grid(Column(style="dim", overflow="fold"), Column(overflow="fold"), padding=(0, 2))
    for fact in facts:
        table.add_row(*fact)
    return table

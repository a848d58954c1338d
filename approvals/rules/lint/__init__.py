"""Finds the mistakes in a tool's rules before any call meets them."""

from collections.abc import Iterable, Iterator

from approvals.people import is_group, quorum_possible
from approvals.rules.lint import reach, references, shapes, syntax
from approvals.rules.lint.mistake import Mistake
from approvals.rules.tool_policy import ToolPolicy, Total
from approvals.types import GrantTerms, Schema, Terms

__all__ = ["Mistake", "lint"]


def lint(tool: ToolPolicy, parameters: Schema, *, groups: Iterable[str], agents: Iterable[str]) -> Iterator[Mistake]:
    """The mistakes in a tool's rules. If `parameters` is empty (an unknown schema), any argument passes."""
    for name, total in tool.totals.items():
        yield from _total(name, total, parameters)
    yield from _conditions(tool, references.scope_of(tool, parameters, groups, agents))
    for index, rule in enumerate(tool.rules):
        if isinstance(rule.then, Terms) and (mistake := _quorum(rule.then, tool.requesters)):
            yield mistake.at("rules", index, *mistake.path)
        if isinstance(rule.then, Terms) and rule.then.grant:
            yield from (each.at("rules", index, *each.path) for each in _grant(rule.then.grant, parameters))


def _grant(grant: GrantTerms, parameters: Schema) -> Iterator[Mistake]:
    known = shapes.fields(parameters)
    for index, argument in enumerate(grant.same):
        if known is not None and argument not in known:
            yield Mistake.unknown(f"the tool has no argument `{argument}`", argument, known).at("grant", "same", index)


def _total(name: str, total: Total, parameters: Schema) -> Iterator[Mistake]:
    known = shapes.fields(parameters)
    used: list[tuple[str, tuple[str | int, ...]]] = [(per, ("per", index)) for index, per in enumerate(total.per)]
    for argument, key in [(total.sum, ("sum",)), *used] if total.sum else used:
        if known is not None and argument not in known:
            yield Mistake.unknown(f"the tool has no argument `{argument}`", argument, known).at("totals", name, *key)
    if total.sum and total.sum in (known or ()):
        kinds = shapes.kinds(shapes.field(parameters, total.sum))
        # Anything else would count as nothing, so "900" in quotes would slip under every limit.
        if kinds is None or kinds - {"null"} != {"number"}:
            message = f"`{total.sum}` can't be added up, because its type is not number or integer"
            yield Mistake(message).at("totals", name, "sum")


def _conditions(tool: ToolPolicy, scope: references.Scope) -> Iterator[Mistake]:
    earlier: dict[str, syntax.Node] = {}
    for index, rule in enumerate(tool.rules):
        try:
            tree = syntax.parse(rule.when.source) if rule.when else reach.ALWAYS
            found = list(references.mistakes(tree, scope)) or list(_unreachable(tree, earlier))
            earlier[rule.then.rule] = tree
        except syntax.Unsupported as error:
            found = [Mistake(str(error))]
        except RecursionError:
            found = [Mistake("the condition is too intricate to check; shorten it, for example with `in [a, b, c]`")]
        yield from (mistake.at("rules", index, "when" if rule.when else "then") for mistake in found)


def _unreachable(tree: syntax.Node, earlier: dict[str, syntax.Node]) -> Iterator[Mistake]:
    if reach.never_holds(tree):
        yield Mistake("this rule is unreachable: its condition is never true")
    elif label := next((label for label, other in earlier.items() if reach.shadows(other, tree)), None):
        if reach.shadows(tree, earlier[label]):
            reason = "the same calls, and the first match wins; remove one of the two"
        else:
            calls = "every call" if earlier[label] == reach.ALWAYS else "every call that this one does"
            reason = f"{calls}, and the first match wins; move this rule above it"
        yield Mistake(f"this rule is unreachable: {label} matches {reason}")


def _quorum(terms: Terms, requesters: tuple[str, ...] | None) -> Mistake | None:
    unmet = f"a quorum of {terms.quorum} can't be met"
    key = "one_from_each" if terms.one_from_each else "approvers"
    if terms.one_from_each and not quorum_possible(terms.model_copy(update={"quorum": 1})):
        reason = "its groups have too few people for each to have a different one, since someone in two counts once"
        return Mistake(f"this can never be met: {reason}; add a person to a group", (key,))
    in_groups = {who for group in terms.one_from_each for who in group.members}
    if terms.quorum == len(terms.one_from_each) and (others := sorted(set(terms.approvers) - in_groups)):
        reason = "one person from each group already makes the quorum"
        advice = "raise `quorum`, or move them to `one_from_each`"
        return Mistake(f"an approval by {', '.join(others)} would never count: {reason}; {advice}", ("approvers",))
    if not quorum_possible(terms):
        count = len(set(terms.approvers))
        named = f"`{key}` names only {count} {'person' if count == 1 else 'people'}"
        return Mistake(
            f"{unmet}: {named if count else 'without `approvers`, the requester alone decides'}", ("quorum",)
        )
    if terms.quorum > 1 and "approve" not in terms.choices:
        return Mistake(f"{unmet}: each edit clears the earlier votes, so `choices` must offer approve", ("choices",))
    if requesters and not terms.on_call and not any(is_group(who) or quorum_possible(terms, who) for who in requesters):
        reason = "everyone in `requesters` is an approver whose own vote does not count"
        return Mistake(f"{unmet}: {reason}; add an approver, or `self_approval: true`", (key,))
    return None

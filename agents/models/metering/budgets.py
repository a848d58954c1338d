"""Refuses a model call once a budget that covers it is used up."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time

from agents.config.schema.budgets import Budget, BudgetsSection, Cap
from agents.models.errors import OverBudget
from agents.turn.events import Context
from approvals.callers import judged_as
from storage.conversations import usage
from storage.conversations.usage import Share, Sum
from storage.database import Database, clock

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Scope:
    """Whose calls a budget counts: an agent's, a person's, or else all."""

    budget: Budget
    agent: str | None = None
    person: str | None = None

    def spent(self, shares: Sequence[Share]) -> Sum:
        own = (
            each
            for each in shares
            if self.agent in (None, *each.agents) and self.person in (None, judged_as(each.person))
        )
        return sum((each.sum for each in own), Sum())

    @property
    def owner(self) -> str:
        return f"The `{self.agent}` agent's" if self.agent else "Your" if self.person else "The"


class Budgets:
    def __init__(self, section: BudgetsSection, database: Database) -> None:
        self._section = section
        self._database = database

    def cover(self, context: Context) -> bool:
        return any(self._scopes(context))

    async def check(self, context: Context) -> None:
        """Raises OverBudget if a budget is used up. Calls that are under way are not counted yet."""
        scopes, zone = list(self._scopes(context)), self._section.zone
        today, turn = list[Share](), list[Share]()
        async with self._database.transaction() as tx:
            if any(scope.budget.per_day for scope in scopes):
                midnight = datetime.combine((await clock(tx)).astimezone(zone), time(), zone)
                today = await usage.since(tx, midnight.timestamp())
            if any(scope.budget.per_turn for scope in scopes):
                turn = await usage.of_turn(tx, context.claim.conversation, context.turn.id)
        for scope in scopes:
            if cap := _reached(scope.budget.per_day, scope.spent(today)):
                raise _refusal(f"{scope.owner} budget for today ({cap})", f" It starts anew at midnight, {zone} time.")
        for scope in scopes:
            if cap := _reached(scope.budget.per_turn, scope.spent(turn)):
                raise _refusal(f"{scope.owner} budget for one request ({cap})")

    def _scopes(self, context: Context) -> Iterator[_Scope]:
        section, person = self._section, judged_as(context.turn.requester.id)
        scopes = [
            _Scope(section),
            *(_Scope(section.agents[name], agent=name) for name in context.agents if name in section.agents),
            _Scope(section.people.get(person, section.each_person), person=person),
        ]
        return (scope for scope in scopes if scope.budget.per_turn or scope.budget.per_day)


def _reached(cap: Cap | None, spent: Sum) -> str | None:
    """The cap in words, if it has been reached."""
    if cap and cap.tokens is not None and spent.tokens >= cap.tokens:
        return f"{cap.tokens:,} tokens"
    if cap and cap.cost is not None and round(spent.cost, 9) >= cap.cost:
        return f"a cost of {cap.cost:,.10g}"
    return None


def _refusal(budget: str, outlook: str = "") -> OverBudget:
    log.warning("A model call was refused: %s is used up", budget)
    return OverBudget(f"{budget} is used up, so I have stopped.{outlook}")

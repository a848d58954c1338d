"""Checks that every budget can be counted."""

from collections.abc import Iterable, Iterator

from agents.config.names import caller_problems, refers
from agents.config.schema.budgets import Budget
from agents.config.schema.file import File
from agents.config.yaml.problems import KeyPath, Problem
from approvals.callers import is_automatic


def budget_problems(file: File) -> Iterator[Problem]:
    budgets = file.budgets
    yield from _unpriced(("budgets",), budgets, file.agents, file)
    yield from _unpriced(("budgets", "each_person"), budgets.each_person, file.agents, file)
    for person, budget in budgets.people.items():
        path = ("budgets", "people", person)
        yield from caller_problems(path, person, file)
        yield from refers(path, person if is_automatic(person) else None, "trigger or schedule", file.automations())
        yield from _unpriced(path, budget, file.agents, file)
    for agent, budget in budgets.agents.items():
        path = ("budgets", "agents", agent)
        if agent not in file.agents:
            yield from refers(path, agent, "agent", file.agents)
        else:
            yield from _unpriced(path, budget, [agent], file)


def _unpriced(path: KeyPath, budget: Budget, agents: Iterable[str], file: File) -> Iterator[Problem]:
    for name in sorted(file.models_of(agents)) if budget.counts_money else ():
        if name not in file.models:
            advice = f"Add `models.{name}` with its `name` and `prices`, or count `tokens`."
            yield Problem(path, f"`cost` can't be counted: the environment's model has no prices. {advice}")
        elif file.models[name].prices is None:
            advice = f"Add `prices` to models.{name} (zeros if it is free), or count `tokens`."
            yield Problem(path, f'`cost` can\'t be counted: the model "{name}" has no prices. {advice}')

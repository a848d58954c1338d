"""The to-do list. The ledger keeps each version, as it does every call's arguments."""

from agents.tools.base import Invocation
from agents.turn.events import Context, PlanChanged


async def write_todos(context: Context, call: Invocation) -> str:
    todos = call.args["todos"]
    context.report(PlanChanged.of(todos))
    return f"{sum(todo['status'] == 'completed' for todo in todos)} of {len(todos)} completed."

"""How one of Slack's commands is typed."""

from agents.config.schema.commands import CommandEntry
from approvals.types import Schema

_MAX_NAMED = 8


def usage(label: str, command: CommandEntry, parameters: Schema) -> str:
    """How to type the command, such as `/signoff refund ORDER_ID [reason=…]`, where `label` is `/signoff refund`."""
    required = parameters.get("required", ()) if parameters else command.args
    others = sorted(
        (name for name in parameters.get("properties", {}) if name not in command.args),
        key=required.__contains__,
        reverse=True,
    )
    written = {name: name.upper() for name in command.args} | {name: f"{name}=…" for name in others[:_MAX_NAMED]}
    words = [word if name in required else f"[{word}]" for name, word in written.items()]
    return " ".join([label, *words, *(["…"] if others[_MAX_NAMED:] else [])])


def purpose(command: CommandEntry, tool_description: str) -> str:
    return (command.description or tool_description).strip().partition("\n")[0]

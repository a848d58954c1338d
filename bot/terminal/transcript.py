"""The terminal as the frontend of a turn."""

from agents.turn.events import (
    Answered,
    ModelAsked,
    Paused,
    PlanChanged,
    Progress,
    TaskProgress,
    TextArrived,
    ToolEnded,
    ToolStarted,
)
from bot.display.values import one_line
from bot.jobs.turns import Frontend
from bot.terminal.terminal import Terminal

_TICKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
_ENDINGS = {"ok": "done", "failed": "failed", "unknown": "outcome unknown"}


class Transcript(Frontend):
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._streamed = ""

    def report(self, event: Progress) -> None:
        say = self._terminal.say
        match event:
            case ModelAsked(again=again):
                if again and self._streamed:
                    say("· The model broke off. Disregard the text above.")
                self._terminal.end_line()
                self._streamed = ""
            case TextArrived(text=text):
                self._terminal.write(text)
                self._streamed += text
            case ToolStarted(tool=tool, granted=granted):
                say(f"· {one_line(tool)}: running{', allowed by a grant' if granted else ''}")
            case ToolEnded(tool=tool, status=status):
                say(f"· {one_line(tool)}: {_ENDINGS[status]}")
            case PlanChanged(todos=todos):
                say("· Plan", *(f"  {_TICKS[status]} {one_line(todo)}" for todo, status in todos))
            case TaskProgress(phase=phase, activity=activity):
                say(f"· {phase}: {one_line(activity)}")

    async def show(self, result: Answered | Paused | None) -> None:
        """Writes the part of an answer that has not been streamed: all of it, if another process ran the turn."""
        if not isinstance(result, Answered):
            return
        shown, whole = self._streamed.strip(), result.text.strip()
        if shown and whole.startswith(shown):
            self._terminal.write(whole.removeprefix(shown))
        else:
            self._terminal.say(whole)
        self._terminal.end_line()

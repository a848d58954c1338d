"""A reply's tool calls, as Slack's task cards. Calls of one tool share a card, to keep the message small."""

from collections import Counter

from agents.turn.events import ToolEnded, ToolStarted
from bot.display.values import clip
from bot.slack.replies.drafts import Task

MAX_CARDS = 10
_OTHERS = "other tools"
_WORKING = "Working"


class TaskList:
    def __init__(self) -> None:
        self.stopping = False
        """Someone said stop, and the calls that are running can't be called back."""
        self._calls: Counter[str] = Counter()
        self._running: dict[str, str] = {}
        self._troubles: dict[str, str] = {}

    def __bool__(self) -> bool:
        """Whether any tool was called. The "Working" card does not count."""
        return bool(self._calls.keys() - {_WORKING})

    @property
    def running(self) -> list[str]:
        return [name for name in dict.fromkeys(self._running.values()) if name != _WORKING]

    def show_working(self) -> None:
        self.note(ToolStarted(_WORKING, _WORKING))

    def note(self, event: ToolStarted | ToolEnded) -> None:
        if isinstance(event, ToolStarted):
            card = event.tool if event.tool in self._calls or len(self._calls) < MAX_CARDS else _OTHERS
            self._calls[card] += 1
            self._running[event.key] = card
        elif (ended := self._running.pop(event.key, None)) and (event.status != "ok" or event.shortfall):
            trouble = "outcome unknown" if event.status == "unknown" else clip(event.shortfall, 120)
            self._troubles[ended] = self._troubles.get(ended) or trouble

    def cards(self, *, closing: bool = False) -> dict[str, Task]:
        """A card has a tick only once all of its calls have succeeded.

        Slack would show one that is left in progress as failed, so with `closing` it is left pending.
        """
        cards = {}
        for name, calls in self._calls.items():
            title = name if calls == 1 else f"{name} ({calls} calls)"
            if name not in self._running.values():
                trouble = self._troubles.get(name)
                cards[name] = Task(
                    f"{title} ({trouble})" if trouble else title, "complete" if trouble is None else "error"
                )
            elif not closing:
                cards[name] = Task(f"{title} (waiting for its result)" if self.stopping else title, "in_progress")
            elif name == _WORKING:
                cards[name] = Task(title, "complete")
            else:
                cards[name] = Task(f"{title} (continues below)", "pending")
        return cards

    def drop_finished(self) -> None:
        """For the next message: only what is still running."""
        self._running.pop(_WORKING, None)
        self._calls = Counter(self._running.values())
        self._troubles = {name: trouble for name, trouble in self._troubles.items() if name in self._calls}

"""Lets a plain function act as the model: it reads a `Scene`, calls tools through it, and returns the answer.

Like a model, a script has no memory of its own. It is run from the top for every request. A call whose result is in the
conversation returns that result, and the first whose result is not becomes the model's reply. Work that is long enough
to be summarised loses its earlier results, and so uses `Scene.find_out`.
"""

import json
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NoReturn

from agents.turn.prompts import SUMMARISE
from approvals.types import Arguments
from bot.demo.fake_model.request import Message, ModelRequest, ToolCall
from bot.demo.fake_model.results import Result
from bot.demo.fake_model.server import Completion

log = logging.getLogger(__name__)

ASK_AGAIN = (
    "I can't change anything while a request waits here. Use the card's buttons, or ask again after the decision."
)

_DATA_OR_HEADING = re.compile(r'^<data from="[^\n]*">\n.*?\n</data>$|^(?P<heading>\[[^\[\]\n]* UTC\]\n)', re.S | re.M)
_CONTEXT = re.compile(r'^<data from="context">\n.*?\n</data>$', re.S | re.M)
_WAITING = re.compile(r"^([\w-]+) (\{.*\}): \w+, (\d+ of \d+) approvals, from (.*)$", re.M)
_EARLIER_REQUEST = re.compile(r"^id (\S+): ([\w-]+) (\{.*\})$", re.M)
_QUESTION = re.compile(
    r"\b(what|why|when|who|how|which|where)\b|(^|[,.:] *)(is|was|were|are|has|have|did|does|should|do (i|we|you))\b",
    re.I,
)
_REFUSAL = re.compile(r"\b(not|no|never|dont|without|cancel|undo|stop)\b|n['\u2019]t\b", re.I)
_FINDING = re.compile(r"Found \[([^\]\n]+)\]: (.+) \[end\]")
_LOST = "I am a scripted stand-in for a model, and my script can't follow this. Try one of the suggested messages."
_NO_FINDINGS = "The script keeps only what it has found out, and had found out nothing."


class _Replying(Exception):
    def __init__(self, reply: Completion) -> None:
        self.reply = reply


class Scene:
    def __init__(self, request: ModelRequest) -> None:
        messages = request.messages
        start = max(index for index, message in enumerate(messages) if message.role == "user")
        self.prompt = messages[start].text
        """The latest message, with all that the bot put around it."""
        heading = next((each for each in _DATA_OR_HEADING.finditer(self.prompt) if each["heading"]), None)
        self.typed = self.prompt[heading.end() if heading else 0 :].strip()
        """What the latest message's speaker wrote, without their files."""
        self.said = " ".join(self.typed.split())
        """`typed`, on one line."""
        self.context = "".join(_CONTEXT.findall(self.prompt))
        """The data that came before the latest message, such as an alert."""
        self.earlier = list(_results(messages[:start]))
        """The calls of earlier turns, oldest first."""
        self.system = request.system
        """The agent's system prompt, with its instructions and notes."""
        self._replayed = _results(messages[start:])
        self._request = request
        self._remarks: list[str] = []
        self._prefaces: dict[str, str] = {}

    def call(self, tool: str, **args: Any) -> Result:
        return self.together(tool, [args])[0]

    def together(self, tool: str, calls: Sequence[Arguments]) -> list[Result]:
        """Makes several calls in one reply, which the bot runs at the same time."""
        results = list(islice(self._replayed, len(calls)))
        return results if len(results) == len(calls) else self._ask_for(tool, calls)

    def delegate(self, *tasks: tuple[str, str]) -> list[Result]:
        """Gives tasks to subagents. Each task is a subagent's name, and what it is to do."""
        return self.together("task", [{"subagent_type": name, "description": task} for name, task in tasks])

    def find_out(self, topic: str, read: Callable[[Result], Any], tool: str, **args: Any) -> Any:
        """What `read` makes of a call's result, as JSON. Don't mix it with `call`.

        The finding is written down in the model's next message, and summaries keep it, so the call is made only once.
        """
        own = (each.text for each in self._request.messages if each.role == "assistant" or _is_summary(each))
        if written := dict(_FINDING.findall("\n".join(own))).get(topic):
            return json.loads(written)
        latest = list(_results(self._request.messages))[-1] if self._request.results else None
        if not (latest and (latest.tool, latest.proposed) == (tool, args)):
            self._ask_for(tool, [args])
        finding = read(latest)
        self._remarks.append(f"Found [{topic}]: {json.dumps(finding)} [end]")
        return finding

    def remark(self, words: str, before: str) -> None:
        """Says this along with the call of the tool `before`, if that is the call that comes next."""
        self._prefaces[before] = words

    def hand_in(self, agent: str, **result: Any) -> NoReturn:
        """Ends the work of an agent that has an `output`."""
        self._ask_for(f"{agent}_result", [result])

    def give_up(self, why: str) -> NoReturn:
        """Ends an agent that has an `output` with a refusal, as it can't answer in words. The bot shows `why`."""
        raise _Replying(Completion(why, is_refusal=True))

    def _ask_for(self, tool: str, calls: Sequence[Arguments]) -> NoReturn:
        said = "\n".join(filter(None, [*self._remarks, self._prefaces.get(tool)]))
        raise _Replying(Completion(said, tuple(ToolCall(tool, json.dumps(args)) for args in calls)))

    def offers(self, tool: str) -> bool:
        """Whether the agent may call the tool now. While a card waits, only the read-only tools are on offer."""
        return tool in self._request.tools

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(rf"\b(?:{pattern})\b", self.said, re.I))

    def asks_to(self, verb: str) -> bool:
        """Whether the message asks for this to be done, rather than asking about it or against it."""
        found = re.search(rf"\b(?:{verb})\b", self.said, re.I)
        if not found:
            return False
        before = self.said[: found.start()]
        clause = re.split(r"[,.;:!?] ", before)[-1]
        return not (_QUESTION.search(before) or _REFUSAL.search(clause))

    def latest(self, argument: str) -> Any:
        """The argument's value in the last earlier call that had it, so that "it" can mean the same order."""
        return next((each.args[argument] for each in reversed(self.earlier) if argument in each.args), None)

    def waiting_elsewhere(self, tool: str) -> dict[str, Arguments]:
        """The requests for this tool that wait in other threads of this direct message, by id."""
        listed = _EARLIER_REQUEST.findall(self.system)
        return {request: json.loads(args) for request, name, args in listed if name == tool}

    def recall(self, tool: str) -> Result | None:
        """The result of the turn's next call, if it was made and was of this tool.

        For a call whose arguments came from the system prompt, which may have changed since.
        """
        ahead = list(self._replayed)
        is_next = bool(ahead) and ahead[0].tool == tool
        self._replayed = iter(ahead[is_next:])
        return ahead[0] if is_next else None

    @property
    def waiting(self) -> str:
        """A sentence on each request that waits in this thread. Empty if there is none."""
        briefing = self._request.system.partition('<data from="approvals">')[2]
        return " ".join(
            f"The `{tool}` request is waiting for `{deciders}`, with {votes} approvals so far. It has not run."
            for tool, _, votes, deciders in _WAITING.findall(briefing)
        )


Script = Callable[[Scene], str]


def play(script: Script, request: ModelRequest) -> Completion:
    if request.system == SUMMARISE:
        findings = dict.fromkeys(found[0] for found in _FINDING.finditer(request.last))
        return Completion("\n".join(findings) or _NO_FINDINGS)
    try:
        return Completion(script(Scene(request)))
    except _Replying as replying:
        return replying.reply
    except Exception:  # as HTTP 500 it would be retried, and then be shown as an outage
        log.exception("The script failed")
        return Completion(_LOST, is_refusal=True)


def only_scripted(*understood: str) -> str:
    """The answer to a message that a script can't follow."""
    listed = "\n".join(f"- {each}" for each in understood)
    return (
        f"I am a scripted stand-in for a model, and I understand only messages like these:\n\n{listed}\n\n"
        "For a real model, set `OPENAI_API_KEY` or `LLM_BASE_URL` and start the demo again."
    )


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _is_summary(message: Message) -> bool:
    return message.role == "user" and '<data from="summary">' in message.text


def _results(messages: Sequence[Message]) -> Iterator[Result]:
    calls = {call.id: call for message in messages for call in message.tool_calls}
    for message in messages:
        if call := calls.get(message.tool_call_id):
            yield Result.parse(call.name, json.loads(call.arguments), message.text)

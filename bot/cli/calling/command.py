"""Makes one call, follows it to its end, and withdraws it if told to stop."""

import json
import math
import re
import secrets
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bot.cli.calling.client import Client, NotSignoff, Refused, Reply, Unreachable

NOT_MADE = 2
LOST_TRACK = 9
EXIT_CODES = {
    "done": 0,
    "failed": 1,
    "unknown": 3,
    "denied": 4,
    "rejected": 5,
    "expired": 6,
    "withdrawn": 7,
    "cancelled": 8,
}

_FIRST_CONTACT_WITHIN = 15.0
"""Seconds for which making the call is tried, while no request has got through. The address may well be wrong."""
_RETRY_FOR = 60.0
"""Seconds for which making the call, or withdrawing it, is tried once Signoff may have it."""
_RETRY_EVERY = 0.5
_NEWS_EVERY = 5.0
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Options:
    reason: str | None = None
    person: str | None = None
    timeout: str | None = None
    key: str | None = None
    as_json: bool = False


class _Stop(Exception):
    """A signal came, or the time is up."""


def call(tool: str, words: Sequence[str], options: Options, environ: Mapping[str, str]) -> int:
    """Returns the exit code."""
    try:
        body = {"tool": tool, "args": _arguments(words), "reason": options.reason, "for": options.person}
        if options.key is not None and not re.fullmatch(r"[ -~]{1,255}", options.key):
            raise Refused("--key: expected 1 to 255 printable ASCII characters.")
        follower = _Follower(Client(environ), time.monotonic() + _seconds(options.timeout))
    except Refused as refusal:
        _say(str(refusal))
        return NOT_MADE
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, follower.on_signal)
    try:
        reply = follower.follow(body, options.key or secrets.token_hex(16))
    except (Refused, Unreachable, _Stop) as error:
        return follower.give_up(error)
    _report(reply, as_json=options.as_json)
    return EXIT_CODES.get(reply.status, LOST_TRACK)


class _Follower:
    def __init__(self, client: Client, deadline: float) -> None:
        self._client = client
        self._deadline = deadline
        self._id = ""
        self._maybe_stored = False
        self._signalled = False
        self._interruptible = False
        self._said = ""

    def on_signal(self, *_: object) -> None:
        """A request that makes or withdraws the call is let finish, since only its answer says what became of it."""
        self._signalled = True
        if self._interruptible:
            raise _Stop

    def follow(self, body: dict[str, Any], key: str) -> Reply:
        reply = self._persist(lambda: self._client.start(body, key), _RETRY_FOR)
        self._id, self._maybe_stored = reply.id, True
        try:
            return self._wait(reply)
        except _Stop:
            _say("Interrupted. Withdrawing the call." if self._signalled else "The time is up. Withdrawing the call.")
        self._signalled, self._deadline = False, math.inf
        reply = self._persist(lambda: self._client.withdraw(self._id), _RETRY_FOR)
        if not reply.has_ended:
            _say("It has already started, so it can't be withdrawn. Waiting for its result. Ctrl-C leaves at once.")
        return self._wait(reply)

    def give_up(self, error: Exception) -> int:
        """Says why there is no ending, and returns the exit code."""
        why = f"Signoff can't be reached: {error}." if isinstance(error, Unreachable) else str(error) or "Stopped."
        if not self._maybe_stored:
            _say(f"{why} No call was made.")
            return NOT_MADE
        _say(f"{why} {f'Call {self._id}' if self._id else 'The call'} was not withdrawn. It may have run, or may yet.")
        return LOST_TRACK

    def _wait(self, reply: Reply) -> Reply:
        def read() -> Reply:
            left = max(self._deadline - time.monotonic(), 0)
            return self._client.read(self._id, min(left, _NEWS_EVERY if reply.waiting_for else 1))

        while not reply.has_ended:
            if reply.waiting_for:
                self._say_once(f"Call {reply.id} is waiting for {reply.waiting_for}. {reply.too_few_approvers}".strip())
            elif reply.status == "running":
                self._say_once(f"Call {reply.id} is running.")
            with self._stoppable():
                reply = self._persist(read, math.inf)
        return reply

    def _persist(self, request: Callable[[], Reply], seconds: float) -> Reply:
        """Repeats a request while Signoff can't be reached, for at most so long."""
        began = time.monotonic()
        while True:
            try:
                return self._send(request)
            except Unreachable as error:
                self._maybe_stored |= error.maybe_received
                if time.monotonic() - began >= (seconds if self._maybe_stored else _FIRST_CONTACT_WITHIN):
                    raise
                self._say_once("Signoff can't be reached. Trying again.", detail=f" ({error})")
            with self._stoppable():
                time.sleep(_RETRY_EVERY)

    def _send(self, request: Callable[[], Reply]) -> Reply:
        try:
            return request()
        except NotSignoff as error:
            if not self._id:
                raise
            raise Unreachable("something else answers at SIGNOFF_URL", maybe_received=False) from error

    @contextmanager
    def _stoppable(self) -> Iterator[None]:
        before, self._interruptible = self._interruptible, True
        try:
            if self._signalled or time.monotonic() >= self._deadline:
                raise _Stop
            yield
        finally:
            self._interruptible = before

    def _say_once(self, news: str, detail: str = "") -> None:
        if news != self._said:
            _say(news + detail)
        self._said = news


def _arguments(words: Sequence[str]) -> dict[str, str]:
    """Every value is sent as text. The bot, which has the tool's schema, gives it its type or refuses it."""
    args: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise Refused(f"Expected NAME=VALUE, but got: {word[:100]}")
        if name in args:
            raise Refused(f'{name} is given twice. For a list, write JSON: {name}=\'["a", "b"]\'')
        args[name] = value
    return args


def _seconds(text: str | None) -> float:
    if text is None:
        return math.inf
    if not (found := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhd]?)", text)) or not float(found[1]):
        raise Refused("--timeout: expected a time above zero, such as 90s, 30m or 2h.")
    return float(found[1]) * _UNITS[found[2]]


def _report(reply: Reply, *, as_json: bool) -> None:
    """Only the result goes to standard output, so that a script can capture it."""
    people = ", ".join(reply.decided_by)
    words = {"done": "Done", "failed": "Failed", "unknown": "The outcome is unknown. Check before you call again"}
    if reply.edited and reply.status in words:
        values = (f"{name}={json.dumps(reply.args.get(name), ensure_ascii=False)[:200]}" for name in reply.edited)
        _say(f"An approver edited it: {', '.join(values)}.")
    if reply.status in words:
        _say(f"{f'Approved by {people}. ' if people and reply.status != 'unknown' else ''}{words[reply.status]}.")
    else:
        ending = f"{reply.status.capitalize()}{f' by {people}' if people else ''}"
        _say(f"{ending}. It did not run. {reply.reason or ''}".strip())
    if as_json:
        print(json.dumps(reply.body))
    elif reply.result:
        print(
            _inert(reply.result) if sys.stdout.isatty() else reply.result, end="" if reply.result[-1] == "\n" else "\n"
        )


def _say(text: str) -> None:
    """Writes the text as one line, since a CI system takes commands from the start of a line."""
    try:
        print(_inert(" ".join(text.split())), file=sys.stderr, flush=True)
    except OSError:  # the terminal is gone, and the call must still be withdrawn
        return


def _inert(text: str) -> str:
    """The text with its control characters spelled out, so that a terminal does not act on them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)

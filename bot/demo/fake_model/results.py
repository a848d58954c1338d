"""Reads a tool's result back out of the words in which `agents.turn.prompts` gives it to a model."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal, Self

from approvals.types import Arguments

_DATA = re.compile(r'^<data from="[^"\n]*">\n(.*)\n</data>', re.S | re.M)
_EDITED = re.compile(r"What ran instead: (\{.*\})\. That is final\.")
_CHOSEN = re.compile(r"^.* chose this option\. It approves nothing\.$", re.M)
_FILE = re.compile(r"^\[The user gets .*?\bfile (\S+\.(?:csv|txt))", re.M)
_REJECTED = re.compile(r"It was rejected by .*?(?:Their reason: (.*)|They gave no reason\.)", re.S)


@dataclass(frozen=True)
class Result:
    tool: str
    proposed: Arguments
    args: Arguments
    """The arguments with which the call ran, if it did. A person may have edited what was proposed."""
    status: Literal["ok", "failed", "unknown", "rejected", "not run"]
    text: str
    """What the tool reported, or why it did not run."""

    @classmethod
    def parse(cls, tool: str, proposed: Arguments, told: str) -> Self:
        """Parses what the model was told of a call. It counts as a success only if it is worded as one."""
        if told.startswith("Not run. ") or not (data := _DATA.search(told)):
            why = told.removeprefix("Not run. ")
            if rejected := _REJECTED.match(why):
                return cls(tool, proposed, proposed, "rejected", rejected[1] or "")
            return cls(tool, proposed, proposed, "not run", why)
        notes, args = _CHOSEN.sub("", told[: data.start()]), proposed
        if edited := _EDITED.search(notes):
            notes, args = notes[edited.end() :], json.loads(edited[1])
        if "The tool failed." in notes:
            return cls(tool, proposed, args, "failed", data[1])
        return cls(tool, proposed, args, "unknown" if notes.strip() else "ok", data[1])

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def json(self) -> Any:
        """The result as JSON, without the notes that the bot adds after it. Raises ValueError if it was cut short."""
        return json.JSONDecoder().raw_decode(self.text.lstrip())[0]

    @property
    def file(self) -> str | None:
        """The name of the file in which the thread gets the result, if it does."""
        return found[1] if (found := _FILE.search(self.text)) else None

    @property
    def edited(self) -> list[str]:
        """The names of the arguments that a person changed."""
        return [name for name, value in self.proposed.items() if value != self.args.get(name)]

    def setback(self, action: str) -> str:
        """What to tell people about a call that did not succeed. `action` is like "The refund"."""
        match self.status:
            case "rejected":
                why = f'The reason given: "{self.text}"' if self.text else "No reason was given."
                return f"{action} was rejected, so nothing happened. {why}"
            case "not run":
                return f"{action} did not go ahead. {self.text}"
            case "unknown":
                return f"{action} may or may not have gone through, so please check before asking again. {self.text}"
        return f"{action} failed. {self._complaint()}"

    def _complaint(self) -> str:
        """The service's own sentence, if its reply was JSON with one."""
        try:
            return str(json.loads(self.text.partition(": ")[2])["error"])
        except (ValueError, KeyError, TypeError):
            return self.text

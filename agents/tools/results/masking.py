"""A tool's `mask`: the fields of its result that nobody is shown, the model included."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator

from agents.json_values import as_json
from agents.tools.results.picking import parsed

WITHHELD = "[Not shown: the tool has a `mask`, and this is not whole JSON, so its fields could not be removed.]"


def _names_fields(path: str) -> str:
    """Refuses other notations for paths, which would match nothing and so hide nothing."""
    if any(step in ("", "$") or step != step.strip() or re.search(r"[*\[\],]|^\d+$", step) for step in path.split(".")):
        raise ValueError("expected names of fields with dots between them, like author.email. Lists need no step.")
    return path


MaskPath = Annotated[str, AfterValidator(_names_fields)]


@dataclass(frozen=True)
class Mask:
    """A path matches in any case and at any depth, since an error or an envelope may wrap the usual result."""

    paths: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.paths)

    def hides(self, path: str) -> bool:
        return f".{path}".casefold().endswith(tuple(f".{each}".casefold() for each in self.paths))

    def text(self, text: str) -> str:
        """JSON, or JSON Lines, without the masked fields. Any other text is withheld, since it could hold them."""
        if not self or not text.strip():
            return text
        return self._json([text], "") or self._json(text.strip().split("\n"), "") or WITHHELD

    def value(self, value: Any, path: str = "") -> Any:
        """The value that is found at `path`, without the masked fields. They are also taken out of JSON in a string."""
        try:
            return self._masked(value, path) if self else value
        except RecursionError:
            return WITHHELD

    def _masked(self, value: Any, path: str) -> Any:
        match value:
            case dict():
                # Only a path's end can match, and the whole of it would be copied for every field below a long key.
                end = path[-max(len(each.casefold()) for each in self.paths) :]
                fields = ((key, f"{end}.{key}") for key in value)
                return {key: self._masked(value[key], inner) for key, inner in fields if not self.hides(inner)}
            case list():
                return [self._masked(item, path) for item in value]
            case str() if self._has_masked_key(value):
                return self._json([value], path) or WITHHELD
        return value

    def _json(self, documents: list[str], path: str) -> str:
        """The JSON documents with their fields masked, one a line. Empty unless each is an object or a list."""
        try:
            values = [parsed(each) for each in documents]
            whole = all(isinstance(each, dict | list) for each in values)
            return "\n".join(as_json(self._masked(each, path)) for each in values) if whole else ""
        except (ValueError, RecursionError):
            return ""

    def _has_masked_key(self, text: str) -> bool:
        names = (re.escape(path.rpartition(".")[2]) for path in self.paths)
        return any(re.search(rf"""["'.]{name}[\\"']+\s*:""", text, re.IGNORECASE) for name in names)

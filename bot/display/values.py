"""One value as people write it, and yet exactly: nothing is hidden, and different values look different."""

import json
import re
from dataclasses import dataclass, replace

from approvals.arguments.schema_types import Shape, part_of, type_of
from approvals.types import Schema
from bot.display.characters import legend, visible

_SHORT = 60
_MAX_ITEMS = 1_000
_WHITE_SPACE = {" ": "⟨space⟩", "\t": "⟨tab⟩", "\n": "⟨line break⟩"}
_UNSEEN_WHITE_SPACE = re.compile(r"\A +| +\Z|[\t\n]")
_ANY = Shape([{}])


@dataclass(frozen=True)
class Value:
    text: str  # empty where the note says it all, as for an argument that is not set
    note: str = ""
    cut: bool = False

    @property
    def short(self) -> bool:
        return len(self.text) <= _SHORT and "\n" not in self.text

    def within(self, max_chars: int) -> "Value":
        return self if len(self.text) <= max_chars else replace(self, text=self.text[:max_chars], cut=True)

    def noting(self, note: str) -> "Value":
        return replace(self, note="; ".join(filter(None, [self.note, note])))


@dataclass(frozen=True)
class Row:
    name: str  # empty for a result that is just text
    value: Value
    before: Value | None = None

    @property
    def sides(self) -> list[tuple[str, Value]]:
        """Its values, each with "before" or "after" if it has two."""
        return [("before", self.before), ("after", self.value)] if self.before else [("", self.value)]


UNSET = Value("", "not set")


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def one_line(text: str) -> str:
    return visible(" ".join(text.split()))


def reads_as_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def same(one: object, other: object) -> bool:
    """Equality as JSON has it, where `true` is not `1`."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def literal(value: object) -> str:
    """A value on one line, as it could be typed. Text is bare, unless it could then be taken for something else."""
    bare = isinstance(value, str) and re.fullmatch(r'(?![\s"])[^\n\t]+(?<!\s)', value) and not reads_as_json(value)
    return visible(str(value) if bare else json.dumps(value, ensure_ascii=False))


def label(name: str) -> str:
    """An argument's name, which the model may have chosen too."""
    return visible(name if re.fullmatch(r"[\w.$-]+", name) else json.dumps(name, ensure_ascii=False))


def shown(value: object, shape: Shape = _ANY, root: Schema | None = None) -> Value:
    """The value without JSON's punctuation. A note gives its type only where `shape` allows one that looks the same."""
    match value:
        case None:
            return Value("", "none")
        case bool():
            return Value("yes" if value else "no")
        case str():
            written = _text(value).noting("text" if _other_reading(value) in _types(shape) else "")
        case list() if listed := _list(value, shape, root or {}):
            written = listed
        case dict() if not value:
            return Value("", "no fields")
        case _:
            line = json.dumps(value, ensure_ascii=False)
            written = Value(visible(line if len(line) <= _SHORT else json.dumps(value, ensure_ascii=False, indent=2)))
    return written.noting(legend(written.text))


def _types(shape: Shape) -> set[str]:
    return {"number" if name == "integer" else name for name in shape.types or _ANY.types}


def _text(text: str) -> Value:
    if not text:
        return Value("", "empty")
    if len(text) <= _SHORT and "\n" not in text.strip():
        return Value(_UNSEEN_WHITE_SPACE.sub(lambda run: "".join(map(_WHITE_SPACE.__getitem__, run[0])), visible(text)))
    notes = {
        "starts with white space": text[0].isspace(),
        "ends with a line break": text[-1] == "\n",
        "ends with white space": text[-1] != "\n" and text[-1].isspace(),
    }
    return Value(visible(text), "; ".join(note for note, applies in notes.items() if applies))


def _other_reading(text: str) -> str | None:
    """The type of the value, other than text, that is shown as this text would be."""
    if text in ("yes", "no"):
        return "boolean"
    if not reads_as_json(text):
        return None
    return {"integer": "number", "string": None}.get(name := type_of(json.loads(text)), name)


def _list(items: list[object], shape: Shape, root: Schema) -> Value | None:
    """A list of simple values, with commas or line breaks between them. None for one that needs JSON to be exact."""
    if not items:
        return Value("", "empty list")
    if len(items) > _MAX_ITEMS or not all(isinstance(item, str | int | float) for item in items):
        return None
    each = part_of(shape, 0, root)
    written = [shown(item, each, root) for item in items]
    if any(not value.text or "\n" in value.text or value.note != legend(value.text) for value in written):
        return None
    texts, count = [value.text for value in written], f"list of {len(items)}"
    if len(line := ", ".join(texts)) <= _SHORT and not any("," in text for text in texts):
        return Value(line, count if _types(shape) - {"array", "null"} else "")
    return Value("\n".join(texts), count)


def tool_name(tool: str) -> str:
    return clip(one_line(tool), 100) or "(no name)"

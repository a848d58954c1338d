"""Opens an object, or a list of objects, into an input for each value, and puts it together again.

Only what a person changed is replaced. The rest keeps its value, type and order.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from approvals.arguments import REQUIRED, problem_with
from approvals.arguments.schema_types import Shape, type_of
from approvals.types import Schema
from bot.display.rows import INSIDE, field_title
from bot.display.values import label, same
from bot.slack.inputs.fields import Field, Slot, Submission, item_schema
from bot.slack.inputs.lists import Entries
from bot.slack.inputs.single_values import Checkbox, InputState

MAX_BLOCK_ID_LENGTH = 255
_MAX_DEPTH = 5
_MAX_UNSET_DEPTH = 2  # a schema may refer to itself
_MAX_SLOTS = 200


@dataclass(frozen=True)
class Group:
    """An object."""

    slot: Slot
    parts: dict[str, "Part"]
    fixed: list[Slot]
    """Its values that are locked, or too long for an input."""
    more: Field | None
    """Takes new entries, if the object may have any names."""

    @property
    def fields(self) -> list[Field]:
        return [*(field for part in self.parts.values() for field in part.fields), *filter(None, [self.more])]

    @property
    def kept(self) -> list[Slot]:
        return [*self.fixed, *(slot for part in self.parts.values() for slot in part.kept)]

    def read(self, form: Submission) -> object:
        slot, before = self.slot, self.slot.value or {}
        if (not slot.required or slot.in_optional) and self._is_emptied(form):
            return {} if slot.accepts({}) else InputState.EMPTIED
        after = dict(before)
        for name, part in self.parts.items():
            if (value := part.read(form)) is InputState.EMPTIED:
                after.pop(name, None)
            elif value is not InputState.UNTOUCHED:
                after[name] = value
        after |= self._added(form, after)
        if same(after, before):
            return InputState.UNTOUCHED
        for name, part in self.parts.items():
            if part.slot.required and name not in after:
                form.problems.setdefault(part.fields[0].slot.id, REQUIRED)
        return after

    def _is_emptied(self, form: Submission) -> bool:
        """Whether every input that held something has been emptied, and none has been filled."""
        fields, trial = self.fields, Submission(form.view)
        emptied = [field.is_emptied(trial) for field in fields]
        others = (field for field, empty in zip(fields, emptied, strict=True) if not empty)
        blank = all(not field.slot.is_set and field.read(trial) is InputState.UNTOUCHED for field in others)
        return any(emptied) and blank and not self.kept and not trial.problems

    def _added(self, form: Submission, present: dict[str, Any]) -> dict[str, Any]:
        if not self.more or not isinstance(added := self.more.read(form), dict):
            return {}
        if taken := added.keys() & present.keys():
            form.problems[self.more.slot.id] = f"{label(min(taken))} has a value already."
        return added


@dataclass(frozen=True)
class Rows:
    """A list of objects. Each can be changed or removed, and one can be added."""

    slot: Slot
    rows: list[tuple[Group, Field]]
    """Each item, with the tick that removes it."""
    new: Group | None

    @property
    def fields(self) -> list[Field]:
        present = [field for row, remove in self.rows for field in (*row.fields, remove)]
        return present + (self.new.fields if self.new else [])

    @property
    def kept(self) -> list[Slot]:
        return [slot for row, _ in self.rows for slot in row.kept]

    def read(self, form: Submission) -> object:
        after = []
        for row, remove in self.rows:
            if remove.read(form) is not True and (value := row.read(form)) is not InputState.EMPTIED:
                after.append(row.slot.value if value is InputState.UNTOUCHED else value)
        if self.new and not isinstance(added := self.new.read(form), InputState):
            after.append(added)
        return InputState.UNTOUCHED if same(after, self.slot.value or []) else after


Part = Field | Group | Rows


class _TooLarge(Exception):
    pass


def opened(slot: Slot) -> Group | Rows | None:
    """A nested argument as one input for each value. None if it is not nested, or has too many for a form."""
    try:
        part = _Opener().open(slot, unset=0)
    except _TooLarge:
        return None
    ids = [field.slot.id for field in part.fields] if part else []
    return part if ids and len(set(ids)) == len(ids) and max(map(len, ids)) <= MAX_BLOCK_ID_LENGTH else None


class _Opener:
    def __init__(self) -> None:
        self._slots = count()

    def open(self, slot: Slot, unset: int) -> Group | Rows | None:
        """`unset` counts the objects around the slot that have no value yet."""
        if slot.depth >= _MAX_DEPTH or unset >= _MAX_UNSET_DEPTH:
            return None
        return self._group(slot, unset) or self._rows(slot, unset)

    def _group(self, slot: Slot, unset: int) -> Group | None:
        objects, value = slot.shape.of_type("object"), slot.value or {}
        only_an_object = slot.shape.types - {"null"} == {"object"} and len(objects) == 1 and not slot.shape.choices
        if not (only_an_object and isinstance(slot.value, dict | None)):
            return None
        properties, others = objects[0].get("properties") or {}, _other_values(objects[0])
        parts: dict[str, Part] = {}
        fixed = []
        for name in dict.fromkeys([*properties, *value]):
            title = field_title(slot.shape, name)
            inner = self._inside(slot, name, title, properties.get(name, others), value.get(name), name in value)
            inner = replace(inner, required=name in (objects[0].get("required") or ()))
            if name not in properties and not inner.required:
                inner = replace(inner, accepts=lambda _: False, note="Empty this to remove it.")
            part = self.open(inner, unset + (slot.value is None)) or Field.of(inner)
            if not inner.locked and part.fields and all(field.fits for field in part.fields):
                parts[name] = part
            elif inner.is_set:
                fixed.append(inner)
        takes_more = others is not False and (not properties or "additionalProperties" in objects[0])
        return Group(slot, parts, fixed, _more(slot, others, alone=not parts) if takes_more else None)

    def _rows(self, slot: Slot, unset: int) -> Rows | None:
        items, schema = slot.value or [], item_schema(slot)
        if unset or schema is None or not all(isinstance(item, dict) for item in items):
            return None
        rows = []
        for index, item in enumerate(items):
            inner = self._inside(slot, str(index), f"item {index + 1}", schema, item, True)
            if (row := self._group(replace(inner, required=True, in_optional=False), unset)) is None:
                return None
            tick = replace(inner, id=f"{inner.id}.-", label=f"Remove {inner.label}", schema=True, value=False)
            rows.append((row, Field(tick, Checkbox(False))))
        like_the_others = {"type": "object"} if items and Shape.of(schema, slot.root).takes_anything else schema
        new = self._group(self._inside(slot, "new", "new item", like_the_others, None, False), unset)
        return Rows(slot, rows, new) if rows or new else None

    def _inside(self, outer: Slot, key: str, name: str, schema: object, value: Any, is_set: bool) -> Slot:
        if next(self._slots) > _MAX_SLOTS:
            raise _TooLarge
        if value is not None and (shape := Shape.of(schema, outer.root)).takes_anything:  # so it keeps its type
            schema = shape.variants[0] | {"type": "number" if type_of(value) == "integer" else type_of(value)}
        return Slot(
            id=f"{outer.id}.{key}",
            label=f"{outer.label}{INSIDE}{name}",
            schema=schema,
            root=outer.root,
            accepts=partial(_accepts, schema, outer.root),
            is_set=is_set,
            value=value,
            required=False,
            depth=outer.depth + 1,
            in_optional=outer.in_optional or not outer.required,
        )


def _other_values(schema: Schema) -> object:
    """The schema of an object's values that its `properties` don't name."""
    return True if schema.get("patternProperties") else schema.get("additionalProperties", True)


def _more(slot: Slot, others: object, *, alone: bool) -> Field:
    values = list((slot.value or {}).values())
    all_text = bool(values) and all(isinstance(each, str) for each in values) and _accepts(others, slot.root, values[0])
    entries = Entries("", True, partial(_accepts, others, slot.root), all_text)
    id, name = (slot.id, slot.label) if alone else (f"{slot.id}.+", f"{slot.label}{INSIDE}more")
    schema = {"type": "object", "additionalProperties": others, "description": slot.shape.get("description")}
    return Field(replace(slot, id=id, label=name, schema=schema, is_set=False, depth=slot.depth + 1, note=""), entries)


def _accepts(schema: object, root: Schema, value: object) -> bool:
    return not problem_with(value, schema, root)

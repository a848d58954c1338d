"""Chooses which arguments of a call a form has inputs for, within Slack's limits on a modal."""

import json
from functools import partial

from approvals.arguments import problems
from approvals.arguments.schema_types import Shape
from approvals.types import Approval, Arguments, Schema
from bot.display.rows import field_title
from bot.slack.inputs.fields import Field, Slot, Submission
from bot.slack.inputs.nesting import MAX_BLOCK_ID_LENGTH, Part, opened

_MAX_INPUTS = 90  # of a modal's 100 blocks
_MAX_BYTES = 130_000  # of its 250 kB


def can_be_edited(approval: Approval) -> bool:
    slots = _slots(approval.call.args, approval.parameters)
    return any(Field.of(slot).fits or _opened(slot, slots) for slot in slots)


def editable_arguments(approval: Approval) -> list[Part]:
    return parts_for(approval.call.args, approval.parameters)


def parts_for(args: Arguments, schema: Schema) -> list[Part]:
    """The form's parts, in the schema's order. If not all fit, those with a value win, and nested ones stay JSON."""
    slots = _slots(args, schema)
    chosen: dict[str, Part] = {}
    sizes: dict[str, tuple[int, int]] = {}

    def offer(part: Part | None) -> None:
        if part and all(field.fits for field in part.fields):
            size = len(part.fields), len(json.dumps([field.block() for field in part.fields]))
            inputs, used = map(sum, zip(*(sizes | {part.slot.id: size}).values(), strict=True))
            if inputs <= _MAX_INPUTS and used <= _MAX_BYTES:
                chosen[part.slot.id], sizes[part.slot.id] = part, size

    set_first = sorted(slots, key=lambda slot: not slot.is_set)
    for slot in set_first:
        offer(Field.of(slot))
    for slot in set_first:
        offer(_opened(slot, slots))
    return [chosen[slot.id] for slot in slots if slot.id in chosen]


def submitted_arguments(approval: Approval, form: Submission) -> list[Part]:
    """The arguments in the way that this form has them, which may be as an earlier version of Signoff drew it."""
    slots = _slots(approval.call.args, approval.parameters)
    parts: list[Part] = []
    for slot in slots:
        nested = _opened(slot, slots)
        if form.asks_for_json(slot.id):
            parts.append(Field.of(slot, json_for_lists=True))
        elif nested and (not form.state(slot.id) or any(field.slot.id == slot.id for field in nested.fields)):
            parts.append(nested)
        else:
            parts.append(Field.of(slot))
    return parts


def _slots(args: Arguments, schema: Schema) -> list[Slot]:
    root = Shape.of(schema, schema)
    properties, required = root.get("properties") or {}, root.get("required") or ()
    slots = (
        Slot(
            id=name,
            label=field_title(root, name),
            schema=properties.get(name, root.get("additionalProperties") or True),
            root=schema,
            accepts=partial(_accepts, schema, name),
            is_set=name in args,
            value=args.get(name),
            required=name in required,
        )
        for name in dict.fromkeys([*properties, *args])
    )
    return [slot for slot in slots if not slot.locked and 0 < len(slot.id) <= MAX_BLOCK_ID_LENGTH]


def _opened(slot: Slot, slots: list[Slot]) -> Part | None:
    """An input for each value inside the argument. None if another argument's name looks like a path in this one."""
    nested = opened(slot)
    return None if nested and any(other.id.startswith(f"{slot.id}.") for other in slots) else nested


def _accepts(schema: Schema, name: str, value: object) -> bool:
    return name not in problems({name: value}, schema)

"""Which of a spec's operations the keys under `tools` stand for."""

from collections.abc import Mapping, Sequence

from agents.config.openapi.spec import Operation
from agents.config.schema.rules.restrictions import restricted, restricts
from agents.config.schema.tools.openapi import OperationSettings
from agents.config_types.errors import did_you_mean
from agents.tools.base import DeclarationError
from approvals.rules.patterns import is_pattern, matches


def is_meant(key: str, operation: Operation) -> bool:
    method, _, path = key.partition(" ")
    by_route = bool(path) and matches(method.upper(), operation.method) and matches(path.strip(), operation.path)
    return by_route or matches(key, operation.name)


def choose(
    entries: Mapping[str, OperationSettings], operations: Sequence[Operation]
) -> dict[Operation, tuple[str, OperationSettings]]:
    """Each chosen operation's key, and its settings with the restrictions of wider patterns.

    That is the key that names it, or else the first pattern that is not wider than another that matches it too.
    Raises DeclarationError for a key that has no effect, or whose restrictions an operation would miss.
    """
    meant = {key: {each for each in operations if is_meant(key, each)} for key in entries}
    chosen = {}
    for operation in operations:
        matching = [key for key in entries if operation in meant[key]]
        narrowest = [key for key in matching if not any(meant[other] < meant[key] for other in matching)]
        if matching:
            key = next((key for key in matching if not is_pattern(key)), narrowest[0])
            others = [each for each in matching if each != key and restricts(entries[each])]
            if overlapping := next((each for each in others if not meant[key] <= meant[each]), None):
                advice = f"Give {operation.name} an entry of its own"
                raise DeclarationError((overlapping,), f'matches {operation.route}, as "{key}" does. {advice}')
            wider = (entries[each] for each in sorted(others, key=lambda each: len(meant[each])))
            chosen[operation] = key, restricted(entries[key], wider)
    used = {key for key, _ in chosen.values()}
    for key, found in meant.items():
        if not found:
            hint = did_you_mean(key, [each.route if " " in key else each.name for each in operations])
            advice = hint or " `signoff connect` lists them."
            raise DeclarationError((key,), f"the spec has no such operation.{advice}")
        if key not in used and not (is_pattern(key) and restricts(entries[key])):
            taken = ", ".join(dict.fromkeys(f'"{chosen[each][0]}"' for each in operations if each in found))
            raise DeclarationError((key,), f"has no effect, since what it matches is under {taken}. Remove it")
    return chosen

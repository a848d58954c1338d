"""Writes the file's rules as lines of text, for the audit log."""

from collections.abc import Collection
from datetime import timedelta

from agents.config.schema.file import File
from agents.config.schema.rules.guarded import Guarded
from agents.config.schema.rules.rule import RuleEntry
from agents.config_types.section import Section
from agents.config_types.values import format_duration, parts_of
from agents.secrets import Secrets, named_like_a_secret

_OF_A_TOOL = [key for key in Guarded.model_fields if key not in ("rules", "examples", "card")]


def rule_text(rule: RuleEntry) -> str:
    """The rule on one line, such as "when: args.amount > 100; then: ask; approvers: [finance]"."""
    return "; ".join(settings(rule, RuleEntry.model_fields.keys() - {"name"}))


def outline(file: File, secrets: Secrets) -> dict[str, list[str]]:
    """The parts of the file that say who may do what. How tools run is left out, since credentials are there."""
    found = {"tools": sorted(file.guarded()), "people": settings(file.people), "freeze": settings(file.freeze)}
    found |= {"timezone": [file.timezone] * (file.timezone != "UTC"), "defaults.rules": _rules(file.defaults.rules)}
    found |= {f"groups.{name}": sorted(members) for name, members in file.groups.items()}
    for name, (_, entry) in file.guarded().items():
        found[f"tools.{name}"] = settings(entry, _OF_A_TOOL)
        found[f"tools.{name}.rules"] = _rules(entry.rules)
    for name, agent in file.agents.items():
        found[f"agents.{name}.tools"] = sorted(agent.tools)
    for name, caller in file.api.callers.items():
        found[f"api.callers.{name}"] = settings(caller, ["agents", "tools", "on_behalf_of", "trusted_args"])
    found["commands"] = sorted(f"{name}: {command.tool}" for name, command in file.commands.items())
    return {key: [secrets.mask(str(line)) for line in lines] for key, lines in found.items() if lines}


def settings(section: Section, keys: Collection[str] | None = None) -> list[str]:
    """A line for each of these keys that the file gives, in the schema's order."""
    return [
        f"{field.alias or key}: {written(getattr(section, key))}"
        for key, field in type(section).model_fields.items()
        if key in section.model_fields_set and (keys is None or key in keys)
    ]


def written(value: object) -> str:
    """A value of the file on one line, much as YAML has it. A variable that is named like a secret stays a name."""
    match value:
        case Section():
            return f"{{{', '.join(settings(value))}}}"
        case dict():
            return f"{{{', '.join(f'{key}: {written(inner)}' for key, inner in value.items())}}}"
        case tuple() | list():
            return f"[{', '.join(map(written, value))}]"
        case timedelta():
            return format_duration(value)
        case str():
            parts = parts_of(value)
            return "".join(
                f"${{{name}}}" if name and named_like_a_secret(name) else text for text, name in parts
            ).strip()
    return "null" if value is None else str(value).lower()


def _rules(rules: tuple[RuleEntry, ...]) -> list[str]:
    return ["; ".join(settings(rule)) for rule in rules]

"""`signoff connect`: lists a spec's operations as comments, and prints an `openapi` entry under them."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from agents.config.openapi.choosing import choose
from agents.config.openapi.services import checked_entry
from agents.config.openapi.spec import Operation, Refused, Spec, prose, text_of
from agents.config.schema.tools.mcp import ServerName, tool_name
from agents.config.schema.tools.openapi import OperationSettings, ServiceEntry
from agents.config_types.errors import ConfigError
from agents.tools.base import DeclarationError
from approvals.rules.patterns import is_pattern

_SAMPLE = 3


def connect(path: str, wanted: Sequence[str], name: str | None, url: str | None) -> None:
    """Raises ConfigError."""
    service = _service(path, url or "https://service.invalid")
    spec = Spec(Path(path))
    name = _name(name, spec)
    try:
        listed = (
            choose(dict.fromkeys(wanted or ["*"], OperationSettings()), spec.operations)
            if spec.operations or wanted
            else {}
        )
    except DeclarationError as error:
        raise ConfigError(f"{error.path[0]}: {error}") from None
    lines = [f"{where} is left out: {why}." for where, why in spec.unreadable_paths.items()]
    usable: dict[str, Operation] = {}
    for operation, (key, settings) in listed.items():
        heading = f"{operation.name}  {prose(operation.route, 300)}"
        try:
            entry = checked_entry(spec, operation, name, service, settings)
            if usable.setdefault(tool_name(name, operation.name), operation) is not operation:
                raise Refused("another operation's tool has the same name")
        except Refused as refusal:
            if not is_pattern(key):
                raise ConfigError(f"{operation.name} is refused: {refusal}.") from None
            lines.append(f"{heading}  REFUSED: {refusal}.")
            continue
        lines.append(f"{heading}  {prose(operation.summary, 80)}".strip())
        if wanted:
            arguments = (each if each in entry.required else f"[{each}]" for each in entry.args)
            lines.append(f"    arguments: {' '.join(arguments) or 'none'}")
        lines += [f"    without `{each}`, which {why}" for each, why in entry.left_out.items()]
    if not usable:
        raise ConfigError("\n".join([f"{path}: there is no operation that can be used.", *lines]))
    lines += ["", f"{len(usable)} of {len(listed)} operations can be used."]
    chosen = list(usable.values())
    if not wanted:
        chosen = sorted(chosen, key=lambda each: not each.only_reads)[:_SAMPLE]
        lines.append('To choose, add their ids or patterns to this command, such as "GET /*".')
    print(*(f"# {line}".strip() for line in lines), *_entry(spec, path, name, url, chosen), sep="\n")


def _service(path: str, url: str) -> ServiceEntry:
    try:
        return ServiceEntry(spec=path, url=url, tools={"*": OperationSettings()})
    except ValidationError as error:
        problem = error.errors()[0]
        raise ConfigError(f"{'--url' if problem['loc'] == ('url',) else 'SPEC'}: {problem['ctx']['error']}") from None


def _name(given: str | None, spec: Spec) -> str:
    word = re.search(r"[a-z][a-z0-9]{0,19}", spec.title.lower())
    try:
        return TypeAdapter(ServerName).validate_python(given or (word[0] if word else "service"))
    except ValidationError:
        raise ConfigError("--name: must be up to 32 letters, digits, _ and -, and start with a letter.") from None


def _entry(spec: Spec, path: str, name: str, url: str | None, chosen: Sequence[Operation]) -> Iterator[str]:
    yield from ("openapi:", f"  {_scalar(name)}:", f"    spec: {_scalar(path)}")
    if url:
        yield f"    url: {_scalar(url)}"
    else:
        base = "" if "{" in spec.base_path else spec.base_path.partition("?")[0].replace(" ", "%20")
        says = f" The spec says {spec.address}" if spec.address else ""
        yield f"    url: {_scalar(f'https://{name.lower()}.invalid{base}')}  # Put the real address here.{says}"
    if login := _login(spec, f"${{{name.upper().replace('-', '_')}_TOKEN}}"):
        yield f"    # {login}"
    yield "    tools:"
    for operation in chosen:
        yield f"      {_scalar(operation.name)}: {'{read_only: true}' if operation.only_reads else '{}'}"
    yield f"# Then add `{name}` to an agent's `tools`. Whatever is not `read_only` asks before it runs."


def _login(spec: Spec, token: str) -> str:
    """The key that would log in as the spec says, preferring a header."""
    ways = set()
    for scheme in spec.security_schemes:
        if scheme.get("type") == "apiKey" and scheme.get("in") in ("header", "query"):
            key = "headers" if scheme["in"] == "header" else "query"
            ways.add(f'{key}: {{{_scalar(prose(scheme.get("name"), 80))}: "{token}"}}')
        elif "basic" not in text_of(scheme.get("scheme") or scheme.get("type")).lower():
            ways.add(f'headers: {{Authorization: "Bearer {token}"}}')
    return min(ways, default="")


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w./-]*(://[\w./:-]*\w)?", text, re.ASCII)
    is_word = text.lower() in ("true", "false", "null", "yes", "no", "on", "off")
    return text if is_plain and not is_word else json.dumps(text, ensure_ascii=False)

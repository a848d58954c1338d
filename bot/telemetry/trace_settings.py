"""What OpenTelemetry's own variables ask for. Reading them imports none of its libraries."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote

from agents.config_types.errors import ConfigError
from agents.proxies import is_web_address
from agents.secrets import in_url

_DEFAULT_ENDPOINT = "http://localhost:4318"
_OR_SWITCH_OFF = "If it is meant for another program, set OTEL_SDK_DISABLED=true for Signoff."


@dataclass(frozen=True)
class TraceSettings:
    variables: Mapping[str, str] = field(repr=False)
    """All that start with `OTEL_`. The SDK reads the rest of its settings from them."""
    url: str | None = field(repr=False)
    """Where spans are posted. None if they only go to the console."""
    console: bool
    content: bool
    """Whether spans hold messages, arguments and results."""

    @classmethod
    def of(cls, variables: Mapping[str, str]) -> Self | None:
        """Reads the settings from the `OTEL_` variables. None if they ask for no traces. Raises ConfigError."""
        endpoint_name, endpoint = _exporter_setting(variables, "ENDPOINT")
        named = variables.get("OTEL_TRACES_EXPORTER", "otlp" if endpoint else "none")
        exporters = {name.strip() for name in named.lower().split(",")} - {"none", ""}
        if not exporters or variables.get("OTEL_SDK_DISABLED", "").lower() == "true":
            return None
        if exporters - {"otlp", "console"}:
            raise ConfigError(f"OTEL_TRACES_EXPORTER: expected otlp, console or none. {_OR_SWITCH_OFF}")
        url = None
        if "otlp" in exporters:
            protocol_name, protocol = _exporter_setting(variables, "PROTOCOL")
            if protocol.lower() not in ("", "http/protobuf", "http/json"):  # a collector takes both on one port
                advice = f"Set it to http/protobuf, and use the collector's HTTP port, usually 4318. {_OR_SWITCH_OFF}"
                raise ConfigError(f"{protocol_name}: Signoff sends traces only over HTTP. {advice}")
            if not is_web_address(url := endpoint or _DEFAULT_ENDPOINT):
                raise ConfigError(f"{endpoint_name}: expected an address like {_DEFAULT_ENDPOINT}. {_OR_SWITCH_OFF}")
            if "TRACES" not in endpoint_name:
                url = f"{url.removesuffix('/')}/v1/traces"
        capture = variables.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower()
        return cls(variables, url, "console" in exporters, capture in ("true", "span_only", "span_and_event"))


def headers_in(variables: Mapping[str, str]) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in _exporter_setting(variables, "HEADERS")[1].split(","))
    return {unquote(name).strip(): unquote(value).strip() for name, _, value in pairs if value}


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    keys = [value for value in headers_in(variables).values() if len(value) >= 12]  # a tenant's name may be a word
    return [*keys, *in_url(_exporter_setting(variables, "ENDPOINT")[1])]


def _exporter_setting(variables: Mapping[str, str], setting: str) -> tuple[str, str]:
    """The name and value of the variable for traces if that is set, or else of the one for all signals."""
    own = f"OTEL_EXPORTER_OTLP_TRACES_{setting}"
    name = own if own in variables else f"OTEL_EXPORTER_OTLP_{setting}"
    return name, variables.get(name, "")

"""Works out, from the file and the environment, where each model is and which key goes there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from agents.config.loader import Config
from agents.config.schema.models import DEFAULT, ModelEntry, ProviderName
from agents.config_types.errors import ConfigError
from agents.models.vendors import OPENAI, VENDORS, ModelEnvironment, Vendor


@dataclass(frozen=True)
class Endpoint:
    """An entry of `models`, with all that it leaves to the environment filled in."""

    entry: ModelEntry = field(repr=False)
    provider: ProviderName
    url: str | None = field(repr=False)
    """None only for Bedrock at its region's own address."""
    key: str | None = field(default=None, repr=False)
    key_file: Path | None = None
    name_setting: str = "LLM_MODEL in .env"
    """Where the operator changes the model's name."""
    aws: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The AWS variables, for Bedrock."""

    @property
    def name(self) -> str:
        return str(self.entry.name)

    @property
    def is_at_vendor(self) -> bool:
        return self.url is None or _host(self.url) == _host(VENDORS[self.provider].url)


def endpoints_in_use(config: Config, environment: ModelEnvironment) -> dict[str, Endpoint]:
    """The endpoints that some agent uses, by name. Raises ConfigError."""
    return {name: endpoint_of(name, config, environment) for name in config.file.models_of(config.file.agents)}


def endpoint_of(name: str, config: Config, environment: ModelEnvironment) -> Endpoint:
    """The endpoint of this entry of `models`. Without one, `default` is the environment's model. Raises ConfigError."""
    entry = config.file.models.get(name) or ModelEntry()
    if name == DEFAULT and environment.context_size and "context_size" not in entry.model_fields_set:
        entry = entry.model_copy(update={"context_size": environment.context_size})
    provider, url = _server(entry, environment)
    vendor, in_file = VENDORS[provider], name in config.file.models
    setting = config.document.describe(("models", name, "name")) if entry.name else Endpoint.name_setting
    if not (entry.name or entry.base_url):
        usual = environment.model_name if vendor is environment.vendor else vendor.default_model
        entry = entry.model_copy(update={"name": usual})
    key = entry.api_key
    if not (key or entry.api_key_file) and _same_address(url, environment.address_for(vendor)):
        key = environment.key_of(vendor)
    endpoint = Endpoint(
        entry,
        provider,
        url,
        key and str(key),
        config.folder / entry.api_key_file if entry.api_key_file else None,
        setting,
        {variable: value for variable, value in environment.variables.items() if variable.startswith("AWS_")},
    )
    if problem := _problem(endpoint, environment, is_default=name == DEFAULT):
        raise config.document.error(("models", name), problem) if in_file else ConfigError(problem)
    return endpoint


def _server(entry: ModelEntry, environment: ModelEnvironment) -> tuple[ProviderName, str | None]:
    provider = entry.provider or (None if entry.base_url else environment.provider)
    url = str(entry.base_url) if entry.base_url else environment.address_for(VENDORS[provider] if provider else OPENAI)
    return provider or ("openai-responses" if _host(url) == _host(OPENAI.url) else "openai-chat"), url


def _problem(endpoint: Endpoint, environment: ModelEnvironment, *, is_default: bool) -> str | None:
    vendor, entry = VENDORS[endpoint.provider], endpoint.entry
    if not entry.name:
        return "Name the model, with LLM_MODEL or the entry's `name`. There is no default for its server."
    if is_default and environment.base_url and not entry.base_url and vendor is not environment.vendor:
        return (
            f"LLM_BASE_URL is set, but it is unclear whether {vendor.title}'s key may go there. If it may, set "
            f"LLM_PROVIDER={endpoint.provider}. If not, unset LLM_BASE_URL or give this entry its own `base_url`."
        )
    if endpoint.key_file and not endpoint.key_file.is_file():
        return f"there is no file {endpoint.key_file} to read the key from."
    if endpoint.provider == "bedrock":
        missing = find_spec("langchain_aws") is None
        return 'Bedrock needs an extra. Install Signoff again as ".[bedrock]".' if missing else None
    if endpoint.provider == "anthropic" and (endpoint.url or "").rstrip("/").endswith("/v1"):
        return "Anthropic's SDK adds /v1 itself. Leave it off the end of the address."
    if endpoint.is_at_vendor and not (endpoint.key or endpoint.key_file or entry.headers):
        return _no_key(vendor, environment)
    return None


def _no_key(vendor: Vendor, environment: ModelEnvironment) -> str:
    variable = vendor.key_variables[0]
    if environment.key_of(vendor):
        return f"{variable} belongs to another address than this entry's, so it is not sent. Add an `api_key`."
    if vendor is not OPENAI:
        return f"{variable} is not set. Set it to your {vendor.title} key."
    others = (name for name, other in VENDORS.items() if environment.key_of(other))
    if other := next(others, None):
        return f"{variable} is not set. Set it or, to use your {VENDORS[other].title} key, set LLM_PROVIDER={other}."
    return (
        f"{variable} is not set. Set it, or choose another provider with LLM_PROVIDER, or set LLM_BASE_URL to an "
        "OpenAI-compatible server (such as http://localhost:11434/v1) and LLM_MODEL to a model there."
    )


def _host(url: str | None) -> str | None:
    return urlsplit(url or "").hostname


def _same_address(one: str | None, other: str | None) -> bool:
    return (one or "").rstrip("/") == (other or "").rstrip("/")

"""The settings that come from environment variables and the `.env` file."""

import io
import ipaddress
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self, get_args
from urllib.parse import urlsplit

from dotenv.parser import parse_stream
from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from agents.config.schema.models import ProviderName, checked_base_url
from agents.config.yaml.text import read_text
from agents.config_types.errors import ConfigError
from agents.models.vendors import ModelEnvironment
from agents.proxies import is_web_address
from bot.telemetry.trace_settings import secrets_in

HTTP_MODE_PORT = 3000

_BOT_TOKEN_PLACE = 'the Bot User OAuth Token (xoxb-...) from "OAuth & Permissions" at https://api.slack.com/apps'
_APP_TOKEN_PLACE = (
    'an App-Level Token (xapp-...) with the scope connections:write from "Basic Information" '
    "at https://api.slack.com/apps"
)
_PROVIDER_PREFIXES = ("openai_", "anthropic_", "google_", "gemini_", "aws_")
_EXPECTED = {
    "llm_provider": f"expected one of {', '.join(get_args(ProviderName))}.",
    "llm_context_size": "expected a number of tokens, 1000 or more, like 32000.",
    "signoff_secret_key": "expected at least 16 characters. Use what `openssl rand -hex 32` prints.",
    "port": "expected a number from 0 to 65535.",
    "log_level": "expected DEBUG, INFO, WARNING, ERROR or CRITICAL.",
    "log_format": 'expected "text" or "json".',
}


def load_environment(folder: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """`environ`, plus the variables in `folder`'s `.env` file that it leaves unset or empty.

    Values in the file are literal: a `$` in a password stays a `$`.
    """
    path = folder / ".env"
    # A folder of that name is somebody's virtual environment.
    from_file = _read_dotenv(path) if path.exists() and not path.is_dir() else {}
    return {**environ, **{name: value for name, value in from_file.items() if not environ.get(name, "").strip()}}


def _read_dotenv(path: Path) -> dict[str, str]:
    variables: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.key is None and not binding.error:
            continue
        source = binding.original.string
        line = binding.original.line + source.removesuffix(source.lstrip()).count("\n")
        if binding.key is None or binding.value is None or not re.fullmatch(r"[A-Za-z_][\w.-]*", binding.key):
            raise ConfigError(f"{path}:{line}: expected NAME=value, with any quotes closed, or a # comment.")
        if binding.value.startswith(("\u201c", "\u201e", "\u2018")):
            raise ConfigError(f'{path}:{line}: {binding.key}: the value is in curly quotes. Use straight ones: "...".')
        # An empty one is a blank that was left to fill in, and `echo NAME=value >> .env` fills it.
        if (earlier := variables.get(binding.key)) and binding.value not in ("", earlier):
            raise ConfigError(f"{path}:{line}: {binding.key}: it has another value further up. Keep one.")
        variables[binding.key] = earlier or binding.value
    return variables


class Settings(BaseModel):
    """Each field is the environment variable of the same name in capitals."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    slack_bot_token: SecretStr | None = None
    """The Bot User OAuth Token (`xoxb-…`)."""
    slack_app_token: SecretStr | None = None
    """An App-Level Token (`xapp-…`) with the scope `connections:write`, for Socket Mode."""
    slack_signing_secret: SecretStr | None = None
    """Without an app token, this chooses HTTP mode."""
    slack_api_url: str = "https://slack.com/api/"
    """The base of the Web API, for GovSlack and stand-ins."""
    llm_provider: ProviderName | None = None
    """The default model's `provider`. Without it: `openai-responses` at OpenAI, and `openai-chat` elsewhere."""
    llm_base_url: str | None = Field(default=None, repr=False)
    """The default model's server. Without it: its provider's own."""
    llm_model: str | None = None
    """The default model's name on its server. Without it: an inexpensive current one of its provider's."""
    llm_context_size: int | None = Field(default=None, ge=1_000)
    """The default model's `context_size`."""
    openai_api_key: SecretStr | None = None
    """The key for `openai-responses` and `openai-chat`. A local server needs none."""
    anthropic_api_key: SecretStr | None = None
    """The key for `anthropic`."""
    google_api_key: SecretStr | None = None
    """The key for `google`."""
    gemini_api_key: SecretStr | None = None
    """The same, under its other name."""
    aws_bearer_token_bedrock: SecretStr | None = None
    """The key for `bedrock`. Without it: AWS credentials, found as the AWS command line finds them."""
    aws_region: str | None = None
    """For `bedrock`."""
    aws_default_region: str | None = None
    """The same, under its other name."""
    aws_profile: str | None = None
    """For `bedrock`."""
    aws_access_key_id: SecretStr | None = None
    """For `bedrock`."""
    aws_secret_access_key: SecretStr | None = None
    """For `bedrock`."""
    aws_session_token: SecretStr | None = None
    """For `bedrock`."""
    database_url: str = Field(default="sqlite:///signoff.db", repr=False)
    """`postgresql://USER:PASSWORD@HOST/NAME` or `sqlite:///PATH`."""
    signoff_secret_key: SecretStr | None = Field(default=None, min_length=16)
    """Encrypts the stored tokens of `connections`. At least 16 characters, and the same on every replica."""
    host: str = "127.0.0.1"
    """The address that the HTTP listener binds to."""
    port: int | None = Field(default=None, ge=0, le=65535)
    """The listener's port. Without it: 3000 in HTTP mode, and no listener in Socket Mode."""
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"] = "INFO"
    """`DEBUG`, `INFO`, `WARNING`, `ERROR` or `CRITICAL`. At `DEBUG`, logs can quote messages."""
    log_format: Literal["text", "json"] = "text"
    """`text` or `json`."""
    otel: dict[str, str] = Field(default={}, repr=False, title="OTEL_*")
    """OpenTelemetry's own variables. `OTEL_EXPORTER_OTLP_ENDPOINT` switches traces on."""

    @classmethod
    def from_environment(cls, env: Mapping[str, str]) -> Self:
        """Reads `env` and nothing else. An empty value counts as unset; a wrong one raises ConfigError."""
        values = {name: value for name in cls.model_fields if (value := env.get(name.upper(), "").strip())}
        otel = {name: value.strip() for name, value in env.items() if name.startswith("OTEL_") and value.strip()}
        try:
            return cls.model_validate(values | {"otel": otel})
        except ValidationError as error:
            problem = error.errors()[0]
        name = str(problem["loc"][0])
        raise ConfigError(f"{name.upper()}: {_EXPECTED.get(name) or problem['msg'].removeprefix('Value error, ')}")

    @classmethod
    def model_variables(cls) -> list[str]:
        """The names of those that say which model to use, and how."""
        return [name.upper() for name in cls.model_fields if name.startswith(("llm_", *_PROVIDER_PREFIXES))]

    @property
    def models(self) -> ModelEnvironment:
        variables = {
            name.upper(): value.get_secret_value() if isinstance(value, SecretStr) else value
            for name, value in self
            if value and name.startswith(_PROVIDER_PREFIXES)
        }
        return ModelEnvironment(self.llm_provider, self.llm_base_url, self.llm_model, self.llm_context_size, variables)

    @property
    def secrets(self) -> list[str]:
        own = [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]
        return own + secrets_in(self.otel)

    @property
    def http_mode(self) -> bool:
        return self.slack_signing_secret is not None and self.slack_app_token is None

    @property
    def listening_port(self) -> int | None:
        """The port of the HTTP listener. None if there is to be no listener."""
        return HTTP_MODE_PORT if self.port is None and self.http_mode else self.port

    def require_slack(self) -> None:
        """Raises ConfigError without the bot token and either the app token or the signing secret."""
        bot = self.slack_bot_token.get_secret_value() if self.slack_bot_token else ""
        app = self.slack_app_token.get_secret_value() if self.slack_app_token else ""
        if bot.startswith("xapp-") and app.startswith("xoxb-"):
            raise ConfigError(
                "SLACK_BOT_TOKEN and SLACK_APP_TOKEN are swapped. "
                "The bot token starts with xoxb-, and the app token with xapp-."
            )
        tokens = [("SLACK_BOT_TOKEN", bot, "xoxb-", _BOT_TOKEN_PLACE)]
        if not self.http_mode:
            tokens.append(("SLACK_APP_TOKEN", app, "xapp-", _APP_TOKEN_PLACE))
        problems = [
            f"{name} {f'does not start with {prefix}' if token else 'is not set'}. Set it to {place}."
            for name, token, prefix, place in tokens
            if not token.startswith(prefix)
        ]
        secret = self.slack_signing_secret.get_secret_value() if self.slack_signing_secret else ""
        if not (app or secret):
            problems.append("Or, for HTTP mode, set SLACK_SIGNING_SECRET.")
        if self.http_mode and secret.startswith(("xapp-", "xox")):
            problems.append(
                'SLACK_SIGNING_SECRET holds a token. Set it to the Signing Secret from "Basic Information".'
            )
        if problems:
            raise ConfigError(" ".join(problems))

    @field_validator(
        "slack_bot_token",
        "slack_app_token",
        "slack_signing_secret",
        "openai_api_key",
        "anthropic_api_key",
        "google_api_key",
        "gemini_api_key",
        "aws_bearer_token_bedrock",
    )
    @classmethod
    def _fits_in_a_header(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret and not re.fullmatch(r"[!#-&(-~]+", secret.get_secret_value()):
            raise ValueError("the value contains a space, a quote or a character outside ASCII. Copy it again.")
        return secret

    @field_validator("slack_api_url")
    @classmethod
    def _is_a_slack_api(cls, url: str) -> str:
        url = url.rstrip("/") + "/"
        if not is_web_address(url) or not urlsplit(url).path.endswith("/api/"):
            raise ValueError("expected an http(s) address that ends in /api/, like https://slack.com/api/.")
        return url

    @field_validator("llm_base_url")
    @classmethod
    def _is_a_model_server(cls, url: str | None) -> str | None:
        return url and checked_base_url(url)

    @field_validator("database_url")
    @classmethod
    def _is_a_database(cls, url: str) -> str:
        if not re.match(r"postgres(ql)?(\+\w+)?://|sqlite(\+\w+)?:///.", url):
            raise ValueError("expected postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH.")
        return url

    @field_validator("host")
    @classmethod
    def _is_a_host(cls, host: str) -> str:
        if re.fullmatch(r"[\w.-]+", host):
            return host
        try:
            return str(ipaddress.IPv6Address(host.strip("[]")))
        except ValueError:
            raise ValueError("expected an address to listen on, like 127.0.0.1 or 0.0.0.0, with no port.") from None

    @field_validator("log_level", mode="before")
    @classmethod
    def _level_in_any_case(cls, level: str) -> str:
        return "WARNING" if level.upper() == "WARN" else level.upper()

    @field_validator("llm_provider", mode="before")
    @classmethod
    def _provider_in_any_case(cls, name: str) -> str | None:
        return None if name.lower() == "openai" else name.lower()  # whose two protocols the address chooses between

    @field_validator("log_format", mode="before")
    @classmethod
    def _format_in_any_case(cls, name: str) -> str:
        return name.lower()

"""Asks a new user which provider they have, and gives its lines for `.env`."""

import sys

from rich.prompt import Prompt

from agents.config.names import suggest
from agents.config_types.errors import ConfigError
from agents.models.vendors import OPENAI, VENDORS

_UNPINNED = (
    "# Without LLM_MODEL, Signoff uses {default}, and a new version moves on when that is retired.\n# LLM_MODEL="
)

_CHOICES = {
    "openai": (
        "OpenAI",
        f"""\
# The model is OpenAI's. Create a key at https://platform.openai.com/api-keys.
OPENAI_API_KEY=
{_UNPINNED.format(default=OPENAI.default_model)}
""",
    ),
    "anthropic": (
        "Anthropic's Claude",
        f"""\
# The model is Anthropic's. Create a key at https://platform.claude.com.
LLM_PROVIDER=anthropic
ANTHROPIC_API_KEY=
{_UNPINNED.format(default=VENDORS["anthropic"].default_model)}
""",
    ),
    "google": (
        "Google's Gemini",
        f"""\
# The model is Google's. Create a key at https://aistudio.google.com/apikey.
LLM_PROVIDER=google
GOOGLE_API_KEY=
{_UNPINNED.format(default=VENDORS["google"].default_model)}
""",
    ),
    "bedrock": (
        "Amazon Bedrock (needs the extra `bedrock`)",
        """\
# The model is on Amazon Bedrock: its id or inference profile, and its region, like us-east-1.
LLM_PROVIDER=bedrock
LLM_MODEL=
AWS_REGION=
# A Bedrock API key. Leave it empty to use your AWS credentials.
AWS_BEARER_TOKEN_BEDROCK=
""",
    ),
    "openai-chat": (
        "Another server: Ollama, vLLM, llama.cpp, Azure or a gateway",
        """\
# The model is on an OpenAI-compatible server: its address, like http://localhost:11434/v1, and a model that it serves.
LLM_PROVIDER=openai-chat
LLM_BASE_URL=
LLM_MODEL=
# The model's window in tokens, as that server has it set. Ollama needs OLLAMA_CONTEXT_LENGTH for more than 4096.
LLM_CONTEXT_SIZE=
# Only if the server needs a key.
OPENAI_API_KEY=
""",
    ),
}


def model_lines(provider: str | None) -> str:
    """The provider's lines for `.env`. Asks at a terminal if no provider is named. Raises ConfigError."""
    name = (provider or (_ask() if sys.stdin.isatty() else "openai")).lower().replace("openai-responses", "openai")
    if name not in _CHOICES:
        raise ConfigError(f'--provider: there is no provider "{provider}".{suggest(name, list(_CHOICES))}')
    return _CHOICES[name][1]


def _ask() -> str:
    for name, (title, _) in _CHOICES.items():
        print(f"  {name:<13}{title}")
    question = "Which provider has your model?"
    return Prompt.ask(question, choices=list(_CHOICES), default="openai", case_sensitive=False, show_choices=False)

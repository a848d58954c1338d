"""Whether each model in use can call a tool and read its result, with the settings that each agent and role has."""

from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from agents import langsmith
from agents.config.loader import Config
from agents.config.schema.models import DEFAULT
from agents.config.schema.team import ROLES
from agents.config_types.errors import ConfigError
from agents.models.endpoints import endpoint_of
from agents.models.errors import ModelFailed, RequestRefused, rename_advice
from agents.models.model import Model
from agents.models.trial import try_out
from agents.secrets import Secrets
from bot.doctor.findings import SECONDS, Check, Finding, failed, ok, warning
from bot.settings import Settings

_SWITCH_ON = (
    "Choose a model that can, or switch tool calls on in its server "
    "(vLLM: --enable-auto-tool-choice and --tool-call-parser; llama.cpp: --jinja)."
)


@dataclass(frozen=True)
class _Use:
    """An agent's or a team role's use of a model."""

    user: str
    usual_max_tokens: int | None = None
    settings: Mapping[str, Any] | None = None

    def of(self, model: Model) -> Model:
        return model.tuned(self.usual_max_tokens, self.settings or {}) if self.usual_max_tokens else model


def model_checks(settings: Settings, config: Config, secrets: Secrets) -> Iterator[Check]:
    if not config.file.agents:
        yield Check("Model", _none_needed)
    for name, uses in _uses(config).items():
        entry = config.file.models.get(name)
        seconds = SECONDS + max(entry.timeout.total_seconds() if entry else 0, 180) * len(uses)
        yield Check(f"Model {name}", partial(_look, name, uses, settings, config, secrets), seconds)


async def _none_needed() -> AsyncIterator[Finding]:
    yield ok("None is needed, since the file has no agents.")


def _uses(config: Config) -> dict[str, list[_Use]]:
    """Who uses each model. Fallbacks are included, so that they are checked before they are needed."""
    chosen: list[tuple[str | None, _Use]] = []
    for name, agent in config.file.agents.items():
        for key in ROLES if agent.team else ():
            assert agent.team
            role = agent.team.role(key)
            chosen.append(
                (role.model or agent.model, _Use(f"{name}'s {key}", role.max_tokens, agent.team.overrides(key)))
            )
        if not (agent.team or agent.graph):
            chosen.append((agent.model, _Use(name)))
    uses: dict[str, list[_Use]] = {}
    for first, use in chosen:
        model: str | None = first or DEFAULT
        while model:
            uses.setdefault(model, []).append(use)
            model = config.file.models[model].fallback if model in config.file.models else None
    return uses


async def _look(
    name: str, uses: list[_Use], settings: Settings, config: Config, secrets: Secrets
) -> AsyncIterator[Finding]:
    langsmith.switch_off()
    try:
        model = Model(endpoint_of(name, config, settings.models), secrets)
    except ConfigError as error:
        yield failed(str(error))
        return
    variants: dict[tuple[float | None, int | None], tuple[Model, list[str]]] = {}
    for use in uses:
        tuned = use.of(model)
        variants.setdefault((tuned.temperature, tuned.max_tokens), (tuned, []))[1].append(use.user)
    where = f"models.{name} in the file" if name in config.file.models else "the key, and the LLM_ variables"
    try:
        for tuned, users in variants.values():
            subject = model.endpoint.name + (f" (for {', '.join(users)})" if len(variants) > 1 else "")
            yield await _trial(tuned, subject, where, has_tools=bool(config.tools or config.file.mcp))
        async for finding in _upcoming_problems(model):
            yield finding
    finally:
        await model.provider.close()


async def _trial(model: Model, subject: str, where: str, *, has_tools: bool) -> Finding:
    try:
        trial = await try_out(model)
    except ModelFailed as error:
        return failed(f"{subject}: {error.reason if isinstance(error, RequestRefused) else error}", f"Check {where}.")
    if not trial.called:
        return (failed if has_tools else warning)(f"{subject} answers, but did not call a tool.", _SWITCH_ON)
    if trial.notices:
        return failed(f"{subject} does not take a tool's result back. {' '.join(trial.notices)}", f"Check {where}.")
    return ok(f"{subject} answers, and can call a tool and read its result ({model.endpoint.provider}).")


async def _upcoming_problems(model: Model) -> AsyncIterator[Finding]:
    endpoint = model.endpoint
    advice = f"Please {rename_advice(endpoint)}."
    if date := await model.provider.shutdown_date():
        yield warning(f"The provider switches {endpoint.name} off on {date}.", advice)
    elif model.is_deprecated:
        yield warning(f"The provider is retiring {endpoint.name}.", advice)
    if (window := await model.provider.served_window() or model.window) < endpoint.entry.context_size:
        yield warning(
            f"Its server gives it {window:,} tokens of context, not {endpoint.entry.context_size:,}.",
            "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, and set LLM_CONTEXT_SIZE or `context_size` to match.",
        )

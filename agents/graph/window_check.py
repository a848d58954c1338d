"""Finds the agents whose tools and prompt leave their model little room for a conversation."""

import json
from collections.abc import Mapping

from agents.config.loader import Config
from agents.config.schema.models import DEFAULT
from agents.models.model import Model
from agents.registry.registry import Registry
from agents.tools.schemas.definitions import definitions
from agents.turn.model_types import tokens_in


async def window_warnings(config: Config, models: Mapping[str, Model], registry: Registry) -> list[str]:
    """A warning for each agent whose listed tools and prompt take over a third of its model's window."""
    warnings = []
    for name, agent in config.file.agents.items():
        if agent.graph or agent.team:
            continue
        tools, model = definitions((await registry.offered(agent.tools)).tools.values()), models[agent.model or DEFAULT]
        size = tokens_in(len(json.dumps(tools)) + len(f"{agent.prompt}{config.instructions.get(name, '')}".encode()))
        if size > model.window // 3:
            warnings.append(
                f"The {len(tools)} tools and the prompt of the agent {name} take about {size:,} of its model's "
                f"{model.window:,} tokens, which leaves little room for a conversation. Give it fewer tools, or a "
                "model with a larger `context_size`"
            )
    return warnings

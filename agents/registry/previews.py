"""Finds the read-only tool whose result is shown on another tool's card."""

from collections.abc import Mapping
from dataclasses import dataclass

from agents.config.policy.previews import PreviewPlan
from agents.registry.registry import Registry
from agents.tools.base import Tool
from approvals.types import DRY_RUN


@dataclass(frozen=True)
class PreviewTools:
    registry: Registry
    plans: Mapping[str, PreviewPlan]
    """The preview plans, by the name of the tool whose card shows the preview."""

    def plan_for(self, tool: Tool) -> PreviewPlan | None:
        plan = self.plans.get(tool.pattern or tool.name)
        preview = self.registry.get(plan.tool) if plan else None
        return plan.fitted(tool.parameters, preview.parameters) if plan and preview else plan

    async def available(self, name: str) -> Tool | None:
        if name.endswith(DRY_RUN):
            return self.registry.get(name)
        return (await self.registry.offered([name])).tools.get(name)

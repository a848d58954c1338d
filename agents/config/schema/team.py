"""The `team` of an entry of `agents`: its roles, and who approves its work."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from pydantic import Field, StrictInt, field_validator

from agents.config.schema.rules.guarded import Guarded
from agents.config.schema.rules.rule import RuleEntry
from agents.config.schema.team_checks import GateSettings, SandboxSettings
from agents.config_types.section import Name, Section
from agents.config_types.values import Text

RoleName = Literal[
    "product_owner",
    "business_analyst",
    "architect",
    "tech_lead",
    "engineer",
    "quality_engineer",
    "devops_engineer",
    "project_manager",
]
Stage = Literal["stories", "deployment"]

STAGES: tuple[Stage, ...] = get_args(Stage)
WORKSPACE_TOOLS = ("read_file", "write_file", "create_document", "run_tests", "run_linter")
HAND_IN = "hand_in"
SEARCH = "search_web"
"""The search tool's name. Roles that have it by default get it only if signoff.yaml defines such a tool."""
DEPLOY, WRITE_CODE, APPROVE_ARCHITECTURE = "deploy", "write_code", "approve_architecture"


@dataclass(frozen=True)
class Role:
    title: str
    description: str
    tools: tuple[str, ...]
    permissions: tuple[str, ...]
    max_tokens: int
    temperature: float | None = None
    model: str | None = None


ROLES: dict[RoleName, Role] = {
    "product_owner": Role(
        "Product owner",
        "You find out what people need, and keep the scope small.",
        (SEARCH, "create_document"),
        ("approve_stories",),
        4_096,
    ),
    "business_analyst": Role(
        "Business analyst",
        "You turn requirements into small stories whose criteria a test can check.",
        ("create_document",),
        (),
        8_192,
    ),
    "architect": Role(
        "Architect",
        "You choose the simplest design that serves the stories.",
        (SEARCH, "create_document"),
        (APPROVE_ARCHITECTURE,),
        8_192,
    ),
    "tech_lead": Role(
        "Tech lead",
        "You review designs and code. You return work only for real faults, and say exactly what to change.",
        ("read_file", "create_document"),
        ("approve_stories", APPROVE_ARCHITECTURE),
        4_096,
    ),
    "engineer": Role(
        "Engineer",
        "You write clear, typed Python with its tests, and run them before you hand in.",
        ("write_file", "read_file", "run_tests", "run_linter"),
        (WRITE_CODE,),
        16_384,
    ),
    "quality_engineer": Role(
        "Quality engineer",
        "You test what the acceptance criteria promise, whatever the code happens to do.",
        ("read_file", "write_file", "run_tests", "create_document"),
        (),
        8_192,
    ),
    "devops_engineer": Role(
        "DevOps engineer",
        "You make releases repeatable and reversible.",
        ("write_file", "read_file", "create_document"),
        (WRITE_CODE, DEPLOY),
        4_096,
    ),
    "project_manager": Role(
        "Project manager",
        "You tell people where the work stands and what it needs from them, briefly and only from the facts given.",
        ("create_document",),
        (),
        4_096,
    ),
}


class RoleEntry(Section):
    """Each key that is given takes the place of the role's default."""

    title: Text = Field("", min_length=1, max_length=60)
    """Its name in the thread."""
    description: Text = ""
    """What it is told about its job."""
    model: Name | None = None
    """An entry of `models`."""
    temperature: float | None = Field(None, ge=0, le=2)
    """Takes the place of its model's. `null` sends none."""
    max_tokens: StrictInt = Field(1, gt=0)
    """Its longest reply."""
    tools: tuple[Name, ...] = ()
    """The tools that it may call."""
    permissions: tuple[Name, ...] = ()
    """What it holds, for tools that name a `permission`."""


class StageEntry(RuleEntry):
    """The terms of a rule that always asks."""

    then: Literal["ask"] = "ask"
    """A stage always asks."""

    @field_validator("when", mode="before")
    @classmethod
    def _always_applies(cls, _: object) -> object:
        raise ValueError("people always approve this stage. Remove `when`.")

    @field_validator("grant", mode="before")
    @classmethod
    def _is_never_skipped(cls, _: object) -> object:
        raise ValueError("people always approve this stage. Remove `grant`.")


class TeamEntry(Section):
    roles: dict[RoleName, RoleEntry] = {}
    """Changes to the roles' defaults, by role."""
    rounds: StrictInt = Field(3, ge=1)
    """How often one piece of work may fall short before people are asked for help."""
    gates: GateSettings = GateSettings()
    """What the code must reach."""
    sandbox: SandboxSettings = SandboxSettings()
    """Where the code runs."""
    stories: StageEntry = StageEntry()
    """Who approves the stories."""
    deployment: StageEntry = StageEntry()
    """Who approves the release."""

    def overrides(self, role: RoleName) -> dict[str, Any]:
        entry = self.roles.get(role) or RoleEntry()
        return {key: getattr(entry, key) for key in entry.model_fields_set}

    def role(self, name: RoleName) -> Role:
        return Role(**vars(ROLES[name]) | self.overrides(name))

    def rules(self, stage: Stage) -> Guarded:
        return Guarded().model_copy(update={"rules": (getattr(self, stage),)})

    def tools(self, agent: str) -> set[str]:
        """The name of every tool that this agent's team can call."""
        of_roles = (tool for name in ROLES for tool in self.role(name).tools)
        return {*of_roles, HAND_IN, *(stage_tool(agent, stage) for stage in STAGES)}


def stage_tool(agent: str, stage: Stage) -> str:
    return f"{agent[:53]}_{stage}"

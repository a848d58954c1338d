"""Checks what a team's roles refer to, and declares the calls by which its work is handed in and approved."""

from collections.abc import Iterator

from agents.config.names import refers
from agents.config.schema import team_cards
from agents.config.schema.file import File
from agents.config.schema.team import DEPLOY, HAND_IN, STAGES, WORKSPACE_TOOLS, RoleName, TeamEntry, stage_tool
from agents.config.schema.tools.tool import Declared
from agents.config.yaml.problems import KeyPath, Problem


def team_problems(file: File) -> Iterator[Problem]:
    for name, agent in file.agents.items():
        for index, subagent in enumerate(agent.subagents):
            if subagent in file.teams:
                why = "a team talks with people itself, so it can't be a subagent. List it under a channel's `agents`."
                yield Problem(("agents", name, "subagents", index), why)
    for name, team in file.teams.items():
        for role in team.roles:
            yield from _role(file, ("agents", name, "team", "roles", role), team, role)


def _role(file: File, at: KeyPath, team: TeamEntry, name: RoleName) -> Iterator[Problem]:
    role = team.role(name)
    yield from refers((*at, "model"), role.model, "model", file.models)
    for index, tool in enumerate(team.roles[name].tools):
        path, server = (*at, "tools", index), file.server_of(tool)
        if not server:
            yield from refers(path, tool, "tool", [*WORKSPACE_TOOLS, *file.tools, *file.mcp])
        needed = file.permission_for(tool)
        if needed == DEPLOY and name != "devops_engineer":
            yield Problem(path, f"{tool} deploys, and only devops_engineer works after the deployment is approved.")
        elif needed and needed not in role.permissions:
            advice = "Remove the tool, or add that to the role's `permissions`."
            yield Problem(path, f'{tool} needs the permission "{needed}". {advice}')


def declare_teams(file: File) -> Iterator[Declared]:
    for name in file.teams:
        # Each step has a schema of its own for this, and checks it when the call runs.
        yield Declared(HAND_IN, "Hand in your result. This ends your step.", {"type": "object"}, True, ())
        for stage in STAGES:
            yield Declared(stage_tool(name, stage), *team_cards.DEFINITIONS[stage], True, ())

"""A task's artifacts as Markdown: what roles are shown of each other's work, and what people get at the end."""

from collections.abc import Iterable

from agents.team.state import Task

ARTIFACTS = ("requirements", "stories", "design", "plan", "cases", "gates", "rollout")
"""The fields of a task that are kept in every version."""


def of(task: Task) -> dict[str, str]:
    """The task's documents that exist so far, by name."""
    written = {
        "requirements": _requirements(task),
        "stories": "\n\n".join(f"## {each.id} ({each.status})\n\n{_lines(each.text())}" for each in task.stories),
        "design": _design(task),
        "plan": "\n".join(f"{number}. {step}" for number, step in enumerate(task.plan, start=1)),
        "test-cases": _cases(task),
        "gate-report": task.gates.report if task.gates else "",
        "deployment": _rollout(task),
    }
    return {name: f"# {name.replace('-', ' ').capitalize()}\n\n{text}\n" for name, text in written.items() if text}


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _lines(text: str) -> str:
    return "\n".join(f"  {line}" if line.startswith("- ") else f"- {line}" for line in text.splitlines())


def _sections(parts: dict[str, str]) -> str:
    return "\n\n".join(f"## {heading}\n\n{text}" for heading, text in parts.items() if text)


def _requirements(task: Task) -> str:
    if not (wanted := task.requirements):
        return ""
    lists = {
        "In scope": wanted.in_scope,
        "Out of scope": wanted.out_of_scope,
        "Personas": wanted.personas,
        "Success measures": wanted.success_measures,
        "Assumptions": wanted.assumptions,
    }
    return f"{wanted.title}. {wanted.summary}\n\n{_sections({name: bullets(items) for name, items in lists.items()})}"


def _design(task: Task) -> str:
    if not (design := task.design):
        return ""
    decisions = (
        f"{each.decision} Why: {each.reason}" + (f" Alternatives: {each.alternatives}" if each.alternatives else "")
        for each in design.decisions
    )
    parts = {
        "Components": bullets(f"**{each.name}**: {each.responsibility}" for each in design.components),
        "Data model": design.data_model,
        "API contracts": bullets(design.api_contracts),
        "Decisions": bullets(decisions),
    }
    return f"{design.overview}\n\n{_sections(parts)}"


def _cases(task: Task) -> str:
    def described(facts: dict[str, str]) -> str:
        return bullets(f"{name}: {text}" for name, text in facts.items() if text)

    return "\n\n".join(
        f"## {case.story}: {case.test} ({case.status})\n\n"
        + described(
            {
                "Type": case.type,
                "Preconditions": case.preconditions,
                "Steps": "; ".join(case.steps),
                "Expected": case.expected,
                "Failed because": case.reason,
            }
        )
        for case in task.cases
    )


def _rollout(task: Task) -> str:
    if not (rollout := task.rollout):
        return ""
    return _sections({"Steps": rollout.deployment, "Rollback": rollout.rollback, "Outcome": task.deployed})

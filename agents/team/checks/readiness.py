"""Finds out whether the sandbox starts and its checkers run, and says what to install if not."""

import shlex

from pydantic import BaseModel, ValidationError

from agents.config.schema.team_checks import GateSettings, SandboxSettings
from agents.team.checks.bubblewrap import Unavailable
from agents.team.checks.sandbox import PROBE, Sandbox


class _Probe(BaseModel):
    missing: list[str]
    broken: dict[str, str]
    """The end of the error, for each checker that is installed and does not start."""
    has_pip: bool


async def require_ready(sandbox: Sandbox, settings: SandboxSettings, gates: GateSettings) -> None:
    """Starts each checker in the sandbox, and looks for the packages. Raises Unavailable, with what to do."""
    checkers = ["pytest", "coverage", "ruff", "mypy", *(["bandit"] if gates.security else [])]
    await sandbox.refresh_mounts()
    ran = await sandbox.run([PROBE, " ".join(checkers), " ".join(settings.packages)], {})
    try:
        found = _Probe.model_validate_json(ran.result)
    except ValidationError:
        advice = (
            "Check `sandbox.command`, and that `sandbox.python` names Python 3.11 or newer inside it."
            if settings.command
            else "It needs bubblewrap 0.8 or newer, and the right to create user namespaces, which containers "
            "and AppArmor often withhold. Grant that, or name another runner in `sandbox.command`."
        )
        raise Unavailable(f"The sandbox does not start: {ran.output[-500:] or ran.problem}\n{advice}") from None
    where = " in the environment that `sandbox.command` starts" if settings.command else ""
    if found.missing:
        sentences = [f"The sandbox lacks {', '.join(found.missing)}."]
        if absent := [name for name in found.missing if name in checkers]:
            command = _install_command(sandbox.python, absent, has_pip=found.has_pip)
            sentences.append(f"The checkers are Signoff's extra `team`. To install them, run `{command}`{where}.")
        if packages := [name for name in found.missing if name not in checkers]:
            sentences.append(f"Install {', '.join(packages)} for {sandbox.python}, and not as an editable install.")
        raise Unavailable(" ".join(sentences))
    if found.broken:
        faults = " ".join(f"{name} does not start in the sandbox ({why})." for name, why in found.broken.items())
        command = _install_command(sandbox.python, ["--force-reinstall", *found.broken], has_pip=found.has_pip)
        raise Unavailable(f"{faults} To repair that, run `{command}`{where}.")


def _install_command(python: str, arguments: list[str], *, has_pip: bool) -> str:
    """The command that installs packages for this interpreter. An environment that uv made has no pip."""
    installer = [python, "-m", "pip", "install"] if has_pip else ["uv", "pip", "install", "--python", python]
    return shlex.join([*installer, *arguments])

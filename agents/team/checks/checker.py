"""Runs the checkers on a project's files, and turns their results into gates."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

from agents.config.schema.team_checks import GateSettings, SandboxSettings
from agents.team.checks.bubblewrap import Unavailable
from agents.team.checks.layout import Files, safe_path
from agents.team.checks.linters import check_types, joined, lint, not_run, scan
from agents.team.checks.project import Project
from agents.team.checks.readiness import require_ready
from agents.team.checks.reports import Gate, GateName, GateReport, LintRun, TestRun, listed
from agents.team.checks.sandbox import Sandbox
from agents.team.checks.suites import FOLDERS, Suite, SuiteRun, combined, has_tests, run_suites, suite_of

T = TypeVar("T")


class Checker:
    """Runs tests and quality gates. A problem with the files or the sandbox is in the result, and never raised."""

    def __init__(self, sandbox: SandboxSettings, gates: GateSettings) -> None:
        self._settings = sandbox
        self._gates = gates
        self._sandbox = Sandbox(sandbox)
        self._ready = False
        self._lint_gates: list[GateName] = ["complexity", "lint", "types"]
        if gates.security:
            self._lint_gates.append("security")

    async def unavailable(self) -> str | None:
        """What the operator must install or fix for the sandbox, its checkers and packages to work. None if they do."""
        self._ready = False
        try:
            await self._require_sandbox()
        except Unavailable as error:
            return str(error)
        return None

    async def run_tests(self, files: Files, only: str | None = None) -> TestRun:
        """Runs each suite that has tests, or `only` a folder, a file or one test's id."""
        try:
            project = Project.of(files, self._gates)
            suites, target = _selection(project, only)
            await self._require_sandbox()
            return combined(await _all(run_suites(self._sandbox, project, [suite], target) for suite in suites))
        except (ValueError, Unavailable) as error:
            return TestRun(status="not run", problem=str(error))

    async def run_linter(self, files: Files) -> LintRun:
        try:
            project = Project.of(files, self._gates)
            await self._require_sandbox()
            return await self._lint(project)
        except (ValueError, Unavailable) as error:
            return not_run(self._lint_gates, str(error))

    async def gates(self, files: Files) -> GateReport:
        try:
            project = Project.of(files, self._gates)
            await self._require_sandbox()
            results: list[Any] = await _all([self._lint(project), self._test(project)])
            linted, (own, acceptance) = results
            if "not run" in {own.run.status, acceptance.run.status, *(gate.status for gate in linted.gates)}:
                # The code may not be to blame: a container engine can go away.
                self._ready = False
                await self._require_sandbox()
        except (ValueError, Unavailable) as error:
            return GateReport(
                gates=not_run(["tests", "acceptance", "coverage", *self._lint_gates], str(error)).gates,
                tests=TestRun(status="not run", problem=str(error)),
                unavailable=str(error) if isinstance(error, Unavailable) else None,
            )
        tests = combined([own, acceptance])
        gates = [_suite_gate("tests", own.run), _suite_gate("acceptance", acceptance.run), self._coverage_gate(tests)]
        return GateReport(gates=[*gates, *linted.gates], tests=tests)

    async def _require_sandbox(self) -> None:
        if not self._ready:
            await require_ready(self._sandbox, self._settings, self._gates)
            self._ready = True

    async def _lint(self, project: Project) -> LintRun:
        # mypy is the slowest, so it starts first.
        types, *others = await _all(
            [
                check_types(self._sandbox, project),
                lint(self._sandbox, project, self._gates.complexity),
                *([scan(self._sandbox, project)] if self._gates.security else []),
            ]
        )
        return joined([others[0], types, *others[1:]])

    async def _test(self, project: Project) -> tuple[SuiteRun, SuiteRun]:
        own, acceptance = await _all(run_suites(self._sandbox, project, [suite]) for suite in FOLDERS)
        if own.run.passed and acceptance.run.passed:
            # Whoever unpacks the project runs both in one process.
            together = (await run_suites(self._sandbox, project, list(FOLDERS))).run
            if together.status == "not run":
                own = SuiteRun(together, lines=None)
            elif not together.passed:
                problem = f"The two suites pass apart, but not in one process.\n{together.details()}"
                own = SuiteRun(
                    own.run.model_copy(update={"status": "failed", "problem": problem, "output": ""}), own.lines
                )
        return own, acceptance

    def _coverage_gate(self, tests: TestRun) -> Gate:
        if tests.coverage is None:
            why = "Coverage needs tests that run to their end, and statements under src/ in files that all parse."
            return Gate(name="coverage", status="failed" if tests.passed else "not run", details=why)
        figure = f"{tests.coverage:g}% (at least {self._gates.coverage:g}%)"
        if tests.coverage >= self._gates.coverage:
            return Gate(name="coverage", status="passed", figure=figure)
        details = listed(f"{path}: no test runs lines {lines}" for path, lines in tests.uncovered.items())
        return Gate(name="coverage", status="failed", figure=figure, details=details)


def _selection(project: Project, only: str | None) -> tuple[list[Suite], str | None]:
    """The suites to run, and pytest's argument. Raises ValueError."""
    path, separator, name = (only or "tests").partition("::")
    path = safe_path(path.rstrip("/"))
    if path == "tests":
        return [suite for suite in FOLDERS if has_tests(project, suite)] or ["tests"], None
    if not (suite := suite_of(path)) or not name.isprintable():
        raise ValueError(f"{only!r} is not a folder, a file or a test under tests/.")
    return [suite], f"{path}{separator}{name}"


def _suite_gate(name: Suite, run: TestRun) -> Gate:
    crashed = run.status == "not run"
    return Gate(name=name, status=run.status, figure=run.totals(), details=run.details(), checker_failed=crashed)


async def _all(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `gather`, but leaves nothing running when one fails."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(one) for one in work]
    except* Unavailable as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]

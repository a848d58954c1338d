"""What the checks found. Every text in here may quote model-written code."""

from collections.abc import Iterable
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["passed", "failed", "not run"]
Outcome = Literal["passed", "failed", "error", "skipped", "xfailed"]
GateName = Literal["tests", "acceptance", "coverage", "complexity", "lint", "types", "security"]

_MAX_LINES = 30


class _Report(BaseModel):
    model_config = ConfigDict(frozen=True)


class TestResult(_Report):
    __test__: ClassVar[bool] = False

    id: str
    """pytest's id, like `tests/test_cart.py::test_total`. A file's path, if it could not be collected."""
    outcome: Outcome
    reason: str = ""


class TestRun(_Report):
    __test__: ClassVar[bool] = False

    status: Status
    problem: str | None = None
    """What went wrong apart from single tests: no sandbox, a time-out, a crash, no tests."""
    tests: list[TestResult] = []
    coverage: float | None = None
    """Percent of the statements in `src/`, rounded down. None if it could not be measured."""
    uncovered: dict[str, str] = {}
    """For each file, the lines that no test ran, like `4-7, 12`."""
    duration: float = 0
    """How long the run took, in seconds."""
    output: str = ""

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def total(self) -> int:
        return len(self.tests)

    @property
    def failures(self) -> dict[str, str]:
        """The reason for each id that failed or ended in an error."""
        return {test.id: test.reason for test in self.tests if test.outcome in ("failed", "error")}

    def count(self, outcome: Outcome) -> int:
        return sum(test.outcome == outcome for test in self.tests)

    def totals(self) -> str:
        """Like `4 passed, 1 failed`."""
        outcomes: list[Outcome] = ["passed", "failed", "error", "skipped", "xfailed"]
        return ", ".join(f"{count} {outcome}" for outcome in outcomes if (count := self.count(outcome))) or "no results"

    def details(self) -> str:
        """Why the test run did not pass."""
        failures = listed(f"{test}: {reason}" for test, reason in self.failures.items())
        return "\n".join(filter(None, [self.problem, failures, "" if self.passed else self.output]))

    def text(self) -> str:
        """The test run's report, for the role that asked for it."""
        coverage = "" if self.coverage is None else f" Coverage: {self.coverage:g}%."
        uncovered = listed(f"Not covered: {path}: {lines}" for path, lines in self.uncovered.items())
        return "\n".join(filter(None, [f"Tests {self.status}: {self.totals()}.{coverage}", uncovered, self.details()]))


class Finding(_Report):
    path: str
    line: int
    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message} [{self.code}]"


class Gate(_Report):
    name: GateName
    status: Status
    figure: str = ""
    """What was measured, like `72.5% (at least 80%)`. Our words and numbers only."""
    details: str = ""
    """What to repair, or why the gate was not run."""
    checker_failed: bool = False
    """Whether the gate was not run because its checker crashed or reached a limit, and not for a fault in the code."""

    @property
    def headline(self) -> str:
        """One line such as `coverage: failed, 72.5% (at least 80%)`."""
        return f"{self.name}: {self.status}" + (f", {self.figure}" if self.figure else "")


class LintRun(_Report):
    """The gates that run no code: complexity, lint, types and, if it is on, security."""

    gates: list[Gate]
    findings: list[Finding] = []

    @property
    def passed(self) -> bool:
        return _all_passed(self.gates)

    def text(self) -> str:
        """The linters' report, for the role that asked for it."""
        return _text(self.gates)


class GateReport(_Report):
    gates: list[Gate]
    tests: TestRun
    """The combined run of both test suites."""
    unavailable: str | None = None
    """What the operator must install or fix. No change to the code helps while this is set."""

    @property
    def passed(self) -> bool:
        return _all_passed(self.gates)

    def obstacle(self) -> str:
        """Why gates could not run, where that is not for the engineer to repair. Empty if there is no such reason.

        A gate that needs code which parses is no obstacle while another gate has failed and names the fault.
        """
        explained = any(gate.status == "failed" for gate in self.gates)
        names: dict[str, list[str]] = {}
        for gate in self.gates:
            if gate.checker_failed or (gate.status == "not run" and not explained):
                names.setdefault(gate.details, []).append(gate.name)
        return "\n".join(f"{', '.join(gates)}: {why}" for why, gates in names.items())

    def gate(self, name: GateName) -> Gate:
        return {gate.name: gate for gate in self.gates}[name]

    def markdown(self) -> str:
        """The gates as a table for people. It quotes nothing that the code printed."""
        rows = [f"| {gate.name.capitalize()} | {gate.status} | {gate.figure} |" for gate in self.gates]
        table = "\n".join(["| Gate | Result | Measured |", "|---|---|---|", *rows])
        return f"{table}\n\n{self.unavailable}" if self.unavailable else table

    def text(self) -> str:
        """The report for the engineer: every gate, with what to repair."""
        return _text(self.gates)


def listed(items: Iterable[object]) -> str:
    lines = [str(item) for item in items]
    rest = [f"… and {len(lines) - _MAX_LINES} more"] if len(lines) > _MAX_LINES else []
    return "\n".join(lines[:_MAX_LINES] + rest)


def _all_passed(gates: list[Gate]) -> bool:
    return bool(gates) and all(gate.status == "passed" for gate in gates)


def _text(gates: list[Gate]) -> str:
    lines: list[str] = []
    for gate in gates:
        lines.append(gate.headline)
        if gate.details and gate.details not in lines:
            lines.append(gate.details)
    return "\n".join(lines)

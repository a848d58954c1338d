"""From a design to code that has passed the gates. Whether tests pass is found by running them, never by asking."""

import re

from agents.stopping import unless_stopped
from agents.team.artifacts.results import Cases, Review, Summary
from agents.team.checks import TestRun, is_acceptance
from agents.team.checks.layout import ACCEPTANCE
from agents.team.documents import bullets
from agents.team.state import CheckedCase, Gates, Move, Note
from agents.team.step_run import StepRun
from agents.turn.attachments import excerpt
from agents.turn.prompts import as_data

_MAX_REPORT_CHARS = 6_000
_MAX_REASON_CHARS = 1_500


async def implement(step_run: StepRun) -> Move:
    if blocked := await step_run.block_without_sandbox():
        return blocked
    packages = ", ".join(step_run.team.settings.sandbox.packages) or "nothing"
    work = await step_run.ask(Summary, f"Beside the standard library you may import {packages}.")
    return Move("code_written", "self_test", {"notes": [Note(sender="engineer", to="tech_lead", text=work.summary)]})


async def self_test(step_run: StepRun) -> Move:
    """Runs the engineer's own tests. The acceptance tests wait for the gates, as the engineer can't repair them."""
    files = {
        path: content for path, content in (await step_run.workspace.contents()).items() if not is_acceptance(path)
    }
    run = await unless_stopped(step_run.context.claim.stop, step_run.team.checker.run_tests(files))
    if run.passed:
        return Move("tests_passed", "review_code")
    if blocked := await step_run.block_without_sandbox():
        return blocked
    if run.status == "not run":
        return _could_not_run(step_run, "The engineer's tests", run.details())
    note = Note(sender="the test run", to="engineer", text=as_data("pytest", excerpt(run.text(), _MAX_REPORT_CHARS)))
    return step_run.send_back("tests_failed", "implement", note, f"the engineer's tests still fail ({run.totals()}).")


async def review_code(step_run: StepRun) -> Move:
    review = await step_run.ask(Review)
    if review.approved:
        return Move("code_approved", "write_tests")
    feedback = bullets(review.feedback)
    note = Note(sender="tech_lead", to="engineer", text=f"The code is returned:\n{feedback}")
    return step_run.send_back("code_returned", "implement", note, f"the code is still not approved:\n\n{feedback}")


async def write_tests(step_run: StepRun) -> Move:
    stories = {story.id for story in step_run.task.stories}

    async def objection(result: Cases) -> str:
        source = b"\n".join((await step_run.workspace.contents(ACCEPTANCE)).values()).decode(errors="replace")
        covered, defined = {case.story for case in result.cases}, set(re.findall(r"\bdef (test\w*)", source))
        faults = {
            "These stories have no case": stories - covered,
            "There are no such stories": covered - stories,
            f"No file in {ACCEPTANCE} has these test functions": {case.test for case in result.cases} - defined,
        }
        return " ".join(f"{fault}: {', '.join(sorted(names))}." for fault, names in faults.items() if names)

    said = [note.text for note in step_run.task.notes if note.sender == "engineer"] if step_run.task.gates else []
    result = await step_run.ask(
        Cases, f"Since the gates last ran, the engineer said: {said[-1]}" if said else "", objection
    )
    return Move("tests_written", "run_gates", {"cases": [CheckedCase(**case.model_dump()) for case in result.cases]})


async def run_gates(step_run: StepRun) -> Move:
    digest, files = await step_run.workspace.digest(), await step_run.workspace.contents()
    report = await unless_stopped(step_run.context.claim.stop, step_run.team.checker.gates(files))
    lines = [gate.headline for gate in report.gates]
    details = excerpt(report.text(), _MAX_REPORT_CHARS)
    written = report.markdown() if report.passed else f"{report.markdown()}\n\n{as_data('the gates', details)}"
    changes = {
        "gates": Gates(passed=report.passed, summary="\n".join(lines), report=written, digest=digest, run=report.tests),
        "cases": [_checked(case, report.tests) for case in step_run.task.cases],
    }
    if report.passed:
        return Move("gates_passed", "prepare_deployment", changes)
    if blocked := await step_run.block_without_sandbox(**changes):
        return blocked
    if obstacle := report.obstacle():
        return _could_not_run(step_run, "Some quality gates", obstacle, **changes)
    note = Note(sender="quality_engineer", to="engineer", text=f"The gates did not pass:\n{as_data('gates', details)}")
    trouble = f"the quality gates still don't pass:\n\n{bullets(lines)}"
    return step_run.send_back("gates_failed", "implement", note, trouble, **changes)


def _could_not_run(step_run: StepRun, checks: str, why: str, **changes: object) -> Move:
    """Blocks the task without using up a round.

    If a second try ends the same way, people's reply goes to the engineer.
    """
    task, by = step_run.task, f"{checks} could not run:\n\n{_fenced(why)}\n\n"
    is_second_try = task.transitions[-1].event == "people_replied" and task.blockers and checks in task.blockers[-1].by
    if not is_second_try:
        advice = "If a limit was reached, raise `sandbox.timeout` or `sandbox.memory`. A reply runs them again."
        return step_run.block(by + advice, task.step, **changes)
    note = Note(sender="the test run", to="engineer", text=f"{checks} could not run:\n{as_data('checks', why)}")
    advice = "That was the second try. In case the code is the cause, a reply now goes to the engineer."
    return step_run.block(by + advice, "implement", notes=[note], **changes)


def _checked(case: CheckedCase, run: TestRun) -> CheckedCase:
    named = re.compile(rf"{ACCEPTANCE}[^\[]*::{re.escape(case.test)}(\[|$)")
    results = [test for test in run.tests if named.match(test.id)]
    faults = [test.reason or test.outcome for test in results if test.outcome != "passed"]
    status = "failed" if faults else "passed" if results else "not run"
    return case.model_copy(update={"status": status, "reason": excerpt(faults[0], 500) if faults else ""})


def _fenced(text: str) -> str:
    """A checker's output as a code block, since it may quote model-written code."""
    return "```\n{}\n```".format(excerpt(text, _MAX_REASON_CHARS).replace("```", "'''"))

"""From a brief to an approved design."""

from agents.config.schema.team import APPROVE_ARCHITECTURE
from agents.config.schema.team_cards import stories_schema
from agents.team.artifacts import stories
from agents.team.artifacts.results import Backlog, Clarification, Design, DesignReview
from agents.team.documents import bullets
from agents.team.state import PEOPLE, Move, Note
from agents.team.step_run import StepRun
from approvals.clearance.steps import NotRun, Ran
from approvals.types import Status

_ASKED_ENOUGH = "People have been asked enough. Hand in the requirements, and list what you had to assume."


async def clarify(step_run: StepRun) -> Move:
    asked = sum(each.event == "questions_asked" for each in step_run.task.transitions)
    if not asked and (blocked := await step_run.block_without_sandbox()):  # before anyone spends time on the task
        return blocked
    enough = _ASKED_ENOUGH if asked >= step_run.team.settings.rounds else ""

    async def objection(result: Clarification) -> str:
        return enough if result.questions else ""

    result = await step_run.ask(Clarification, enough, objection)
    if result.requirements:
        return Move("requirements_written", "write_stories", {"requirements": result.requirements})
    questions = "\n".join(f"{number}. {each}" for number, each in enumerate(result.questions, start=1))
    changes = {"waiting": "answers", "notes": [Note(sender="product_owner", text=questions)]}
    title = step_run.team.roles["product_owner"].title
    return Move("questions_asked", "clarify", changes, f"**{title}:**\n\n{questions}\n\nAnswer in this thread.")


async def write_stories(step_run: StepRun) -> Move:
    backlog = await step_run.ask(Backlog)
    return Move("stories_written", "approve_stories", {"stories": stories.numbered(backlog.stories)})


async def approve_stories(step_run: StepRun) -> Move:
    proposed = step_run.task.stories
    args = stories.to_card(proposed, step_run.task.visits("approve_stories") + 1)
    decided = await step_run.put_to_people("stories", args, stories_schema([story.id for story in proposed]))
    if isinstance(decided, Ran):
        approved = stories.from_card(decided.approval.call.args if decided.approval else args, len(proposed))
        return Move("stories_approved", "design", {"stories": approved})
    if not is_rejection(decided):
        return step_run.block(undecided("stories", decided), "approve_stories")
    note = Note(sender=PEOPLE, text=f"The stories were rejected. {decided.reason or 'No reason was given.'}")
    return step_run.send_back("stories_rejected", "write_stories", note, "the stories are still rejected.")


async def design(step_run: StepRun) -> Move:
    return Move("design_written", "review_design", {"design": await step_run.ask(Design)})


async def review_design(step_run: StepRun) -> Move:
    may_approve = APPROVE_ARCHITECTURE in step_run.team.roles["tech_lead"].permissions

    async def objection(review: DesignReview) -> str:
        return f"You lack the permission {APPROVE_ARCHITECTURE}." if review.approved and not may_approve else ""

    review = await step_run.ask(DesignReview, check=objection)
    if review.approved:
        return Move("design_approved", "implement", {"plan": review.plan})
    feedback = bullets(review.feedback)
    note = Note(sender="tech_lead", to="architect", text=f"The design is returned:\n{feedback}")
    return step_run.send_back("design_returned", "design", note, f"the design is still not approved:\n\n{feedback}")


def is_rejection(decided: NotRun) -> bool:
    return decided.approval is not None and decided.approval.status is Status.REJECTED


def undecided(stage: str, decided: NotRun) -> str:
    ending = f"ended as {decided.approval.status}" if decided.approval else "could not be posted"
    return f"The card for the {stage} {ending}. {decided.reason}".strip()

"""The software team. The model's replies are scripted; the sandbox, the checkers and all else are real."""

import asyncio
import io
import json
import sys
import zipfile

import pytest

from bot.demo.scripts.team import project
from tests.rig.fakes.model import calls, fails, held, says, together
from tests.rig.setups.team import (
    BRIEF,
    REQUIREMENTS,
    WORKING_CODE,
    Roles,
    Runner,
    hands_in,
    status_messages,
    step_of,
    writes,
)

pytestmark = [pytest.mark.timeout(300)]
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

TEAM = "agents: {team: {team: true}}"


@pytest.fixture
def roles(model, slack, stopped_bot):
    stopped_bot.set_timings(task_status_interval=0.3)
    slack.deadline = 120
    return Roles(model)


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path / "runner")


def lines(archive, name):
    return [json.loads(line) for line in archive.read(f"trail/{name}.jsonl").splitlines()]


@on_sqlite
async def test_a_brief_becomes_a_tested_project_through_setbacks_and_a_kill(stopped_bot, slack, model, roles, tmp_path):
    script, repairing = model.script, held(says("Never sent."))
    model.script = lambda request: repairing if "1 failed" in request.last else script(request)
    await stopped_bot.spawn(TEAM)
    thread = await slack.mention(BRIEF)
    await thread.answer("Are Celsius and Fahrenheit enough")
    await thread.say("Yes, they are.")
    await (await thread.card("US-2")).reject("Add one for impossible temperatures.")
    await (await thread.card("US-3")).approve()

    await repairing.reached()  # the engineer has written a bug, and has just seen its test fail
    assert "assert 148.0 == 212" in model.requests[-1].last
    await stopped_bot.kill()
    before, model.script = len(model.requests), script
    await stopped_bot.start()

    card = await thread.card("team_deployment")
    assert (step_of(model.requests[before]), model.requests[before].last) == (
        "implement",
        model.requests[before - 1].last,
    )
    assert "coverage: passed" in card.text
    assert "gates" not in (await card.edit()).fields
    await card.approve()
    await thread.answer("Nothing was deployed")
    archive = zipfile.ZipFile(io.BytesIO((await thread.file()).content))
    await stopped_bot.idle()

    events = lines(archive, "events")
    assert " ".join(event["name"] for event in events) == (
        "task_started questions_asked people_replied requirements_written "
        "stories_written stories_rejected stories_written stories_approved "
        "design_written design_returned design_written design_approved "
        "code_written tests_passed code_approved tests_written gates_failed "
        "code_written tests_passed code_approved tests_written gates_passed deployment_prepared deployment_approved"
    )
    failed, passed = (each["content"] for each in lines(archive, "artifacts") if each["name"] == "gates")
    assert failed["run"]["coverage"] < 80 <= passed["run"]["coverage"]
    assert "Add one for impossible" in roles.requests("write_stories")[-1].last
    assert archive.read("documents/test-cases.md").decode().count("(passed)") == 3
    assert [entry.tool for entry in await stopped_bot.audit() if entry.event == "started"].count("run_tests") == 1

    exchanges = lines(archive, "exchanges")
    assert len(exchanges) == len(model.requests) - 1  # the one that was killed had no reply
    [status] = status_messages(thread)
    assert f"Delivered\n{sum(each['input_tokens'] + each['output_tokens'] for each in exchanges):,} tokens" in status
    assert "✅ quality  ⚪ deployment (nothing deployed)" in status
    assert (len(thread.all_cards), len(thread.answers), len(thread.files), thread.tasks) == (3, 3, 1, [])

    archive.extractall(tmp_path / "unpacked")
    pytest_run = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "pytest", "-q"),
        cwd=tmp_path / "unpacked/project",
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        stdout=asyncio.subprocess.PIPE,
    )
    assert b"7 passed" in (await pytest_run.communicate())[0]


DEPLOYING = """
tools:
  ship:
    description: Deploy the project.
    permission: deploy
    args: {name: {type: string}}
    http: {method: POST, url: "${SERVICE_URL}/deploy"}
  unmarked:
    description: Also deploys, though its entry does not say so.
    http: {method: POST, url: "${SERVICE_URL}/deploy"}
    rules: [{then: allow}]
agents:
  team:
    team:
      roles:
        devops_engineer: {tools: [write_file, ship, unmarked]}
"""


@on_sqlite
async def test_roles_keep_to_their_rights_and_a_deploy_tool_waits_for_both_approvals(
    stopped_bot, slack, roles, service
):
    await stopped_bot.start(DEPLOYING)
    roles.skip_to_the_stories()
    forbidden = dict.fromkeys(["tests/acceptance/test_x.py", "pyproject.toml", "../x.py", "/etc/x"], "x")
    rollout = {"deployment": "1. Ship.", "rollback": "1. Unship."}
    roles.will(
        design=[writes({"src/x.py": "x"}), fails(401)],
        implement=[writes(WORKING_CODE), writes(forbidden), hands_in(summary="Done.")],
        write_tests=[writes({"src/thermo/convert.py": "x"}), fails(401)],
        prepare_deployment=[
            together(calls("ship", name="early"), calls("unmarked"), writes({"src/x.py": "x", "ci.yml": "on: push"})),
            hands_in(**rollout),
            hands_in(**rollout),
        ],
        release=[calls("ship", name="thermo"), fails(401)],
    )
    thread = await slack.mention(BRIEF)
    await (await thread.card()).approve()
    for role in ("Architect", "Quality engineer"):
        await thread.answer(f"The {role} could not finish")
        await thread.say("Try again.")

    await (await thread.card("team_deployment")).reject("Say more about the rollback.")
    card = await thread.card("team_deployment", 2)
    assert "no tool write_file" in roles.requests("design")[1].last
    refusals = [
        "Only the quality engineer",
        "would alter the quality gates",
        "leaves the project",
        "leaves the project",
    ]
    assert all(map(str.__contains__, roles.requests("implement")[2].results, refusals))
    assert "only your own tests" in roles.requests("write_tests")[1].last
    refusals = ["no tool ship", "no tool unmarked", "stay as they are", "Wrote ci.yml"]
    assert all(map(str.__contains__, roles.requests("prepare_deployment")[1].results, refusals))
    assert "Say more about the rollback." in roles.requests("prepare_deployment")[2].last

    assert await (await card.edit()).submit(deployment="1. Ship at noon.") == {}
    shipping = await thread.card("Deploy the project.")
    assert (len(service.requests), "Ship at noon" in roles.requests("release")[0].last) == (0, True)
    await shipping.approve()
    await thread.answer("`ship` ran")  # from the ledger, since the model failed after the call
    await thread.file()
    await thread.say("thanks")
    await thread.answer("new task:")
    assert len(service.requests) == 1


@pytest.mark.timings(status_renewal=0)
async def test_stories_are_edited_as_text_and_status_is_answered_at_once(stopped_bot, slack, roles):
    await stopped_bot.start(TEAM)
    roles.skip_to_the_stories()
    designing = held(calls("create_document", name="../Why floats", content="Enough."))
    roles.will(design=[designing, held(says("Never sent."))], status=[says("We await you."), fails(401)])
    thread = await slack.mention(BRIEF)
    card = await thread.card("As a: cook")
    await thread.say("status")
    assert "We await you." in await thread.answer("A card waits for a decision")

    form = await card.edit()
    story = form.fields["US-1"]["initial_value"]
    errors = await form.submit({"US-1": story.replace("high", "soon")})
    assert errors == {"US-1": '"Priority:" must be critical, high, medium or low.'}
    added = story.replace("Celsius to Fahrenheit", "Gas marks")
    assert await form.submit({"US-1": f"{story}\n- -40 stays -40", "US-2": None, "new_story": added}) == {}
    await designing.reached()
    told = roles.requests("design")[0].last
    assert ["-40 stays -40" in told, "US-2" in told, "## US-3 (approved)\n\n- Title: Gas marks" in told] == [1, 0, 1]

    await thread.say("Status?")
    await thread.answer("Phase: design\n- Architect: designing")
    await slack.until(lambda: "Architect: designing" in status_messages(thread)[0], "the status message to follow")

    def renewals():
        return sum(call.method == "agents.sessions.setStatus" for call in slack.sandbox.calls)

    so_far = renewals()
    designing.release()
    await slack.until(lambda: roles.requests("design")[1:], "the architect's next step")
    assert "Wrote docs/architect/why-floats.md" in roles.requests("design")[1].last
    await slack.until(lambda: renewals() > so_far, "the session's status to be sent again")
    await thread.press_stop()
    await thread.answer("The team keeps its work")
    await stopped_bot.idle()
    assert (thread.status, sum("Phase:" in answer for answer in thread.answers)) == ("active", 2)
    assert ["✅ requirement  ⏹️ design (stopped)  ⬜ implementation" in each for each in status_messages(thread)] == [
        True
    ]


@on_sqlite
async def test_a_task_outlasts_stop_another_agent_and_a_missing_sandbox(stopped_bot, slack, model, roles, runner):
    await stopped_bot.start(f"""
        agents:
          team: {{team: {{sandbox: {runner.settings}}}}}
          helper: {{}}
        default_agent: team
        channels: {{C0SUPPORT1: {{agents: [helper]}}}}
    """)
    roles.skip_to_the_stories()
    thread = await slack.mention(BRIEF)
    assert str(runner.path) in await thread.answer("No code can be run here")
    assert (thread.all_cards, roles.requests("clarify")) == ([], [])
    await slack.until(lambda: "⛔ requirement (blocked)" in status_messages(thread)[0], "the blocker's mark")
    runner.install()
    await thread.say("It is installed now.")
    card = await thread.card()
    await thread.say("What is US-2 for?")
    await thread.answer("Waiting for approval of the stories", 2)
    await thread.say("stop")
    await thread.answer("Stopped.")
    await card.shows("Withdrawn")

    model.will(says("Four."))
    await thread.say("helper: 2 + 2?")
    await thread.answer("Four.")
    await thread.say("team: carry on")
    runner.path.unlink()
    await (await thread.card(n=2)).approve()
    await thread.answer("No code can be run here", 2)
    assert [len(roles.requests(step)) for step in ("clarify", "write_stories", "implement")] == [1, 1, 0]


@on_sqlite
async def test_a_gate_that_could_not_run_is_a_blocker_and_no_setback(stopped_bot, slack, roles, runner):
    runner.install(crashing_on="run_pytest")
    await stopped_bot.start(f"agents: {{team: {{team: {{sandbox: {runner.settings}}}}}}}")
    roles.skip_to_the_stories()
    roles.will(implement=[writes(WORKING_CODE), hands_in(summary="Done."), repairing := held(says("Never sent."))])
    thread = await slack.mention(BRIEF)
    await (await thread.card()).approve()
    assert "The engine went away" in await thread.answer("The engineer's tests could not run")

    runner.install(crashing_on="--output=json")  # mypy
    await thread.say("Try again.")
    assert "types: The sandbox ended without a result" in await thread.answer("A reply runs them again", 2)
    await thread.say("Once more.")
    await thread.answer("a reply now goes to the engineer")
    assert len(roles.requests("implement")) == 2
    await thread.say("Simplify the types.")
    await repairing.reached()
    assert all(words in roles.requests("implement")[2].last for words in ("Simplify", "The engine went away"))


@on_sqlite
async def test_tests_that_keep_failing_become_a_blocker_whose_reply_carries_on(stopped_bot, slack, roles):
    await stopped_bot.start("agents: {team: {team: {rounds: 2}}}")
    roles.skip_to_the_stories()
    broken, boast = WORKING_CODE | {"src/thermo/convert.py": project.CONVERT_WITH_A_BUG}, hands_in(summary="All pass.")
    roles.will(
        implement=[writes(broken), boast, boast, writes(WORKING_CODE), boast],
        escalate=[hands_in(summary="Which formula is right?")],
        review_code=[reviewing := held(says("Never sent."))],
    )
    thread = await slack.mention(BRIEF)
    await (await thread.card()).approve()
    blocker = await thread.answer("Which formula is right?")
    assert "After 2 round(s), the engineer's tests still fail (1 passed, 1 failed)" in blocker
    second = roles.requests("implement")[2].last
    assert ("assert 148.0 == 212" in second, "You: hand_in" in second) == (True, True)
    await thread.say("Add 32.")
    await reviewing.reached()
    assert "Add 32." in roles.requests("implement")[3].last


@on_sqlite
async def test_invalid_output_goes_back_three_times_and_fenced_output_is_read(stopped_bot, slack, roles):
    await stopped_bot.start("agents: {team: {team: {roles: {product_owner: {temperature: null, max_tokens: 99}}}}}")
    fenced = says(f"Here it is:\n```json\n{json.dumps({'requirements': REQUIREMENTS})}\n```")
    roles.will(clarify=[hands_in(), hands_in(questions="Why?"), hands_in(requirements={"title": "x"}), fenced])
    thread = await slack.dm(BRIEF)
    await thread.answer("not valid in 3 tries")
    _, second, third = roles.requests("clarify")
    assert ("either `questions` or `requirements`" in second.last, "must be a list" in third.last) == (True, True)

    following = await slack.dm("Try again.")  # a DM's next message continues the task, though it is a new thread
    await following.card("US-1")
    assert BRIEF in roles.requests("clarify")[-1].last.partition("# Brief")[2][:200]
    sent = [
        (each.body.get("temperature"), each.body["max_tokens"]) for each in (third, *roles.requests("write_stories"))
    ]
    assert sent == [(None, 99), (None, 8192)]

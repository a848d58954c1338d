"""The demo as a newcomer meets it: in a real browser."""

import asyncio
import re
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

from agents.config_types.errors import ConfigError
from bot.demo.example_picker import run_examples
from bot.demo.run import running_demo
from tests.rig.clients.visitor import PHONE, Visitor
from tests.rig.programs import browser
from tests.rig.slack.workspace import FARAH, SUPPORT, Thread

page = browser.page


@pytest.fixture
async def thread(page, start_demo):
    """The thread pane, with the page open."""
    demo = await start_demo("support")
    await page.goto(demo.address)
    await expect(page.get_by_role("status")).to_have_text("The bot is connected")
    return page.get_by_role("region", name="Thread")


async def try_suggestion(page, hint):
    await page.get_by_role("group", name="Suggestions").get_by_role("button", name=hint).click()


async def act_as(page, name):
    switch = page.get_by_role("group", name="Act as").get_by_role("button", name=name)
    await switch.click()
    await expect(switch).to_have_attribute("aria-pressed", "true")


def ledger(page):
    return page.get_by_role("table", name="Refund ledger").get_by_role("cell")


async def test_finance_edits_a_refund_and_the_ledger_shows_the_new_amount(page, thread):
    await page.get_by_role("textbox", name="Message").fill("@signoff refund 320 on order 8 because it wobbles")
    await page.keyboard.press("Enter")
    await expect(thread).to_contain_text("Needs approval from @finance-team")
    await act_as(page, "Farah")
    await thread.get_by_role("button", name="Edit").click()
    form = page.get_by_role("dialog", name="Edit and approve")
    await form.get_by_label("Amount").fill("150")
    await form.get_by_role("button", name="Approve").click()

    await expect(ledger(page)).to_have_text(["8", "150.00", "it wobbles"])
    await expect(thread).to_contain_text("changed the amount from 320.00")
    await expect(thread.get_by_role("button", name="Edit")).to_have_count(0)
    await expect(page.get_by_role("table", name="Orders")).to_contain_text("490.00")


async def test_a_slash_command_asks_lists_and_opens_its_form(page, thread):
    async def type_(text):
        await page.get_by_role("textbox", name="Message").fill(text)
        await page.keyboard.press("Enter")

    await type_("/signoff refund 12 150 reason=“came late”")
    await expect(thread).to_contain_text("No model")
    await act_as(page, "Farah")
    await thread.get_by_role("button", name="Approve").click()
    await expect(ledger(page)).to_have_text(["12", "150.00", "came late"])
    await expect(thread).to_contain_text("refund is done")
    await type_("/signoff")
    await expect(page.get_by_text("/signoff order ORDER_ID")).to_be_visible()

    await type_("/signoff ship 10")
    form = page.get_by_role("dialog", name="ship")
    for label, value in {"Street": "4 Mill Lane", "City": "Leeds", "Postcode": "LS1 4AB"}.items():
        await form.get_by_label(label).fill(value)
    await expect(form).not_to_contain_text("optional")
    await form.get_by_role("button", name="Submit").click()
    await expect(page.get_by_text("used /signoff ship")).to_be_visible()


async def test_a_small_refund_runs_by_itself(page, thread):
    await expect(page.get_by_text("Scripted model")).to_be_visible()
    await try_suggestion(page, "runs by itself")
    await expect(thread).to_contain_text("Refunded 20.00")
    await expect(ledger(page)).to_have_text(["7", "20.00", "the bulbs were broken"])
    await expect(thread.get_by_role("button", name="Approve")).to_have_count(0)


async def test_a_large_refund_needs_two_people(page, thread):
    await try_suggestion(page, "both Farah and Felix")
    await expect(thread).to_contain_text("0 of 2")
    await act_as(page, "Farah")
    await thread.get_by_role("button", name="Approve").click()
    await expect(thread).to_contain_text("1 of 2")
    await expect(ledger(page)).to_have_count(0)
    await act_as(page, "Felix")
    await thread.get_by_role("button", name="Approve").click()
    await expect(ledger(page)).to_have_text(["9", "2,400.00", "missing desks"])


async def test_an_approved_email_is_shown(page, thread):
    await try_suggestion(page, "read the email")
    await thread.get_by_role("button", name="Approve").click()
    mail = page.get_by_role("table", name="Sent mail")
    await expect(mail).to_contain_text("nora@example.com")
    await expect(mail).to_contain_text("We have refunded 15.00")
    await expect(mail).to_be_in_viewport()
    assert "Kind regards,\nSupport" in await mail.inner_text()


@pytest.fixture
async def touring():
    """The address of a demo in which the data example can't start."""
    address = asyncio.get_running_loop().create_future()

    @asynccontextmanager
    async def all_but_data(setup, port):
        if "sales_db" in setup.config.tools:
            raise ConfigError("It needs something.")
        async with running_demo(setup, port) as (sandbox, bot):
            if not address.done():
                address.set_result(setup.page.access.address(sandbox.url))
            yield sandbox, bot

    task = asyncio.create_task(run_examples("support", {}, 0, all_but_data))
    await asyncio.wait([task, address], return_when=asyncio.FIRST_COMPLETED)
    yield address.result()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_picking_an_example_replaces_the_bot_the_services_and_the_workspace(touring, page):
    await page.goto(touring)
    picker, thread = page.get_by_label("Example"), page.get_by_role("region", name="Thread")
    await try_suggestion(page, "runs by itself")
    await expect(thread).to_contain_text("Refunded")

    await picker.select_option("data")
    await expect(page.get_by_text("The data example could not start. It needs something.")).to_be_visible()
    await expect(picker).to_have_value("support")

    await picker.select_option("sre")
    await expect(page.get_by_role("heading", name="#incidents")).to_be_visible()
    await expect(page.get_by_role("region", name="Refund ledger")).to_have_count(0)
    await expect(page.get_by_role("table", name="Deployments")).to_be_visible()
    await try_suggestion(page, "Queries run by themselves")
    await expect(thread).to_contain_text("checkout is unhealthy")


async def test_a_suggestion_fires_an_alert_whose_rollback_waits_for_omar(page, start_demo):
    await page.goto((await start_demo("sre")).address)
    await expect(page.get_by_role("status")).to_have_text("The bot is connected")
    await try_suggestion(page, "Fire an alert")
    thread = page.get_by_role("region", name="Thread")
    await expect(thread).to_contain_text("Needs approval from @oncall")
    await act_as(page, "Omar")
    await thread.get_by_role("button", name="Approve").click()
    await expect(thread).to_contain_text("from 2.4.0 to 2.3.1")


async def test_on_a_phone_an_approver_finds_the_copy_and_edits_it_by_keyboard(page, start_demo):
    demo, visitor = await start_demo("support"), Visitor(page)
    await page.set_viewport_size(PHONE)
    await visitor.arrive(demo.address)
    assert (await page.get_by_role("main").bounding_box())["width"] == PHONE["width"]
    await visitor.suggest("Finance gets copies")
    await expect(page.get_by_role("note")).to_contain_text("Switch to Farah")
    farah = page.get_by_role("group", name="Act as").get_by_role("button", name="Farah")
    await expect(farah).to_have_accessible_description(re.compile("^1 unread"))
    await visitor.act_as("Farah")
    await visitor.open("signoff")
    await expect(farah).to_have_accessible_description("")
    copy = page.get_by_role("article")
    await expect(copy.get_by_text("Approval needed")).to_be_in_viewport()

    await visitor.press(copy, "Edit")
    await visitor.tab_to(visitor.form.get_by_role("button", name="Approve"))
    await page.keyboard.press("Tab")
    await expect(visitor.form.get_by_role("button", name="Dismiss")).to_be_focused()
    await page.keyboard.press("Escape")
    await expect(visitor.form).to_have_count(0)
    await expect(copy.get_by_role("button", name="Edit")).to_be_focused()
    await page.keyboard.press("Enter")
    await visitor.fill("Amount", "200\n")
    await expect(copy).to_contain_text("Done")
    await expect(copy).to_be_focused()
    await visitor.press(page, "Live data")
    await expect(ledger(page)).to_have_text(["12", "200.00", "it came late"])
    assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


async def test_the_focus_stays_on_a_redrawn_button_and_never_moves_to_another(page, start_demo):
    demo, visitor = await start_demo("support"), Visitor(page)
    await visitor.arrive(demo.address)
    await visitor.suggest("both Farah and Felix")
    await visitor.act_as("Felix")
    await visitor.tab_to(approve := visitor.thread.get_by_role("button", name="Approve"))
    card = await Thread(demo, demo.workspace.history(SUPPORT)[0]).card()
    await card.approve(user=FARAH)
    await expect(visitor.thread).to_contain_text("1 of 2")
    await expect(approve).to_be_focused()

    assert await (await card.edit(user=FARAH)).submit(amount=4000) == {}
    await expect(visitor.thread.get_by_role("article").filter(has_text="4000")).to_be_focused()
    await expect(approve).to_be_visible()
    await page.keyboard.press("F6")
    await expect(page.get_by_role("complementary")).to_be_focused()

"""Someone at the demo's page who has only a keyboard."""

from playwright.async_api import expect

PHONE = {"width": 390, "height": 844}
_MAX_TABS = 200
_WAY_TO = """target => target === document.activeElement ? ""
    : document.activeElement.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_FOLLOWING
    ? "Tab" : "Shift+Tab" """


class Visitor:
    def __init__(self, page):
        self.page = page
        self.thread = page.get_by_role("region", name="Thread")
        self.home = page.get_by_role("tabpanel", name="Home")
        self.form = page.get_by_role("dialog")

    async def arrive(self, address):
        await self.page.goto(address)
        await expect(self.page.locator("#status")).to_have_text("The bot is connected")

    async def tab_to(self, control):
        for _ in range(_MAX_TABS):
            if not (key := await control.evaluate(_WAY_TO)):
                return
            await self.page.keyboard.press(key)
        raise AssertionError(f"The Tab key does not reach {control}")

    async def press(self, within, name):
        """Presses the last button of that name."""
        await self.tab_to(within.get_by_role("button", name=name).last)
        await self.page.keyboard.press("Enter")

    async def fill(self, label, text):
        await self.tab_to(self.form.get_by_role("textbox", name=label))
        await self.page.keyboard.press("Control+a")
        await self.page.keyboard.type(text)

    async def suggest(self, words):
        if await self.thread.is_visible():
            await self.page.keyboard.press("Escape")
        suggestions = self.page.get_by_role("group", name="Suggestions")
        if not await suggestions.is_visible():
            await self.tab_to(self.page.get_by_text("Try one of these"))
            await self.page.keyboard.press("Enter")
        await self.press(suggestions, words)
        await expect(self.thread).to_be_visible()

    async def act_as(self, name):
        people = self.page.get_by_role("group", name="Act as")
        await self.press(people, name)
        await expect(people.get_by_role("button", name=name)).to_have_attribute("aria-pressed", "true")

    async def open(self, name):
        """An entry of the sidebar."""
        sidebar = self.page.get_by_role("navigation")
        if not await sidebar.is_visible():
            await self.press(self.page, "Menu")
        await self.tab_to(sidebar.get_by_role("button", name=name, exact=True))
        await self.page.keyboard.press("Enter")

"""The `page` fixture: a tab in the Chromium found on PATH. Import it into a test module or a conftest."""

import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect

PROGRAM_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")  # the lightest first
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_DEADLINE_MS = 20_000


@pytest.fixture
async def page():
    """Fails the test if a script on the page throws or breaks the content security policy."""
    executable = next(filter(None, map(shutil.which, PROGRAM_NAMES)), None)
    if not executable:
        if os.environ.get("SIGNOFF_TEST_REQUIRE_ALL") == "1":
            pytest.fail("Chromium is not on PATH, and SIGNOFF_TEST_REQUIRE_ALL=1 allows no skipping")
        pytest.skip("Chromium is not on PATH, so the browser tests did not run")
    expect.set_options(timeout=_DEADLINE_MS)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)
        tab = await browser.new_page(viewport={"width": 1440, "height": 900}, locale="en-US", timezone_id="UTC")
        tab.set_default_timeout(_DEADLINE_MS)
        errors, logged = [], []
        tab.on("pageerror", lambda error: errors.append(error.stack or error.message))
        tab.on("console", lambda message: logged.append(message.text))
        yield tab
        await browser.close()
    assert errors + [line for line in logged if "Content Security Policy" in line] == []

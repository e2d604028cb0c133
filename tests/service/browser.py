"""Chromium, and the ways that a person uses it."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import KEY

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def opened(server):
    """Fails on any script error, alert or request to another address. A refusal is no fault."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed (Debian: apt-get install chromium)")
    faults, own = [], (server.url, "data:", "blob:")

    def on_message(message):
        is_refusal = "status of 4" in message.text or "net::ERR_" in message.text
        if message.type == "error" and not is_refusal:
            faults.append(message.text)

    def on_dialog(dialog):
        if dialog.type != "confirm":
            faults.append(dialog.message)
        dialog.accept()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(base_url=server.url)
        page.on("console", on_message)
        page.on("pageerror", faults.append)
        page.on("dialog", on_dialog)
        page.on(
            "request", lambda request: request.url.startswith(own) or faults.append(request.url)
        )
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        yield page
        browser.close()
    assert faults == []


def sign_in(page, address="/"):
    page.goto(address)
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()


def press(page, name, role="button"):
    """Use the keyboard alone: Tab to the control, and Enter."""
    control = page.get_by_role(role, name=name, exact=True) if role else page.get_by_text(name)
    control.wait_for()
    for _ in range(150):
        if control.evaluate("element => element === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {name}")


def choose_file(control, content, name="table.csv"):
    control.set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def upload(page, content, name):
    page.goto("/")
    choose_file(page.get_by_label("Drop a CSV"), content, name)
    press(page, "Upload")
    page.get_by_role("heading", name=name).wait_for()


def menu(page, name):
    return page.locator(f"select[name={name}]")


def tile(page, label):
    return page.locator(".tiles > div").filter(has_text=label).locator("b")

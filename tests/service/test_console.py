"""The console, in Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from rarecast import synthetic
from rarecast.synthetic import as_csv
from tests.made_tables import blobs
from tests.servers import KEY
from tests.service.calls import quick_version
from tests.service.logged import logged_model, payments, tell

LABEL, COLUMN = "<script>alert(1)</script>", "年龄 <b>bold</b>"
ROWS = [
    {COLUMN if name == "a" else name: value for name, value in row.items()}
    for row in blobs(360, 40, labels=("正常", LABEL))
]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def page(on_sqlite):
    """Fails the test on any console error, dialog or request to another address."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed (Debian: apt-get install chromium)")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        opened = browser.new_page(base_url=on_sqlite.url)
        opened.on("console", lambda m: m.type == "error" and faults.append(m.text))
        opened.on("pageerror", faults.append)
        opened.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        opened.on(
            "request", lambda r: r.url.startswith((on_sqlite.url, "data:")) or faults.append(r.url)
        )
        opened.set_default_timeout(180_000)
        expect.set_options(timeout=180_000)
        yield opened
        browser.close()
    assert faults == []


def press(page, name, role="button"):
    """Use the keyboard alone: Tab to the control, and Enter."""
    control = page.get_by_role(role, name=name, exact=True) if role else page.get_by_text(name)
    control.wait_for()
    for _ in range(80):
        if control.evaluate("element => element === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {name}")


def test_from_signing_in_to_a_promoted_model_and_a_scored_record(page, on_sqlite):
    page.goto("/")
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    page.get_by_label("Drop a CSV").set_input_files(
        {"name": "Ward 7.csv", "mimeType": "text/csv", "buffer": as_csv(ROWS)}
    )
    assert page.evaluate("document.cookie") == ""
    press(page, "Upload")
    expect(page.get_by_role("rowheader", name=COLUMN)).to_be_visible()
    table_page = page.url

    page.get_by_label("Target").select_option("y")
    page.get_by_label(re.compile("^Method")).select_option("smote")
    page.locator("select[name=goal]").select_option("min_recall")
    page.get_by_label("Goal's number").fill("0.8")
    press(page, "Train")
    press(page, "Read the report on version 1", "link")
    expect(page.get_by_role("heading", name=f"Curves for {LABEL}")).to_be_visible()
    expect(page.get_by_text("Recall of at least 0.8")).to_be_visible()
    assert page.locator("figure svg").count() == 4

    press(page, "Threshold", "link")
    page.get_by_role("slider").press("End")
    expect(page.locator("[data-show=false_alarms]")).to_have_text("360")
    page.get_by_role("slider").press("Home")
    for _ in range(25):
        page.keyboard.press("ArrowRight")
    caught = int(page.locator("[data-show=caught]").inner_text())
    press(page, "Save as a new version")
    press(page, "Make live")
    expect(page.get_by_role("rowheader", name="Version 2 live")).to_be_visible()
    assert on_sqlite.get("/models/ward-7/versions/2")["metrics"]["confusion_matrix"][0][0] == caught

    press(page, "Version 2", "link")
    press(page, "Try a record", "link")
    page.get_by_label(COLUMN).fill("4")
    page.get_by_label(re.compile("^b ")).fill("-4")
    press(page, "Score")
    expect(page.get_by_role("heading", name=f"Predicted: {LABEL}")).to_be_visible()
    expect(page.get_by_role("region", name="Reasons")).to_contain_text(COLUMN)

    on_sqlite.predict("ward-7", [row | {"noise": 50} for row in ROWS])
    press(page, "Drift", "link")
    expect(page.get_by_role("rowheader", name="noise drifted")).to_be_visible()

    page.goto(table_page)
    page.get_by_label("Target").select_option("y")
    press(page, "Or compare methods first", None)
    page.get_by_role("checkbox", name="c45", exact=True).press("Space")
    press(page, "Compare")
    page.get_by_label("Keep an entry").fill("ward-7")
    press(page, "Keep c45")
    expect(page.get_by_role("heading", name="ward-7, version 3")).to_be_visible()

    press(page, "Sign out")
    expect(page.get_by_label("API key")).to_be_visible()


def test_the_api_docs_and_a_saved_report_need_no_internet(page, on_sqlite):
    page.goto("/docs")
    expect(page.get_by_text("/predict").first).to_be_visible()
    quick_version(on_sqlite, "printed")
    page.goto("about:blank")
    page.set_content(on_sqlite.http.get("/models/printed/versions/1/report").text)
    expect(page.get_by_role("heading", name="Confusion matrix")).to_be_visible()


def test_forms_need_a_sign_in_a_token_and_the_scope(server):
    quick_version(server, "guarded")
    key = server.http.post("/keys", json={"name": "viewer", "scopes": ["predict"]}).json()
    browser, promote = server.client(None), "/console/models/guarded/promote"
    assert browser.post(promote, data={"version": 1}).headers["location"] == "/console/sign-in"
    assert browser.post("/console/sign-in", data={"key": "wrong"}).status_code == 403
    foreign = browser.post(
        "/console/sign-in", data={"key": key["key"]}, headers={"Sec-Fetch-Site": "cross-site"}
    )
    assert foreign.status_code == 403
    cookie = browser.post("/console/sign-in", data={"key": key["key"]}).headers["set-cookie"]
    assert ("HttpOnly" in cookie, "SameSite=strict" in cookie, key["key"] in cookie) == (
        True,
        True,
        False,
    )

    home = browser.get("/")
    assert "default-src 'none'" in home.headers["content-security-policy"]
    csrf = re.search(r'name="csrf" value="(\w+)"', home.text)[1]
    assert "came from another site" in browser.post(promote, data={"version": 1}).text
    assert (
        "needs a key with the scope admin"
        in browser.post(promote, data={"version": 1, "csrf": csrf}).text
    )
    # The cookie opens the console only.
    assert browser.get("/models").status_code == 401
    server.http.delete(f"/keys/{key['id']}")
    assert browser.get("/").status_code == 303


def test_from_the_review_queue_to_live_performance_and_erasure(page, on_sqlite):
    name, rows = logged_model(on_sqlite, "reviewed"), payments(1500, prefix="<i>&")
    on_sqlite.predict(name, rows)
    queue = f"/models/{name}/decisions?alert=true&has_outcome=false&order=score"
    first, second, *_ = (decision["id"] for decision in on_sqlite.http.get(queue).json())
    page.goto("/")
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()
    page.goto(f"/console/models/{name}")
    press(page, "Review queue", "link")
    page.get_by_role("row").nth(1).get_by_role("button", name="legit").click()
    expect(page.get_by_role("link", name=first, exact=True)).to_have_count(0)
    assert on_sqlite.get(f"/models/{name}/decisions/{first}")["outcome"] == "legit"
    press(page, second, "link")
    expect(page.get_by_role("heading", name=f"Decision {second}: fraud")).to_be_visible()

    tell(on_sqlite, name, rows)
    press(page, "Live performance", "link")
    expect(page.locator("figure svg").first).to_be_visible()
    press(page, "Decision log", "link")
    page.get_by_label("With the value").fill(second)
    press(page, "Erase for good")
    expect(page.get_by_role("status")).to_contain_text("1")
    assert on_sqlite.http.get(f"/models/{name}/decisions/{second}").status_code == 404


def test_history_is_offered_for_raw_payments_and_turned_on_with_a_tick(page, on_sqlite):
    page.goto("/")
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    content = as_csv(synthetic.payments(40, 30))
    page.get_by_label("Drop a CSV").set_input_files(
        {"name": "raw.csv", "mimeType": "text/csv", "buffer": content}
    )
    press(page, "Upload")
    page.get_by_label("Target").select_option("outcome")
    page.get_by_label(re.compile("^Method")).select_option("none")
    page.get_by_label("Learn from the past of each card_id").check()
    press(page, "Train")
    press(page, "Read the report on version 1", "link")
    expect(page.get_by_text("card_id").first).to_be_visible(timeout=10_000)
    assert on_sqlite.get("/models/raw")["log"] is True

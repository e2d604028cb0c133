"""The console, in Chromium."""

import re

from playwright.sync_api import expect

from rarecast import synthetic
from rarecast.synthetic import as_csv
from tests.made_tables import blobs
from tests.servers import KEY
from tests.service.browser import choose_file, menu, press, sign_in, tile, upload
from tests.service.calls import quick_version
from tests.service.logged import logged_model, payments, tell

LABEL, COLUMN = "<script>alert(1)</script>", "年龄 <b>bold</b>"
ROWS = [
    {COLUMN if name == "a" else name: value for name, value in row.items()}
    for row in blobs(360, 40, labels=("正常", LABEL))
]


def test_from_signing_in_to_a_promoted_model_and_a_scored_record(page, on_sqlite):
    sign_in(page)
    assert page.evaluate("document.cookie") == ""
    upload(page, as_csv(ROWS), "Ward 7.csv")
    expect(page.get_by_role("rowheader", name=COLUMN)).to_be_visible()
    table_page = page.url

    page.get_by_label("Target").select_option("y")
    expect(page.get_by_role("list", name="Classes")).to_contain_text("40 (10%)")
    menu(page, "method").select_option("smote")
    menu(page, "goal").select_option("min_recall")
    page.get_by_role("spinbutton", name="Percentage").fill("80")
    press(page, "Train")
    press(page, "Read the report on version 1", "link")
    expect(page.get_by_role("heading", name=f"Curves for {LABEL}")).to_be_visible()
    expect(page.get_by_text("Recall of at least 80%")).to_be_visible()
    assert page.locator("figure svg").count() == 4

    press(page, "Threshold", "link")
    page.get_by_role("slider").press("End")
    expect(tile(page, "False alarms")).to_have_text("360")
    page.get_by_role("slider").press("Home")
    for _ in range(4):
        page.keyboard.press("PageUp")
    expect(tile(page, "False alarms")).not_to_have_text("360")
    expect(page.locator("[inert]")).to_have_count(0)
    caught = int(tile(page, "Cases caught").inner_text())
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
    expect(page.get_by_role("region", name="Result")).to_contain_text("at or above its threshold")

    on_sqlite.predict("ward-7", [row | {"noise": 50} for row in ROWS])
    press(page, "Drift", "link")
    expect(page.get_by_role("rowheader").first).to_have_text(re.compile("noise drifted.*in 100%"))

    page.goto(table_page)
    page.get_by_label("Target").select_option("y")
    press(page, "Or compare methods first", None)
    page.get_by_role("checkbox", name="c45", exact=True).press("Space")
    page.keyboard.press("Enter")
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
    for wanted in ("//example.com/console/", "/console/\\example.com", "https://example.com"):
        signed = server.client(None).post("/console/sign-in", data={"key": KEY, "next": wanted})
        assert signed.headers["location"] == "/"
    # The cookie opens the console only.
    assert browser.get("/models").status_code == 401
    server.http.delete(f"/keys/{key['id']}")
    assert browser.get("/").status_code == 303


def test_from_the_review_queue_to_live_performance_and_erasure(page, on_sqlite):
    name, rows = logged_model(on_sqlite, "reviewed"), payments(1500, prefix="<i>&")
    on_sqlite.predict(name, rows)
    queue = f"/models/{name}/decisions?alert=true&has_outcome=false&order=score"
    first, second, *_ = (decision["id"] for decision in on_sqlite.http.get(queue).json())
    sign_in(page, f"/console/models/{name}")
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


def test_from_raw_payments_to_history_an_alert_its_outcome_and_performance(page, on_sqlite):
    events = [row | {"Ref": f"R{n}"} for n, row in enumerate(synthetic.payments(60, 60))]
    past, later = events[: -len(events) // 3], events[-len(events) // 3 :]
    sign_in(page)
    upload(page, as_csv(past), "raw.csv")
    page.get_by_label("Target").select_option("outcome")
    press(page, "Turn history on")
    expect(page.get_by_role("row", name="card_id").first).to_contain_text("Entity with history”")
    page.get_by_label("Role of Ref").select_option("id_column")
    page.get_by_label("Label delay").fill("3")
    menu(page, "method").select_option("none")
    press(page, "Actions, such as", None)
    page.get_by_label("Action 1", exact=True).fill("review")
    page.get_by_label("Number for action 1").fill("90")
    press(page, "Train")
    press(page, "Read the report on version 1", "link")
    version = on_sqlite.get("/models/raw/versions/1")
    assert (version["history"]["label_delay"], version["id_column"]) == (3 * 86400, "Ref")
    assert version["options"]["actions"] == {"review": {"min_recall": 0.9}}

    on_sqlite.predict("raw", later)
    queue = on_sqlite.get("/models/raw/decisions", alert=True, order="score")
    oldest = min((decision["id"] for decision in queue[:25]), key=lambda ref: int(ref[1:]))
    press(page, "raw", "link")
    press(page, "Review queue", "link")
    press(page, oldest, "link")
    expect(page.get_by_role("region", name="Reasons")).to_contain_text("this ")
    press(page, f"{oldest} was fraud")
    expect(page.get_by_text("It turned out to be fraud")).to_be_visible()
    press(page, "Decision log", "link")
    outcomes = as_csv([{"id": row["Ref"], "label": row["outcome"]} for row in later])
    choose_file(page.get_by_label("A table with the columns"), outcomes)
    press(page, "Record outcomes")
    expect(page.get_by_role("status")).to_contain_text(f"Recorded {len(later):,} outcomes")
    press(page, "Live performance", "link")
    recall = on_sqlite.get("/models/raw/performance")["metrics"]["per_class"]["fraud"]["recall"]
    expect(tile(page, "Recall")).to_have_text(f"{recall:.3f}")

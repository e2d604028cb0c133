"""The console's forms hold no surprises: refusals, Back, double clicks and running again."""

import re

import pytest
from playwright.sync_api import expect

from rarecast.synthetic import as_csv
from tests.made_tables import blobs
from tests.servers import KEY, Server
from tests.service.browser import choose_file, menu, opened, press, sign_in, tile
from tests.service.calls import (
    ENDLESS,
    TABLE,
    ended,
    quick_version,
    start_endless_job,
    total,
)

PEOPLE = [
    row | {"Ref": f"R{n}", "age": 20 + n * 7 % 60, "ward": 1 + n % 3, "paid": 10 + n * 13 % 90}
    for n, row in enumerate(blobs(500, 100, 1.0))
]
THREE = [row | {"y": "odd"} if row["noise"] > 1.3 else row for row in PEOPLE]


def row_of(page, column):
    return page.locator(f"[data-column='{column}']")


def settled(page):
    expect(page.get_by_role("heading", name="With this change")).to_be_visible()
    expect(page.locator("[inert]")).to_have_count(0)


def test_the_column_table_shows_the_effect_and_refusals_stand_beside_their_field(page, on_sqlite):
    sign_in(page)
    content = as_csv([row | {"town": "Zürich" * (row["ward"] > 1)} for row in PEOPLE])
    choose_file(page.get_by_label("Drop a CSV"), content.decode().encode("cp1252"), "wards.csv")
    press(page, "Upload")
    expect(page.locator("label:has([name=encoding]) + [role=alert]")).to_contain_text("“Encoding”")
    page.get_by_label("Encoding").fill("cp1252")
    press(page, "Upload")

    page.get_by_label("Target").select_option("y")
    page.get_by_label("Kind of town").select_option("numeric")
    expect(row_of(page, "town").get_by_role("alert")).to_contain_text("Zürich")
    page.get_by_label("Kind of town").select_option("")
    page.get_by_label("Kind of ward").select_option("categorical")
    page.get_by_label("Use of noise").select_option("ignore")
    expect(row_of(page, "noise").locator(".tag")).to_have_text("unused")
    expect(row_of(page, "ward").locator(".tag")).to_have_text("category")
    page.get_by_label("Subgroups: age").check()
    page.get_by_label("Bands of age").fill("40, 65")
    menu(page, "method").select_option("c45")
    menu(page, "goal").select_option("alert_rate")
    expect(page.get_by_role("spinbutton", name="Percentage")).to_have_value("")
    for typed, name, field in (("150", "wards", "goal_value"), ("10", "no spaces", "name")):
        page.get_by_role("spinbutton", name="Percentage").fill(typed)
        page.get_by_label("Model name").fill(name)
        press(page, "Train")
        expect(page.locator(f"label:has([name={field}]) + [role=alert]")).to_be_visible()
    page.get_by_label("Model name").fill("wards")
    press(page, "Train")
    press(page, "Read the report on version 1", "link")
    expect(page.get_by_role("rowheader", name="40 to under 65")).to_be_visible()
    options = on_sqlite.get("/models/wards/versions/1")["options"]
    assert (options["goal"], options["ignore"]) == ({"alert_rate": 0.1}, ["noise"])

    for _ in range(2):
        page.go_back()
    expect(page.get_by_label("Use of noise")).to_have_value("ignore")
    expect(row_of(page, "noise").locator(".tag")).to_have_text("unused")


@pytest.mark.parametrize(
    "goal",
    [{"min_recall": {"rare": 0.855, "odd": 0.7}}, {"costs": {"rare": {"odd": 3}}}],
    ids=["by class", "no control"],
)
def test_a_cancelled_job_runs_again_with_every_choice(page, on_sqlite, goal):
    options = ENDLESS | {
        "id_column": "REF",
        "ignore": ["noise"],
        "amount_column": "paid",
        "categorical": ["ward"],
        "required": ["a"],
        "subgroup_columns": ["age"],
        "bands": {"age": [40.5, 65]},
        "missing": ["-999", "not, known"],
        "goal": goal,
        "actions": {"refer": {"min_precision": 0.9}, "watch": {"review_cost": 2.5}},
        "positive_class": "odd",
        "prevalence": 0.015,
        "validation": "stratified",
        "seed": 7,
        "intended_use": "Triage.",
    }
    form = {"name": "again", "target": "Y", "method": "class_weight", "options": options}
    job = on_sqlite.submit(as_csv(THREE), **form).json()
    sign_in(page, f"/console/jobs/{job['id']}")
    press(page, "Cancel")
    press(page, "Change and run again", "link")
    expect(page.get_by_label("Role of Ref")).to_have_value("id_column")
    page.get_by_role("textbox", name="n_estimators").fill("5")
    page.get_by_role("spinbutton", name="Folds").fill("2")
    press(page, "Train")
    press(page, re.compile("Read the report"), "link")
    page.get_by_role("heading", name="Confusion matrix").wait_for()
    version = on_sqlite.get(page.url.partition("/console")[2])
    changed = {"parameters": {"estimator": "forest", "n_estimators": 5}, "folds": 2}
    assert version["options"] == options | changed | {"id_column": "Ref"}
    assert (version["model"], version["method"]) == ("again", "class_weight")


def test_the_threshold_page_opens_on_the_version_and_saves_what_it_shows(page, on_sqlite):
    matrix = quick_version(on_sqlite, "slid", as_csv(PEOPLE))["metrics"]["confusion_matrix"]
    sign_in(page, "/console/models/slid/versions/1/threshold")
    expect(tile(page, "Cases caught")).to_have_text(str(matrix[1][1]))
    expect(tile(page, "False alarms")).to_have_text(str(matrix[0][1]))
    expect(page.get_by_role("button", name="Save")).to_have_count(0)

    def save(number):
        settled(page)
        shown = [int(tile(page, label).inner_text()) for label in ("False alarms", "Cases caught")]
        page.get_by_role("button", name="Save").dblclick()
        page.get_by_role("heading", name=f"slid, version {number}").wait_for()
        saved = on_sqlite.get(f"/models/slid/versions/{number}")
        assert [row[1] for row in saved["metrics"]["confusion_matrix"]] == shown
        return saved

    menu(page, "goal").select_option("min_recall")
    page.get_by_role("spinbutton", name="Percentage").fill("90")
    assert save(2)["decision"]["goal"] == {"min_recall": 0.9}
    page.go_back()
    page.get_by_role("slider").press("PageDown")
    settled(page)
    press(page, "Drift", "link")
    page.get_by_text("population stability").wait_for()
    page.go_back()
    expect(menu(page, "goal")).to_have_value("")
    expect(tile(page, "Cases caught")).to_have_text(str(matrix[1][1]))
    page.get_by_label("Prevalence").fill("2")
    assert save(3)["prevalence"] == 0.02
    assert on_sqlite.get("/models/slid")["latest_version"] == 3

    press(page, "slid", "link")
    expect(page.get_by_role("row", name="Version 2")).to_contain_text("Recall of at least 90%")
    press(page, "Delete version 2")
    expect(page.get_by_role("row", name="Version 2")).to_have_count(0)


def test_a_threshold_keeps_other_classes_rules_and_says_when_it_replaces_costs(page, on_sqlite):
    old = quick_version(
        on_sqlite, "three", as_csv(THREE), goal={"min_recall": 0.7}, amount_column="paid"
    )
    sign_in(page, "/console/models/three/versions/1/threshold")
    menu(page, "label").select_option("odd")
    menu(page, "goal").select_option("threshold")
    page.get_by_role("spinbutton", name="Percentage").fill("25")
    settled(page)
    expect(page.get_by_text("The other classes keep their rules")).to_be_visible()
    press(page, "Save as a new version")
    page.get_by_role("heading", name="three, version 2").wait_for()
    thresholds = on_sqlite.get("/models/three/versions/2")["decision"]["thresholds"]
    assert thresholds == {"odd": 0.25, "rare": old["decision"]["thresholds"]["rare"]}

    on_sqlite.http.post("/models/three/versions/1/threshold", json={"goal": {"review_cost": 5}})
    page.goto("/console/models/three/versions/3/threshold")
    page.get_by_role("slider").press("PageUp")
    expect(page.get_by_text("This replaces the cost rule")).to_be_visible()


def test_a_double_click_acts_once_and_another_target_must_be_confirmed(page, on_sqlite):
    before = {path: total(on_sqlite, path) for path in ("/datasets", "/jobs")}
    sign_in(page)
    choose_file(page.get_by_label("Drop a CSV"), TABLE, "twice.csv")
    page.get_by_role("button", name="Upload").dblclick()
    page.get_by_label("Target").select_option("y")
    menu(page, "method").select_option("c45")
    page.get_by_role("button", name="Train").dblclick()
    page.get_by_role("link", name="Read the report").wait_for()
    assert {path: total(on_sqlite, path) - count for path, count in before.items()} == {
        "/datasets": 1,
        "/jobs": 1,
    }
    job = on_sqlite.submit(as_csv(PEOPLE), "/compare", target="ward", methods="c45").json()
    page.goto(f"/console/jobs/{ended(on_sqlite, job)['id']}")
    page.get_by_label("Keep an entry").fill("twice")
    press(page, "Keep c45")
    expect(page.get_by_role("alert")).to_contain_text("was made to predict 'y'")
    page.get_by_label("anyway").check()
    page.get_by_role("button", name="Keep c45").dblclick()
    page.get_by_role("heading", name="twice, version 2").wait_for()
    assert total(on_sqlite, "/models/twice/versions") == 2


def test_sign_off_export_and_import(page, on_sqlite):
    quick_version(on_sqlite, "board")
    sign_in(page, "/console/models/board/versions/1/sign-off")
    page.get_by_label("Who it is for").fill("For <b>adults</b>.")
    press(page, "Save in the report")
    expect(page.get_by_text("For <b>adults</b>.")).to_be_visible()
    press(page, "Sign-off and export", "link")
    choose_file(page.get_by_label("A labelled table"), as_csv(blobs(90, 10, seed=4)))
    page.get_by_label("Its name in the report").fill("Leeds")
    press(page, "Evaluate and add to the report")
    expect(page.get_by_role("heading", name="Leeds")).to_be_visible()
    press(page, "Sign-off and export", "link")
    with page.expect_download() as download:
        press(page, "Download the bundle", "link")
    page.goto("/console")
    press(page, "Import a version", None)
    page.get_by_label("Its bundle").set_input_files(download.value.path())
    page.get_by_label("Add it to the model").fill("board-copy")
    press(page, "Import")
    expect(page.get_by_role("heading", name="board-copy, version 1")).to_be_visible()
    expect(page.get_by_role("heading", name="Leeds")).to_be_visible()


def test_lists_page_apart_large_files_are_refused_in_words_and_an_outage_shows(tmp_path):
    with Server(tmp_path, max_file_bytes=100_000) as server, opened(server) as page:
        quick_version(server, "only")
        for _ in range(16):
            server.submit(TABLE, "/datasets")
        sign_in(page)
        press(page, "More tables", "link")
        page.get_by_role("link", name="Previous tables").wait_for()
        expect(page.get_by_role("region", name="Models")).to_contain_text("only")
        choose_file(page.get_by_label("Drop a CSV"), TABLE * 20)
        press(page, "Upload")
        expect(page.get_by_role("alert")).to_contain_text("100,000 at most")
        unscripted = server.http.post("/console/datasets", files={"file": b"a" * 1_200_000})
        assert (unscripted.status_code, unscripted.text[:9]) == (413, "<!doctype")

        page.goto(f"/console/jobs/{start_endless_job(server, 'slow')['id']}")
        expect(page.get_by_role("status")).to_have_text("fitting")
        server.kill()
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


@pytest.mark.parametrize("route", ["train", pytest.param("evaluate", marks=pytest.mark.slow)])
def test_the_forms_in_the_api_docs_work_as_they_are_filled_in(page, on_sqlite, route):
    quick_version(on_sqlite, "documented")
    page.goto("/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux input").fill(KEY)
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux button.btn-done").click()
    block = page.locator(f".opblock[id$='-{route}']")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    files = block.locator("[data-property-name=file]")
    files.get_by_role("button", name=re.compile("^Add")).wait_for()
    if not files.locator("input[type=file]").count():
        files.get_by_role("button", name=re.compile("^Add")).click()
    choose_file(files.locator("input[type=file]"), TABLE)
    if route == "train":
        block.locator("[data-property-name=target] input[type=text]").fill("y")
        block.locator("[data-property-name=name] input[type=text]").fill("documented")
    else:
        block.locator("[data-param-name=model]").get_by_role(
            "button", name=re.compile("^Add")
        ).click()
        block.locator("[data-param-name=model] input").fill("documented")
    with page.expect_response(re.compile(f"/{route}")) as sent:
        page.wait_for_timeout(500)  # The page takes in what is typed after a pause.
        block.get_by_role("button", name="Execute").click()
    assert sent.value.ok, sent.value.text()

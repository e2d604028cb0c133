"""Every page fits a phone, and the report fits paper, with eight classes and long names."""

import numpy as np
import pytest

from rarecast.synthetic import as_csv
from tests.made_tables import rows_of
from tests.service.browser import sign_in
from tests.service.calls import ended

NAME = "thyroid-referrals-for-the-northern-and-western-districts-2026-v2"
CLASSES = [
    "negative",
    "compensated hypothyroid, under replacement therapy",
    "hyperthyroid_with_toxic_multinodular_goitre_or_adenoma",
    *(f"discordant assay results of kind {kind}" for kind in "ABCDE"),
]
# A4 less its margins, in CSS pixels.
PAPER, PHONE = 688, 360
OVERHANGING = """(selector) => [...document.querySelectorAll(selector)]
    .filter((part) => part.getBoundingClientRect().right > innerWidth + 0.5)
    .map((part) => part.textContent.trim().slice(0, 60))"""


def table(count=1600, seed=0):
    rng = np.random.default_rng(seed)
    kind = rng.integers(1, 8, count) * (rng.random(count) < 0.3)
    hormone = (1000 * np.exp(kind / 2 + rng.normal(0, 0.3, count))).round(2)
    columns = {
        "referral_number_as_given_by_the_district_laboratory": [
            f"R{seed}-{n}" for n in range(count)
        ],
        "thyroid_stimulating_hormone_at_first_visit_in_mU_per_l": np.where(
            rng.random(count) < 0.1, None, hormone
        ),
        "free thyroxine": (kind % 3 + rng.normal(0, 0.4, count)).round(3),
        "age": rng.integers(18, 90, count),
        "referred by": rng.choice(
            ["general practitioner of the district", "emergency", "self"], count
        ),
    }
    return rows_of(**columns, diagnosis=np.array(CLASSES)[kind])


def pages_of_a_model(server):
    """Return the addresses, after making a model that has something on each."""
    rows, later, model = table(), table(400, 1), f"/console/models/{NAME}"
    options = {"subgroup_columns": ["referred by"], "bands": {"age": [40, 65]}, "folds": 2}
    options |= {"id_column": next(iter(rows[0])), "goal": {"min_recall": 0.7}}
    options |= {"actions": {"refer": {"min_precision": 0.8}}, "intended_use": "Triage of adults."}
    trees = {"parameters": {"n_estimators": 20}}
    version = server.train(as_csv(rows), NAME, "diagnosis", **options | trees)
    server.http.post(f"/models/{NAME}/versions/1/threshold", json={"prevalence": 0.01})
    server.http.patch(f"/models/{NAME}", json={"log": True})
    server.submit(as_csv(later), "/evaluate", params={"model": NAME}, keep_as="Leeds, 2026")
    answers = server.predict(NAME, [row | {"age": row["age"] + 25} for row in later])["predictions"]
    told = [
        {"id": a["id"], "label": row["diagnosis"]} for a, row in zip(answers, later, strict=True)
    ]
    server.http.post(f"/models/{NAME}/outcomes", json=told[20:])
    compared = server.submit(
        None, "/compare", dataset=version["dataset"], methods="c45", options={"folds": 2}
    )
    tabs = ("", "/report", "/threshold", "/try", "/drift", "/sign-off")
    return [
        "/",
        f"/console/datasets/{version['dataset']}/again/{version['job']}",
        f"/console/jobs/{ended(server, compared.json())['id']}",
        *(model + tab for tab in ("", "/queue", "/decision?id=R1-0", "/performance", "/log")),
        *(f"{model}/versions/1{tab}" for tab in tabs),
    ]


@pytest.fixture(scope="module")
def addresses(on_sqlite):
    return pages_of_a_model(on_sqlite)


def test_no_page_or_control_runs_off_a_phone(page, addresses):
    page.set_viewport_size({"width": PHONE, "height": 740})
    sign_in(page)
    for address in addresses:
        assert page.goto(address).ok
        page.evaluate("document.querySelectorAll('details').forEach((d) => { d.open = true; })")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE, address
        assert page.evaluate(OVERHANGING, "button, select, input, a") == [], address
        assert page.evaluate(OVERHANGING, ".stacked td") == [], address


def test_on_a_phone_each_figure_has_its_own_heading(page, addresses):
    page.set_viewport_size({"width": PHONE, "height": 740})
    sign_in(page, f"/console/models/{NAME}/versions/1")
    table = page.get_by_role("region", name="Each class", exact=True)
    labels = table.locator("tbody tr:last-child td").evaluate_all(
        "cells => cells.map((cell) => getComputedStyle(cell, '::before').content.slice(1, -1))"
    )
    assert labels == table.locator("thead th").all_text_contents()[1:]
    assert labels[1] == "Sensitivity (recall)"
    assert CLASSES[2] in table.locator("tbody th").all_text_contents()


def test_the_printed_report_shows_every_column_and_its_bars(page, addresses):
    sign_in(page)
    page.set_viewport_size({"width": PAPER, "height": 1000})
    page.emulate_media(media="print")
    for tab in ("", "/report"):
        page.goto(f"/console/models/{NAME}/versions/1{tab}")
        assert page.evaluate(OVERHANGING, "table, th, td, svg") == []
        matrix = page.get_by_role("region", name="Confusion matrix")
        assert matrix.get_by_role("columnheader").count() == 1 + len(CLASSES)
        assert page.locator("svg.bar").first.is_visible()

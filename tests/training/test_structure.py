"""Identifiers, event times and leaks are found by default, whatever their columns are called."""

import io
from datetime import datetime, timedelta

import numpy as np
import pytest

from rarecast.synthetic import as_csv
from rarecast_models import TrainOptions, read_table
from rarecast_models.errors import InputError
from rarecast_models.features.training_data import training_data
from rarecast_models.request import prepare
from tests.made_tables import chance_of, codes, fit, rows_of

START = datetime(2024, 3, 1)
ID_FORMS = {
    "serial numbers": lambda n, rng: rng.permutation(n) + 1,
    "long numbers": lambda n, rng: rng.integers(10**8, 10**9, n),
    "card numbers": lambda n, rng: [f"4111{k:012}" for k in rng.integers(10**11, size=n)],
    "prefixed": lambda n, rng: [f"P{k}" for k in rng.permutation(n)],
    "hashes": lambda n, rng: [rng.bytes(8).hex() for _ in range(n)],
}


def table_of(rows, **options):
    return read_table(io.BytesIO(as_csv(rows)), "y", TrainOptions(**options))


def plan_of(rows, **options):
    return prepare(training_data(table_of(rows, **options)), TrainOptions(**options))[0]


def moments(days):
    return [f"{START + timedelta(days=float(day)):%Y-%m-%d %H:%M:%S}" for day in days]


def visits(form="serial numbers", shuffled=True, patients=150, seed=0):
    """A random label for each patient, which the patient's weight lets a model remember."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(patients), rng.integers(3, 12, patients))
    who = rng.permutation(who) if shuffled else who
    return rows_of(
        alpha=np.array(ID_FORMS[form](patients, rng))[who],
        weight=(rng.normal(80, 15, patients)[who] + rng.normal(0, 0.02, len(who))).round(2),
        noise=rng.normal(size=len(who)).round(3),
        y=(rng.random(patients) < 0.25)[who] * 1,
    )


def payments(rows=4000, cards=300, seed=0):
    """Fraud is likelier on large amounts, and comes in a wave that a date could memorise."""
    rng = np.random.default_rng(seed)
    day, amount = np.sort(rng.random(rows) * 40), rng.lognormal(3, 1, rows).round(2)
    risk = 0.02 + 0.3 * (amount > 80) + 0.4 * (abs(day - 12) < 1)
    return rows_of(
        beta=moments(day),
        card=np.array(ID_FORMS["long numbers"](cards, rng))[rng.integers(cards, size=rows)],
        amount=amount,
        y=(rng.random(rows) < risk) * 1,
    )


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("form", ID_FORMS)
def test_a_repeated_identifier_is_held_out_and_never_learnt(form, shuffled):
    report = fit(visits(form, shuffled), folds=3).report
    assert [feature.name for feature in report.features] == ["weight", "noise"]
    assert (report.validation.scheme, report.validation.group_columns) == ("grouped", ["alpha"])
    assert "'alpha'" in report.validation.reason
    assert report.metrics.per_class["1"].roc_auc < 0.65


def test_options_restore_the_identifier_and_random_folds():
    rows = visits("prefixed")
    assert fit(rows, validation="stratified").report.metrics.per_class["1"].roc_auc > 0.8
    kept = fit(rows, keep=["alpha"]).report
    assert (kept.features[0].name, kept.validation.scheme) == ("alpha", "stratified")


def test_names_are_identifiers_if_people_keep_their_attributes():
    rng = np.random.default_rng(0)
    names = np.array(["".join(rng.choice(list("abcdefg"), 6)) + " Lee" for _ in range(200)])
    who = rng.integers(200, size=1500)
    own = {"age": rng.integers(20, 90, 200)[who], "sex": rng.choice(["F", "M"], 200)[who]}
    profile = table_of(
        rows_of(alpha=names[who], **own, x=rng.random(1500), y=rng.integers(2, size=1500))
    ).profile
    assert profile.entities == ["alpha"]


def ordinary_columns(rng, rows):
    common = rng.zipf(1.4, rows) % 400
    even = rng.integers(300, size=rows)
    return {
        "common codes": [f"{'EIJK'[k % 4]}{k // 4:02}.{k % 7}" for k in common],
        "even codes": [f"{'EIJK'[k % 4]}{k // 4:02}.{k % 7}" for k in even],
        "long common codes": 44054006 + common * 1237,
        "ages": rng.integers(18, 90, rows),
        "minutes": rng.integers(1440, size=rows),
        "limits": rng.integers(1, 400, rows) * 500,
        "incomes": rng.integers(100_000, 130_000, rows),
        "counts": rng.poisson(300, rows),
    }


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("kind", ordinary_columns(np.random.default_rng(0), 1))
def test_ordinary_large_categories_and_measurements_stay(kind, copies):
    rng = np.random.default_rng(1)
    cells = np.array(ordinary_columns(rng, 5000)[kind])
    distinct, position = np.unique(cells, return_inverse=True)
    is_code = "codes" in kind
    risk = rng.beta(1, 4, len(distinct)) if is_code else np.linspace(0, 0.6, len(distinct))
    rows = rows_of(alpha=cells, x=rng.random(5000), y=(rng.random(5000) < risk[position]) * 1)
    table = table_of(rows * copies)
    assert (table.schema.feature_names, table.profile.entities) == (["alpha", "x"], [])


def test_an_id_that_names_no_subject_is_a_category_and_not_a_number():
    rng = np.random.default_rng(0)
    rows = rows_of(product_id=rng.zipf(1.5, 2000) % 500, y=rng.integers(2, size=2000))
    profile = table_of(rows).profile
    assert (profile.columns[0].type, profile.entities) == ("category", [])
    assert "repeated_id" in codes(profile)


def test_distinct_numbers_too_crowded_to_be_measured_are_an_id():
    rng = np.random.default_rng(0)
    serials, y = 5_000_000 + rng.permutation(9000)[:2000], rng.integers(2, size=2000)
    rows = rows_of(alpha=serials, paid=5_000_000 + rng.integers(9000, size=2000), y=y)
    assert table_of(rows).schema.feature_names == ["paid"]


def test_an_event_time_orders_the_folds_and_is_no_trend():
    rows = payments()
    trained = fit(rows)
    validation = trained.report.validation
    assert (validation.scheme, validation.time_column) == ("time", "beta")
    assert trained.model.features.names == ("amount", "beta (weekday)", "beta (hour)")
    later = [row | {"beta": when} for row, when in zip(rows, moments([12, 12 + 700]), strict=False)]
    later[1]["amount"] = later[0]["amount"]
    assert len(set(chance_of(trained.model, later, "1"))) == 1
    flattered = fit(rows, keep=["beta"], validation="stratified").report
    assert flattered.metrics.average_precision > trained.report.metrics.average_precision + 0.05


@pytest.mark.parametrize(
    "spell", [lambda day: int(day * 86400), lambda day: 1_709_251_200_000 + int(day * 864e5)]
)
def test_a_number_can_be_the_event_time(spell):
    days = np.sort(np.random.default_rng(0).random(4000) * 40)
    rows = [row | {"beta": spell(day)} for row, day in zip(payments(), days, strict=True)]
    trained = fit(rows, folds=3)
    assert trained.report.validation.time_column == "beta"
    assert trained.model.schema.feature_names == ["amount"]


def test_other_dates_become_their_distance_from_the_event():
    rng = np.random.default_rng(0)
    seen, wait, age = rng.integers(60, size=3000), rng.integers(90, size=3000), rng.random(3000)
    dates = {"alpha": moments(seen - wait), "beta": moments(seen), "gamma": moments(-30_000 * age)}
    trained = fit(rows_of(**dates, y=(rng.random(3000) < 0.03 + 0.6 * (wait > 70)) * 1), folds=3)
    assert trained.report.validation.time_column == "beta"
    assert {"alpha (days to beta)", "gamma (days to beta)"} < set(trained.model.features.names)
    booked, due, born = moments([1000, 1080]), moments([1085] * 2), moments([-9000] * 2)
    long_wait, short = chance_of(trained.model, rows_of(alpha=booked, beta=due, gamma=born), "1")
    assert long_wait > 0.4 > 0.1 > short


@pytest.mark.parametrize("years", [80, 10])
def test_a_birth_date_is_no_event_time(years):
    rows = visits("hashes")
    born = {row["alpha"]: moments([-n * 2.4 * years])[0][:10] for n, row in enumerate(rows[:150])}
    rows = [row | {"gamma": born.get(row["alpha"], "2020-01-01")} for row in rows]
    assert plan_of(rows).scheme == "grouped"


@pytest.mark.parametrize("options", [{}, {"time_column": "hour"}])
def test_an_hour_that_restarts_with_each_patient_is_an_ordinary_feature(options):
    rng = np.random.default_rng(0)
    lengths = rng.geometric(0.05, 200) + 2
    hours, who = (
        np.concatenate([np.arange(1, n + 1) for n in lengths]),
        np.repeat(range(200), lengths),
    )
    rows = rows_of(patient=who, hour=hours, x=rng.random(len(who)), y=(who % 7 == 0) * 1)
    assert plan_of(rows, **options).scheme == "grouped"
    assert table_of(rows, **options).schema.feature_names == ["hour", "x"]


def test_time_with_group_tests_later_rows_of_held_out_groups():
    rows = payments(cards=60)
    chosen = plan_of(rows, time_column="beta", group_column="card")
    cards, times = (np.array([row[name] for row in rows]) for name in ("card", "beta"))
    for train, test in chosen.plan.splits:
        assert not set(cards[train]) & set(cards[test])
        assert max(times[train]) < min(times[test])
    assert len(chosen.plan.test_rows) > 0.15 * len(rows)
    assert "held-out values of 'card'" in chosen.reason


def test_a_plan_that_tests_hardly_any_case_is_refused_if_asked_for_and_avoided_if_not():
    rows = [row | {"y": int(n < 900 and n % 3 == 0)} for n, row in enumerate(payments())]
    with pytest.raises(InputError, match="Only 0 of the 300 rare cases"):
        plan_of(rows, time_column="beta")
    assert plan_of(rows).scheme == "grouped"
    assert "too few rare cases come late" in plan_of(rows).reason


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"validation": "time"}, "time_column"),
        ({"time_gap": 1}, "time_column"),
        ({"validation": "grouped"}, "group_column"),
        ({"validation": "stratified", "time_column": "x", "time_gap": 1}, "no effect"),
    ],
)
def test_validation_that_the_table_cannot_give_is_refused(options, says):
    with pytest.raises(InputError, match=says):
        plan_of(rows_of(x=np.arange(40) * 7 % 11, z=np.arange(40) % 3, y=[0, 1] * 20), **options)


def test_cards_and_terminals_that_all_connect_are_grouped_by_the_one_that_matters():
    rng = np.random.default_rng(0)
    card, terminal = rng.integers(100, size=(2, 3000))
    y = (rng.random(3000) < np.where(terminal < 10, 0.6, 0.02)) * 1
    rows = rows_of(card_id=card, terminal_id=terminal, x=rng.random(3000), y=y)
    assert fit(rows, folds=3).report.validation.group_columns == ["terminal_id"]


def with_column(make, seed=0):
    rng = np.random.default_rng(seed)
    is_case, luck = rng.random(4000) < 0.05, rng.random(4000)
    x = (rng.normal(size=4000) + is_case).round(3)
    return rows_of(
        x=x, alpha=[make(*pair) for pair in zip(is_case, luck, strict=True)], y=is_case * 1
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda case, luck: moments([luck * 90])[0] if case else "",
        lambda case, luck: f"R{int(luck * 40)}" if case and luck < 0.75 else "",
        lambda case, luck: f"R{int(luck * 40)}" if case and luck < 0.75 else "none",
        lambda case, luck: round(luck * 500, 2) if case else 0,
        lambda case, luck: "" if case and luck < 0.9 else "abc"[int(luck * 3)],
        lambda case, luck: "reversed" if case else ["settled", "pending"][int(luck * 2)],
    ],
    ids=["date", "code", "code or none", "amount or 0", "emptied", "status"],
)
def test_a_column_filled_in_afterwards_is_left_out_until_it_is_kept(make):
    rows = with_column(make)
    report = fit(rows, folds=3).report
    assert [feature.name for feature in report.features] == ["x"]
    assert ["'alpha'" in w.message for w in report.warnings if w.code == "leak_left_out"] == [True]
    assert table_of(rows).profile.suspected_leaks == ["alpha"]
    assert table_of(rows, keep=["alpha"]).schema.feature_names == ["x", "alpha"]


@pytest.mark.parametrize(
    "make",
    [
        lambda case, luck: round(luck + 30 * case, 3),
        lambda case, luck: "R1" if (luck < 0.35 if case else luck < 0.002) else "",
    ],
    ids=["a strong measurement", "a weaker pattern"],
)
def test_other_telling_columns_stay_and_are_named(make):
    table = table_of(with_column(make))
    assert (table.schema.feature_names, table.profile.suspected_leaks) == (
        ["x", "alpha"],
        ["alpha"],
    )
    assert "suspected_leak" in codes(table.profile)

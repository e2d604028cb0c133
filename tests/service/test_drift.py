import pytest

from rarecast import synthetic


@pytest.fixture(scope="module")
def watch(server):
    """Score records with a version that has scored nothing else, and return its drift."""
    server.train(synthetic.as_csv(synthetic.fraud(4000)), "watched", "outcome", folds=3)

    def score(*batches, **params):
        version = server.http.post(
            "/models/watched/versions/1/threshold", json={"goal": "f1"}
        ).json()["version"]
        for records in batches:
            server.http.post(f"/predict?model=watched:{version}", json=records)
        return server.get("/models/watched/drift", version=version, **params)

    return score


NEW = synthetic.fraud(1500, seed=9)


def drifted(drift):
    return [name for name, feature in drift["features"].items() if feature["drifted"]]


def test_more_of_the_same_is_no_drift(watch):
    drift = watch(NEW[:1400], *NEW[1400:], [NEW[0], {"bad": 1}])
    assert (drift["rows"], drifted(drift), drift["score"]["drifted"]) == (1500, [], False)
    assert drift["alert_rate"] == pytest.approx(drift["expected_alert_rate"], abs=0.01)


def test_a_change_of_unit_flags_that_column_and_the_score(watch):
    drift = watch([row | {"amount": row["amount"] * 100} for row in NEW])
    assert (drifted(drift), drift["score"]["drifted"]) == (["amount"], True)


def test_missing_and_unseen_values_are_told_apart(watch):
    changed = [
        row | {"merchant": [None, "casino", "casino", "fuel"][n % 4]}
        for n, row in enumerate(NEW[:240])
    ]
    merchant = watch(changed[:200], *changed[200:])["features"]["merchant"]
    assert (merchant["missing_rate"], merchant["unseen_rate"], merchant["drifted"]) == (
        0.25,
        0.5,
        True,
    )


def test_a_small_window_says_that_it_cannot_be_judged(watch):
    drift = watch([row | {"amount": 1e6} for row in NEW[:20]])
    assert (drift["rows"], drifted(drift), drift["features"]["amount"]["psi"]) == (20, [], None)
    assert drift["warnings"][0]["code"] == "window_too_small"
    assert watch(NEW, until="2020-01-01T00:00:00Z")["rows"] == 0

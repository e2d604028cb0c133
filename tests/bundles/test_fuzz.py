"""Whatever is done to a bundle, it is refused or it works. A missed index would end the process.

RARECAST_FUZZ_ROUNDS makes the run longer, and NUMBA_BOUNDSCHECK=1 catches a stray read too.
"""

import io
import json
import os
import random
from collections import Counter

import numpy as np
import pytest

from rarecast_models.errors import InputError
from rarecast_models.evaluation.drift import compare
from rarecast_models.evaluation.goal_report import outcome
from rarecast_models.evaluation.goals import MinRecall
from tests.bundles.stored_fits import (
    RECORDS,
    as_npy,
    exported,
    files_of,
    loaded,
    stored_fits,
    zipped,
)
from tests.stored.make import MODELS

ROUNDS = int(os.environ.get("RARECAST_FUZZ_ROUNDS", 80))
VALUES = [
    0,
    1,
    -1,
    2,
    7,
    64,
    10**6,
    2**31,
    -(2**63),
    0.5,
    1e300,
    "nan",
    "",
    "x",
    None,
    True,
    [],
    {},
]


def changed_array(content, rng):
    array = np.load(io.BytesIO(content))
    if array.size and rng.random() < 0.7:
        old, at = array.reshape(-1), rng.randrange(array.size)
        own = float(old[at])
        near = [own + 1, -own, float(old.max()) + 1, rng.choice(old), -1, -2, 10**6, 2**31 - 1]
        old[at] = np.array(rng.choice(near + [np.nan, np.inf] * (array.dtype.kind == "f"))).astype(
            old.dtype
        )
        return as_npy(array)
    others = [array[:-1], array[:0], array[..., :-1], array[None], array.ravel(), array[::-1]]
    others += [np.concatenate([array, array]), array.astype("f4"), array.astype("u1"), np.int64(1)]
    header = content[: (at := rng.randrange(70))] + rng.randbytes(1) + content[at + 1 :]
    return rng.choice([header, *map(as_npy, others)])


def places_in(data):
    for key in range(len(data)) if isinstance(data, list) else list(data):
        yield data, key
        if isinstance(data[key], list | dict):
            yield from places_in(data[key])


def changed_json(content, rng):
    places = list(places_in(data := json.loads(content)))
    (holder, key), (other, own) = rng.choice(places), rng.choice(places)
    alike = [h[k] for h, k in places if type(h[k]) is type(holder[key])]
    if rng.random() < 0.15:
        del holder[key]
    else:
        new = rng.choice([rng.choice(VALUES), rng.choice(alike), rng.choice(alike), other[own]])
        holder[key] = json.loads(json.dumps(new))
    return json.dumps(data).encode()


def damaged(files, rng):
    kind = rng.choice(["array"] * 5 + ["model.json"] * 4 + ["held_out.json", "bytes"])
    if kind == "bytes":
        content = bytearray(zipped(files))
        content[rng.choice([rng.randrange(len(content)), -rng.randrange(1, 200)])] ^= 0xFF
        return bytes(content)
    name = rng.choice([n for n in files if n.endswith(".npy")]) if kind == "array" else kind
    change = changed_array if kind == "array" else changed_json
    return zipped(files | {name: change(files[name], rng)})


def use(bundle):
    model, example = bundle.model, bundle.model.schema.example()
    records = [example | record for record in (*RECORDS, *RECORDS)] + [dict.fromkeys(example)]
    predictions = model.score(model.logged_records.from_records(records, lenient=True))
    model.answers(predictions, reasons=2)
    model.reference.bins.add(counts := model.reference.bins.empty(), *predictions[1:4])
    compare(model.reference, 10 * counts, model.features)
    outcome(bundle.held_out, MinRecall(min_recall=0.8))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", MODELS)
def test_a_damaged_bundle_is_refused_or_works(name):
    files, ends = files_of(exported(stored_fits()[name])), Counter()
    for seed in range(ROUNDS):
        try:
            bundle = loaded(damaged(files, random.Random(f"{name} {seed}")))
        except InputError as error:
            ends[error.code] += 1
        else:
            use(bundle)
            ends["works"] += 1
    assert min(ends["works"], ends["invalid_bundle"]) > ROUNDS / 20

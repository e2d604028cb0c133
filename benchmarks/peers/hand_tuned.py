"""What a careful engineer would write: an async route, orjson, and trees compiled by Treelite.

It checks no key, validates nothing and counts nothing.
"""

import json
from itertools import chain, repeat
from math import nan
from operator import itemgetter
from pathlib import Path

import numpy as np
import orjson
import tl2cgen
from fastapi import FastAPI, Request, Response

predictor = tl2cgen.Predictor("./model.so", nthread=1)
features = json.loads(Path("features.json").read_text())
codes = [{name: code for code, name in enumerate(own)} for own in features.values() if own]
values_of, numbers = itemgetter(*features), len(features) - len(codes)
app = FastAPI()


def with_codes(record):
    values = values_of(record)
    return (*values[:numbers], *map(dict.get, codes, values[numbers:], repeat(nan)))


@app.post("/predict")
async def predict(request: Request) -> Response:
    records = orjson.loads(await request.body())
    cells = chain.from_iterable(map(with_codes if codes else values_of, records))
    matrix = np.fromiter(cells, np.float64, len(records) * len(features)).reshape(len(records), -1)
    scores = predictor.predict(tl2cgen.DMatrix(matrix)).ravel().tolist()
    answers = [
        {"id": record["id"], "alert": score > 0.5, "score": score}
        for record, score in zip(records, scores, strict=True)
    ]
    return Response(orjson.dumps(answers), media_type="application/json")

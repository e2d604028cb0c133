"""What a careful engineer would write: an async route, pydantic records, `Booster.predict`."""

import json
from operator import attrgetter
from pathlib import Path

import lightgbm
import numpy as np
from fastapi import FastAPI, Response
from pydantic import create_model

booster = lightgbm.Booster(model_file="model.txt")
names = json.loads(Path("features.json").read_text())
Record = create_model("Record", **dict.fromkeys(names, (float, ...)))
values_of = attrgetter(*names)
app = FastAPI()


@app.post("/predict")
async def predict(records: list[Record]) -> Response:
    scores = booster.predict(np.array([values_of(record) for record in records]), num_threads=1)
    return Response(json.dumps(scores.tolist()), media_type="application/json")

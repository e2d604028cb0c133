"""What a careful engineer would build for history: sorted sets in Valkey, NumPy and LightGBM.

One round trip a payment, over a Unix socket. It keeps no log of its decisions.
"""

import struct
from datetime import UTC, datetime
from pathlib import Path

import lightgbm
import numpy as np
import orjson
import valkey
from fastapi import FastAPI, Request, Response

DAY = 86_400
WINDOWS, DELAY = np.array([30 * DAY, 7 * DAY, DAY, 3600]), 7 * DAY
REACH = 37 * DAY
pack = struct.Struct("<3d").pack
store = valkey.Valkey(unix_socket_path="valkey.sock")
booster = lightgbm.Booster(model_file="model.txt") if Path("model.txt").exists() else None
app = FastAPI()


def of_entity(packed, frauds, now, amount):
    """A member holds a time, an amount and an id, so a retry adds nothing."""
    times, amounts, _ = np.frombuffer(b"".join(packed), "<f8").reshape(-1, 3).T
    starts = times.searchsorted(now - WINDOWS).tolist()
    totals = [0.0, *amounts.cumsum().tolist()]
    counts = [len(times) - start for start in starts]
    means = [(totals[-1] - totals[s]) / (n or 1) for s, n in zip(starts, counts, strict=True)]
    ordered = sorted(amounts.tolist()) or [amount]
    ratios = [
        amount / (value or 1) for value in (means[0], ordered[len(ordered) // 2], ordered[-1])
    ]
    ages = [now - time for _, time in frauds]
    cases = [sum(age < DELAY + window for age in ages) for window in (30 * DAY, 7 * DAY, DAY)]
    return [*counts, *means, *ratios, *cases, min(ages, default=REACH), max(ages, default=REACH)]


def features(record):
    moment = datetime.fromisoformat(record["TX_DATETIME"]).replace(tzinfo=UTC)
    now, amount, commands = moment.timestamp(), record["TX_AMOUNT"], []
    for key in (f"c{record['CUSTOMER_ID']}", f"t{record['TERMINAL_ID']}"):
        commands += [
            ("ZRANGEBYSCORE", key, now - WINDOWS[0].item(), f"({now}"),
            ("ZRANGEBYSCORE", f"f{key}", now - REACH, now - DELAY, "WITHSCORES"),
            ("ZADD", key, now, pack(now, amount, record["TRANSACTION_ID"])),
        ]
    connection.send_packed_command(connection.pack_commands(commands))
    replies = [connection.read_response() for _ in commands]
    row = [amount, moment.hour, moment.weekday()]
    for packed, flat in (replies[:2], replies[3:5]):
        frauds = list(zip(flat[::2], map(float, flat[1::2]), strict=True))
        row += of_entity(packed, frauds, now, amount)
    return row


connection = store.connection_pool.get_connection("ZADD")


@app.post("/predict")
async def predict(request: Request) -> Response:
    record = orjson.loads(await request.body())
    score = booster.predict(np.array([features(record)]), num_threads=1).item()
    answer = {"id": record["TRANSACTION_ID"], "score": score}
    return Response(orjson.dumps(answer), media_type="application/json")

"""A method's average precision on the fixed splits, with training and scoring both over HTTP.

python -m benchmarks.over_http METHOD NAME ...
"""

import sys
import tempfile

import numpy as np

from benchmarks import suite
from tests.servers import Server


def average_precisions(server, method, name):
    for train, test in suite.splits(suite.load(name)):
        version = server.train(train.to_csv(index=False).encode(), name, "target", method)
        answer = server.http.post(
            "/predict",
            params={"model": f"{name}:{version['version']}"},
            content=test.drop(columns="target").to_csv(index=False),
            headers={"Content-Type": "text/csv"},
        ).json()
        probabilities = np.array([list(p["probabilities"].values()) for p in answer["predictions"]])
        yield suite.rare_average_precision(test["target"], probabilities, version["classes"])


def main(method, *names):
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        for name in names:
            scores = np.array(list(average_precisions(server, method, name)))
            print(f"{name}: {scores.mean():.4f} (splits: {scores.round(4)})", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

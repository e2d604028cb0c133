"""CPU time of `auto` and of AutoGluon on the same training rows, one after the other.

    python -m benchmarks.autogluon_time AUTOGLUON_PYTHON NAME ...

AUTOGLUON_PYTHON is a Python that has autogluon.tabular[lightgbm,catboost,xgboost].
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import suite
from benchmarks.quality import fit

SCRIPT = Path(__file__).parent / "peers" / "autogluon_fit.py"


def both_times(python, name):
    rows, _ = next(suite.splits(suite.load(name)))
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        rows.to_csv(file.name, index=False)
        printed = subprocess.check_output([python, SCRIPT, file.name], text=True)
    return {"auto": fit(rows, "auto")[1], "autogluon": float(printed.split()[-1])}


def main(python, *names):
    fit(suite.load("horse_colic"), "auto")
    times = pd.DataFrame({name: both_times(python, name) for name in names}).T
    times.loc["total"] = times.sum()
    times["ratio"] = times["auto"] / times["autogluon"]
    print(times.round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])

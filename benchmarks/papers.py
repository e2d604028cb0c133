"""Rerun each paper's experiment, with its baselines and ablations, and the side-by-side timings.

python -m benchmarks.papers [--speed] [ksid baboost c45 ded_knn]
"""

import argparse
from importlib import import_module

from threadpoolctl import threadpool_limits

PAPERS = ("ksid", "baboost", "c45", "ded_knn")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("papers", nargs="*", default=PAPERS)
    parser.add_argument("--speed", action="store_true", help="run only the timings")
    arguments = parser.parse_args()
    for paper in arguments.papers:
        module = import_module(f"benchmarks.paper_{paper}")
        print(f"\n# {paper}\n", flush=True)
        with threadpool_limits(1):
            module.speed() if arguments.speed else module.main()


if __name__ == "__main__":
    main()

"""Tests on the public data skip where it is absent. In CI any skip fails the run."""

import pytest

from benchmarks.suite import SHARED

needs_shared = pytest.mark.skipif(
    not (SHARED / "data").is_dir(),
    reason="the public data sets are not in ../shared (or RARECAST_SHARED_DIR)",
)

"""A cached kernel is renewed when anything that it imports changes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import rarecast_models
from rarecast_models.kernels import compiling

CALLER = f"""
from {compiling.__name__} import kernel
from rarecast_models.elsewhere import middle

@kernel
def answer():
    return middle.doubled()
"""
MIDDLE = f"""
from {compiling.__name__} import kernel
from rarecast_models.elsewhere.constants import (
    VALUE,
)

@kernel
def doubled():
    return 2 * VALUE
"""


def test_a_change_two_imports_away_reaches_a_cached_kernel(tmp_path):
    package = tmp_path / "rarecast_models"
    shutil.copytree(
        Path(rarecast_models.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "elsewhere").mkdir()
    (package / "elsewhere" / "middle.py").write_text(MIDDLE)
    (package / "caller.py").write_text(CALLER)

    def run(value):
        (package / "elsewhere" / "constants.py").write_text(f"VALUE = {value}\n")
        script = (
            "from rarecast_models.caller import answer as a; print(a(), len(a.stats.cache_hits))"
        )
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path).split()

    assert [run(1), run(1), run(21)] == [[b"2", b"0"], [b"2", b"1"], [b"42", b"0"]]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # A file in the place of each folder stops even root.
    (blocked := tmp_path / "__pycache__").touch()
    (tmp_path / "own.py").write_text(
        f"from {compiling.__name__} import kernel\nf = kernel(lambda: 7)"
    )
    env = os.environ | dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(blocked))
    command = [sys.executable, "-Bc", "import own; print(own.f())"]
    assert subprocess.check_output(command, cwd=tmp_path, env=env).split() == [b"7"]

"""The wheel, run from outside the checkout."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.servers import Server
from tests.service.calls import ROWS, quick_version

PROJECT = Path(__file__).parents[2]


def test_the_built_wheel_runs_the_main_job(tmp_path):
    def run(*command):
        return subprocess.run(
            command, check=True, cwd=tmp_path, stdout=subprocess.PIPE, text=True
        ).stdout

    environment = tmp_path / "environment"
    python = environment / "bin" / "python"
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, PROJECT)
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        *tmp_path.glob("*.whl"),
    )
    # Borrow the dependencies. A folder added this way is not searched for the editable install.
    (site,) = environment.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert str(environment) in run(python, "-c", "import rarecast_models as m; print(m.__file__)")
    with Server(tmp_path / "run", program=[environment / "bin" / "rarecast"]) as server:
        quick_version(server, "installed")
        assert server.predict("installed", ROWS[0])["predictions"][0]["label"] == ROWS[0]["y"]

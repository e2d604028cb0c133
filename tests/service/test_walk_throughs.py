"""The manual's shell commands work as they are written, from the checkout and from the wheel."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.servers import Server
from tests.service.calls import ROWS, quick_version

ROOT = Path(__file__).parents[2]
# Any curl that is refused, and any job that does not succeed, stops the script.
STRICT = """set -euo pipefail
curl() { command curl -sS --fail-with-body --noproxy '*' "$@" | tee -a answers; }
trap '! grep -qE "\\"status\\":\\"(failed|queued|running)" answers || exit 9' EXIT
"""
NOT_HERE = ("make ", "pip ", "printf ")
# The files and models that the reference pages take for granted.
GIVEN = """. .venv/bin/activate
rarecast demo --save demo
cp demo/synthetic-thyroid.csv thyroid.csv; cp demo/synthetic-thyroid-new.csv patients.csv
echo '{"age": 61, "sex": "F", "on_thyroxine": "no", "TSH": 24, "T3": 1, "TT4": 58}' > patient.json
with_cards() { awk 'NR < 5000 {print (NR > 1 ? 4000 + NR % 500 : "card") "," $0}' "demo/$1"; }
with_cards synthetic-fraud.csv > cards.csv
for name in leeds march; do with_cards synthetic-fraud-new.csv > $name.csv; done
cp demo/synthetic-payments-new.csv last-90-days.csv
grep -E '^card|,fraud' march.csv > chargebacks.csv
rarecast train cards.csv --name fraud --target outcome --method none
rarecast train cards.csv --name cards --target outcome --method none \\
  --options '{"id_column": "payment_id", "group_column": "card"}'
latest() { curl -H "$AUTH" "$1" | grep -o '"id":"[^"]*"' | sed -n '1s/.*:"\\(.*\\)"/\\1/p'; }
"""
LOOK_UP = """curl -H "$AUTH" 'localhost:8000/models/cards/decisions/P1"""
SEED = 'curl -H "$AUTH" -F file=@last-90-days.csv'
# What a reader copies from an earlier answer, a payment to look up, and a bundle with history.
FILLED_IN = {
    "JOB_ID": "'$(latest localhost:8000/jobs)'",
    "dataset=ID": "dataset=$(latest production:8000/datasets)",
    LOOK_UP: f"sed '2s/P[0-9]*/P1/' march.csv > new.csv; rarecast predict cards new.csv; {LOOK_UP}",
    SEED: f"rm fraud-3.zip; rarecast export synthetic-payments 1 fraud-3.zip; {SEED}",
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """An environment with the built wheel in it."""
    folder = tmp_path_factory.mktemp("wheel")

    def run(*command):
        return subprocess.check_output(command, cwd=folder, text=True)

    environment = folder / "environment"
    python = environment / "bin" / "python"
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    install = "install", "--no-deps", "--no-index", *folder.glob("*.whl")
    run(sys.executable, "-m", "pip", "--python", python, *install)
    # Borrow the dependencies. A folder added this way is not searched for the editable install.
    (site,) = environment.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert str(environment) in run(python, "-c", "import rarecast_models as m; print(m.__file__)")
    return environment


@pytest.fixture
def environment(request):
    return request.getfixturevalue("wheel") if request.param == "wheel" else Path(sys.prefix)


def commands(*pages):
    texts = "".join((ROOT / page).read_text() for page in pages)
    blocks = re.findall(r"```sh\n(.*?)```", texts, re.DOTALL)
    return "".join(block for block in blocks if not block.startswith(NOT_HERE))


def as_documented(folder, environment):
    """A server with its data and key where the manual looks for them."""
    (folder / ".venv").symlink_to(environment)
    program = [environment / "bin" / "rarecast"]
    return Server(folder, program=program, api_key=None, data_dir=folder / "rarecast-data")


def shell(server, folder, script):
    env = {k: v for k, v in server.env.items() if k != "RARECAST_DATA_DIR"}
    return subprocess.run(
        ["bash", "-c", STRICT + script.replace("localhost:8000", f"127.0.0.1:{server.port}")],
        cwd=folder,
        env=env | {"RARECAST_URL": server.url},
        capture_output=True,
        text=True,
        check=False,
    )


def test_the_built_wheel_runs_the_main_job(tmp_path, wheel):
    with Server(tmp_path, program=[wheel / "bin" / "rarecast"]) as server:
        quick_version(server, "installed")
        assert server.predict("installed", ROWS[0])["predictions"][0]["label"] == ROWS[0]["y"]
        assert "Sensitivity" in server.http.get("/models/installed/versions/1/report").text


@pytest.mark.parametrize(
    "environment", ["checkout", pytest.param("wheel", marks=pytest.mark.slow)], indirect=True
)
def test_the_readme_and_both_walk_throughs(tmp_path, environment):
    script = commands("README.md", "docs/fraud.md", "docs/thyroid.md")
    if environment == Path(sys.prefix):
        # `auto` with history takes minutes. The slow run from the wheel has it as it is written.
        script = script.replace("-F name=payments ", "-F name=payments -F method=none ")
    with as_documented(tmp_path, environment) as server:
        # The README has run the demo already.
        result = shell(server, tmp_path, script.replace("\nrarecast demo --save demo", ""))
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr
        command = ".venv/bin/rarecast train scores.csv --name x --target absent"
        refused = shell(server, tmp_path, command)
        assert (refused.returncode, "absent" in refused.stderr) == (1, True)
        listed = shell(server, tmp_path, ".venv/bin/rarecast models --json")
        assert '"latest_version": 3' in listed.stdout
    assert "Predicted hyperthyroid" in result.stdout
    assert '{"label":"fraud"' in result.stdout
    assert "cards, on 20,000 decisions" in result.stdout
    assert "Erased 1 decisions" in result.stdout
    assert "T1,hypothyroid," in result.stdout
    assert "screening-in-use:1 is screening:1" in result.stdout
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 20_001


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("sqlite3"), reason="sqlite3 is not installed")
@pytest.mark.parametrize("environment", ["checkout", "wheel"], indirect=True)
def test_the_reference_pages(tmp_path, environment):
    pages = "api", "evaluation", "decisions", "export", "monitoring", "operations"
    script = commands(*(f"docs/{page}.md" for page in pages))
    for written, meant in FILLED_IN.items():
        assert written in script
        script = script.replace(written, meant)
    with as_documented(tmp_path, environment) as server:
        key = (tmp_path / "rarecast-data" / "api-key").read_text().strip()
        with Server(tmp_path / "production", api_key=key) as production:
            script = script.replace("production:8000", f"127.0.0.1:{production.port}")
            result = shell(server, tmp_path, GIVEN + script)
            assert result.returncode == 0, result.stdout[-2000:] + result.stderr
            assert production.get("/models/fraud/versions/1")["method"] == "baboost"
    with Server(tmp_path / "restored", api_key=key, data_dir=tmp_path / "backup") as restored:
        assert {"cards", "fraud", "thyroid"} <= {m["name"] for m in restored.get("/models")}

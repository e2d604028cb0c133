"""The manual's shell commands work as they are written."""

import re
import subprocess
import sys
from pathlib import Path

from tests.servers import Server

ROOT = Path(__file__).parents[2]
# Any curl that is refused, and any job that does not succeed, stops the script.
STRICT = """set -euo pipefail
curl() { command curl -sS --fail-with-body --noproxy '*' "$@"; }
"""


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return "".join(block for block in blocks if not block.startswith("make "))


def test_the_readme_and_both_walk_throughs(tmp_path):
    (tmp_path / ".venv").symlink_to(sys.prefix)
    with Server(tmp_path, api_key=None, data_dir=tmp_path / "rarecast-data") as server:
        script = "".join(map(commands, ("README.md", "docs/fraud.md", "docs/thyroid.md")))
        # The README has run the demo already.
        script = script.replace("\nrarecast demo --save demo", "")
        script = STRICT + script.replace("localhost:8000", f"127.0.0.1:{server.port}")
        env = {k: v for k, v in server.env.items() if k != "RARECAST_DATA_DIR"} | {
            "RARECAST_URL": server.url
        }

        def shell(text):
            return subprocess.run(
                ["bash", "-c", text],
                cwd=tmp_path,
                env=env,
                capture_output=True,
                text=True,
                check=False,
            )

        result = shell(script)
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr
        refused = shell(".venv/bin/rarecast train scores.csv --name x --target absent")
        assert (refused.returncode, "absent" in refused.stderr) == (1, True)
        assert '"latest_version": 3' in shell(".venv/bin/rarecast models --json").stdout
    assert "Predicted hyperthyroid" in result.stdout
    assert '{"label":"fraud"' in result.stdout
    assert "cards, on 20,000 decisions" in result.stdout
    assert "Erased 1 decisions" in result.stdout
    assert "T1,hypothyroid," in result.stdout
    assert "screening-in-use:1 is screening:1" in result.stdout
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 20_001

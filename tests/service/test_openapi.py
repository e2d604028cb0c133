"""schemathesis makes requests from the OpenAPI document, and checks the answers against it."""

import subprocess
import sys
from pathlib import Path

from tests.servers import KEY, Server
from tests.service.calls import quick_version

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
CHECKS += ",response_schema_conformance"
# Real names now and then, so that it gets past the 404s.
SETTINGS = """
[dictionaries.names]
values = ["known"]
[dictionaries.numbers]
values = [1]
[parameters]
"path.name" = { dictionary = "names", probability = 0.6 }
"query.model" = { dictionary = "names", probability = 0.6 }
"path.number" = { dictionary = "numbers", probability = 0.6 }
"query.wait" = 0
"query.force" = false
"""


def test_no_server_error_and_no_answer_outside_the_schema(tmp_path, postgres):
    with Server(tmp_path, database_url=postgres.new_database()) as server:
        quick_version(server, "known")
        (tmp_path / "schemathesis.toml").write_text(SETTINGS)
        command = [
            Path(sys.executable).parent / "schemathesis",
            "run",
            f"{server.url}/openapi.json",
        ]
        command += ["--header", f"Authorization: Bearer {KEY}", "--checks", CHECKS, "--seed", "1"]
        # It would learn our own key's id from GET /keys, and revoke it.
        command += [
            "--exclude-operation-id",
            "revoke_key",
            "--phases",
            "examples,fuzzing",
            "--max-examples",
            "12",
        ]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout[-8000:] + result.stderr
        assert '"status":201' in server.log

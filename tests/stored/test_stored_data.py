"""What any released version stored still opens, and so does a backup."""

import io
import json
import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import joblib
import pytest

from rarecast_models import artifact
from rarecast_models.errors import InputError
from rarecast_models.model import Model
from tests.servers import Server, postgres_folder
from tests.service.calls import ROWS, quick_version

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))


def test_the_current_format_has_a_stored_folder():
    assert FOLDERS[-1].name == f"format-{artifact.FORMAT_VERSION}"


def assert_same_answer(found, stored):
    def contributions(answer):
        return {reason["feature"]: reason["contribution"] for reason in answer["reasons"]}

    assert all(found.get(field) == stored.get(field) for field in ("label", "id", "action"))
    assert found["probabilities"] == pytest.approx(stored["probabilities"], abs=1e-9)
    assert contributions(found) == pytest.approx(contributions(stored), abs=1e-6)


def as_far_as(found, stored):
    """Leave out the fields that have been added since."""
    if isinstance(stored, dict):
        return {field: as_far_as(found[field], value) for field, value in stored.items()}
    return found


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_data_folder_opens_whole(tmp_path, folder):
    expected = json.loads((folder / "expected.json").read_text())
    with tarfile.open(folder / "data.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with Server(tmp_path) as server:
        for name, scores in expected["scores"].items():
            answer = server.predict(name, expected["records"], explain=True)
            for found, stored in zip(answer["predictions"], scores, strict=True):
                assert_same_answer(found, stored)
            path, stored = f"/models/{name}/versions/1", expected["reports"][name]
            report = server.get(path)
            assert as_far_as(report, stored) == stored
            assert report["rule"]["threshold"] == report["decision"]["threshold"]
            bundle = server.http.get(f"{path}/export").content
            server.submit(bundle, f"/models/{name}-copy/import").raise_for_status()
            copied = server.predict(f"{name}-copy", expected["records"], explain=True)
            assert report["history"] or copied["predictions"] == answer["predictions"]
            assert server.http.get(f"{path}/report").status_code == 200
            assert server.get(f"/models/{name}/drift", hours=1e6)["rows"] == 2 * len(scores)
            changed = server.http.post(f"{path}/threshold", json={"goal": "f1"}).json()
            assert (changed["version"], changed["rows"]) == (2, stored["rows"])
        assert server.get(f"/datasets/{expected['dataset']}")["rows"] == 300
        assert server.get(f"/jobs/{expected['queued']}", wait=300)["status"] == "succeeded"
        entry = {"job": expected["comparison"], "entry": "c45"}
        assert server.http.post("/models/kept/versions", json=entry).status_code == 201


def test_a_model_file_of_a_newer_format_is_refused():
    file = io.BytesIO()
    joblib.dump({"format": artifact.FORMAT_VERSION + 1, "content": None}, file)
    with pytest.raises(InputError, match="Upgrade rarecast"):
        artifact.loads(file.getvalue(), Model)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_backup_of_a_running_service_restores(tmp_path, request, database):
    urls = [
        request.getfixturevalue("postgres").new_database() if database == "postgresql" else None
        for _ in "ab"
    ]
    restored = Server(tmp_path / "restored", "api", database_url=urls[1])
    restored.data_dir.mkdir()
    with Server(tmp_path / "original", database_url=urls[0]) as server:
        quick_version(server, "saved")
        scores = server.predict("saved", ROWS)
        if database == "sqlite":
            with closing(sqlite3.connect(server.data_dir / "rarecast.db")) as connection:
                connection.execute("VACUUM INTO ?", [str(restored.data_dir / "rarecast.db")])
        else:
            dump = subprocess.check_output(
                [postgres_folder() / "pg_dump", "--format=custom", urls[0]]
            )
            subprocess.run(
                [postgres_folder() / "pg_restore", "--dbname", urls[1]], input=dump, check=True
            )
        for kind in ("datasets", "models"):
            shutil.copytree(server.data_dir / kind, restored.data_dir / kind)
    with restored:
        assert restored.predict("saved", ROWS) == scores

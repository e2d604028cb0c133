from benchmarks import faults


def test_a_short_run_of_faults_on_sqlite(tmp_path):
    found = faults.run(tmp_path, sqlite=True, jobs=12, kills=4)
    assert found["jobs"] == {"succeeded": 12}

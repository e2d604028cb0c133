"""The Open Inference Protocol, through NVIDIA's own client."""

import numpy as np
import pytest
from tritonclient.http import (
    InferenceServerClient,
    InferenceServerException,
    InferInput,
    InferRequestedOutput,
)

from rarecast import synthetic
from tests.servers import KEY
from tests.service.calls import ROWS, quick_version

PATIENTS = synthetic.thyroid(25, seed=4)


def auth():
    # A new dictionary each time, since the client adds its own headers to it.
    return {"Authorization": f"Bearer {KEY}"}


@pytest.fixture
def client(server, thyroid):
    with InferenceServerClient(f"127.0.0.1:{server.port}") as connected:
        yield connected


def tensor(name, datatype, values, binary=True):
    array = np.array(values, dtype={"FP64": np.float64, "BYTES": object}[datatype])
    return InferInput(name, list(array.shape), datatype).set_data_from_numpy(
        array, binary_data=binary
    )


def assert_same(result, predictions):
    assert result.as_numpy("probabilities").tolist() == [
        list(p["probabilities"].values()) for p in predictions
    ]
    labels = [x.decode() if isinstance(x, bytes) else x for x in result.as_numpy("label")]
    assert labels == [p["label"] for p in predictions]


def test_health_and_metadata(server, client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert server.get("/v2/health/ready").items() >= {"live": True, "ready": True}.items()
    assert client.is_model_ready("thyroid", "1", headers=auth())
    assert not client.is_model_ready("absent", headers=auth())
    assert client.get_server_metadata(headers=auth())["extensions"] == ["binary_tensor_data"]


@pytest.mark.parametrize("binary", [True, False])
def test_a_tensor_per_feature_scores_as_predict_does(server, client, binary):
    # JSON has no NaN, so gaps travel only in binary tensors.
    patients = [p for p in PATIENTS if binary or None not in p.values()]
    inputs = [
        tensor(i["name"], i["datatype"], [p[i["name"]] for p in patients], binary)
        for i in client.get_model_metadata("thyroid", headers=auth())["inputs"]
    ]
    outputs = (
        None
        if binary
        else [InferRequestedOutput(n, binary_data=False) for n in ("label", "probabilities")]
    )
    result = client.infer("thyroid", inputs, outputs=outputs, request_id="r1", headers=auth())
    assert_same(result, server.predict("thyroid", patients)["predictions"])
    assert result.get_response().items() >= {"id": "r1", "model_version": "1"}.items()


def test_one_matrix_for_a_model_of_numbers(server, client):
    quick_version(server, "matrix")
    matrix = tensor("input-0", "FP64", [[row["a"], row["b"], row["noise"]] for row in ROWS])
    assert_same(
        client.infer("matrix", [matrix], "1", headers=auth()),
        server.predict("matrix", ROWS)["predictions"],
    )


@pytest.mark.parametrize(
    ("inputs", "says"),
    [
        ([tensor("age", "FP64", [40])], "lacks"),
        ([tensor("x", "FP64", [[1] * 6])], "one tensor per feature"),
        ([tensor("age", "FP64", [40]), tensor("T3", "FP64", [1, 2])], "the same shape"),
    ],
)
def test_errors_reach_the_client_in_words(client, inputs, says):
    with pytest.raises(InferenceServerException, match=says):
        client.infer("thyroid", inputs, headers=auth())

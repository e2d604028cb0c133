"""Real clients, slow and silent ones, and proxies."""

import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from tests.servers import KEY, Server, wait_until
from tests.service.calls import ROWS, TABLE, quick_version

JAVA = """
import java.net.URI;
import java.net.http.*;

public class Client {
    public static void main(String[] given) throws Exception {
        var client = HttpClient.newHttpClient();
        var request = HttpRequest.newBuilder(URI.create(given[0]))
            .header("Authorization", given[1]).header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(given[2])).build();
        for (int n = 0; n < 2; n++)
            System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""
FEW_FILES = ["sh", "-c", 'ulimit -n 400; exec "$@"', "sh", sys.executable, "-m", "rarecast"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"read_timeout_seconds": 1, "max_large_requests": 2}
    with Server(tmp_path_factory.mktemp("strict"), program=FEW_FILES, **settings) as running:
        quick_version(running, "m")
        yield running


def head(size, more=""):
    start = f"POST /predict?model=m HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
    return f"{start}{more}Content-Length: {size}\r\n\r\n".encode()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


def all_of(client):
    parts = []
    with suppress(ConnectionResetError):
        while part := client.recv(2**16):
            parts.append(part)
    return b"".join(parts)


def test_javas_default_client_posts(server, tmp_path):
    if not shutil.which("java"):
        pytest.skip("no JDK is installed (Debian: apt-get install default-jdk-headless)")
    (tmp_path / "Client.java").write_text(JAVA)
    given = [f"{server.url}/predict?model=m", f"Bearer {KEY}", json.dumps(ROWS[0])]
    lines = subprocess.check_output(["java", tmp_path / "Client.java", *given]).splitlines()
    assert list(map(json.loads, lines)) == [server.predict("m", ROWS[0])] * 2


def test_an_offer_of_http_2_with_the_body_in_the_same_packet(server):
    body = json.dumps(ROWS[0]).encode()
    offer = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"
    with connect(server) as client:
        last = head(len(body), "Connection: close\r\n")
        client.sendall(head(len(body), offer) + body + last + body)
        assert all_of(client).count(b'"predictions"') == 2


def test_half_sent_bodies_time_out_and_free_their_places(server):
    large = json.dumps(ROWS[0]) + " " * 9_000_000
    with connect(server) as first, connect(server) as second:
        for client in (first, second):
            client.sendall(head(20_000_000) + b"[")
        assert [b'"request_timeout"' in all_of(client) for client in (first, second)] == [True] * 2
    assert server.http.post("/predict?model=m", content=large).status_code != 429


@pytest.mark.parametrize("sent", [b"", b"POST /pre", b"GET /health HTTP/1.1\r\n\r\nGET /"])
def test_a_silent_connection_is_closed(server, sent):
    with connect(server) as client:
        client.sendall(sent[:-5])
        client.sendall(sent[-5:])
        assert all_of(client).count(b"200 OK") == sent.count(b"/health")


def test_waiting_for_a_job_is_no_silence(server):
    options = {"parameters": {"estimator": "forest", "n_estimators": 10_000}, "folds": 20}
    job = server.submit(TABLE, wait=3, name="slow", target="y", method="none", options=options)
    assert server.http.post(f"/jobs/{job.json()['id']}/cancel").json()["status"] == "cancelled"


def test_more_silent_connections_than_files_keep_nobody_out(tmp_path):
    settings = {"program": FEW_FILES, "read_timeout_seconds": 600}
    with Server(tmp_path, "api", **settings) as server, ExitStack() as silent:
        for _ in range(600):
            silent.enter_context(connect(server))
        assert wait_until(lambda: server.client(KEY).get("/health/ready").is_success)


PROXIED = {
    "X-Forwarded-Proto": "https",
    "X-Forwarded-Host": "bank.example",
    "X-Forwarded-Prefix": "/models",
}


def test_addresses_follow_a_trusted_proxy(server):
    client = server.client(KEY)
    client.headers.update(PROXIED)
    assert client.get("/jobs/").headers["location"] == "https://bank.example/models/jobs"
    assert client.get("/").headers["location"] == "/models/console/sign-in"
    assert client.get("/models/m").json()["name"] == "m"
    assert "/models/openapi.json" in client.get("/docs").text
    cookie = client.post("/console/sign-in", data={"key": KEY}).headers["set-cookie"]
    assert "Secure" in cookie
    path, signed_in = "/console/models/m/versions/1/try", {"Cookie": cookie.partition(";")[0]}
    page = client.get(path, headers=signed_in).text
    assert "https://bank.example/models/predict" in page
    links = re.findall(r'(?:href|src|action)="(/[^"]*)', page)
    assert len(links) > 5
    assert all(link.startswith("/models/") for link in links)


def test_an_untrusted_client_is_no_proxy(tmp_path):
    with Server(tmp_path, "api", trusted_proxies="10.0.0.0/8") as server:
        assert (
            server.http.get("/jobs/", headers=PROXIED).headers["location"] == f"{server.url}/jobs"
        )

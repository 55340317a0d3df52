"""Who may ask the server, and that many at once get right answers."""

import base64
import http.client
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from click.testing import CliRunner

from gatescope.cli import gatescope
from gatescope.components.workbench import below_root
from gatescope.core import InputError, Study
from support.client import Client
from support.dashboard import serving
from support.studies import write_study


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("root") / "study"
    write_study(folder, samples=4)
    study = Study.open(folder)
    study.distances()
    study.bandwidth()
    with serving(folder) as server:
        yield folder, server


def status(server, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(server.origin).netloc)
    try:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.parametrize("path", ["/", "/_dash-layout", "/assets/view.js", "/download/a/b.csv"])
def test_nothing_is_served_without_the_token(served, path):
    assert status(served[1], path) == status(served[1], path + "?token=guess") == 403


def test_host_and_origin_are_checked_even_with_the_token(served):
    server = served[1]
    cookie = Client(server).cookie
    assert status(server, "/", Cookie=cookie, Origin=server.origin) == 200
    assert status(server, "/", Cookie=cookie, Host="elsewhere.example") == 403
    for origin in ("http://elsewhere.example", "null", "http://127.0.0.1:1"):
        assert status(server, "/", Cookie=cookie, Origin=origin) == 403
    assert status(server, "/download/../../gatescope-store.json", Cookie=cookie) == 404


def test_it_listens_on_loopback_alone(served):
    connections = psutil.Process(served[1].process.pid).net_connections()
    assert {c.laddr.ip for c in connections if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_another_address_needs_the_token_and_a_taken_port_is_named(tmp_path):
    result = CliRunner().invoke(
        gatescope, ["serve", str(tmp_path), "--host", "0.0.0.0", "--no-token"]
    )
    assert result.exit_code == 2 and "token is needed" in result.stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = CliRunner().invoke(gatescope, ["serve", str(tmp_path), "--port", port])
    assert result.exit_code == 2 and port in result.stderr


def test_folders_open_below_the_root_only(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    (root / "link").symlink_to(tmp_path)
    assert below_root(root, "a/../b") == root / "b"
    for place in ("..", str(tmp_path), "link", "a/../../root2", "\0"):
        with pytest.raises(InputError, match="outside"):
            below_root(root, place)


def test_ten_browsers_at_once_each_get_their_own_answer(served):
    folder, server = served
    sigmas = sorted(set(Study.open(folder).bandwidth()["sigma"]))[10:20]
    asked = [(sigma, ["T", "B", "NK"][n % 3]) for n, sigma in enumerate(sigmas)]

    def heatmaps(view):
        client = Client(server)
        answers = [client.plot("distances/heatmap", sigma=view[0], gate=view[1]) for _ in range(3)]
        return [np.frombuffer(base64.b64decode(a["data"][0]["z"]["bdata"]), "<f4") for a in answers]

    with ThreadPoolExecutor(10) as pool:
        found = list(pool.map(heatmaps, asked))
    for (sigma, gate), matrices in zip(asked, found, strict=True):
        table = Study.open(folder, sigma=sigma).distances()
        expected = table[table["population"] == gate]["distance"]
        for matrix in matrices:
            assert np.allclose(matrix.reshape(4, 4)[~np.eye(4, dtype=bool)], expected, atol=1e-6)

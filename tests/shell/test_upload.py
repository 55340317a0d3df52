import io
import os
import tracemalloc
from pathlib import Path

import pytest
from flask import Flask

from gatescope.components.setup.upload import MOST_UPLOAD_BYTES, install_upload, receive
from gatescope.components.shell.guard import install_guard
from gatescope.components.shell.server import MOST_REQUEST_BYTES
from gatescope.components.workbench import Workbench
from gatescope.core.cohort.loading.folder import Request
from gatescope.core.errors import InputError
from support.studies import write_sample

FCS = b"FCS3.1    " + b"58".rjust(8) * 6 + b"events"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root" / "study").mkdir(parents=True)
    return tmp_path / "root"


@pytest.fixture
def client(root, queue):
    server = Flask(__name__)
    install_upload(server, Workbench(Request(root / "study", root / "results"), root, queue))
    install_guard(server, token="secret", host="127.0.0.1", scripts=[])
    client = server.test_client()
    client.get("/?token=secret")
    return client


def put(client, name, content=FCS, folder=".", **more):
    query = {"folder": folder, "name": name}
    return client.put("/upload", query_string=query, data=content, **more)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["new/day 1/Zoë #2 100%.fcs", "060909.001", "samples.CSV"])
def test_a_file_arrives_whole_under_its_name(client, root, name):
    assert put(client, name, folder="study").status_code == 201
    assert files(root / "study") == {root / "study" / name: FCS}


@pytest.mark.parametrize(
    ("folder", "name", "content"),
    [
        *((".", name, FCS) for name in ("../a.fcs", "/a.fcs", "..\\a.fcs", "C:a.fcs", "", "a/")),
        *((".", name, FCS) for name in ("nul.fcs", "a\0.fcs", "a" * 300 + ".fcs", ".a.fcs")),
        *((folder, "a.fcs", FCS) for folder in ("..", "way out", ".hidden", "results/cache")),
        (".", "way out/a.fcs", FCS),
        (".", "dangling.fcs", FCS),
        (".", "notes.docx", b"text"),
        (".", "gatescope.toml", b'workspace = "../../other.wsp"'),
    ],
)
def test_a_name_or_kind_that_is_not_allowed_leaves_no_file(client, root, folder, name, content):
    (root / "way out").symlink_to(root.parent)
    (root / "dangling.fcs").symlink_to(root.parent / "a.fcs")
    before = files(root.parent)
    assert put(client, name, content, folder).json["refused"]
    assert files(root.parent) == before


def test_the_size_is_refused_before_anything_is_sent(client):
    def refusal(size):
        return client.get("/upload", query_string={"name": "a.fcs", "size": size}).json

    assert refusal(10) == {}
    assert "larger than 4 GB" in refusal(MOST_UPLOAD_BYTES + 1)["refused"]
    assert MOST_UPLOAD_BYTES < MOST_REQUEST_BYTES


def test_the_guard_covers_the_route(client, root):
    assert put(client, "study/a.fcs", headers={"Origin": "http://localhost:1"}).status_code == 403
    assert put(client.application.test_client(), "study/a.fcs").status_code == 403
    assert files(root / "study") == {}


@pytest.mark.parametrize("links", [True, False])
def test_a_file_is_never_replaced_even_if_it_appears_meanwhile(client, root, monkeypatch, links):
    def no_links(*_):
        raise PermissionError

    if not links:
        monkeypatch.setattr(Path, "hardlink_to", no_links)
    put(client, "study/a.fcs", b"first")
    assert "there already" in put(client, "study/a.fcs").json["refused"]
    with pytest.raises(InputError, match="there already"):
        receive(io.BytesIO(FCS), root / "study" / "a.fcs", len(FCS))
    assert files(root / "study") == {root / "study" / "a.fcs": b"first"}


def test_a_cut_off_upload_or_a_full_disk_leaves_nothing(client, root, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    cut = put(client, "study/a.fcs", environ_overrides={"CONTENT_LENGTH": "1000"})
    assert "did not arrive whole" in cut.json["refused"]
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in put(client, "study/a.fcs").json["refused"]
    assert files(root / "study") == {}


def test_memory_does_not_grow_with_the_file(client, root):
    size, source = 32 << 20, root / "source"
    source.write_bytes(bytes(size))
    with source.open("rb") as stream:
        tracemalloc.start()
        put(client, "study/a.fcs", None, input_stream=stream)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert (root / "study" / "a.fcs").stat().st_size == size and peak < size / 4


def test_a_new_folder_must_be_new(client):
    def refusal(name):
        return client.get("/upload", query_string={"name": name, "size": 1, "new": 1}).json

    assert "study is there already" in refusal("study/a.fcs")["refused"]
    assert refusal("other/a.fcs") == {}


def test_a_good_copy_replaces_a_cut_or_damaged_file_but_no_other(client, root):
    for name, value in (("good", 1), ("other", 2)):
        write_sample(root / f"{name}.fcs", [[value, 2, 3]] * 50 * value)
    good, other = ((root / f"{name}.fcs").read_bytes() for name in ("good", "other"))
    target, damaged = root / "study" / "a.fcs", good[:60] + bytes(len(good) - 60)
    for bad in (good[:-100], damaged):
        target.write_bytes(bad)
        assert put(client, "study/a.fcs", good).status_code == 201
        assert target.read_bytes() == good
    assert "there already" in put(client, "study/a.fcs", other).json["refused"]
    assert sorted(files(root / "study").values()) == sorted([good, damaged])

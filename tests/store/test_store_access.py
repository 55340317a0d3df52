"""Stores that are damaged, or that this user may not write."""

import errno
import os
import platform
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gatescope.core import InputError, Study
from gatescope.core.store.cache import Entry
from gatescope.core.store.location import is_writable, open_store
from support.studies import notes_of, write_study

NOBODY = 65534


@pytest.mark.parametrize("change", [0x01, 0x08, 0xFF])
def test_no_changed_byte_of_a_result_crashes_or_gives_other_values(tmp_path, change):
    entry, values = Entry(tmp_path / "one.result"), np.arange(9000.0).reshape(90, 100)
    entry.save({"values": values, "name": "S1"})
    sound = entry.path.read_bytes()
    refused = 0
    for at in [*range(256), *range(len(sound) - 512, len(sound))]:
        entry.path.write_bytes(sound[:at] + bytes([sound[at] ^ change]) + sound[at + 1 :])
        found = entry.load()
        if found is None:
            refused += 1
            assert not entry.exists()
        else:
            assert found["name"] == "S1" and np.array_equal(found["values"], values)
    assert refused > 256


def refuse_new_files(monkeypatch, folder, error):
    touch = Path.touch

    def guarded(path, **options):
        if path.parent == folder:
            raise error
        touch(path, **options)

    monkeypatch.setattr(Path, "touch", guarded)


def test_a_folder_that_windows_wrongly_calls_writable_gets_a_store_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    assert is_writable(tmp_path) and not list(tmp_path.iterdir())
    refuse_new_files(monkeypatch, tmp_path, PermissionError(errno.EACCES, "Access is denied"))
    assert os.access(tmp_path, os.W_OK)
    assert not open_store(tmp_path).folder.is_relative_to(tmp_path)


def test_a_full_disk_does_not_swap_the_store(tmp_path, monkeypatch):
    before = open_store(tmp_path)
    refuse_new_files(monkeypatch, tmp_path, OSError(errno.ENOSPC, "No space left on device"))
    assert open_store(tmp_path) == before


@pytest.fixture
def shared(monkeypatch):
    """A study that everybody may write, which its first user has opened."""
    top = Path(tempfile.mkdtemp())
    write_study(top / "study")
    counts = Study.open(top / "study").gates()
    for folder in (top, top / "study"):
        folder.chmod(0o777)
    monkeypatch.setenv("GATESCOPE_HOME", str(top / "home"))
    yield top / "study", counts
    shutil.rmtree(top)


@contextmanager
def second_user(store, rights):
    """The store's folders give us only these rights, as digits of a mode, from the top down."""
    folders = [store, *(path for path in store.rglob("*") if path.is_dir())]
    root = os.geteuid() == 0  # Root has every right, so it becomes somebody else.
    for folder in reversed(folders):
        digit = rights[folder != store]
        folder.chmod(0o700 + digit if root else digit << 6)
    os.seteuid(NOBODY if root else os.geteuid())
    try:
        yield
    finally:
        os.seteuid(os.getuid())
        for folder in folders:
            folder.chmod(0o700)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("rights", [(0, 0), (5, 5), (7, 5)], ids=str)
def test_a_second_user_works_in_a_store_of_their_own_and_is_told(shared, rights):
    folder, counts = shared
    with second_user(folder / ".gatescope", rights):
        study = Study.open(folder)
        pd.testing.assert_frame_equal(study.gates(), counts)
        assert "another user's" in notes_of(study, "warning")
    assert "another user's" not in notes_of(Study.open(folder), "warning")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_another_users_store_is_refused_when_it_is_asked_for(shared):
    store = shared[0] / ".gatescope"
    with second_user(store, (0, 0)), pytest.raises(InputError, match="Permission denied"):
        Study.open(shared[0], store=store).gates()

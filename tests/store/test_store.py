"""What is recomputed and what is not."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

from gatescope.core import InputError, Study, gpus
from gatescope.core.embedding import bandwidth
from gatescope.core.formats.fcs import FcsData
from support.studies import draw, notes_of, write_labels, write_sample, write_study


@pytest.fixture
def reads(monkeypatch):
    """The names of the files whose events were read."""
    names, read = set(), FcsData.read

    def spy(source, start, stop):
        names.add(source.path.name)
        return read(source, start, stop)

    monkeypatch.setattr(FcsData, "read", spy)
    return names


def analyse(folder, **options):
    study = Study.open(folder, **options)
    return study.gates(medians=True), study.bandwidth(), study.distances()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_second_start_and_another_grid_bandwidth_read_no_event(tmp_path, reads):
    write_study(tmp_path)
    first = analyse(tmp_path)
    assert len(reads) == 3
    reads.clear()
    for expected, found in zip(first, analyse(tmp_path), strict=True):
        pd.testing.assert_frame_equal(expected, found)
    analyse(tmp_path, sigma=0.5)
    assert not reads


def test_one_more_sample_leaves_the_other_lots_of_the_pooled_curve_standing(tmp_path, monkeypatch):
    folder = tmp_path / "study"
    write_study(folder, samples=6, events=200)
    monkeypatch.setattr(bandwidth, "_LOT_SAMPLES", 1)
    later = [path.rename(tmp_path / path.name) for path in folder.glob("S6.*")]
    Study.open(folder).bandwidth()
    lots = set(folder.glob(".gatescope/cache/*/*.sums/*"))
    for path in later:
        path.rename(folder / path.name)
    in_lots = Study.open(folder).bandwidth()
    assert len(lots) > 2 and len(set(folder.glob(".gatescope/cache/*/*.sums/*")) - lots) == 1
    monkeypatch.undo()
    whole = Study.open(folder, store=tmp_path / "one lot").bandwidth()
    pd.testing.assert_frame_equal(in_lots, whole, rtol=1e-9)


def test_one_more_sample_or_a_changed_gate_reads_only_that_sample(tmp_path, reads):
    truth = write_study(tmp_path)
    before = analyse(tmp_path, sigma=0.25)[2]
    reads.clear()
    events, labels = draw(9)
    write_sample(tmp_path / "S4.fcs", events * 1.5)
    write_labels(tmp_path / "S4.labels.csv", labels)
    after = analyse(tmp_path, sigma=0.25)[2].query("sample != 'S4' and other != 'S4'")
    assert reads == {"S4.fcs"}
    assert np.allclose(after["distance"], before["distance"], atol=1e-9)
    reads.clear()
    write_labels(tmp_path / "S2.labels.csv", truth["S2"][1][::-1])
    analyse(tmp_path)
    assert reads == {"S2.fcs"}


def test_an_open_study_notices_a_changed_or_removed_file(tmp_path):
    events, labels = write_study(tmp_path)["S1"]
    study = Study.open(tmp_path)
    study.gates(medians=True)
    status = (tmp_path / "S1.fcs").stat()
    write_sample(tmp_path / "S1.fcs", events + 1)
    if os.name == "posix":  # as a copy that keeps the size and the date
        os.utime(tmp_path / "S1.fcs", ns=(status.st_atime_ns, status.st_mtime_ns))
    (tmp_path / "S3.fcs").unlink()
    table = study.gates(medians=True).set_index(["sample", "population"])
    assert table.loc[("S1", "T"), "median CD3"] == pytest.approx(
        np.median(events[labels == "T", 0]) + 1
    )
    assert study.samples == ["S1", "S2"]


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped", "deleted"])
def test_a_damaged_cache_is_rebuilt(tmp_path, damage):
    write_study(tmp_path)
    expected = analyse(tmp_path)
    for path in (tmp_path / ".gatescope" / "cache").rglob("*.result"):
        content = bytearray(path.read_bytes())
        content[200::97] = bytes(len(content[200::97]))
        path.write_bytes({"cut": path.read_bytes()[:-40], "flipped": content}.get(damage, b""))
    if damage == "deleted":
        shutil.rmtree(tmp_path / ".gatescope" / "cache")
    for one, other in zip(expected, analyse(tmp_path), strict=True):
        pd.testing.assert_frame_equal(one, other)


def test_with_a_store_or_a_read_only_folder_nothing_is_written_beside_the_data(tmp_path):
    folder = tmp_path / "study"
    write_study(folder)
    before = contents(folder)
    analyse(folder, store=tmp_path / "store")
    assert "scaling" in (tmp_path / "store" / "gatescope.toml").read_text()
    folder.chmod(0o555)
    analyse(folder)
    folder.chmod(0o755)
    assert contents(folder) == before


def test_a_sample_that_was_out_of_reach_is_tried_again_at_the_next_start(tmp_path, monkeypatch):
    write_study(tmp_path)
    read = FcsData.read

    def blink(source, start, stop):
        if source.path.name == "S2.fcs":
            raise InputError(source.path, "cannot be opened", "Try again.") from OSError()
        return read(source, start, stop)

    with monkeypatch.context() as patch:
        patch.setattr(FcsData, "read", blink)
        assert Study.open(tmp_path).samples == ["S1", "S3"]
    assert Study.open(tmp_path).samples == ["S1", "S2", "S3"]


def test_a_newer_store_is_refused_untouched(tmp_path):
    write_study(tmp_path)
    analyse(tmp_path)
    (tmp_path / ".gatescope" / "gatescope-store.json").write_text('{"format": 2}')
    before = contents(tmp_path)
    with pytest.raises(InputError, match="newer gatescope"):
        analyse(tmp_path)
    assert contents(tmp_path) == before


def test_a_note_about_a_device_does_not_outlive_it(tmp_path, monkeypatch, reads):
    def warnings(device):
        study = Study.open(tmp_path, device=device)
        study.distances()
        return notes_of(study, "warning")

    write_study(tmp_path)
    monkeypatch.setattr(gpus, "FEWEST_GPU_EVENTS", 0)
    monkeypatch.setattr(gpus, "visible_gpu", lambda: "T4")
    monkeypatch.setattr(gpus, "missing_software", lambda: "Install torch.")
    assert "Install torch." in warnings("auto") and "Install torch." in warnings("auto")
    reads.clear()
    assert "T4" not in warnings("cpu")
    monkeypatch.setattr(gpus, "missing_software", lambda: None)
    assert "T4" not in warnings("auto") and not reads

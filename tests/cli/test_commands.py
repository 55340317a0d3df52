import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gatescope.cli import gatescope
from gatescope.core import Study
from support.studies import draw, write_labels, write_sample, write_study

COLUMNS = {
    "gates": "sample,population,count,stored_count,percent_of_parent,percent_of_total",
    "bandwidth": "sample,sigma,delta_min,lambda_min",
    "distances": "population,sample,other,distance",
    "check": "sample,population,score,flagged,marker,reason",
    "verdicts": "sample,population,verdict",
    "shifts": "marker,samples,effect,p_value,explained_by",
    "quantify": "sample,population,estimate,low,high",
    "evaluate --method rffm": "method,mean_absolute_error",
    "tree --sample S7": "node,parent,events,label,population,estimate,observed",
}


def run(*arguments):
    return CliRunner().invoke(gatescope, list(map(str, arguments)), catch_exceptions=False)


def table_of(*arguments):
    result = run(*arguments, "--format", "csv")
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return folder, write_study(folder, samples=6, ungated=1)


@pytest.mark.parametrize("command", COLUMNS)
def test_each_command_prints_its_columns_in_every_format(study, command):
    arguments = [*command.split(), study[0]]
    table = table_of(*arguments)
    assert ",".join(table.columns).startswith(COLUMNS[command])
    assert len(json.loads(run(*arguments, "--format", "json").stdout)) == len(table)
    assert run(*arguments).stdout.split()[0] == table.columns[0]


def test_quantify_finds_the_hidden_proportions(study):
    folder, truth = study
    table = table_of("quantify", folder, "--hide", "s1.fcs").set_index(["sample", "population"])
    for gate in ("T", "B", "NK", "ungated"):
        assert table.loc[("S1", gate), "estimate"] == pytest.approx(
            np.mean(truth["S1"][1] == gate), abs=0.02
        )


def test_inspect_describes_each_channel(study):
    folder, truth = study
    table = table_of("inspect", folder / "S1.fcs")
    assert ",".join(table.columns).startswith("channel,marker,events,min,median,max")
    assert table["marker"].tolist() == ["CD3", "CD19", "CD56"] and set(table["events"]) == {600}
    assert np.allclose(
        table[["min", "median", "max"]].T, np.percentile(truth["S1"][0], [0, 50, 100], axis=0)
    )


@pytest.mark.parametrize("command", ["gates", "inspect", "serve"])
def test_refused_input_gives_status_2_and_one_message(tmp_path, command):
    result = run(command, tmp_path / "absent")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "absent" in result.stderr and result.stderr.count("\n") == 1


def test_a_skipped_sample_is_reported_and_strict_refuses_it(tmp_path):
    write_study(tmp_path)
    (tmp_path / "broken.fcs").write_bytes(b"FCS3.1")
    for _ in range(2):  # also when everything comes from the cache
        result = run("gates", tmp_path, "--format", "csv")
        assert result.exit_code == 0 and "broken" not in result.stdout
        assert result.stderr.startswith("Skipped") and "broken.fcs" in result.stderr
    result = run("gates", tmp_path, "--strict")
    assert (result.exit_code, result.stdout) == (2, "") and "broken.fcs" in result.stderr


def test_a_name_cannot_become_a_formula(tmp_path):
    write_study(tmp_path, samples=1, events=4)
    write_labels(tmp_path / "S1.labels.csv", ["=1+1", "@x", "-CD4", "CD4-"])
    assert set(table_of("gates", tmp_path)["population"]) == {"'=1+1", "'@x", "'-CD4", "CD4-"}
    write_labels(tmp_path / "S1.labels.csv", ["=1+1", "@x"] * 30)
    write_sample(tmp_path / "S1.fcs", draw(0, 60)[0])
    for kind in ("labels", "embeddings"):
        run("export", tmp_path, "--to", kind, "--output", tmp_path / kind)
    texts = [path.read_text(encoding="utf-8") for path in tmp_path.glob("*/*.csv")]
    assert sum("'=1+1" in text for text in texts) == sum("=1+1" in text for text in texts) == 3
    (tmp_path / "labels" / "S1.labels.csv").replace(tmp_path / "S1.labels.csv")
    assert Study.open(tmp_path).populations == ["=1+1", "@x"]


def test_the_demo_goes_through_its_workspace(tmp_path):
    assert run("demo", tmp_path, "--samples", 2, "--events", 500, "--seed", 1).exit_code == 0
    (tmp_path / "truth.json").unlink()
    table = table_of("gates", tmp_path)
    assert table["sample"].nunique() == 2 and table["count"].equals(table["stored_count"])
    assert "simulated" in run("gates", tmp_path).stderr

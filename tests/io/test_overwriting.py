"""A fit or a checkpoint takes the place of another fit, and of nothing else."""

import zipfile

import pytest

import retinue

EDGES = "reader,writer\nann,bob\nbob,cy\ncy,ann\n"
QUICK = "--topics", 2, "--chains", 1, "--sweeps", 2


@pytest.mark.parametrize("name", ["out", "out.checkpoint"])
def test_the_command_refuses_before_it_reads(name, command, tmp_path):
    (tmp_path / name).write_text(EDGES)
    status, _, said = command("fit", tmp_path / "absent.csv", "-o", tmp_path / "out")
    assert status == 2
    assert f"{name} exists and is not a retinue fit" in said
    assert (tmp_path / name).read_text() == EDGES


@pytest.mark.parametrize("settings", [{}, {"num_topics": "auto"}, {"model": "plsa"}])
def test_a_checkpoint_spares_another_kind_of_zip_file(settings, planted, tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("sheet.xml", EDGES)
    with pytest.raises(retinue.InputError, match="not a retinue fit"):
        retinue.fit(planted.graph, checkpoint=tmp_path / "book.xlsx", **settings)


def test_an_empty_file_and_a_fit_are_replaced_even_if_cut_short(command, tmp_path):
    edges, output = tmp_path / "edges.csv", tmp_path / "out.fit"
    edges.write_text(EDGES)
    for seed, kept in enumerate([0, None, 100]):
        output.write_bytes(output.read_bytes()[:kept] if seed else b"")
        assert command("fit", edges, "-o", output, *QUICK, "--seed", seed)[0] == 0
        assert retinue.load(output).settings["seed"] == seed

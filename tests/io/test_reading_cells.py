"""Splitting text into cells and numbering them, in blocks of any size."""

import csv
import io
from unittest.mock import patch

import pandas as pd
import pytest
from edge_files import PLAIN, pairs, read, stream
from hypothesis import example, given, settings
from hypothesis import strategies as st

from retinue.data.corpus import Intake
from retinue.errors import InputError
from retinue.io import batches, delimited
from retinue.io.document_sources import Named, open_documents
from retinue.io.edges import read_edges
from retinue.io.options import Options


def test_numbers_and_text_in_different_blocks_are_the_same_ids(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1)
    edges = [("7", "7"), ("007", "70000"), ("x", "7"), ("7", "99999999999")]
    assert pairs(read("\n".join(map(",".join, edges)))) == sorted(edges)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(*[st.text("a7é ,;\t\"'#:", max_size=4).map("x{}y".format)] * 2), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([1, 40, 10**6]),
)
def test_what_the_csv_module_writes_is_read_back(edges, separator, end, quoting, block):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerows([("reader", "writer"), *edges])
    with patch.object(delimited, "_BLOCK_BYTES", block):
        assert pairs(read(text.getvalue(), keep_repeats=True, split=False)) == sorted(edges)


@settings(max_examples=120)
@given(st.text('ab1,\t \n\n"#:', max_size=25), st.sampled_from([",", "\t", " ", "::"]))
@example("\t", "\t")
def test_the_quick_and_the_careful_splitter_agree_on_any_text(body, separator):
    def outcome():
        try:
            graph = read(f"reader{separator}writer\n{body}", separator=separator)
        except InputError as error:
            return str(error)
        return pairs(graph), graph.reading

    quickly = outcome()
    with patch.object(delimited.Delimited, "_split_quickly", return_value=None):
        assert outcome() == quickly


@settings(max_examples=120)
@given(st.binary(max_size=20) | st.text('ab1,;\t \n\n"#%:', max_size=25))
def test_any_bytes_give_a_graph_or_a_message(content):
    try:
        graph = read(content)
    except InputError:
        return
    assert 0 < graph.num_edges <= graph.reading.rows


def test_tab_separated_text_may_hold_stray_quotes():
    edges = [('"Odd" Al', '12" mix'), ('"unclosed', "bob"), ("zoë", "x")]
    assert pairs(read("reader\twriter\n" + "\n".join(map("\t".join, edges)))) == edges


@pytest.mark.parametrize("block", [1, 10**7])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_documents_keep_their_text(separator, block, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block)
    texts = ['One, "two";\tthree\n\n# not a comment\nfour', "", "word " * 40_000 + "end", "'=1"]
    frame = pd.DataFrame({"abstract": texts, "year": 1999, "paper": ["007", "7", "b", "c"]})
    for source in (frame, stream(frame.to_csv(sep=separator, index=False))):
        documents = open_documents(source, Named(None, None, Intake()), Options())
        assert (list(documents.ids), list(documents.content)) == (["007", "7", "b", "c"], texts)


IDS = st.text("a0é19", min_size=1, max_size=3) | st.integers(0, 2**40).map(str) | st.just("7")


@settings(max_examples=40)
@given(
    st.lists(st.tuples(IDS, IDS), min_size=1, max_size=30), st.integers(1, 40), st.integers(1, 4)
)
def test_batches_of_any_size_give_the_same_graph(edges, size, samples):
    text = "".join(f"{reader},{writer}\n" for reader, writer in [("reader", "writer"), *edges])
    with (
        patch.object(delimited, "_BLOCK_BYTES", 12),
        patch.multiple(batches, _BATCH_BYTES=size, _SAMPLES=samples),
    ):
        assert pairs(read(text, keep_repeats=True)) == sorted(edges)


def test_a_temporary_folder_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with pytest.raises(InputError, match="TMPDIR"):
        read_edges(stream(PLAIN), low_memory=True)

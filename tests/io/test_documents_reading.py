"""Reading documents and links."""

import gzip
import io
import json

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import retinue
from retinue import InputError, read_documents
from retinue.data.corpus import Corpus

TEXTS = {"007": "The cat, the CAT and a dog", "NA": "dog café", "b": "", "c#": "fish"}
LINKS = [("007", "NA"), ("NA", "b")]
FRAME = pd.DataFrame({"id": list(TEXTS), "text": list(TEXTS.values())})
WORDS = ["café", "cat", "dog", "fish"]
COUNTS = np.array([[0, 2, 1, 0], [1, 0, 1, 0], [0, 0, 0, 0], [0, 0, 0, 1]])


@pytest.fixture(scope="module")
def corpus():
    return read_documents(FRAME, LINKS)


def text(content):
    return io.StringIO(content)


def test_text_becomes_counts_and_ids_stay_text(corpus):
    assert (list(corpus.ids), list(corpus.vocabulary)) == (list(TEXTS), WORDS)
    assert (corpus.counts.toarray() == COUNTS).all()
    assert corpus.link_frame().to_numpy().tolist() == [list(link) for link in LINKS]


@pytest.mark.parametrize(
    "source",
    [
        TEXTS,
        pd.Series(TEXTS),
        list(TEXTS.items()),
        FRAME[::-1][["text", "id"]],
        FRAME.replace("", None),
        pl.DataFrame(FRAME.to_dict("list")),
        FRAME.to_csv().encode(),
        FRAME.to_csv(index=False, sep=";", lineterminator="\r\n").encode("cp1252"),
        FRAME.to_csv(index=False, sep="\t", header=False).encode("utf-16"),
        gzip.compress(FRAME.to_csv(index=False, header=["paper_id", "Abstract"]).encode()),
        FRAME.replace("dog café", "dog\n# cafe\u0301").to_csv(index=False).encode(),
    ],
    ids=lambda source: type(source).__name__,
)
def test_every_source_gives_the_same_corpus(source, corpus):
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    assert read_documents(source, LINKS) == corpus


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, np.array])
def test_every_matrix_gives_the_same_corpus(form, corpus):
    links = sparse.csr_array(([1, 1], ([3, 2], [2, 1])), (4, 4))
    matrix = form(COUNTS[::-1, ::-1].astype(float))
    assert read_documents(matrix, links, ids=list(TEXTS)[::-1], vocabulary=WORDS[::-1]) == corpus


def test_a_folder_gives_ids_and_labels(tmp_path):
    (tmp_path / "pets").mkdir()
    for name, content in {"pets/a.txt": "cat", "b.1.md": "", "c.png": "x", ".hidden": "x"}.items():
        (tmp_path / name).write_text(content)
    corpus = read_documents(tmp_path, [("pets/a.txt", "b.1"), ("b.1.md", "pets/a")])
    assert (list(corpus.ids), list(corpus.labels)) == (["b.1", "pets/a"], ["", "pets"])
    assert (corpus.num_links, corpus.intake.other_files) == (2, 1)


def test_what_is_set_aside_is_counted():
    links = [*LINKS, LINKS[0], ("b", "b"), ("b", "ghost"), ("ghost", "ghost")]
    corpus = read_documents(pd.concat([FRAME, FRAME[:1]]), links, min_documents=2)
    expected = {
        "documents": 4,
        "links": 2,
        "empty_documents": 2,
        "unlinked_documents": 1,
        "self_links": 1,
        "unknown_links": 2,
        "rare_words": 3,
        "repeated_documents": 1,
    }
    assert corpus.summary().items() >= expected.items()
    for phrase in ("1 repeated edge", "1 self-link", "2 links with an unknown id, such as 'ghost'"):
        assert phrase in corpus.describe()


@pytest.mark.parametrize("links", [None, [], "source,target\n", nx.empty_graph(list(TEXTS))])
def test_there_may_be_no_links(links):
    assert read_documents(FRAME, text(links) if isinstance(links, str) else links).num_links == 0


def test_columns_labels_and_words_can_be_chosen():
    table = "key,title,body,Class,year\n1,Red fox,the den,x,1990\n2,Blue owl,a nest,,1991\n"
    assert list(read_documents(text(table)).labels) == ["x", ""]
    corpus = read_documents(text(table), columns="key,title,body", labels=5, stop_words=["Red"])
    assert list(corpus.vocabulary) == ["blue", "den", "fox", "nest", "owl", "the"]
    assert list(corpus.labels) == ["1990", "1991"]


@pytest.mark.parametrize("form", [dict, pd.Series])
def test_labels_by_id_follow_their_documents(form):
    labels = form({"c#": "sea", "other": "air", "007": "land"})
    assert list(read_documents(FRAME, labels=labels).labels) == ["land", "", "", "sea"]


@pytest.mark.parametrize("value", [0.37, -1, np.nan, np.inf, 2.0**31])
def test_a_cell_that_is_no_count_is_named(value):
    matrix = COUNTS.astype(float)
    matrix[3, 1] = value
    with pytest.raises(InputError, match="Row 3, column 1"):
        read_documents(matrix)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("id,text\na,cat\na,dog\n", {}, "'a' occurs more than once"),
        ("1\tx\tsome cat\n2\ty\tsome dog\n", {}, "columns=.1, 3"),
        ("a fat cat\t1\na thin dog\t2\n", {}, "`columns"),
        ('id\ttext\n1\t"a cat\n2\ta dog"\n', {}, "quotes=False"),
        ("id,label\n1,x\n2,y\n", {}, "`columns"),
        ("id,text\n", {}, "empty"),
        ([], {}, "no documents"),
        (FRAME, {"links": [("x", "y")]}, "No link .* joins two documents"),
        (FRAME, {"links": "x\ny\n"}, "link_options.*separator"),
        (FRAME, {"links": sparse.eye_array(3)}, "shape"),
        (FRAME, {"labels": ["x"]}, "1 labels"),
        (FRAME, {"stop_words": "klingon"}, "stop_words"),
        (FRAME, {"token_pattern": "("}, "token_pattern"),
        (FRAME, {"keep_repeats": True}, "`keep_repeats` does not apply"),
        (COUNTS, {"vocabulary": list("abca")}, "'a' occurs more than once"),
    ],
)
def test_mistakes_are_named(source, options, message):
    if isinstance(options.get("links"), str):
        options = {"links": text(options["links"])}
    with pytest.raises(InputError, match=message):
        read_documents(text(source) if isinstance(source, str) else source, **options)


@pytest.mark.parametrize(
    "table",
    [
        "id,text\n1,cat\n2,dog\n",
        "label,doc,abstract\nx,1,cat\nx,2,dog\n",
        "1\tx\tthe cat sat on the mat\n2\tx\tthe dog sat on the log\n",
        FRAME,
    ],
)
def test_documents_are_never_read_as_edges(table):
    with pytest.raises(InputError, match="table of documents"):
        retinue.fit(text(table) if isinstance(table, str) else table)


def test_edges_with_prose_are_still_edges():
    assert retinue.read_edges(text("user,item,review\n1,x,a very good thing to own\n")).num_edges
    songs = "1\tthe long and winding road\n1\twith a little help from my friends\n"
    assert retinue.read_edges(text(songs)).num_edges == 2


def test_inspect_describes_documents(command, tmp_path):
    FRAME.to_csv(tmp_path / "d.csv", index=False)
    (tmp_path / "l.csv").write_text("NA;007\nb;007\n")
    assert "4 documents (1 empty, 4 unlinked" in command("inspect", tmp_path / "d.csv")[1]
    options = ["--links", tmp_path / "l.csv", "--no-links-header", "--stop-words", "none", "--json"]
    summary = json.loads(command("inspect", tmp_path / "d.csv", *options)[1])
    assert (summary["links"], summary["words"]) == (2, 6)


@settings(max_examples=25)
@given(st.lists(st.lists(st.sampled_from(WORDS)), min_size=2, max_size=8), st.data())
def test_tokens_survive_reading_saving_and_splitting(documents, data):
    codes = st.integers(0, len(documents) - 1)
    links = data.draw(st.lists(st.tuples(codes, codes)))
    corpus = read_documents([" ".join(words) for words in documents], links)
    assert corpus.lengths.tolist() == list(map(len, documents))
    assert set(zip(*corpus.links.nonzero(), strict=True)) == {(a, b) for a, b in links if a != b}
    assert sum(part.num_tokens for part in corpus.split(0.5)) == corpus.num_tokens
    if corpus.num_tokens:
        assert Corpus.from_arrays(corpus.to_arrays()) == corpus
        assert corpus.to_graph().num_edges == corpus.num_tokens


@pytest.mark.parametrize("words", ["भारत एक विशाल देश है", "বাংলা ভাষা", "كَتَبَ الوَلَدُ"])
def test_combining_marks_belong_to_their_words(words):
    assert set(read_documents([words]).vocabulary) == set(words.split())


@settings(max_examples=50)
@given(st.text("ab1_ -'"))
def test_marks_change_nothing_for_ascii(words):
    assert read_documents([words]) == read_documents([words], token_pattern=r"\b[a-z]\w+")


def test_a_series_of_labels_is_matched_by_its_index():
    frame = pd.DataFrame({"id": [2, 0, 1], "text": ["cat", "dog", "owl"], "kind": list("zyx")})
    mixed, by_id = frame["kind"].sort_values(), frame.set_index("id")["kind"]
    for source, labels, expected in [
        (frame["text"], mixed, "zyx"),
        (frame["text"].tolist(), mixed, "zyx"),
        (frame["text"][::-1], frame["kind"], "xyz"),
        (frame, frame["kind"], "zyx"),  # the row numbers are ids too, but of other documents
        (frame, mixed, "zyx"),
        (frame, by_id.sort_index(), "zyx"),
    ]:
        assert "".join(read_documents(source, labels=labels).labels) == expected


def test_a_title_is_part_of_the_text():
    corpus = read_documents(text("id,title,abstract,label\n1,Cats,,x\n2,Dogs,dogs bark,y\n"))
    assert (corpus.lengths.tolist(), list(corpus.labels)) == ([1, 3], ["x", "y"])


PLAIN = pd.DataFrame({"text": ["cats purr, sleep", "dogs bark"], "label": ["x", "y"]})


@pytest.mark.parametrize(
    ("source", "options", "ids"),
    [
        (PLAIN, {}, [0, 1]),
        (PLAIN.set_axis(pd.Index(["a", "b"], name="id")), {}, ["a", "b"]),
        (PLAIN.set_axis(pd.Index(["a", "b"], name="pid")), {}, ["a", "b"]),
        (PLAIN.set_axis([5, 7]).to_csv(), {}, ["5", "7"]),
        (PLAIN.to_csv(index=False), {}, [0, 1]),
        (PLAIN[["label", "text"]].to_csv(index=False), {}, [0, 1]),
        (PLAIN[["text"]].to_csv(index=False), {}, [0, 1]),
        ("cats purr and sleep\ndogs bark\n", {}, [0, 1]),
        ("text\ncats purr, sleep\ndogs bark\n", {}, [0, 1]),
        ("cats purr, sleep\ndogs, bark\n", {"columns": "1", "separator": "tab"}, [0, 1]),
    ],
)
def test_documents_need_no_column_of_ids(source, options, ids):
    corpus = read_documents(text(source) if isinstance(source, str) else source, **options)
    assert (list(corpus.ids), corpus.lengths.tolist()) == (ids, [3, 2])


def test_one_link_between_known_ids_is_no_header():
    assert read_documents({"p1": "cat", "p3": "dog"}, text("p1\tp3\n")).num_links == 1

"""Files mean what they say: values, directions, missing ids, lists and containers."""

import gzip
import io
import json
import sys
import tarfile
import uuid
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from edge_files import EDGES, pairs, read, stream
from scipy import sparse

from retinue import InputError, read_documents, read_edges, topical_hits, topical_pagerank
from retinue.io.files import zstd

RATED = [(1, 11, 4.0), (1, 12, 0.0), (2, 11, 1.5), (2, 13, -2.0)]
FRAME = pd.DataFrame(RATED, columns=["user", "item", "rating"])
CSV = b"user,item\nu,x\nu,y\nv,x\n"


def texts(graph):
    return [(str(reader), str(writer)) for reader, writer in pairs(graph)]


def weighted():
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(RATED)
    return graph


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, data in files.items():
            (member := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def parquet(frame):
    pl.DataFrame(frame).write_parquet(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    "source",
    [
        FRAME,
        FRAME.to_dict("records"),
        weighted(),
        weighted().edges(data=True),
        sparse.coo_array((FRAME.rating, (FRAME.user, FRAME.item))),
        FRAME.to_csv(),
        FRAME.to_csv(sep=";", decimal=",", index=False).replace("-", "\u2212"),
        FRAME.to_json(orient="records", lines=True),
        FRAME.to_json(orient="records", indent=1),
        parquet(FRAME.to_dict("list")),
        "# Trust\n# FromNodeId\tToNodeId\tSign\n"
        + FRAME.to_csv(sep="\t", header=False, index=False),
        "\n".join(nx.generate_edgelist(weighted())),
        "\n".join(nx.generate_pajek(weighted())),
        "%MatrixMarket matrix coordinate real general\n2 13 4\n"
        + FRAME.to_csv(sep=" ", header=False, index=False),
    ],
    ids=lambda source: ascii(source)[:20],
)
def test_low_values_are_set_aside_from_every_kind_of_source(source):
    def graph(**options):
        return (read if isinstance(source, str | bytes) else read_edges)(source, **options)

    assert (texts(graph()), graph().reading.low) == ([("1", "11"), ("2", "11")], 2)
    assert "2 rows with a value of 0 or less" in str(graph().reading)
    assert texts(graph(min_value=4)) == [("1", "11")]
    assert (graph(min_value=0).num_edges, graph(values=False).num_edges) == (3, 4)


@pytest.mark.parametrize(
    "cells", [("1", "0"), ("True", "False"), ("yes", "no"), ("+", "-"), ("", "-1")]
)
def test_a_click_may_be_a_truth_and_an_empty_value_is_an_edge(cells):
    assert pairs(read("user,item,clicked\nu,x,{}\nu,y,{}\n".format(*cells))) == [("u", "x")]


@pytest.mark.parametrize(
    "content",
    [
        "u,x,1\nv,z,1\n" * 600 + "u,y,0\n",
        "user,item,label\nu,x,1\nv,x,1\nu,y,0\n",
        "user,item,clicked,bought\nu,x,1,1\nv,x,1,1\nu,y,0,1\n",
    ],
    ids=["no header", "a vague name", "two names"],
)
def test_a_low_value_in_a_doubtful_column_is_asked_about(content):
    with pytest.raises(InputError, match=r"holds 0.*`values=False`"):
        read(content)
    assert (read(content, values=3).num_edges, read(content, values=False).num_edges) == (2, 3)


def test_unused_numbers_are_named_and_ids_or_times_are_not_values():
    graph = read("user,item,hour,rating_id,click_time\nu,x,0,0,0\nu,y,5,1,7\nv,x,9,2,8\n")
    assert pairs(graph) == EDGES
    assert "Left unused the numbers in column hour (" in str(graph.reading)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("user,item,rating\nu,x,1\nu,y,(2)\n", {}, r"line 3: .*'\(2\)'.*`values=False`"),
        ("user,item,rating\nu,x,0\n", {}, "too low"),
        ("user,item\nu,x\n", {"min_value": 3}, "Give `values`"),
        ("user,item\nu,x\n", {"values": "item"}, "holds ids"),
        ("from,to\n1.23457E+17,5\n12,5\n", {}, "spreadsheet has rounded"),
        ("u\tlikes\tv\nu\tsees\tw\nv\tlikes\tw\n", {}, "cannot tell which columns"),
        ("did,rkey,subject\na,k1,b\na,k2,c\nb,k3,c\n", {}, "cannot tell which columns"),
        ("".join(f"{n // 20},{n % 3 + 1},{n}\n" for n in range(60)), {}, "column 3 could hold ids"),
        ("".join(f"{n // 20},k{n},{n % 17}\n" for n in range(60)), {}, "column 3 could hold ids"),
        (zipped({"ratings.csv": CSV, "movies.csv": CSV}), {}, "movies.csv, ratings.csv"),
        (zipped({"part-0": CSV, "part-1": b"item,user\nx,w\n"}), {}, "different headers"),
        ('{"user": 1, "item": 2}\n{"user": 1,\n', {}, "JSON is damaged"),
        ("*Vertices 2\n*Matrix\n0 1\n1 0\n", {}, "line 3: only arcs and edges"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_what_cannot_be_read_rightly_is_refused_with_its_cause(content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


@pytest.mark.parametrize(
    "content",
    [
        "Source,Target,Type,Weight\n1,2,Undirected,3\n3,2,undirected,1\n3,3,Undirected,1\n",
        "source,target,directed\n1,2,False\n3,2,False\n3,3,False\n",
        "% sym unweighted\n1 2\n3 2\n3 3\n",
        "# Undirected graph: a.txt\n# FromNodeId\tToNodeId\n1\t2\n3\t2\n3\t3\n",
        "%MatrixMarket matrix coordinate pattern symmetric\n3 3 3\n1 2\n3 2\n3 3\n",
        "*Vertices 3\n*Edges\n1 2\n3 2\n3 3\n",
    ],
    ids=lambda content: content[:9],
)
def test_a_file_that_says_it_is_undirected_goes_both_ways(content):
    listed = [(1, 2), (3, 2), (3, 3)]
    graph = read(content, keep_repeats=True)
    assert graph == read_edges([*listed, (2, 1), (2, 3)]) == read_edges(listed, undirected=True)
    assert "both ways" in str(graph.reading)
    assert read(content, undirected=False) == read_edges(listed)


def test_only_the_undirected_rows_of_a_mixed_graph_go_both_ways():
    graph = read("Source,Target,Type\na,b,Undirected\na,c,Directed\n")
    assert pairs(graph) == [("a", "b"), ("a", "c"), ("b", "a")]


@pytest.mark.parametrize(
    "header", ["user,followed_by", "user,FollowedBy", "paper,cited_by", "source,referenced_by"]
)
def test_followed_by_and_its_kin_turn_the_edge_round(header):
    assert pairs(read(f"{header}\nx,u\ny,u\nx,v\n")) == EDGES


@pytest.mark.parametrize(
    "content",
    [
        ":START_ID,role,:END_ID,:TYPE\nu,Cook,x,IN\nu,Pilot,y,IN\nv,Judge,x,IN\n",
        "| follower | followee |\n|:--|---:|\n| u | x |\n| u | y |\n| v | x |\n",
        '"from" "to"\n"1" "u" "x"\n"2" "u" "y"\n"3" "v" "x"\n',
        "User-ID;ISBN;Book-Rating\nu;x;5\nu;y;1\nv;x;2\n",
        "user,likes\nu,x\nu,y\nv,x\n",
        '{"user": "u", "item": ["x", "y"]}\n{"user": "v", "item": ["x"]}\n',
        zstd.compress(CSV),
        zipped({"data/edges.txt": CSV, "__MACOSX/._edges.txt": b"\0"}),
        zipped({"edges.csv.gz": gzip.compress(CSV), "README.txt": b"About it."}),
        tarred({"./part-0": b"u,x\nu,y", "./part-1": b"v,x\n", "./_SUCCESS": b""}),
    ],
    ids=lambda content: ascii(content[:4]),  # further on, an archive holds the time of its making
)
def test_more_forms_need_no_options(content):
    assert pairs(read(content)) == EDGES


def test_a_folder_of_parquet_parts_keeps_the_column_in_its_paths(tmp_path, command):
    for user, items in (("u", ["x", "y"]), ("v", ["x"])):
        (tmp_path / f"user={user}").mkdir()
        name = f"user={user}/part-0-{uuid.UUID(int=7**40 * len(items))}.snappy.parquet"
        (tmp_path / name).write_bytes(parquet({"item": items}))
    assert pairs(read_edges(tmp_path)) == EDGES
    assert json.loads(command("inspect", tmp_path, "--json")[1])["edges"] == 3


def test_comments_that_networkx_writes_are_no_readers():
    content = "#make.py --out a\n# GMT Mon\n# \nu x y\nv x\nx\n"
    assert pairs(read(content, format="adjacency")) == EDGES


def test_lda_c_is_edges_or_counts():
    content = "2 0:1 4:2\n1 4:3\n"
    assert pairs(read(content)) == [("1", "0"), ("1", "4"), ("2", "4")]
    assert read(content, keep_repeats=True).num_edges == 6
    assert read_documents(stream(content)).counts.toarray().tolist() == [[1, 2], [0, 3]]


@pytest.mark.parametrize(
    ("content", "writers", "incomplete"),
    [
        ('"","from","to"\n"1","u","x"\n"2","u",NA\n"3","v","NA"\n', ["NA", "x"], 1),
        ('"from" "to"\n"u" "x"\n"u" NA\n"v" "NA"\n', ["NA", "x"], 1),
        ("from,to\nu,x\nu,NA\n", ["NA", "x"], 0),
        ("from,to\n1,5\n1,NA\n2,6\n", ["5", "6"], 1),
        ("from\tto\nu\tx\nu\t\\N\nv\tNULL\nv\t#N/A\n", ["x"], 3),
    ],
)
def test_missing_ids_as_r_and_databases_write_them(content, writers, incomplete):
    graph = read(content)
    assert (list(graph.writers), graph.reading.incomplete) == (writers, incomplete)


@pytest.mark.parametrize(
    "cells", [("x;y", "x"), ("x|y", "x"), ("x, y", "x"), ("['x', 'y']", "['x']")]
)
def test_the_advice_on_lists_in_a_cell_works(cells, tmp_path, command):
    (path := tmp_path / "e.tsv").write_text("user\titem\nu\t{}\nv\t{}\n".format(*cells))
    mark = command("inspect", path)[2].split("--split ")[1].split()[0].strip("'")
    assert pairs(read_edges(path, split=mark)) == EDGES
    assert read_edges(path, split=False).num_edges == 2


def test_binary_ids_are_spelt_and_odd_unused_columns_are_left_alone():
    key = uuid.UUID(int=7**45)
    columns = {"user": [key.bytes, b"\xff"], "item": [b"a", b"b"]}
    odd = {"when": pl.Series([2**31 - 1] * 2).cast(pl.Date), "blob": [b"\xff"] * 2, "n": [[1], []]}
    expected = sorted([(str(key), "a"), ("0xff", "b")])
    assert pairs(read(parquet(columns | odd))) == pairs(read_edges(columns)) == expected
    assert key in read_edges(columns).readers


def test_a_column_of_references_gives_the_links():
    table = "DOI,Abstract,References,Citations\na,Red cats,b;c,2\nb,Old dogs,,1\nc,Owls,a;z,0\n"
    corpus = read_documents(stream(table))
    assert corpus.link_frame().to_numpy().tolist() == [["a", "b"], ["a", "c"], ["c", "a"]]
    assert corpus.intake.unknown_links == 1


def test_labels_that_look_alike_are_named():
    assert "'PETS' and 'pets'" in read_documents(["a", "b"], labels=["pets", "PETS"]).describe()


def test_a_long_text_does_not_hide_the_separator():
    corpus = read_documents(stream("text\tid\n" + "cats purr " * 50_000 + "\ta\n"))
    assert (list(corpus.ids), corpus.num_tokens) == (["a"], 100_000)


def test_inner_quotes_are_read_as_the_csv_module_reads_them():
    table = '"id","venue","text"\n"a","On "Big Cats"","cats purr"\n"b","Dogs","dogs\nbark"\n'
    assert read_documents(stream(table)).lengths.tolist() == [2, 2]


def test_contractions_leave_no_scraps():
    corpus = read_documents(["I don't think we've won; they\u2019ll say it isn\u2019t Ann's"])
    assert list(corpus.vocabulary) == ["ann", "say", "think", "won"]


def test_chinese_keeps_words_of_one_character_and_must_be_segmented():
    assert read_documents(["我 的 猫 喜欢 吃 鱼"]).num_words == 6
    with pytest.raises(InputError, match="segmenting"):
        read_documents(["我的猫喜欢吃鱼。它每天睡觉"])
    assert read_documents(["我的猫喜欢吃鱼"], token_pattern=r"\w").num_words == 7


def test_matrix_market_holds_counts_of_words():
    market = "%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 2\n1 2 1\n2 3 3\n"
    assert read_documents(stream(market)).counts.toarray().tolist() == [[2, 1, 0], [0, 0, 3]]


def test_decoding_does_not_depend_on_what_is_installed(monkeypatch):
    for name in ("charset_normalizer", "chardet", "bs4"):
        monkeypatch.setitem(sys.modules, name, None)
    graph = read("user,item\nzoë,thé\n".encode("cp1252"))
    assert (pairs(graph), graph.reading.encoding) == ([("zoë", "thé")], "windows-1252")


@pytest.mark.parametrize("rank", [topical_pagerank, topical_hits])
def test_rankings_use_the_weights_of_pairs_and_refuse_negative_ones(rank):
    theta, links = (
        np.array([[1, 1], [1, 3], [2, 1]]),
        [(0, 1, 100), (0, 2, 1), (1, 2, 0), (2, 0, 5)],
    )
    expected = rank(np.array([[0, 100, 1], [0, 0, 0], [5, 0, 0]]), theta).scores
    for form in (links, pd.DataFrame(links, columns=["from", "to", "w"])):
        np.testing.assert_allclose(rank(form, theta).scores, expected)
    with pytest.raises(InputError, match="from 0 to 1 has weight -1"):
        rank([(0, 1, -1), (0, 2, 1)], theta)

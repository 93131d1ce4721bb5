"""Reading the files and objects that people have, and refusing what is ambiguous."""

import argparse
import bz2
import csv
import gzip
import io
import json
import lzma
import re
import sys
from unittest.mock import patch

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import xlsxwriter
from hypothesis import example, given, settings
from hypothesis import strategies as st

from retinue.data import delimited
from retinue.data.edges import inspect, read_edges
from retinue.data.options import add_reading_options, reading_options
from retinue.data.table import Fields, read_table
from retinue.models.errors import InputError

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)
NAMES = [("ann", "bob"), ("bob", "zoë"), ("zoë", "ann")]
NUMBERS = [("1", "2"), ("2", "3"), ("3", "1")]
PLAIN = "reader,writer\nann,bob\nbob,zoë\nzoë,ann\n"
DOCUMENTS = Fields(("id", "text"), synonyms=(("id paper", "abstract"),), free_text=("text",))


def pairs(graph):
    return sorted(zip(graph.readers[graph.reader], graph.writers[graph.writer], strict=True))


def stream(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def read(content, **options):
    return read_edges(stream(content), **options)


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.replace(",", sep) for sep in (",", "\t", ";", " ", "   ", "::", "|", ", ")),
        *(PLAIN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", " \n", "\n  \n,\n")),
        *(PLAIN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(pack(PLAIN.encode()) for pack in (gzip.compress, bz2.compress, lzma.compress)),
        *(
            title + PLAIN
            for title in (
                "Who follows whom\n",
                "Follows,\n,\n",
                "Exported by,me\nOn,Monday\n\n",
                "sep=,\n",
                "# a comment, with a comma\n% another\n",
            )
        ),
        PLAIN.strip(),
        PLAIN + PLAIN,
        PLAIN.replace("zoë,", "zoe\u0308,"),
        PLAIN.replace("bob\n", "bob\n# later\n"),
        f"```csv\n{PLAIN}```\n",
        re.sub(r"\w+", r'"\g<0>"', PLAIN),
        re.sub(r"\w+", r'"\g<0>"', PLAIN).replace(",", " "),
        "ann,bob\nbob,zoë\nzoë,ann\n",
        "ann;bob;1,5\nbob;zoë;2,0\nzoë;ann;3,1\n",
        "ann,bob,NA\nbob,zoë,2\nzoë,ann,3\n",
        "ann bob {'a': 1, 'b': 2}\nbob zoë {'a': 1, 'b': 2}\nzoë ann {'a': 1, 'b': 2}\n",
        "hero,rival,fights\nann,bob,1\nbob,zoë,2\nzoë,ann,3\n",
        ",hero,rival\n0,ann,bob\n1,bob,zoë\n2,zoë,ann\n",
        "Weight,Target,Source\n1,bob,ann\n2,zoë,bob\n3,ann,zoë\n",
        "user_id,follower_id\nbob,ann\nzoë,bob\nann,zoë\n",
        "source,userId,itemId\nweb,ann,bob\nweb,bob,zoë\napp,zoë,ann\n",
        "#source\ttarget\nann\tbob\nbob\tzoë\nzoë\tann\n",
    ],
    ids=lambda content: ascii(content[:30]),
)
def test_ordinary_files_need_no_options(content):
    assert pairs(read(content)) == NAMES


@pytest.mark.parametrize(
    "content",
    [
        "1,2\n2,3\n3,1",
        "left,right\n1,2\n2,3\n3,1",
        "V1,V2\n1,2\n2,3\n3,1",
        "# Directed graph\n# Nodes: 3 Edges: 3\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n3\t1\n",
        "#made by a script\n1 2\n2 3\n3 1\n",
        "% asym posweighted\n% 3 3 3\n1 2  0.5\n2 3  1.5\n3 1  2\n",
        "1 2\t5\n2 3\t5\n3 1\t5\n",
        "   1    2\n   2    3 \n   3    1\n",
        "1::2::5::999\n2::3::4::999\n3::1::1::999\n",
        "%%MatrixMarket matrix coordinate real general\n%\n3 3 4\n1 2 1\n2 3 .5\n3 1 2\n1 1 0\n",
    ],
)
def test_numeric_files_need_no_options(content):
    assert pairs(read(content)) == NUMBERS


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_ids_stay_text(separator):
    ids = ["#jax", "007", "7", "NA", "null", "1e5", "-1", "+7", "c#", "18446744073709551615", "7.0"]
    edges = list(zip(ids, ids[::-1], strict=True))
    assert pairs(read("\n".join(map(separator.join, edges)))) == sorted(edges)


@pytest.mark.parametrize("first", [("@ann", "@bob"), ("user_1", "tea"), ("ann", "https://a.org")])
def test_a_first_edge_whose_ids_occur_nowhere_else_is_kept(first):
    edges = [first, ("user_2", "milk")]
    assert pairs(read("\n".join(map(",".join, edges)))) == sorted(edges)


ROWS = "u,x\nu,y\nv,x\n"
EDGES = [("u", "x"), ("u", "y"), ("v", "x")]


@pytest.mark.parametrize(
    "content",
    [
        *(pd.DataFrame(EDGES).to_csv(index=index) for index in (True, False)),
        *(
            f"{header}\n{ROWS}"
            for header in (
                *(
                    "movie,genre",
                    "fan,star",
                    "user,movie_title",
                    "paper,reference",
                    "Column1,Column2",
                ),
                *("Kunde,Artikel", "shopper_id,sku_id", "users,repos"),
            )
        ),
        *(
            f"{header}\nx,u\ny,u\nx,v\n"
            for header in (
                *("cited_paper_id,citing_paper_id", "followed_user_id,follower_user_id"),
                "followed_user_id,following_user_id",
                *("repo_id,user_id", "user,followers", "dest_airport,source_airport"),
            )
        ),
        "user_id,user_name,followed_user_id,followed_user_name\nu,U,x,X\nu,U,y,Y\nv,V,x,X\n",
        "user_id,sku,product_colour\nu,x,red\nu,y,red\nv,x,red\n",
    ],
    ids=lambda content: ascii(content[:36]),
)
def test_a_header_is_recognised_and_gives_the_direction(content):
    assert pairs(read(content)) == EDGES


@pytest.mark.parametrize(
    "content",
    [
        "alice,bob\ncarol,dave",
        "ann,book\nbob,tea",
        "ann,nasa\nbob,user1\nbob,user2\ncy,user1\ncy,r2d2\ndi,user7",
        "0,1\n1,2",
        "7,1,5\n7,2,3",
    ],
)
def test_a_small_file_with_no_header_keeps_every_row(content):
    assert pairs(read(content)) == sorted(tuple(row.split(",")[:2]) for row in content.split())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pd.DataFrame(EDGES).to_csv(header=False), "counts the rows. Pass --columns 2,3"),
        ("0,1\n5,6\n5,7\n", "--header or --no-header"),
        ("al,nasa\nbo,user1\nbo,user2\ncy,user1\ncy,r2d2\ndi,user7", "--header or --no-header"),
        ("user_id,username,repo\n7,u,x\n7,u,y\n9,v,x\n", "just one .* --columns"),
        ("transaction_id,shopper,sku\nt1,u,x\nt2,u,y\nt3,v,x\n", "just one .* --columns"),
        ("repo,language,user_id\nx,c,u\nx,go,v\ny,c,v\n", "later column .* --columns"),
        ("1700000000,u,x\n1700000060,u,y\n", "dates. Pass --columns 2,3"),
        ("u1 -> u7\nu2 -> u7\n", "always holds '->'. Pass --columns 1,3"),
        ("alice follows bob\nbob follows carol\n", "--columns 1,3"),
        ("2009-05-04T23:08:57Z\tu\tx\n2009-05-05T01:00:00Z\tu\ty\n", "dates. Pass --columns 2,3"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_doubtful_header_or_column_is_asked_about(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_edge_that_looks_like_the_header_of_pandas_is_kept():
    assert pairs(read(pd.DataFrame([(0, 1), (2, 1)]).to_csv())) == [("0", "1"), ("2", "1")]


def test_known_ids_settle_the_header():
    graph = read_edges([*EDGES, ("w", "book")])
    known = (graph.readers, graph.writers)
    assert pairs(read("hero,rival\n" + ROWS, known=known)) == EDGES
    assert pairs(read("new,book\nv,x\n", known=known)) == [("new", "book"), ("v", "x")]


def test_preferred_columns_yield_to_chosen_ones_and_may_be_absent():
    content, prefer = "rival,hero\nx,u\n", ("hero", "rival")
    assert pairs(read(content, prefer=prefer)) == [("u", "x")]
    assert pairs(read(content, prefer=prefer, columns=[1, 2])) == [("x", "u")]
    assert pairs(read(PLAIN, prefer=prefer)) == NAMES


def test_a_named_index_is_a_column_unless_the_frame_is_a_pivot():
    frame = pd.DataFrame(EDGES, columns=["user", "item"]).assign(shop=["p", "q", "q"])
    assert pairs(read_edges(frame.set_index("user"))) == EDGES
    ratings = frame.assign(stars=4).pivot(index="user", columns="item", values="stars")
    for pivot in (pd.crosstab(frame.user, frame.item), ratings):
        with pytest.raises(InputError, match="format='matrix'"):
            read_edges(pivot)
        assert pairs(read_edges(pivot, format="matrix")) == EDGES


@pytest.mark.parametrize("header", ["", "slug\tstory\n"])
def test_prose_shows_whether_documents_have_a_header(header):
    table = read_table(stream(header + "a\tcats purr a lot\nb\tdogs bark at night\n"), DOCUMENTS)
    assert table.text("id") == ["a", "b"]


def test_half_a_sentence_is_not_taken_for_an_id():
    with pytest.raises(InputError, match="--no-header"):
        read_table(stream("cats purr, and they sleep\ndogs bark, and they run\n"), DOCUMENTS)


def test_numbers_and_text_in_different_blocks_are_the_same_ids(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1)
    edges = [("7", "7"), ("007", "70000"), ("x", "7"), ("7", "99999999999")]
    assert pairs(read("\n".join(map(",".join, edges)))) == sorted(edges)


@quick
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
        assert pairs(read(text.getvalue(), keep_repeats=True)) == sorted(edges)


@settings(quick, max_examples=120)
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


@settings(quick, max_examples=120)
@given(st.binary(max_size=20) | st.text('ab1,;\t \n\n"#%:', max_size=25))
def test_any_bytes_give_a_graph_or_a_message(content):
    try:
        graph = read(content)
    except InputError:
        return
    assert 0 < graph.num_edges <= graph.reading.rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n \n# only a comment\n", "empty"),
        ("reader,writer\n", "empty"),
        ("ann\nbob\n", "one column"),
        ("name\nAnn Lee\nBob Ray\n", "one column"),
        ("reader,writer\nann,\nbob,\n", "lacks an id"),
        ("hero,rival\nann,bob\nbob,ann\n", "line 1: .* --header or --no-header"),
        ("a;b,c\nd;e,f\n", "line 2: .* --separator"),
        ("1,2\n3,4\nsource,target\n5,6\n", "line 3: .* --skip 2"),
        ("reader,writer\nann,bob\nLee, Ann,bob\n", "line 3: more cells"),
        ("1 2 3 4\n2 3\n3 1\n", "line 1: .* --format adjacency"),
        ("1,2\n" * 1500 + "1,2,3,4,5\n", "line 1501: .* --columns"),
        ('reader,writer\nann,bob\n"ann,bob\nbob,ann\n', "line 3: .* --no-quotes"),
        ('reader,writer\n"ann,bob\nbob",ann\n', "line 2: .* --no-quotes"),
        (",a,b,c\na,0,1,1\nb,1,0,0\nc,0,1,0\n", "as in a matrix"),
        ("user,rating\nann,5\n", "cannot tell which columns .* --columns"),
        ("id,hero,rival\n1,ann,bob\n", "cannot tell which columns .* --columns"),
        ('% a net\n*Vertices 2\n1 "a"\n2 "b"\n*Arcs\n1 2\n', "line 2: .* Pajek"),
        ("2 0:1 4:2\n2 3:1 4:1\n", "line 1: .* LDA-C"),
        ('{"source": 1, "target": 2}\n', "JSON"),
        ("graph [\n  node [\n", "GML"),
        (PLAIN.encode("utf-16-le"), "--encoding"),
        (b"\x81\x8d,\x90\n", "--encoding"),
        (gzip.compress(PLAIN.encode())[:-9], "cut short"),
        (b"PAR1\x15 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "workbook"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 4\n1 2 1\n", "Matrix Market"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_bad_or_ambiguous_file_is_named_with_the_remedy(tmp_path, content, message):
    path = tmp_path / "edges.csv"
    path.write_bytes(stream(content).read())
    with pytest.raises(InputError, match=message) as caught:
        read_edges(path)
    assert str(path) in str(caught.value)


@pytest.mark.parametrize(
    ("content", "arguments", "expected"),
    [
        ("hero,rival\na,b\n", "--header", [("a", "b")]),
        ("user,item\na,b\n", "--no-header", [("a", "b"), ("user", "item")]),
        ("Title\nx,y,z\na,b,c\n", "--columns Z,x", [("c", "a")]),
        ("1,2,3\n4,5\n", "--columns 2,1", [("2", "1"), ("5", "4")]),
        ("9,9\n1,2\n", "--skip 1", [("1", "2")]),
        ("1;2,3\n", "--separator semicolon", [("1", "2,3")]),
        ("1->2\n", "--separator=->", [("1", "2")]),
        ('"1,2\n', "--no-quotes --no-header", [('"1', "2")]),
        ("1,峨\n".encode("shift_jis"), "--encoding shift_jis", [("1", "峨")]),
        ("1,2\n1,2\n", "--keep-repeats", [("1", "2")] * 2),
        ("1,2\n1,3\n2,3\n2,3\n", "--min-follows 2", [("1", "2"), ("1", "3")]),
        ("a: b c\nb\nc: a\n", "--format adjacency", [("a", "b"), ("a", "c"), ("c", "a")]),
        (
            'tea ,"a, b"\n\noat milk\n',
            "--format baskets",
            [("1", "a, b"), ("1", "tea"), ("3", "oat milk")],
        ),
    ],
)
def test_options_from_the_command_line(content, arguments, expected):
    parser = argparse.ArgumentParser()
    add_reading_options(parser)
    options = reading_options(parser.parse_args(arguments.split()))
    assert pairs(read(content, **options)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "reader,wirter"}, "no column 'wirter'.*'writer'"),
        ({"columns": [0, 1]}, "from 1 to 2"),
        ({"columns": [1, 1]}, "2 different columns"),
        ({"format": "pajek"}, "--format"),
        ({"separator": ""}, "--separator"),
        ({"encoding": "klingon"}, "klingon"),
        ({"encoding": "ascii"}, "Cannot decode"),
        ({"skip": -1}, "--skip"),
        ({"min_follows": 5}, "Lower --min-follows"),
    ],
)
def test_an_impossible_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        read(PLAIN, **options)


def test_paths_and_standard_input(tmp_path, monkeypatch):
    (tmp_path / "e[1].csv").write_bytes(PLAIN.encode())
    (tmp_path / "e1.csv").write_text("1,2\n")
    assert pairs(read_edges(str(tmp_path / "e[1].csv"))) == NAMES
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream(gzip.compress(PLAIN.encode()))))
    assert pairs(read_edges("-")) == pairs(read_edges(io.StringIO(PLAIN))) == NAMES
    for path in (tmp_path / "missing.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_edges(path)


def test_tab_separated_text_may_hold_stray_quotes():
    edges = [('"Odd" Al', '12" mix'), ('"unclosed', "bob"), ("zoë", "x")]
    assert pairs(read("reader\twriter\n" + "\n".join(map("\t".join, edges)))) == edges


def test_inspect_accounts_for_every_line():
    summary = inspect(stream("Title\n\nfrom;to;n\na;a;1\na; b;2\n\na;b;3\nc;;4\n# end\nB;b;1\n"))
    found = json.loads(json.dumps(summary.to_dict()))
    expected = {"rows": 5, "edges": 3, "readers": 2, "writers": 2, "same_id_pairs": 1, "tidied": 1}
    expected |= {"repeated": 1, "skipped": 4, "incomplete": 1, "separator": ";", "header": True}
    expected |= {"columns": ["from", "to"], "lookalikes": [["B", "b"]]}
    assert {key: found[key] for key in expected} == expected
    for phrase in ("semicolons", "from and to out of 3", "line 8", "1 repeated edge", "'b' (2)"):
        assert phrase in str(summary)


def test_parquet_keeps_large_integers_exact(tmp_path):
    frame = pl.DataFrame({"time": [1.5], "item": ["a"], "user": np.array([2**64 - 1], np.uint64)})
    frame.write_parquet(tmp_path / "edges")
    assert pairs(read_edges(tmp_path / "edges")) == [(str(2**64 - 1), "a")]


def test_excel(tmp_path, monkeypatch):
    path = tmp_path / "edges.xlsx"
    sheets = {"blank": [], "a": [["Title"], [], ["from", "to"], [7, "007"]], "b": NUMBERS}
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 1, row)
    assert pairs(read_edges(path)) == [("7", "007")]
    assert "sheet 'a'" in str(read_edges(path).reading)
    assert pairs(read_edges(path, sheet="b")) == NUMBERS
    with pytest.raises(InputError, match="no sheet 'c'"):
        read_edges(path, sheet="c")
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(InputError, match=r"retinue\[excel\]"):
        read_edges(path)


def test_symmetric_and_undirected_graphs_go_both_ways():
    market = read("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n")
    assert market == read_edges(nx.Graph([(1, 2)])) == read_edges([(1, 2), (2, 1)])


def test_every_kind_of_object_gives_the_graph_that_the_file_gives():
    edges = [(0, 10), (0, 2), (3, 2), (11, 0)]
    frame, dense = pd.DataFrame(edges), np.zeros((12, 11))
    dense[tuple(np.transpose(edges))] = 1
    sources = [
        edges,
        iter(edges),
        np.array(edges),
        *(frame.astype(kind) for kind in (int, float, object, "Int64", "category")),
        pl.DataFrame(edges, orient="row"),
        {"item": frame[1], "user": frame[0]},
        nx.DiGraph(edges),
        nx.MultiDiGraph(edges * 2),
        dense,
        *(scipy.sparse.coo_array(dense).asformat(kind) for kind in ("csr", "csc", "coo", "dok")),
        scipy.sparse.csr_matrix(dense),
    ]
    expected = read("".join(f"{reader},{writer}\n" for reader, writer in edges))
    for source in sources:
        graph = read_edges(source)
        assert (graph, pairs(graph)) == (expected, sorted(edges))
    assert read_edges(frame.astype(str)) == read_edges(expected) == expected


@pytest.mark.parametrize("kind", [object, "string[python]", "str", "category"])
def test_missing_cells_of_a_frame_are_counted(kind):
    frame = pd.DataFrame({"a": ["x", None, "y", ""], "b": [1, 2, np.nan, 4]})
    graph = read_edges(frame.astype({"a": kind}))
    assert (pairs(graph), graph.reading.incomplete) == ([("x", 1)], 3)


def test_a_frame_read_as_a_matrix_keeps_its_labels():
    grid = pd.DataFrame([[0, 1], [3, 0]], ["ann", "bob"], ["x", "y"])
    assert pairs(read_edges(grid, format="matrix")) == [("ann", "y"), ("bob", "x")]


def test_a_matrix_holds_counts_when_repeats_are_kept():
    matrix = scipy.sparse.csr_array([[0, 2.0], [1, 0]])
    assert pairs(read_edges(matrix, keep_repeats=True)) == [(0, 1), (0, 1), (1, 0)]
    for value in (0.3, -1, np.nan):
        matrix[1, 0] = value
        with pytest.raises(InputError, match=f"Row 1, column 0 of a matrix holds {value}"):
            read_edges(matrix, keep_repeats=True)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pd.DataFrame({"a": [1]}), "one column"),
        (pd.DataFrame({"a": [], "b": []}), "empty"),
        (pd.DataFrame({"a": [1], "b": [2.0**60]}), "too large to be exact"),
        (pd.DataFrame({"a": [1], "b": [["x", "y"]]}), "one id in each cell"),
        (np.arange(12).reshape(4, 3), "format='matrix'"),
        ({"ann": ["bob"], "bob": ["ann"]}, "columns="),
        ([(1, 2), (3,)], "differ in length"),
        ([("a\0b", "c")], "zero byte"),
        (scipy.sparse.csr_array((2, 2)), "empty"),
        ([], "no data"),
        (None, "NoneType"),
    ],
)
def test_a_bad_object_gets_a_message(source, message):
    with pytest.raises(InputError, match=message):
        read_edges(source)


@pytest.mark.parametrize("block", [1, 10**7])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_documents_keep_their_text(separator, block, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block)
    texts = ['One, "two";\tthree\n\n# not a comment\nfour', "", "word " * 40_000 + "end", "'=1"]
    frame = pd.DataFrame({"abstract": texts, "year": 1999, "paper": ["007", "7", "b", "c"]})
    for source in (frame, stream(frame.to_csv(sep=separator, index=False))):
        table = read_table(source, DOCUMENTS)
        ids, codes = table.ids("id")
        assert (ids[codes].tolist(), table.text("text")) == (["007", "7", "b", "c"], texts)

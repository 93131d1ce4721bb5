"""Reading the text files that people have, and refusing what is ambiguous."""

import argparse
import bz2
import gzip
import io
import json
import lzma
import re
import sys
from functools import partial

import pytest
from edge_files import NAMES, NUMBERS, PLAIN, pairs, read, stream

from retinue.cli.reading_flags import add_reading_options, reading_options
from retinue.errors import InputError
from retinue.io.edges import inspect, read_edges


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.replace(",", sep) for sep in (",", "\t", ";", " ", "   ", "::", "|", ", ")),
        *(PLAIN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", " \n", "\n  \n,\n")),
        *(PLAIN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(
            pack(PLAIN.encode())
            for pack in (partial(gzip.compress, mtime=0), bz2.compress, lzma.compress)
        ),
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
        "hero,rival,fights\nann,bob,1.5\nbob,zoë,2\nzoë,ann,3\n",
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


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n \n# only a comment\n", "empty"),
        ("reader,writer\n", "empty"),
        ("ann\nbob\n", "one column"),
        ("name\nAnn Lee\nBob Ray\n", "one column"),
        ("reader,writer\nann,\nbob,\n", "lacks an id"),
        ("hero,rival\nann,bob\nbob,ann\n", "line 1: .* `header=True` or `header=False`"),
        ("a;b,c\nd;e,f\n", "d;e,f.* `separator"),
        ("1,2\n3,4\nsource,target\n5,6\n", "line 3: .*skip=2"),
        ("reader,writer\nann,bob\nLee, Ann,bob\n", "line 3: more cells"),
        ("1 2 3 4\n2 3\n3 1\n", "line 1: .*format=.adjacency"),
        ("1,2\n" * 1500 + "1,2,3,4,5\n", "line 1501: .* `columns"),
        ('reader,writer\nann,bob\n"ann,bob\nbob,ann\n', "line 3: .*quotes=False"),
        ('reader,writer\n"ann,bob\nbob",ann\n', "line 2: .*quotes=False"),
        (",a,b,c\na,0,1,1\nb,1,0,0\nc,0,1,0\n", "cannot tell which columns"),
        ("user,rating\nann,5\n", "cannot tell which columns .* `columns"),
        ("id,hero,rival\n1,ann,bob\n", "cannot tell which columns .* `columns"),
        ("graph [\n  node [\n", "GML"),
        (PLAIN.encode("utf-16-le"), "`encoding"),
        (b"\x81\x8d,\x90\n", "`encoding"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-9], "cut short"),
        (b"PAR1\x15 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "damaged"),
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
        ("1;2,3\n", "--separator semicolon --no-split", [("1", "2,3")]),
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
        ({"format": "pajek"}, "`format"),
        ({"separator": ""}, "`separator"),
        ({"encoding": "klingon"}, "klingon"),
        ({"encoding": "ascii"}, "Cannot decode"),
        ({"skip": -1}, "`skip"),
        ({"min_follows": 5}, "Lower `min_follows`"),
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
    with pytest.raises(InputError, match="Cannot read"):
        read_edges(tmp_path / "missing.csv")


def test_inspect_accounts_for_every_line():
    summary = inspect(stream("Title\n\nfrom;to;n\na;a;1\na; b;2\n\na;b;3\nc;;4\n# end\nB;b;1\n"))
    found = json.loads(json.dumps(summary.to_dict()))
    expected = {"rows": 5, "edges": 3, "readers": 2, "writers": 2, "same_id_pairs": 1, "tidied": 1}
    expected |= {"repeated": 1, "skipped": 4, "incomplete": 1, "separator": ";", "header": True}
    expected |= {"columns": ["from", "to"], "lookalikes": [["B", "b"]]}
    assert {key: found[key] for key in expected} == expected
    for phrase in ("semicolons", "from and to out of 3", "line 8", "1 repeated edge", "'b' (2)"):
        assert phrase in str(summary)

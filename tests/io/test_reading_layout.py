"""Finding a table's header and columns, and asking where they are in doubt."""

import pandas as pd
import pytest
from edge_files import EDGES, NAMES, PLAIN, pairs, read, stream

from retinue.errors import InputError
from retinue.io.documents import read_documents
from retinue.io.edges import read_edges

ROWS = "u,x\nu,y\nv,x\n"


@pytest.mark.parametrize("first", [("@ann", "@bob"), ("user_1", "tea"), ("ann", "https://a.org")])
def test_a_first_edge_whose_ids_occur_nowhere_else_is_kept(first):
    edges = [first, ("user_2", "milk")]
    assert pairs(read("\n".join(map(",".join, edges)))) == sorted(edges)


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
        "ann,book\nann,tea",
        "0,1\n1,2",
        "7,1,5\n7,2,3",
    ],
)
def test_a_small_file_with_no_header_keeps_every_row(content):
    assert pairs(read(content)) == sorted(tuple(row.split(",")[:2]) for row in content.split())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pd.DataFrame(EDGES).to_csv(header=False), "counts the rows.*columns=.2, 3"),
        ("alice,bob\ncarol,dave", "`header=True` or `header=False`"),
        ("ann,book\nbob,tea", "`header=True` or `header=False`"),
        ("0,1\n5,6\n5,7\n", "`header=True` or `header=False`"),
        (
            "al,nasa\nbo,user1\nbo,user2\ncy,user1\ncy,r2d2\ndi,user7",
            "`header=True` or `header=False`",
        ),
        ("user_id,username,repo\n7,u,x\n7,u,y\n9,v,x\n", "column 3 could hold ids.*`columns"),
        (
            "transaction_id,shopper,sku\nt1,u,x\nt2,u,y\nt3,v,x\n",
            "column 3 could hold ids.*`columns",
        ),
        ("repo,language,user_id\nx,c,u\nx,go,v\ny,c,v\n", "column 3 could hold ids.*`columns"),
        ("1700000000,u,x\n1700000060,u,y\n", "dates.*columns=.2, 3"),
        ("u1 -> u7\nu2 -> u7\n", "format=.adjacency"),
        ("alice follows bob\nbob follows carol\n", "columns=.1, 3"),
        ("2009-05-04T23:08:57Z\tu\tx\n2009-05-05T01:00:00Z\tu\ty\n", "dates.*columns=.2, 3"),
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


@pytest.mark.parametrize("header", ["", "slug\tstory\n"])
def test_prose_shows_whether_documents_have_a_header(header):
    corpus = read_documents(stream(header + "a\tcats purr a lot\nb\tdogs bark at night\n"))
    assert list(corpus.ids) == ["a", "b"]


def test_half_a_sentence_is_not_taken_for_an_id():
    with pytest.raises(InputError, match="header=False"):
        read_documents(stream("cats purr, and they sleep\ndogs bark, and they run\n"))

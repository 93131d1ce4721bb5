"""Lists and prose, which could pass for tables of edges, and tables that could pass for them."""

import textwrap

import pytest
from edge_files import pairs, read

from retinue.errors import InputError

LISTS = {"ann": ["bob", "cy"], "bob": ["cy", "di"], "cy": ["ann", "bob"]}
PROSE = (
    "It was late in the year, and the harbour had emptied. The boats that stayed were old ones, "
    "tied close together against the wind. Nobody came down to look, though the lamps were lit."
)


def edges_of(lists):
    return sorted((reader, writer) for reader, writers in lists.items() for writer in writers)


def spelt(lists, mark, separator, end=""):
    return "".join(f"{r}{mark}{separator.join(writers)}{end}\n" for r, writers in lists.items())


@pytest.mark.parametrize("lists", [LISTS, LISTS | {"di": ["ann"], "ed": ["ann", "bob", "cy"]}])
@pytest.mark.parametrize(
    "style",
    [
        *((": ", ", "), (": ", " "), (":", ","), (":\t", "\t"), (" : ", "; "), (" -> ", ", ")),
        *((": [", ", ", "]"), (": ", "\t"), (": ", ", ", ","), (" ", " "), (",", ",")),
    ],
)
def test_lists_are_refused_as_a_table_and_read_as_the_message_says(lists, style):
    text = "# who: whom\n" + spelt(lists, *style)
    with pytest.raises(InputError, match=r"format=.adjacency"):
        read(text)
    assert pairs(read(text, format="adjacency")) == edges_of(lists)


@pytest.mark.parametrize("number", [1, 2])
def test_names_in_lists_keep_their_spaces(number):
    lists = {"Ann Lee": ["Bob Ray", "Cy Dow"][:number], "Bob Ray": ["Ann Lee", "Di Fox"][:number]}
    assert pairs(read(spelt(lists, ": ", ", "), format="adjacency")) == edges_of(lists)


def test_a_reader_with_an_empty_list_is_counted():
    graph = read("Who follows whom\nann: bob, cy\nbob:\n\ncy\n", format="adjacency")
    assert (graph.num_edges, graph.reading.incomplete, graph.reading.skipped) == (2, 3, 1)


@pytest.mark.parametrize("style", [("\t", ","), (',"', ",", '"'), ("\t['", "', '", "']")])
def test_a_list_in_one_cell_is_refused_unless_it_is_said_to_be_an_id(style):
    text = "user,follows\n".replace(",", style[0][0]) + spelt(LISTS, *style)
    with pytest.raises(InputError, match="looks like a list of several"):
        read(text)
    assert read(text, format="table").num_edges == len(LISTS)


def test_a_tab_may_set_the_reader_apart_from_a_list():
    graph = read(spelt(LISTS, "\t", ","), format="adjacency", separator=",")
    assert pairs(graph) == edges_of(LISTS)


@pytest.mark.parametrize(
    "text",
    [
        *(textwrap.fill(PROSE, width) for width in (30, 40, 60)),
        "the cat sat on the mat\na dog ate the red bone\n",
        "Der Zug kam heute sehr spät.\nDer Bus fuhr gar nicht ab.\n",
    ],
)
@pytest.mark.parametrize("header", [None, False])
def test_prose_is_refused_with_the_option_for_documents(text, header):
    with pytest.raises(InputError, match=r"format=.documents"):
        read(text, header=header)


@pytest.mark.parametrize("separator", [",", "\t", "|", ", "])
@pytest.mark.parametrize(
    "edges",
    [
        [("user:1", "item:2"), ("user:2", "item:1"), ("user:3", "item:1")],
        [("https://a.org", "https://b.org"), ("ftp://b.org", "https://a.org")],
        [("Category:Cats", "Category:Pets"), ("Help:Cats", "Category:Pets")],
        [("Dune: Part Two", "ann"), ("Heat", "ann"), ("Alien: Covenant", "bob")],
        [("ann", "is it going to rain?"), ("ann", "how to boil an egg."), ("bob", "the end.")],
        [("Ann Lee", "The Lord of the Rings"), ("Ann Lee", "Of Mice and Men")],
    ],
    ids=lambda edges: edges[0][0],
)
def test_ids_may_hold_colons_and_sentences(edges, separator):
    text = "Source: a survey\n" + "\n".join(map(separator.join, [("reader", "writer"), *edges]))
    assert pairs(read(text)) == sorted(edges)
    assert pairs(read("\n".join(map(separator.join, edges)), header=False)) == sorted(edges)


def test_an_id_may_hold_a_comma():
    edges = [("Lyon", "Lyon, France"), ("Nice", "Nice, France"), ("ann", "Lee, Bob")]
    assert pairs(read("\n".join(map("\t".join, edges)), header=False)) == edges


@pytest.mark.parametrize("row", ['"{}","{}"', '{},"{}"', "{1},{0}", "{1};{0}", "{1}, {0}"])
def test_a_title_beside_a_number_is_not_prose(row):
    titles = ["Mr. Low goes to sea", "On the use of topics. A survey", "Dr. Ash and the long night"]
    rows = [(str(number), title) for number in (10, 11) for title in titles]
    text = "\n".join(row.format(*cells) for cells in rows)
    assert sorted(map(sorted, pairs(read(text, header=False)))) == sorted(map(sorted, rows))

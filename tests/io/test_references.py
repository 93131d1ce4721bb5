"""Links in a column of the documents' own table, as in exports from OpenAlex."""

import io
import json

import pandas as pd
import pytest
from planted_documents import make_fits

from retinue import InputError, read_documents


def url(number):
    return f"https://openalex.org/W{number}"


def work(number, title, abstract, cited):
    index = {}
    for at, word in enumerate(abstract.split()):
        index.setdefault(word, []).append(at)
    return {
        "id": url(number),
        "doi": f"https://doi.org/10.1/{number}",
        "title": title,
        "display_name": title,
        "publication_year": 2020,
        "primary_location": {"source": None},
        "authorships": [{"author": {"id": "A1"}}],
        "cited_by_count": 3,
        "referenced_works_count": len(cited),
        "referenced_works": list(map(url, cited)),
        "related_works": [url(30)],
        "abstract_inverted_index": index or None,
    }


ABSTRACTS = ["cell walls and cell division", "tax law", "", "law courts"]
WORKS = [
    work(30, "Cells", ABSTRACTS[0], [4, 999]),
    work(100, "Taxes", ABSTRACTS[1], [7]),
    work(4, "Cells", ABSTRACTS[2], []),
    work(7, None, ABSTRACTS[3], [100, 998]),
]
FLAT = pd.DataFrame(WORKS).drop(columns="abstract_inverted_index").assign(abstract=ABSTRACTS)
PIPED = FLAT.assign(referenced_works=FLAT["referenced_works"].str.join("|"))


@pytest.mark.parametrize(
    "source",
    [
        PIPED.to_csv(index=False),
        FLAT.to_csv(),
        FLAT,
        WORKS,
        pd.DataFrame(WORKS),
        json.dumps(WORKS, indent=1),
        json.dumps({"meta": {"count": 4}, "results": WORKS}),
        "\n".join(map(json.dumps, WORKS)),
    ],
    ids=["csv", "pandas's csv", "frame", "records", "frame of records", "json", "page", "lines"],
)
def test_every_export_of_openalex_gives_the_same_corpus(source):
    source = io.StringIO(source) if isinstance(source, str) else source
    corpus = read_documents(source, phrases=["cell division"])
    assert list(corpus.ids) == [work["id"] for work in WORKS]
    assert (corpus.lengths.tolist(), corpus.phrases) == ([4, 3, 1, 2], ["cell division"])
    assert sorted(zip(*corpus.links.nonzero(), strict=True)) == [(0, 2), (1, 3), (3, 1)]
    assert corpus.intake.unknown_links == 2


def test_the_column_can_be_named_or_left_out():
    assert read_documents(FLAT, references=False).num_links == 0
    related = read_documents(FLAT, references="related_works")
    assert set(related.link_frame()["target"]) == {url(30)}
    assert read_documents(FLAT, like=related) == related
    with pytest.raises(InputError, match="no column 'cites'"):
        read_documents(FLAT, references="cites")


@pytest.mark.parametrize(
    "content", [PIPED.to_csv(index=False), json.dumps(WORKS)], ids=["csv", "json"]
)
def test_the_command_line_needs_no_options(content, command, tmp_path):
    (tmp_path / "works").write_text(content)
    assert json.loads(command("inspect", tmp_path / "works", "--json")[1])["links"] == 3


@pytest.mark.filterwarnings("ignore:.* had no words")
def test_new_documents_are_placed_by_their_references():
    fit = make_fits()["limtm"]
    new = pd.DataFrame({"id": ["n"], "text": [""], "referenced_works": ["d3|d8|elsewhere"]})
    assert fit.infer(new).equals(fit.infer({"n": ""}, [("n", "d3"), ("n", "d8")]))
    assert not fit.infer(new).equals(fit.infer(new, references=False))
    assert "1 link with an unknown id, such as 'elsewhere'" in fit.placer.read(new).describe()

"""The report as a file: for every kind of fit, from the command line, and what it keeps private."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from reported import AWKWARD, awkward_parts, fitted, linked_texts, script_data

import retinue
from retinue import InputError
from retinue.diagnostics import held_out, plots, replicas, report, topic_map
from retinue.io.name_tables import read_name_table
from retinue.models.reasons import NUM_KINDS
from retinue.posterior.sampled import Sampled
from retinue.predict.blending import Reasons


def page(fit, folder, **options):
    fit.report(folder / "report.html", **options)
    return BeautifulSoup((folder / "report.html").read_text("utf-8"), "html.parser")


def cells(soup, selector):
    return [[cell.text for cell in row("td")] for row in soup.select(f"{selector} tbody tr")]


@pytest.fixture(scope="module")
def parts(planted):
    return awkward_parts(planted)


@pytest.fixture(scope="module")
def fit(parts):
    return fitted(parts[0])


def test_the_command_writes_the_fits_topics_and_prints_the_verdict(fit, parts, command, tmp_path):
    files = [tmp_path / name for name in ("a.fit", "a.html", "test.csv", "names.tsv")]
    fit.save(files[0])
    parts[1].to_frame().to_csv(files[2], index=False)
    topics = fit.topics()
    plain = topics["writer"][topics["writer"].str.isdigit()].iloc[0]
    files[3].write_text(f"id\tname\n{plain}\tSimon & Garfunkel\n")
    status, out, _ = command(
        "report", files[0], "-o", files[1], "--test", files[2], "--names", files[3]
    )
    soup = BeautifulSoup(files[1].read_text("utf-8"), "html.parser")
    assert status == 0
    assert out.splitlines()[0] == soup.select_one("#verdict h2").text
    expected = topics["writer"].replace({plain: "Simon & Garfunkel", "a\x1bb": "a b"})
    assert [item.text for item in soup.select("#topic-table li")] == expected.tolist()
    sizes, stability = np.array(cells(soup, "#topic-table"))[:, 1:].T
    assert sizes.tolist() == [f"{size:.1%}" for size in fit.sizes]
    assert stability.astype(float) == pytest.approx(fit.stability, abs=0.005)

    scores, shown = fit.evaluate(parts[1]), cells(soup, "#predictions")
    figures = f"{scores['perplexity']:.0f} {scores['recall@20']:.3f} {scores['ndcg@20']:.3f}"
    assert shown[0] == ["This fit", *figures.split()]
    assert [row[0] for row in shown[1:]] == ["Popularity", "Neighbours"]
    likeliest = fit.topics(by="probability")["writer"].value_counts()
    top = fit.graph.to_frame()["writer"].value_counts()
    row = cells(soup, "#celebrities")[0]
    listed = (topics["writer"] == top.index[0]).sum()
    assert row[:4] == [top.index[0], *map(str, (top.iloc[0], listed, likeliest[top.index[0]]))]
    assert re.match(r"No\. .* would be in", soup.select_one("#celebrities .answer").text)

    assert [script["type"] for script in soup("script")] == ["application/octet-stream", "module"]
    assert not soup.select("img, [onerror], [src]")
    assert all(tag["href"].startswith(("data:", "#")) for tag in soup.select("[href]"))
    assert all(section.select_one("h2 + .answer") for section in soup.select("nav ~ section"))
    for figure in soup.main("figure"):
        assert figure.select(".legend li")
        assert all(re.search(r"\d", plot["aria-label"]) for plot in figure.select("[role]"))
    assert f"chain {fit.alignment.reference + 1} (reported)" in soup.text
    assert not re.search(r"\b(modes?|nats|watched|ess_bulk|r_hat|nan)\b", soup.main.text)


def test_readers_are_in_the_page_only_on_request(fit, tmp_path):
    soup = page(fit, tmp_path)
    assert not re.search(r"fan\d", f"{soup} {script_data(soup)}")
    assert list(script_data(soup)["sides"]) == ["writer"]
    readers = script_data(page(fit, tmp_path, readers=True))["sides"]["reader"]
    assert sorted(readers["ids"]) == sorted(fit.graph.readers)
    with pytest.raises(InputError, match="`readers`"):
        fit.report(tmp_path / "report.html", readers=["fan1"])


def test_an_account_is_shown_only_as_a_writer_and_its_folder_not_at_all(tmp_path):
    path = tmp_path / "secret plans" / "follows.csv"
    path.parent.mkdir()
    path.write_text("reader,writer\nann,bob\nbob,ann\nbob,cy\nlurker,cy\nlurker,ann\n")
    fit = retinue.fit(path, num_topics=1, num_chains=1, num_sweeps=4)
    soup = page(fit, tmp_path, names={"lurker": "Lucy Lurker", "ann": "Ann"})
    assert soup.h1.text == "1 topic in follows.csv"
    assert not re.search("lurker|secret", f"{soup} {script_data(soup)}", re.IGNORECASE)
    assert "the same accounts" in soup.select_one("#about").text
    assert "one topic" in soup.select_one("#verdict").text


def test_names_of_other_data_bring_a_warning(fit, tmp_path):
    with pytest.warns(UserWarning, match="may be of other data"):
        page(fit, tmp_path, names=dict.fromkeys(range(300, 3_000), "A film"))
    catalogue = dict.fromkeys([*fit.graph.writers, *range(5_000, 9_000)], "A name")
    with warnings.catch_warnings(action="error"):
        for names in (catalogue, {AWKWARD[0]: "One name"}):
            fit.named(fit.topics(), names)


def test_mistakes_are_one_message_and_write_nothing(fit, command, tmp_path):
    saved, output, names = tmp_path / "a.fit", tmp_path / "a.html", tmp_path / "names.csv"
    fit.save(saved)
    names.write_text("id,name\nnobody,Nobody\n")
    for arguments, words in [
        (("-o", saved), "also an input"),
        (("-o", tmp_path / "no" / "a.html"), "Cannot write"),
        (("-o", output, "--names", names), "'nobody'"),
        (("-o", output, "--test", tmp_path / "absent.csv"), "absent.csv"),
    ]:
        status, out, error = command("report", saved, *arguments)
        assert (status, out, error.count("\n")) == (2, "", 1)
        assert words in error
    assert not output.exists()


@pytest.mark.parametrize(
    ("model", "settings", "words"),
    [
        ("2path-w", {"path_share": 0.1}, "Mean followers of the writer"),
        ("f2step", {}, "No joint exists"),
        ("polya-w", {"num_chains": 1, "num_sweeps": 1, "rule": "published"}, "Cannot tell"),
    ],
)
def test_other_fits_get_a_report(parts, tmp_path, model, settings, words):
    text = page(fitted(parts[0], model, **settings), tmp_path).main.text
    assert words in text
    assert "graph.split(0.1)" in text
    assert not re.search(r"\bnan\b", text)


def test_a_large_fit_gets_a_small_page_that_says_what_was_left_out(parts, tmp_path, monkeypatch):
    monkeypatch.setattr(held_out, "_MOST_SCORES", 1)
    monkeypatch.setattr(held_out, "_FEWEST_READERS", 40)
    monkeypatch.setattr(replicas, "_MOST_EDGES", 2_000)
    monkeypatch.setattr("retinue.diagnostics.topic_sections._MOST_CIRCLES", 50)
    fit = fitted(parts[0], num_topics=3_000, num_sweeps=4)
    soup = page(fit, tmp_path, test=parts[1])
    assert len(soup.select("#topic-table tbody tr")) == fit.topics()["topic"].nunique()
    assert "use a random 40 of the" in soup.text
    assert "uses a random" in soup.select_one("#simulation").text
    assert "only the first 50 topics" in soup.text
    assert (tmp_path / "report.html").stat().st_size < 10e6


def test_the_further_reasons_of_a_fit_are_shown(fit, tmp_path):
    reasons = Reasons(["similar"], [[0.7, 0.3]] * NUM_KINDS, [0.75, 0.25])._asdict()
    fit = retinue.Fit(Sampled(replace(fit.run, search={"reasons": reasons})))
    shown = cells(page(fit, tmp_path), "#reasons")
    assert [share for _, share in shown] == [f"{share:.1%}" for share in fit.reasons]
    assert "Similar readers" in shown[1][0]


def test_entries_are_dropped_until_the_data_fit(fit, tmp_path, monkeypatch):
    monkeypatch.setattr("retinue.diagnostics.topic_views._ALL_MEMBERS", 0)
    monkeypatch.setattr("retinue.diagnostics.topic_views._SOME_MEMBERS", 0)
    monkeypatch.setattr(report, "_MOST_BYTES", 8_000)
    soup = page(fit, tmp_path)
    size = len(script_data(soup)["sides"]["writer"]["ids"])
    assert len(soup.select_one("#data").string) <= 8_000
    assert f"{size} of the {fit.graph.num_writers} writers" in soup.select_one("#about").text


@pytest.mark.parametrize("model", ["limtm", "lda"])
def test_documents_get_their_titles_and_the_flow_of_links(model, tmp_path):
    texts, links = linked_texts()
    short = {"num_sweeps": 30} if model == "lda" else {}
    fit = retinue.fit(texts[:90], model, links=links, num_topics=5, **short)
    soup = page(fit, tmp_path, test=texts[90:], names={"d0": "On <b>ants</b>"}, title="<i>Ants")
    assert soup.h1.text == "<i>Ants"
    assert "On <b>ants</b>" in soup.select_one("#topic-table").text
    assert "for word frequencies alone" in soup.select_one("#predictions .answer").text
    assert fit.link_trust in soup.select_one("#links").text
    words = [item.text for item in soup.select("#topic-table ul:first-child li")]
    assert words == fit.topics()["word"].tolist()
    flow = fit.link_flow()
    within = flow["share"][flow["source"] == flow["target"]]
    assert [row[-1] for row in cells(soup, "#links")] == [f"{share:.1%}" for share in within]
    anywhere = fit.important(members_first=False)["id"].value_counts()
    assert ["On <b>ants</b>", str(anywhere["d0"])] in [r[::3] for r in cells(soup, "#celebrities")]
    drawn = plots.flow_map(fit).axes[0].collections[0].get_array().data.ravel()
    assert drawn == pytest.approx(np.log2(flow["lift"].clip(lower=1e-9)))


@settings(max_examples=8)
@given(st.integers(2, 40), st.integers(0, 1000))
def test_circles_stay_apart_and_on_the_map_and_near_their_like(size, seed):
    rng = np.random.default_rng(seed)
    together = np.arange(size) % 2 == np.arange(size)[:, None] % 2
    centres, radii = topic_map.circles(np.where(together, 0.5, 0.01), rng.dirichlet(np.ones(size)))
    distances, pairs = np.linalg.norm(centres[:, None] - centres, axis=2), ~np.eye(size, dtype=bool)
    assert (distances >= radii + radii[:, None])[pairs].all()
    assert (centres >= radii[:, None]).all()
    assert (centres + radii[:, None] <= [topic_map.WIDTH, topic_map.HEIGHT]).all()
    if size >= 6:
        assert distances[together & pairs].mean() < distances[~together].mean()


def test_a_fit_shows_in_a_notebook_as_a_summary(fit):
    soup = BeautifulSoup(fit._repr_html_(), "html.parser")
    assert fit.diagnose().headline in soup.text
    listed = fit.topics(6).groupby("topic")["writer"].agg(", ".join).str.replace("\x1b", r"\x1b")
    assert [row[-1] for row in cells(soup, "table")] == listed.tolist()
    assert not soup.select("script, img")


def test_single_plots_show_in_a_notebook(fit):
    figure = plots.stability(fit)
    points = np.vstack([dots.get_offsets() for dots in figure.axes[0].collections])
    assert sorted(points[:, 1]) == pytest.approx(sorted(fit.stability))
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="documents"):
        plots.flow_map(fit)


@pytest.mark.parametrize(
    "table",
    [
        *(
            f"{top}ann,Ann Lee\nbob,Bob\n"
            for top in ("", "writer,name\n", "artist_id,artist_name\n")
        ),
        "name,id\nAnn Lee,ann\nBob,bob\n",
    ],
)
def test_names_need_no_word_on_their_header(table, tmp_path):
    (tmp_path / "names.csv").write_text(table)
    writers = retinue.read_edges([("x", "ann"), ("x", "bob")]).writers
    read = read_name_table(tmp_path / "names.csv", writers)
    assert list(zip(read.ids, read.names, strict=True))[-2:] == [("ann", "Ann Lee"), ("bob", "Bob")]


def test_held_out_edges_are_read_from_the_fit_s_columns(parts, command, tmp_path):
    saved, train, test = (tmp_path / name for name in ("a.fit", "train.csv", "test.csv"))
    for part, path in zip(parts, (train, test), strict=True):
        frame = part.to_frame().set_axis(["who", "star"], axis=1)
        frame[["star", "who"]].to_csv(path, index=False)
    fitted(retinue.read_edges(train, columns="who,star")).save(saved)
    status, out, said = command("evaluate", saved, test)
    assert (status, out) == command("evaluate", saved, test, "--columns", "who,star")[:2]
    assert "columns who and star" in said

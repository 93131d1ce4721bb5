"""The report: for every kind of fit, from the command line, and in a real browser."""

import base64
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import retinue
from retinue import InputError
from retinue.diagnostics import held_out, plots, replicas
from retinue.diagnostics.display_names import Names

SCRIPT = "<script>document.title='run'</script>"
IMAGE = '"><img src=x onerror=alert(1)>'


def fitted(graph, model=None, **settings):
    return retinue.fit(
        graph, model, **{"num_topics": 5, "num_chains": 2, "num_sweeps": 30} | settings
    )


def page(fit, folder, **options):
    fit.report(folder / "report.html", **options)
    return BeautifulSoup((folder / "report.html").read_text("utf-8"), "html.parser")


def plotted_text(soup):
    return "".join(base64.b64decode(i["src"].split(",")[1]).decode() for i in soup("img"))


@pytest.fixture(scope="module")
def parts(planted):
    """A split graph whose most followed writers have awkward ids."""
    edges = planted.graph.to_frame().astype(str)
    awkward = [SCRIPT, IMAGE, r"$\oops$", "東京事変", "a\x1bb"]
    edges["writer"] = edges["writer"].replace(
        dict(zip(edges["writer"].value_counts().index, awkward, strict=False))
    )
    return retinue.read_edges(edges).split(0.1)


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
    assert f" is {fit.evaluate(parts[1])['perplexity']:.0f} against" in soup.text
    expected = topics["writer"].replace({plain: "Simon & Garfunkel", "a\x1bb": "a b"})
    for row in soup.select("#topics tbody tr"):
        shown = [item.text for item in row.select("li:not(.more)")]
        assert shown == expected[topics["topic"] == int(row["data-topic"])].tolist()
    assert len(soup("script")) == 1
    assert all(
        tag.get("src", tag.get("href")).startswith(("data:", "#"))
        for tag in soup.select("[src], [href]")
    )
    assert all(text in plotted_text(soup) for text in (r"$\oops$", "東京事変", "&lt;script&gt;"))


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
        ("2path-w", {"path_share": 0.1}, "mean followers of the writer"),
        ("f2step", {}, "No joint exists"),
        ("polya-w", {"num_chains": 1, "num_sweeps": 1, "rule": "published"}, "Cannot tell"),
        ("polya-w", {"num_topics": 1}, "one topic"),
    ],
)
def test_other_fits_get_a_report(parts, tmp_path, model, settings, words):
    text = page(fitted(parts[0], model, **settings), tmp_path).text
    assert words in text
    assert "graph.split(0.1)" in text
    assert "nan" not in text.split()


def test_a_large_fit_gets_a_small_page_that_says_what_was_sampled(parts, tmp_path, monkeypatch):
    monkeypatch.setattr(held_out, "_MOST_SCORES", 1)
    monkeypatch.setattr(held_out, "_FEWEST_READERS", 40)
    monkeypatch.setattr(replicas, "_MOST_EDGES", 2_000)
    fit = fitted(parts[0], num_topics=3_000, num_sweeps=4)
    soup = page(fit, tmp_path, test=parts[1])
    assert len(soup.select("#topics tbody tr")) == fit.topics()["topic"].nunique()
    assert "use a random 40 of the" in soup.text
    assert "among a random" in plotted_text(soup)
    assert (tmp_path / "report.html").stat().st_size < 10e6


@pytest.mark.parametrize("model", ["limtm", "lda"])
def test_documents_get_a_flow_map_and_their_titles(model, tmp_path):
    rng, words = np.random.default_rng(0), np.array([f"word{i}" for i in range(50)]).reshape(5, 10)
    texts = pd.DataFrame(
        [(f"d{i}", " ".join(rng.choice(words[i % 5], 12))) for i in range(100)],
        columns=["id", "text"],
    )
    links = [(f"d{i}", f"d{i % 5}") for i in range(5, 90)]
    short = {"num_sweeps": 30} if model == "lda" else {}
    fit = retinue.fit(texts[:90], model, links=links, num_topics=5, **short)
    soup = page(fit, tmp_path, test=texts[90:], names={"d0": "On <b>ants</b>"})
    assert "On <b>ants</b>" in soup.select_one("#topics").text
    assert "for word frequencies alone" in soup.select_one("#verdict").text
    assert "topic linked to" in plotted_text(soup)
    lift = fit.link_flow()["lift"].clip(lower=1e-9)
    drawn = plots.flow_map(fit).axes[0].collections[0].get_array().data.ravel()
    assert drawn == pytest.approx(np.log2(lift))


def test_single_plots_show_in_a_notebook(fit):
    figure = plots.stability(fit)
    points = np.vstack([dots.get_offsets() for dots in figure.axes[0].collections])
    assert sorted(points[:, 1]) == pytest.approx(sorted(fit.stability))
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="documents"):
        plots.flow_map(fit)


@pytest.fixture
def browser(tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = ["headless", "no-first-run", f"user-data-dir={tmp_path / 'profile'}"]
    flags += [
        f"disable-{part}"
        for part in ("gpu", "quic", "background-networking", "component-update", "sync")
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def test_searching_in_a_browser(browser, parts, tmp_path):
    fit = fitted(parts[0], num_topics=20)
    topics = fit.topics(30)
    deep = topics["writer"][(topics["rank"] > 10) & topics["writer"].str.isdigit()].iloc[0]
    fit.report(tmp_path / "report.html", names={deep: "Björk"})
    browser.get((tmp_path / "report.html").as_uri())

    def find(selector):
        return browser.find_element("css selector", selector)

    def visible(selector):
        shown = "return [...document.querySelectorAll(arguments[0])].filter(e => e.offsetParent)"
        return browser.execute_script(f"{shown}.map(e => e.textContent)", selector)

    def search(text):
        find("#search").clear()
        find("#search").send_keys(text)
        return [int(number) for number in visible("#topics td:first-child")]

    assert len(visible("#topics tbody tr")) == 15
    find("#all").click()
    assert len(visible("#topics tbody tr")) == topics["topic"].nunique()
    for query, writer, name in (("BJORK", deep, "Björk"), ("<script>", SCRIPT, SCRIPT)):
        assert search(query) == topics["topic"][topics["writer"] == writer].tolist()[:15]
        assert set(visible("li.hit")) == {name}
    assert search("#3") == [3]
    assert search("no such writer") == []
    assert find("#count").text.startswith("0 of ")
    assert browser.title.startswith("polya-w")
    assert browser.execute_script("return [...document.images].every(i => i.naturalWidth > 0)")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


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
    assert Names(writers, tmp_path / "names.csv")([0, 1]) == ["Ann Lee", "Bob"]


def test_held_out_edges_are_read_from_the_fit_s_columns(parts, command, tmp_path):
    saved, train, test = (tmp_path / name for name in ("a.fit", "train.csv", "test.csv"))
    for part, path in zip(parts, (train, test), strict=True):
        frame = part.to_frame().set_axis(["who", "star"], axis=1)
        frame[["star", "who"]].to_csv(path, index=False)
    fitted(retinue.read_edges(train, columns="who,star")).save(saved)
    status, out, said = command("evaluate", saved, test)
    assert (status, out) == command("evaluate", saved, test, "--columns", "who,star")[:2]
    assert "columns who and star" in said

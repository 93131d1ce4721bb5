"""The report in a real browser, where its figures must equal those of the Python interface."""

import os
import shutil
from urllib.parse import urlencode

import numpy as np
import pytest
from bs4 import BeautifulSoup
from reported import AWKWARD, awkward_parts, fitted, linked_texts, script_data

import retinue

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys
NAMES = ["Björk", "Hera Björk", "Lady Gaga", "Lady Antebellum", "Røyksopp", "ΟΔΥΣΣΕΑΣ  Straße"]


class Reader:
    """Someone at a browser."""

    def __init__(self, browser):
        self.browser, self.run = browser, browser.execute_script

    def open(self, path, width=1200, media="screen", scheme="light", **address):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.emulate(media, scheme)
        self.browser.get("about:blank")
        self.browser.get(f"{path.as_uri()}#{urlencode(address)}")
        self.find(".ready")

    def emulate(self, media, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        wanted = {"media": media, "features": features}
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", wanted)

    def go(self, **address):
        self.run("location.hash = arguments[0]", urlencode(address))

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def each(self, selector, value="e.textContent"):
        """Return something of each visible element."""
        found = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.run(f"return {found}.map(e => {value})", selector)

    def table(self, name):
        """Return the columns of a table in a view."""
        rows = self.each(f"[data-name={name}] tbody tr", "[...e.cells].map(c => c.textContent)")
        return list(zip(*rows, strict=True))

    def search(self, text):
        self.find("#search").send_keys(Keys.CONTROL + "a" + Keys.NULL + text)
        return self.each(".matches > li > a")

    def press(self, *keys, shift=False):
        typing = webdriver.ActionChains(self.browser, duration=0)
        if shift:
            typing.key_down(Keys.SHIFT)
        typing.send_keys(*keys).key_up(Keys.SHIFT).perform()
        return self.browser.switch_to.active_element


def shares(texts):
    return np.array([float(text.rstrip("%")) / 100 for text in texts])


def numbers(topics):
    return [int(text.split()[1]) for text in topics]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = ["headless", "no-first-run", f"user-data-dir={tmp_path_factory.mktemp('profile')}"]
    flags += [
        f"disable-{part}"
        for part in ("gpu", "quic", "background-networking", "component-update", "sync")
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        chrome.implicitly_wait(30)
        yield chrome


@pytest.fixture
def reader(browser):
    yield Reader(browser)
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


@pytest.fixture(scope="module")
def parts(planted):
    return awkward_parts(planted)


@pytest.fixture(scope="module")
def fit(parts):
    return fitted(parts[0], num_topics=20, seeds={"<b>Stars": AWKWARD[2:4]})


@pytest.fixture(scope="module")
def names(fit):
    """Names for some much followed writers, the first for the most followed."""
    ranked = fit.graph.to_frame()["writer"].value_counts().index
    return dict(zip(ranked[10:200:20], NAMES, strict=False))


@pytest.fixture(scope="module")
def page(fit, parts, names, tmp_path_factory):
    path = tmp_path_factory.mktemp("graph") / "report.html"
    fit.report(path, test=parts[1], names=names)
    return path


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    texts, links = linked_texts()
    fit = retinue.fit(texts[:90], links=links, num_topics=5)
    path = tmp_path_factory.mktemp("documents") / "report.html"
    fit.report(path, names={"d0": "On <b>ants</b>"})
    return fit, path


def test_searching(reader, page, names):
    reader.open(page)
    assert reader.search("BJORK") == ["Björk", "Hera Björk"]
    assert reader.search("gaga  lady") == ["Lady Gaga"]
    assert reader.search("royksopp") == ["Røyksopp"]
    assert reader.search(next(iter(names)))[0] == "Björk"
    reader.search("gaga, royksopp")
    assert "Lady Gaga and Røyksopp" in reader.find("#view").text
    for text in ("topic 3", "#3"):
        reader.search(text)
        assert numbers(reader.table("topics")[0]) == [3]
    reader.search("stars")
    assert reader.table("topics")[0] == ("Topic 0 <b>Stars",)
    assert reader.search("fan1") == []
    absent, private = reader.each(".miss")
    assert "Not a writer in the data" in absent
    assert "Readers are not in this page" in private


def test_awkward_ids_stay_text_and_have_addresses(reader, page):
    reader.open(page)
    for id_ in AWKWARD:
        reader.go(q=id_)
        reader.find("#search").send_keys(Keys.ENTER)
        assert reader.each("#view h2") == [id_]
    reader.browser.refresh()
    reader.find(".ready")
    assert reader.each("#view h2") == AWKWARD[-1:]
    for address in (
        {"topic": "constructor"},
        {"topic": 99},
        {"writer": "nobody"},
        {"reader": "fan1"},
    ):
        reader.go(**address)
        assert reader.each(".miss")


def test_a_writer_has_the_figures_of_python(reader, page, fit, names):
    reader.open(page)
    for id_ in (AWKWARD[0], *list(names)[::2]):
        reader.go(writer=id_, shares=100)
        profile = fit.profile(id_).query("share >= 0.005")
        topics, parts, weights = reader.table("topics")
        assert numbers(topics) == profile["topic"].tolist()
        assert shares(parts) == pytest.approx(profile["share"], abs=0.000501)
        phi = fit.memberships("writers", id_, interval=None).set_index("topic")["share"]
        assert shares(weights) == pytest.approx(phi[profile["topic"]], rel=0.005)
        assert shares(reader.each("[data-slot=fame]")) == pytest.approx(
            profile["fame"].iloc[0], abs=0.000501
        )
        similar, (others, values) = fit.similar(id_, 8), reader.table("similar")
        assert list(others) == similar["similar"].replace(names).tolist()
        assert np.array(values, float) == pytest.approx(similar["similarity"], abs=0.00501)


def test_opening_a_topic(reader, page, fit, names):
    reader.open(page)
    reader.find("#map [data-topic='2']").click()
    assert f"holds {fit.sizes[2]:.1%} of the edges" in reader.find("#view .answer").text
    while reader.each(".paging button"):
        reader.find(".paging button").click()
    reader.run("scrollTo(0, 0)")
    for by in ("probability", "lift", "consensus"):
        reader.find(f"#{by}").click()
        table = fit.topics(10_000, by=by).query("topic == 2")
        _, members, weights, _ = reader.table("members")
        assert list(members) == table["writer"].replace(names).tolist()
        assert shares(weights) == pytest.approx(table["probability"], rel=0.005)
    other = 1 - fit.alignment.reference
    chains, _, overlaps = reader.table("runs")
    assert (chains, overlaps) == ((f"{other + 1}",), (f"{fit.alignment.overlap[other, 2]:.2f}",))
    near = numbers(reader.table("near")[0])
    assert sorted(map(int, reader.each(".marked"))) == sorted([2, *near])


def test_documents_have_the_figures_of_python(reader, documents):
    fit, path = documents
    reader.open(path)
    reader.go(topic=0)
    important, (titles, importance, _) = (
        fit.important().query("topic == 0"),
        reader.table("important"),
    )
    assert list(titles) == important["id"].replace({"d0": "On <b>ants</b>"}).tolist()
    assert shares(importance) == pytest.approx(important["importance"], rel=0.005)
    reader.go(topic=1)
    flow = fit.link_flow().query("source == 1 and share >= 0.005").set_index("target")
    targets, parts, _ = reader.table("linksTo")
    assert sorted(numbers(targets)) == flow.index.tolist()
    assert shares(parts) == pytest.approx(flow["share"][numbers(targets)], abs=0.000501)

    assert reader.search("ants") == ["On <b>ants</b>"]
    reader.press(Keys.ENTER)
    own = fit.shares[fit.corpus.ids.find("d0")]
    topics, parts = reader.table("topics")
    assert shares(parts) == pytest.approx(own[numbers(topics)], abs=0.000501)
    alike = fit.shares[fit.corpus.ids.find(reader.table("alike")[0])]
    assert (alike.argmax(axis=1) == own.argmax()).all()
    reader.go(word="word7")
    profile = fit.profile("word7").query("share >= 0.005")
    assert shares(reader.table("topics")[1]) == pytest.approx(profile["share"], abs=0.000501)


def test_a_miss_says_whether_the_page_or_the_data_lack_it(reader, fit, tmp_path, monkeypatch):
    for name in ("report._MOST_ENTRIES", "topic_views._ALL_MEMBERS", "topic_views._SOME_MEMBERS"):
        monkeypatch.setattr(f"retinue.diagnostics.{name}", 20)
    path, writers = tmp_path / "a.html", list(fit.graph.writers)
    names = {writer: f"{NAMES[index % 6]} {writer}!" for index, writer in enumerate(writers)}
    fit.report(path, names=names, readers=True)
    held = script_data(BeautifulSoup(path.read_text("utf-8"), "html.parser"))["sides"]["writer"]
    obscure = [writer for writer in writers if writer not in held["ids"]]
    greek = next(writer for writer in obscure if names[writer].startswith(NAMES[-1]))
    reader.open(path)
    for text in (*obscure[:3], *map(names.get, obscure[:9]), f"οδυσσεας strasse {greek}!"):
        reader.go(q=text)
        assert "Left out of this page" in reader.find(".miss").text
    for text in ("nobody", "Lady Godiva", "123456"):
        reader.go(q=text)
        assert [miss.split(".")[0] for miss in reader.each(".miss")] == [
            f"Not a {noun} in the data" for noun in ("writer", "reader")
        ]
    reader.go(topic=0)
    assert "room for only 10 members" in reader.find("#view").text
    reader.find("[data-name=typical] a").click()
    theta = fit.memberships(ids=reader.each("#view h2")[0], interval=None).query("share >= 0.005")
    assert shares(reader.table("topics")[1]) == pytest.approx(theta["share"], abs=0.000501)


def test_back_restores_the_view(reader, page, fit):
    def back():
        reader.browser.back()
        reader.find(".ready")

    reader.open(page)
    reader.find("#recurring").click()
    recurring = [f"Topic {topic}" for topic in np.flatnonzero(fit.stability >= 0.4)]
    assert 0 < len(recurring) < 12
    reader.find(".recurs th a").click()
    back()
    assert reader.each("#topic-table tbody th a") == recurring
    assert reader.run("return scrollY") > 0
    assert reader.browser.switch_to.active_element.text == recurring[0]
    found = reader.search("lady")
    reader.browser.get("about:blank")
    back()
    assert reader.find("#search").get_property("value") == "lady"
    assert reader.each(".matches > li > a") == found
    back()  # one step for the whole search, and not one for each letter
    assert reader.each("#topic-table tbody th a") == recurring


def test_the_keyboard_is_enough(reader, page):
    reader.open(page)
    reader.find("#all").send_keys(Keys.ENTER)
    assert reader.browser.switch_to.active_element.text == "Topic 12"
    for _ in range(12):
        focused = reader.press(Keys.TAB, shift=True)
        assert reader.each(":focus", "e.getBoundingClientRect().top")[0] > 60  # below the bar
    assert focused.text == "Topic 0"
    assert reader.press(Keys.ENTER).tag_name == "h2"
    assert reader.press(Keys.TAB, Keys.TAB, Keys.ENTER).get_attribute("aria-pressed") == "true"
    assert reader.press("/", "gaga", Keys.ENTER).text == "Lady Gaga"


def test_it_fits_a_phone(reader, page, documents):
    views = {page: [{"writer": AWKWARD[0]}], documents[1]: [{"document": "d0"}]}
    for path, addresses in views.items():
        reader.open(path, width=390)
        reader.each("details", "e.open = true")
        heights = reader.each(
            "svg text", "parseFloat(e.style.fontSize || e.style.font) * e.getCTM().a"
        )
        assert max(heights) > 11
        for address in ({"all": 1}, {"topic": 1}, {"q": "a"}, {"q": "z" * 99}, *addresses):
            reader.go(**address)
            assert reader.run("return document.documentElement.scrollWidth") <= 390


def test_dark_mode_reaches_the_plots_but_not_the_paper(reader, page):
    def brightness(selector, property_):
        colour = reader.each(selector, f"getComputedStyle(e).{property_}")[0]
        return np.mean([float(part) for part in colour.strip("rgb()").split(",")])

    reader.open(page, scheme="dark")
    assert brightness("body", "backgroundColor") < 50
    assert brightness("svg text", "fill") > 200
    reader.emulate("print", "dark")
    assert brightness("body", "backgroundColor") > 200
    assert brightness("svg text", "fill") < 60


def test_printing_shows_every_topic_or_says_why_not(reader, page, fit):
    reader.open(page)
    assert len(reader.each("#topic-table tbody tr")) == 12
    reader.emulate("print", "light")
    size = fit.topics()["topic"].nunique()
    assert len(reader.each("#topic-table tbody tr")) == size
    assert len(reader.each("details table")) == len(reader.each("details")) > 0
    reader.go(recurring=1)
    shown = len(reader.each("#topic-table tbody tr"))
    assert reader.each("#count") == [f"{shown} of {size} topics: only those that recur"]
    reader.go(q="lady")
    assert reader.each("#view h2") == ["Results for “lady”"]
    reader.go(topic=0)
    assert reader.each("#members")[0].startswith("20 of ")

"""Every command that the verdict or the report advises is run as it is written."""

import shlex
from types import SimpleNamespace

import pytest
from bs4 import BeautifulSoup
from reported import awkward_parts, linked_texts

import retinue
from retinue.diagnostics import advice
from retinue.posterior.interface import CORPUS, GRAPH

pytestmark = pytest.mark.filterwarnings("ignore:EM had not settled")


@pytest.fixture
def files(planted, tmp_path, monkeypatch):
    """Work in a folder with a graph, texts and links."""
    monkeypatch.chdir(tmp_path)
    texts, links = linked_texts()
    awkward_parts(planted)[0].to_frame().to_csv("edges.csv", index=False)
    texts[:90].to_csv("texts.csv", index=False)
    (tmp_path / "links.csv").write_text("source,target\n" + "\n".join(map(",".join, links)))


@pytest.fixture
def shell(command, files):
    """Run lines of commands. ``options`` are those that were given to the first fit."""

    def run(lines, data="edges.csv", options=""):
        for line in lines.splitlines():
            line = line.replace("DATA", data).replace("FIT", "a.fit").replace("ID", "7")
            _, name, *words = shlex.split(line)
            before = options.split() * (name == "fit")
            status, _, said = command(name, words[0], *before, *words[1:])
            assert status == 0, said

    return run


def python(lines, fit):
    """Run lines of Python, and return the value of the last."""
    *first, last = lines.replace("ID", "7").splitlines()
    names = {"retinue": retinue, "fit": fit}
    exec("\n".join(first), names)
    return eval(last, names)


LINKS = "--links links.csv --topics 5"


@pytest.mark.parametrize(
    ("data", "options", "changed"),
    [
        ("edges.csv", "--topics 5 --chains 2 --sweeps 4", {"num_sweeps": 100}),
        ("edges.csv", "--topics 5 --chains 1 --sweeps 30", {"num_chains": 4}),
        ("texts.csv", f"{LINKS} --model lda --chains 1 --sweeps 30", {"num_chains": 4}),
        ("texts.csv", f"{LINKS} --max-rounds 1 --tolerance 1e-6", {"max_rounds": 500}),
        ("texts.csv", f"{LINKS} --restarts 1", {"num_restarts": 4}),
    ],
)
def test_the_verdicts_commands_change_what_they_say(shell, data, options, changed):
    shell("retinue fit DATA -o FIT", data, options)
    fit = retinue.load("a.fit")
    (step,) = fit.diagnose().steps
    shell(step.shell, data, options)
    for better in (python(step.python, fit), retinue.load("a.fit")):
        assert changed.items() <= better.settings.items()
        assert (better.settings["model"], better.num_topics) == (fit.settings["model"], 5)


def test_more_draws_and_the_steps_after_an_update(shell):
    options = "--topics 5 --chains 2 --sweeps 10 --draws 1"
    shell("retinue fit DATA -o FIT", options=options)
    fit = retinue.load("a.fit")
    step = fit.diagnose().evidence.go_on("", sweeps=20, draws=5)
    shell(step.shell, options=options)
    assert len(python(step.python, fit).draws) == len(retinue.load("a.fit").draws) == 10

    updated = fit.update([("newcomer", "7"), ("newcomer", "8")])
    updated.save("a.fit")
    evidence = updated.diagnose().evidence
    for step in (evidence.go_on("", sweeps=20), evidence.more_runs("", 3)):
        shell(step.shell, options=options)
        assert python(step.python, updated).run.unswept == retinue.load("a.fit").run.unswept == 0


@pytest.mark.parametrize(
    ("data", "options"), [("edges.csv", "--topics 5 --chains 2 --sweeps 4"), ("texts.csv", LINKS)]
)
def test_the_pages_commands_work(shell, tmp_path, monkeypatch, data, options):
    shell("retinue fit DATA -o FIT\nretinue report FIT -o a.html", data, options)
    fit, soup = (
        retinue.load("a.fit"),
        BeautifulSoup((tmp_path / "a.html").read_text("utf-8"), "html.parser"),
    )
    soup.select_one("#verdict").decompose()
    # Drawing each further page would test nothing new.
    asked = []
    monkeypatch.setattr(
        "retinue.diagnostics.report.report", lambda *given: (asked.append(given) or "", given[2]())
    )
    known = {"word": "word7", "document": "d7"}

    def commands(kind):
        found = {"".join(code.find_all(string=True)) for code in soup("code", kind)}
        assert len(found) >= 3
        for text in sorted(found):
            yield text.replace("ID", next((v for k, v in known.items() if k in text), "7"))

    for lines in commands("shell"):
        shell(lines, data, options)
    for lines in commands("python"):
        python(lines, fit)
    assert len(asked) == (4 if data == "edges.csv" else 1)


def test_the_data_can_choose_the_settings(shell, tmp_path):
    rows = "".join(f"r{i % 7},w{i % 4}\n" for i in range(20))
    (tmp_path / "few.csv").write_text(f"reader,writer\n{rows}")
    data = SimpleNamespace(
        graph=retinue.read_edges("few.csv"), corpus=retinue.read_documents("texts.csv")
    )
    for terms, file in ((GRAPH, "few.csv"), (CORPUS, "texts.csv")):
        step = advice.choose_topics(terms)
        shell(step.shell, file, "--topics 1")
        assert python(step.python, data).num_topics == retinue.load("a.fit").num_topics

"""What the command line prints: flags for keywords, ids, and failures to write."""

import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import retinue
from retinue.cli import COMMANDS
from retinue.cli.flags import in_flags, parse
from retinue.errors import within

GRAPH = Path(__file__).parents[1] / "fixtures" / "graph-polya-w.fit"


@pytest.mark.parametrize(
    ("python", "flags"),
    [
        ("`num_chains` or `num_draws`", "--chains or --draws"),
        ("`num_sweeps=200`", "--sweeps 200"),
        ('`num_topics="auto"`', "--topics auto"),
        ("`header=False`, `header=True`", "--no-header, --header"),
        ("`columns=(1, 2)`", "--columns 1,2"),
        ("`columns=['user id', 'item']`", "--columns 'user id,item'"),
        ('`separator="\\t"`, `separator=";"`', "--separator tab, --separator ';'"),
        ("`stop_words=None`", "--stop-words none"),
        ("`keep_repeats=True`, `resume=path`", "--keep-repeats, --resume"),
        ("`exclude_seen=False`, `follows=['a', 'b']`", "--keep-seen, --follows a b"),
        ('`link_options={"columns": (1, 2)}`', "--links-columns 1,2"),
        ('`link_options={"header": False, "skip": 2}`', "--no-links-header --links-skip 2"),
        (
            '`link_options["columns"]`, `link_options={"skip": ...}`',
            "--links-columns, --links-skip",
        ),
        ("`read_edges`, `retinue fit`, seed", "`read_edges`, `retinue fit`, seed"),
    ],
)
def test_keywords_are_shown_as_flags(python, flags):
    parse(COMMANDS, ["demo"])
    assert in_flags(python) == flags


def test_keywords_about_a_second_file_get_that_file_s_flags():
    parse(COMMANDS, ["demo"])
    message = within("link_options", "`skip`, `header=False`, `seed`", {"skip", "header"})
    assert message == '`link_options["skip"]`, `link_options={"header": False}`, `seed`'
    assert in_flags(message) == "--links-skip, --no-links-header, --seed"


def test_any_command_s_warning_and_lack_of_memory_are_one_line_each(command, monkeypatch):
    def load(path):
        warnings.warn("Raise `max_rounds` \x1b[2J.", stacklevel=1)
        raise MemoryError

    monkeypatch.setattr(retinue, "load", load)
    warnings.simplefilter("default")
    status, output, said = command("topics", GRAPH)
    warning, error = said.splitlines()
    assert (status, output, warning) == (2, "", r"Warning: Raise --max-rounds \x1b[2J.")
    assert error.startswith("retinue: Ran out of memory")


def test_an_id_copied_from_csv_output_is_understood(command, tmp_path):
    path = tmp_path / "a.fit"
    edges = [("@ann", "@bob"), ("@bob", "@cy"), ("@cy", "@ann"), ("'@cy", "@bob")]
    retinue.fit(edges, num_topics=2, num_chains=1, num_sweeps=2).save(path)
    for line in (
        "recommend {}@ann",
        "recommend --follows {}@ann",
        "similar {}@ann",
        "memberships {}@ann",
        "explain {0}@ann {0}@cy",
    ):
        plain, guarded = (line.format(mark).split() for mark in ("", "'"))
        expected = command(plain[0], path, *plain[1:])
        assert expected[0] == 0
        assert command(guarded[0], path, *guarded[1:]) == expected
    assert command("recommend", path, "@ann")[1].splitlines()[1].startswith("'@ann,1,'@cy,")
    for reader in ("@ann", "'@cy"):  # the second really begins with an apostrophe
        assert json.loads(command("recommend", path, reader, "--json")[1])[0]["reader"] == reader


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("line", "unbuffered", "cause"),
    [
        ("retinue --help > /dev/full", "", "No space"),
        ("retinue --version > /dev/full", "1", "No space"),
        ("retinue --version >&-", "", "Bad file"),
        ("ulimit -f 1; retinue fit --help > out", "1", "too large"),
        ("ulimit -f 1; retinue memberships $FIT > out", "1", "too large"),
        ("retinue memberships $FIT -o /dev/full", "", "No space"),
    ],
)
def test_a_failed_or_short_write_is_one_message(line, unbuffered, cause, tmp_path):
    ran = shell(line, tmp_path, PYTHONUNBUFFERED=unbuffered)
    (message,) = ran.stderr.splitlines()
    assert ran.returncode == 2
    assert message.startswith("retinue: Cannot write")
    assert cause in message


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
def test_a_reader_that_has_left_gets_no_message(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        ran = shell("retinue --help", tmp_path, stdout=pipe)
    assert (ran.returncode, ran.stderr) == (141, "")


def shell(line, folder, stdout=None, **variables):
    variables |= {"FIT": str(GRAPH), "PYTHON": sys.executable}
    line = line.replace("retinue", '"$PYTHON" -B -m retinue').replace("$FIT", '"$FIT"')
    streams = {"stdout": stdout, "stderr": subprocess.PIPE, "text": True}
    return subprocess.run(line, shell=True, cwd=folder, env=os.environ | variables, **streams)

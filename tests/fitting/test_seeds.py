"""Seeds: the prior that they add, the names that they give, and the ways to give them."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import retinue
from retinue.diagnostics import advice
from retinue.errors import InputError
from retinue.fitting.seeding import seeds_for
from retinue.inference.merging import merged_labels
from retinue.models import LDA
from retinue.models.core.counts import CountTables, Data
from retinue.models.core.starting import seeded_labels

RUN = {"num_topics": 5, "num_chains": 2, "num_sweeps": 60}
PETS = retinue.read_edges([("ann", "cat"), ("bob", "cat"), ("bob", "dog"), ("cy", "björk")])


@pytest.fixture(scope="module")
def truth():
    return retinue.simulate("lda", alpha=0.1, beta=0.05, num_topics=5)


@pytest.fixture(scope="module")
def fit(truth):
    """Seeds for the two smallest true topics, which would otherwise be numbered last."""
    small = np.argsort(np.bincount(truth.labels))[:2]
    leaders = truth.graph.writers[np.argsort(-truth.phi[small])[:, :2]].tolist()
    return retinue.fit(truth.graph, seeds={"least": leaders[0], "next": leaders[1]}, **RUN)


def test_seeded_topics_are_the_ones_meant_in_every_chain(fit, truth):
    for topic, true in enumerate(np.argsort(np.bincount(truth.labels))[:2]):
        for chain in fit.chains:
            assert np.bincount(truth.labels[chain.latest.labels == topic]).argmax() == true
    assert (fit.alignment.labels[:, :2] == [0, 1]).all()
    assert (np.diff(fit.sizes[2:]) <= 0).all()


def test_tables_have_the_names(fit):
    for table in (fit.topics(), fit.memberships(ids=[1, 2]), fit.clusters()):
        assert table["topic_name"].isna().equals(table["topic"] > 1)
        assert set(table["topic_name"][table["topic"] == 1]) <= {"next"}


def test_the_trace_counts_edges_and_follows_the_seeded_joint(fit):
    for chain in fit.chains:
        tables = CountTables(fit.problem.data, chain.latest.labels)
        recounted = fit.model.log_joint(tables, fit.problem.prior_of(chain.latest))
        assert chain.trace["log_joint"][-1] == pytest.approx(recounted, abs=0.1)
        assert (chain.trace["sizes"].sum(axis=1) == fit.graph.num_edges).all()


def test_seeds_are_saved_and_resumed(fit, tmp_path):
    fit.save(tmp_path / "a.fit")
    loaded = retinue.load(tmp_path / "a.fit")
    assert loaded.topics().equals(fit.topics())
    assert (
        retinue.fit(fit.graph, resume=loaded, num_sweeps=61).settings["seeds"]
        == (fit.settings["seeds"])
    )
    with pytest.raises(InputError, match="`seeds`"):
        retinue.fit(fit.graph, resume=loaded, seeds={"other": [fit.graph.writers[0]]})


def test_the_advice_to_fit_again_keeps_the_seeds(fit):
    assert 'seeds=fit.settings["seeds"]' in advice.hold_out(fit.posterior).python
    assert seeds_for(fit.graph, fit.settings["seeds"]) == fit.settings["seeds"]


def test_verify_checks_seeds_on_the_fast_kernel():
    (row,) = retinue.verify("lda", rule="exact", checks="seeds")
    assert row.status == "passed"
    assert row.detail.endswith("reference, chain, blocks, updates, replay.")


def test_a_declaration_that_forgets_the_seeds_fails():
    @dataclass(frozen=True, kw_only=True, eq=False)
    class Forgetful(LDA):
        seedable = True

        def declare_topics(self, data, prior_counts):
            return super().declare_topics(Data(data.reader, data.writer, 2, 4, 3), prior_counts)

    (row,) = retinue.verify(Forgetful(alpha=0.5, beta=0.3), checks="seeds")
    assert row.status == "failed"
    assert "conditional fails" in row.detail


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "topic,word\npets,cat\npets,dog\n=pop,björk\n"),
        ("a.csv", "\ufeffword;topic\r\ncat;pets\r\n dog ;pets\r\nbjo\u0308rk;=pop\r\n"),
        ("a.tsv", "pets\tcat\npets\tdog\n=pop\tbjörk\n"),
        ("a.csv", "topic,writer,weight\npets,cat,2\npets,dog,\n=pop,björk,1.0\n"),
        ("a.csv", "note,weight,word,topic,\nx,2,cat,pets,\ny,1,dog,pets,\nz,1,björk,=pop,\n"),
        ("a.json", json.dumps({"pets": ["cat", "dog"], "=pop": "björk"})),
    ],
)
def test_a_file_gives_what_a_dictionary_does(name, text, tmp_path):
    (tmp_path / name).write_text(text, "utf-8", newline="")
    expected = (("pets", "cat", 2), ("pets", "dog", 1), ("=pop", "björk", 1))
    assert seeds_for(PETS, tmp_path / name) == expected
    assert seeds_for(PETS, {"pets": {"dog", "cat"}, "=pop": ["björk"]}) == expected


def test_other_forms():
    assert seeds_for(PETS, [["dog", "cat"], ["björk"]]).names == ("dog", "björk")
    frame = pd.DataFrame({"topic": ["a"], "writer": ["dog"], "weight": [0.5]})
    assert seeds_for(PETS, frame) == seeds_for(PETS, {"a": {"dog": 0.5}}) == (("a", "dog", 0.5),)
    with pytest.warns(UserWarning, match="1 seed not found in the data: 'eel'"):
        assert len(seeds_for(PETS, {"a": ["eel", "cat"]})) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": {"a": ["eel"]}}, "None of the `seeds` of 'a'"),
        ({"seeds": {"a": []}}, "has no members"),
        ({"seeds": {"a": {"cat": -1}}}, "weight of 'cat'"),
        ({"seeds": pd.DataFrame({"topic": ["a"], "word": ["cat"], "w": [2]})}, "under 'w'"),
        ({"seeds": 3}, "`seed`"),
        ({"seeds": ["cat", "dog"], "num_topics": 1}, "`num_topics` cannot be 1"),
        ({"seeds": ["cat"], "model": "simple"}, "takes no `seeds`"),
        ({"seeds": ["cat"], "shards": 2}, "Leave out `shards`"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        retinue.fit(PETS, **options)


@settings(max_examples=25)
@given(seeded=st.integers(1, 4), spare=st.integers(0, 2), seed=st.integers(0, 1000))
def test_starting_and_merging_keep_each_seed_in_its_topic(seeded, spare, seed):
    rng, wide = np.random.default_rng(seed), 3 * (seeded + spare)
    reader, writer = np.arange(60, dtype=np.int32) // 3, rng.integers(12, size=60, dtype=np.int32)
    seeds = sparse.eye_array(seeded, 12).tocsr()
    data = Data(reader, writer, 20, 12, seeded, seeds=seeds).with_topics(wide)
    labels = merged_labels(CountTables(data, seeded_labels(rng, data)), seeded + spare)
    assert (labels[writer < seeded] == writer[writer < seeded]).all()
    assert labels.max() < seeded + spare

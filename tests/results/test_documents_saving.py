"""Saving, opening and resuming fits of documents."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from planted_documents import MODELS, make_corpus, make_fits, quick, topic_of

import retinue
from retinue import InputError
from retinue.inference.gibbs import Sampler
from retinue.io.archive import read_archive, write_archive

FIXTURES = Path(__file__).parents[1] / "fixtures"
pytestmark = pytest.mark.filterwarnings("ignore:.* had no words", "ignore:There are no links")


@pytest.mark.parametrize("model", MODELS)
def test_saving_and_pickling_change_nothing(model, tmp_path):
    fit = make_fits()[model]
    fit.save(tmp_path / "a.fit")
    for copy in (retinue.load(tmp_path / "a.fit"), pickle.loads(pickle.dumps(fit))):
        assert (copy.corpus, copy.settings) == (fit.corpus, fit.settings)
        assert copy.corpus.describe() == fit.corpus.describe()
        assert copy.memberships().equals(fit.memberships())
        assert copy.topics().equals(fit.topics())
        assert copy.infer(["t1w1 t2w2"]).equals(fit.infer(["t1w1 t2w2"]))


@pytest.mark.parametrize("model", MODELS)
def test_fits_saved_earlier_still_open(model):
    fit = retinue.load(FIXTURES / f"documents-{model}.fit")
    assert (fit.settings["model"], fit.corpus.num_links) == (model, 4)
    assert topic_of(fit, "a") == topic_of(fit, "b") != topic_of(fit, "c") == topic_of(fit, "d")


@pytest.mark.parametrize(
    "name", ["point/theta", "corpus/counts_indices", "corpus/links_indices", "restart0/clusters"]
)
def test_parts_that_disagree_mean_damage(name, tmp_path):
    path = tmp_path / "a.fit"
    make_fits()["limtm"].save(path)
    with read_archive(path) as (header, arrays):
        changed = arrays[name][1:] if name == "point/theta" else arrays[name] + 999
    write_archive(path, "documents", header, {**arrays, name: changed})
    with pytest.raises(InputError, match="damaged"):
        retinue.load(path)


@pytest.mark.parametrize("model", ["lda", "link-prior"])
def test_an_interrupted_fit_goes_on_to_the_same_result(model, tmp_path, monkeypatch):
    corpus, fits = make_corpus(), make_fits()
    run, path = Sampler.run, tmp_path / "checkpoint"

    def chains(sampler, seed, chains, schedule, watch, *_):
        *_, first = run(sampler, (seed, 0), None, schedule, watch, lambda: None)
        yield (first, None), schedule.num_sweeps
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("retinue.fitting.sampling.run_chains", chains)
        with pytest.raises(KeyboardInterrupt, match="kept in"):
            retinue.fit(corpus, model, num_topics=5, checkpoint=path, **quick(model))
    assert np.array_equal(retinue.fit(corpus, resume=path).shares, fits[model].shares)
    assert retinue.fit(corpus, resume=fits[model], num_sweeps=50).posterior.run.sweeps_done == 100
    for other in ({"seed": 1}, {"model": "plsa"}, {"xi" if model != "lda" else "beta": 0.3}):
        with pytest.raises(InputError, match="Cannot resume"):
            retinue.fit(corpus, resume=path, **other)

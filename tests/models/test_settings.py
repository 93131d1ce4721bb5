"""Defaults, changed copies of a model, and models of one's own in a fit file."""

import subprocess
import sys
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import retinue
from retinue import InputError
from retinue.inference.em.solver import Search
from retinue.models import LDA, LIMTM, WLDA, F2Step, Hyperprior, Polya, Simple, TwoPath

SHORT = {"num_topics": 3, "num_chains": 1, "num_sweeps": 4}
SIDES, RULES = ("w", "r", "wr"), ("exact", "published")
CHOICES = {
    LDA: {"rule": RULES, "alpha": (0.3,)},
    F2Step: {"rule": RULES, "beta": (0.2,)},
    Simple: {"rule": RULES, "discount": (True,)},
    Polya: {"rule": RULES, "side": SIDES, "alpha": (0.3,)},
    TwoPath: {"rule": RULES, "side": SIDES, "path_share": (0.1,)},
    Hyperprior: {"rule": RULES, "side": SIDES},
    WLDA: {"side": SIDES, "weights": ("frequency", "pmi"), "base": (LDA(), Polya(side="r"))},
    LIMTM: {"rule": RULES, "xi": (0.2,)},
    Search: {"start": ("spectral", "random"), "max_rounds": (7, 9)},
}


@pytest.fixture(scope="module")
def graph():
    return retinue.planted_graph(num_readers=30, num_writers=40, num_edges=300).graph


@given(st.sampled_from(list(CHOICES)), st.data())
def test_a_changed_copy_is_the_model_made_afresh(kind, data):
    options = {name: st.sampled_from(values) for name, values in CHOICES[kind].items()}
    first, then = (data.draw(st.fixed_dictionaries({}, optional=options)) for _ in range(2))
    changed, afresh = replace(kind(**first), **then), kind(**first | then)
    assert changed.settings == afresh.settings
    assert changed == afresh


def test_settings_show_the_defaults_in_force():
    expected = {"alpha": 0.1, "beta": None, "rule": "exact", "side": "wr"}
    assert replace(Polya(), side="wr").settings == expected | {"lambda1": 0.2, "lambda2": 20}
    assert replace(Search(), start="random").settings["num_rankings"] == 500
    assert Polya() == Polya(lambda1=0.1) != Polya(lambda1=0.2)
    assert WLDA() != WLDA(base=Polya())


def subclass(kind, **namespace):
    """Return a subclass with one more setting, whose lists differ from those of its parent."""

    def prior(self, data):
        prior = kind.prior(self, data)
        return prior.updated({"alpha": prior.alpha * self.stretch})

    namespace |= {"__annotations__": {"stretch": float}, "stretch": 1.0, "prior": prior}
    return dataclass(frozen=True, kw_only=True, eq=False)(
        type(f"My{kind.__name__}", (kind,), namespace)
    )


MyLDA, MyPolya, MyWLDA = map(subclass, (LDA, Polya, WLDA))
Impostor = subclass(LDA, name="lda")


@dataclass(frozen=True, kw_only=True, eq=False)
class OverMine(WLDA):
    base: LDA = field(default_factory=MyLDA)


OWN = [
    *((kind(stretch=3.0), kind) for kind in map(subclass, (F2Step, Simple, TwoPath, Hyperprior))),
    (MyLDA(stretch=3.0), MyLDA),
    (Impostor(stretch=3.0), Impostor),
    (MyPolya(side="wr", stretch=3.0), MyPolya),
    (MyWLDA(side="r", stretch=3.0), MyWLDA),
    (MyWLDA(base=Polya(side="wr"), stretch=3.0), MyWLDA),
    (WLDA(base=MyLDA(stretch=3.0)), MyLDA),
    (WLDA(base=MyPolya(side="r", stretch=3.0), side="wr"), WLDA(base=MyPolya())),
    (MyWLDA(base=MyLDA(stretch=2.0), stretch=3.0), MyWLDA(base=MyLDA())),
    (OverMine(base=MyLDA(stretch=3.0)), OverMine),
]


@pytest.mark.parametrize(("model", "own"), OWN, ids=[model.name for model, _ in OWN])
def test_a_subclass_loads_as_itself_or_not_at_all(model, own, graph, tmp_path):
    fit, path = retinue.fit(graph, model, **SHORT), tmp_path / "a.fit"
    fit.save(path)
    for each in (own, model):
        loaded = retinue.load(path, model=each)
        assert loaded.model == model
        assert loaded.recommend().equals(fit.recommend())
    with pytest.raises(InputError, match="not a built-in model"):
        retinue.load(path)
    for other in (LDA, Polya, WLDA):
        with pytest.raises(InputError, match="not of"):
            retinue.load(path, model=other)


def test_a_class_that_is_not_the_fits_is_refused(graph, tmp_path):
    path = tmp_path / "a.fit"
    for model in (WLDA(), MyWLDA(base=subclass(Polya, name="x")())):
        retinue.fit(graph, model, **SHORT).save(path)
        with pytest.raises(InputError, match="not of MyWLDA"):
            retinue.load(path, model=MyWLDA)


@pytest.mark.parametrize("scope", ["topic", "reader", "writer", "edge"])
def test_a_prior_over_writers_and_topics_is_refused(scope, graph):
    class Seeded(LDA):
        def prior(self, data):
            seeds = np.ones((data.num_writers, data.num_topics))
            return super().prior(data).plus(**{scope: {"seeds": seeds}})

    for use in (lambda: retinue.fit(graph, Seeded(), **SHORT), lambda: retinue.verify(Seeded())):
        with pytest.raises(InputError, match=f"{scope} value 'seeds' with shape"):
            use()


def test_the_models_are_imported_without_jax():
    code = "import sys; from retinue.models import *; LDA, Prior; assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)

"""Results follow the order in which documents were given, and the fit does not depend on it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted_documents import MODELS, make_fits, make_frames, quick

import retinue
from retinue.data.ids import Ids
from retinue.data.listed_ids import in_order


@given(st.lists(st.text("ab10", min_size=1), min_size=1, unique=True), st.data())
def test_ids_in_any_order_are_found_kept_and_pickled(names, data):
    wanted = np.array([data.draw(st.booleans()) for _ in names])
    ids = pickle.loads(pickle.dumps(in_order(*Ids.encode(names))))
    kept = [name for name, keep in zip(names, wanted, strict=True) if keep]
    for listed, expected in ((ids, names), (ids.keep(wanted), kept)):
        assert list(listed) == expected
        assert listed.find([*expected, "c"]).tolist() == [*range(len(expected)), -1]


def in_table(table):
    return table["id"].drop_duplicates().tolist()


@pytest.mark.filterwarnings("ignore:.* had no words")
@pytest.mark.parametrize("model", MODELS)
def test_every_table_follows_the_order_given(model, tmp_path):
    (documents, links), usual = make_frames(), make_fits()[model]
    documents = documents.sample(frac=1, random_state=0)
    corpus, ids = retinue.read_documents(documents, links), documents["id"].tolist()
    retinue.fit(corpus, model, num_topics=5, **quick(model)).save(tmp_path / "a.fit")
    fit = retinue.load(tmp_path / "a.fit")

    assert list(fit.corpus.ids) == list(fit.to_networkx()) == ids
    assert fit.corpus.labels.tolist() == documents["label"].astype(str).tolist()
    for table in (fit.clusters(), fit.memberships(), fit.infer(documents)):
        assert in_table(table) == ids
    fit.export(tmp_path / "tables")
    for name in ("clusters", "memberships"):
        exported = in_table(pd.read_csv(tmp_path / "tables" / f"{name}.csv"))
        assert exported == [name.replace("=", "'=") for name in ids]

    # Each row holds its own document's values, which are the same in any order.
    np.testing.assert_allclose(fit.shares, usual.shares[documents.index], atol=1e-12)
    by_id = [each.memberships().set_index(["id", "topic"]).sort_index() for each in (fit, usual)]
    pd.testing.assert_frame_equal(*by_id)
    assert corpus.split(0.3) == usual.corpus.split(0.3)
    for part in corpus.split(0.3):
        assert list(part.ids) == [name for name in ids if name in part.ids]

"""A small corpus with known classes, and each model's fit of it."""

from functools import cache

import numpy as np
import pandas as pd

import retinue
from retinue import read_documents

MODELS = ("limtm", "plsa", "link-prior", "lda")


def quick(model):
    return {"num_chains": 2, "num_sweeps": 40} if model in ("lda", "link-prior") else {}


@cache
def make_frames():
    """Five classes with ten words each. Every document cites the hub, d0, and three of its kind."""
    rng = np.random.default_rng(0)
    classes = np.arange(200) % 5
    topics = np.where(
        rng.random((200, 24)) < 0.7, classes[:, None], rng.integers(5, size=(200, 24))
    )
    texts = [" ".join(f"t{k}w{rng.integers(10)}" for k in row) for row in topics]
    documents = pd.DataFrame({"id": [f"d{i}" for i in range(200)], "label": classes, "text": texts})
    documents.loc[200], documents.loc[201] = ("=empty", 3, ""), ("alone", 1, "")
    links = [(i, j) for i in range(200) for j in (0, *(5 * rng.integers(40, size=3) + i % 5))]
    links = [(f"d{i}", f"d{j}") for i, j in links] + [("=empty", f"d{j}") for j in (3, 8, 13)]
    return documents, pd.DataFrame(links, columns=["source", "target"])


@cache
def make_corpus():
    return read_documents(*make_frames())


@cache
def make_fits():
    corpus = make_corpus()
    return {model: retinue.fit(corpus, model, num_topics=5, **quick(model)) for model in MODELS}


def topic_of(fit, document):
    return fit.clusters().set_index("id")["topic"][document]

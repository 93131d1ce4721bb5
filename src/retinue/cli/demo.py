"""A first look at retinue, on data that comes with it."""

from __future__ import annotations

import textwrap
from argparse import Namespace
from itertools import zip_longest

import retinue
from retinue.cli.flags import SEED, command

_TOPICS, _SHOWN, _WIDTH = 30, 8, 48


@command(SEED)
def demo(options: Namespace) -> None:
    """Fit the bundled Debian graph and documents, and show plain topics beside ours."""
    show_graph(options.seed)
    show_documents(options.seed)


def show_graph(seed: int) -> None:
    """Compare the default model with LDA as other libraries run it."""
    import numpy as np

    from retinue.posterior.alignment import match

    train, test = retinue.debian_graph().split(0.1, seed=seed)
    print(f"Debian packages 'follow' what they depend on: {train}, and a tenth held out.\n")
    plain = retinue.fit(
        train, "lda", alpha=0.1, beta=0.01, num_topics=_TOPICS, num_chains=1, num_draws=1, seed=seed
    )
    ours = retinue.fit(train, num_topics=_TOPICS, seed=seed)
    tables = plain.topics(by="probability"), ours.topics()
    celebrity = train.writers[np.bincount(train.writer).argmax()]

    partner, overlap = match(ours.labels, plain.labels, _TOPICS)
    _row(
        "Plain LDA: one chain, ranked by probability",
        f"retinue: polya-w, {len(ours.chains)} chains, by consensus",
    )
    _row("-" * _WIDTH, "-" * _WIDTH)
    for topic in sorted((-overlap * ours.sizes**0.5).argsort()[:_SHOWN]):
        pair = zip(tables, (partner[topic], topic), strict=True)
        _row(*(", ".join(table["writer"][table["topic"] == k].head(6)) for table, k in pair))
        print()
    _row("-" * _WIDTH, "-" * _WIDTH)
    _row(
        *(
            f"{celebrity} is in {(t['writer'] == celebrity).sum()} of {_TOPICS} top tens"
            for t in tables
        )
    )
    scores = [fit.evaluate(test) for fit in (plain, ours)]
    _row(
        *(
            f"held-out perplexity {s['perplexity']:.0f}, recall@20 {s['recall@20']:.3f}"
            for s in scores
        )
    )

    package = "inkscape"
    print(f"\n{package} might also depend on: {', '.join(ours.recommend(package, 5)['writer'])}")
    print(
        "\nOn your own graph:  retinue fit follows.csv -o follows.fit; retinue topics follows.fit"
    )


def show_documents(seed: int) -> None:
    """Compare the topics of text alone with those of text and links."""
    corpus = retinue.debian_corpus()
    print(f"\n\nPackages are also documents, linked by their dependencies: {corpus}.\n")
    plain, ours = (retinue.fit(corpus, model, seed=seed) for model in ("plsa", "limtm"))
    _row("limtm: a topic's words", "Its most important packages")
    _row("-" * _WIDTH, "-" * _WIDTH)
    words = ours.topics(5).groupby("topic")["word"].agg(", ".join)
    packages = ours.important(3).groupby("topic")["id"].agg(", ".join)
    for pair in zip(words, packages, strict=True):
        _row(*pair)
    print("\nAgreement with Debian's own sections, which neither model saw:")
    for title, fit in (("plsa, text alone", plain), ("limtm, text and links", ours)):
        scores = fit.evaluate()
        print(f"  {title:<23}NMI {scores['nmi']:.3f}, classification {scores['accuracy']:.3f}")
    print("\nOn your own documents:  retinue fit papers.csv --links citations.csv -o papers.fit")


def _row(left: str, right: str) -> None:
    cells = (textwrap.wrap(text, _WIDTH, break_on_hyphens=False) for text in (left, right))
    for first, second in zip_longest(*cells, fillvalue=""):
        print(f"{first:<{_WIDTH}}    {second}".rstrip())
